/* The record is an executor's memory with no bytes behind it. */
#include "driver/card/written.h"

#include "base/numbers.h"
#include "base/settings.h"
#include "checks/order/order.h"

#include <pthread.h>

static struct exec_memory *record;

struct written_mark {
    enum { MARK_UNWRITTEN, MARK_WRITTEN, MARK_COPIED } kind;
    uint64_t address, size, source;
    uint64_t last_serial; /* Of the allocations that it may concern. */
};

/* Marks that the record has yet to get, the oldest first. To make one takes a time that grows with
 * its size, and most are moot before anyone asks, since a kernel has run that was not replayed.
 * Under LOCK_LEDGER. */
static VECTOR(struct written_mark) marks;

static void make_marks(void) {
    for (size_t i = 0; i < marks.count; i++) {
        const struct written_mark *mark = &marks.items[i];
        if (mark->last_serial <= allocation_last_written_unseen())
            continue;
        if (mark->kind == MARK_COPIED)
            exec_memory_copy_written(record, mark->address, mark->source, mark->size);
        else if (mark->kind == MARK_WRITTEN)
            exec_memory_mark_written(record, mark->address, mark->size);
        else
            exec_memory_mark_unwritten(record, mark->address, mark->size);
    }
    marks.count = 0;
}

static void start(void) {
    record = exec_memory_create();
}

/* The allocation at the address, which then has a region; null if it is not followed. */
static const struct allocation *find_region(uint64_t address) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct allocation *whole = settings_get()->checks & CHECK_INIT ? allocation_at(address) : NULL;
    if (!whole || whole->freed_at || whole->kind != ALLOCATION_DEVICE)
        return NULL;
    pthread_once(&once, start);
    LOCKED(LOCK_LEDGER);
    if (!whole->has_written_record) {
        make_marks();
        exec_memory_add(record, whole->node.start, NULL, whole->size, 0);
    }
    whole->has_written_record = true;
    return whole;
}

/* The same, and the record is then up to date. */
static const struct allocation *follow(uint64_t address) {
    const struct allocation *whole = find_region(address);
    if (whole) {
        LOCKED(LOCK_LEDGER);
        make_marks();
    }
    return whole;
}

static void add_mark(struct written_mark mark) {
    enum { MOST_MARKS = 1024 };
    LOCKED(LOCK_LEDGER);
    if (marks.count == MOST_MARKS ||
        (marks.count && VECTOR_LAST(&marks).last_serial <= allocation_last_written_unseen()))
        make_marks();
    mark.last_serial = allocation_last_serial();
    VECTOR_PUSH(&marks, mark);
}

uint64_t written_find(uint64_t address, uint64_t end, bool written) {
    if (!follow(address))
        return written ? address : end;
    return exec_memory_find_written(record, address, end, written);
}

void written_mark_unwritten(uint64_t address, uint64_t size) {
    if (find_region(address))
        add_mark((struct written_mark){MARK_UNWRITTEN, address, .size = size});
}

void written_mark_written(uint64_t address, uint64_t size) {
    if (find_region(address))
        add_mark((struct written_mark){MARK_WRITTEN, address, .size = size});
}

static bool is_known(const struct allocation *owner) {
    return owner && !owner->freed_at && !allocation_may_be_written_unseen(owner);
}

void written_note_copy(const struct copy *copy) {
    const struct copy_side *to = &copy->to, *from = &copy->from;
    if (to->space == COPY_NOWHERE || !find_region(to->address))
        return;
    const struct allocation *source = from->space != COPY_NOWHERE && find_region(from->address)
                                          ? allocation_or_block_at(from->address)
                                          : NULL;
    bool moves_gaps = is_known(source) && !order_has_held_streams() &&
                      copy_extent(copy, from) <= source->node.start + source->size - from->address;
    for (uint64_t z = 0; z < copy->depth; z++)
        for (uint64_t y = 0; y < copy->height; y++)
            add_mark((struct written_mark){
                .kind = moves_gaps ? MARK_COPIED : MARK_WRITTEN,
                .address = to->address + z * to->slice_pitch + y * to->pitch,
                .size = copy->width,
                .source = from->address + z * from->slice_pitch + y * from->pitch});
}

/* The allocation itself, or each of its pool's blocks in turn. `previous` is null for the first. */
static const struct allocation *next_owner(const struct allocation *whole,
                                           const struct allocation *previous) {
    if (!whole->pooled)
        return previous ? NULL : whole;
    const struct allocation *block =
        allocation_block_after(previous ? previous->node.start : whole->node.start - 1);
    return block && block->node.start - whole->node.start < whole->size ? block : NULL;
}

/* Returns how many bytes they have. `to` may be null. */
static uint64_t copy_gaps(struct exec_memory *to, struct exec_memory *from,
                          const struct allocation *owner) {
    uint64_t end = owner->node.start + owner->size, count = 0;
    for (uint64_t at = owner->node.start;
         (at = exec_memory_find_written(from, at, end, false)) < end;) {
        uint64_t size = max_u64(exec_memory_find_written(from, at, end, true) - at, 1);
        if (to)
            exec_memory_mark_unwritten(to, at, size);
        count += size;
        at += size;
    }
    return count;
}

void written_lend(struct exec_memory *replayed, uint64_t address) {
    const struct allocation *whole = follow(address), *owner = NULL;
    while (whole && (owner = next_owner(whole, owner)))
        if (is_known(owner))
            copy_gaps(replayed, record, owner);
}

void written_take_back(struct exec_memory *replayed, uint64_t address, bool is_exact) {
    const struct allocation *whole = follow(address), *owner = NULL;
    while (whole && (owner = next_owner(whole, owner))) {
        if (!is_known(owner))
            continue;
        bool keeps_gaps =
            is_exact || copy_gaps(NULL, replayed, owner) == copy_gaps(NULL, record, owner);
        exec_memory_mark_written(record, owner->node.start, owner->size);
        if (keeps_gaps)
            copy_gaps(record, replayed, owner);
    }
}
