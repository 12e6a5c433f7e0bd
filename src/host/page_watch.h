/* Learning that the host's own code touches certain pages, without harm to the program.
 *
 * Watched pages are protected. An instruction that touches one is trapped, whatever signals its
 * thread blocks, and a call of the C library's that hands one to the kernel is seen by its
 * replacement. Either way the access succeeds, the whole watch ends, and the callback is told. A
 * raw system call on a watched page fails with EFAULT.
 *
 * All of this is thread-safe. Any lock may be held, except where noted. */
#pragma once

#include "base/finding.h"
#include "host/segfault.h"

#include <stdatomic.h>
#include <stddef.h>
#include <sys/uio.h>

struct page_touch {
    uintptr_t address; /* The first watched byte that was touched. */
    enum host_access access;
    const struct site *site;
};

/* Runs on the thread that touched the page, with no lock held, and possibly in a signal handler.
 * Other threads may have begun a new watch since. */
typedef void page_watch_callback(const struct page_touch *touch);

/* Call once, from a constructor, since threads may block signals before they use CUDA. */
void page_watch_start(page_watch_callback *callback);

/* Says that pages in this range may come to be watched. I/O on other memory costs one relaxed load.
 */
void page_watch_admit(uintptr_t start, size_t size);

/* Whole pages of admitted memory, readable and writable until they are watched. */
struct page_range {
    uintptr_t start, end;
    bool allows_reads; /* Only writes are trapped. */
};

enum { PAGE_WATCH_MOST_RANGES = 256 };

/* Begins a watch of these ranges, in place of any other. They may overlap, and must stay mapped
 * until it ends. A range that some thread's I/O is using is left out. False if nothing is watched,
 * as when a raw system call has replaced our signal handler. */
bool page_watch_protect(const struct page_range *ranges, size_t count);
/* Ends the watch. With none, this is one load. */
void page_watch_lift(void);

/* ---- For the replacements of the C library's I/O ---- */

/* The admitted addresses: two halves, the first and the last plus one, in units of 1 GiB. */
extern _Atomic uint64_t page_watch_admitted;
enum { PAGE_WATCH_UNIT_BITS = 30 };

static inline bool page_watch_may_cover(const void *buffer, size_t size) {
    uint64_t admitted = atomic_load_explicit(&page_watch_admitted, memory_order_relaxed);
    return (uintptr_t)buffer >> PAGE_WATCH_UNIT_BITS < (uint32_t)admitted &&
           ((uintptr_t)buffer + size) >> PAGE_WATCH_UNIT_BITS >= admitted >> 32;
}

/* Buffers that the kernel is about to read or write. */
struct page_transfer {
    struct page_range *slot; /* Keeps new watches off the buffers; may be null. */
    bool was_watched;
};

/* Makes the buffers accessible until page_transfer_end(). None of the three changes errno. */
struct page_transfer page_transfer_begin(const struct iovec *buffers, size_t count);
void page_transfer_end(const struct page_transfer *transfer);
/* Tells the callback if the first `size` bytes of the buffers, which the call has moved, include
 * one that was watched both before and after. A call that blocks may outlast a watch, or see one
 * begin when its bytes have already gone, and neither shows a mistake. */
void page_transfer_report(const struct page_transfer *transfer, const struct iovec *buffers,
                          size_t count, size_t size, enum host_access access);
