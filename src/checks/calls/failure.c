#include "checks/calls/failure.h"

#include "api/effects.h"
#include "base/heap.h"
#include "base/text.h"
#include "checks/calls/api_error.h"
#include "checks/calls/context.h"
#include "checks/calls/handles.h"
#include "checks/calls/old_calls.h"
#include "checks/calls/out_of_memory.h"
#include "checks/calls/sticky.h"
#include "host/peek.h"
#include "host/site.h"
#include "ledger/probe.h"
#include "ledger/runtime_call.h"

#include <stdatomic.h>
#include <string.h>

/* Calls that ask a question, by the start of their name, and the failure that is their "no". */
static const struct {
    const char *start;
    CUresult answer; /* CUDA_SUCCESS stands for any failure. */
} questions[] = {
    {"cuGetProcAddress", CUDA_SUCCESS},
    {"cuGetExportTable", CUDA_SUCCESS},
    {"cuGetError", CUDA_SUCCESS},
    {"cuCtxGetCurrent", CUDA_SUCCESS},
    {"cuCtxGetDevice", CUDA_SUCCESS},
    {"cuCtxGetApiVersion", CUDA_SUCCESS},
    {"cuCtxGetId", CUDA_SUCCESS},
    {"cuDevicePrimaryCtxGetState", CUDA_SUCCESS},
    {"cuPointerGetAttribute", CUDA_SUCCESS},
    {"cuMemGetAddressRange", CUDA_SUCCESS},
    {"cuMemHostGetFlags", CUDA_SUCCESS},
    {"cuMemRetainAllocationHandle", CUDA_SUCCESS},
    {"cuDeviceGetLuid", CUDA_SUCCESS},
    {"cuInit", CUDA_ERROR_NO_DEVICE},
    {"cuStreamQuery", CUDA_ERROR_NOT_READY},
    {"cuEventQuery", CUDA_ERROR_NOT_READY},
    {"cuDeviceGetAttribute", CUDA_ERROR_INVALID_VALUE},
    {"cuCtxGetLimit", CUDA_ERROR_UNSUPPORTED_LIMIT},
    {"cuCtxEnablePeerAccess", CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED},
    {"cuGraphExecUpdate", CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE},
    {"cu", CUDA_ERROR_DEINITIALIZED}, /* Destructors get this as the process ends. */
};

static const char *const made_types[] = {
    "CUdeviceptr", "CUcontext", "CUstream", "CUevent",     "CUmodule", "CUlibrary",
    "CUfunction",  "CUkernel",  "CUgraph",  "CUgraphExec", "CUarray",  "CUlinkState",
};

/* The objects that the latest failed calls should have made, under LOCK_LEDGER. */
static struct unmade_object {
    const char *type;
    uint64_t value; /* What the program's variable holds instead. */
    uint64_t size;  /* Of memory; 0 if unknown. */
    uint64_t cause;
    bool is_allocation;
    bool is_in_use;    /* The program has gone on to copy through the null pointer. */
    uint64_t launches; /* Before it failed. */
} unmade[32];
static size_t unmade_count;
static atomic_uint_fast64_t launch_count;

static cause_mark capture_failure;
static atomic_bool has_used_null;

static void note_unmade(struct unmade_object object) {
    LOCKED(LOCK_LEDGER);
    object.launches = launch_count;
    unmade[unmade_count++ % COUNT_OF(unmade)] = object;
}

/* `fits` may be null, for any of the type. */
static uint64_t find_unmade(const char *type, bool (*fits)(const struct unmade_object *, uint64_t),
                            uint64_t value) {
    LOCKED(LOCK_LEDGER);
    for (const struct unmade_object *each = unmade; each < unmade + COUNT_OF(unmade); each++)
        if (string_equals(each->type, type) && (!fits || fits(each, value)) &&
            cause_stands(each->cause))
            return each->cause;
    return 0;
}

/* A runtime may store null in the program's variable, where the driver stores nothing. */
static bool was_left(const struct unmade_object *object, uint64_t value) {
    return !value || value == object->value;
}

/* Null pointers are all alike, so one is taken for this object only once the program is known to
 * be using that. */
static bool reaches(const struct unmade_object *object, uint64_t offset) {
    return object->is_in_use && offset < object->size;
}

/* A size that was wrong may be right in the copy, but that comes before the program's next kernel.
 */
static bool is_copy_of(const struct unmade_object *object, uint64_t size) {
    return size == object->size || (object->is_allocation && size < object->size &&
                                    (object->is_in_use || object->launches == launch_count));
}

/* Only a change matters, so threads may lose each other's counts. */
void failure_note_launch(void) {
    atomic_store_explicit(&launch_count, launch_count + 1, memory_order_relaxed);
}

uint64_t failure_behind(const char *type, uint64_t value) {
    uint64_t cause = find_unmade(type, was_left, value);
    has_used_null |= cause && string_equals(type, "CUdeviceptr");
    return cause;
}

bool failure_left_unset(const char *type) {
    return find_unmade(type, NULL, 0);
}

bool failure_note_recovery(uint64_t cause) {
    LOCKED(LOCK_LEDGER);
    for (size_t i = 0; i < COUNT_OF(unmade); i++)
        if (unmade[i].cause == cause && unmade[i].is_in_use)
            return false;
    for (size_t i = 0; i < COUNT_OF(unmade); i++)
        if (unmade[i].is_allocation && !unmade[i].is_in_use)
            unmade[i].cause = 0;
    return true;
}

void failure_note_null(struct finding *finding, uint64_t size) {
    note_unmade(
        (struct unmade_object){"CUdeviceptr", 0, size, cause_of(finding), .is_in_use = true});
}

bool failure_has_used_null(void) {
    return has_used_null;
}

uint64_t failure_behind_null(uint64_t offset) {
    has_used_null = true;
    return find_unmade("CUdeviceptr", reaches, offset);
}

uint64_t failure_behind_null_copy(uint64_t size) {
    has_used_null = true;
    LOCKED(LOCK_LEDGER);
    for (struct unmade_object *each = unmade; each < unmade + COUNT_OF(unmade); each++)
        if (string_equals(each->type, "CUdeviceptr") && is_copy_of(each, size) &&
            cause_stands(each->cause)) {
            each->is_in_use = true;
            return each->cause;
        }
    return 0;
}

bool failure_may_be_argument(const struct call *call) {
    switch (call->result) {
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED:
        return true;
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
        return context_current() && !context_current()->destroyed;
    default:
        return false;
    }
}

static bool is_question(const struct call *call) {
    /* After a fork, the runtime's question is part of a call that is bound to fail. */
    if (runtime_call_name() && context_is_lost_to_fork())
        return false;
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        if ((questions[i].answer == CUDA_SUCCESS || questions[i].answer == call->result) &&
            string_starts_with(api_entries[call->id].name, questions[i].start))
            return true;
    return false;
}

/* Whether the runtime's call is this one under another name, and not one that it only helps. */
static bool is_runtimes_own(const struct call *call) {
    const char *name = runtime_call_name();
    return name && string_starts_with(name, "cuda") &&
           string_ends_with(api_entries[call->id].name, name + strlen("cuda"));
}

static bool follows_earlier_failure(struct call *call) {
    if (call->result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED && cause_stands(capture_failure))
        call->cause = capture_failure;
    const struct api_entry *entry = &api_entries[call->id];
    for (size_t i = 0; i < entry->parameter_count && !call->cause && failure_may_be_argument(call);
         i++)
        if (!handles_is_known(entry->parameters[i].type, call->arguments[i]))
            call->cause = failure_behind(entry->parameters[i].type, call->arguments[i]);
    return call->cause;
}

/* The type that a parameter points to, if the call makes one through it; else null. */
static const char *type_made(const struct call *call, size_t index) {
    const struct api_entry *entry = &api_entries[call->id];
    const char *type = entry->parameters[index].type;
    /* A capture that fails makes no graph, through its last parameter. */
    if (index != 0 && entry->handled != API_cuStreamEndCapture)
        return NULL;
    if ((string_equals(type, "void**") || string_equals(type, "CUdeviceptr_v1*")) &&
        api_effect_of(call->id) == EFFECT_ALLOCATES)
        return "CUdeviceptr";
    for (size_t i = 0; i < COUNT_OF(made_types); i++)
        if (string_starts_with(type, made_types[i]) && !strcmp(type + strlen(made_types[i]), "*"))
            return made_types[i];
    return NULL;
}

void failure_note_spoiled_capture(uint64_t cause) {
    capture_failure = cause;
}

static void note_consequences(const struct call *call) {
    if (call->result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
        call->result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
        capture_failure = call->cause;
    for (size_t i = 0; i < api_entries[call->id].parameter_count; i++) {
        struct unmade_object object = {
            type_made(call, i), .size = call->bytes, .cause = call->cause,
            .is_allocation = api_effect_of(call->id) == EFFECT_ALLOCATES};
        if (object.type &&
            peek(&object.value, (const void *)call->arguments[i], sizeof object.value))
            note_unmade(object);
    }
}

/* Once a kernel has ended the context, a library cleans up what it could not finish making. */
static bool is_library_in_dead_context(struct call *call) {
    const struct context *context = context_current();
    return context && context->failure_explained && !context->failure_suppressed &&
           probe_is_libraries_own(call);
}

/* The virtual GPU fails the context where it learns only after the launch's call that it cannot run
 * the kernel. */
static bool follows_unsupported_kernel(const struct call *call) {
    const struct context *context = context_current();
    return call->result == CUDA_ERROR_NOT_SUPPORTED && backend->is_virtual && context &&
           context->failure_explained;
}

static void find_cause(struct call *call) {
    if (sticky_explain(call) || is_library_in_dead_context(call) || context_explain(call) ||
        handles_explain(call) || follows_earlier_failure(call) || follows_unsupported_kernel(call))
        return;
    if (call->result == CUDA_ERROR_OUT_OF_MEMORY)
        out_of_memory_report(call, ALLOCATION_DEVICE, 0);
    else
        api_error_report(call);
}

void failure_check(struct call *call) {
    if (!call->explained && !old_calls_explain(call) && is_question(call)) {
        if (is_runtimes_own(call))
            runtime_call_explained();
        return;
    }
    if (!call->explained)
        find_cause(call);
    call->explained = true;
    if (call->cause)
        note_consequences(call);
    runtime_call_explained();
}
