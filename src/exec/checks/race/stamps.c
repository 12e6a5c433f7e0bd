/* Hands out stamps, and starts them afresh for a launch, a block or a barrier. */
#include "base/heap.h"
#include "base/numbers.h"
#include "exec/checks/race/order.h"
#include "exec/checks/race/phases.h"
#include "exec/checks/race/race.h"
#include "exec/checks/race/signals.h"
#include "exec/run/faults.h"

#include <assert.h>
#include <stdatomic.h>

enum { MOST_SHARED_RECORDS = 1 << 18, HIGHEST_FLOOR = 1 << 30 };

static unsigned bits_for(uint32_t count) {
    return count > 1 ? 32 - __builtin_clz(count - 1) : 0;
}

void race_begin_launch(struct exec_run *run) {
    struct race_run *races = race_run_of(run);
    void **lasting = &run->launch->memory->lasting_states[OBSERVER_RACE];
    if (!*lasting)
        *lasting = HEAP_NEW(struct race_memory);
    struct race_memory *memory = races->memory = *lasting;
    if (memory->floor > HIGHEST_FLOOR) {
        exec_memory_free_shadows(run->launch->memory, OBSERVER_RACE);
        memory->floor = 0;
    }
    if (!memory->floor)
        memory->era = run->number;
    races->worker_shift = STAMP_LANE_SHIFT + bits_for(run->shape.count);
    races->serial_shift = races->worker_shift + bits_for(run->worker_count);
    races->first_serial = (memory->floor >> races->serial_shift) + 1;
    races->floor = races->first_serial << races->serial_shift;
    races->capacity = min_u64((UINT32_MAX >> races->serial_shift) - races->first_serial,
                              RECORD_PAGE * RECORD_PAGES);
    for (unsigned i = 0; i < run->worker_count; i++) {
        if (!memory->workers[i])
            memory->workers[i] = HEAP_NEW(struct race_worker);
        memory->workers[i]->record_count = 0;
        memory->workers[i]->fact_count = memory->workers[i]->phase_bytes = 0;
    }
}

static void note_blocks_race(struct fault *fault) {
    fault->race.blocks_race = true;
}

void race_end_launch(struct exec_run *run, struct exec_result *result) {
    (void)result;
    struct race_run *races = race_run_of(run);
    if (races->blocks_race)
        faults_amend(run, FAULT_RACE, note_blocks_race);
    race_retire_shadows(run);
    order_forget_releases(run);
    uint32_t most = 0;
    for (unsigned i = 0; i < run->worker_count; i++) {
        most = max_u64(most, races->memory->workers[i]->record_count);
        map_free(&races->memory->workers[i]->awaited);
    }
    races->memory->floor = (races->first_serial + most) << races->serial_shift;
}

void race_free_memory(void *memory) {
    struct race_worker **workers = ((struct race_memory *)memory)->workers;
    for (unsigned i = 0; i < MOST_WORKERS && workers[i]; i++) {
        for (unsigned page = 0; page < RECORD_PAGES; page++)
            free(workers[i]->pages[page]);
        free(workers[i]);
    }
    free(memory);
}

struct race_record *race_worker_record(struct race_worker *worker, uint32_t index) {
    struct race_record **page = &worker->pages[index / RECORD_PAGE];
    if (!*page)
        *page = HEAP_ARRAY(struct race_record, RECORD_PAGE);
    return &(*page)[index % RECORD_PAGE];
}

static uint32_t next_global_stamp(const struct block *block) {
    const struct race_run *races = race_run_of(block->run);
    return (races->first_serial + race_block_of(block)->worker->record_count)
           << races->serial_shift;
}

static void free_shared_shadows(struct block *block) {
    for (uint32_t i = 0; i <= block->run->kernel->shared_count; i++)
        race_free_shadow(atomic_exchange(&block->shared[i]->backing->shadows[OBSERVER_RACE], NULL));
}

static void restart_shared_stamps(struct block *block) {
    struct race_block *races = race_block_of(block);
    races->first_shared_serial += races->shared_records.count + !races->first_shared_serial;
    races->shared_records.count = 0;
    races->epoch++;
    if (races->first_shared_serial + MOST_SHARED_RECORDS < UINT32_MAX >>
        race_run_of(block->run)->worker_shift)
        return;
    free_shared_shadows(block);
    races->first_shared_serial = 1;
}

void race_block_resume(struct block *block) {
    race_block_of(block)->first_stamp = race_block_of(block)->barrier_stamp =
        next_global_stamp(block);
    race_block_of(block)->epoch++;
}

void race_block_start(struct block *block) {
    race_block_of(block)->worker = race_run_of(block->run)->memory->workers[block->worker->index];
    if (race_block_of(block)->equal_stores.count)
        map_free(&race_block_of(block)->equal_stores);
    race_block_of(block)->time = race_block_of(block)->barrier_time = 0;
    race_block_of(block)->copies.count = race_block_of(block)->copy_arrivals.count = 0;
    race_block_of(block)->started_copies = 0;
    race_block_of(block)->at_cluster_barrier = race_block_of(block)->past_cluster_barrier = NULL;
    if (!race_has_own_shared(block))
        free_shared_shadows(block);
    restart_shared_stamps(block);
    race_block_resume(block);
    phases_begin(block);
    order_reset(block);
    signals_begin_block(block);
    if (race_block_of(block)->waits.has_waited)
        race_block_of(block)->waits = (struct block_waits){0};
}

void race_block_barrier(struct block *block) {
    race_block_of(block)->barrier_time = ++race_block_of(block)->time;
    race_block_of(block)->barrier_stamp = next_global_stamp(block);
    race_block_of(block)->signals.count = 0;
    race_block_of(block)->epoch++;
    if (race_block_of(block)->shared_records.count)
        restart_shared_stamps(block);
    phases_begin(block);
    if (race_block_of(block)->copies.count)
        race_restamp_copies(block);
}

void race_block_destroy(struct block *block) {
    order_destroy(block);
    map_free(&race_block_of(block)->phases.known);
    map_free(&race_block_of(block)->equal_stores);
    map_free(&race_block_of(block)->judged_reads);
    VECTOR_FREE(&race_block_of(block)->shared_records);
    VECTOR_FREE(&race_block_of(block)->copies);
    VECTOR_FREE(&race_block_of(block)->copy_arrivals);
}

static uint32_t new_shared_stamp(struct block *block, const struct race_record *record) {
    struct race_block *races = race_block_of(block);
    if (races->shared_records.count == MOST_SHARED_RECORDS)
        restart_shared_stamps(block);
    VECTOR_PUSH(&races->shared_records, *record);
    return (races->first_shared_serial + races->shared_records.count - 1)
           << race_run_of(block->run)->worker_shift;
}

uint32_t race_new_stamp(struct block *block, bool is_shared, const struct race_record *record) {
    if (is_shared)
        return new_shared_stamp(block, record);
    struct race_run *races = race_run_of(block->run);
    struct race_worker *own = race_block_of(block)->worker;
    if (own->record_count >= races->capacity) {
        static const struct exec_give_up full = {
            "race", "a kernel's running blocks synchronised more often than the check can record"};
        run_give_up(block->run, &full);
        return 0;
    }
    if (own->record_count == races->capacity / 2)
        block->run->wants_pause = true;
    uint32_t stamp = next_global_stamp(block) | block->worker->index << races->worker_shift;
    *race_worker_record(own, own->record_count++) = *record;
    atomic_thread_fence(memory_order_release);
    return stamp;
}

const struct race_record *race_record_of(const struct block *block, bool is_shared,
                                         uint32_t stamp) {
    const struct race_run *races = race_run_of(block->run);
    if (is_shared)
        return &race_block_of(block)
                    ->shared_records.items[(stamp >> races->worker_shift) -
                                           race_block_of(block)->first_shared_serial];
    uint32_t serial = stamp >> races->serial_shift, index = serial - races->first_serial;
    const struct race_worker *owner =
        races->memory->workers[(stamp - (serial << races->serial_shift)) >> races->worker_shift];
    assert(stamp >= races->floor && index < races->capacity);
    return &owner->pages[index / RECORD_PAGE][index % RECORD_PAGE];
}
