#include "host/segfault.h"

#include "base/export.h"
#include "base/heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <ucontext.h>

enum { PAGE_FAULT_WRITE = 1 << 1, PAGE_FAULT_USER = 1 << 2 };

static _Atomic(const struct segfault_watcher *) watcher;

/* What the program believes is installed. A change fills the next slot and then points to it, so
 * that a handler on another thread never reads half of one. */
static struct sigaction actions[8];
static atomic_uint action_count;
static _Atomic(const struct sigaction *) program_action;

static void *next_function(_Atomic(void *) *cache, const char *name) {
    if (!*cache)
        *cache = dlsym(RTLD_NEXT, name);
    return *cache;
}

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    static _Atomic(void *) next;
    return ((__typeof__(&sigaction))next_function(&next, "sigaction"))(number, action, old);
}

static void handle(int number, siginfo_t *information, void *context);

/* Ours takes the program's mask and flags, so that its handler runs as it asked to. */
static void install(int flags_left_out) {
    struct sigaction ours = *program_action;
    ours.sa_sigaction = handle;
    ours.sa_flags = (ours.sa_flags | SA_SIGINFO) & ~(SA_RESETHAND | flags_left_out);
    real_sigaction(SIGSEGV, &ours, NULL);
}

static void set_program_action(const struct sigaction *action) {
    struct sigaction *slot = &actions[action_count++ % COUNT_OF(actions)];
    *slot = *action;
    program_action = slot;
    install(0);
}

static void pass_on(int number, siginfo_t *information, void *context) {
    struct sigaction action = *program_action;
    bool was_sent = information->si_code <= 0;
    if (action.sa_handler == SIG_IGN && was_sent)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        /* On return the instruction faults again, and the process dies there. */
        real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (was_sent)
            raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        set_program_action(&(struct sigaction){.sa_handler = SIG_DFL});
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, information, context);
    else
        action.sa_handler(number);
}

static struct segfault describe(const siginfo_t *information, const ucontext_t *context) {
    greg_t code = context->uc_mcontext.gregs[REG_ERR];
    return (struct segfault){.address = (uintptr_t)information->si_addr,
                             .instruction = context->uc_mcontext.gregs[REG_RIP],
                             .access = !(code & PAGE_FAULT_USER) ? SEGFAULT_UNKNOWN
                                       : code & PAGE_FAULT_WRITE ? SEGFAULT_WRITE
                                                                 : SEGFAULT_READ};
}

static void handle(int number, siginfo_t *information, void *context) {
    int saved = errno;
    bool is_mended = false;
    struct segfault fault = describe(information, context);
    if (information->si_code > 0 && watcher->is_ours(&fault)) {
        stack_t stack;
        if ((program_action->sa_flags & SA_ONSTACK) && sigaltstack(NULL, &stack) == 0 &&
            (stack.ss_flags & SS_ONSTACK)) {
            /* The program's signal stack may be too small: fault again on the thread's own. */
            install(SA_ONSTACK);
            errno = saved;
            return;
        }
        is_mended = watcher->examine(&fault);
        install(0);
    }
    errno = saved;
    if (!is_mended)
        pass_on(number, information, context);
}

void segfault_watch(const struct segfault_watcher *new_watcher) {
    struct sigaction present;
    real_sigaction(SIGSEGV, NULL, &present);
    actions[action_count++] = present;
    program_action = &actions[0];
    watcher = new_watcher;
    install(0);
}

bool segfault_is_watched(void) {
    struct sigaction present;
    return real_sigaction(SIGSEGV, NULL, &present) == 0 && present.sa_sigaction == handle;
}

const char *segfault_verb(const struct segfault *fault) {
    return fault->access == SEGFAULT_WRITE  ? "writes"
           : fault->access == SEGFAULT_READ ? "reads"
                                            : "touches";
}

/* ---- In place of the C library's ---- */

CUWHY_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    if (number != SIGSEGV || !watcher)
        return real_sigaction(number, action, old);
    struct sigaction before = *program_action;
    if (action)
        set_program_action(action);
    if (old)
        *old = before;
    return 0;
}

static sighandler_t set_handler(sighandler_t handler, int flags) {
    struct sigaction old;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &old);
    return old.sa_handler;
}

CUWHY_EXPORT sighandler_t signal(int number, sighandler_t handler) {
    static _Atomic(void *) next;
    if (number != SIGSEGV || !watcher)
        return ((__typeof__(&signal))next_function(&next, "signal"))(number, handler);
    return set_handler(handler, SA_RESTART);
}

/* What signal() compiles to in strict ISO C. */
CUWHY_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
    static _Atomic(void *) next;
    if (number != SIGSEGV || !watcher)
        return ((__typeof__(&signal))next_function(&next, "__sysv_signal"))(number, handler);
    return set_handler(handler, SA_RESETHAND | SA_NODEFER);
}
