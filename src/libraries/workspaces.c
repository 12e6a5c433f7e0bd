#include "libraries/workspaces.h"

#include "base/heap.h"
#include "base/map.h"

#include <string.h>

enum { SIZE_BITS = 36 };
static const uint64_t size_mask = (UINT64_C(1) << SIZE_BITS) - 1;

/* Each has the high bits of a key, and a size. */
static _Atomic uint64_t answers[1024];

uint64_t workspace_key(const struct library_call *call) {
    uint64_t key = 0, word = 0;
    const char *name = call->row->routine ? call->row->routine : call->work.name;
    size_t length = strcspn(name, "_");
    for (size_t done = 0; done < length; done += sizeof word, word = 0) {
        memcpy(&word, name + done, length - done < 8 ? length - done : 8);
        key = hash_step(key, word);
    }
    return key;
}

int64_t workspace_needed(uint64_t key) {
    uint64_t answer = answers[key % COUNT_OF(answers)];
    return answer && !((answer ^ key) & ~size_mask) ? (int64_t)(answer & size_mask) : -1;
}

void workspace_answer(struct library_call *call, const POINTER *argument, size_t size, uint64_t key,
                      uint64_t ours) {
    uint64_t answer = 0;
    library_answer(call, argument, &ours, size);
    if (call->is_stopped || !*argument)
        return;
    memcpy(&answer, (const void *)*argument, size);
    if (answer <= size_mask && answer < (uint64_t)workspace_needed(key))
        answers[key % COUNT_OF(answers)] = (key & ~size_mask) | answer;
}
