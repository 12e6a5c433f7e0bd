#include "checks/calls/out_of_memory.h"

#include "channel/channel.h"
#include "checks/calls/failure.h"
#include "checks/calls/shortage.h"
#include "checks/calls/survivals.h"
#include "checks/wording/wording.h"
#include "host/site.h"
#include "ledger/allocator.h"
#include "ledger/notes.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

/* The thread's last allocation, if it failed. */
static _Thread_local struct {
    uint64_t cause; /* Its finding, or 0. */
    uint64_t line, size;
    bool is_error;
} last;

/* By line, under LOCK_LEDGER: errors after which the program allocated something else. */
static struct map fallbacks;

void out_of_memory_report(struct call *call, enum allocation_kind kind, uint64_t size) {
    /* On the virtual GPU the limit may be the host's. */
    if (backend->explain_unsupported)
        backend->explain_unsupported(call, NULL);
    if (call->explained)
        return;
    /* That allocator tries again, and says when it gives up. */
    call->explained = allocator_made_call(call_site(call)) ||
                      (traits_of_call(call)->explains_full_pool && notes_have_adapter());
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
    survivals_note_shortage(last.line);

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
    shortage_explain(finding, &(struct shortage){.size = size,
                                                 .total = total,
                                                 .taken = total - available,
                                                 .available = available,
                                                 .is_pinned = kind == ALLOCATION_PINNED,
                                                 .device = context ? context->device : -1,
                                                 .framework = call_framework(call),
                                                 .from_runtime = call_is_from_runtime(call)});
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
