#include "checks/order/order.h"

#include "base/checks.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "base/text.h"
#include "checks/order/graph_order.h"
#include "checks/order/host_race.h"
#include "checks/order/lane.h"
#include "checks/order/stream_race.h"

#include <stdatomic.h>

static atomic_bool captures_expected, has_launched;

bool order_wants_spans(void) {
    return settings_get()->checks & CHECK_RACE;
}

void order_expect_captures(void) {
    captures_expected = true;
}

bool order_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return captures_expected && stream != CU_STREAM_LEGACY &&
           backend.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* Null if nothing is queued now. */
static struct lane *advance(CUstream handle) {
    const struct stream *stream = order_is_capturing(handle) ? NULL : stream_accepted(handle);
    return stream ? lane_advance(stream) : NULL;
}

static void check_spans(struct call *call, struct lane *lane, const struct footprint_work *work,
                        const struct order_span *spans, size_t count) {
    struct stream_race race = {.second = {&lane->stream, *work, false}};
    const struct lane *other;
    for (size_t index = 0; (other = lane_at(index)); index++) {
        uint64_t known = lane_knows(lane, other);
        if (known >= other->tick ||
            !stream_race_find(&race, spans, count, &other->reads, &other->writes, known))
            continue;
        race.first.stream = &other->stream;
        stream_race_report(call, &race);
        /* Go on as if the missing wait were there, so that it makes one finding. */
        lane_follow(lane, other->clock.items, other->clock.count);
    }
    stream_race_remember(&lane->reads, &lane->writes, work, spans, count);
}

static void remember_launch(struct lane *lane, const struct footprint_work *work) {
    struct order_launch *slot = &lane->launches[0];
    bool same = false;
    for (size_t i = 0; i < LANE_LAUNCHES && !same; i++) {
        struct order_launch *launch = &lane->launches[i];
        same = launch->kernel == work->what && launch->site == work->site;
        if (same || launch->tick < slot->tick)
            slot = launch;
    }
    if (!same)
        lane->dropped_launch = slot->tick;
    *slot = (struct order_launch){work->what, work->site, work->tick};
}

static void queue(struct call *call, CUstream stream, struct footprint_work work,
                  const struct order_span *spans, size_t count) {
    bool checked = count && order_wants_spans();
    work.site = checked || work.is_launch ? call_site(call) : NULL;
    stream = call_stream(call, stream);
    ledger_lock();
    struct lane *lane = advance(stream);
    if (lane) {
        work.tick = lane->tick;
        call_note_work(call, lane->stream.number, work.is_launch ? work.what : NULL);
        if (work.is_launch)
            remember_launch(lane, &work);
        if (checked)
            graph_order_check(call, &work, spans, count);
        if (checked && !stream_find(stream)->untracked && !graph_order_is_unknown(call))
            check_spans(call, lane, &work, spans, count);
        host_race_note_work(&lane->stream, &work, spans, checked ? count : 0);
    }
    ledger_unlock();
}

bool order_has_launched(void) {
    return has_launched;
}

void order_launch(struct call *call, CUstream stream, const char *kernel,
                  const struct order_span *spans, size_t span_count) {
    atomic_store_explicit(&has_launched, true, memory_order_relaxed);
    queue(call, stream, (struct footprint_work){.what = kernel, .is_launch = true}, spans,
          span_count);
}

void order_work(struct call *call, CUstream stream, const char *what,
                const struct order_span *spans, size_t span_count) {
    queue(call, stream, (struct footprint_work){.what = what}, spans, span_count);
}

void order_call_ended(struct call *call) {
    const struct api_entry *entry = &api_entries[call->id];
    graph_order_end(call);
    host_race_note_call(call);
    if (call->result != CUDA_SUCCESS || call->work.queued || !order_wants_spans() ||
        !string_ends_with(entry->name, "Async"))
        return;
    for (size_t i = 0; i < entry->parameter_count; i++)
        if (string_equals(entry->parameters[i].type, "CUstream"))
            order_work(call, (CUstream)call->arguments[i], entry->name, NULL, 0);
}

void order_stream_done(CUstream stream) {
    ledger_lock();
    struct lane *lane = lane_at(0) ? advance(stream) : NULL;
    if (lane)
        lane_finish(lane);
    ledger_unlock();
}

void order_context_done(const struct context *context) {
    ledger_lock();
    lane_finish_context(context);
    ledger_unlock();
}

void order_event_done(CUevent handle) {
    ledger_lock();
    const struct event *event = event_find(handle);
    if (event && event->untracked)
        lane_finish_context(event->context);
    else if (event && event->order)
        lane_finish_clock(event->order);
    ledger_unlock();
}

void order_record_event(CUevent handle, CUstream stream) {
    ledger_lock();
    struct event *event = event_find(handle);
    const struct lane *lane = advance(stream);
    if (event && lane) {
        free(event->order);
        event->order = lane_snapshot(lane);
    }
    if (!event || event->untracked)
        host_race_forget();
    ledger_unlock();
}

void order_wait_for_event(CUstream stream, CUevent handle) {
    ledger_lock();
    const struct event *event = event_find(handle);
    struct lane *lane = advance(stream);
    if (lane && (!event || event->untracked))
        order_lose_track(stream);
    else if (lane && event->order)
        lane_follow(lane, event->order->times, event->order->count);
    ledger_unlock();
}

void order_lose_track(CUstream handle) {
    ledger_lock();
    struct stream *stream = stream_accepted(handle);
    if (stream) {
        stream->untracked = true;
        lane_advance(stream);
    }
    ledger_unlock();
}

void order_forget(uint64_t address, uint64_t size) {
    ledger_lock();
    struct lane *lane;
    for (size_t index = 0; (lane = lane_at(index)); index++) {
        footprint_remove(&lane->reads, address, address + size);
        footprint_remove(&lane->writes, address, address + size);
    }
    ledger_unlock();
}

static int latest_first(const void *a, const void *b) {
    uint64_t first = ((const struct order_launch *)a)->tick;
    uint64_t second = ((const struct order_launch *)b)->tick;
    return (first < second) - (first > second);
}

size_t order_unfinished_launches(const struct context *context, struct order_launch *launches,
                                 size_t most, bool *more) {
    VECTOR(struct order_launch) all = {0};
    *more = false;
    ledger_lock();
    const struct lane *lane;
    for (size_t index = 0; (lane = lane_at(index)); index++) {
        if (lane->stream.context != context)
            continue;
        *more |= lane->dropped_launch > lane->finished;
        for (size_t i = 0; i < LANE_LAUNCHES; i++)
            if (lane->launches[i].tick > lane->finished)
                VECTOR_PUSH(&all, lane->launches[i]);
    }
    ledger_unlock();
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, latest_first);
    *more |= all.count > most;
    size_t count = min_u64(all.count, most);
    for (size_t i = 0; i < count; i++)
        launches[i] = all.items[i];
    VECTOR_FREE(&all);
    return count;
}
