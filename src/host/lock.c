/* A launch takes several of these, and pthread's mutexes cost several times as much. They
 * also could not tell a signal handler that its thread holds one. */
#include "host/lock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static atomic_uintptr_t lock_holders[LOCK_COUNT]; /* Each a thread, or 0. */
static atomic_uint lock_has_sleepers[LOCK_COUNT];
static struct { atomic_uint count, waiters; } notices[LOCK_COUNT];

static uintptr_t this_thread(void) {
    return (uintptr_t)__builtin_thread_pointer();
}

__attribute__((noinline)) static void futex(atomic_uint *word, int operation, uint32_t value,
                                            const struct timespec *timeout) {
    int saved_errno = errno;
    syscall(SYS_futex, word, operation, value, timeout);
    errno = saved_errno;
}

static bool holds_any(enum lock first, enum lock end) {
    for (enum lock lock = first; lock < end; lock++)
        if (lock_is_held(lock))
            return true;
    return false;
}

static bool try_to_take(enum lock lock) {
    return atomic_compare_exchange_strong(&lock_holders[lock], &(uintptr_t){0}, this_thread());
}

static bool try_for_a_moment(enum lock lock) {
    enum { LOOKS = 500 };
    for (unsigned i = 0; i < LOOKS; i++)
        if (!atomic_load_explicit(&lock_holders[lock], memory_order_relaxed) && try_to_take(lock))
            return true;
    return false;
}

/* A release has no fence, so it can miss a mark that is set at the same instant. The second try
 * outlasts that instant, and the sleep has an end in case it does not. Others may be asleep too, so
 * the mark stays when this thread gets the lock. */
__attribute__((noinline)) static void take_contended(enum lock lock) {
    static const struct timespec longest_sleep = {.tv_nsec = 5000000};
    if (try_for_a_moment(lock))
        return;
    for (lock_has_sleepers[lock] = 1; !try_for_a_moment(lock); lock_has_sleepers[lock] = 1)
        futex(&lock_has_sleepers[lock], FUTEX_WAIT_PRIVATE, 1, &longest_sleep);
}

void lock_take(enum lock lock) {
    assert(!holds_any(lock, LOCK_COUNT));
    if (!try_to_take(lock))
        take_contended(lock);
}

void lock_release(enum lock lock) {
    assert(lock_is_held(lock));
    atomic_store_explicit(&lock_holders[lock], 0, memory_order_release);
    if (lock_has_sleepers[lock] && atomic_exchange(&lock_has_sleepers[lock], 0))
        futex(&lock_has_sleepers[lock], FUTEX_WAKE_PRIVATE, 1, NULL);
}

void lock_wait(enum lock lock, double seconds) {
    assert(!holds_any(0, lock) && !holds_any(lock + 1, LOCK_COUNT));
    time_t whole = (time_t)seconds;
    struct timespec timeout = {whole, (long)((seconds - (double)whole) * 1e9)};
    notices[lock].waiters++;
    unsigned count = notices[lock].count;
    lock_release(lock);
    futex(&notices[lock].count, FUTEX_WAIT_PRIVATE, count, seconds > 0 ? &timeout : NULL);
    notices[lock].waiters--;
    lock_take(lock);
}

void lock_notify(enum lock lock) {
    notices[lock].count++;
    if (notices[lock].waiters)
        futex(&notices[lock].count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL);
}

bool lock_is_held(enum lock lock) {
    return atomic_load_explicit(&lock_holders[lock], memory_order_relaxed) == this_thread();
}

bool lock_any_held(void) {
    return holds_any(0, LOCK_COUNT);
}

/* ---- Forks ---- */

static void take_all(void) {
    for (enum lock lock = 0; lock < LOCK_COUNT; lock++)
        lock_take(lock);
}

static void release_all(void) {
    for (enum lock lock = 0; lock < LOCK_COUNT; lock++)
        lock_release(lock);
}

/* The threads that were waiting do not exist in the child. */
static void release_all_in_child(void) {
    for (enum lock lock = 0; lock < LOCK_COUNT; lock++)
        notices[lock].waiters = 0;
    release_all();
}

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(take_all, release_all, release_all_in_child);
}
