#include "host/page_watch.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "host/lock.h"
#include "host/rebind.h"
#include "host/signal_mask.h"
#include "host/site.h"

#include <errno.h>
#include <sys/mman.h>

_Atomic uint64_t page_watch_admitted;

static page_watch_callback *callback;

/* These change under LOCK_WATCHED_PAGES. */
static struct page_range watched[PAGE_WATCH_MOST_RANGES];
static atomic_size_t watched_count;
static _Atomic uint64_t lift_count;
/* The buffers of I/O in progress. A free slot is empty. A thread that is cancelled in its call
 * leaves its slot taken, which only keeps those pages unwatched. */
static struct page_range transfers[256];
static size_t transfer_limit; /* No later slot has been used. */

static bool overlap(struct page_range a, struct page_range b) {
    return max_u64(a.start, b.start) < min_u64(a.end, b.end);
}

static bool set_protection(struct page_range range, int protection) {
    return mprotect((void *)range.start, range.end - range.start, protection) == 0;
}

/* Gives access to the watched ranges that overlap this one, and says whether there are any. */
static bool open_ranges(struct page_range wanted) {
    bool found = false;
    for (size_t i = 0; i < watched_count; i++)
        if (overlap(watched[i], wanted))
            found |= set_protection(watched[i], PROT_READ | PROT_WRITE);
    return found;
}

static void lift(void) {
    if (!watched_count)
        return;
    open_ranges((struct page_range){0, UINTPTR_MAX, false});
    lift_count++;
    watched_count = 0;
}

/* If any byte of the range is watched, ends the watch and gives the first such byte; otherwise 0.
 */
static uintptr_t lift_if_watched(struct page_range touched) {
    LOCKED(LOCK_WATCHED_PAGES);
    uintptr_t first = UINTPTR_MAX;
    for (size_t i = 0; i < watched_count; i++)
        if (overlap(watched[i], touched))
            first = min_u64(first, max_u64(watched[i].start, touched.start));
    if (first == UINTPTR_MAX)
        return 0;
    lift();
    return first;
}

static bool is_in_transfer(struct page_range range) {
    for (size_t i = 0; i < transfer_limit; i++)
        if (overlap(transfers[i], range))
            return true;
    return false;
}

bool page_watch_protect(const struct page_range *ranges, size_t count) {
    assert(count <= PAGE_WATCH_MOST_RANGES);
    bool can_trap = callback && count && segfault_is_watched();
    LOCKED(LOCK_WATCHED_PAGES);
    lift();
    /* Where ranges overlap, the stricter comes last. */
    for (size_t turn = 0; can_trap && turn < 2 * count; turn++) {
        size_t i = turn % count;
        if (ranges[i].allows_reads != (turn < count) || is_in_transfer(ranges[i]))
            continue;
        /* Listed first, for a signal handler that interrupts this loop. */
        watched[watched_count] = ranges[i];
        watched_count++;
        set_protection(ranges[i], ranges[i].allows_reads ? PROT_READ : PROT_NONE);
    }
    return watched_count;
}

void page_watch_lift(void) {
    if (!watched_count)
        return;
    LOCKED(LOCK_WATCHED_PAGES);
    lift();
}

void page_watch_admit(uintptr_t start, size_t size) {
    LOCKED(LOCK_WATCHED_PAGES);
    uint64_t before = page_watch_admitted, first = start >> PAGE_WATCH_UNIT_BITS;
    uint64_t end = max_u64(((start + size) >> PAGE_WATCH_UNIT_BITS) + 1, (uint32_t)before);
    if (callback)
        page_watch_admitted = (before ? min_u64(first, before >> 32) : first) << 32 | end;
}

/* ---- Instructions ---- */

/* The value of `lift_count` when this thread last tried an access again. */
static _Thread_local uint64_t retried_after;

/* The thread may fault, and another lift the watch, before the handler runs. So a fault on a page
 * that is not watched is tried again once for each lift. */
static bool may_be_watched(const struct segfault *fault) {
    return page_watch_may_cover((void *)fault->address, 1) &&
           (watched_count || retried_after != lift_count);
}

static bool resolve(const struct segfault *fault) {
    struct page_range byte = {fault->address, fault->address + 1, false};
    /* The program's signal handler has interrupted this file. */
    if (lock_is_held(LOCK_WATCHED_PAGES) && open_ranges(byte))
        return true;
    if (!lock_is_held(LOCK_WATCHED_PAGES) && lift_if_watched(byte)) {
        if (!lock_any_held())
            callback(&(struct page_touch){fault->address, fault->access,
                                          site_interrupted(fault->instruction)});
        return true;
    }
    uint64_t lifts = lift_count, before = retried_after;
    retried_after = lifts;
    return lifts != before;
}

void page_watch_start(page_watch_callback *new_callback) {
    static const struct segfault_watcher watcher = {may_be_watched, resolve};
    callback = new_callback;
    rebind_start();
    signal_mask_start();
    segfault_watch(SEGFAULT_WATCHES_PAGES, &watcher);
}

/* ---- The C library's I/O ---- */

static struct page_range range_of(const struct iovec *buffer, size_t most) {
    uintptr_t start = (uintptr_t)buffer->iov_base;
    return (struct page_range){start, start + min_u64(min_u64(buffer->iov_len, most), ~start),
                               false};
}

static struct page_range *take_slot(struct page_range range) {
    size_t index = 0;
    while (index < transfer_limit && transfers[index].end)
        index++;
    if (index == COUNT_OF(transfers))
        return NULL;
    transfer_limit = max_u64(transfer_limit, index + 1);
    transfers[index] = range;
    return &transfers[index];
}

struct page_transfer page_transfer_begin(const struct iovec *buffers, size_t count) {
    struct page_range all = {UINTPTR_MAX, 0, false};
    for (size_t i = 0; i < count; i++) {
        struct page_range range = range_of(&buffers[i], SIZE_MAX);
        if (page_watch_may_cover(buffers[i].iov_base, range.end - range.start))
            all = (struct page_range){min_u64(all.start, range.start), max_u64(all.end, range.end),
                                      false};
    }
    struct page_transfer transfer = {0};
    int saved = errno;
    if (lock_is_held(LOCK_WATCHED_PAGES)) {
        open_ranges(all);
    } else if (all.end) {
        LOCKED(LOCK_WATCHED_PAGES);
        transfer = (struct page_transfer){take_slot(all), open_ranges(all)};
    }
    errno = saved;
    return transfer;
}

void page_transfer_end(const struct page_transfer *transfer) {
    if (!transfer->slot)
        return;
    LOCKED(LOCK_WATCHED_PAGES);
    *transfer->slot = (struct page_range){0};
}

void page_transfer_report(const struct page_transfer *transfer, const struct iovec *buffers,
                          size_t count, size_t size, enum host_access access) {
    int saved = errno;
    for (size_t i = 0; transfer->was_watched && i < count && !lock_any_held(); i++) {
        struct page_range moved = range_of(&buffers[i], size);
        uintptr_t address = lift_if_watched(moved);
        if (address)
            callback(&(struct page_touch){address, access, site_here()});
        size -= moved.end - moved.start;
    }
    errno = saved;
}
