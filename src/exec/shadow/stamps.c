/* Hands out stamps, and starts them afresh for a launch, a block or a barrier. */
#include "base/heap.h"
#include "base/numbers.h"
#include "exec/shadow/order.h"
#include "exec/shadow/race.h"

#include <stdatomic.h>

enum { MOST_SHARED_RECORDS = 1 << 18, HIGHEST_FLOOR = 1 << 30 };

static unsigned bits_for(uint32_t count) {
    return count > 1 ? 32 - __builtin_clz(count - 1) : 0;
}

static void start_stamps(struct exec_run *run) {
    struct race_run *races = &run->races;
    races->first_serial = (run->launch->memory->stamp_floor >> races->serial_shift) + 1;
    races->floor = races->first_serial << races->serial_shift;
    races->capacity = min_u64((UINT32_MAX >> races->serial_shift) - races->first_serial,
                              RECORD_PAGE * RECORD_PAGES);
    for (unsigned i = 0; i < run->worker_count; i++)
        run->workers[i]->races.record_count = 0;
}

void race_begin_launch(struct exec_run *run) {
    run->races.worker_shift = STAMP_LANE_SHIFT + bits_for(run->shape.count);
    run->races.serial_shift = run->races.worker_shift + bits_for(run->worker_count);
    if (run->launch->memory->stamp_floor > HIGHEST_FLOOR)
        exec_memory_forget_races(run->launch->memory);
    start_stamps(run);
    for (unsigned i = 0; i < run->worker_count; i++)
        run->workers[i]->races.fact_count = 0;
}

void race_renew_stamps(struct exec_run *run) {
    race_retire_shadows(run);
    exec_memory_forget_races(run->launch->memory);
    start_stamps(run);
    run->races.wants_renewal = false;
    run->races.lost_history = true;
}

void race_end_launch(struct exec_run *run, struct exec_result *result) {
    struct race_run *races = &run->races;
    race_retire_shadows(run);
    uint32_t most = 0;
    for (unsigned i = 0; i < run->worker_count; i++)
        most = max_u64(most, run->workers[i]->races.record_count);
    run->launch->memory->stamp_floor = (races->first_serial + most) << races->serial_shift;
    result->span_count = races->footprint.count;
    if (result->span_count)
        result->footprint = arena_copy(&result->arena, races->footprint.items,
                                       result->span_count * sizeof(struct span));
    static const struct exec_give_up lost = {
        CHECK_RACE, "it outgrew the race check's history, so races may have been missed"};
    result->give_ups = &lost;
    result->give_up_count = races->lost_history;
    VECTOR_FREE(&races->footprint);
}

void race_worker_destroy(struct worker *worker) {
    for (unsigned page = 0; page < RECORD_PAGES; page++)
        free(worker->races.pages[page]);
}

static uint32_t next_global_stamp(const struct block *block) {
    const struct race_run *races = &block->run->races;
    return (races->first_serial + block->worker->races.record_count) << races->serial_shift;
}

static void restart_shared_stamps(struct block *block) {
    struct race_block *races = &block->races;
    races->first_shared_serial += races->shared_records.count + !races->first_shared_serial;
    races->shared_records.count = 0;
    races->epoch++;
    if (races->first_shared_serial + MOST_SHARED_RECORDS < UINT32_MAX >>
        block->run->races.worker_shift)
        return;
    for (uint32_t i = 0; i <= block->run->kernel->shared_count; i++)
        race_forget(block->shared[i]->backing);
    races->first_shared_serial = 1;
}

void race_block_resume(struct block *block) {
    block->races.first_stamp = block->races.barrier_stamp = next_global_stamp(block);
    block->races.epoch++;
}

void race_block_start(struct block *block) {
    block->races.time = block->races.barrier_time = 0;
    block->races.copies.count = 0;
    restart_shared_stamps(block);
    race_block_resume(block);
    order_reset(block);
}

void race_block_barrier(struct block *block) {
    block->races.barrier_time = ++block->races.time;
    block->races.barrier_stamp = next_global_stamp(block);
    restart_shared_stamps(block);
    race_restamp_copies(block);
}

void race_block_destroy(struct block *block) {
    order_destroy(block);
    VECTOR_FREE(&block->races.shared_records);
    VECTOR_FREE(&block->races.copies);
}

static uint32_t new_shared_stamp(struct block *block, const struct race_record *record) {
    struct race_block *races = &block->races;
    if (races->shared_records.count == MOST_SHARED_RECORDS)
        restart_shared_stamps(block);
    VECTOR_PUSH(&races->shared_records, *record);
    return (races->first_shared_serial + races->shared_records.count - 1)
           << block->run->races.worker_shift;
}

uint32_t race_new_stamp(struct block *block, bool is_shared, const struct race_record *record) {
    if (is_shared)
        return new_shared_stamp(block, record);
    struct race_run *races = &block->run->races;
    struct race_worker *own = &block->worker->races;
    if (own->record_count >= races->capacity) {
        races->lost_history = true;
        return 0;
    }
    if (own->record_count == races->capacity / 2)
        races->wants_renewal = true;
    uint32_t stamp = next_global_stamp(block) | block->worker->index << races->worker_shift;
    struct race_record **page = &own->pages[own->record_count / RECORD_PAGE];
    if (!*page)
        *page = HEAP_ARRAY(struct race_record, RECORD_PAGE);
    (*page)[own->record_count++ % RECORD_PAGE] = *record;
    atomic_thread_fence(memory_order_release);
    return stamp;
}

const struct race_record *race_record_of(const struct block *block, bool is_shared,
                                         uint32_t stamp) {
    const struct race_run *races = &block->run->races;
    if (is_shared)
        return &block->races.shared_records
                    .items[(stamp >> races->worker_shift) - block->races.first_shared_serial];
    uint32_t serial = stamp >> races->serial_shift, index = serial - races->first_serial;
    const struct worker *owner =
        block->run->workers[(stamp - (serial << races->serial_shift)) >> races->worker_shift];
    return &owner->races.pages[index / RECORD_PAGE][index % RECORD_PAGE];
}
