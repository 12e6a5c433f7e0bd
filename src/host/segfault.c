#include "host/segfault.h"

#include "base/heap.h"
#include "host/libc.h"
#include "host/processor.h"
#include "host/signal_mask.h"

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { SPARE_STACK_SIZE = 1 << 20 };

static _Atomic(const struct segfault_watcher *) watchers[SEGFAULT_ROLE_COUNT];

/* What the program believes is installed. A change fills the next slot and then points to it, so
 * that a handler on another thread never reads half of one. */
static struct sigaction actions[8];
static atomic_uint action_count;
static _Atomic(const struct sigaction *) program_action;

static void handle(int number, siginfo_t *information, void *context);

/* Ours takes the program's mask and flags, so that its handler runs as it asked to. */
static void set_program_action(const struct sigaction *action) {
    struct sigaction *slot = &actions[action_count++ % COUNT_OF(actions)], ours = *action;
    *slot = *action;
    program_action = slot;
    ours.sa_sigaction = handle;
    ours.sa_flags = (ours.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
    signal_mask_for_kernel(&action->sa_mask, &ours.sa_mask);
    LIBC(sigaction)(SIGSEGV, &ours, NULL);
}

/* A signal that was sent must wait until the program unblocks it, or takes it with sigwait. */
static void leave_pending(const siginfo_t *information, ucontext_t *context) {
    sigaddset(&context->uc_sigmask, SIGSEGV);
    LIBC(pthread_sigmask)(SIG_BLOCK, &context->uc_sigmask, NULL);
    if (information->si_code == SI_TKILL)
        raise(SIGSEGV);
    else
        kill(getpid(), SIGSEGV);
}

static void pass_on(int number, siginfo_t *information, ucontext_t *context) {
    struct sigaction action = *program_action;
    bool was_sent = information->si_code <= 0;
    bool is_blocked = signal_mask_hides_segfault(&context->uc_sigmask);
    if (was_sent && is_blocked) {
        leave_pending(information, context);
        return;
    }
    if (was_sent && action.sa_handler == SIG_IGN)
        return;
    if (is_blocked || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        /* On return the instruction faults again, and the process dies there. */
        LIBC(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (was_sent)
            raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        set_program_action(&(struct sigaction){.sa_handler = SIG_DFL});
    signal_mask_adopt_thread();
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, information, context);
    else
        action.sa_handler(number);
}

struct examination {
    const struct segfault_watcher *watcher;
    const struct segfault *fault;
    bool is_mended;
};

static void examine(void *data) {
    struct examination *examination = data;
    examination->is_mended = examination->watcher->examine(examination->fault);
}

static bool is_on_signal_stack(const ucontext_t *context, uintptr_t address) {
    return address - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size;
}

/* The program's signal stack may be too small, so this uses the free part of the stack that was
 * interrupted, or else a new one. Another signal would overwrite our frames on the signal stack,
 * and so must wait. SIGTRAP is for a debugger. */
static void examine_on_larger_stack(struct examination *examination, const ucontext_t *context) {
    sigset_t others, before;
    sigfillset(&others);
    sigdelset(&others, SIGTRAP);
    LIBC(pthread_sigmask)(SIG_BLOCK, &others, &before);
    uintptr_t top = processor_free_stack_top(context);
    char *spare = is_on_signal_stack(context, top)
                      ? mmap(NULL, SPARE_STACK_SIZE, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)
                      : NULL;
    if (spare == MAP_FAILED)
        examine(examination);
    else
        processor_call_on_stack(examination, examine,
                                spare ? (uintptr_t)spare + SPARE_STACK_SIZE : top);
    if (spare && spare != MAP_FAILED)
        munmap(spare, SPARE_STACK_SIZE);
    LIBC(pthread_sigmask)(SIG_SETMASK, &before, NULL);
}

/* True if the access is to be tried again. */
static bool ask(const struct segfault_watcher *watcher, const struct segfault *fault,
                const ucontext_t *context) {
    struct examination examination = {watcher, fault, false};
    if (!watcher || !watcher->is_ours(fault))
        return false;
    if (is_on_signal_stack(context, (uintptr_t)__builtin_frame_address(0)))
        examine_on_larger_stack(&examination, context);
    else
        examine(&examination);
    return examination.is_mended;
}

static void handle(int number, siginfo_t *information, void *context) {
    int saved = errno;
    bool retries = false;
    struct segfault fault = processor_describe_fault(information, context);
    for (size_t i = 0; information->si_code > 0 && !retries && i < SEGFAULT_ROLE_COUNT; i++)
        retries = ask(watchers[i], &fault, context);
    errno = saved;
    if (!retries)
        pass_on(number, information, context);
}

void segfault_watch(enum segfault_role role, const struct segfault_watcher *watcher) {
    watchers[role] = watcher;
    struct sigaction present;
    if (!program_action && LIBC(sigaction)(SIGSEGV, NULL, &present) == 0)
        set_program_action(&present);
}

bool segfault_is_watched(void) {
    struct sigaction present;
    return LIBC(sigaction)(SIGSEGV, NULL, &present) == 0 && present.sa_sigaction == handle;
}

bool segfault_exchange_action(const struct sigaction *action, struct sigaction *old) {
    if (!program_action)
        return false;
    struct sigaction before = *program_action;
    if (action)
        set_program_action(action);
    if (old)
        *old = before;
    return true;
}

const char *host_access_verb(enum host_access access) {
    return access == HOST_WRITES ? "writes" : access == HOST_READS ? "reads" : "touches";
}
