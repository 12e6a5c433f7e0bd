#include "checks/calls/context.h"

#include "base/settings.h"
#include "base/text.h"
#include "checks/calls/failure.h"
#include "checks/wording/wording.h"
#include "ledger/probe.h"
#include "ledger/runtime_call.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Atomic(const struct site *) started_at;
static _Atomic pid_t started_in;  /* The process. */
static _Atomic pid_t reported_in; /* The process in which `not_started` was set. */
static cause_mark not_started;    /* The finding that CUDA has not started there. */
static atomic_bool start_failed;

/* On a real GPU the command finds this out, by trying the driver without the variable. */
static void explain_visible_devices(struct call *call) {
    static cause_mark reported;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    bool is_hidden = call->result == CUDA_ERROR_NO_DEVICE;
    if (!backend->is_virtual || !visible ||
        !(is_hidden || call->result == CUDA_ERROR_INVALID_DEVICE))
        return;
    call->explained = true;
    struct finding *finding = wording_begin(call, FINDING_ENVIRONMENT, "call");
    if (!cause_claim(&reported, finding)) {
        finding_discard(finding);
        return;
    }
    unsigned count = settings_get()->device_count;
    /* The program may mean to go on without a card. */
    finding->severity = FINDING_ONLY_IF_PROGRAM_FAILS;
    finding_title(finding, "CUDA_VISIBLE_DEVICES %s",
                  is_hidden ? "hides every card" : "names a card twice");
    finding_note(finding, "it is \"%s\", and the virtual GPU has %u card%s, numbered from 0",
                 visible, count, wording_plural(count));
    finding_fix(finding, "unset CUDA_VISIBLE_DEVICES, or set it to 0%s",
                is_hidden && atoi(visible) > 0 ? ", or add cards with --device-count" : "");
    call_report(call, finding);
}

void context_note_start(struct call *call) {
    explain_visible_devices(call);
    start_failed = call->result != CUDA_SUCCESS && !context_is_lost_to_fork();
    if (started_in || call->result != CUDA_SUCCESS)
        return;
    started_at = call_site(call);
    started_in = getpid();
}

static bool is_cleanup(struct call *call) {
    const char *name = api_entries[call->id].name;
    return traits_of_call(call)->frees_by_reference &&
           (strstr(name, "Free") || strstr(name, "Destroy") || strstr(name, "Unload") ||
            strstr(name, "Release") || strstr(name, "Detach") || strstr(name, "Unregister"));
}

/* A framework's user has no use for the name of the call that it happened to make first. */
static const char *subject(struct call *call) {
    return traits_of_call(call)->hides_calls ? "this line" : wording_call(call);
}

/* The finding of a library's own call may never be shown, so it must not hide a later one. */
static void mark(cause_mark *cause, struct call *call, struct finding *finding) {
    if (!probe_is_libraries_own(call))
        *cause = cause_of(finding);
}

static void report_fork(struct call *call) {
    struct finding *finding = wording_begin(call, FINDING_CONTEXT, "call");
    mark(&not_started, call, finding);
    finding_title(finding, "%s uses CUDA in a process that was forked after CUDA had started",
                  subject(call));
    finding_note(finding, "the parent started CUDA at %s, and a forked child cannot use it",
                 finding_place(finding, "start", started_at));
    finding_fix(finding, "%s", SPELL(call, PHRASE_AVOID_FORK));
    wording_never_ran(call, finding);
    call_report(call, finding);
}

static void report_not_started(struct call *call) {
    struct finding *finding = wording_begin(call, FINDING_CONTEXT, "call");
    mark(&not_started, call, finding);
    finding_title(finding, "%s uses CUDA before it has been started", subject(call));
    finding_fix(finding, "%s first", SPELL(call, PHRASE_START_CUDA));
    wording_never_ran(call, finding);
    call_report(call, finding);
}

static bool explain_not_started(struct call *call) {
    pid_t process = getpid();
    if (started_in == process)
        return false;
    if (atomic_exchange(&reported_in, process) != process)
        not_started = 0;
    if (start_failed || is_cleanup(call) || cause_stands(not_started))
        return true;
    if (started_in)
        report_fork(call);
    else
        report_not_started(call);
    return true;
}

void context_report_destroyed(struct call *call, struct context *context, const char *what) {
    if (is_cleanup(call) || cause_stands(context->misuse))
        return;
    struct finding *finding = wording_begin(call, FINDING_CONTEXT, "use");
    mark(&context->misuse, call, finding);
    const char *end = wording_context_end(context);
    finding_title(finding, "%s uses %s that has been destroyed", subject(call), what);
    finding_note(finding, "%s at %s destroyed the context, with all that it held", end,
                 finding_place(finding, "destruction", context->destroyed_at));
    if (context->created_at)
        finding_note(finding, "the context was created at %s",
                     finding_place(finding, "creation", context->created_at));
    finding_fix(finding, "finish with the context before %s, or make everything anew after it",
                end);
    wording_never_ran(call, finding);
    call_report(call, finding);
}

static const char *thread_name(int thread) {
    return thread == getpid() ? "the main thread" : "another thread";
}

static void report_no_context(struct call *call, const struct context *live) {
    static _Thread_local cause_mark reported;
    if (cause_stands(reported))
        return;
    struct finding *finding = wording_begin(call, FINDING_CONTEXT, "call");
    mark(&reported, call, finding);
    finding_title(finding, "%s needs a context, but this thread has none", subject(call));
    if (!live) {
        finding_note(finding, "the program has not created one");
        finding_fix(finding, "%s first", SPELL(call, PHRASE_CREATE_CONTEXT));
    } else {
        const char *place = finding_place(finding, "creation", live->created_at);
        if (live->thread == gettid())
            finding_note(finding, "this thread got a context at %s, but it is not current now",
                         place);
        else
            finding_note(finding, "%s got a context at %s, but each thread has its own current one",
                         thread_name(live->thread), place);
        finding_fix(finding, "in this thread, %s", SPELL(call, PHRASE_MAKE_CONTEXT_CURRENT));
    }
    wording_never_ran(call, finding);
    call_report(call, finding);
}

static void explain_no_context(struct call *call) {
    struct context *latest = context_latest(), *live = latest;
    while (live && live->destroyed)
        live = live->older;
    if (latest && !live) {
        context_report_destroyed(call, latest, "a context");
    } else if (!is_cleanup(call) && (live || !failure_left_unset("CUcontext"))) {
        report_no_context(call, live);
    }
}

static bool is_given(const struct call *call, const char *type) {
    const struct api_entry *entry = &api_entries[call->id];
    for (size_t i = 0; i < entry->parameter_count; i++)
        if (string_equals(entry->parameters[i].type, type) && call->arguments[i])
            return true;
    return false;
}

bool context_is_lost_to_fork(void) {
    return started_in && started_in != getpid();
}

bool context_explain(struct call *call) {
    if (call->result == CUDA_ERROR_NOT_INITIALIZED)
        return explain_not_started(call);
    struct context *current = context_current();
    bool blames_context =
        call->result == CUDA_ERROR_INVALID_CONTEXT ||
        call->result == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
        (call->result == CUDA_ERROR_INVALID_HANDLE && !current && is_given(call, "CUfunction"));
    if (!blames_context || is_given(call, "CUcontext") || (current && !current->destroyed))
        return false;
    if (current)
        context_report_destroyed(call, current, "a context");
    else if (!runtime_made_call(call_site(call))) /* NVIDIA's then binds one, and tries again. */
        explain_no_context(call);
    return true;
}

void context_explain_refusal(struct call *call) {
    if (context_is_lost_to_fork())
        explain_not_started(call);
    else if (started_in && !context_current())
        explain_no_context(call);
}
