#include "rig.h"

struct sized_record {
    struct handle_record record;
    int size;
};

static const struct site first_site, second_site;

static struct handle_record *add(struct handle_table *table, uint64_t handle, int size) {
    struct sized_record sized = {{.handle = handle}, size};
    return handle_add(table, &sized.record, sizeof sized);
}

static void add_and_destroy(struct handle_table *table, uint64_t handle) {
    handle_retire(table, add(table, handle, 0), &first_site);
}

static void a_reused_handle_gets_a_new_record(void **state) {
    (void)state;
    static struct handle_table table;
    PINNED;
    assert_null(handle_find(&table, 8));
    struct handle_record *old = add(&table, 8, 1), *fresh = add(&table, 8, 2);
    assert_ptr_equal(handle_find(&table, 8), fresh);
    assert_true(fresh->serial > old->serial);
    rig_reclaim();
    assert_int_equal(((struct sized_record *)old)->size, 1);
    assert_int_equal(((struct sized_record *)fresh)->size, 2);

    handle_retire(&table, old, &first_site);
    handle_retire(&table, NULL, &first_site);
    for (uint64_t i = 0; i < HANDLE_TABLE_MOST_ENDED; i++)
        add_and_destroy(&table, 100 + i);
    assert_ptr_equal(handle_find(&table, 8), fresh);
    assert_null(fresh->destroyed_at);
}

static void the_first_destruction_is_remembered_for_a_while(void **state) {
    (void)state;
    static struct handle_table table;
    PINNED;
    struct handle_record *record = add(&table, 8, 0);
    handle_retire(&table, record, &first_site);
    handle_retire(&table, record, &second_site);
    assert_ptr_equal(record->destroyed_at, &first_site);
    for (uint64_t i = 0; i < HANDLE_TABLE_MOST_ENDED; i++) {
        assert_ptr_equal(handle_find(&table, 8), record);
        add_and_destroy(&table, 100 + i);
    }
    assert_null(handle_find(&table, 8));
}

/* A driver hands out the same few handles again and again. */
static void a_handles_earlier_use_does_not_shorten_its_memory(void **state) {
    (void)state;
    static struct handle_table table;
    PINNED;
    for (uint64_t i = 0; i < 2 * (uint64_t)HANDLE_TABLE_MOST_ENDED; i++) {
        add_and_destroy(&table, 1 + i % 3);
        for (uint64_t handle = 1; handle <= 3 && i >= 3; handle++)
            assert_non_null(handle_find(&table, handle));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reused_handle_gets_a_new_record),
        cmocka_unit_test(the_first_destruction_is_remembered_for_a_while),
        cmocka_unit_test(a_handles_earlier_use_does_not_shorten_its_memory),
    };
    return cmocka_run_group_tests(tests, rig_start, NULL);
}
