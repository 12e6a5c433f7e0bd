#include "driver/runtime.h"

#include "base/text.h"
#include "checks/calls/api_error.h"
#include "checks/calls/foreign_runtime.h"
#include "checks/calls/shutdown.h"
#include "checks/calls/wild_pointers.h"
#include "checks/order/host_race.h"
#include "checks/outputs/types.h"
#include "driver/backend_start.h"
#include "driver/intercept.h"
#include "driver/rehearsal.h"
#include "host/site.h"
#include "ledger/cause.h"
#include "ledger/probe.h"
#include "ledger/runtime_call.h"

void cuwhy_runtime_enter(const char *name) {
    backend_start();
    host_race_call_begins();
    runtime_call_enter(name);
}

static struct finding *plain_failure(const char *name, const char *error_name,
                                     const char *arguments) {
    struct finding *finding = finding_create(FINDING_API_ERROR, FINDING_ERROR_IF_PROGRAM_FAILS);
    const struct site *site = site_of_failure();
    finding_place(finding, "call", site);
    finding_title(finding, "%s failed with %s", name, error_name);
    finding_key(finding, "%s %s", name, error_name);
    if (arguments)
        finding_note(finding, "the call was %s(%s)", name, arguments);
    finding_fix(finding, "`cuwhy explain %s` lists the usual causes", error_name);
    if (string_equals(error_name, "cudaErrorInvalidDevice"))
        api_error_explain_device(finding);
    if (site_is_installed_caller(site) && !strstr(name, "Launch") && !strstr(name, "Mem"))
        probe_demote(finding);
    return finding;
}

void cuwhy_runtime_leave(int error, const char *error_name, const char *arguments) {
    const char *name = runtime_call_name();
    if (runtime_call_leave(error, error_name))
        finding_send(plain_failure(name, error_name, arguments));
    host_race_call_ends();
}

bool cuwhy_runtime_has_wild_pointer(const struct api_parameter *parameters, const uint64_t *words,
                                    size_t count) {
    struct finding *finding = wild_pointers_find(runtime_call_name(), parameters, words, count);
    if (finding && !runtime_call_hold(finding))
        finding_send(finding);
    return finding;
}

bool cuwhy_runtime_has_shut_down(void) {
    return shutdown_refuses_call();
}

void cuwhy_runtime_check_fill(int value) {
    types_check_fill_value(runtime_call_name(), value);
}

static enum finding_kind kind_named(const char *name) {
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (string_equals(finding_kind_name(kind), name))
            return kind;
    return FINDING_INTERNAL_ERROR;
}

void cuwhy_runtime_raise(const char *kind_name, const char *title, const char *note,
                         const char *fix) {
    enum finding_kind kind = kind_named(kind_name);
    bool ours = kind == FINDING_UNSUPPORTED || kind == FINDING_INTERNAL_ERROR;
    struct finding *finding = finding_create(kind, ours ? FINDING_WARNING : FINDING_ERROR);
    finding->stops_program = kind == FINDING_UNSUPPORTED;
    finding_place(finding, "call", site_here());
    finding_title(finding, "%s", title);
    finding_key(finding, "%s", title);
    if (note)
        finding_note(finding, "%s", note);
    if (fix)
        finding_fix(finding, "%s", fix);
    if (!runtime_call_hold(finding))
        finding_send(finding);
}

/* NVIDIA's runtime, static or shared, gives itself away by asking for the driver's private tables.
 */
CUresult on_cuGetExportTable(struct call *call, const void **table, const CUuuid *id) {
    runtime_note_object(call_site(call));
    if (rehearsal_is_on())
        rehearsal_note_library();
    else if (!backend->has_private_entries)
        foreign_runtime_check(call, id);
    return FORWARD(call, cuGetExportTable, table, id);
}
