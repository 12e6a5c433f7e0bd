#include "ledger/device.h"

#include "api/backend.h"
#include "base/heap.h"
#include "base/map.h"
#include "base/numbers.h"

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
    if (backend->profile)
        return backend->profile;
    lock_take(LOCK_LEDGER);
    struct profile *profile = map_get(&cards, (uint64_t)device);
    lock_release(LOCK_LEDGER);
    if (!profile) {
        profile = read_profile(device);
        LOCKED(LOCK_LEDGER);
        map_put(&cards, (uint64_t)device, profile);
    }
    return profile;
}
