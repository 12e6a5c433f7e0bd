#include "rig.h"

static void an_unknown_instruction_is_named_only_when_reached(void **state) {
    rig_run(*state, "", "setp.gt.u32 %p0, %t, 99; @%p0 tcgen05.fence::before_thread_sync;");
    rig_assert_silent(*state);
    rig_run(*state, "", "tcgen05.fence::before_thread_sync;");
    assert_string_equal(rig_fault(*state, FAULT_UNSUPPORTED)->detail,
                        "tcgen05.fence::before_thread_sync");
}

static const char triangle[] =
    ".func (.reg .b32 %sum) triangle(.reg .b32 %n) { .reg .pred %p; .reg .b32 %m; .local .u32 own;"
    "st.local.u32 [own], %n; mov.u32 %sum, 0; setp.eq.u32 %p, %n, 0; @%p ret;"
    "sub.u32 %m, %n, 1; call (%m), triangle, (%m); ld.local.u32 %sum, [own]; add.u32 %sum, %sum, "
    "%m; ret; }";

static void threads_recurse_to_their_own_depths(void **state) {
    struct rig *rig = *state;
    rig_run(rig, triangle, "call (%r1), triangle, (%t); st.global.u32 [%ai], %r1;");
    rig_assert_silent(rig);
    for (unsigned i = 0; i < 64; i++)
        assert_int_equal(rig->words[i], i * (i + 1) / 2);
    rig_run(rig, triangle, "mov.u32 %r1, 1000000; call (%r1), triangle, (%r1);");
    rig_fault(rig, FAULT_STACK_OVERFLOW);
}

static void a_lock_lets_every_thread_through(void **state) {
    struct rig *rig = *state;
    rig->launch.grid[0] = 12;
    for (unsigned threads = 1; threads <= 4; threads += 3) {
        rig->words[1] = 0;
        rig->launch.threads = threads;
        rig_run(rig, "",
                "spin: atom.global.cas.b32 %r1, [%a], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra spin;"
                "membar.gl;"
                "ld.global.u32 %r2, [%a+4]; add.u32 %r2, %r2, 1; st.global.u32 [%a+4], %r2;"
                "membar.gl; atom.global.exch.b32 %r1, [%a], 0;");
        rig_assert_silent(rig);
        assert_int_equal(rig->words[1], 12 * 64);
    }
}

static const char wait_for_all_blocks[] =
    "setp.ne.u32 %p0, %t, 0; @%p0 bra meet; red.global.add.u32 [%a], 1; mov.u32 %r2, %nctaid.x;"
    "spin: ld.volatile.global.u32 %r1, [%a]; setp.lt.u32 %p0, %r1, %r2; @%p0 bra spin; meet: "
    "bar.sync 0;";

static void blocks_wait_for_each_other_if_they_all_fit(void **state) {
    struct rig *rig = *state;
    rig->launch.grid[0] = 40;
    for (unsigned threads = 1; threads <= 4; threads += 3) {
        rig->launch.threads = threads;
        rig->launch.resident_blocks = 40;
        rig->words[0] = 0;
        rig_run(rig, "", wait_for_all_blocks);
        rig_assert_silent(rig);
        rig->launch.resident_blocks = 20;
        rig->words[0] = 0;
        rig_run(rig, "", wait_for_all_blocks);
        const struct fault *fault = rig_fault(rig, FAULT_DEADLOCK);
        assert_int_equal(fault->waiters.groups[0].reason, FAULT_POLLING);
        assert_int_equal(fault->waiters.groups[1].reason, FAULT_AT_BARRIER);
        assert_int_equal(fault->waiters.groups[0].thread_count, rig->words[0]);
        assert_int_equal(fault->waiters.unstarted_blocks, 40 - rig->words[0]);
    }
}

static void a_long_loop_is_no_deadlock(void **state) {
    rig_run(*state, "",
            "mov.u32 %r1, 0; loop: ld.volatile.global.u32 %r2, [%a]; add.u32 %r1, %r1, 1;"
            "setp.lt.u32 %p0, %r1, 50000; @%p0 bra loop;");
    rig_assert_silent(*state);
}

static void a_callee_that_repeats_itself_is_no_deadlock(void **state) {
    rig_run(*state,
            ".func count() { .reg .pred %p; .reg .b32 %n; mov.u32 %n, 0; loop: add.u32 %n, %n, 1; "
            "setp.lt.u32 %p, %n, 1023; @%p bra loop; ret; }",
            "mov.u32 %r1, 0; loop: call count; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 1000; "
            "@%p0 bra loop;");
    rig_assert_silent(*state);
}

static void an_endless_loop_times_out_or_is_interrupted(void **state) {
    struct rig *rig = *state;
    const char *loop =
        "mov.u64 %d0, 1; loop: add.u64 %d0, %d0, 1; setp.ne.u64 %p0, %d0, 0; @%p0 bra loop;";
    rig->launch.timeout = 0.01;
    rig_run(rig, "", loop);
    assert_int_equal(rig_fault(rig, FAULT_TIMEOUT)->access.instruction->mnemonic->opcode,
                     PTX_OP_BRA);
    sig_atomic_t interrupt = 1;
    rig->launch.interrupt = &interrupt;
    rig_run(rig, "", loop);
    rig_fault(rig, FAULT_INTERRUPTED);
}

static void shuffles_in_two_arms_pair_up(void **state) {
    struct rig *rig = *state;
    rig_run(rig, "",
            "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra even;"
            "add.u32 %r2, %t, 100; shfl.sync.bfly.b32 %r3, %r2, 1, 31, -1; bra done;"
            "even: shfl.sync.bfly.b32 %r3, %t, 1, 31, -1; done: st.global.u32 [%ai], %r3;");
    rig_assert_silent(rig);
    assert_int_equal(rig->words[40], 141);
    assert_int_equal(rig->words[41], 40);
}

static void barriers_that_wait_for_each_other_deadlock(void **state) {
    rig_run(*state, "", "setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 1, 64; @!%p0 bar.sync 2, 64;");
    assert_int_equal(rig_fault(*state, FAULT_DEADLOCK)->waiters.count, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_unknown_instruction_is_named_only_when_reached),
        RIG_TEST(threads_recurse_to_their_own_depths),
        RIG_TEST(a_lock_lets_every_thread_through),
        RIG_TEST(blocks_wait_for_each_other_if_they_all_fit),
        RIG_TEST(a_long_loop_is_no_deadlock),
        RIG_TEST(a_callee_that_repeats_itself_is_no_deadlock),
        RIG_TEST(an_endless_loop_times_out_or_is_interrupted),
        RIG_TEST(shuffles_in_two_arms_pair_up),
        RIG_TEST(barriers_that_wait_for_each_other_deadlock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
