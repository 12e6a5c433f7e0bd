#include "ledger/call.h"

#include "host/site.h"
#include "ledger/decode.h"
#include "ledger/ledger.h"
#include "ledger/probe.h"
#include "ledger/runtime_call.h"

static _Thread_local struct call *in_progress;

void call_enter(struct call *call, enum api_id id, const uint64_t *arguments) {
    *call = (struct call){
        .id = id, .arguments = arguments, .target = backend_entries[id], .outer = in_progress};
    in_progress = call;
}

void call_leave(const struct call *call) {
    in_progress = call->outer;
}

struct call *call_in_progress(void) {
    return in_progress;
}

const struct site *call_site(struct call *call) {
    if (!call->site)
        call->site = call->result != CUDA_SUCCESS ? site_of_failure() : site_here();
    return call->site;
}

const char *call_name(const struct call *call) {
    const char *runtime_name = runtime_call_name();
    return runtime_name ? runtime_name : api_entries[call->id].name;
}

enum cuwhy_framework call_framework(struct call *call) {
    return site_framework(call_site(call));
}

bool call_is_from_runtime(struct call *call) {
    return runtime_call_name() || runtime_made_call(call_site(call));
}

uint64_t call_argument(const struct call *call, const char *type) {
    const struct api_entry *entry = &api_entries[call->id];
    for (size_t i = 0; i < entry->parameter_count; i++)
        if (string_equals(entry->parameters[i].type, type))
            return call->arguments[i];
    return 0;
}

void call_note_work(struct call *call, uint32_t stream_number, const char *detail) {
    call->work = (struct call_work){true, stream_number, detail};
}

bool call_report(struct call *call, struct finding *finding) {
    bool failed = call->result != CUDA_SUCCESS;
    if (failed) {
        call->explained = true;
        call->cause = cause_of(finding);
        if (probe_is_libraries_own(call))
            probe_demote(finding);
        if (runtime_call_hold(finding))
            return true;
        finding_note(finding, "the program saw %s from %s", decode_error(call->result),
                     api_entries[call->id].name);
    }
    return finding_send(finding);
}
