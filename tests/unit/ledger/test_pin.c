#include "host/lock.h"
#include "rig.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

/* Destroying one only marks it, so that a test can look at it afterwards. */
struct marked_record {
    atomic_int destructions;
    atomic_bool was_locked;
};

static void mark_destroyed(void *pointer) {
    struct marked_record *record = pointer;
    record->was_locked = lock_any_held();
    record->destructions++;
}

static void retire(struct marked_record *record) {
    LOCKED(LOCK_LEDGER);
    pin_retire(record, mark_destroyed);
}

static void a_record_outlives_every_pin_that_began_before_its_removal(void **state) {
    (void)state;
    /* In each parity of the epoch. */
    for (int round = 0; round < 4; round++) {
        struct marked_record record = {0}, other = {0};
        ledger_pin outer = pin_begin();
        retire(&other);
        rig_reclaim();
        ledger_pin inner = pin_begin();
        retire(&record);
        rig_reclaim();
        assert_int_equal(other.destructions, 0);
        pin_end(&outer);
        rig_reclaim();
        assert_int_equal(record.destructions, 0);
        pin_end(&inner);
        rig_reclaim();
        assert_int_equal(record.destructions, 1);
        assert_int_equal(other.destructions, 1);
        assert_false(pin_exists());
    }
}

static void overlapping_pins_do_not_hold_a_record_for_ever(void **state) {
    (void)state;
    struct marked_record record = {0};
    ledger_pin older = pin_begin();
    retire(&record);
    for (int i = 0; i < 5; i++) {
        ledger_pin newer = pin_begin();
        pin_end(&older);
        older = newer;
    }
    assert_int_equal(record.destructions, 1);
    pin_end(&older);
}

static void nothing_is_destroyed_under_a_lock(void **state) {
    (void)state;
    struct marked_record record = {0};
    retire(&record);
    retire(NULL);
    lock_take(LOCK_ORDER);
    rig_reclaim();
    lock_release(LOCK_ORDER);
    rig_reclaim();
    assert_int_equal(record.destructions, 1);
    assert_false(record.was_locked);
}

enum { READERS = 3, REPLACEMENTS = 20000 };
static struct marked_record records[REPLACEMENTS + 1];
static struct marked_record *current = records; /* Under LOCK_LEDGER. */
static atomic_int started_readers, stale_reads;

static struct marked_record *look_up(void) {
    LOCKED(LOCK_LEDGER);
    return current;
}

static void *read_until_the_last(void *unused) {
    started_readers++;
    for (;;) {
        PINNED;
        struct marked_record *record = look_up();
        /* Stay pinned until it has been replaced many times over. */
        while (look_up() - record < 500 && look_up() != &records[REPLACEMENTS])
            sched_yield();
        stale_reads += record->destructions;
        if (record == &records[REPLACEMENTS])
            return unused;
    }
}

static void other_threads_keep_what_they_looked_up(void **state) {
    (void)state;
    pthread_t readers[READERS];
    for (size_t i = 0; i < READERS; i++)
        assert_int_equal(pthread_create(&readers[i], NULL, read_until_the_last, NULL), 0);
    while (started_readers < READERS)
        sched_yield();
    for (size_t i = 0; i < REPLACEMENTS; i++) {
        if (i % 200 == 0)
            sched_yield();
        PINNED;
        LOCKED(LOCK_LEDGER);
        pin_retire(current++, mark_destroyed);
    }
    for (size_t i = 0; i < READERS; i++)
        pthread_join(readers[i], NULL);
    rig_reclaim();
    assert_int_equal(stale_reads, 0);
    for (size_t i = 0; i <= REPLACEMENTS; i++)
        assert_int_equal(records[i].destructions, i < REPLACEMENTS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_outlives_every_pin_that_began_before_its_removal),
        cmocka_unit_test(overlapping_pins_do_not_hold_a_record_for_ever),
        cmocka_unit_test(nothing_is_destroyed_under_a_lock),
        cmocka_unit_test(other_threads_keep_what_they_looked_up),
    };
    return cmocka_run_group_tests(tests, rig_start, NULL);
}
