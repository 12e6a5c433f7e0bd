#include "ledger/device.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "ledger/backend.h"
#include "ledger/ledger.h"

#include <string.h>

static struct profile *read_profile(CUdevice device) {
    struct profile *profile = HEAP_NEW(struct profile);
    for (int i = 1; i < (int)min_u64(PROFILE_ATTRIBUTE_COUNT, CU_DEVICE_ATTRIBUTE_MAX); i++)
        profile->attributes[i] = backend_attribute(device, (CUdevice_attribute)i);
    strncpy(profile->name, backend_device_name(device), sizeof profile->name - 1);
    profile_derive(profile);
    profile->reported_capability = profile->capability;
    return profile;
}

const struct profile *device_profile(CUdevice device) {
    static struct map cards;
    if (backend_is_virtual()) {
        const char *id = settings_get()->profile;
        const struct profile *profile = id ? profile_find(id) : NULL;
        return profile ? profile : profile_at(0);
    }
    ledger_lock();
    struct profile *profile = map_get(&cards, (uint64_t)device);
    ledger_unlock();
    if (!profile) {
        profile = read_profile(device);
        ledger_lock();
        map_put(&cards, (uint64_t)device, profile);
        ledger_unlock();
    }
    return profile;
}
