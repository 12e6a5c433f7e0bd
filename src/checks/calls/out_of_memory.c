#include "checks/calls/out_of_memory.h"

#include "channel/channel.h"
#include "checks/calls/failure.h"
#include "checks/calls/holders.h"
#include "checks/wording/wording.h"
#include "host/site.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

enum { MOST_HOLDERS = 3, MANY_ALLOCATIONS = 8 };

/* The thread's last allocation, if it failed. */
static _Thread_local struct {
    uint64_t cause; /* Its finding, or 0. */
    uint64_t line, size;
    bool is_error;
} last;

/* By line, under LOCK_LEDGER: errors after which the program allocated something else. */
static struct map fallbacks;

static bool is_like(const struct allocation *allocation, const void *data) {
    bool wants_pinned = *(const enum allocation_kind *)data == ALLOCATION_PINNED;
    if (wants_pinned || !allocation_is_on_device(allocation))
        return wants_pinned && allocation->kind == ALLOCATION_PINNED;
    const struct context *current = context_current();
    return !allocation->context || !current || allocation->context->device == current->device;
}

/* Returns the bytes that the process holds. */
static uint64_t describe_holders(struct finding *finding, const struct holders *holders) {
    uint64_t rest = 0, held = holders->idle_in_pools;
    for (size_t i = 0; i < holders->all.count; i++) {
        const struct holder *holder = &holders->all.items[i];
        held += holder->bytes;
        if (i >= MOST_HOLDERS)
            rest += holder->bytes;
        else
            finding_note(finding, "%s holds %s in %" PRIu64 " allocation%s",
                         finding_place(finding, "allocation", holder->site),
                         wording_amount(finding, holder->bytes), holder->count,
                         wording_plural(holder->count));
    }
    if (rest)
        finding_note(finding, "other lines hold %s", wording_amount(finding, rest));
    if (holders->idle_in_pools >= 1 << 20)
        finding_note(finding, "memory pools hold %s that they have not handed out",
                     wording_amount(finding, holders->idle_in_pools));
    return held;
}

static void suggest(struct call *call, struct finding *finding, const struct holders *holders,
                    uint64_t size, uint64_t total) {
    const struct holder *largest = holders->all.count ? &holders->all.items[0] : NULL;
    const char *release = SPELL(call, PHRASE_RELEASE);
    if ((int64_t)size < 0)
        finding_fix(finding,
                    "as a signed number the size is %" PRId64
                    ": compute it in 64 bits, so that it cannot overflow or go negative",
                    (int64_t)size);
    else if (total && size > total)
        finding_fix(finding, "that is more than the whole device: check the size, use a smaller "
                             "type, or work in pieces");
    else if (largest && largest->count >= MANY_ALLOCATIONS)
        finding_fix(finding, "reuse one buffer at %s, or release each after its last use, %s",
                    finding_place(finding, NULL, largest->site), release);
    else if (largest)
        finding_fix(finding, "first release what is no longer needed, %s, or work in pieces",
                    release);
    else
        finding_fix(finding, "ask for less, or stop the other programs that hold the memory");
}

void out_of_memory_report(struct call *call, enum allocation_kind kind, uint64_t size) {
    /* On the virtual GPU the limit may be the host's. */
    if (backend->explain_unsupported)
        backend->explain_unsupported(call, NULL);
    if (call->explained)
        return;
    struct finding *finding = wording_begin(call, FINDING_OUT_OF_MEMORY, "allocation");
    /* A program that got an exception, and ends well, has dealt with the failure. */
    if (traits_of_call(call)->raises_failures || site_is_in_library(call_site(call)))
        finding->severity = FINDING_ERROR_IF_PROGRAM_FAILS;
    last.cause = cause_of(finding);
    last.line = site_user_hash(call_site(call));
    last.size = size;
    last.is_error = finding->severity == FINDING_ERROR;
    finding_key(finding, "%" PRIx64, last.line);

    size_t available = 0, total = 0;
    const struct context *context = context_current();
    const char *asked = size ? wording_bytes(finding, size) : "more memory";
    if (kind != ALLOCATION_PINNED && context &&
        BACKEND(cuMemGetInfo_v2)(&available, &total) == CUDA_SUCCESS) {
        finding_title(finding, "%s asks for %s, but the device has only %s free",
                      wording_call(call), asked, wording_amount(finding, available));
        finding_note(finding, "%s has %s in all", backend_device_name(context->device),
                     wording_amount(finding, total));
    } else {
        finding_title(finding, "%s cannot get %s%s", wording_call(call), asked,
                      kind == ALLOCATION_PINNED ? " of pinned host memory" : "");
    }
    struct holders holders = holders_collect(is_like, &kind);
    uint64_t held = describe_holders(finding, &holders);
    if (total - available > held + total / 16)
        finding_note(finding, "contexts, modules and other programs hold %s",
                     wording_amount(finding, total - available - held));
    suggest(call, finding, &holders, size, total);
    VECTOR_FREE(&holders.all);
    call_report(call, finding);
}

static void withdraw(uint64_t line) {
    char key[24];
    snprintf(key, sizeof key, "%" PRIx64, line);
    channel_withdraw(FINDING_OUT_OF_MEMORY, key);
}

/* A program that made do with less, never used what it failed to get, and ends well, has recovered.
 */
static void withdraw_fallbacks(int status, void *unused) {
    (void)unused;
    PINNED;
    const struct context *context = context_latest();
    if (status || failure_has_used_null() || (context && context->failure_explained))
        return;
    lock_take(LOCK_LEDGER);
    struct map lines = fallbacks;
    fallbacks = (struct map){0};
    lock_release(LOCK_LEDGER);
    for (size_t i = 0; i < lines.capacity; i++)
        if (lines.slots[i].value)
            withdraw(lines.slots[i].key);
    map_free(&lines);
}

static void start(void) {
    on_exit(withdraw_fallbacks, NULL);
}

void out_of_memory_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

void out_of_memory_note_success(struct call *call, uint64_t size) {
    uint64_t cause = last.cause;
    last.cause = 0;
    /* A later test or cell does not undo an earlier one's failure. */
    if (!cause_stands(cause))
        return;
    bool gets_as_much = last.size && size >= last.size;
    if (gets_as_much || site_user_hash(call_site(call)) == last.line) {
        if (failure_note_recovery(cause))
            withdraw(last.line);
    } else if (last.is_error && last.size) {
        LOCKED(LOCK_LEDGER);
        map_put(&fallbacks, last.line, &fallbacks);
    }
}
