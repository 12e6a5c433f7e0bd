#include "exec/aside.h"

#include "exec/events.h"
#include "exec/run/objects.h"

#include <stdatomic.h>

static void exchange_tools(struct exec_aside *aside, struct exec_memory *memory) {
    worker_list workers = memory->workers;
    memory->workers = aside->workers;
    aside->workers = workers;
    for (unsigned id = 0; id < OBSERVER_COUNT; id++) {
        if (!exec_observers[id]->is_exclusive)
            continue;
        void *state = memory->lasting_states[id];
        memory->lasting_states[id] = aside->lasting_states[id];
        aside->lasting_states[id] = state;
    }
}

void aside_leave(struct exec_run *run) {
    struct exec_memory *memory = run->launch->memory;
    struct exec_aside *aside = &run->aside;
    pthread_mutex_lock(&memory->lock);
    for (size_t i = 0; i < memory->used.count; i++) {
        struct held_region held = {.region = memory->used.items[i]};
        for (unsigned id = 0; id < OBSERVER_COUNT; id++)
            if (exec_observers[id]->is_exclusive)
                held.shadows[id] = atomic_exchange(&held.region->backing.shadows[id], NULL);
        held.region->holders++;
        VECTOR_PUSH(&aside->held, held);
    }
    exchange_tools(aside, memory);
    aside->is_aside = true;
    pthread_mutex_unlock(&memory->lock);
    exec_memory_end_launch(memory);
}

static void take_back(struct exec_run *run, const struct held_region *held) {
    struct exec_region *region = held->region;
    for (unsigned id = 0; id < OBSERVER_COUNT; id++) {
        void *others = exec_observers[id]->is_exclusive
                           ? atomic_exchange(&region->backing.shadows[id], held->shadows[id])
                           : NULL;
        if (others)
            exec_observers[id]->free_shadow(others);
    }
    region->holders--;
    region->used_by = run->number;
    VECTOR_PUSH(&run->launch->memory->used, region);
}

/* Every other kind of access asks whether its region is still there. */
static void end_shortcuts_to_freed(const struct worker *worker) {
    for (size_t i = 0; i < worker->blocks.count; i++) {
        const struct block *block = worker->blocks.items[i];
        for (size_t k = FIRST_ORIGIN; k < block->objects.count; k++) {
            struct exec_object *object = block->objects.items[k];
            if (object && object->region && object->region->freed)
                object_end_shortcuts(object);
        }
    }
}

void aside_return(struct exec_run *run) {
    struct exec_memory *memory = run->launch->memory;
    struct exec_aside *aside = &run->aside;
    if (!aside->is_aside)
        return;
    bool has_lost_memory = false;
    pthread_mutex_lock(&memory->lock);
    while (memory->running)
        pthread_cond_wait(&memory->launch_ended, &memory->lock);
    memory->running = run->number;
    for (size_t i = 0; i < aside->held.count; i++) {
        take_back(run, &aside->held.items[i]);
        has_lost_memory |= aside->held.items[i].region->freed;
    }
    aside->held.count = 0;
    exchange_tools(aside, memory);
    aside->is_aside = false;
    pthread_mutex_unlock(&memory->lock);
    for (unsigned i = 0; has_lost_memory && i < run->worker_count; i++)
        end_shortcuts_to_freed(run->workers[i]);
}

void aside_free(struct exec_aside *aside) {
    for (size_t i = 0; i < aside->workers.count; i++)
        worker_destroy(aside->workers.items[i]);
    for (unsigned id = 0; id < OBSERVER_COUNT; id++)
        if (aside->lasting_states[id])
            exec_observers[id]->free_lasting_state(aside->lasting_states[id]);
    VECTOR_FREE(&aside->workers);
    VECTOR_FREE(&aside->held);
}
