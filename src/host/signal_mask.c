#include "host/signal_mask.h"

#include "host/libc.h"

#include <stddef.h>

enum { STAND_IN = SIGSTKFLT, SHOWN_FOR_STAND_IN = SIGPWR };

static atomic_bool is_started;

static void set_member(sigset_t *mask, int number, bool is_member) {
    (is_member ? sigaddset : sigdelset)(mask, number);
}

void signal_mask_start(void) {
    is_started = true;
    signal_mask_adopt_thread();
}

const sigset_t *signal_mask_for_kernel(const sigset_t *mask, sigset_t *room) {
    if (!is_started || !mask)
        return mask;
    *room = *mask;
    sigdelset(room, STAND_IN);
    signal_mask_adopt(room);
    return room;
}

void signal_mask_for_program(sigset_t *mask) {
    if (!is_started || !mask)
        return;
    if (sigismember(mask, STAND_IN))
        sigaddset(mask, SIGSEGV);
    set_member(mask, STAND_IN, sigismember(mask, SHOWN_FOR_STAND_IN));
}

void signal_mask_adopt(sigset_t *mask) {
    if (is_started && sigismember(mask, SIGSEGV)) {
        sigdelset(mask, SIGSEGV);
        sigaddset(mask, STAND_IN);
    }
}

void signal_mask_adopt_thread(void) {
    sigset_t mask;
    if (!is_started || LIBC(pthread_sigmask)(SIG_BLOCK, NULL, &mask) != 0 ||
        !sigismember(&mask, SIGSEGV))
        return;
    signal_mask_adopt(&mask);
    LIBC(pthread_sigmask)(SIG_SETMASK, &mask, NULL);
}

bool signal_mask_hides_segfault(const sigset_t *mask) {
    return is_started && sigismember(mask, STAND_IN);
}

int signal_mask_change(int how, const sigset_t *mask, sigset_t *old) {
    sigset_t room;
    const sigset_t *translated = signal_mask_for_kernel(mask, &room);
    /* SIGSEGV itself is blocked while one that was sent is pending. */
    if (how == SIG_UNBLOCK && translated == &room && signal_mask_hides_segfault(&room))
        sigaddset(&room, SIGSEGV);
    int error = LIBC(pthread_sigmask)(how, translated, old);
    if (!error)
        signal_mask_for_program(old);
    return error;
}
