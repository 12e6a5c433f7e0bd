#include "driver/intercept.h"

#include "api/effects.h"
#include "base/heap.h"
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/calls/failure.h"
#include "checks/calls/wild_pointers.h"
#include "checks/order/host_race.h"
#include "driver/backend_start.h"
#include "driver/effects.h"
#include "driver/launch_runs.h"
#include "driver/rehearsal.h"
#include "driver/trace.h"
#include "driver/work.h"

#include <pthread.h>

CUresult forward_unchanged(struct call *call) {
    uint64_t w[12] = {0};
    assert(api_entries[call->id].parameter_count <= COUNT_OF(w));
    memcpy(w, call->arguments, api_entries[call->id].parameter_count * sizeof *w);
    CUresult (*target)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                       uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) = call->target;
    lock_assert_none();
    return call->result =
               target(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11]);
}

__attribute__((noinline)) static void report_missing_entry(struct call *call) {
    struct finding *finding = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    finding->stops_program = true;
    finding_place(finding, "call", call_site(call));
    finding_key(finding, "%s", api_entries[call->id].name);
    if (backend->is_virtual) {
        finding_title(finding, "the virtual GPU does not have %s", api_entries[call->id].symbol);
        finding_fix(finding, "run this on a real GPU, with --device gpu");
    } else {
        finding_title(finding, "the installed driver does not have %s",
                      api_entries[call->id].symbol);
        finding_fix(finding, "install a newer driver");
    }
    call_report(call, finding);
}

__attribute__((noinline)) static bool refuses_wild_pointer(struct call *call) {
    const struct api_entry *entry = &api_entries[call->id];
    struct finding *finding = wild_pointers_find(call_name(call), entry->parameters,
                                                 call->arguments, entry->parameter_count);
    if (!finding)
        return false;
    call->result = CUDA_ERROR_INVALID_VALUE;
    call_report(call, finding);
    return true;
}

bool intercept_may_be_skipped(void) {
    return !backend->is_virtual && !settings_get()->trace;
}

/* Where a program is found when its kernel never ends. */
static bool usually_blocks(enum api_id id) {
    switch (api_entries[id].handled) {
    case API_cuCtxSynchronize:
    case API_cuCtxSynchronize_v2:
    case API_cuEventSynchronize:
    case API_cuStreamSynchronize:
    case API_cuMemcpy:
    case API_cuMemcpyDtoH_v2:
    case API_cuMemFree_v2:
        return true;
    default:
        return false;
    }
}

bool intercept_begin(struct call *call, enum api_id id, const uint64_t *arguments) {
    /* A thread that is cancelled inside a call would leave locks held and records half made. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    backend_start();
    channel_count(CHANNEL_CALLS);
    host_race_call_begins();
    call_enter(call, id, arguments);
    call->cancel_state = cancel_state;
    call->pin = pin_begin();
    if (settings_get()->timeline)
        call->started = channel_clock();
    if (!call->target) {
        call->result = CUDA_ERROR_NOT_SUPPORTED;
        report_missing_entry(call);
    }
    bool goes_on = call->target &&
                   !(backend->is_virtual && (rehearsal_skips(call) || refuses_wild_pointer(call)));
    if (usually_blocks(id))
        call->awaited = work_note_wait();
    /* A wait has no handler, and may last too long for a pin. */
    if (api_effect_is_wait(api_effect_of(id)))
        pin_end(&call->pin);
    return goes_on;
}

static void conclude(struct call *call, CUresult result) {
    const struct settings *settings = settings_get();
    enum api_effect effect = api_effect_of(call->id);
    bool has_waited = api_effect_is_wait(effect);
    if (has_waited)
        call->pin = pin_begin();
    if (call->awaited.slot)
        channel_kernel_ended(call->awaited);
    call->result = result;
    has_waited =
        result == CUDA_SUCCESS ? has_waited || call->has_waited : result != CUDA_ERROR_NOT_READY;
    work_collect(has_waited ? BACKEND_WAITED : BACKEND_NOT_WAITED);
    if (result == CUDA_SUCCESS && !(call->described && effect == EFFECT_LAUNCHES))
        effects_apply(call);
    if (settings->trace || settings->timeline)
        trace_call(call);
    if (result == CUDA_ERROR_NOT_SUPPORTED && backend->explain_unsupported)
        backend->explain_unsupported(call, NULL);
    if (result != CUDA_SUCCESS)
        failure_check(call);
    /* A wait that fails is not followed, though the work is over. */
    if (result != CUDA_SUCCESS && has_waited)
        host_race_forget();
    launch_runs_end();
}

CUresult intercept_end(struct call *call, CUresult result) {
    if (!call->keeps_epoch)
        conclude(call, result);
    pin_end(&call->pin);
    call_leave(call);
    host_race_call_ends();
    pthread_setcancelstate(call->cancel_state, NULL);
    return result;
}
