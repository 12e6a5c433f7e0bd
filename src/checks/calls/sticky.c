#include "checks/calls/sticky.h"

#include "base/heap.h"
#include "checks/calls/api_error.h"
#include "checks/launch/culprit.h"
#include "checks/order/order.h"
#include "checks/wording/wording.h"
#include "host/site.h"
#include "ledger/adapter.h"
#include "ledger/probe.h"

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

static struct suspects find_suspects(struct context *context, CUresult error) {
    struct suspects suspects = {0};
    struct order_launch launches[MOST_SUSPECTS];
    if (backend->find_suspects) {
        backend->find_suspects(context, error, &suspects);
        return suspects;
    }
    for (size_t i =
             order_unfinished_launches(context, launches, MOST_SUSPECTS, &suspects.has_older);
         i--;)
        VECTOR_PUSH(&suspects.all,
                    (struct suspect){.name = launches[i].kernel, .site = launches[i].site});
    return suspects;
}

static struct finding *word(struct context *context, const struct sticky_error *error) {
    struct suspects suspects = find_suspects(context, error->result);
    probe_note_recovery(); /* What has failed in a library since the last launch follows. */
    return culprit_word(&suspects, context, error->result, error->kind, error->deed);
}

static void report(struct call *call, struct context *context, const struct sticky_error *error) {
    struct finding *finding = word(context, error);
    bool is_suspect = false;
    for (size_t i = 0; i < finding->places.count; i++)
        is_suspect |=
            site_user_hash(&finding->places.items[i].site) == site_user_hash(call_site(call));
    if (!is_suspect)
        finding_note(finding,
                     "kernels run on after their launch returns, so the error came to light "
                     "only at %s, which is not at fault",
                     finding_place(finding, "call", call_site(call)));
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
    if (order_launch_count())
        report(call, context, error);
    else
        api_error_report(call);
    return true;
}

void sticky_explain_unseen(struct context *context, CUresult result) {
    const struct sticky_error *error = find_error(result);
    if (!error || atomic_exchange(&context->failure_explained, true))
        return;
    struct finding *finding = word(context, error);
    finding_note(finding, "any later error in the program, such as a library's, follows from this");
    finding_send(finding);
}

uint32_t cuwhy_context_has_failed(void) {
    PINNED;
    const struct context *context = context_latest();
    return context && !context->destroyed && context->failure_explained;
}
