#include "rig.h"

#include "base/map.h"
#include "exec/backing.h"

#include <string.h>

static void written_bytes_follow_a_plain_model(void **state) {
    (void)state;
    enum { SIZE = 20000 };
    static bool model[SIZE];
    struct backing backing;
    backing_init(&backing, PTX_GLOBAL, NULL, SIZE, true);
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t random = hash_integer(round), offset = random % 4 ? random % SIZE : 0;
        uint64_t size = (random >> 20) % (random >> 40 & 1 ? 100 : SIZE) % (SIZE - offset + 1);
        bool all = !memchr(model + offset, false, size), writes = random >> 50 & 3;
        assert_int_equal(backing_is_written(&backing, offset, size), all);
        (writes ? backing_mark_written : backing_mark_unwritten)(&backing, offset, size);
        memset(model + offset, writes, size);
    }
    backing_release(&backing);
}

static void copying_unwritten_bytes_is_fine_but_using_them_is_not(void **state) {
    struct rig *rig = *state;
    exec_memory_mark_unwritten(rig->launch.memory, RIG_ADDRESS + 40, 400);
    rig_run(rig, "", "ld.global.u32 %r1, [%ai]; st.global.u32 [%bi], %r1;");
    rig_assert_silent(rig);
    rig_run(rig, "", "ld.global.u32 %r1, [%bi]; setp.eq.u32 %p0, %r1, 5; @%p0 exit;");
    const struct fault *fault = rig_fault(rig, FAULT_UNINITIALIZED);
    assert_int_equal(fault->thread_count, 54);
    assert_int_equal(fault->uninitialized.use, FAULT_USE_BRANCH);
    assert_int_equal(fault->access.instruction->mnemonic->opcode, PTX_OP_LD);
}

static void padding_that_is_masked_off_is_no_use(void **state) {
    struct rig *rig = *state;
    exec_memory_mark_unwritten(rig->launch.memory, RIG_ADDRESS + 1, 3);
#define USE_BYTE(shift)                                  \
    "ld.global.u32 %r1, [%a]; shr.u32 %r1, %r1, " #shift \
    "; and.b32 %r1, %r1, 255; add.u32 %r1, %r1, 1; st.global.u32 [%bi], %r1;"
    rig_run(rig, "", USE_BYTE(0));
    rig_assert_silent(rig);
    rig_run(rig, "", USE_BYTE(8));
    assert_int_equal(rig_fault(rig, FAULT_UNINITIALIZED)->uninitialized.use, FAULT_USE_STORE);
}

static void the_unwritten_half_of_a_pair_may_be_dropped(void **state) {
    struct rig *rig = *state;
    exec_memory_mark_unwritten(rig->launch.memory, RIG_ADDRESS + 2, 2);
#define SQUARE "ld.global.u32 %r1, [%a]; mul.f16x2 %r1, %r1, %r1;"
    rig_run(rig, "", SQUARE "st.global.u16 [%bi], %r1;");
    rig_assert_silent(rig);
    rig_run(rig, "", SQUARE "st.global.u32 [%bi], %r1;");
    rig_fault(rig, FAULT_UNINITIALIZED);
}

static void an_update_of_fresh_memory_says_that_none_was_written(void **state) {
    struct rig *rig = *state;
    exec_memory_mark_unwritten(rig->launch.memory, RIG_ADDRESS, sizeof rig->words);
    rig_run(rig, "", "ld.global.u32 %r1, [%ai]; add.u32 %r1, %r1, 1; st.global.u32 [%ai], %r1;");
    assert_int_equal(rig_fault(rig, FAULT_UNINITIALIZED)->uninitialized.written_bytes, 0);
}

static void what_was_written_is_counted_as_before_the_read(void **state) {
    rig_run(*state, ".shared .align 4 .b8 sums[512];",
            "mov.u32 %r1, sums; mad.lo.u32 %r1, %t, 4, %r1; st.shared.u32 [%r1], 1; ld.shared.u32 "
            "%r2, [%r1+256];"
            "add.u32 %r2, %r2, 1; st.shared.u32 [%r1], %r2; ld.shared.u32 %r2, [%r1]; "
            "st.global.u32 [%ai], %r2;");
    const struct fault *fault = rig_fault(*state, FAULT_UNINITIALIZED);
    assert_int_equal(fault->uninitialized.written_bytes, 256);
    assert_int_equal(fault->uninitialized.written_end, 256);
}

static void setting_a_bit_field_defines_it_and_no_other(void **state) {
#define SET_FIELD(tested)                                                                \
    "ld.local.u8 %r1, [flags+1]; or.b32 %r1, %r1, 2; st.local.u8 [flags+1], %r1;"        \
    "ld.local.u8 %r2, [flags+1]; and.b32 %r2, %r2, " tested "; setp.eq.u32 %p0, %r2, 0;" \
    "@%p0 st.global.u32 [%ai], 1;"
    rig_run(*state, "", ".local .align 4 .b8 flags[4];" SET_FIELD("2"));
    rig_assert_silent(*state);
    rig_run(*state, "", ".local .align 4 .b8 flags[4];" SET_FIELD("4"));
    assert_non_null(rig_fault(*state, FAULT_UNINITIALIZED));
}

static void the_first_unwritten_read_leads(void **state) {
    struct rig *rig = *state;
    rig_run(rig, ".shared .align 4 .b8 bins[256];",
            "red.shared.add.u32 [bins+8], 1; bar.sync 0; mov.u32 %r1, bins;"
            "mad.lo.u32 %r1, %t, 4, %r1; ld.shared.u32 %r2, [%r1]; red.global.add.u32 [%ai], %r2;");
    assert_int_equal(rig->result.fault_count, 2);
    assert_int_equal(rig->result.faults->access.kind, FAULT_ATOMIC);
}

static void an_unchecked_launch_still_writes(void **state) {
    struct rig *rig = *state;
    exec_memory_mark_unwritten(rig->launch.memory, RIG_ADDRESS, sizeof rig->words);
    rig->launch.checks = 0;
    rig->launch.records_writes = true;
    rig_run(rig, "", "st.global.u32 [%ai], 1; red.global.add.u32 [%bi], 1;");
    rig_assert_silent(rig);
    rig->launch.checks = CHECK_ALL;
    rig_run(rig, "", "ld.global.u32 %r1, [%ai]; red.global.add.u32 [%bi], %r1;");
    rig_assert_silent(rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(written_bytes_follow_a_plain_model),
        RIG_TEST(copying_unwritten_bytes_is_fine_but_using_them_is_not),
        RIG_TEST(padding_that_is_masked_off_is_no_use),
        RIG_TEST(the_unwritten_half_of_a_pair_may_be_dropped),
        RIG_TEST(an_update_of_fresh_memory_says_that_none_was_written),
        RIG_TEST(what_was_written_is_counted_as_before_the_read),
        RIG_TEST(setting_a_bit_field_defines_it_and_no_other),
        RIG_TEST(the_first_unwritten_read_leads),
        RIG_TEST(an_unchecked_launch_still_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
