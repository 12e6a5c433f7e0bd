#include "driver/card/checked_launch.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "checks/order/order.h"
#include "driver/card/allocation_table.h"
#include "driver/card/checked_kernel.h"
#include "driver/card/compiler.h"
#include "driver/launch_submit.h"
#include "host/peek.h"

#include <pthread.h>
#include <string.h>

/* Each twin costs a compilation. After this many in a context, the next one suits any launch. */
enum {
    SPECIAL_TWINS = 2,
    MOST_THREADS = 1024,
    LARGE_PARAMETERS_CAPABILITY = 70,
    LARGE_PARAMETERS_PTX = 81
};

/* All of this is under the ledger's lock. */
struct instrumented_kernel {
    struct kernel *kernel;
    struct instrumented_kernel *next; /* In its module. */
    struct check_plan *plan;
    struct check_prover *prover;
    struct twin *twins; /* The newest first. */
    struct text why_no_plan, why_no_twin;
    bool reaches_host_memory, has_large_parameters;
    pthread_mutex_t compiling; /* Taken before the ledger's lock. */
};

struct instrumented_module {
    struct instrumented_kernel *kernels;
};

/* One launch on its way. */
struct attempt {
    struct call *call;
    const struct launch_request *request;
    struct launch *launch;
    struct instrumented_kernel *state;
    struct check_launch checked;
    VECTOR(struct kernel_pointer) pointers; /* If they are more than the launch's. */
};

static struct map originals; /* By a twin's function: the handle that the program launched. */

static bool layouts_agree(const struct ptx_function *ptx, const struct signature *signature) {
    bool agree = ptx->parameter_count == signature->slot_count;
    for (uint32_t i = 0; agree && i < ptx->parameter_count; i++)
        agree = ptx->parameters[i]->offset == signature->slots[i].offset &&
                ptx->parameters[i]->size == signature->slots[i].size;
    return agree;
}

static void make_plan(struct instrumented_kernel *state, const struct launch *launch,
                      CUfunction handle) {
    CUdevice device = launch->context->device;
    const struct ptx_module *module;
    const struct ptx_function *ptx = kernel_ptx(launch->kernel, handle, device, &module);
    if (!ptx)
        text_add(&state->why_no_plan,
                 module ? "its module's PTX lacks it" : launch->kernel->module->why_no_ptx);
    else if (kernel_runs_other_build(launch->kernel, handle, device, module))
        text_format(&state->why_no_plan,
                    "its only PTX is for sm_%u, and is not what this card runs", module->target);
    else if (!layouts_agree(ptx, &launch->kernel->signature))
        text_add(&state->why_no_plan, "its PTX has other parameters than its machine code");
    else
        state->plan = check_plan_create(module, ptx, launch->pointers.items, launch->pointers.count,
                                        &state->why_no_plan);
    if (!state->plan)
        return;
    state->prover = check_prover_create(state->plan);
    state->reaches_host_memory =
        backend_attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    state->has_large_parameters =
        module->target >= LARGE_PARAMETERS_CAPABILITY && module->version >= LARGE_PARAMETERS_PTX;
}

static void destroy_twin(struct twin **link) {
    struct twin *twin = *link;
    *link = twin->next;
    map_remove(&originals, (uintptr_t)twin->function);
    twin_destroy(twin);
}

static void free_module_state(struct module *module) {
    while (module->instrumented && module->instrumented->kernels) {
        struct instrumented_kernel *state = module->instrumented->kernels;
        module->instrumented->kernels = state->next;
        while (state->twins)
            destroy_twin(&state->twins);
        state->kernel->instrumented = NULL;
        check_prover_free(state->prover);
        check_plan_free(state->plan);
        text_free(&state->why_no_plan);
        text_free(&state->why_no_twin);
        free(state);
    }
    free(module->instrumented);
    module->instrumented = NULL;
}

static struct instrumented_kernel *state_of(const struct launch *launch, CUfunction handle) {
    struct kernel *kernel = launch->kernel;
    if (!kernel->instrumented) {
        if (!kernel->module->instrumented) {
            kernel->module->instrumented = HEAP_NEW(struct instrumented_module);
            kernel->module->free_instrumented = free_module_state;
        }
        struct instrumented_kernel *state = kernel->instrumented =
            HEAP_NEW(struct instrumented_kernel);
        state->kernel = kernel;
        pthread_mutex_init(&state->compiling, NULL);
        state->next = kernel->module->instrumented->kernels;
        kernel->module->instrumented->kernels = state;
        make_plan(state, launch, handle);
    }
    return kernel->instrumented;
}

/* Any access through a pointer to the host's ordinary memory fails, on most cards. */
static void list_host_pointers(struct attempt *attempt) {
    size_t count;
    const uint32_t *offsets = check_prover_pointers(attempt->state->prover, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = check_launch_address(&attempt->checked, offsets[i]);
        if (address < FAULT_NEAR_BYTES || check_launch_pointer(&attempt->checked, offsets[i]) ||
            backend_knows_address(address) || !peek_readable((const void *)address, 1))
            continue;
        while (attempt->pointers.count < attempt->launch->pointers.count)
            VECTOR_PUSH(&attempt->pointers,
                        attempt->launch->pointers.items[attempt->pointers.count]);
        VECTOR_PUSH(&attempt->pointers, (struct kernel_pointer){.offset = offsets[i]});
        attempt->checked.pointers = attempt->pointers.items;
        attempt->checked.pointer_count = attempt->pointers.count;
    }
}

/* A card's allocations touch, so a pointer to the start of one was given the one before it too, in
 * case it is that one's end. Takes that back where the kernel shows otherwise. */
static bool part_neighbours(struct attempt *attempt, const struct check_proof *proof) {
    size_t count;
    const uint32_t *offsets = check_prover_pointers(attempt->state->prover, &count);
    bool changed = false;
    for (size_t i = 0; i < count; i++) {
        struct kernel_pointer *pointer =
            (struct kernel_pointer *)check_launch_pointer(&attempt->checked, offsets[i]);
        uint64_t address = check_launch_address(&attempt->checked, offsets[i]);
        if (!proof->is_start[i] || !pointer || pointer->base >= address)
            continue;
        const struct allocation *own = allocation_or_block_at(address);
        if (own && own->node.start == address && own->kind != ALLOCATION_MAPPED &&
            own->size == pointer->base + pointer->size - address) {
            pointer->base = address;
            pointer->size = own->size;
            changed = true;
        }
    }
    return changed;
}

static bool suits(struct twin *twin, const struct attempt *attempt,
                  const struct check_proof *proof) {
    const uint32_t *block = attempt->launch->block;
    if (twin->context != attempt->launch->context ||
        min_u64(block[0] * block[1] * block[2], twin->original_max_threads) > twin->max_threads)
        return false;
    if (twin->rewrite.table_capacity &&
        twin->rewrite.table_capacity < table_capacity_wanted(attempt->state->has_large_parameters))
        return false;
    for (uint32_t i = 0; twin->last_covered != proof && i < attempt->state->plan->point_count;
         i++) {
        if (proof->needs[i] & ~twin->rewrite.needs[i])
            return false;
    }
    twin->last_covered = proof;
    return true;
}

static void add_needs(uint8_t *needs, const uint8_t *more, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        needs[i] |= more[i];
}

/* Lets go of the ledger's lock while it compiles. */
static struct twin *add_twin(struct attempt *attempt, const struct check_proof *proof) {
    struct instrumented_kernel *state = attempt->state;
    uint32_t point_count = state->plan->point_count, earlier = 0;
    uint8_t *needs = heap_copy(proof->needs, point_count);
    for (const struct twin *twin = state->twins; twin; twin = twin->next)
        earlier += twin->context == attempt->launch->context;
    if (earlier >= SPECIAL_TWINS)
        add_needs(needs, check_prove_any(state->prover)->needs, point_count);
    uint32_t capacity = table_capacity_wanted(state->has_large_parameters);
    struct text why_not = {0};
    ledger_unlock();
    struct twin *twin = twin_create(state->plan, attempt->launch, attempt->request->function, needs,
                                    capacity, &why_not);
    ledger_lock();
    free(needs);
    if (twin) {
        twin->next = state->twins;
        state->twins = twin;
        map_put(&originals, (uintptr_t)twin->function, attempt->request->function);
    } else if (!state->why_no_twin.length) {
        text_add(&state->why_no_twin, text_string(&why_not));
    }
    text_free(&why_not);
    return twin;
}

static struct twin *find_twin(struct attempt *attempt, const struct check_proof *proof) {
    for (struct twin **link = &attempt->state->twins; *link;) {
        if ((*link)->context->destroyed)
            destroy_twin(link);
        else if (suits(*link, attempt, proof))
            return *link;
        else
            link = &(*link)->next;
    }
    return NULL;
}

/* Threads that want the same twin wait for the first to compile it. */
static struct twin *obtain_twin(struct attempt *attempt, const struct check_proof *proof) {
    struct instrumented_kernel *state = attempt->state;
    struct twin *twin = find_twin(attempt, proof);
    if (twin || state->why_no_twin.length)
        return twin;
    ledger_unlock();
    pthread_mutex_lock(&state->compiling);
    ledger_lock();
    twin = find_twin(attempt, proof);
    if (!twin && !state->why_no_twin.length)
        twin = add_twin(attempt, proof);
    pthread_mutex_unlock(&state->compiling);
    return twin;
}

/* The launch's parameters and then the briefing, in one piece of memory. */
static void **make_parameters(const struct attempt *attempt, struct twin *twin) {
    CUstream stream = call_stream(attempt->call, attempt->request->stream);
    bool is_captured = order_is_capturing(stream);
    const struct ptx_function *kernel = attempt->state->plan->kernel;
    void **parameters = heap_resize(NULL, (kernel->parameter_count + 1) * sizeof *parameters +
                                              twin->rewrite.parameter_size);
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        parameters[i] = attempt->launch->bytes + kernel->parameters[i]->offset;
    void *briefing = parameters[kernel->parameter_count] = parameters + kernel->parameter_count + 1;

    /* What is allocated now says nothing of when a graph will run. */
    size_t table_count = 0;
    const struct check_bounds *table =
        twin->rewrite.table_capacity && !is_captured
            ? table_entries(twin->rewrite.table_capacity, &table_count)
            : NULL;
    struct check_head head = {
        .records = twin->drop.device_records,
        .launch = mailbox_expect(&twin->drop, attempt->launch, stream, is_captured)};
    check_fill_parameter(&twin->rewrite, &attempt->checked, twin->addresses, head, table,
                         table_count, briefing);
    return parameters;
}

/* Whether the driver can be expected to take it. Any other is the driver's to refuse. */
static bool is_well_formed(const struct launch *launch) {
    const struct signature *signature = &launch->kernel->signature;
    for (unsigned axis = 0; axis < 3; axis++) {
        if (!launch->grid[axis] || launch->grid[axis] > INT32_MAX || !launch->block[axis] ||
            launch->block[axis] > MOST_THREADS)
            return false;
    }
    return launch->block[0] * launch->block[1] * launch->block[2] <= MOST_THREADS &&
           launch->readable_slots == signature->slot_count &&
           (!launch->packed || launch->packed_size <= signature->size);
}

/* Under the ledger's lock. Gives the twin to launch, or null to launch the original. */
static struct twin *choose(struct attempt *attempt, const char **why_unchecked) {
    struct instrumented_kernel *state = attempt->state =
        state_of(attempt->launch, attempt->request->function);
    if (!state->plan || !is_well_formed(attempt->launch)) {
        *why_unchecked = state->plan ? "its arguments could not be read" : state->why_no_plan.bytes;
        return NULL;
    }
    const struct check_proof *proof = check_prove(state->prover, &attempt->checked);
    bool has_changed = part_neighbours(attempt, proof);
    if (!state->reaches_host_memory)
        list_host_pointers(attempt);
    if (has_changed || attempt->pointers.count)
        proof = check_prove(state->prover, &attempt->checked);
    attempt->launch->proof = proof;
    if (settings_get()->general_checks)
        proof = check_prove_any(state->prover);
    if (proof->needs_none)
        return NULL;
    if (attempt->request->form == LAUNCH_OTHER) {
        *why_unchecked = attempt->request->is_node ? "it was put into a graph by hand, not captured"
                                                   : "it is launched by a deprecated call";
        return NULL;
    }
    struct twin *twin = obtain_twin(attempt, proof);
    if (twin && twin_admits(twin, attempt->launch))
        return twin;
    *why_unchecked = twin ? "its launch is beyond the card's limits" : state->why_no_twin.bytes;
    return NULL;
}

const char *instrumented_launch(struct call *call, const struct launch_request *request,
                                struct launch *launch) {
    struct attempt attempt = {
        .call = call, .request = request, .launch = launch, .checked = check_launch_of(launch)};
    const char *why_unchecked = NULL;
    ledger_lock();
    struct twin *twin = choose(&attempt, &why_unchecked);
    void **parameters = twin ? make_parameters(&attempt, twin) : NULL;
    ledger_unlock();
    if (twin && launch_forward(call, request, twin->function, parameters, NULL) != CUDA_SUCCESS)
        why_unchecked = "its checked form could not be launched";
    if (!twin || why_unchecked)
        launch_forward(call, request, request->function, request->parameters, request->extra);
    free((void *)parameters);
    VECTOR_FREE(&attempt.pointers);
    return why_unchecked;
}

void instrumented_record_order(struct call *call, CUstream stream, const struct launch *launch) {
    struct span spans[CHECK_MAX_TOUCHES];
    size_t count = launch->proof && order_wants_spans() ? launch->proof->touch_count : 0;
    struct check_launch checked = check_launch_of(launch);
    for (size_t i = 0; i < count; i++) {
        const struct check_touch *touch = &launch->proof->touches[i];
        spans[i] =
            span_of(check_launch_address(&checked, touch->argument) + (uint64_t)touch->offset,
                    touch->size, touch->written);
    }
    launch_record_order(call, stream, launch, spans, count);
}

void instrumented_collect(void) {
    if (mailbox_has_mail())
        mailbox_collect(COLLECT_AFTER_WAIT);
}

void instrumented_before_call(const struct call *call) {
    enum api_id id = call->id;
    if (id == API_cuCtxDestroy || id == API_cuCtxDestroy_v2 || id == API_cuCtxDetach ||
        id == API_cuDevicePrimaryCtxReset || id == API_cuDevicePrimaryCtxReset_v2 ||
        id == API_cuDevicePrimaryCtxRelease || id == API_cuDevicePrimaryCtxRelease_v2)
        mailbox_collect(COLLECT_ALL);
}

void instrumented_after_call(const struct call *call) {
    if (!mailbox_has_mail())
        return;
    const char *name = api_entries[call->id].name;
    bool has_waited = call->result != CUDA_SUCCESS
                          ? call->result != CUDA_ERROR_NOT_READY
                          : string_ends_with(name, "Synchronize") ||
                                string_ends_with(name, "Query") ||
                                (string_starts_with(name, "cuMemcpy") && !strstr(name, "Async"));
    mailbox_collect(has_waited ? COLLECT_AFTER_WAIT : COLLECT_ENDED);
}

/* A captured node holds the twin, whose parameters begin with the original's. */
static void show_original(CUfunction *function) {
    ledger_lock();
    CUfunction original = map_get(&originals, (uintptr_t)*function);
    ledger_unlock();
    if (original && kernel_is_portable(original))
        backend.cuKernelGetFunction(function, (CUkernel)original);
    else if (original)
        *function = original;
}

CUresult on_cuGraphKernelNodeGetParams(struct call *call, CUgraphNode node,
                                       CUDA_KERNEL_NODE_PARAMS_v1 *parameters) {
    if (FORWARD(call, cuGraphKernelNodeGetParams, node, parameters) == CUDA_SUCCESS)
        show_original(&parameters->func);
    return call->result;
}

CUresult on_cuGraphKernelNodeGetParams_v2(struct call *call, CUgraphNode node,
                                          CUDA_KERNEL_NODE_PARAMS *parameters) {
    if (FORWARD(call, cuGraphKernelNodeGetParams_v2, node, parameters) != CUDA_SUCCESS)
        return call->result;
    CUfunction held = parameters->func;
    show_original(&parameters->func);
    if (parameters->func != held)
        parameters->kern = NULL;
    return call->result;
}
