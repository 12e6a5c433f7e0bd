#include "rig.h"

/* Each test has addresses of its own. The host has no memory at any of them. */
#define REGION(number) ((uint64_t)(number) << 56)

static const struct site freeing_site;

static struct allocation *add(enum allocation_kind kind, uint64_t address, uint64_t size) {
    return allocation_add(&(struct allocation){.node.start = address, .size = size, .kind = kind});
}

static void assert_whole(uint64_t address, uint64_t start, uint64_t size) {
    uint64_t found_start, found_size;
    assert_true(allocation_find_whole(address, &found_start, &found_size));
    assert_int_equal(found_start, start);
    assert_int_equal(found_size, size);
}

static bool has_whole(uint64_t address) {
    return allocation_find_whole(address, &(uint64_t){0}, &(uint64_t){0});
}

static void lookups_respect_both_ends(void **state) {
    (void)state;
    PINNED;
    uint64_t at = REGION(1);
    struct allocation *first = add(ALLOCATION_DEVICE, at, 100);
    struct allocation *empty = add(ALLOCATION_DEVICE, at + 200, 0);
    assert_null(allocation_at(at - 1));
    assert_ptr_equal(allocation_at(at), first);
    assert_ptr_equal(allocation_at(at + 99), first);
    assert_null(allocation_at(at + 100));
    assert_ptr_equal(allocation_before(at + 199), first);
    assert_ptr_equal(allocation_after(at), empty);
    assert_ptr_equal(allocation_at(at + 200), empty);
    assert_null(allocation_at(at + 201));
}

static void freed_memory_is_known_until_its_address_is_reused(void **state) {
    (void)state;
    PINNED;
    uint64_t at = REGION(2), bytes = allocation_device_bytes();
    struct allocation *old = add(ALLOCATION_DEVICE, at, 100);
    add(ALLOCATION_PINNED, at + 1000, 100);
    assert_int_equal(allocation_device_bytes(), bytes + 100);
    allocation_retire(old, &freeing_site);
    allocation_retire(old, NULL);
    assert_int_equal(allocation_device_bytes(), bytes);
    assert_ptr_equal(allocation_at(at)->freed_at, &freeing_site);
    assert_true(allocation_is_still_freed(old, at));

    struct allocation *fresh = add(ALLOCATION_DEVICE, at + 90, 20);
    assert_null(allocation_at(at));
    assert_ptr_equal(allocation_at(at + 95), fresh);
    assert_int_equal(allocation_device_bytes(), bytes + 20);
    rig_reclaim();
    assert_int_equal(old->size, 100);
}

static void freed_memory_that_the_host_now_uses_is_not_blamed(void **state) {
    (void)state;
    static char buffer[16];
    PINNED;
    struct allocation *old = add(ALLOCATION_PINNED, (uintptr_t)buffer, sizeof buffer);
    allocation_retire(old, NULL);
    assert_non_null(old->freed_at);
    assert_false(allocation_is_still_freed(old, (uintptr_t)buffer));
}

static void a_mistake_with_live_memory_does_not_hide_a_use_after_its_free(void **state) {
    (void)state;
    PINNED;
    struct allocation *allocation = add(ALLOCATION_DEVICE, REGION(3), 100);
    struct finding *finding = finding_create(FINDING_INVALID_FREE, FINDING_ERROR);
    allocation->misuse = cause_of(finding);
    finding_send(finding);
    allocation_retire(allocation, &freeing_site);
    assert_false(cause_stands(allocation->misuse));
}

static void only_the_oldest_freed_memory_is_forgotten(void **state) {
    (void)state;
    enum { COUNT = 20000 };
    PINNED;
    uint64_t at = REGION(4);
    struct allocation *live = add(ALLOCATION_DEVICE, at, 16);
    for (uint64_t i = 1; i <= COUNT; i++)
        allocation_retire(add(ALLOCATION_DEVICE, at + 16 * i, 16), &freeing_site);
    assert_ptr_equal(allocation_at(at), live);
    assert_null(allocation_at(at + 16));
    for (uint64_t i = COUNT / 2; i <= COUNT; i++)
        assert_non_null(allocation_at(at + 16 * i));
}

static void blocks_lie_inside_their_pool_and_end_with_it(void **state) {
    (void)state;
    PINNED;
    uint64_t at = REGION(5);
    struct allocation *pool = add(ALLOCATION_DEVICE, at, 4096);
    uint64_t changes = allocation_changes();
    cuwhy_pool_allocate(at, 100);
    cuwhy_pool_allocate(at + 512, 100);
    cuwhy_pool_allocate(at + 4000, 100);
    struct allocation *first = allocation_or_block_at(at), *second = allocation_block_after(at);
    assert_int_equal(first->kind, ALLOCATION_BLOCK);
    assert_ptr_equal(allocation_at(at), pool);
    assert_ptr_equal(allocation_or_block_at(at + 100), pool);
    assert_ptr_equal(allocation_or_block_at(at + 4000), pool);

    cuwhy_pool_free(at + 1);
    assert_null(first->freed_at);
    cuwhy_pool_free(at);
    assert_non_null(first->freed_at);
    assert_null(second->freed_at);
    assert_int_equal(allocation_changes(), changes);

    allocation_retire(pool, &freeing_site);
    assert_ptr_equal(second->freed_at, &freeing_site);
    assert_ptr_not_equal(first->freed_at, &freeing_site);
    reservation_add(at, 4096);
    assert_null(allocation_or_block_at(at + 512));
}

static void a_context_takes_only_its_live_memory_with_it(void **state) {
    (void)state;
    PINNED;
    uint64_t at = REGION(6);
    struct context *context = context_add((CUcontext)8, 0, false, NULL);
    struct allocation *owned[3], *outside = add(ALLOCATION_STREAM_ORDERED, at + 9000, 16);
    for (uint64_t i = 0; i < 3; i++)
        owned[i] = allocation_add(
            &(struct allocation){.node.start = at + 1024 * i, .size = 1024, .context = context});
    cuwhy_pool_allocate(at, 16);
    allocation_retire(owned[1], NULL);
    assert_true(context_retire(context, "cuCtxDestroy", &freeing_site));
    allocation_retire_context(context);
    for (uint64_t i = 0; i < 3; i++) {
        assert_int_equal(owned[i]->freed_with_context, i != 1);
        assert_int_equal(owned[i]->freed_at == &freeing_site, i != 1);
    }
    assert_true(allocation_or_block_at(at)->freed_with_context);
    assert_null(outside->freed_at);
}

static void variables_end_with_their_own_module(void **state) {
    (void)state;
    static const char modules[2];
    PINNED;
    uint64_t at = REGION(7);
    allocation_add_variable(at, 4, "first", &modules[0], NULL);
    struct allocation *first = allocation_at(at);
    allocation_add_variable(at, 4, "first", &modules[0], NULL);
    allocation_add_variable(at + 4, 4, "second", &modules[1], NULL);
    assert_ptr_equal(allocation_at(at), first);
    allocation_retire_variables(&modules[0], &freeing_site);
    assert_ptr_equal(first->freed_at, &freeing_site);
    assert_string_equal(first->name, "first");
    assert_null(allocation_at(at + 4)->freed_at);
}

static void adjacent_reservations_are_one_object(void **state) {
    (void)state;
    PINNED;
    uint64_t at = REGION(8);
    reservation_add(at, 100);
    reservation_add(at + 300, 100);
    assert_whole(at + 99, at, 100);
    assert_false(has_whole(at + 100));
    reservation_add(at + 100, 200);
    for (uint64_t offset = 0; offset < 400; offset += 133)
        assert_whole(at + offset, at, 400);
    reservation_remove(at + 100);
    assert_whole(at + 300, at + 300, 100);
    assert_false(has_whole(at + 200));
}

static void adjacent_registered_pieces_are_one_object(void **state) {
    (void)state;
    PINNED;
    uint64_t at = REGION(9);
    add(ALLOCATION_REGISTERED, at, 100);
    struct allocation *middle = add(ALLOCATION_REGISTERED, at + 100, 100);
    add(ALLOCATION_REGISTERED, at + 200, 100);
    add(ALLOCATION_PINNED, at + 300, 100);
    assert_whole(at + 150, at, 300);
    assert_false(has_whole(at + 300));
    allocation_retire(middle, NULL);
    assert_whole(at, at, 100);
    assert_false(has_whole(at + 150));
}

static void unseen_writes_spare_later_allocations(void **state) {
    (void)state;
    PINNED;
    struct allocation *earlier = add(ALLOCATION_DEVICE, REGION(10), 16);
    assert_false(allocation_may_be_written_unseen(earlier));
    allocation_note_unseen_writes();
    assert_true(allocation_may_be_written_unseen(earlier));
    assert_false(allocation_may_be_written_unseen(add(ALLOCATION_DEVICE, REGION(11), 16)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lookups_respect_both_ends),
        cmocka_unit_test(freed_memory_is_known_until_its_address_is_reused),
        cmocka_unit_test(freed_memory_that_the_host_now_uses_is_not_blamed),
        cmocka_unit_test(a_mistake_with_live_memory_does_not_hide_a_use_after_its_free),
        cmocka_unit_test(only_the_oldest_freed_memory_is_forgotten),
        cmocka_unit_test(blocks_lie_inside_their_pool_and_end_with_it),
        cmocka_unit_test(a_context_takes_only_its_live_memory_with_it),
        cmocka_unit_test(variables_end_with_their_own_module),
        cmocka_unit_test(adjacent_reservations_are_one_object),
        cmocka_unit_test(adjacent_registered_pieces_are_one_object),
        cmocka_unit_test(unseen_writes_spare_later_allocations),
    };
    return cmocka_run_group_tests(tests, rig_start, NULL);
}
