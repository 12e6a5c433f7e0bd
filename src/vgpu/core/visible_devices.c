/* CUDA_VISIBLE_DEVICES: a list of cards, by index or by the start of a UUID, that ends at the first
 * entry which names none. The program's device numbers are places in that list. */
#include "vgpu/core/core.h"

#include <stdio.h>

enum { NO_CARD = -1 };

CUuuid vgpu_card_uuid(unsigned card) {
    const char *name = vgpu.profile->name;
    uint64_t halves[2] = {hash_bytes(name, strlen(name), card), hash_integer(card + 1)};
    CUuuid uuid;
    memcpy(uuid.bytes, halves, sizeof halves);
    return uuid;
}

static bool uuid_starts_with(unsigned card, const char *prefix, size_t length) {
    CUuuid uuid = vgpu_card_uuid(card);
    char text[48] = "GPU", *end = text + strlen(text);
    for (size_t i = 0; i < sizeof uuid.bytes; i++)
        end += sprintf(end, "%s%02x", i % 2 || i == 2 || i > 10 ? "" : "-", (uint8_t)uuid.bytes[i]);
    return strncasecmp(text, prefix, length) == 0;
}

static int card_with_uuid(const char *prefix, size_t length, unsigned card_count) {
    int found = NO_CARD;
    for (unsigned card = 0; card < card_count; card++) {
        if (!uuid_starts_with(card, prefix, length))
            continue;
        if (found != NO_CARD)
            return NO_CARD;
        found = (int)card;
    }
    return found;
}

/* As NVIDIA's driver does, this ignores whatever follows an index. */
static int card_named(const char *entry, unsigned card_count) {
    size_t length = strcspn(entry, ",");
    if (string_starts_with(entry, "GPU-"))
        return length > strlen("GPU-") ? card_with_uuid(entry, length, card_count) : NO_CARD;
    char *end;
    long index = strtol(entry, &end, 10);
    return end != entry && index >= 0 && index < (long)card_count ? (int)index : NO_CARD;
}

static CUresult select_devices(const char *list, unsigned card_count) {
    unsigned count = 0, chosen = 0;
    for (const char *entry = list; list ? entry != NULL : count < card_count; count++) {
        int card = list ? card_named(entry, card_count) : (int)count;
        if (card == NO_CARD)
            break;
        REQUIRE_OR(CUDA_ERROR_INVALID_DEVICE, !(chosen >> card & 1));
        chosen |= 1U << card;
        vgpu.devices[count] = (struct device){.ordinal = (CUdevice)count, .card = card};
        if (list && (entry = strchr(entry, ',')))
            entry++;
    }
    vgpu.options.device_count = count;
    return count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult vgpu_find_devices(void) {
    static CUresult failure;
    unsigned card_count = min_u64(max_u64(vgpu.options.device_count, 1), VGPU_MAX_DEVICES);
    if (!failure)
        failure = select_devices(getenv("CUDA_VISIBLE_DEVICES"), card_count);
    return failure;
}
