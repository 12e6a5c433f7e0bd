#include "checks/calls/leaks.h"

#include "base/settings.h"
#include "channel/deposits.h"
#include "checks/calls/holders.h"
#include "checks/wording/wording.h"
#include "host/site.h"

#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

static _Atomic pid_t watched_process; /* A forked child does not own what it inherits. */
static _Atomic int exit_status;

/* A pool keeps its memory on purpose, and without an adapter its blocks are unknown. */
static bool is_unseen_pool(const struct allocation *allocation) {
    return !allocation->pooled && traits_is_for_pool(allocation);
}

/* Given a context, only its allocations count. */
static bool is_leaked(const struct allocation *allocation, const void *context) {
    return (!context || allocation->context == context) && !cause_stands(allocation->misuse) &&
           !allocation->in_graph && allocation->kind != ALLOCATION_VARIABLE &&
           allocation->kind != ALLOCATION_MAPPED && allocation->kind != ALLOCATION_REGISTERED &&
           !site_is_in_library(allocation->allocated_at) && !is_unseen_pool(allocation);
}

static void report_holder(const struct holder *holder, const char *until) {
    const struct traits *traits = traits_of_allocation(holder->example);
    struct finding *finding =
        finding_create(FINDING_LEAK, traits->frees_by_reference ? FINDING_WARNING : FINDING_ERROR);
    finding_place(finding, "allocation", holder->site);
    finding->count = holder->count;
    finding_key(finding, "%" PRIx64, site_user_hash(holder->site));
    finding_title(finding, "%s of %s %s never freed", wording_bytes(finding, holder->bytes),
                  wording_memory_kind(holder->example), holder->bytes == 1 ? "was" : "were");
    finding_note(finding, "%" PRIu64 " allocation%s from this line %s still live %s", holder->count,
                 wording_plural(holder->count), holder->count == 1 ? "was" : "were", until);
    if (traits->frees_by_reference &&
        (holder->example->kind == ALLOCATION_BLOCK || !traits->frees_only_blocks))
        finding_fix(finding, "drop every reference to it once it is done with");
    else
        finding_fix(finding, "free it with %s", wording_free_call(holder->example));
    finding_send(finding);
}

static void report_leaks(const struct context *context, const char *until) {
    if (!watched_process || watched_process != getpid())
        return;
    PINNED;
    struct holders holders = holders_collect(is_leaked, context);
    if (exit_status != 0 && holders.all.count)
        channel_give_up("leaks",
                        "the program exited with an error, and may not have reached its frees");
    for (size_t i = 0; exit_status == 0 && i < holders.all.count; i++)
        report_holder(&holders.all.items[i], until);
    VECTOR_FREE(&holders.all);
}

void leaks_report_context(const struct context *context) {
    report_leaks(context, "when the context was destroyed");
}

/* Destructors run after the program's own exit handlers and static objects. */
__attribute__((destructor)) static void process_ends(void) {
    report_leaks(NULL, "when the program ended");
    deposits_set_pending(PENDING_LEAKS, false);
}

static void note_status(int status, void *unused) {
    (void)unused;
    exit_status = status;
}

static void start(void) {
    watched_process = getpid();
    deposits_set_pending(PENDING_LEAKS, true);
    on_exit(note_status, NULL);
}

void leaks_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (settings_get()->leaks)
        pthread_once(&once, start);
}
