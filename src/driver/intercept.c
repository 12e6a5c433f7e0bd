#include "driver/intercept.h"

#include "base/settings.h"
#include "channel/channel.h"
#include "checks/calls/failure.h"
#include "checks/calls/wild_pointers.h"
#include "checks/order/host_race.h"
#include "checks/order/order.h"
#include "driver/backend_start.h"
#include "driver/card/checked_launch.h"
#include "driver/trace.h"

static void report_missing_entry(struct call *call) {
    struct finding *finding = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    finding->stops_program = true;
    finding_place(finding, "call", call_site(call));
    finding_key(finding, "%s", api_entries[call->id].name);
    if (backend_is_virtual()) {
        finding_title(finding, "the virtual GPU does not have %s", api_entries[call->id].symbol);
        finding_fix(finding, "run this on a real GPU, with --device gpu");
    } else {
        finding_title(finding, "the installed driver does not have %s",
                      api_entries[call->id].symbol);
        finding_fix(finding, "install a newer driver");
    }
    call_report(call, finding);
}

static bool refuses_wild_pointer(struct call *call) {
    const struct api_entry *entry = &api_entries[call->id];
    if (!backend_is_virtual())
        return false;
    struct finding *finding = wild_pointers_find(call_name(call), entry->parameters,
                                                 call->arguments, entry->parameter_count);
    if (!finding)
        return false;
    call->result = CUDA_ERROR_INVALID_VALUE;
    call_report(call, finding);
    return true;
}

bool intercept_may_be_skipped(void) {
    return !backend_is_virtual() && !settings_get()->trace;
}

bool intercept_begin(struct call *call, enum api_id id, const uint64_t *arguments) {
    backend_start();
    channel_count(CHANNEL_CALLS);
    host_race_call_begins();
    call_enter(call, id, arguments);
    if (settings_get()->timeline)
        call->started = channel_clock();
    instrumented_before_call(call);
    if (call->target)
        return !refuses_wild_pointer(call);
    call->result = CUDA_ERROR_NOT_SUPPORTED;
    report_missing_entry(call);
    return false;
}

CUresult intercept_end(struct call *call, CUresult result) {
    call->result = result;
    instrumented_after_call(call);
    order_call_ended(call);
    trace_call(call);
    if (result != CUDA_SUCCESS)
        failure_check(call);
    call_leave(call);
    host_race_call_ends();
    return result;
}
