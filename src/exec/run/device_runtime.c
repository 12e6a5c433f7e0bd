/* The device's runtime API. A kernel's launches are only noted, and run after it in the order that
 * they were made, with its tail launches last. That is one of the orders that a card may choose,
 * whatever their streams and events are, so those need no state. */
#include "base/heap.h"
#include "exec/run/access.h"
#include "exec/run/builtin.h"
#include "exec/run/faults.h"

#include <string.h>

/* As cudaError_t and cudaStream_t have them. */
enum { NO_ERROR = 0, INVALID_VALUE = 1, NO_MEMORY = 2, INVALID_CONFIGURATION = 9, NO_KERNEL = 98 };
enum { TAIL_STREAM = 3, CREATED_HANDLE = 0x100 };

typedef VECTOR(struct exec_child *) child_list;

/* Under the run's lock. The children are in its workers' memory. */
struct device_runtime {
    struct map begun; /* By their parameter buffers. */
    child_list launched, tails;
    struct map last_errors; /* By thread. */
};

static struct device_runtime *lock_runtime(const struct invocation *call) {
    struct exec_run *run = call->block->run;
    pthread_mutex_lock(&run->lock);
    if (!run->device_runtime)
        run->device_runtime = HEAP_NEW(struct device_runtime);
    return run->device_runtime;
}

static void unlock_runtime(const struct invocation *call) {
    pthread_mutex_unlock(&call->block->run->lock);
}

/* ---- Errors ---- */

static uint64_t thread_of(const struct invocation *call) {
    return call->block->number * MOST_LANES + call->lane;
}

static uint64_t fail(const struct invocation *call, uintptr_t error) {
    map_put(&lock_runtime(call)->last_errors, thread_of(call), (void *)error);
    unlock_runtime(call);
    return error;
}

static uint64_t peek_error(const struct invocation *call) {
    uintptr_t error = (uintptr_t)map_get(&lock_runtime(call)->last_errors, thread_of(call));
    unlock_runtime(call);
    return error;
}

static uint64_t take_error(const struct invocation *call) {
    uintptr_t error = (uintptr_t)map_remove(&lock_runtime(call)->last_errors, thread_of(call));
    unlock_runtime(call);
    return error;
}

static struct backing *backing_at(struct exec_memory *memory, uint64_t address) {
    return &exec_memory_nearest(memory, address).region->backing;
}

static uint64_t describe_error(const struct invocation *call) {
    uint32_t error = builtin_argument(call, 0);
    const char *text = error == NO_ERROR                ? "no error"
                       : error == INVALID_VALUE         ? "invalid argument"
                       : error == NO_MEMORY             ? "out of memory"
                       : error == INVALID_CONFIGURATION ? "invalid configuration argument"
                       : error == NO_KERNEL             ? "invalid device function"
                                                        : "unknown error";
    struct exec_memory *memory = call->block->run->launch->memory;
    size_t size = strlen(text) + 1;
    uint64_t address = exec_heap_allocate(memory, size, UINT64_MAX);
    if (address) {
        memcpy(backing_at(memory, address)->host, text, size);
        backing_mark_written(backing_at(memory, address), 0, size);
    }
    return address;
}

/* ---- Launches ---- */

static void read_extent(const struct invocation *call, unsigned word, uint32_t extent[3]) {
    extent[0] = (uint32_t)builtin_argument(call, word);
    extent[1] = (uint32_t)(builtin_argument(call, word) >> 32);
    extent[2] = (uint32_t)builtin_argument(call, word + 1);
}

static uint64_t begin_launch(const struct invocation *call) {
    struct block *block = call->block;
    const struct exec_launch *launch = block->run->launch;
    const struct ptx_function *kernel = exec_function_at(launch->module, builtin_argument(call, 0));
    if (!kernel || !kernel->is_kernel || !kernel->is_defined) {
        fault_stop(block, FAULT_UNSUPPORTED, call->op, call->lane,
                   "a launch of a kernel whose address it did not take itself");
        return 0;
    }
    struct exec_child *child =
        worker_allocate_zeroed(block->worker, sizeof *child + kernel->parameter_size);
    child->kernel = kernel;
    read_extent(call, 1, child->grid);
    read_extent(call, 3, child->block);
    child->dynamic_shared_size = (uint32_t)builtin_argument(call, 5);
    uint64_t buffer = exec_heap_allocate(launch->memory, kernel->parameter_size, UINT64_MAX);
    map_put(&lock_runtime(call)->begun, buffer, child);
    unlock_runtime(call);
    return buffer;
}

static bool has_valid_shape(const struct exec_child *child) {
    static const uint32_t grid_limits[] = {INT32_MAX, UINT16_MAX, UINT16_MAX},
                          block_limits[] = {MOST_LANES, MOST_LANES, 64};
    for (unsigned axis = 0; axis < 3; axis++)
        if (child->grid[axis] - 1 >= grid_limits[axis] ||
            child->block[axis] - 1 >= block_limits[axis])
            return false;
    return child->block[0] * child->block[1] * child->block[2] <= MOST_LANES;
}

/* The first argument that points into the launching block's or thread's own memory, or 0. */
static uint64_t private_pointer(const struct exec_child *child) {
    for (uint32_t i = 0; i < child->kernel->parameter_count; i++) {
        const struct ptx_variable *parameter = child->kernel->parameters[i];
        uint64_t word = 0;
        if (parameter->size == sizeof word)
            memcpy(&word, child->arguments + parameter->offset, sizeof word);
        if (address_space(word) != PTX_GLOBAL && (uint32_t)word)
            return word;
    }
    return 0;
}

static void refuse(const struct invocation *call, const struct exec_child *child,
                   uint64_t pointer) {
    struct fault *fault = fault_raise(call->block, &(struct fault_event){.kind = FAULT_CHILD_LAUNCH,
                                                                         .op = call->op,
                                                                         .lane = call->lane,
                                                                         .address = pointer});
    if (!fault)
        return;
    exec_child_describe(child, fault);
    fault->child.problem = pointer ? FAULT_CHILD_POINTER : FAULT_CHILD_SHAPE;
    fault->child.space = address_space(pointer);
}

void exec_child_describe(const struct exec_child *child, struct fault *fault) {
    fault->child.kernel = child->kernel;
    memcpy(fault->child.grid, child->grid, sizeof child->grid);
    memcpy(fault->child.block, child->block, sizeof child->block);
    fault->child.dynamic_shared_size = child->dynamic_shared_size;
}

static uint64_t launch(const struct invocation *call) {
    struct block *block = call->block;
    struct exec_memory *memory = block->run->launch->memory;
    uint64_t buffer = builtin_argument(call, 0);
    struct exec_child *child = map_remove(&lock_runtime(call)->begun, buffer);
    unlock_runtime(call);
    if (!child || !buffer)
        return fail(call, INVALID_VALUE);
    if (!exec_memory_nearest(memory, buffer).region->freed)
        memcpy(child->arguments, backing_at(memory, buffer)->host, child->kernel->parameter_size);
    exec_heap_free(memory, buffer);
    child->made_at =
        fault_access_at(block->run, block->number, call->lane, call->op, block->frame->chain);
    if (!has_valid_shape(child)) {
        refuse(call, child, 0);
        return fail(call, INVALID_CONFIGURATION);
    }
    if (private_pointer(child)) {
        refuse(call, child, private_pointer(child));
        return NO_ERROR;
    }
    struct device_runtime *runtime = lock_runtime(call);
    child_list *list =
        builtin_argument(call, 1) == TAIL_STREAM ? &runtime->tails : &runtime->launched;
    VECTOR_PUSH(list, child);
    unlock_runtime(call);
    return NO_ERROR;
}

/* ---- The rest ---- */

/* Through the first argument. */
static uint64_t give(const struct invocation *call, uint64_t word) {
    struct lane_access request = {.op = call->op,
                                  .lane = call->lane,
                                  .address = builtin_argument(call, 0),
                                  .size = sizeof word,
                                  .alignment = sizeof word,
                                  .kind = FAULT_WRITE};
    struct exec_access access;
    if (!lane_access_check(call->block, &request, &access))
        return fail(call, INVALID_VALUE);
    memcpy(access.object->backing->host + access.offset, &word, sizeof word);
    backing_mark_written(access.object->backing, access.offset, sizeof word);
    return NO_ERROR;
}

static uint64_t create_handle(const struct invocation *call) {
    return give(call, CREATED_HANDLE);
}

static uint64_t succeed(const struct invocation *call) {
    (void)call;
    return NO_ERROR;
}

static uint64_t allocate(const struct invocation *call) {
    uint64_t address = builtin_allocate(call, builtin_argument(call, 1));
    return address ? give(call, address) : fail(call, NO_MEMORY);
}

const struct builtin *device_runtime_find(const char *name) {
    static const char prefix[] = "__cudaCDP2";
    static const struct builtin functions[] = {
        {"GetParameterBufferV2", begin_launch},
        {"LaunchDeviceV2", launch},
        {"LaunchDeviceV2_ptsz", launch},
        {"GetLastError", take_error},
        {"PeekAtLastError", peek_error},
        {"GetErrorString", describe_error},
        {"StreamCreateWithFlags", create_handle},
        {"StreamDestroy", succeed},
        {"StreamWaitEvent", succeed},
        {"StreamWaitEvent_ptsz", succeed},
        {"EventCreateWithFlags", create_handle},
        {"EventRecord", succeed},
        {"EventRecord_ptsz", succeed},
        {"EventDestroy", succeed},
        {"Malloc", allocate},
        {"Free", builtin_free},
    };
    return string_starts_with(name, prefix)
               ? builtin_find(functions, COUNT_OF(functions), name + strlen(prefix))
               : NULL;
}

bool device_runtime_has_children(const struct exec_run *run) {
    return run->device_runtime && run->device_runtime->launched.count;
}

void device_runtime_end(struct exec_run *run, struct exec_result *result) {
    struct device_runtime *runtime = run->device_runtime;
    if (!runtime)
        return;
    for (size_t i = 0; i < runtime->tails.count; i++)
        VECTOR_PUSH(&runtime->launched, runtime->tails.items[i]);
    const struct exec_child **children =
        ARENA_ARRAY(&result->arena, const struct exec_child *, runtime->launched.count);
    for (size_t i = 0; i < runtime->launched.count; i++) {
        const struct exec_child *child = runtime->launched.items[i];
        children[i] = arena_copy(&result->arena, child, exec_child_size(child));
    }
    result->children = children;
    result->child_count = runtime->launched.count;
    map_free(&runtime->begun);
    map_free(&runtime->last_errors);
    VECTOR_FREE(&runtime->launched);
    VECTOR_FREE(&runtime->tails);
    free(runtime);
}
