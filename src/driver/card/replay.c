#include "driver/card/replay.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/kernel/async_faults.h"
#include "checks/kernel/faults.h"
#include "checks/launch/clusters.h"
#include "checks/order/order.h"
#include "checks/wording/launches.h"
#include "driver/card/own_calls.h"
#include "driver/card/written.h"
#include "driver/work.h"
#include "host/site.h"
#include "ledger/tensor_maps.h"
#include "ptx/uses.h"

#include <string.h>
#include <sys/mman.h>

enum {
    REPLAYED_CHECKS = CHECK_INIT | CHECK_RACE | CHECK_SYNC | CHECK_NUMBERS,
    HOST_ALIGNMENT = 256
};

struct host_copy {
    uint64_t address, size;
    uint8_t *mapping;
};

struct replay {
    struct launch *launch;
    struct launch_inquiry *inquiry;
    struct exec_memory *memory;
    struct exec_module *module;
    VECTOR(struct host_copy) copies;
    struct map copied;      /* By address. */
    struct arena variables; /* Those that exist only here. */
    uint64_t bytes, most_bytes;
    const char *refusal;
    bool is_over_budget; /* That is the refusal's reason. */
    bool has_atomics;
    struct exec_result result;
};

static atomic_uint_fast64_t spent_nanoseconds;

bool replay_is_due(const struct launch *launch) {
    return settings_get()->checks & REPLAYED_CHECKS && launch->kernel->selected &&
           !launch->arguments_wrong && launch->kernel->replays < REPLAY_LAUNCHES;
}

static void exceed_budget(struct replay *replay, const char *how) {
    replay->refusal = how;
    replay->is_over_budget = true;
}

static void copy_region(struct replay *replay, uint64_t address, uint64_t size, bool is_tracked) {
    if (replay->refusal || !size || map_get(&replay->copied, address))
        return;
    replay->bytes += size;
    uint8_t *mapping = MAP_FAILED;
    if (replay->bytes <= replay->most_bytes)
        mapping = mmap(NULL, size + HOST_ALIGNMENT, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        exceed_budget(replay, "it can reach more memory than a replay may copy");
        return;
    }
    uint8_t *host = mapping + address % HOST_ALIGNMENT;
    VECTOR_PUSH(&replay->copies, (struct host_copy){address, size, mapping});
    map_put(&replay->copied, address, mapping);
    if (own_copy(replay->launch->context, (uintptr_t)host, address, size) != CUDA_SUCCESS)
        replay->refusal = "its memory could not be copied";
    exec_memory_add(replay->memory, address, host, size, is_tracked ? 0 : EXEC_REGION_WRITTEN);
    exec_memory_mark_written(replay->memory, address, size);
}

static void copy_allocation_at(struct replay *replay, uint64_t address) {
    struct allocation *allocation = allocation_at(address);
    struct allocation *own = allocation ? allocation_or_block_at(address) : NULL;
    if (own)
        allocation->used = own->used = true;
    if (allocation && !allocation->freed_at)
        copy_region(replay, allocation->node.start, allocation->size,
                    allocation->kind == ALLOCATION_DEVICE);
}

/* An object may be in pieces, with holes between them. */
static void copy_object(struct replay *replay, const struct kernel_pointer *pointer) {
    copy_allocation_at(replay, pointer->base);
    for (const struct allocation *next = allocation_after(pointer->base);
         next && next->node.start - pointer->base < pointer->size;
         next = allocation_after(next->node.start))
        copy_allocation_at(replay, next->node.start);
}

/* Any aligned word that lies in an allocation is taken for a pointer. */
static void copy_reachable(struct replay *replay) {
    const struct launch *launch = replay->launch;
    for (size_t i = 0; i < launch->pointers.count; i++)
        copy_object(replay, &launch->pointers.items[i]);
    for (size_t i = 0; i < replay->copies.count && !replay->refusal; i++) {
        struct host_copy copy = replay->copies.items[i];
        const uint8_t *host = copy.mapping + copy.address % HOST_ALIGNMENT;
        for (uint64_t at = -copy.address % 8; at + 8 <= copy.size; at += 8) {
            uint64_t word = *(const uint64_t *)(host + at);
            if (word >> 32 && !(word >> 48))
                copy_allocation_at(replay, word);
        }
    }
}

static bool locate_variable(CUfunction handle, const struct ptx_variable *variable,
                            uint64_t *address) {
    CUfunction function = kernel_function(handle);
    CUmodule module;
    CUdeviceptr found = 0;
    size_t size;
    if (!function || BACKEND(cuFuncGetModule)(&module, function) ||
        BACKEND(cuModuleGetGlobal_v2)(&found, &size, module, variable->name))
        return false;
    *address = found;
    return size == variable->size;
}

/* A variable that the card will not name, such as a string, can only hold its initial value. */
static void add_variables(struct replay *replay, CUfunction handle, const struct ptx_module *ptx,
                          const struct ptx_function *kernel) {
    struct arena arena = {0};
    struct ptx_uses uses = ptx_uses_of(&arena, ptx, kernel);
    uint64_t *addresses = ARENA_ARRAY(&arena, uint64_t, ptx->variable_count);
    VECTOR(const struct ptx_variable *) private = {0};
    for (uint32_t i = 0; i < uses.variable_count; i++) {
        const struct ptx_variable *variable = uses.variables[i];
        if (variable->space == PTX_SHARED)
            continue;
        if (locate_variable(handle, variable, &addresses[variable->id])) {
            copy_region(replay, addresses[variable->id], variable->size, false);
            continue;
        }
        if (!variable->initial)
            replay->refusal = "one of its variables could not be copied";
        addresses[variable->id] =
            (uintptr_t)arena_allocate(&replay->variables, variable->size + 16);
        VECTOR_PUSH(&private, variable);
    }
    replay->module = exec_module_create(ptx, addresses);
    for (size_t i = 0; i < private.count; i++) {
        void *host = (void *)addresses[private.items[i]->id];
        exec_module_initialize(replay->module, private.items[i], host);
        exec_memory_add(replay->memory, (uintptr_t)host, host, private.items[i]->size,
                        EXEC_REGION_WRITTEN);
    }
    VECTOR_FREE(&private);
    arena_free(&arena);
}

static struct replay *replay_create(struct launch *launch, uint64_t mebibytes) {
    struct replay *replay = HEAP_NEW(struct replay);
    replay->launch = launch;
    replay->memory = exec_memory_create();
    replay->most_bytes = mebibytes << 20;
    return replay;
}

static void replay_free(struct replay *replay) {
    exec_result_free(&replay->result);
    if (replay->module)
        exec_module_destroy(replay->module);
    exec_memory_destroy(replay->memory);
    for (size_t i = 0; i < replay->copies.count; i++)
        munmap(replay->copies.items[i].mapping, replay->copies.items[i].size + HOST_ALIGNMENT);
    VECTOR_FREE(&replay->copies);
    map_free(&replay->copied);
    arena_free(&replay->variables);
    free(replay);
}

struct exec_launch replay_describe(const struct launch *launch, const struct ptx_function *kernel,
                                   struct exec_memory *memory, struct exec_module *module) {
    enum { HEAP_SIZE = 8 << 20, PRINT_SIZE = 1 << 20 };
    struct exec_launch run = {
        .memory = memory,
        .module = module,
        .kernel = kernel,
        .dynamic_shared_size = launch->dynamic_shared_size,
        .arguments = launch->bytes,
        .pointers = launch->pointers.items,
        .pointer_count = launch->pointers.count,
        .cooperative = launch->cooperative,
        .may_overlap = launch->may_overlap,
        .is_replay = true,
        .distrusts_tensor_maps = tensor_maps_are_foreign(),
        .threads = settings_get()->threads,
        .multiprocessors = device_profile(launch->context->device)->multiprocessors,
        .heap_size = HEAP_SIZE,
        .print_size = PRINT_SIZE,
    };
    memcpy(run.cluster, launch->cluster, sizeof run.cluster);
    memcpy(run.grid, launch->grid, sizeof run.grid);
    memcpy(run.block, launch->block, sizeof run.block);
    return run;
}

static void execute(struct replay *replay, const struct ptx_function *kernel, uint64_t local_size) {
    struct exec_launch run =
        replay_describe(replay->launch, kernel, replay->memory, replay->module);
    run.checks = settings_get()->checks | CHECK_BOUNDS;
    run.wants_footprint = run.checks & CHECK_RACE && order_wants_spans();
    run.timeout = REPLAY_SECONDS;
    run.explains = true;
    run.questions = inquiry_questions(replay->inquiry);
    size_t stack_size = 0;
    BACKEND(cuCtxGetLimit)(&stack_size, CU_LIMIT_STACK_SIZE);
    run.stack_size = stack_size ? max_u64(stack_size, local_size) : 0;
    exec_run(&run, &replay->result);
    /* The card's kernel may rightly wait for the host, or use memory that we could not find. */
    const struct fault *fatal = replay->result.fatal;
    if (fatal && fatal->kind == FAULT_TIMEOUT)
        exceed_budget(replay, "it runs for longer than a replay may");
    else if (fatal && fatal->kind == FAULT_UNSUPPORTED)
        replay->refusal = "it uses an instruction that the executor lacks";
}

static bool is_launchable(const struct launch *launch) {
    const struct profile *card = device_profile(launch->context->device);
    struct profile_kernel needs = {.max_dynamic_shared = card->shared_per_block_opt_in};
    return launch->readable_slots == launch->kernel->signature.slot_count &&
           profile_check_launch(card, &needs, launch->grid, launch->block,
                                launch->dynamic_shared_size, NULL) == PROFILE_FITS;
}

/* Gives the launch the size that the kernel requires, if it asks for none. */
static bool settle_cluster(struct launch *launch, CUfunction function) {
    struct profile_cluster cluster = clusters_of(launch, function);
    memcpy(launch->cluster, profile_cluster_size(&cluster), sizeof launch->cluster);
    return !profile_check_cluster(device_profile(launch->context->device), &cluster, launch->grid,
                                  &(unsigned){0});
}

/* The budget is a fixed limit, so meeting it is said and fails nothing. */
static void say_not_replayed(const struct kernel *kernel, const char *why, bool is_over_budget) {
    struct text words = {0};
    if (is_over_budget)
        text_format(&words, "%s: ", kernel->name);
    text_format(&words, "not replayed for races, unwritten reads and barriers: %s", why);
    if (is_over_budget)
        channel_send_line(text_string(&words), NULL);
    else
        channel_send_unchecked(kernel->name, text_string(&words));
    text_free(&words);
}

static void stop_replaying(struct kernel *kernel, const char *why, bool is_over_budget) {
    say_not_replayed(kernel, why, is_over_budget);
    kernel->replays = REPLAY_LAUNCHES;
}

void replay_skip(struct kernel *kernel) {
    if (!kernel->replays++)
        say_not_replayed(kernel, "its stream was busy", true);
}

static bool has_atomics(const struct ptx_module *ptx, const struct ptx_function *kernel) {
    struct arena arena = {0};
    struct ptx_uses uses = ptx_uses_of(&arena, ptx, kernel);
    bool found = false;
    for (uint32_t which = 0; which < uses.function_count; which++)
        for (uint32_t i = 0; i < uses.functions[which]->instruction_count; i++)
            found |= uses.functions[which]->instructions[i].mnemonic->opcode == PTX_OP_ATOM;
    arena_free(&arena);
    return found;
}

/* Which bytes a launch writes may hang on the order of its atomics, or on other work. */
static void keep_written(const struct replay *replay) {
    if (replay->result.fatal || replay->result.synchronizes)
        allocation_note_unseen_writes();
    for (size_t i = 0; i < replay->copies.count; i++)
        written_take_back(replay->memory, replay->copies.items[i].address, !replay->has_atomics);
}

struct replay *replay_run(const struct launch_request *request, struct launch *launch,
                          struct launch_inquiry *inquiry) {
    const struct ptx_module *ptx;
    const struct ptx_function *kernel =
        kernel_ptx(launch->kernel, request->function, launch->context->device, &ptx);
    if (!kernel || kernel->parameter_size != launch->kernel->signature.size) {
        launch->kernel->replays = REPLAY_LAUNCHES;
        return NULL;
    }
    if (kernel_runs_other_build(launch->kernel, request->function, launch->context->device, ptx)) {
        stop_replaying(launch->kernel, "its PTX is not what this card runs", false);
        return NULL;
    }
    /* They are written for known hardware, and race in ways that it makes harmless. */
    if (site_is_in_library(launch->site)) {
        stop_replaying(launch->kernel, "it belongs to one of NVIDIA's libraries", false);
        return NULL;
    }
    if (strstr(kernel->directives, ".blocksareclusters")) {
        stop_replaying(launch->kernel, "its launches count clusters in place of blocks", false);
        return NULL;
    }
    if (!is_launchable(launch) || !settle_cluster(launch, request->function))
        return NULL;
    launch->kernel->replays++;
    OWN_CALLS(launch->context);
    uint64_t started = channel_clock();
    struct replay *replay = replay_create(launch, REPLAY_MEBIBYTES);
    replay->inquiry = inquiry;
    if (spent_nanoseconds / 1000000000 >= REPLAY_TOTAL_SECONDS)
        exceed_budget(replay, "the time for replays is spent");
    add_variables(replay, request->function, ptx, kernel);
    copy_reachable(replay);
    for (size_t i = 0; i < replay->copies.count && !replay->refusal; i++)
        written_lend(replay->memory, replay->copies.items[i].address);
    replay->has_atomics = has_atomics(ptx, kernel);
    if (!replay->refusal)
        execute(replay, kernel,
                (uint64_t)kernel_attribute(request->function, launch->context->device,
                                           CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES));
    spent_nanoseconds += channel_clock() - started;
    if (!replay->refusal)
        return replay;
    stop_replaying(launch->kernel, replay->refusal, replay->is_over_budget);
    replay_free(replay);
    return NULL;
}

bool replay_clears_bounds(struct launch *launch, CUfunction handle, const struct ptx_module *ptx,
                          const struct ptx_function *kernel, double seconds) {
    if (!is_launchable(launch) || !settle_cluster(launch, handle))
        return false;
    struct replay *replay = replay_create(launch, REPLAY_BOUNDS_MEBIBYTES);
    add_variables(replay, handle, ptx, kernel);
    copy_reachable(replay);
    struct exec_launch run = replay_describe(launch, kernel, replay->memory, replay->module);
    run.checks = CHECK_BOUNDS;
    run.timeout = seconds;
    if (!replay->refusal)
        exec_run(&run, &replay->result);
    bool is_clear = !replay->refusal && !replay->result.fault_count;
    replay_free(replay);
    return is_clear;
}

static bool only_replay_finds(const struct fault *fault) {
    return async_fault_needs_replay(fault) || fault_class_of(fault->kind) == FAULT_OBSERVED ||
           (fault->kind == FAULT_STACK_OVERFLOW && fault->stack.depth);
}

/* The card reports the other faults itself, later, and takes their trails from here. */
static void keep_faults(struct replay *replay) {
    struct exec_result *result = &replay->result;
    if (!result->fault_count || replay->launch->replayed)
        return;
    replay->launch->replayed = heap_copy(
        &(struct exec_result){result->arena, result->faults, .fault_count = result->fault_count},
        sizeof *result);
    result->arena = (struct arena){0};
}

void replay_finish(struct replay *replay, struct work *work) {
    const struct exec_result *result = &replay->result;
    if (work) {
        channel_count(CHANNEL_REPLAYED);
        faults_report_some(replay->launch, result->faults, result->fault_count, only_replay_finds);
        keep_written(replay);
        work->spans.count = 0;
        work_take_execution(work, result, settings_get()->checks & CHECK_RACE);
        /* On the card it may be answered by work that is submitted later. */
        if (work->synchronizes)
            work->precision = SPANS_SAMPLED;
        inquiry_answer(replay->inquiry, NULL);
        keep_faults(replay);
    } else {
        inquiry_drop(replay->inquiry);
    }
    replay_free(replay);
}
