/* An operator's way from its adapter to a back end. */
#include "ledger/operator.h"

#include "base/settings.h"
#include "checks/operator/surveys.h"
#include "checks/order/host_race.h"
#include "checks/order/order.h"
#include "driver/backend_start.h"
#include "driver/graphs/node_notes.h"
#include "driver/trace.h"
#include "driver/work.h"
#include "host/site.h"
#include "ledger/probe.h"

#include <pthread.h>

uint32_t cuwhy_is_virtual(void) {
    backend_start();
    return backend->is_virtual;
}

uint32_t cuwhy_checks(void) {
    return settings_get()->checks;
}

static enum cuwhy_operator_step capture(struct operator_call *op) {
    if (!backend->capture_operator) {
        operator_await_launch(op->guard_count ? op : NULL);
        return CUWHY_COMPUTE;
    }
    if (!op->token || backend->capture_operator(op->stream) != CUDA_SUCCESS)
        return CUWHY_REFUSED;
    node_notes_add_captured(op->stream, (struct node_note){.site = op->site, .op = op});
    return CUWHY_CAPTURED;
}

/* In the operator's own context. */
static enum cuwhy_operator_step submit(struct operator_call *op, int64_t *words) {
    if (!(op->flags & CUWHY_CONTINUED))
        surveys_drop();
    if (stream_is_capturing(op->stream))
        return capture(op);
    struct work *work = work_of_operator(op, order_wants_spans());
    enum cuwhy_operator_step step = stream_identify(op->stream, &work->stream)
                                        ? backend->begin_operator(op, work, words)
                                        : CUWHY_REFUSED;
    if (step == CUWHY_COMPUTE || step == CUWHY_COMPUTE_WITH_GAPS)
        surveys_begin(op);
    if (step != CUWHY_REFUSED) {
        order_submit(work);
        probe_note_recovery();
        if (!(op->flags & CUWHY_CONTINUED))
            trace_work("operator", work);
    }
    work_release(work);
    return step;
}

/* Gives what context_leave() takes. */
static bool enter_device(CUdevice device) {
    const struct context *current = context_current();
    return !(current && current->device == device) && context_enter(context_primary(device));
}

static enum cuwhy_operator_step submit_on_device(struct operator_call *op, int64_t *words) {
    PINNED;
    bool is_pushed = enter_device(op->device);
    enum cuwhy_operator_step step = submit(op, words);
    context_leave(is_pushed);
    return step;
}

void cuwhy_operator_done(uint32_t given) {
    const struct operator_call *op = surveys_open_operator();
    if (!op)
        return;
    PINNED;
    bool is_pushed = enter_device(op->device);
    surveys_end(given);
    context_leave(is_pushed);
}

uint32_t cuwhy_operator_submit(int64_t *words, uint32_t word_count) {
    int cancel_state;
    cuwhy_rehearsal_end();
    backend_start();
    struct operator_call *op = operator_create(words, word_count);
    if (!op) {
        channel_send_failure("an adapter described an operator in a way that cuwhy cannot read");
        return CUWHY_SKIP;
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    host_race_call_begins();
    enum cuwhy_operator_step step = submit_on_device(op, words);
    operator_release(op);
    host_race_call_ends();
    pthread_setcancelstate(cancel_state, NULL);
    return step;
}

void cuwhy_operator_unsupported(const char *name, const char *reason) {
    struct finding *finding = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    finding->stops_program = true;
    finding->kernel = arena_string(&finding->arena, name);
    finding_place(finding, "operator", site_in_python());
    finding_title(finding, "the virtual GPU cannot run %s", name);
    finding_note(finding, "%s", reason);
    finding_fix(finding, "run it on a real GPU, with --device gpu");
    finding_key(finding, "%s", name);
    channel_send_unchecked(name, "the virtual GPU cannot run it");
    finding_send(finding);
}
