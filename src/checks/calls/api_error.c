#include "checks/calls/api_error.h"

#include "api/effects.h"
#include "base/heap.h"
#include "channel/channel.h"
#include "checks/calls/textures.h"
#include "checks/wording/wording.h"
#include "host/site.h"
#include "ledger/decode.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void api_error_explain_device(struct finding *finding) {
    int count;
    if (BACKEND(cuDeviceGetCount)(&count) != CUDA_SUCCESS)
        return;
    finding_note(finding, "this process sees %d device%s, numbered from 0", count,
                 wording_plural(count));
    finding_fix(finding, "use a device number below %d%s", count,
                backend->is_virtual ? ", or give the virtual GPU more with --device-count" : "");
}

static void explain_device(struct call *call, struct finding *finding) {
    if (call->result == CUDA_ERROR_INVALID_DEVICE)
        api_error_explain_device(finding);
}

static void explain_timing(struct call *call, struct finding *finding) {
    if (!string_equals(api_entries[call->id].name, "cuEventElapsedTime"))
        return;
    if (call->result == CUDA_ERROR_NOT_READY) {
        finding_note(finding, "the device has not yet reached both events");
        finding_fix(finding, "first wait for the later event, with %s",
                    SPELL(call, PHRASE_WAIT_FOR_EVENT));
        return;
    }
    for (size_t i = 1; i <= 2; i++) {
        const struct event *event = event_find((CUevent)call->arguments[i]);
        if (!event || (event->recorded && !(event->flags & CU_EVENT_DISABLE_TIMING)))
            continue;
        finding_note(finding, "the %s event, created at %s, %s", i == 1 ? "start" : "end",
                     finding_place(finding, "creation", event->record.created_at),
                     event->recorded ? "has timing disabled" : "was never recorded");
        finding_fix(finding, event->recorded ? "create the event with timing enabled"
                                             : "record both events before asking for the time");
    }
}

static void explain_empty_allocation(struct call *call, struct finding *finding) {
    bool allocates = call->id == API_cuMemAlloc_v2 || call->id == API_cuMemAllocManaged;
    if (allocates && call->result == CUDA_ERROR_INVALID_VALUE && call->arguments[1] == 0) {
        finding_note(finding, "the driver cannot allocate 0 bytes");
        finding_fix(finding, "skip the allocation when there is no data, or check the size");
    }
}

static void explain_registration(struct call *call, struct finding *finding) {
    bool wants_mapping = call->id == API_cuMemHostGetDevicePointer_v2;
    if (!wants_mapping && call->result != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        return;
    const struct allocation *allocation = allocation_at(call->arguments[wants_mapping ? 1 : 0]);
    if (!wants_mapping && allocation && !allocation->freed_at) {
        finding_note(finding, "it is already %s", wording_allocation(finding, allocation));
        finding_fix(finding, "register a buffer once, and unregister it before freeing it");
    } else if (wants_mapping && !allocation) {
        finding_note(finding, "the pointer is not to pinned memory");
        finding_fix(finding, "allocate the buffer as pinned and mapped, or register it");
    }
}

static void explain_forbidden(struct call *call, struct finding *finding) {
    const struct site *begun =
        stream_capture_site(call_stream(call, (CUstream)call_argument(call, "CUstream")));
    bool waits =
        api_effect_is_wait(api_effect_of(call->id)) || api_effect_of(call->id) == EFFECT_COPIES;
    if (begun)
        finding_note(finding, "the capture began at %s", finding_place(finding, "capture", begun));
    if (site_is_in_library(call_site(call))) {
        finding_title(finding, "one of NVIDIA's libraries starts up, or finds room to work, while "
                               "a graph is being captured");
        finding_fix(finding, "run the same step once before the capture, on the same stream");
        return;
    }
    if (waits && traits_of_call(call)->hides_calls)
        finding_title(finding, "this line waits for the GPU while a graph is being captured");
    if (waits && *SPELL(call, PHRASE_WHAT_WAITS)) {
        finding_note(finding, "%s", SPELL(call, PHRASE_WHAT_WAITS));
        finding_fix(finding, "%s", SPELL(call, PHRASE_AVOID_WAIT));
    } else {
        finding_fix(finding, "a graph is being captured, which this call cannot be part of: make "
                             "it before the capture begins or after it ends");
    }
}

static void explain_capture(struct call *call, struct finding *finding) {
    bool begins = string_starts_with(api_entries[call->id].name, "cuStreamBeginCapture");
    if (begins && call_stream(call, (CUstream)call->arguments[0]) == CU_STREAM_LEGACY)
        finding_fix(
            finding,
            "the legacy default stream cannot be captured: create a stream, and capture that");
    else if (begins)
        return;
    else if (call->result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
        explain_forbidden(call, finding);
    else if (call->result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        finding_fix(finding, "a graph is being captured, and this call is on the default stream: "
                             "give it the capturing stream");
    else if (call->result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
        finding_fix(finding, "%s", SPELL(call, PHRASE_JOIN_CAPTURE));
}

/* Each adds a cause and its fix where the evidence shows one. */
static void (*const causes[])(struct call *call, struct finding *finding) = {
    explain_device,       explain_timing,  explain_empty_allocation,
    explain_registration, explain_capture, textures_explain,
};

/* The line at which the thread last asked for a time that was not yet known, or 0. */
static _Thread_local uint64_t polled_line;

static void key_of_poll(char key[32]) {
    snprintf(key, 32, "poll %" PRIx64, polled_line);
}

void api_error_note_time(struct call *call) {
    if (!polled_line)
        return;
    char key[32];
    key_of_poll(key);
    if (polled_line == site_user_hash(call_site(call)))
        channel_withdraw(FINDING_API_ERROR, key);
    polled_line = 0;
}

void api_error_report(struct call *call) {
    struct finding *finding = wording_begin(call, FINDING_API_ERROR, "call");
    const char *error = decode_error(call->result), *meaning = NULL;
    finding->severity = FINDING_ERROR_IF_PROGRAM_FAILS;
    finding_key(finding, "%s %s", call_name(call), error);
    if (call->result == CUDA_ERROR_NOT_READY) {
        char key[32];
        polled_line = site_user_hash(call_site(call));
        key_of_poll(key);
        finding_key(finding, "%s", key);
    }
    if (BACKEND(cuGetErrorString)(call->result, &meaning) != CUDA_SUCCESS || !meaning)
        meaning = error;
    finding_title(finding, "%s failed: %s", call_name(call), meaning);
    struct text decoded = {0};
    decode_call(&decoded, call);
    finding_note(finding, "the driver was given %s", decoded.bytes);
    text_free(&decoded);
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        causes[i](call, finding);
    if (!finding->fix)
        finding_fix(finding, "`cuwhy explain %s` lists the usual causes", error);
    wording_never_ran(call, finding);
    call_report(call, finding);
}
