#include "ledger/work.h"

#include "base/heap.h"

#include <string.h>

static _Atomic uint64_t last_id;

struct work *work_create(enum work_kind kind, const char *name, struct call *call) {
    struct work *work = heap_resize(NULL, sizeof *work);
    *work = (struct work){.references = 1,
                          .id = ++last_id,
                          .kind = kind,
                          .name = name,
                          .last_allocation = allocation_last_serial(),
                          .is_complete = kind != WORK_LAUNCH && kind != WORK_CALLBACK};
    if (call) {
        work->site = call_site(call);
        work->framework = call_framework(call);
        work->from_runtime = call_is_from_runtime(call);
    }
    return work;
}

void work_fill_for_launch(struct work *work, struct launch *launch) {
    *work = (struct work){.references = 1,
                          .kind = WORK_LAUNCH,
                          .name = launch->kernel->name,
                          .site = launch->site,
                          .framework = launch->framework,
                          .from_runtime = launch->from_runtime,
                          .last_allocation = allocation_last_serial(),
                          .precision = SPANS_UNKNOWN,
                          .launch = launch};
}

struct work *work_of_launch(struct launch *launch) {
    struct work *work = heap_resize(NULL, sizeof *work);
    work_fill_for_launch(work, launch_retain(launch));
    launch->latest_work = work->id = ++last_id;
    return work;
}

struct work *work_of_own_event(enum work_kind kind, uint64_t serial) {
    struct work *work = work_create(kind, NULL, NULL);
    work->event.serial = serial;
    return work;
}

struct work *work_of_event(enum work_kind kind, CUevent event) {
    struct event *record = event_accepted(event);
    struct work *work = work_of_own_event(kind, record->record.serial);
    work->event.is_shared = record->flags & CU_EVENT_INTERPROCESS;
    /* Another process may wait for it, and then tell this one. */
    work->signals_host = kind == WORK_RECORD_EVENT && work->event.is_shared;
    if (kind == WORK_RECORD_EVENT)
        record->recorded = true;
    return work;
}

struct work *work_retain(struct work *work) {
    if (work)
        work->references++;
    return work;
}

void work_release(struct work *work) {
    if (!work || --work->references)
        return;
    if (work->kind == WORK_LAUNCH && work->launch)
        launch_release(work->launch);
    work_release(work->parent);
    work_free_spans(work);
    if (work->overlap)
        arena_free(&work->overlap->arena);
    free(work->overlap);
    free(work);
}

void work_add_spans(struct work *work, const struct span *spans, size_t count) {
    VECTOR_RESERVE(&work->spans, work->spans.count + count);
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&work->spans, span_copy(&spans[i]));
}

void work_free_spans(struct work *work) {
    for (size_t i = 0; i < work->spans.count; i++)
        free(work->spans.items[i].mask);
    VECTOR_FREE(&work->spans);
}

const char *work_name_at(const struct work *work, uint64_t address) {
    return work->kind == WORK_LAUNCH && work->launch ? launch_name_at(work->launch, address) : NULL;
}
