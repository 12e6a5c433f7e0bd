#include "driver/trace.h"

#include "base/heap.h"
#include "base/settings.h"
#include "channel/channel.h"
#include "ledger/decode.h"
#include "ledger/ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Frameworks ask these by the hundred, and they change nothing. */
static const char *const chatter[] = {
    "cuGetProcAddress",
    "cuGetExportTable",
    "cuGetError",
    "cuDriverGetVersion",
    "cuDeviceGet",
    "cuCtxGet",
    "cuPointerGetAttr",
    "cuFuncGetAttribute",
    "cuKernelGet",
    "cuStreamIsCapturing",
    "cuDevicePrimaryCtxGetState",
};

static const char *const timeline_parts[] = {"Alloc", "Free", "Synchronize", "Load"};

static bool is_chatter(const struct call *call) {
    for (size_t i = 0; i < COUNT_OF(chatter); i++)
        if (string_starts_with(api_entries[call->id].name, chatter[i]))
            return true;
    return false;
}

static void send_line(struct call *call) {
    struct text line = {0};
    if (call_name(call) != api_entries[call->id].name)
        text_format(&line, "%s: ", call_name(call));
    decode_call(&line, call);
    if (call->work.detail)
        text_format(&line, " runs %s", call->work.detail);
    if (call->result != CUDA_SUCCESS)
        text_format(&line, " = %s", decode_error(call->result));
    channel_send_line(line.bytes, call_site(call));
    text_free(&line);
}

static bool belongs_on_timeline(const struct call *call) {
    for (size_t i = 0; i < COUNT_OF(timeline_parts); i++)
        if (strstr(api_entries[call->id].name, timeline_parts[i]))
            return true;
    return call->work.queued;
}

static void send_event(struct call *call) {
    char size[32];
    snprintf(size, sizeof size, "%" PRIu64 " bytes", call->bytes);
    channel_send_event(&(struct channel_event){.call = call_name(call),
                                               .detail = call->work.detail ? call->work.detail
                                                         : call->bytes     ? size
                                                                           : NULL,
                                               .stream = call->work.stream_number,
                                               .on_stream = call->work.queued,
                                               .start = call->started,
                                               .end = channel_clock(),
                                               .device_bytes = allocation_device_bytes(),
                                               .site = call_site(call)});
}

void trace_call(struct call *call) {
    const struct settings *settings = settings_get();
    if (settings->timeline && call->result == CUDA_SUCCESS && belongs_on_timeline(call))
        send_event(call);
    if (settings->trace && !is_chatter(call))
        send_line(call);
}

void trace_work(const char *kind, const struct work *work) {
    const struct settings *settings = settings_get();
    if (settings->timeline)
        channel_send_event(&(struct channel_event){.call = kind,
                                                   .detail = work->name,
                                                   .stream = work->stream.number,
                                                   .on_stream = true,
                                                   .start = channel_clock(),
                                                   .end = channel_clock(),
                                                   .device_bytes = allocation_device_bytes(),
                                                   .site = work->site});
    if (settings->trace)
        channel_send_line(work->name, work->site);
}
