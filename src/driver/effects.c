#include "driver/effects.h"

#include "api/effects.h"
#include "base/heap.h"
#include "base/settings.h"
#include "base/text.h"
#include "checks/calls/api_error.h"
#include "checks/order/early_time.h"
#include "checks/order/host_race.h"
#include "checks/order/order.h"
#include "driver/graphs/node_notes.h"
#include "driver/work.h"
#include "host/relay.h"

/* Leaves what the call may have changed unknown, and so never wrong. */
static void lose_track(const char *name) {
    unsigned checks = settings_get()->checks;
    if (!(checks & (CHECK_RACE | CHECK_INIT)))
        return;
    PINNED;
    allocation_note_unseen_writes();
    order_lose_track();
    host_race_forget();
    struct text reason = {0};
    text_format(&reason, "cuwhy does not know what %s writes or orders", name);
    channel_give_up(checks & CHECK_RACE ? "race" : "init", text_string(&reason));
    text_free(&reason);
}

void *effects_watch_unknown(const char *name, void *function) {
    if (!(settings_get()->checks & (CHECK_RACE | CHECK_INIT)))
        return function;
    void *relay = relay_create(function, lose_track, name);
    if (!relay)
        channel_give_up("race", "the driver has too many calls that cuwhy does not know");
    return relay ? relay : function;
}

/* A green context has the handle of its own kind. With neither, it is the current one. */
static const struct context *context_argument(const struct call *call) {
    uint64_t handle = call_argument(call, "CUcontext") | call_argument(call, "CUgreenCtx");
    return handle ? context_find((CUcontext)handle) : context_current();
}

static void submit(struct call *call, struct work *work) {
    work_submit(call, (CUstream)call_argument(call, "CUstream"), work);
}

static CUevent event_argument(const struct call *call) {
    return (CUevent)call_argument(call, "CUevent");
}

static void wait_for_events(const struct call *call) {
    const struct api_entry *entry = &api_entries[call->id];
    for (size_t i = 0; i < entry->parameter_count; i++)
        if (string_equals(entry->parameters[i].type, "CUevent"))
            order_event_done(event_accepted((CUevent)call->arguments[i]));
}

static void record_context(const struct call *call) {
    struct event *event = event_accepted(event_argument(call));
    event->recorded = true;
    order_context_records(context_argument(call), event->record.serial);
}

void effects_apply(struct call *call) {
    enum api_effect effect = api_effect_of(call->id);
    switch (effect) {
    case EFFECT_NONE:
        break;
    case EFFECT_WRITES_UNSEEN:
        allocation_note_unseen_writes();
        if (order_wants_spans())
            channel_give_up("race", "cuwhy does not know which bytes a decompression touches");
        __attribute__((fallthrough));
    case EFFECT_TAKES_TURN:
        submit(call, work_create(WORK_TURN, NULL, NULL));
        break;
    case EFFECT_WAITS_FOR_STREAM:
        work_note_stream_wait(call, (CUstream)call->arguments[0]);
        break;
    case EFFECT_WAITS_FOR_EVENTS:
        wait_for_events(call);
        if (call->id == API_cuEventElapsedTime || call->id == API_cuEventElapsedTime_v2)
            api_error_note_time(call);
        break;
    case EFFECT_WAITS_FOR_CONTEXT:
        order_context_done(context_argument(call));
        break;
    case EFFECT_RECORDS_EVENT:
        submit(call, work_of_event(WORK_RECORD_EVENT, event_argument(call)));
        early_time_note_recording();
        break;
    case EFFECT_STREAM_WAITS:
        submit(call, work_of_event(WORK_WAIT_FOR_EVENT, event_argument(call)));
        break;
    case EFFECT_CONTEXT_RECORDS:
        record_context(call);
        break;
    case EFFECT_CONTEXT_WAITS:
        order_context_waits(context_argument(call),
                            event_accepted(event_argument(call))->record.serial);
        break;
    case EFFECT_SIGNALS:
        submit(call, work_create(WORK_SIGNAL, NULL, NULL));
        break;
    case EFFECT_AWAITS_SIGNAL:
        submit(call, work_create(WORK_WAIT_FOR_SIGNAL, NULL, NULL));
        break;
    case EFFECT_MAY_WAIT:
        host_race_forget();
        break;
    case EFFECT_SHARES_MEMORY:
        allocation_note_unseen_writes();
        break;
    case EFFECT_ADDS_NODE:
    case EFFECT_SETS_NODE:
        if (!call->described)
            node_notes_add_made(call, (struct node_note){.site = call_site(call)});
        break;
    default:
        if (!call->described)
            lose_track(api_entries[call->id].name);
    }
}
