#include "driver/launch_submit.h"

#include "base/heap.h"
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/calls/images.h"
#include "checks/calls/symbols.h"
#include "checks/kernel/faults.h"
#include "checks/launch/arguments.h"
#include "checks/launch/limits.h"
#include "checks/order/order.h"

CUresult launch_forward(struct call *call, const struct launch_request *request,
                        CUfunction function, void **parameters, void **extra) {
    const uint32_t *grid = request->grid, *block = request->block;
    switch (request->form) {
    case LAUNCH_PLAIN:
        return FORWARD(call, cuLaunchKernel, function, grid[0], grid[1], grid[2], block[0],
                       block[1], block[2], request->dynamic_shared_size, request->stream,
                       parameters, extra);
    case LAUNCH_COOPERATIVE:
        return FORWARD(call, cuLaunchCooperativeKernel, function, grid[0], grid[1], grid[2],
                       block[0], block[1], block[2], request->dynamic_shared_size, request->stream,
                       parameters);
    case LAUNCH_EXTENDED:
        return FORWARD(call, cuLaunchKernelEx, request->config, function, parameters, extra);
    case LAUNCH_OTHER:
        break;
    }
    /* These calls take at most six integers and pointers, which all travel in registers. */
    uint64_t words[6] = {0};
    for (uint8_t i = 0; i < api_entries[call->id].parameter_count && i < COUNT_OF(words); i++)
        words[i] = call->arguments[i];
    CUresult (*target)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) = call->target;
    return call->result = target(words[0], words[1], words[2], words[3], words[4], words[5]);
}

void launch_note_result(const struct exec_result *result) {
    for (size_t i = 0; i < result->give_up_count; i++)
        channel_give_up(result->give_ups[i].check, result->give_ups[i].reason);
}

void launch_record_order(struct call *call, CUstream stream, const struct launch *launch,
                         const struct span *spans, size_t span_count) {
    VECTOR(struct order_span) named = {0};
    for (const struct span *span = spans; span < spans + span_count; span++) {
        const char *name = launch_name_at(launch, span->address);
        for (uint64_t i = 0; i < span->count; i++)
            VECTOR_PUSH(&named, (struct order_span){span->address + i * span->stride, span->size,
                                                    span->written, name});
    }
    order_launch(call, stream, launch->kernel->name, named.items, named.count);
    VECTOR_FREE(&named);
}

/* With no context, or a handle that is not a live kernel's, the back end decides alone. */
static CUresult submit_unknown(struct call *call, const struct launch_request *request,
                               const struct kernel *stale) {
    free(notes_take_launch().words);
    if (launch_forward(call, request, request->function, request->parameters, request->extra)) {
        if (stale)
            symbols_explain_unloaded(call, stale->module, stale->name);
    } else if (!request->is_node) {
        kernel_forget(request->function);
        channel_count(CHANNEL_LAUNCHES);
        order_launch(call, request->stream, "a kernel", NULL, 0);
    }
    return call->result;
}

static void report_all(struct call *call, struct argument_findings *findings) {
    for (size_t i = 0; i < findings->list.count; i++) {
        if (call->result != CUDA_SUCCESS)
            finding_note(findings->list.items[i], "the kernel never ran");
        call_report(call, findings->list.items[i]);
    }
    VECTOR_FREE(&findings->list);
}

static struct context *context_of(const struct launch_request *request) {
    struct context *context = context_current();
    CUcontext handle;
    if (!context && request->stream && !backend.cuStreamGetCtx(request->stream, &handle))
        context = context_find(handle);
    return context;
}

CUresult launch_submit(struct call *call, const struct launch_request *request) {
    struct context *context = context_of(request);
    struct kernel *kernel = context ? kernel_find(request->function, context->device) : NULL;
    if (!kernel || kernel->module->unloaded_at)
        return submit_unknown(call, request, kernel);

    bool is_bare = __atomic_load_n(&kernel->goes_bare, __ATOMIC_RELAXED) && !request->is_node;
    if (is_bare && launch_bare(call, request, kernel) == CUDA_SUCCESS)
        return CUDA_SUCCESS;

    struct launch *launch = launch_create(call, request, kernel, context);
    struct argument_findings findings = {0};
    if (settings_get()->checks & CHECK_API)
        findings = arguments_check(launch);
    /* A buffer of the wrong size is the driver's to refuse. Other mistakes it accepts or crashes
     * on, so they are told before the kernel runs. */
    if (!launch->packed || launch->packed_size == kernel->signature.size)
        report_all(call, &findings);

    if (backend_is_virtual())
        launch_on_virtual(call, request, launch);
    else if (!is_bare)
        launch_on_card(call, request, launch);

    report_all(call, &findings);
    if (call->result != CUDA_SUCCESS) {
        faults_excuse_outputs(launch);
        if (!call->explained)
            images_explain_lazy_load(call, kernel->module);
        if (!call->explained)
            limits_explain_launch(call, request, launch);
        call->explained |= launch->arguments_wrong && call->result == CUDA_ERROR_INVALID_VALUE;
    }
    launch_release(launch);
    return call->result;
}
