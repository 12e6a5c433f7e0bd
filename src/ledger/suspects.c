#include "ledger/suspects.h"

#include "base/heap.h"

#include <string.h>

enum { LARGEST_PLAIN_STRUCT = 64 };

static void add_slot(struct pointer_words *words, const struct signature *signature, uint32_t slot,
                     const void *bytes) {
    uint32_t size = signature->slots[slot].size;
    for (uint32_t at = 0; size <= LARGEST_PLAIN_STRUCT && at + sizeof(uint64_t) <= size &&
                          words->count < COUNT_OF(words->values);
         at += sizeof(uint64_t)) {
        uint64_t value;
        memcpy(&value, (const char *)bytes + at, sizeof value);
        words->values[words->count] = value;
        words->slots[words->count] = (uint8_t)slot;
        words->count += value >> 32 && !(value >> 56);
    }
}

void pointer_words_from_list(struct pointer_words *words, const struct signature *signature,
                             void *const *parameters) {
    words->count = 0;
    for (uint32_t i = 0; parameters && i < signature->slot_count && i <= UINT8_MAX; i++)
        add_slot(words, signature, i, parameters[i]);
}

void pointer_words_from_launch(struct pointer_words *words, const struct launch *launch) {
    const struct signature *signature = &launch->kernel->signature;
    words->count = 0;
    for (uint32_t i = 0; i < launch->readable_slots && i <= UINT8_MAX; i++)
        add_slot(words, signature, i, launch->bytes + signature->slots[i].offset);
}
