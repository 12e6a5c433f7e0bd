/* The process's locks, and their order. A thread takes them in the order listed, each at most once.
 * While it holds one it does not call the loader or the back end, wait, parse or run a kernel.
 * Builds without NDEBUG assert the order, and lock_assert_none() stands before those other things.
 * Every lock is free in a forked child. */
#pragma once

#include <assert.h>
#include <stdbool.h>

enum lock {
    LOCK_RUNTIME_MODULES,
    LOCK_CHECKED_KERNELS,
    LOCK_FAULT_REPORTS,
    LOCK_GRAPHS,
    LOCK_LAUNCH_LOG,
    LOCK_ORDER,
    LOCK_NUMBERS,
    LOCK_QUESTIONS,
    LOCK_WRITERS,
    LOCK_LEDGER,
    LOCK_CAUSES,
    LOCK_SITES,
    LOCK_VIRTUAL_GPU,
    LOCK_VIRTUAL_ADDRESSES,
    LOCK_KNOWN_PTX,
    LOCK_ASSERT_TEXT,
    LOCK_WATCHED_PAGES, /* The last, since a touch under any other takes it. */
    LOCK_COUNT
};

void lock_take(enum lock lock);
void lock_release(enum lock lock);

/* Holds the lock to the end of the enclosing block. */
#define LOCKED(which)                                                                \
    __attribute__((cleanup(lock_release_at), unused)) const enum lock held_##which = \
        (lock_take(which), which)

static inline void lock_release_at(const enum lock *lock) {
    lock_release(*lock);
}

/* Releases the thread's only lock until lock_notify(), or for at most `seconds` unless that is 0.
 * It may also return for no reason. */
void lock_wait(enum lock lock, double seconds);
void lock_notify(enum lock lock);

/* By the calling thread. Safe in a signal handler. */
bool lock_is_held(enum lock lock);
bool lock_any_held(void);

#define lock_assert_none() assert(!lock_any_held())
