/* A launch of very many blocks runs out of serial numbers. Between blocks, every access so far is
 * by a block that has ended, so all that a later conflict needs of it is its instruction and its
 * lane. Such accesses then share one record for each instruction, and the other serial numbers are
 * free. */
#include "base/heap.h"
#include "exec/checks/race/order.h"
#include "exec/run/faults.h"

#include <stdlib.h>

struct compaction {
    const struct race_run *races;
    VECTOR(struct race_record) kept;
    struct map places; /* By a hash of the record: its index in `kept`, plus one. */
    uint32_t *renumbered[MOST_WORKERS]; /* By worker and old index: the new one. */
};

static uint32_t keep_record(struct compaction *compaction, struct race_record record) {
    uint64_t key = hash_step(hash_step((uintptr_t)record.op, (uintptr_t)record.chain),
                             record.kind << 8 | record.pointer_plus_one);
    if (!map_get(&compaction->places, key)) {
        record.block = EARLIER_BLOCK;
        record.time = 0;
        VECTOR_PUSH(&compaction->kept, record);
        map_put(&compaction->places, key, (void *)compaction->kept.count);
    }
    return (uintptr_t)map_get(&compaction->places, key) - 1;
}

/* The new stamps are worker 0's. */
static void restamp(const struct compaction *compaction, const struct backing *backing) {
    const struct race_run *races = compaction->races;
    const struct race_shadow *shadow = backing->shadows[OBSERVER_RACE];
    uint32_t lane_end = 1u << races->worker_shift, serial_unit = 1u << races->serial_shift;
    uint64_t end = divide_up(min_u64(shadow->high, backing->size), 1u << shadow->cell_log);
    for (unsigned plane = 0; plane < PLANE_COUNT; plane++)
        for (uint64_t cell = shadow->low >> shadow->cell_log; shadow->used[plane] && cell < end;
             cell++) {
            uint32_t stamp = shadow->planes[plane][cell];
            if (stamp < races->floor)
                continue;
            const uint32_t *renumbered =
                compaction->renumbered[(stamp & (serial_unit - 1)) >> races->worker_shift];
            uint32_t index = renumbered[(stamp - races->floor) >> races->serial_shift];
            shadow->planes[plane][cell] =
                races->floor + index * serial_unit + (stamp & (lane_end - 1));
        }
}

void race_compact(struct exec_run *run) {
    struct race_run *races = race_run_of(run);
    struct race_worker **workers = races->memory->workers;
    struct compaction compaction = {.races = races};
    for (unsigned i = 0; i < run->worker_count; i++) {
        compaction.renumbered[i] = HEAP_ARRAY(uint32_t, workers[i]->record_count);
        for (uint32_t index = i ? races->compacted : 0; index < workers[i]->record_count; index++)
            compaction.renumbered[i][index] =
                keep_record(&compaction, *race_worker_record(workers[i], index));
    }
    if (compaction.kept.count < races->capacity / 2) {
        for (size_t i = 0; i < races->touched.count; i++)
            restamp(&compaction, &races->touched.items[i]->backing);
        for (uint32_t index = 0; index < compaction.kept.count; index++)
            *race_worker_record(workers[0], index) = compaction.kept.items[index];
        races->compacted = compaction.kept.count;
        for (unsigned i = 0; i < run->worker_count; i++)
            workers[i]->record_count = races->compacted;
    }
    for (unsigned i = 0; i < run->worker_count; i++)
        free(compaction.renumbered[i]);
    map_free(&compaction.places);
    VECTOR_FREE(&compaction.kept);
}
