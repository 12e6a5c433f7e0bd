#include "driver/card/breadcrumbs.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "driver/card/origins.h"
#include "driver/card/own_calls.h"
#include "driver/card/private_graph.h"

#include <sys/mman.h>

enum {
    COUNTERS = 1 << 15,
    MOST_ENTRIES = 4096, /* Several times what the driver queues before it makes the host wait. */
    /* A breadcrumb costs the host and the card some microseconds each. So they stand around the
     * first launches of a kernel from a line, and otherwise about this far apart. */
    MOST_LAUNCHES_APART = 32,
    NANOSECONDS_APART = 2000000,
    /* Those of a kernel that is not stock have their own, at up to this rate. */
    NANOSECONDS_FOR_A_PAIR = 500000,
    MOST_IN_A_BURST = 256,
};

struct log_entry {
    uint64_t number;
    uint64_t after; /* The breadcrumb that was queued last before it. */
    struct order_place place;
    const struct launch_origin *origin;
    CUgraphExec graph; /* If it is the launch of one. */
    struct suspect suspect;
};

struct stream_log {
    uint32_t counter; /* Its index, or 0 for none. */
    /* Launches are numbered through the context. A breadcrumb is the last number before it. */
    uint64_t last_number, last_breadcrumb, breadcrumb_time, paid_until;
    uint32_t launches_since;
    bool wants_breadcrumb, is_dropping;
    unsigned users;            /* Launches that are under way. */
    struct log_entry *entries; /* A ring. */
    size_t first, count, capacity;
    struct log_entry forgotten; /* The last that had no room. */
};

/* All is under LOCK_LAUNCH_LOG. */
struct launch_log {
    uint32_t *counters; /* Null until the card can write them. */
    CUdeviceptr device_counters;
    bool has_tried;
    uint32_t counters_used;
    VECTOR(uint32_t) free_counters;
    uint64_t last_number;
    struct map streams; /* By serial number. */
    size_t streams_after_sweep;
    uint64_t latest_serial; /* Of the stream that was last asked for, or 0. */
    struct stream_log *latest_stream;
};

static struct launch_log *log_of(struct context *context) {
    if (!context->launch_log)
        context->launch_log = HEAP_NEW(struct launch_log);
    return context->launch_log;
}

__attribute__((noinline)) static void open_counters(struct context *context) {
    lock_take(LOCK_LAUNCH_LOG);
    struct launch_log *log = log_of(context);
    bool is_first = !log->has_tried;
    log->has_tried = true;
    lock_release(LOCK_LAUNCH_LOG);
    if (!is_first)
        return;
    OWN_CALLS(context);
    CUdeviceptr on_device;
    void *pages = own_shared_pages(COUNTERS * sizeof(uint32_t), &on_device);
    LOCKED(LOCK_LAUNCH_LOG);
    log->counters = pages;
    log->device_counters = on_device;
}

static uint32_t new_counter(struct launch_log *log) {
    return log->counters && log->counters_used < COUNTERS - 1 ? ++log->counters_used : 0;
}

const uint32_t *breadcrumbs_take_counter(struct context *context, CUdeviceptr *on_device) {
    open_counters(context);
    LOCKED(LOCK_LAUNCH_LOG);
    struct launch_log *log = log_of(context);
    uint32_t counter = new_counter(log);
    *on_device = log->device_counters + counter * sizeof(uint32_t);
    return counter ? log->counters + counter : NULL;
}

/* ---- A stream's log ---- */

static struct log_entry *entry_at(const struct stream_log *stream, size_t index) {
    return &stream->entries[(stream->first + index) & (stream->capacity - 1)];
}

/* The last breadcrumb that the card has passed. Its counter has only the low 32 bits. */
static uint64_t passed(const struct launch_log *log, const struct stream_log *stream) {
    if (!stream->counter)
        return 0;
    uint32_t low = __atomic_load_n(&log->counters[stream->counter], __ATOMIC_RELAXED);
    return low ? log->last_number - (uint32_t)((uint32_t)log->last_number - low) : 0;
}

static bool has_ended(const struct log_entry *entry, uint64_t breadcrumb) {
    return entry->number <= breadcrumb || order_has_ended(entry->place);
}

static void drop_first(struct stream_log *stream) {
    stream->first++;
    stream->count--;
}

/* Launches in a row mostly have one place in the order, which is then asked about once. */
static void drop_ended(const struct launch_log *log, struct stream_log *stream) {
    uint64_t breadcrumb = passed(log, stream), ended_tick = 0;
    for (; stream->count; drop_first(stream)) {
        const struct log_entry *entry = entry_at(stream, 0);
        if (entry->number <= breadcrumb || entry->place.tick == ended_tick)
            continue;
        if (!order_has_ended(entry->place))
            break;
        ended_tick = entry->place.tick;
    }
}

__attribute__((noinline)) static void make_room(const struct launch_log *log,
                                                struct stream_log *stream) {
    enum { FORGOTTEN_AT_ONCE = 32 };
    drop_ended(log, stream);
    if (stream->count == MOST_ENTRIES) {
        stream->forgotten = *entry_at(stream, FORGOTTEN_AT_ONCE - 1);
        stream->first += FORGOTTEN_AT_ONCE;
        stream->count -= FORGOTTEN_AT_ONCE;
    } else if (stream->count == stream->capacity) {
        size_t capacity = stream->capacity ? 2 * stream->capacity : 4;
        struct log_entry *entries = HEAP_ARRAY(struct log_entry, capacity);
        for (size_t i = 0; i < stream->count; i++)
            entries[i] = *entry_at(stream, i);
        free(stream->entries);
        stream->entries = entries;
        stream->capacity = capacity;
        stream->first = 0;
    }
}

static void free_stream(struct stream_log *stream) {
    if (stream)
        free(stream->entries);
    free(stream);
}

/* Drops the logs of streams whose work the host has seen end. */
static void sweep(struct launch_log *log) {
    struct map kept = {0};
    for (size_t i = 0; i < log->streams.capacity; i++) {
        struct stream_log *stream = log->streams.slots[i].value;
        if (stream && (stream->users ||
                       (stream->count && !has_ended(entry_at(stream, stream->count - 1), 0)))) {
            map_put(&kept, log->streams.slots[i].key, stream);
            continue;
        }
        if (stream && stream->counter)
            VECTOR_PUSH(&log->free_counters, stream->counter);
        free_stream(stream);
    }
    map_free(&log->streams);
    log->streams = kept;
    log->streams_after_sweep = kept.count;
}

__attribute__((noinline)) static struct stream_log *look_up(struct launch_log *log,
                                                            uint64_t serial) {
    enum { FEW_STREAMS = 256 };
    struct stream_log *stream = map_get(&log->streams, serial);
    if (stream)
        return stream;
    if (log->streams.count > 2 * log->streams_after_sweep + FEW_STREAMS)
        sweep(log);
    map_put(&log->streams, serial, stream = HEAP_NEW(struct stream_log));
    return stream;
}

static struct stream_log *stream_of(struct launch_log *log, uint64_t serial) {
    if (log->latest_serial != serial) {
        log->latest_stream = look_up(log, serial);
        log->latest_serial = serial;
    }
    return log->latest_stream;
}

/* ---- Launches ---- */

/* A kernel of the user's or of another package is far likelier to fail than a stock one. */
static bool can_afford_own_breadcrumbs(struct stream_log *stream, const struct kernel *kernel) {
    if (!kernel || kernel->is_stock)
        return false;
    uint64_t now = channel_clock();
    if (stream->paid_until > now + (uint64_t)MOST_IN_A_BURST * NANOSECONDS_FOR_A_PAIR)
        return false;
    stream->paid_until = max_u64(stream->paid_until, now) + NANOSECONDS_FOR_A_PAIR;
    return true;
}

static bool is_due(const struct stream_log *stream) {
    enum { LAUNCHES_BETWEEN_LOOKS = 8 };
    return stream->launches_since >= MOST_LAUNCHES_APART ||
           (stream->launches_since % LAUNCHES_BETWEEN_LOOKS == 0 &&
            channel_clock() - stream->breadcrumb_time >= NANOSECONDS_APART);
}

/* Gives the address to write the breadcrumb to, or 0. */
static CUdeviceptr plan_breadcrumb(struct launch_log *log, struct launch_mark *mark) {
    struct stream_log *stream = mark->log;
    bool is_watched = mark->graph ? private_graph_wants_breadcrumbs(mark->graph)
                                  : kernel_runs_unchecked(mark->kernel);
    bool stands_alone = false;
    if (is_watched) {
        origins_find(mark);
        stands_alone = mark->is_young || can_afford_own_breadcrumbs(stream, mark->kernel);
    }
    bool is_wanted = stream->wants_breadcrumb || stands_alone || (is_watched && is_due(stream));
    stream->wants_breadcrumb = stands_alone || (mark->graph && is_watched);
    if (!is_wanted || !stream->launches_since || mark->may_overlap || stream->is_dropping)
        return 0;
    if (!stream->counter)
        stream->counter = log->free_counters.count
                              ? log->free_counters.items[--log->free_counters.count]
                              : new_counter(log);
    stream->is_dropping = stream->counter != 0;
    mark->breadcrumb = stream->last_number;
    return stream->counter ? log->device_counters + stream->counter * sizeof(uint32_t) : 0;
}

__attribute__((noinline)) static void drop_breadcrumb(struct launch_mark *mark,
                                                      CUdeviceptr counter) {
    CUresult result = BACKEND(cuStreamWriteValue32_v2)(
        mark->stream->handle, counter, (uint32_t)mark->breadcrumb, CU_STREAM_WRITE_VALUE_DEFAULT);
    LOCKED(LOCK_LAUNCH_LOG);
    mark->log->is_dropping = false;
    mark->log->breadcrumb_time = channel_clock();
    mark->log->launches_since = 0;
    if (result == CUDA_SUCCESS)
        mark->after = mark->log->last_breadcrumb = mark->breadcrumb;
}

/* Releases LOCK_LAUNCH_LOG. */
__attribute__((noinline)) static void watch(struct launch_log *log, struct launch_mark *mark) {
    CUdeviceptr counter = plan_breadcrumb(log, mark);
    lock_release(LOCK_LAUNCH_LOG);
    if (mark->is_young)
        origins_note_callers(mark);
    if (counter)
        drop_breadcrumb(mark, counter);
}

void breadcrumbs_before_launch(struct launch_mark *mark) {
    struct context *context = mark->stream->context;
    bool may_be_watched = kernel_runs_unchecked(mark->kernel);
    if (may_be_watched && !(context->launch_log && context->launch_log->has_tried))
        open_counters(context);
    lock_take(LOCK_LAUNCH_LOG);
    struct launch_log *log = log_of(context);
    struct stream_log *stream = mark->log = stream_of(log, mark->stream->serial);
    stream->users++;
    mark->after = stream->last_breadcrumb;
    /* The entry is written once the driver has had the launch, by when it has come from memory. */
    if (stream->count < stream->capacity) {
        __builtin_prefetch(entry_at(stream, stream->count));
        __builtin_prefetch(&entry_at(stream, stream->count)->suspect.pointers);
    }
    if (may_be_watched || mark->graph || stream->wants_breadcrumb)
        watch(log, mark);
    else
        lock_release(LOCK_LAUNCH_LOG);
}

void breadcrumbs_after_launch(const struct launch_mark *mark, const struct work *work) {
    LOCKED(LOCK_LAUNCH_LOG);
    struct launch_log *log = mark->stream->context->launch_log;
    struct stream_log *stream = mark->log;
    if (!log)
        return;
    stream->users--;
    if (!work)
        return;
    if (stream->count == stream->capacity)
        make_room(log, stream);
    struct log_entry *entry = entry_at(stream, stream->count++);
    entry->number = stream->last_number = ++log->last_number;
    entry->after = mark->after;
    entry->place = work->place;
    entry->origin = mark->origin;
    entry->graph = mark->graph ? mark->graph->handle : NULL;
    struct suspect *suspect = &entry->suspect;
    suspect->name = mark->kernel ? mark->kernel->name : work->name;
    suspect->kernel = mark->kernel;
    suspect->site = mark->site;
    suspect->last_allocation = work->last_allocation;
    if (work->kind == WORK_LAUNCH && work->launch)
        pointer_words_from_launch(&suspect->pointers, work->launch);
    else
        pointer_words_from_list(&suspect->pointers, mark->kernel ? &mark->kernel->signature : NULL,
                                mark->kernel ? mark->parameters : NULL);
    stream->launches_since++;
}

/* ---- After a failure ---- */

typedef VECTOR(struct log_entry) entry_list;

/* What has neither ended, nor stands behind a breadcrumb that the card never reached. */
static void list_unfinished(struct context *context, entry_list *entries, bool *has_older) {
    LOCKED(LOCK_LAUNCH_LOG);
    const struct launch_log *log = log_of(context);
    for (size_t i = 0; i < log->streams.capacity; i++) {
        const struct stream_log *stream = log->streams.slots[i].value;
        uint64_t breadcrumb = stream ? passed(log, stream) : 0;
        *has_older |= stream && !has_ended(&stream->forgotten, breadcrumb);
        for (size_t k = 0; stream && k < stream->count; k++)
            if (!has_ended(entry_at(stream, k), breadcrumb) &&
                entry_at(stream, k)->after <= breadcrumb)
                VECTOR_PUSH(entries, *entry_at(stream, k));
    }
}

void breadcrumbs_find_suspects(struct context *context, struct suspects *suspects) {
    entry_list entries = {0};
    list_unfinished(context, &entries, &suspects->has_older);
    for (struct log_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
        const struct graph_plan *plan = entry->graph ? plan_find(entry->graph) : NULL;
        entry->suspect.graph_site = NULL;
        entry->suspect.callers = entry->origin && !entry->graph ? entry->origin->callers : NULL;
        if (!plan || !private_graph_add_suspects(plan, &entry->suspect, suspects))
            VECTOR_PUSH(&suspects->all, entry->suspect);
    }
    VECTOR_FREE(&entries);
}

void breadcrumbs_end_context(struct context *context) {
    LOCKED(LOCK_LAUNCH_LOG);
    struct launch_log *log = context->launch_log;
    context->launch_log = NULL;
    if (!log)
        return;
    for (size_t i = 0; i < log->streams.capacity; i++)
        free_stream(log->streams.slots[i].value);
    if (log->counters)
        munmap(log->counters, COUNTERS * sizeof(uint32_t));
    map_free(&log->streams);
    VECTOR_FREE(&log->free_counters);
    free(log);
}
