#include "exec/events.h"

#include "base/heap.h"
#include "exec/explain.h"

#include <stdatomic.h>
#include <string.h>

const struct exec_observer *const exec_observers[OBSERVER_COUNT] = {
#define OBSERVER(name, observer, families) &(observer),
#include "ptx/faults.def"
};

static const unsigned families_of[OBSERVER_COUNT] = {
#define OBSERVER(name, observer, families) (families),
#include "ptx/faults.def"
};

uint32_t exec_listeners[sizeof(struct exec_observer) / sizeof(void *)];

static void find_listeners(void) {
    for (unsigned id = 0; id < OBSERVER_COUNT; id++) {
        uintptr_t words[COUNT_OF(exec_listeners)];
        memcpy(words, exec_observers[id], sizeof words);
        for (size_t i = 0; i < COUNT_OF(words); i++)
            exec_listeners[i] |= (uint32_t)(words[i] != 0) << id;
    }
}

void observers_choose(struct exec_run *run) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_listeners);
    const struct exec_launch *launch = run->launch;
    unsigned families = launch->checks | (launch->wants_footprint ? EXEC_WANTS_FOOTPRINT : 0) |
                        (launch->records_writes ? EXEC_RECORDS_WRITES : 0);
    if (launch->wants_footprint && (launch->may_overlap || run->kernel->signals_next_launch))
        families |= EXEC_MAY_OVERLAP;
    if (families & CHECK_RACE &&
        (run->kernel->has_mbarriers || run->kernel->has_async_proxy || run->kernel->maps_ranks))
        families |= EXEC_RACES_ASYNCHRONOUSLY;
    families |= explain_choose_observers(launch);
    for (unsigned id = 0; id < OBSERVER_COUNT; id++) {
        if (!(families & families_of[id]))
            continue;
        run->observers |= 1u << id;
        run->watches_ops |= exec_observers[id]->op_begins != NULL;
        run->states[id] =
            worker_allocate_zeroed(run->workers[0], exec_observers[id]->launch_state_size);
    }
}

void observers_end_launch(struct exec_run *run, struct exec_result *result) {
    for (unsigned worker = 0; worker < run->worker_count; worker++)
        for (size_t i = 0; i < run->workers[worker]->blocks.count; i++)
            NOTIFY(block_is_freed, run->workers[worker]->blocks.items[i]);
    NOTIFY_SOME(run->observers, launch_ends, run, result);
    if (!run->give_ups[0])
        return;
    struct exec_give_up *give_ups = ARENA_ARRAY(&result->arena, struct exec_give_up, MOST_GIVE_UPS);
    for (size_t i = 0; i < MOST_GIVE_UPS && run->give_ups[i]; i++)
        give_ups[result->give_up_count++] = *run->give_ups[i];
    result->give_ups = give_ups;
}

void observers_add_block(struct block *block) {
    block->observers = block->run->observers;
    FOR_BITS (id, block->observers)
        block->states[id] =
            worker_allocate_zeroed(block->worker, exec_observers[id]->block_state_size);
}

void observers_add_frame(struct block *block, struct exec_frame *frame) {
    FOR_BITS (id, block->observers)
        frame->op_states[id] = worker_allocate_zeroed(
            block->worker, frame->program->cache_count * exec_observers[id]->op_state_size);
}

void observers_add_object(struct block *block, struct exec_object *object) {
    FOR_BITS (id, block->observers) {
        const struct exec_observer *observer = exec_observers[id];
        object->read_watchers |= (uint32_t)(observer->read != NULL) << id;
        object->write_watchers |= (uint32_t)(observer->write || observer->update) << id;
    }
    NOTIFY(object_appears, block, object);
}

void observers_free_shadows(struct backing *backing) {
    for (unsigned id = 0; id < OBSERVER_COUNT; id++)
        if (backing->shadows[id])
            exec_observers[id]->free_shadow(atomic_exchange(&backing->shadows[id], NULL));
}

void observers_free_lasting_states(struct exec_memory *memory) {
    for (unsigned id = 0; id < OBSERVER_COUNT; id++)
        if (memory->lasting_states[id])
            exec_observers[id]->free_lasting_state(memory->lasting_states[id]);
}

void run_give_up(struct exec_run *run, const struct exec_give_up *give_up) {
    for (size_t i = 0; i < MOST_GIVE_UPS; i++) {
        const struct exec_give_up *known = run->give_ups[i];
        if ((!known && atomic_compare_exchange_strong(&run->give_ups[i], &known, give_up)) ||
            known == give_up)
            return;
    }
}
