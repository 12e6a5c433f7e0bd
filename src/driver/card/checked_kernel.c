#include "driver/card/checked_kernel.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "checks/order/order.h"
#include "driver/card/own_calls.h"
#include "ledger/decode.h"

#include <unistd.h>

static uint32_t attribute_of(CUfunction function, CUfunction_attribute attribute) {
    int value = 0;
    BACKEND(cuFuncGetAttribute)(&value, attribute, function);
    return (uint32_t)value;
}

static uint32_t threads_of(const struct launch *launch) {
    return launch->block[0] * launch->block[1] * launch->block[2];
}

/* Strings and tables that a compiler made, which nothing writes. */
static bool is_literal(const struct ptx_variable *variable) {
    static const char *const prefixes[] = {"$str",        "__unnamed_", "__const_$",
                                           "__cudart_",   "_$_str",     "assertMessage_",
                                           "assertFile_", "assertFunc_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (string_starts_with(variable->name, prefixes[i]))
            return !variable->relocation_count;
    }
    return variable->space == PTX_CONST && variable->initial &&
           string_starts_with(variable->name, "_cudapy_cmem");
}

static bool find_variables(struct checked_kernel *checked, const struct check_plan *plan,
                           struct text *why_not) {
    CUmodule module = NULL;
    BACKEND(cuFuncGetModule)(&module, checked->original);
    checked->addresses = HEAP_ARRAY(uint64_t, plan->module->variable_count);
    for (uint32_t i = 0; i < plan->module->variable_count; i++) {
        const struct ptx_variable *variable = plan->module->variables[i];
        if (variable->owner || variable->space == PTX_SHARED || !plan->origins.of_variables[i] ||
            is_literal(variable))
            continue;
        CUdeviceptr address;
        if (BACKEND(cuModuleGetGlobal_v2)(&address, NULL, module, variable->name) == CUDA_SUCCESS) {
            checked->addresses[i] = address;
        } else if (variable->space != PTX_CONST || variable->relocation_count) {
            text_format(why_not, "the driver does not show where its variable %s is",
                        variable->name);
            return false;
        }
    }
    return true;
}

/* As many as leave room for the same number of blocks as the original's do. */
static uint32_t register_limit(const struct checked_kernel *checked, const struct launch *launch) {
    const struct profile *card = device_profile(launch->context->device);
    struct profile_kernel kernel = {
        .registers = attribute_of(checked->original, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .static_shared = attribute_of(checked->original, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .max_dynamic_shared = launch->dynamic_shared_size};
    uint32_t threads = threads_of(launch), most = profile_most_registers(card, threads);
    if (checked->slots.plan->trades_registers)
        return most;
    uint32_t blocks = profile_occupancy(card, &kernel, threads, launch->dynamic_shared_size);
    for (; kernel.registers < most; kernel.registers++) {
        struct profile_kernel larger = kernel;
        larger.registers++;
        if (profile_occupancy(card, &larger, threads, launch->dynamic_shared_size) < blocks)
            break;
    }
    return kernel.registers;
}

static bool compile(struct checked_kernel *checked, const struct launch *launch,
                    struct rewrite_options options, enum compile_effort effort,
                    struct text *why_not) {
    const struct check_plan *plan = checked->slots.plan;
    if (!find_variables(checked, plan, why_not))
        return false;
    options.addresses = checked->addresses;
    options.max_registers = register_limit(checked, launch);
    options.max_version = compiler_ptx_version();
    check_rewrite(plan, &options, &checked->rewrite);
    struct text log = {0};
    CUresult result =
        compiler_compile(checked->rewrite.text, checked->rewrite.length,
                         device_profile(checked->context->device)->reported_capability, effort,
                         &checked->image, &log);
    if (result != CUDA_SUCCESS && effort != COMPILE_FROM_CACHE)
        text_format(why_not, "its checked form does not compile (%s)",
                    log.length ? log.bytes : decode_error(result));
    text_free(&log);
    return result == CUDA_SUCCESS;
}

struct checked_kernel *checked_kernel_create(const struct check_plan *plan,
                                             const struct launch *launch, CUfunction original,
                                             const uint8_t *needs, uint32_t table_capacity,
                                             enum compile_effort effort, struct text *why_not) {
    OWN_CALLS(launch->context);
    struct checked_kernel *checked = HEAP_NEW(struct checked_kernel);
    checked->context = launch->context;
    checked->original = kernel_function(original);
    checked->slots.plan = plan;
    if (!checked->original)
        text_add(why_not, "the driver cannot load it");
    else if (compile(checked, launch,
                     (struct rewrite_options){.needs = needs, .table_capacity = table_capacity},
                     effort, why_not)) {
        checked->original_max_threads =
            attribute_of(checked->original, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        checked->max_threads = threads_of(launch);
        return checked;
    }
    checked_kernel_destroy(checked);
    return NULL;
}

/* ---- Loading ---- */

static bool is_running_among(const struct context *context, size_t most, uint64_t deadline) {
    stream_handles streams = {0};
    order_busy_streams(context, &streams, most);
    bool is_running = false;
    for (size_t i = 0; i < streams.count && !is_running; i++)
        is_running = own_wait(streams.items[i], deadline) == CUDA_ERROR_NOT_READY;
    VECTOR_FREE(&streams);
    return is_running;
}

/* Each launch asks until the kernel is loaded, and the latest streams mostly settle it. */
static bool has_running_work(const struct context *context, unsigned patience) {
    enum { LATEST = 4 };
    uint64_t deadline = own_deadline(patience);
    return is_running_among(context, LATEST, deadline) ||
           is_running_among(context, SIZE_MAX, deadline);
}

static CUresult load(struct checked_kernel *checked) {
    CUfunction function;
    CUresult result = BACKEND(cuModuleLoadData)(&checked->module, checked->image.bytes);
    if (result == CUDA_SUCCESS)
        result = BACKEND(cuModuleGetFunction)(&function, checked->module,
                                              checked->slots.plan->kernel->name);
    if (result == CUDA_SUCCESS)
        result = BACKEND(cuModuleGetGlobal_v2)(&checked->slots.tallies, NULL, checked->module,
                                               CHECK_TALLIES_NAME);
    checked->slots.count = checked->rewrite.slot_count;
    if (result == CUDA_SUCCESS)
        result = fault_reports_add(checked->context, &checked->slots);
    if (result == CUDA_SUCCESS) {
        checked->max_threads = attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        checked->function = function;
    }
    text_free(&checked->image);
    return result;
}

/* A load waits for every running kernel, and holds up all launches meanwhile. Those kernels may be
 * waiting for this very launch, so they get only a moment, once. */
__attribute__((noinline)) static const char *try_to_load(struct checked_kernel *checked) {
    enum { PATIENCE_MILLISECONDS = 100, OTHER_THREAD_MILLISECONDS = 2000 };
    static const char busy[] = "its checked form could not be loaded while other work was running";
    OWN_CALLS(checked->context);
    if (checked->state == CHECKED_COMPILED &&
        has_running_work(checked->context,
                         atomic_exchange(&checked->has_waited, true) ? 0 : PATIENCE_MILLISECONDS))
        return busy;
    if (atomic_compare_exchange_strong(&checked->state, &(int){CHECKED_COMPILED}, CHECKED_LOADING))
        checked->state = load(checked) == CUDA_SUCCESS ? CHECKED_LOADED : CHECKED_UNLOADABLE;
    for (unsigned i = 0; checked->state == CHECKED_LOADING && i < OTHER_THREAD_MILLISECONDS; i++)
        usleep(1000);
    return checked->state == CHECKED_LOADED    ? NULL
           : checked->state == CHECKED_LOADING ? busy
                                               : "its checked form does not load";
}

/* ---- Launching ---- */

/* The program can set these at any time. */
__attribute__((noinline)) static bool copy_attributes(struct checked_kernel *checked,
                                                      uint64_t changes) {
    static const CUfunction_attribute copied[] = {
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE};
    bool is_same = true;
    for (size_t i = 0; i < COUNT_OF(copied); i++) {
        uint32_t value = attribute_of(checked->original, copied[i]);
        if (value != attribute_of(checked->function, copied[i]))
            is_same &= !BACKEND(cuFuncSetAttribute)(checked->function, copied[i], (int)value);
    }
    checked->dynamic_shared =
        attribute_of(checked->original, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    if (is_same)
        checked->attribute_changes = changes;
    return is_same;
}

static bool fits_cooperatively(const struct checked_kernel *checked, const struct launch *launch) {
    int blocks = 0;
    BACKEND(cuOccupancyMaxActiveBlocksPerMultiprocessor)
    (&blocks, checked->original, (int)threads_of(launch), launch->dynamic_shared_size);
    return launch_volume(launch->grid) <=
           (uint64_t)blocks * device_profile(checked->context->device)->multiprocessors;
}

const char *checked_kernel_ready(struct checked_kernel *checked, const struct launch *launch) {
    const char *why_not = checked->state == CHECKED_LOADED ? NULL : try_to_load(checked);
    if (why_not)
        return why_not;
    uint64_t changes = kernel_attribute_changes() + 1;
    if (checked->attribute_changes != changes && !copy_attributes(checked, changes))
        return "its checked form does not take its attributes";
    if (threads_of(launch) > checked->original_max_threads ||
        launch->dynamic_shared_size > checked->dynamic_shared ||
        (launch->cooperative && !fits_cooperatively(checked, launch)))
        return "its launch is beyond the card's limits";
    return NULL;
}

void checked_kernel_destroy(struct checked_kernel *checked) {
    fault_reports_remove(&checked->slots);
    if (checked->module && !checked->context->destroyed) {
        OWN_CALLS(checked->context);
        BACKEND(cuModuleUnload)(checked->module);
    }
    check_rewrite_free(&checked->rewrite);
    text_free(&checked->image);
    free(checked->addresses);
    free(checked);
}
