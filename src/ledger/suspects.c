#include "ledger/suspects.h"

#include "base/heap.h"
#include "base/numbers.h"

#include <string.h>

enum { LARGEST_PLAIN_STRUCT = 64, MOST_SLOTS = UINT8_MAX + 1 };

/* Gives the new count. */
static inline unsigned add_slot(struct pointer_words *words, unsigned count, uint32_t slot,
                                const uint8_t *bytes, uint32_t size) {
    for (uint32_t at = 0; at + sizeof(uint64_t) <= size && count < COUNT_OF(words->values);
         at += sizeof(uint64_t)) {
        uint64_t value;
        memcpy(&value, bytes + at, sizeof value);
        if (value >> 32 && !(value >> 56)) {
            words->values[count] = value;
            words->slots[count++] = (uint8_t)slot;
        }
    }
    return count;
}

static bool may_hold_pointers(struct slot slot) {
    return slot.size >= sizeof(uint64_t) && slot.size <= LARGEST_PLAIN_STRUCT;
}

void pointer_words_from_list(struct pointer_words *words, const struct signature *signature,
                             void *const *parameters) {
    unsigned count = 0;
    for (uint32_t i = 0, end = parameters ? min_u64(signature->slot_count, MOST_SLOTS) : 0; i < end;
         i++)
        if (may_hold_pointers(signature->slots[i]))
            count = add_slot(words, count, i, parameters[i], signature->slots[i].size);
    words->count = (uint8_t)count;
}

void pointer_words_from_launch(struct pointer_words *words, const struct launch *launch) {
    const struct slot *slots = launch->kernel->signature.slots;
    const uint8_t *bytes = launch->bytes;
    unsigned count = 0;
    for (uint32_t i = 0, end = min_u64(launch->readable_slots, MOST_SLOTS); i < end; i++)
        if (may_hold_pointers(slots[i]))
            count = add_slot(words, count, i, bytes + slots[i].offset, slots[i].size);
    words->count = (uint8_t)count;
}
