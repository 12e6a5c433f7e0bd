#include "checks/order/host_race.h"

#include "base/numbers.h"
#include "base/settings.h"
#include "base/text.h"
#include "checks/order/doubts.h"
#include "checks/order/order.h"
#include "checks/order/signals.h"
#include "checks/order/steps.h"
#include "checks/order/stream_race.h"
#include "host/page_watch.h"
#include "ptx/uses.h"

#include <string.h>
#include <unistd.h>

enum {
    /* Each call protects every watch anew. That costs about as much as this many pages for each
     * range, and the budget is a few seconds between two waits. */
    RANGE_COST = 128,
    BUDGET = 1 << 27,
    /* Past so many pages, each touch doubles what is open, so that a scan traps only a few times.
     */
    FEW_OPEN_PAGES = 16,
};

/* Bytes that one piece of work has written, or read if its pages allow reads. */
struct page_watch {
    uint64_t start, end;
    struct page_range pages;
    uint64_t allocation_serial;
    struct history_author author; /* Its work is retained. */
    struct page_range open; /* Until the next call, for touches whose findings do not stand. */
};

/* These change under LOCK_ORDER. The watches stay as they are while they are protected. */
static struct page_watch watches[PAGE_WATCH_MOST_RANGES]; /* The oldest first. */
static atomic_size_t watch_count;
static atomic_bool is_protected;
static uint64_t spent;

/* The calls that threads are in, below those that have ever begun. */
static _Atomic uint64_t calls;
#define CALL_BEGUN (((uint64_t)1 << 32) + 1)

static void lift(void) {
    page_watch_lift();
    is_protected = false;
}

static void keep_watches(bool (*is_kept)(const struct page_watch *, const struct page_watch *),
                         const struct page_watch *other) {
    size_t kept = 0;
    for (size_t i = 0; i < watch_count; i++) {
        if (is_kept && is_kept(&watches[i], other))
            watches[kept++] = watches[i];
        else
            work_release(watches[i].author.work);
    }
    watch_count = kept;
}

static void forget(void) {
    lift();
    keep_watches(NULL, NULL);
    spent = 0;
}

static bool is_due(const struct page_watch *watch, const struct page_watch *unused) {
    (void)unused;
    const struct allocation *allocation = allocation_at(watch->start);
    return allocation && allocation->serial == watch->allocation_serial && !allocation->freed_at &&
           !host_has_seen(watch->author.slot, watch->author.tick);
}

struct page_ranges {
    struct page_range items[PAGE_WATCH_MOST_RANGES];
    size_t count;
};

static void add_range(struct page_ranges *ranges, uintptr_t start, uintptr_t end,
                      bool allows_reads) {
    if (start == end)
        return;
    bool continues = ranges->count && ranges->items[ranges->count - 1].end == start &&
                     ranges->items[ranges->count - 1].allows_reads == allows_reads;
    spent += (end - start) / (uint64_t)getpagesize() + (continues ? 0 : RANGE_COST);
    if (continues)
        ranges->items[ranges->count - 1].end = end;
    else if (ranges->count < PAGE_WATCH_MOST_RANGES)
        ranges->items[ranges->count++] = (struct page_range){start, end, allows_reads};
}

/* False if the budget is spent. */
static bool protect(uint64_t calls_then, bool closes_all) {
    LOCKED(LOCK_ORDER);
    if (is_protected || doubts_have_signals())
        return true;
    keep_watches(is_due, NULL);
    static struct page_ranges ranges; /* A signal handler's stack may be small. */
    ranges.count = 0;
    for (struct page_watch *watch = watches; watch < watches + watch_count; watch++) {
        if (closes_all)
            watch->open = (struct page_range){0};
        add_range(&ranges, watch->pages.start,
                  watch->open.end ? watch->open.start : watch->pages.end,
                  watch->pages.allows_reads);
        if (watch->open.end)
            add_range(&ranges, watch->open.end, watch->pages.end, watch->pages.allows_reads);
    }
    if (!watch_count || spent > BUDGET) {
        bool was_empty = !watch_count;
        forget();
        return was_empty;
    }
    /* A thread that begins a call counts itself and then looks at the flag, so either we see it
     * here, or it waits for the lock and lifts the protection. */
    is_protected = true;
    is_protected = calls == calls_then && page_watch_protect(ranges.items, ranges.count);
    return true;
}

static void protect_if_idle(uint64_t calls_then, bool closes_all) {
    if ((uint32_t)calls_then || !watch_count || !backend->is_idle())
        return;
    PINNED;
    if (!protect(calls_then, closes_all))
        channel_give_up("race", "watching the host's accesses to unfinished results took too long");
}

void host_race_call_begins(void) {
    if (!backend->is_idle)
        return;
    calls += CALL_BEGUN;
    if (is_protected) {
        LOCKED(LOCK_ORDER);
        lift();
    }
}

void host_race_call_ends(void) {
    if (backend->is_idle)
        protect_if_idle(--calls, true);
}

void host_race_forget(void) {
    if (!watch_count)
        return;
    LOCKED(LOCK_ORDER);
    forget();
}

/* ---- What is watched ---- */

/* The virtual GPU gives each of these pages of its own. Registered memory has the program's. */
static bool has_own_pages(const struct allocation *allocation) {
    return allocation->kind == ALLOCATION_MANAGED || allocation->kind == ALLOCATION_PINNED ||
           (allocation->kind == ALLOCATION_VARIABLE && allocation->host_reaches);
}

static bool launches_block(void) {
    const char *value = getenv("CUDA_LAUNCH_BLOCKING");
    return value && *value && !string_equals(value, "0");
}

static bool outlasts(const struct page_watch *watch, const struct page_watch *added) {
    bool makes_room = watch == watches && watch_count == PAGE_WATCH_MOST_RANGES;
    return !makes_room &&
           (watch->pages.start < added->pages.start || watch->pages.end > added->pages.end ||
            added->pages.allows_reads > watch->pages.allows_reads);
}

static void add_watch(const struct history_author *author, uint64_t start, uint64_t end,
                      const struct allocation *allocation, bool is_read) {
    uint64_t page = (uint64_t)getpagesize();
    uint64_t allocation_end = allocation->node.start + allocation->size;
    struct page_watch watch = {
        start,
        end,
        {round_up(start, page),
         end >= allocation_end ? round_up(allocation_end, page) : end - end % page, is_read},
        allocation->serial,
        *author,
        {0}};
    if (watch.pages.start >= watch.pages.end)
        return;
    keep_watches(outlasts, &watch);
    work_retain(author->work);
    watches[watch_count++] = watch;
}

/* A thread that polls a flag cannot be told from one that reads a result too early. */
static bool may_be_flag(const struct span *span, const struct allocation *allocation) {
    return span->size <= SIGNALS_LARGEST_FLAG && span->count == 1 &&
           (!allocation || allocation->kind == ALLOCATION_MAPPED ||
            !allocation_is_on_device(allocation));
}

void host_race_note_work(const struct history_author *author) {
    const struct work *work = author->work;
    if (!backend->is_idle)
        return;
    bool may_signal = work->precision != SPANS_EXACT;
    for (size_t i = 0; i < work->spans.count && !may_signal; i++) {
        const struct span *span = &work->spans.items[i];
        if (span->is_atomic)
            continue;
        const struct allocation *allocation = allocation_at(span->address);
        may_signal = span->written && may_be_flag(span, allocation);
        if (!allocation || allocation->freed_at || !has_own_pages(allocation) || span->mask)
            continue;
        uint64_t runs = span->size < (uint64_t)getpagesize() ? 1 : span->count;
        for (uint64_t run = runs - min_u64(runs, PAGE_WATCH_MOST_RANGES); run < runs; run++) {
            uint64_t start = span->address + run * span->stride;
            add_watch(author, start, start + span->size, allocation, !span->written);
        }
    }
    if (watch_count && (may_signal || (work->kind == WORK_LAUNCH && launches_block())))
        forget();
}

static bool can_signal(const struct ptx_mnemonic *mnemonic) {
    switch (mnemonic->opcode) {
    case PTX_OP_FENCE:
    case PTX_OP_MEMBAR:
        return true;
    case PTX_OP_ATOM:
    case PTX_OP_RED:
        return mnemonic->space != PTX_SHARED;
    case PTX_OP_ST:
        return mnemonic->space != PTX_SHARED &&
               (ptx_has(mnemonic, "volatile") || ptx_has(mnemonic, "relaxed") ||
                ptx_has(mnemonic, "release") || ptx_has(mnemonic, "wt"));
    default:
        return false;
    }
}

static bool kernel_can_signal(const struct ptx_module *module, const struct ptx_function *kernel) {
    struct arena arena = {0};
    struct ptx_uses uses = ptx_uses_of(&arena, module, kernel);
    bool found = false;
    for (uint32_t i = 0; i < uses.function_count; i++)
        for (uint32_t j = 0; j < uses.functions[i]->instruction_count && !found; j++)
            found = can_signal(uses.functions[i]->instructions[j].mnemonic);
    arena_free(&arena);
    return found;
}

void host_race_note_kernel(struct kernel *kernel, const struct ptx_module *module,
                           const struct ptx_function *function) {
    if (!watch_count)
        return;
    if (kernel->signalling == SIGNALLING_UNKNOWN)
        kernel->signalling = kernel_can_signal(module, function) ? MAY_SIGNAL : NEVER_SIGNALS;
    if (kernel->signalling == MAY_SIGNAL)
        host_race_forget();
}

/* ---- Touches ---- */

static void open_page(struct page_watch *watch, uintptr_t address) {
    uintptr_t page = (uintptr_t)getpagesize(), start = address - address % page;
    struct page_range *open = &watch->open;
    uintptr_t size = open->end - open->start, ahead = size < FEW_OPEN_PAGES * page ? 0 : size;
    if (start < watch->pages.start || start >= watch->pages.end)
        return;
    if (!size)
        *open = (struct page_range){start, start + page, false};
    else if (start < open->start)
        open->start = start - min_u64(ahead, start - watch->pages.start);
    else if (start >= open->end)
        open->end = min_u64(start + page + ahead, watch->pages.end);
}

/* Opens the address's page. Gives the latest work that the touch conflicts with, retained; or null.
 */
static struct work *note_touch(const struct page_touch *touch, bool *is_read) {
    uint64_t address = touch->address;
    LOCKED(LOCK_ORDER);
    lift();
    for (size_t i = 0; i < watch_count; i++)
        open_page(&watches[i], address);
    for (size_t i = watch_count; i--;) {
        *is_read = watches[i].pages.allows_reads;
        if (address >= watches[i].start && address < watches[i].end &&
            (!*is_read || touch->access == HOST_WRITES))
            return work_retain(watches[i].author.work);
    }
    return NULL;
}

static void report_touch(const struct page_touch *touch) {
    PINNED;
    bool is_read = false;
    struct work *work = note_touch(touch, &is_read);
    /* Go on as if the missing wait were there, so that it makes one finding. */
    if (work && stream_race_report_host(work, is_read, touch->address,
                                        host_access_verb(touch->access), touch->site))
        host_race_forget();
    else
        protect_if_idle(calls, false);
    work_release(work);
}

__attribute__((constructor)) static void start_watching(void) {
    if (settings_get()->profile && order_wants_spans())
        page_watch_start(report_touch);
}
