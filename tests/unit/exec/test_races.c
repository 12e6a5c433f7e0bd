#include "rig.h"

static void a_read_races_with_a_write_through_an_alias(void **state) {
    struct rig *rig = *state;
    const char *shift = "ld.global.u32 %r1, [%ai+4]; st.global.u32 [%bi], %r1;";
    rig_run(rig, "", shift);
    rig_assert_silent(rig);
    rig->pointers[1].base = rig->pointers[0].base;
    rig_run(rig, "", shift);
    assert_int_equal(rig_fault(rig, FAULT_RACE)->other.kind, FAULT_READ);
}

static void bytes_of_one_word_do_not_race_but_the_word_does(void **state) {
#define OWN_BYTE "cvt.u64.u32 %d0, %t; add.u64 %d0, %a, %d0; st.global.u8 [%d0], %t;"
    rig_run(*state, "", "st.global.u32 [%ai], 0; bar.sync 0;" OWN_BYTE);
    rig_assert_silent(*state);
    rig_run(*state, "", "ld.global.u32 %r1, [%ai]; st.global.u32 [%bi], %r1;" OWN_BYTE);
    rig_fault(*state, FAULT_RACE);
}

static void the_first_guess_of_a_swap_loop_is_no_race(void **state) {
    const char *wrapper = ".func (.reg .b32 %old) swap(.reg .b64 %at, .reg .b32 %guess, .reg .b32 "
                          "%new) { atom.cas.b32 %old, [%at], %guess, %new; ret; }";
#define GUESS "again: ld.global.u32 %r1, [%a]; add.u32 %r2, %r1, 1;"
#define RETRY "setp.ne.u32 %p0, %r3, %r1; @%p0 bra again;"
    rig_run(*state, "", GUESS "atom.global.cas.b32 %r3, [%a], %r1, %r2;" RETRY);
    rig_assert_silent(*state);
    rig_run(*state, wrapper, GUESS "call (%r3), swap, (%a, %r1, %r2);" RETRY);
    rig_assert_silent(*state);
    rig_run(*state, "", GUESS "atom.global.cas.b32 %r3, [%a], %r1, %r2;");
    rig_fault(*state, FAULT_RACE);
}

#define STORE_ONE "st.global.u32 [%a], 1;"
#define READ_BACK "ld.global.u32 %r1, [%a]; st.global.u32 [%bi], %r1;"
#define THREAD_0_ONLY "setp.ne.u32 %p0, %i, 0; @%p0 exit;"

static void a_read_after_its_own_equal_store_is_no_race(void **state) {
    struct rig *rig = *state;
    rig->launch.grid[0] = 8;
    rig_run(rig, "", STORE_ONE);
    rig_assert_silent(rig);
    rig_run(rig, "", STORE_ONE THREAD_0_ONLY READ_BACK);
    rig_assert_silent(rig);
    rig_run(rig, "", STORE_ONE READ_BACK);
    rig_assert_silent(rig);
    rig_run(rig, "", "setp.eq.u32 %p0, %t, 0; @%p0 " STORE_ONE "bar.sync 0;" READ_BACK);
    rig_assert_silent(rig);
}

static void equal_stores_of_many_host_threads_are_no_race(void **state) {
    struct rig *rig = *state;
    rig->launch.grid[0] = 50000;
    rig->launch.threads = 4;
    rig_run(rig, "",
            "setp.eq.u32 %p0, %t, 0; @%p0 " STORE_ONE "bar.sync 0;"
            "ld.global.u32 %r1, [%a]; setp.ne.u32 %p0, %r1, 1; @%p0 trap;");
    rig_assert_silent(rig);
}

static void a_read_without_its_own_equal_store_races(void **state) {
    struct rig *rig = *state;
    rig_run(rig, "", "setp.ne.u32 %p0, %t, 0; @%p0 " STORE_ONE THREAD_0_ONLY READ_BACK);
    rig_fault(rig, FAULT_RACE);
    rig_run(rig, "", READ_BACK STORE_ONE);
    rig_fault(rig, FAULT_RACE);
    rig->launch.grid[0] = 2;
    rig_run(rig, "", "st.global.u32 [%a], %c;" THREAD_0_ONLY READ_BACK);
    assert_int_equal(rig_fault(rig, FAULT_RACE)->other.kind, FAULT_READ);
}

/* As nvcc compiles `if (GUARD && 5 > a[0]) a[0] = 5;` */
#define HOISTED(guard)                                        \
    "ld.global.u32 %r1, [%a]; setp.ge.u32 %p0, %r1, 5;" guard \
    "or.pred %p0, %p0, %p1; @!%p0 st.global.u32 [%a], 5;"

static void a_load_that_is_dropped_is_no_race(void **state) {
    static const char *const bodies[] = {
        HOISTED("setp.ne.u32 %p1, %i, 0;"),
        HOISTED("setp.ne.u32 %p1, %i, 70;"),
        HOISTED("ld.global.u32 %r2, [%b]; setp.ne.u32 %p1, %i, %r2;"),
        /* As Triton's spare warps do. */
        "and.b32 %r2, %i, 31; mad.wide.u32 %d0, %r2, 4, %a; ld.global.u32 %r1, [%d0];"
        "shfl.sync.bfly.b32 %r3, %r1, 1, 31, -1; add.u32 %r1, %r1, %r3; add.u32 %r1, %r1, 1;"
        "setp.lt.u32 %p0, %i, 32; @%p0 st.global.u32 [%d0], %r1;",
    };
    struct rig *rig = *state;
    rig->launch.grid[0] = 2;
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++) {
        rig->words[0] = 0;
        rig_run(rig, "", bodies[i]);
        rig_assert_silent(rig);
        assert_int_not_equal(rig->words[0], 0);
    }
}

static void a_guarded_load_that_is_used_still_races(void **state) {
    struct rig *rig = *state;
    rig_run(rig, "", HOISTED("setp.lt.u32 %p1, %i, 62;"));
    rig_fault(rig, FAULT_RACE);
    rig->words[0] = 0;
    rig_run(rig, "", HOISTED("setp.ne.u32 %p1, %i, 0;") "st.global.u32 [%bi], %r1;");
    rig_fault(rig, FAULT_RACE);
}

/* Each block takes far more stamps than one launch has. */
#define MANY_STAMPS                                                                   \
    "mov.u32 %r1, 0; loop: ld.global.u32 %r2, [%a]; bar.sync 0; add.u32 %r1, %r1, 1;" \
    "setp.lt.u32 %p0, %r1, 2000; @%p0 bra loop; red.global.add.u32 [%a+4], 1;"

static void a_race_across_a_huge_launch_is_found(void **state) {
    struct rig *rig = *state;
    rig->launch.block[0] = 1024;
    rig->launch.grid[0] = 256;
    rig->launch.threads = 64;
    rig_run(rig, "", MANY_STAMPS);
    rig_assert_silent(rig);
    assert_int_equal(rig->words[1], 256 * 1024);
    rig_run(rig, "",
            MANY_STAMPS "setp.eq.u32 %p0, %i, 7; @%p0 st.global.u32 [%a+8], 1;"
                        "setp.eq.u32 %p0, %i, 262143; @%p0 st.global.u32 [%a+8], 2;");
    const struct fault *fault = rig_fault(rig, FAULT_RACE);
    assert_int_equal(fault->other.block[0], FAULT_EARLIER_BLOCK);
    assert_int_equal(fault->other.thread[0], 7);
}

static void one_block_that_outgrows_the_stamps_says_so(void **state) {
    struct rig *rig = *state;
    rig->launch.block[0] = 1024;
    rig->launch.grid[0] = rig->launch.threads = 64;
    rig_run(rig, "",
            "setp.ne.u32 %p0, %c, 0; @%p0 exit; mov.u32 %r1, 0;"
            "loop: ld.global.u32 %r2, [%a]; bar.sync 0; add.u32 %r1, %r1, 1;"
            "setp.lt.u32 %p0, %r1, 20000; @%p0 bra loop; st.global.u32 [%ai+4], 1;");
    assert_int_equal(rig->result.fault_count, 0);
    assert_int_equal(rig->result.give_up_count, 1);
    assert_string_equal(rig->result.give_ups->check, "race");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_read_races_with_a_write_through_an_alias),
        RIG_TEST(bytes_of_one_word_do_not_race_but_the_word_does),
        RIG_TEST(the_first_guess_of_a_swap_loop_is_no_race),
        RIG_TEST(a_read_after_its_own_equal_store_is_no_race),
        RIG_TEST(equal_stores_of_many_host_threads_are_no_race),
        RIG_TEST(a_read_without_its_own_equal_store_races),
        RIG_TEST(a_load_that_is_dropped_is_no_race),
        RIG_TEST(a_guarded_load_that_is_used_still_races),
        RIG_TEST(a_race_across_a_huge_launch_is_found),
        RIG_TEST(one_block_that_outgrows_the_stamps_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
