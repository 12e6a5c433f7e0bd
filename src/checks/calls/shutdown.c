#include "checks/calls/shutdown.h"

#include "base/text.h"
#include "checks/wording/traits.h"
#include "host/site.h"
#include "ledger/cause.h"
#include "ledger/runtime_call.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static _Atomic pid_t exiting_thread;
static atomic_bool had_failed;

static void shut_down(int status, void *unused) {
    (void)unused;
    had_failed = status != 0;
    exiting_thread = gettid();
}

static void start(void) {
    on_exit(shut_down, NULL);
}

static void report(const char *name, const struct site *site) {
    static cause_mark reported;
    /* The process's end releases everything anyway, so this matters only to who checks it. */
    bool only_releases = strstr(name, "Free") || strstr(name, "Destroy") ||
                         strstr(name, "Unregister") || strstr(name, "Device") ||
                         strstr(name, "Synchronize");
    struct finding *finding =
        finding_create(FINDING_CONTEXT, only_releases ? FINDING_ONLY_IF_PROGRAM_FAILS
                                                      : FINDING_ERROR_IF_PROGRAM_FAILS);
    if (!cause_claim(&reported, finding)) {
        finding_free(finding);
        return;
    }
    finding_place(finding, "call", site);
    finding_title(finding, "%s is called as the program exits, after the runtime has shut down",
                  name);
    finding_note(finding,
                 "an object that was constructed before the first CUDA call, as a global is, "
                 "has its destructor run after the runtime's own; so does such an exit handler");
    finding_note(finding, "the program saw cudaErrorCudartUnloading from %s", name);
    finding_fix(finding,
                "do this before main returns, or make the object a local variable of main");
    finding_send(finding);
}

bool shutdown_refuses_call(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (!exiting_thread)
        return false;
    const struct site *site = site_here();
    if (!had_failed && exiting_thread == gettid() &&
        !traits_of(site_framework(site))->hides_calls && !site_is_installed_caller(site))
        report(runtime_call_name(), site);
    runtime_call_explained();
    return true;
}
