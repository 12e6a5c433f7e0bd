#include "checks/order/host_race.h"

#include "base/checks.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "base/text.h"
#include "channel/channel.h"
#include "checks/order/lane.h"
#include "host/page_watch.h"
#include "ptx/uses.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGEST_FLAG = 16, /* What one store can write. */
    /* Each call protects every watch anew, so these two bound the cost. */
    MOST_WATCHES = 16,
    MOST_PROTECTIONS = 32,
};

/* Bytes that one piece of work has written. */
struct watch {
    struct order_span span;
    uint64_t first_page, pages_end;
    uint64_t allocation_serial;
    struct stream stream;
    struct footprint_work work;
    unsigned protections;
};

/* These change under the ledger's lock. The watches stay as they are while they are protected. */
static struct watch watches[MOST_WATCHES]; /* The oldest first. */
static atomic_size_t watch_count;
static atomic_bool is_protected;

static atomic_uint threads_in_calls;
static _Thread_local unsigned call_depth;

static void lift(void) {
    page_watch_lift();
    is_protected = false;
}

static void remove_watch(size_t index) {
    memmove(&watches[index], &watches[index + 1], (--watch_count - index) * sizeof *watches);
}

static bool is_due(const struct watch *watch) {
    const struct allocation *allocation = allocation_at(watch->span.address);
    return allocation && allocation->serial == watch->allocation_serial && !allocation->freed_at &&
           !lane_has_finished(&watch->stream, watch->work.tick);
}

static void protect(void) {
    if (is_protected)
        return;
    for (size_t i = watch_count; i--;)
        if (!is_due(&watches[i]) || watches[i].protections++ == MOST_PROTECTIONS)
            remove_watch(i);
    if (!watch_count)
        return;
    struct page_range ranges[MOST_WATCHES];
    for (size_t i = 0; i < watch_count; i++)
        ranges[i] = (struct page_range){watches[i].first_page, watches[i].pages_end};
    /* A thread that begins a call counts itself and then looks at the flag, so either we see it
     * here, or it waits for the lock and lifts the protection. */
    is_protected = true;
    is_protected =
        !threads_in_calls && !backend_has_queued_work() && page_watch_protect(ranges, watch_count);
}

void host_race_call_begins(void) {
    if (!backend_is_virtual() || call_depth++)
        return;
    threads_in_calls++;
    if (is_protected) {
        ledger_lock();
        lift();
        ledger_unlock();
    }
}

void host_race_call_ends(void) {
    if (!call_depth || --call_depth || --threads_in_calls || !watch_count)
        return;
    ledger_lock();
    protect();
    ledger_unlock();
}

void host_race_forget(void) {
    if (!watch_count)
        return;
    ledger_lock();
    lift();
    watch_count = 0;
    ledger_unlock();
}

void host_race_note_call(const struct call *call) {
    /* A wait that fails is not followed, though the work is over. */
    bool has_failed = call->result != CUDA_SUCCESS && call->result != CUDA_ERROR_NOT_READY;
    /* A card waits for its work before it gives up memory that the work may use. */
    if (has_failed || call->id == API_cuArrayDestroy || call->id == API_cuMipmappedArrayDestroy ||
        call->id == API_cuModuleUnload || call->id == API_cuLibraryUnload ||
        call->id == API_cuCtxSetLimit)
        host_race_forget();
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

static void add_watch(const struct stream *stream, const struct footprint_work *work,
                      const struct order_span *span, const struct allocation *allocation) {
    uint64_t page = (uint64_t)getpagesize(), end = span->address + span->size;
    uint64_t allocation_end = allocation->node.start + allocation->size;
    struct watch watch = {
        .span = *span,
        .first_page = round_up(span->address, page),
        .pages_end = end >= allocation_end ? round_up(allocation_end, page) : end - end % page,
        .allocation_serial = allocation->serial,
        .stream = *stream,
        .work = *work,
    };
    if (watch.first_page >= watch.pages_end)
        return;
    for (size_t i = watch_count; i--;)
        if (watches[i].first_page >= watch.first_page && watches[i].pages_end <= watch.pages_end)
            remove_watch(i);
    if (watch_count == MOST_WATCHES)
        remove_watch(0);
    watches[watch_count++] = watch;
}

/* A thread that polls a flag cannot be told from one that reads a result too early. */
static bool may_be_flag(const struct order_span *span) {
    if (!span->written || span->size > LARGEST_FLAG)
        return false;
    const struct allocation *allocation = allocation_at(span->address);
    return !allocation || allocation->kind == ALLOCATION_MAPPED ||
           !allocation_is_on_device(allocation);
}

void host_race_note_work(const struct stream *stream, const struct footprint_work *work,
                         const struct order_span *spans, size_t count) {
    if (!backend_is_virtual() || !call_depth)
        return;
    bool may_signal = !count; /* What it touches is unknown. */
    for (size_t i = 0; i < count && !may_signal; i++)
        may_signal = may_be_flag(&spans[i]);
    for (const struct order_span *span = spans; !may_signal && span < spans + count; span++) {
        const struct allocation *allocation = span->written ? allocation_at(span->address) : NULL;
        if (allocation && !allocation->freed_at && has_own_pages(allocation))
            add_watch(stream, work, span, allocation);
    }
    if (may_signal || (watch_count && work->is_launch && launches_block()))
        host_race_forget();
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
    ledger_lock();
    if (!kernel->signalling_known)
        kernel->can_signal = kernel_can_signal(module, function);
    kernel->signalling_known = true;
    if (kernel->can_signal)
        host_race_forget();
    ledger_unlock();
}

/* ---- Faults ---- */

/* The latest. */
static const struct watch *watch_at(uint64_t address) {
    for (size_t i = watch_count; i--;)
        if (address >= watches[i].first_page && address < watches[i].pages_end)
            return &watches[i];
    return NULL;
}

static struct finding *describe(const struct watch *watch, const struct page_touch *touch) {
    struct stream_race race = {.first = {&watch->stream, watch->work, true},
                               .second.work.site = touch->site,
                               .start = touch->address,
                               .name = watch->span.name};
    bool is_inside = touch->address - watch->span.address < watch->span.size;
    return is_inside ? stream_race_with_host(&race, host_access_verb(touch->access)) : NULL;
}

static void report_touch(const struct page_touch *touch) {
    ledger_lock();
    const struct watch *watch = watch_at(touch->address);
    struct finding *finding = watch ? describe(watch, touch) : NULL;
    /* Go on as if the missing wait were there, so that it makes one finding. */
    host_race_forget();
    ledger_unlock();
    if (finding)
        channel_send_finding(finding);
}

__attribute__((constructor)) static void start_watching(void) {
    if (settings_get()->profile && (settings_get()->checks & CHECK_RACE))
        page_watch_start(report_touch);
}
