#include "host/lock.h"

#include <pthread.h>
#include <time.h>

static struct {
    _Alignas(64) pthread_mutex_t mutex;
    pthread_cond_t changed;
} locks[LOCK_COUNT] = {
    [0 ... LOCK_COUNT - 1] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}};

static _Thread_local unsigned held; /* A bit for each lock. */

void lock_take(enum lock lock) {
    assert(held >> lock == 0);
    held |= 1U << lock;
    pthread_mutex_lock(&locks[lock].mutex);
}

void lock_release(enum lock lock) {
    assert(lock_is_held(lock));
    pthread_mutex_unlock(&locks[lock].mutex);
    held &= ~(1U << lock);
}

void lock_wait(enum lock lock, double seconds) {
    assert(held == 1U << lock);
    if (seconds <= 0) {
        /* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions): the callers loop. */
        pthread_cond_wait(&locks[lock].changed, &locks[lock].mutex);
        return;
    }
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    long nanoseconds = end.tv_nsec + (long)(seconds * 1e9);
    end.tv_sec += nanoseconds / 1000000000;
    end.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_clockwait(&locks[lock].changed, &locks[lock].mutex, CLOCK_MONOTONIC, &end);
}

void lock_notify(enum lock lock) {
    pthread_cond_broadcast(&locks[lock].changed);
}

bool lock_is_held(enum lock lock) {
    return held >> lock & 1;
}

bool lock_any_held(void) {
    return held != 0;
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
        pthread_cond_init(&locks[lock].changed, NULL);
    release_all();
}

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(take_all, release_all, release_all_in_child);
}
