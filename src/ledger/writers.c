#include "ledger/writers.h"

#include "host/lock.h"

enum { REMEMBERED = 512, MOST_SPANS_OF_WORK = 32 };

/* Under LOCK_WRITERS. */
static struct past_write {
    uint64_t work, last_allocation;
    struct last_writer writer;
    struct span span;
    bool is_sure; /* Otherwise any byte of the span may or may not have been written. */
} writes[REMEMBERED];
static uint64_t write_count;

static void add(const struct work *work, struct span span, bool is_sure) {
    span.mask = NULL;
    writes[write_count++ % REMEMBERED] = (struct past_write){
        work->id, work->last_allocation, {work->name, work->site}, span, is_sure};
}

void writers_note(const struct work *work) {
    if (work->kind != WORK_LAUNCH && work->kind != WORK_COPY && work->kind != WORK_GRAPH)
        return;
    LOCKED(LOCK_WRITERS);
    if (work->precision != SPANS_EXACT || work->spans.count > MOST_SPANS_OF_WORK ||
        work->kind == WORK_GRAPH) {
        add(work, span_of(0, UINT64_MAX, true), false);
        return;
    }
    for (size_t i = 0; i < work->spans.count; i++)
        if (work->spans.items[i].written)
            add(work, work->spans.items[i], !work->spans.items[i].mask);
}

bool writers_find(const struct launch *before, uint64_t address, struct last_writer *writer) {
    const struct allocation *allocation = allocation_or_block_at(address);
    if (!allocation || !allocation_is_on_device(allocation))
        return false;
    struct span byte = span_of(address, 1, false);
    LOCKED(LOCK_WRITERS);
    for (uint64_t i = write_count, start, end; i && write_count - i < REMEMBERED; i--) {
        const struct past_write *write = &writes[(i - 1) % REMEMBERED];
        if (write->work >= before->latest_work || !span_overlap(&write->span, &byte, &start, &end))
            continue;
        *writer = write->writer;
        return write->is_sure && write->writer.name && write->last_allocation >= allocation->serial;
    }
    return false;
}
