#include "checks/calls/sticky.h"

#include "base/heap.h"
#include "checks/calls/api_error.h"
#include "checks/order/order.h"
#include "checks/wording/wording.h"

enum { MOST_SUSPECTS = 4 };

static const struct sticky_error {
    CUresult result;
    enum finding_kind kind;
    const char *deed;
} sticky_errors[] = {
    {CUDA_ERROR_ILLEGAL_ADDRESS, FINDING_OUT_OF_BOUNDS, "touched an address that has no memory"},
    {CUDA_ERROR_MISALIGNED_ADDRESS, FINDING_MISALIGNED, "made a misaligned access"},
    {CUDA_ERROR_ASSERT, FINDING_DEVICE_ASSERT, "failed an assertion"},
    {CUDA_ERROR_LAUNCH_TIMEOUT, FINDING_API_ERROR, "ran for longer than the device allows"},
    {CUDA_ERROR_HARDWARE_STACK_ERROR, FINDING_API_ERROR, "overflowed or corrupted its stack"},
    {CUDA_ERROR_ILLEGAL_INSTRUCTION, FINDING_API_ERROR, "ran an illegal instruction"},
    {CUDA_ERROR_INVALID_ADDRESS_SPACE, FINDING_OUT_OF_BOUNDS,
     "touched an address in another memory space than its instruction's"},
    {CUDA_ERROR_INVALID_PC, FINDING_API_ERROR, "jumped to an invalid address"},
    {CUDA_ERROR_LAUNCH_FAILED, FINDING_API_ERROR, "failed while it ran"},
};

static void report(struct call *call, struct context *context, const struct sticky_error *error) {
    struct order_launch suspects[MOST_SUSPECTS];
    bool more;
    size_t count = order_unfinished_launches(context, suspects, MOST_SUSPECTS, &more);
    struct finding *finding = finding_create(error->kind, FINDING_ERROR);
    if (count == 1 && !more) {
        finding->kernel = suspects[0].kernel;
        finding_title(finding, "%s %s", suspects[0].kernel, error->deed);
        finding_place(finding, "launch", suspects[0].site);
        finding_note(finding, "no other launch was still running");
    } else {
        finding_title(finding, "a kernel %s", error->deed);
        for (size_t i = 0; i < count; i++)
            finding_note(finding, "it may have been %s, launched at %s", suspects[i].kernel,
                         finding_place(finding, "launch", suspects[i].site));
        if (more)
            finding_note(finding, "or one launched before those");
    }
    finding_note(finding,
                 "kernels run on after their launch returns, so the error came to light "
                 "only at %s, which is not at fault",
                 finding_place(finding, "call", call_site(call)));
    if (count != 1 || more)
        finding_fix(finding, "run again with --sync-launches, to learn which launch it was");
    else
        finding_fix(
            finding, "check this launch's pointers and sizes%s",
            backend->is_virtual ? "" : "; --device virtual names the line, if the kernel has PTX");
    context->failure_suppressed |= !call_report(call, finding);
}

static const struct sticky_error *find_error(CUresult result) {
    for (size_t i = 0; i < COUNT_OF(sticky_errors); i++)
        if (sticky_errors[i].result == result)
            return &sticky_errors[i];
    return NULL;
}

enum finding_kind sticky_kind(CUresult result) {
    const struct sticky_error *error = find_error(result);
    return error ? error->kind : FINDING_API_ERROR;
}

bool sticky_explain(struct call *call) {
    const struct sticky_error *error = find_error(call->result);
    if (!error)
        return false;
    struct context *context = context_current();
    /* Cleaning up can leave the thread with no context, while the error lives on. */
    if (!context)
        context = context_latest();
    if (!context)
        return false;
    if (atomic_exchange(&context->failure_explained, true) ||
        (call->result == CUDA_ERROR_ILLEGAL_ADDRESS && cause_stands(context->stray_copy)))
        return true;
    call->blames_earlier_work = true;
    /* The driver gives these codes for its own troubles too, as when its files have been closed. */
    if (order_has_launched())
        report(call, context, error);
    else
        api_error_report(call);
    return true;
}
