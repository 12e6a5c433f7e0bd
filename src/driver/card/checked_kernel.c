#include "driver/card/checked_kernel.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "driver/card/compiler.h"
#include "driver/card/own_calls.h"
#include "ledger/decode.h"

static uint32_t attribute_of(CUfunction function, CUfunction_attribute attribute) {
    int value = 0;
    backend.cuFuncGetAttribute(&value, attribute, function);
    return (uint32_t)value;
}

static uint32_t threads_of(const struct launch *launch) {
    return launch->block[0] * launch->block[1] * launch->block[2];
}

/* Strings and tables that a compiler made, which nothing writes. */
static bool is_literal(const struct ptx_variable *variable) {
    static const char *const prefixes[] = {"$str", "__unnamed_", "__const_$", "__cudart_",
                                           "_$_str"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (string_starts_with(variable->name, prefixes[i]))
            return !variable->relocation_count;
    }
    return variable->space == PTX_CONST && variable->initial &&
           string_starts_with(variable->name, "_cudapy_cmem");
}

static bool find_variables(struct twin *twin, const struct check_plan *plan, struct text *why_not) {
    CUmodule module = NULL;
    backend.cuFuncGetModule(&module, twin->original);
    twin->addresses = HEAP_ARRAY(uint64_t, plan->module->variable_count);
    for (uint32_t i = 0; i < plan->module->variable_count; i++) {
        const struct ptx_variable *variable = plan->module->variables[i];
        if (variable->owner || variable->space == PTX_SHARED || !plan->origins.of_variables[i] ||
            is_literal(variable))
            continue;
        CUdeviceptr address;
        if (backend.cuModuleGetGlobal_v2(&address, NULL, module, variable->name) == CUDA_SUCCESS) {
            twin->addresses[i] = address;
        } else if (variable->space != PTX_CONST || variable->relocation_count) {
            text_format(why_not, "the driver does not show where its variable %s is",
                        variable->name);
            return false;
        }
    }
    return true;
}

/* As many as leave room for the same number of blocks as the original's do. */
static uint32_t register_limit(const struct twin *twin, const struct launch *launch) {
    const struct profile *card = device_profile(launch->context->device);
    struct profile_kernel kernel = {
        .registers = attribute_of(twin->original, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .static_shared = attribute_of(twin->original, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .max_dynamic_shared = launch->dynamic_shared_size};
    uint32_t threads = threads_of(launch), most = profile_most_registers(card, threads);
    uint32_t blocks = profile_occupancy(card, &kernel, threads, launch->dynamic_shared_size);
    for (; kernel.registers < most; kernel.registers++) {
        struct profile_kernel larger = kernel;
        larger.registers++;
        if (profile_occupancy(card, &larger, threads, launch->dynamic_shared_size) < blocks)
            break;
    }
    return kernel.registers;
}

static CUresult load(struct twin *twin, const struct check_plan *plan, struct text *log) {
    unsigned capability = device_profile(twin->context->device)->reported_capability;
    CUresult result =
        compiler_load(&twin->module, twin->rewrite.text, twin->rewrite.length, capability, log);
    if (result == CUDA_SUCCESS)
        result = backend.cuModuleGetFunction(&twin->function, twin->module, plan->kernel->name);
    if (result == CUDA_SUCCESS)
        result = backend.cuModuleGetGlobal_v2(&twin->drop.tallies, NULL, twin->module,
                                              CHECK_TALLIES_NAME);
    if (result != CUDA_SUCCESS)
        return result;
    static const CUfunction_attribute mirrored[] = {
        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH};
    for (size_t i = 0; i < COUNT_OF(mirrored); i++) {
        uint32_t value = attribute_of(twin->original, mirrored[i]);
        if (value != attribute_of(twin->function, mirrored[i]))
            backend.cuFuncSetAttribute(twin->function, mirrored[i], (int)value);
    }
    twin->max_threads = attribute_of(twin->function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    twin->original_max_threads =
        attribute_of(twin->original, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    twin->dynamic_shared =
        attribute_of(twin->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    twin->drop.plan = plan;
    twin->drop.slot_count = twin->rewrite.slot_count;
    return mailbox_add_drop(twin->context, &twin->drop);
}

static bool build(struct twin *twin, const struct check_plan *plan, const struct launch *launch,
                  struct rewrite_options options, struct text *why_not) {
    if (kernel_is_portable(twin->original))
        backend.cuKernelGetFunction(&twin->original, (CUkernel)twin->original);
    if (!find_variables(twin, plan, why_not))
        return false;
    options.addresses = twin->addresses;
    options.max_registers = register_limit(twin, launch);
    options.max_version = compiler_ptx_version();
    check_rewrite(plan, &options, &twin->rewrite);
    struct text log = {0};
    CUresult result = load(twin, plan, &log);
    if (result != CUDA_SUCCESS)
        text_format(why_not, "its checked form does not load (%s)",
                    log.length ? log.bytes : decode_error(result));
    text_free(&log);
    return result == CUDA_SUCCESS;
}

struct twin *twin_create(const struct check_plan *plan, const struct launch *launch,
                         CUfunction original, const uint8_t *needs, uint32_t table_capacity,
                         struct text *why_not) {
    struct twin *twin = HEAP_NEW(struct twin);
    twin->context = launch->context;
    twin->original = original;
    struct visit visit = visit_begin(twin->context);
    bool built =
        build(twin, plan, launch,
              (struct rewrite_options){.needs = needs, .table_capacity = table_capacity}, why_not);
    visit_end(visit);
    if (built)
        return twin;
    ledger_lock();
    twin_destroy(twin);
    ledger_unlock();
    return NULL;
}

void twin_destroy(struct twin *twin) {
    mailbox_remove_drop(&twin->drop);
    if (twin->module && !twin->context->destroyed) {
        struct visit visit = visit_begin(twin->context);
        backend.cuModuleUnload(twin->module);
        visit_end(visit);
    }
    check_rewrite_free(&twin->rewrite);
    free(twin->addresses);
    free(twin);
}

bool twin_admits(struct twin *twin, const struct launch *launch) {
    uint32_t threads = threads_of(launch), shared = launch->dynamic_shared_size;
    if (threads > twin->original_max_threads)
        return false;
    /* The program can change this limit at any time. */
    uint32_t limit =
        shared ? attribute_of(twin->original, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) : 0;
    if (shared > limit)
        return false;
    if (shared > twin->dynamic_shared &&
        !backend.cuFuncSetAttribute(twin->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    (int)limit))
        twin->dynamic_shared = limit;
    if (!launch->cooperative)
        return true;
    int blocks = 0;
    backend.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, twin->original, (int)threads,
                                                        shared);
    return (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] <=
           (uint64_t)blocks * device_profile(twin->context->device)->multiprocessors;
}
