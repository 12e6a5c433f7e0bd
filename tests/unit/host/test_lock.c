#include "host/lock.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

enum { THREADS = 6, TURNS = 20000, PASSES = 200 };

static volatile unsigned counter;

static void run_threads(void *(*function)(void *)) {
    pthread_t threads[THREADS];
    counter = 0;
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, function, (void *)i), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Now and then the holder sleeps, so that the others do too. */
static void *count(void *unused) {
    for (unsigned i = 0; i < TURNS; i++) {
        LOCKED(LOCK_LEDGER);
        unsigned seen = counter;
        if (i % 1000 == 0)
            usleep(100);
        counter = seen + 1;
    }
    return unused;
}

static void one_thread_holds_it_at_a_time(void **state) {
    (void)state;
    run_threads(count);
    assert_int_equal(counter, THREADS * TURNS);
}

static void *count_in_turn(void *own) {
    LOCKED(LOCK_ORDER);
    for (unsigned i = 0; i < PASSES; i++) {
        while (counter % THREADS != (uintptr_t)own)
            lock_wait(LOCK_ORDER, 0);
        counter = counter + 1;
        lock_notify(LOCK_ORDER);
    }
    return NULL;
}

static void no_notice_is_lost(void **state) {
    (void)state;
    run_threads(count_in_turn);
    assert_int_equal(counter, THREADS * PASSES);
}

static void *count_if_held(void *unused) {
    if (lock_any_held())
        counter = 1;
    return unused;
}

static void a_thread_knows_only_its_own_locks_as_held(void **state) {
    (void)state;
    LOCKED(LOCK_SITES);
    lock_wait(LOCK_SITES, 1e-3);
    assert_true(lock_is_held(LOCK_SITES) && lock_any_held() && !lock_is_held(LOCK_LEDGER));
    run_threads(count_if_held);
    assert_int_equal(counter, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_holds_it_at_a_time),
        cmocka_unit_test(no_notice_is_lost),
        cmocka_unit_test(a_thread_knows_only_its_own_locks_as_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
