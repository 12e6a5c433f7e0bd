#include "checks/calls/failure.h"

#include "base/heap.h"
#include "base/text.h"
#include "checks/calls/api_error.h"
#include "checks/calls/context.h"
#include "checks/calls/handles.h"
#include "checks/calls/out_of_memory.h"
#include "checks/calls/sticky.h"
#include "host/site.h"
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
    {"cu", CUDA_ERROR_DEINITIALIZED}, /* Destructors ask this of a process that is ending. */
};

static const char *const made_types[] = {
    "CUdeviceptr", "CUcontext", "CUstream", "CUevent",     "CUmodule", "CUlibrary",
    "CUfunction",  "CUkernel",  "CUgraph",  "CUgraphExec", "CUarray",  "CUlinkState",
};

static atomic_bool unset[COUNT_OF(made_types)];
static atomic_bool capture_failed, null_reported;

static atomic_bool *unset_flag(const char *type, size_t length) {
    for (size_t i = 0; i < COUNT_OF(made_types); i++)
        if (strlen(made_types[i]) == length && !memcmp(made_types[i], type, length))
            return &unset[i];
    return NULL;
}

static void set_unset(const char *type, size_t length, bool value) {
    atomic_bool *flag = unset_flag(type, length);
    if (flag)
        *flag = value;
}

void failure_note_unset(const char *type) {
    set_unset(type, strlen(type), true);
}

void failure_forget_unset(const char *type) {
    set_unset(type, strlen(type), false);
}

bool failure_left_unset(const char *type) {
    const atomic_bool *flag = unset_flag(type, strlen(type));
    return flag && *flag;
}

void failure_note_null(void) {
    null_reported = true;
}

bool failure_explains_null(void) {
    return null_reported || failure_left_unset("CUdeviceptr");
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
    /* The runtime asks only on its way to something that now has to fail. */
    if (runtime_call_name() && context_is_lost_to_fork())
        return false;
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        if ((questions[i].answer == CUDA_SUCCESS || questions[i].answer == call->result) &&
            string_starts_with(api_entries[call->id].name, questions[i].start))
            return true;
    return false;
}

static bool follows_earlier_failure(const struct call *call) {
    if (call->result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
        return capture_failed;
    const struct api_entry *entry = &api_entries[call->id];
    for (size_t i = 0; i < entry->parameter_count && failure_may_be_argument(call); i++)
        if (failure_left_unset(entry->parameters[i].type) &&
            !handles_is_known(entry->parameters[i].type, call->arguments[i]))
            return true;
    return false;
}

static void note_consequences(const struct call *call) {
    const struct api_entry *entry = &api_entries[call->id];
    if (call->result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
        call->result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
        capture_failed = true;
    /* A capture that fails makes no graph, through its last parameter. */
    for (size_t i = 0; i < entry->parameter_count; i++) {
        const char *type = entry->parameters[i].type;
        if ((i == 0 || entry->handled == API_cuStreamEndCapture) && string_ends_with(type, "*"))
            set_unset(type, strlen(type) - 1, true);
    }
}

static void find_cause(struct call *call) {
    if (sticky_explain(call) || context_explain(call) || handles_explain(call) ||
        follows_earlier_failure(call))
        return;
    if (call->result == CUDA_ERROR_OUT_OF_MEMORY)
        out_of_memory_report(call, ALLOCATION_DEVICE, 0);
    else if (!site_is_in_library(call_site(call))) /* They try things, and fall back. */
        api_error_report(call);
}

void failure_check(struct call *call) {
    if (!call->explained && is_question(call))
        return;
    if (!call->explained)
        find_cause(call);
    if (call->result != CUDA_ERROR_OUT_OF_MEMORY)
        note_consequences(call);
    runtime_call_explained();
}
