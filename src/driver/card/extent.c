#include "driver/card/extent.h"

#include "base/checks.h"
#include "base/heap.h"
#include "base/settings.h"
#include "driver/card/replay.h"
#include "ledger/ledger.h"
#include "ptx/uses.h"

#include <string.h>

enum { TRIAL_SECONDS = 2, HOST_ALIGNMENT = 256 };

/* One run on the executor, with every byte of memory set to `filler`. */
struct trial {
    uint8_t filler;
    struct arena arena;
    struct exec_memory *memory;
    struct exec_module *module;
    struct exec_result result;
};

static void *make_filled(struct trial *trial, uint64_t like, uint64_t size) {
    uint8_t *bytes = arena_allocate(&trial->arena, size + HOST_ALIGNMENT);
    return memset(bytes + (like - (uintptr_t)bytes) % HOST_ALIGNMENT, trial->filler, size);
}

/* Each live allocation that an argument points into, once. False if they are too large. */
static bool add_arguments(struct trial *trial, const struct launch *launch) {
    struct map added = {0};
    uint64_t room = (uint64_t)REPLAY_MEBIBYTES << 20;
    bool fits = true;
    for (size_t i = 0; fits && i < launch->pointers.count; i++) {
        const struct kernel_pointer *pointer = &launch->pointers.items[i];
        const struct allocation *each = allocation_at(pointer->base);
        for (; fits && each && each->node.start < pointer->base + pointer->size;
             each = allocation_after(each->node.start)) {
            uint64_t start = each->node.start;
            if (pointer->freed || map_get(&added, start) || !(fits = each->size <= room))
                continue;
            room -= each->size;
            map_put(&added, start, trial);
            exec_memory_add(trial->memory, start, make_filled(trial, start, each->size), each->size,
                            EXEC_REGION_WRITTEN);
        }
    }
    map_free(&added);
    return fits;
}

static void add_variables(struct trial *trial, const struct check_plan *plan) {
    struct ptx_uses uses = ptx_uses_of(&trial->arena, plan->module, plan->kernel);
    uint64_t *addresses = ARENA_ARRAY(&trial->arena, uint64_t, plan->module->variable_count);
    for (uint32_t i = 0; i < uses.variable_count; i++) {
        const struct ptx_variable *variable = uses.variables[i];
        if (variable->space == PTX_SHARED || variable->size > (uint64_t)REPLAY_MEBIBYTES << 20)
            continue;
        void *host = make_filled(trial, 0, variable->size);
        addresses[variable->id] = (uintptr_t)host;
        exec_memory_add(trial->memory, (uintptr_t)host, host, variable->size, EXEC_REGION_WRITTEN);
    }
    trial->module = exec_module_create(plan->module, addresses);
}

static void run_trial(struct trial *trial, const struct check_plan *plan,
                      const struct launch *launch) {
    trial->memory = exec_memory_create();
    add_variables(trial, plan);
    struct exec_launch run = replay_describe(launch, plan->kernel, trial->memory, trial->module);
    run.checks = CHECK_BOUNDS;
    run.timeout = TRIAL_SECONDS;
    if (add_arguments(trial, launch))
        exec_run(&run, &trial->result);
}

static void end_trial(struct trial *trial) {
    exec_result_free(&trial->result);
    exec_module_destroy(trial->module);
    exec_memory_destroy(trial->memory);
    arena_free(&trial->arena);
}

static int64_t offset_of(const struct fault *fault, uint64_t address) {
    return (int64_t)(address - fault->object.base);
}

/* The trial's fault that takes in the card's, if the trial ran to its end. Else null. */
static const struct fault *find_whole(const struct trial *trial, const struct fault *partial) {
    int64_t seen = offset_of(partial, partial->access.address);
    for (size_t i = 0; i < trial->result.fault_count && !trial->result.fatal; i++) {
        const struct fault *fault = &trial->result.faults[i];
        if (fault->kind == partial->kind &&
            fault->access.instruction == partial->access.instruction &&
            fault->object.size == partial->object.size && offset_of(fault, fault->lowest) <= seen &&
            seen <= offset_of(fault, fault->highest))
            return fault;
    }
    return NULL;
}

static bool agree(const struct fault *a, const struct fault *b) {
    return a && b && a->thread_count == b->thread_count &&
           offset_of(a, a->lowest) == offset_of(b, b->lowest) &&
           offset_of(a, a->highest) == offset_of(b, b->highest);
}

static void complete(struct fault *partial, const struct fault *whole) {
    uint64_t shift = partial->object.base - whole->object.base;
    partial->is_partial = false;
    partial->thread_count = whole->thread_count;
    partial->lowest = whole->lowest + shift;
    partial->highest = whole->highest + shift;
    partial->access.address = whole->access.address + shift;
    memcpy(partial->access.block, whole->access.block, sizeof whole->access.block);
    memcpy(partial->access.thread, whole->access.thread, sizeof whole->access.thread);
}

static bool may_be_completed(const struct fault *fault) {
    return fault->is_partial && fault->kind == FAULT_OUT_OF_BOUNDS;
}

/* Two trials that differ in every byte of memory, and agree, show that its contents play no part.
 */
void extent_recover(const struct check_plan *plan, const struct launch *launch,
                    struct fault *faults, size_t count) {
    bool is_needed = false;
    for (size_t i = 0; i < count; i++)
        is_needed |= may_be_completed(&faults[i]);
    if (!is_needed)
        return;
    struct trial zeros = {.filler = 0}, ones = {.filler = 1};
    run_trial(&zeros, plan, launch);
    run_trial(&ones, plan, launch);
    for (size_t i = 0; i < count; i++) {
        const struct fault *whole =
            may_be_completed(&faults[i]) ? find_whole(&zeros, &faults[i]) : NULL;
        if (whole && agree(whole, find_whole(&ones, &faults[i])))
            complete(&faults[i], whole);
    }
    end_trial(&zeros);
    end_trial(&ones);
}
