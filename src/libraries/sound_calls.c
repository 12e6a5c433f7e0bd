#include "libraries/sound_calls.h"

#include "base/heap.h"
#include "driver/library_work.h"

static _Atomic uint64_t sound_calls[1024]; /* Each at its own remainder. */

uint64_t sound_calls_key(const struct library_call *call) {
    const struct library_row *row = call->row;
    if (!call->object || !row->kind->has_plain_calls || !row->compute || row->apply ||
        library_work_takes_turns())
        return 0;
    uint64_t key = hash_step((uintptr_t)call->entry + call->scalars_on_device, 0);
    key = hash_step(key, allocation_version());
    for (uint32_t i = 0, count = call->entry->signature->count; i < count; i++)
        key = hash_step(key, call->words[i]);
    return key;
}

bool sound_calls_have(uint64_t key) {
    return key && sound_calls[key % COUNT_OF(sound_calls)] == key;
}

void sound_calls_add(uint64_t key, const struct library_call *call) {
    if (key && call->work.is_checked && !call->work.is_doubtful)
        atomic_store_explicit(&sound_calls[key % COUNT_OF(sound_calls)], key, memory_order_relaxed);
}
