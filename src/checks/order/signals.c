#include "checks/order/signals.h"

#include "base/heap.h"
#include "profile/wait_value.h"

/* A value that streams have written. */
struct written_value {
    struct range_node node;
    uint64_t value;
    bool is_current; /* No other work has written there since. */
    uint32_t slot;
    uint64_t tick;
    struct clock *clock; /* Of all those writes. */
};

static struct range_tree values;
/* Work that may have signalled anywhere, and work that wrote what may be a flag. */
static struct clock *anywhere, *flags;

static struct written_value *value_of(struct range_node *node) {
    return RANGE_ITEM(node, struct written_value, node);
}

static struct written_value *value_at(uint64_t address) {
    struct written_value *found = value_of(range_at_or_before(&values, address));
    return found && found->node.start == address ? found : NULL;
}

bool signals_anywhere(const struct work *work) {
    return work->kind == WORK_SIGNAL || work->synchronizes || work->precision != SPANS_EXACT ||
           (work->kind == WORK_RECORD_EVENT && work->event.is_shared);
}

static bool writes_flag(const struct work *work) {
    for (size_t i = 0; i < work->spans.count; i++) {
        const struct span *span = &work->spans.items[i];
        if (span->is_atomic || (span->written && span->size <= SIGNALS_LARGEST_FLAG))
            return true;
    }
    return work->kind == WORK_WRITE_VALUE;
}

bool signals_may_be_sent_by(const struct work *work) {
    return signals_anywhere(work) || writes_flag(work);
}

bool signals_reach_host(const struct work *work) {
    return work->kind == WORK_SIGNAL || work->signals_host;
}

/* A kernel whose spans are exact has already run, after all that it waited for. */
bool signals_are_awaited_by(const struct work *work) {
    return work->kind == WORK_WAIT_FOR_VALUE || work->kind == WORK_WAIT_FOR_SIGNAL ||
           (work->synchronizes && work->precision != SPANS_EXACT);
}

static bool ends(const struct work *wait, uint64_t value) {
    return wait_value_is_met(wait->value.flags, wait->value.size, wait->value.value, value);
}

bool signals_were_met(const struct work *wait) {
    const struct written_value *written = value_at(wait->value.address);
    return written && written->is_current && ends(wait, written->value);
}

bool signals_may_meet(const struct work *wait, const struct work *writer) {
    return writer->kind != WORK_WRITE_VALUE || ends(wait, writer->value.value);
}

bool signals_satisfy(const struct work *work, const struct clock *seen) {
    if (work->kind != WORK_WAIT_FOR_VALUE || !signals_were_met(work))
        return false;
    const struct written_value *written = value_at(work->value.address);
    return written->tick > clock_get(seen, written->slot);
}

void signals_add_shared(struct clock **clock) {
    clock_join(clock, anywhere);
    clock_join(clock, flags);
}

/* A copy that reads a written value may be how the host polls it. */
static void meet_values(const struct span *span, struct clock **clock) {
    for (struct written_value *each = value_of(range_after(&values, span->address - 1));
         each && each->node.start < span_end(span);
         each = value_of(range_after(&values, each->node.start))) {
        if (span->written)
            each->is_current = false;
        else
            clock_join(clock, each->clock);
    }
}

void signals_acquire(const struct work *work, const struct clock *seen, struct clock **clock) {
    if (work->kind == WORK_WAIT_FOR_VALUE) {
        const struct written_value *written = value_at(work->value.address);
        if (written)
            clock_join(clock, written->clock);
        if (!signals_satisfy(work, seen))
            clock_join(clock, anywhere);
    } else if (work->kind == WORK_WAIT_FOR_SIGNAL || work->synchronizes ||
               (work->kind == WORK_WAIT_FOR_EVENT && work->event.is_shared)) {
        signals_add_shared(clock);
    }
    for (size_t i = 0; values.root && i < work->spans.count; i++)
        meet_values(&work->spans.items[i], clock);
}

static void add(struct clock **to, struct clock *clock, uint32_t slot, uint64_t tick) {
    clock_join(to, clock);
    clock_raise(to, slot, tick);
}

static void write_value(const struct work *work, struct clock *clock, uint32_t slot,
                        uint64_t tick) {
    struct written_value *written = value_at(work->value.address);
    if (!written) {
        written = HEAP_NEW(struct written_value);
        written->node.start = work->value.address;
        range_insert(&values, &written->node);
    }
    written->value = work->value.value;
    written->is_current = true;
    written->slot = slot;
    written->tick = tick;
    add(&written->clock, clock, slot, tick);
}

void signals_release(const struct work *work, struct clock *clock, uint32_t slot, uint64_t tick) {
    if (signals_anywhere(work))
        add(&anywhere, clock, slot, tick);
    else if (writes_flag(work))
        add(&flags, clock, slot, tick);
    if (work->kind == WORK_WRITE_VALUE)
        write_value(work, clock, slot, tick);
}

void signals_forget(void) {
    while (values.root) {
        struct written_value *written = value_of(values.root);
        range_remove(&values, &written->node);
        clock_free(&written->clock);
        free(written);
    }
    clock_free(&anywhere);
    clock_free(&flags);
}
