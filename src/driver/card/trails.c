#include "driver/card/trails.h"

#include "driver/card/own_calls.h"
#include "driver/card/replay.h"
#include "exec/questions.h"

#include <string.h>

enum { MOST_TRAILS = 4, MOST_READS = 256, FIRST_TIMES = 16 };

/* The kernel's variables stand here, where a card has no memory, and their values are not known. */
#define VARIABLES_START ((uint64_t)1 << 52)
#define VARIABLE_SPACING ((uint64_t)1 << 36)

struct card_memory {
    struct context *context;
    const struct ptx_module *module;
    unsigned reads;
};

static bool find_memory(void *context, uint64_t address, uint64_t *start, uint64_t *size) {
    const struct card_memory *memory = context;
    uint64_t id = (address - VARIABLES_START) / VARIABLE_SPACING;
    if (id < memory->module->variable_count) {
        *start = VARIABLES_START + id * VARIABLE_SPACING;
        *size = memory->module->variables[id]->size;
        return *size && *size < VARIABLE_SPACING;
    }
    const struct allocation *allocation = allocation_at(address);
    if (!allocation || allocation->freed_at)
        return false;
    *start = allocation->node.start;
    *size = allocation->size;
    return true;
}

static bool read_memory(void *context, void *to, uint64_t address, size_t size) {
    struct card_memory *memory = context;
    const struct allocation *allocation = address < VARIABLES_START ? allocation_at(address) : NULL;
    return allocation && !allocation->freed_at && !memory->context->destroyed &&
           memory->reads++ < MOST_READS &&
           own_copy(memory->context, (uintptr_t)to, address, size) == CUDA_SUCCESS;
}

static bool take_from_replay(const struct launch *launch, struct fault *fault) {
    for (size_t i = 0; launch->replayed && i < launch->replayed->fault_count; i++) {
        const struct fault *seen = &launch->replayed->faults[i];
        bool is_same_access = seen->access.instruction == fault->access.instruction &&
                              (seen->kind == FAULT_INDEX) == (fault->kind == FAULT_INDEX);
        if (!is_same_access || !seen->trail.step || fault_class_of(seen->kind) == FAULT_OBSERVED ||
            seen->object.variable || fault->object.variable ||
            (seen->object.kind && fault->object.kind && seen->object.base != fault->object.base))
            continue;
        /* A card that stops a launch names any one of the threads, and the replay the first. */
        if (fault->kind == FAULT_INDEX)
            fault->index = seen->index;
        fault->access.address = seen->access.address;
        memcpy(fault->access.block, seen->access.block, sizeof seen->access.block);
        memcpy(fault->access.thread, seen->access.thread, sizeof seen->access.thread);
        fault->trail = seen->trail;
        return true;
    }
    return false;
}

static void run_again(const struct check_plan *plan, const struct launch *launch,
                      struct fault *fault, struct arena *arena) {
    uint64_t *addresses = ARENA_ARRAY(arena, uint64_t, plan->module->variable_count);
    for (uint32_t id = 0; id < plan->module->variable_count; id++)
        addresses[id] = VARIABLES_START + id * VARIABLE_SPACING;
    struct exec_module *module = exec_module_create(plan->module, addresses);
    struct exec_launch run = replay_describe(launch, plan->kernel, NULL, module);
    struct card_memory memory = {launch->context, .module = plan->module};
    exec_find_trail(&run, &(struct exec_recall){&memory, find_memory, read_memory}, fault, arena);
    exec_module_destroy(module);
}

void trails_find(const struct check_plan *plan, const struct launch *launch, struct fault *faults,
                 size_t count, struct arena *arena) {
    if (!count || launch->kernel->trails++ >= FIRST_TIMES)
        return;
    for (size_t i = 0; i < count && i < MOST_TRAILS; i++)
        if (exec_fault_wants_trail(&faults[i]) && !take_from_replay(launch, &faults[i]))
            run_again(plan, launch, &faults[i], arena);
}
