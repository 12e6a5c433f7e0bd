#include "checks/calls/handles.h"

#include "base/text.h"
#include "checks/calls/context.h"
#include "checks/wording/wording.h"
#include "ledger/module.h"

#include <string.h>

struct handle {
    const char *noun; /* Null if the ledger does not know it. */
    struct context *context;
    const struct site *created_at, *destroyed_at;
    cause_mark *misuse;
};

static struct handle look_up(const char *type, uint64_t value) {
    struct stream *stream = string_equals(type, "CUstream") ? stream_find((CUstream)value) : NULL;
    struct event *event = string_equals(type, "CUevent") ? event_find((CUevent)value) : NULL;
    if (stream)
        return (struct handle){"a stream", stream->context, stream->record.created_at,
                               stream->record.destroyed_at, &stream->record.misuse};
    if (event)
        return (struct handle){"an event", event->context, event->record.created_at,
                               event->record.destroyed_at, &event->record.misuse};
    return (struct handle){0};
}

bool handles_is_known(const char *type, uint64_t value) {
    return look_up(type, value).noun || (string_equals(type, "CUstream") && !value) ||
           (string_equals(type, "CUcontext") && context_find((CUcontext)value)) ||
           (string_equals(type, "CUdeviceptr") && allocation_at(value));
}

static void report_destroyed(struct call *call, const struct handle *handle) {
    bool twice = strstr(api_entries[call->id].name, "Destroy");
    struct finding *finding =
        wording_begin(call, twice ? FINDING_INVALID_FREE : FINDING_USE_AFTER_FREE, "use");
    *handle->misuse = cause_of(finding);
    finding_title(finding, "%s is given %s that has already been destroyed", wording_call(call),
                  handle->noun);
    const char *end = finding_place(finding, "destruction", handle->destroyed_at);
    finding_note(finding, "it was created at %s and destroyed at %s",
                 finding_place(finding, "creation", handle->created_at), end);
    finding_fix(finding, "%s", twice ? "destroy it once" : SPELL(call, PHRASE_KEEP_HANDLE));
    wording_never_ran(call, finding);
    call_report(call, finding);
}

static void report_foreign(struct call *call, const struct handle *handle,
                           const struct context *expected) {
    struct finding *finding = wording_begin(call, FINDING_CONTEXT, "use");
    finding_title(finding, "%s is given %s from another context", wording_call(call), handle->noun);
    finding_note(finding, "it was made at %s, in a context on device %d",
                 finding_place(finding, "creation", handle->created_at), handle->context->device);
    finding_note(finding, "the call works in a different context, on device %d%s%s",
                 expected->device, expected->created_at ? ", from " : "",
                 expected->created_at ? finding_place(finding, "context", expected->created_at)
                                      : "");
    finding_fix(finding, "make it in the context where it is used, or first %s",
                SPELL(call, PHRASE_SWITCH_TO_ITS_CONTEXT));
    wording_never_ran(call, finding);
    call_report(call, finding);
}

static bool explain_ended(struct call *call, const char *type, uint64_t value) {
    struct context *context =
        string_equals(type, "CUcontext") ? context_find((CUcontext)value) : NULL;
    struct handle handle = look_up(type, value);
    if (context && context->destroyed) {
        context_report_destroyed(call, context, "a context");
    } else if (handle.destroyed_at) {
        if (!cause_stands(*handle.misuse))
            report_destroyed(call, &handle);
    } else if (handle.context && handle.context->destroyed) {
        context_report_destroyed(call, handle.context,
                                 string_equals(type, "CUevent") ? "an event of a context"
                                                                : "a stream of a context");
    } else {
        return false;
    }
    return true;
}

/* Also finds kernels and modules. Those loaded as a library have no context. */
static struct handle look_up_with_code(const char *type, uint64_t value, CUdevice device) {
    const struct kernel *kernel =
        string_equals(type, "CUfunction") && value ? kernel_find((CUfunction)value, device) : NULL;
    const struct module *module =
        string_equals(type, "CUmodule") ? module_find((const void *)value) : NULL;
    if (kernel)
        return (struct handle){.noun = "a kernel",
                               .context = kernel->module->context,
                               .created_at = kernel->module->loaded_at};
    if (module)
        return (struct handle){
            .noun = "a module", .context = module->context, .created_at = module->loaded_at};
    return look_up(type, value);
}

/* A call on events works in the context of its last handle, and one on code in the current one. */
static bool explain_foreign(struct call *call) {
    const struct api_entry *entry = &api_entries[call->id];
    bool settled = string_starts_with(entry->name, "cuLaunch") ||
                   string_starts_with(entry->name, "cuFunc") ||
                   string_starts_with(entry->name, "cuModule");
    if (!settled && !string_starts_with(entry->name, "cuEvent"))
        return false;
    const struct context *expected = context_current();
    for (size_t i = entry->parameter_count; expected && i--;) {
        const char *type = entry->parameters[i].type;
        struct handle handle = look_up_with_code(type, call->arguments[i], expected->device);
        if (handle.context && settled && handle.context != expected) {
            report_foreign(call, &handle, expected);
            return true;
        }
        if (handle.context && !settled)
            expected = handle.context;
        settled |= handle.context || string_equals(type, "CUstream");
    }
    return false;
}

bool handles_explain(struct call *call) {
    const struct api_entry *entry = &api_entries[call->id];
    bool explained = false;
    for (size_t i = 0; i < entry->parameter_count && !explained; i++)
        explained = explain_ended(call, entry->parameters[i].type, call->arguments[i]);
    if (call->result == CUDA_ERROR_INVALID_HANDLE || call->result == CUDA_ERROR_INVALID_CONTEXT)
        explained = explained || explain_foreign(call);
    return explained;
}
