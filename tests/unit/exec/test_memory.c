/* What waits for a running launch, and what does not. */
#include "rig.h"

#include "exec/memory.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#define OTHER_ADDRESS (RIG_ADDRESS + (1 << 30))

static uint32_t word_of(const struct rig *rig, unsigned index) {
    return __atomic_load_n(&rig->words[index], __ATOMIC_SEQ_CST);
}

/* The kernel sets a[0], counts until the host sets a[1], and then sets a[2]. */
static void *run_until_told(void *rig) {
    rig_run(rig, "",
            "mov.u32 %r2, 0;"
            "st.volatile.global.u32 [%a], 1; wait: add.u32 %r2, %r2, 1; st.volatile.global.u32 "
            "[%b], %r2;"
            "ld.volatile.global.u32 %r1, [%a+4]; setp.eq.u32 %p0, %r1, 0; @%p0 bra wait; "
            "st.volatile.global.u32 [%a+8], 1;");
    return NULL;
}

static pthread_t start_launch(struct rig *rig) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_until_told, rig);
    while (!word_of(rig, 0))
        sched_yield();
    return thread;
}

static void *end_launch_soon(void *context) {
    struct rig *rig = context;
    usleep(20000);
    __atomic_store_n(&rig->words[1], 1, __ATOMIC_SEQ_CST);
    return NULL;
}

static void other_regions_come_and_go_during_a_launch(void **state) {
    struct rig *rig = *state;
    _Alignas(16) uint32_t other[4];
    pthread_t launcher = start_launch(rig);
    for (unsigned i = 0; i < 100; i++) {
        exec_memory_add(rig->launch.memory, OTHER_ADDRESS, other, sizeof other, 0);
        exec_memory_mark_written(rig->launch.memory, OTHER_ADDRESS, sizeof other);
        exec_memory_copy_written(rig->launch.memory, OTHER_ADDRESS, RIG_ADDRESS, sizeof other);
        exec_memory_remove(rig->launch.memory, OTHER_ADDRESS);
    }
    end_launch_soon(rig);
    pthread_join(launcher, NULL);
    rig_assert_silent(rig);
}

static void removing_a_region_in_use_waits_for_the_launch(void **state) {
    struct rig *rig = *state;
    pthread_t launcher = start_launch(rig), ender;
    pthread_create(&ender, NULL, end_launch_soon, rig);
    exec_memory_remove(rig->launch.memory, RIG_ADDRESS);
    assert_int_equal(word_of(rig, 2), 1);
    pthread_join(ender, NULL);
    pthread_join(launcher, NULL);
    rig_assert_silent(rig);
}

/* Threads remember a vicinity, so each of its addresses must have the region that it names. */
static void a_vicinity_has_one_nearest_region_until_the_layout_changes(void **state) {
    (void)state;
    _Alignas(16) static uint8_t host[16];
    struct exec_memory *memory = exec_memory_create();
    exec_memory_add(memory, 32, host, 16, 0);
    exec_memory_add(memory, 96, host, 15, 0);
    exec_memory_add(memory, 128, host, 16, 0);
    for (uint64_t address = 0; address < 200; address++) {
        struct exec_vicinity found = exec_memory_nearest(memory, address);
        assert_int_equal(found.region->node.start, address <= 72 ? 32 : address <= 119 ? 96 : 128);
        assert_in_range(address, found.first, found.last);
        assert_ptr_equal(exec_memory_nearest(memory, found.first).region, found.region);
        assert_ptr_equal(exec_memory_nearest(memory, found.last).region, found.region);
    }
    uint64_t layout = exec_memory_nearest(memory, 64).layout;
    assert_int_equal(layout, memory->layout);
    exec_memory_add(memory, 64, host, 16, 0);
    assert_int_not_equal(layout, memory->layout);
    exec_memory_destroy(memory);
}

static void a_parameters_address_may_pass_through_32_bits(void **state) {
    struct rig *rig = *state;
    rig_run(rig, "",
            "mov.b32 %r1, first; cvt.u64.u32 %d1, %r1; cvta.param.u64 %d2, %d1;"
            "ld.u64 %d3, [%d2]; setp.eq.u64 %p0, %d3, %a; selp.u32 %r2, 7, 0, %p0;"
            "st.global.u32 [%ai], %r2;");
    rig_assert_silent(rig);
    assert_int_equal(word_of(rig, 5), 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vicinity_has_one_nearest_region_until_the_layout_changes),
        RIG_TEST(a_parameters_address_may_pass_through_32_bits),
        RIG_TEST(other_regions_come_and_go_during_a_launch),
        RIG_TEST(removing_a_region_in_use_waits_for_the_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
