/* Handlers and masks, so that our handler of SIGSEGV stays first and can always run. */
#include "host/replacements/replacements.h"

#include "base/heap.h"
#include "host/segfault.h"
#include "host/signal_mask.h"

#include <errno.h>
#include <stdlib.h>

/* ---- Handlers ---- */

CUWHY_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    if (number == SIGSEGV && segfault_exchange_action(action, old))
        return 0;
    struct sigaction translated;
    if (action) {
        translated = *action;
        signal_mask_for_kernel(&action->sa_mask, &translated.sa_mask);
    }
    int result = LIBC(sigaction)(number, action ? &translated : NULL, old);
    if (result == 0 && old)
        signal_mask_for_program(&old->sa_mask);
    return result;
}

static sighandler_t set_handler(__typeof__(&signal) original, int number, sighandler_t handler,
                                int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    return number == SIGSEGV && segfault_exchange_action(&action, &old) ? old.sa_handler
                                                                        : original(number, handler);
}

CUWHY_EXPORT sighandler_t signal(int number, sighandler_t handler) {
    return set_handler(LIBC(signal), number, handler, SA_RESTART);
}

/* What signal() compiles to in strict ISO C. */
CUWHY_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return set_handler(LIBC(__sysv_signal), number, handler, SA_RESETHAND | SA_NODEFER);
}

/* ---- The thread's mask ---- */

CUWHY_EXPORT int pthread_sigmask(int how, const sigset_t *mask, sigset_t *old) {
    return signal_mask_change(how, mask, old);
}

CUWHY_EXPORT int sigprocmask(int how, const sigset_t *mask, sigset_t *old) {
    int error = signal_mask_change(how, mask, old);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static int change_one(int how, int number) {
    sigset_t mask;
    sigemptyset(&mask);
    return sigaddset(&mask, number) ? -1 : sigprocmask(how, &mask, NULL);
}

CUWHY_EXPORT int sighold(int number) {
    return change_one(SIG_BLOCK, number);
}

CUWHY_EXPORT int sigrelse(int number) {
    return change_one(SIG_UNBLOCK, number);
}

/* BSD's masks have a bit for each of the first 32 signals. */
static int change_bits(int how, int bits) {
    union {
        sigset_t mask;
        int bits;
    } given = {0}, old = {0};
    given.bits = bits;
    return sigprocmask(how, &given.mask, &old.mask) ? -1 : old.bits;
}

CUWHY_EXPORT int sigblock(int bits) {
    return change_bits(SIG_BLOCK, bits);
}

CUWHY_EXPORT int sigsetmask(int bits) {
    return change_bits(SIG_SETMASK, bits);
}

/* ---- Masks that are given to other calls ---- */

#define TAKES_MASK(name, parameters, arguments)           \
    CUWHY_EXPORT int name parameters {                    \
        sigset_t translated;                              \
        mask = signal_mask_for_kernel(mask, &translated); \
        return LIBC(name) arguments;                      \
    }

/* clang-format off */
TAKES_MASK(sigsuspend, (const sigset_t *mask), (mask))
TAKES_MASK(ppoll,
           (struct pollfd *files, nfds_t count, const struct timespec *timeout,
            const sigset_t *mask),
           (files, count, timeout, mask))
TAKES_MASK(__ppoll_chk,
           (struct pollfd *files, nfds_t count, const struct timespec *timeout,
            const sigset_t *mask, size_t room),
           (files, count, timeout, mask, room))
TAKES_MASK(pselect,
           (int count, fd_set *reads, fd_set *writes, fd_set *exceptions,
            const struct timespec *timeout, const sigset_t *mask),
           (count, reads, writes, exceptions, timeout, mask))
TAKES_MASK(epoll_pwait,
           (int file, struct epoll_event *events, int count, int timeout, const sigset_t *mask),
           (file, events, count, timeout, mask))
TAKES_MASK(pthread_attr_setsigmask_np, (pthread_attr_t *attributes, const sigset_t *mask),
           (attributes, mask))
TAKES_MASK(posix_spawnattr_setsigmask, (posix_spawnattr_t *attributes, const sigset_t *mask),
           (attributes, mask))
/* clang-format on */

/* A program may find ours by name where the C library has none. */
CUWHY_EXPORT int epoll_pwait2(int file, struct epoll_event *events, int count,
                              const struct timespec *timeout, const sigset_t *mask) {
    sigset_t room;
    if (LIBC(epoll_pwait2))
        return LIBC(epoll_pwait2)(file, events, count, timeout,
                                  signal_mask_for_kernel(mask, &room));
    errno = ENOSYS;
    return -1;
}

CUWHY_EXPORT int pthread_attr_getsigmask_np(const pthread_attr_t *attributes, sigset_t *mask) {
    int result = LIBC(pthread_attr_getsigmask_np)(attributes, mask);
    signal_mask_for_program(mask);
    return result;
}

CUWHY_EXPORT int posix_spawnattr_getsigmask(const posix_spawnattr_t *attributes, sigset_t *mask) {
    int result = LIBC(posix_spawnattr_getsigmask)(attributes, mask);
    signal_mask_for_program(mask);
    return result;
}

/* A context's mask is the kernel's, from getcontext, unless the program has changed it. */
CUWHY_EXPORT int setcontext(const ucontext_t *context) {
    signal_mask_adopt((sigset_t *)&context->uc_sigmask);
    return LIBC(setcontext)(context);
}

CUWHY_EXPORT int swapcontext(ucontext_t *old, const ucontext_t *context) {
    signal_mask_adopt((sigset_t *)&context->uc_sigmask);
    return LIBC(swapcontext)(old, context);
}

/* ---- Timers, whose threads the C library starts with every signal blocked ---- */

static void notify(union sigval value) {
    const struct sigevent *event = value.sival_ptr;
    signal_mask_adopt_thread();
    event->sigev_notify_function(event->sigev_value);
}

/* The copy of the event is never freed, since a thread may still start after timer_delete. */
CUWHY_EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
    if (!event || event->sigev_notify != SIGEV_THREAD)
        return LIBC(timer_create)(clock, event, timer);
    struct sigevent ours = *event;
    ours.sigev_notify_function = notify;
    ours.sigev_value.sival_ptr = heap_copy(event, sizeof *event);
    return LIBC(timer_create)(clock, &ours, timer);
}
