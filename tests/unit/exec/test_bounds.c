#include "rig.h"

#include <stdlib.h>
#include <string.h>

enum { HALF = RIG_WORDS / 2 };

static void an_overrun_into_a_neighbour_is_made(void **state) {
    struct rig *rig = *state;
    rig->words[HALF] = 7;
    rig_run(rig, "", "st.global.u32 [%ai+8000], 1;");
    const struct fault *fault = rig_fault(rig, FAULT_OUT_OF_BOUNDS);
    assert_int_equal(fault->thread_count, 16);
    assert_int_equal(fault->access.thread[0], 48);
    assert_int_equal(fault->object.pointer, 0);
    assert_int_equal(rig->words[HALF - 1], 1);
    assert_int_equal(rig->words[HALF], 1);
}

static void a_read_gives_live_memory_and_otherwise_zero(void **state) {
    struct rig *rig = *state;
    rig->words[HALF - 1] = rig->words[HALF] = 7;
    rig_run(rig, "", "ld.global.u32 %r1, [%bi+-4]; add.u32 %r1, %r1, 1; st.global.u32 [%ai], %r1;");
    assert_int_equal(rig_fault(rig, FAULT_OUT_OF_BOUNDS)->thread_count, 1);
    assert_int_equal(rig->words[0], 8);
    rig_run(rig, "", "ld.global.u32 %r1, [%a+-4]; add.u32 %r1, %r1, 1; st.global.u32 [%bi], %r1;");
    assert_int_equal(rig_fault(rig, FAULT_OUT_OF_BOUNDS)->thread_count, 64);
    assert_int_equal(rig->words[HALF], 1);
}

static void a_pointer_keeps_its_origin_through_a_call(void **state) {
    rig_run(*state,
            ".func put(.param .b64 at) { .reg .b64 %p; ld.param.u64 %p, [at]; st.u32 [%p+8000], 1; "
            "ret; }",
            "{ .param .b64 at; st.param.b64 [at], %ai; call put, (at); }");
    const struct fault *fault = rig_fault(*state, FAULT_OUT_OF_BOUNDS);
    assert_string_equal(fault->access.function->name, "put");
    assert_int_equal(fault->access.callers[0]->mnemonic->opcode, PTX_OP_CALL);
}

static void a_pointer_rebased_by_a_difference_is_no_overrun(void **state) {
    struct rig *rig = *state;
    rig_run(rig, "", "sub.u64 %d0, %b, %a; add.u64 %d1, %ai, %d0; st.global.u32 [%d1], %t;");
    rig_assert_silent(rig);
    assert_int_equal(rig->words[HALF + 63], 63);
}

static void threads_may_choose_between_pointers(void **state) {
    struct rig *rig = *state;
    rig_run(rig, "",
            "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; mov.u64 %d0, %ai; @%p0 mov.u64 %d0, %bi; "
            "st.global.u32 [%d0], 5;");
    rig_assert_silent(rig);
    assert_int_equal(rig->words[1] + rig->words[HALF + 2], 10);
}

static void shared_variables_are_held_apart(void **state) {
    rig_run(*state, ".shared .align 4 .b8 low[128]; .shared .align 4 .b8 high[128];",
            "mov.u32 %r1, low; mad.lo.u32 %r1, %t, 4, %r1; st.shared.u32 [%r1], %t; st.shared.u32 "
            "[high], 0;");
    const struct fault *fault = rig_fault(*state, FAULT_OUT_OF_BOUNDS);
    assert_string_equal(fault->object.variable->name, "low");
    assert_int_equal(fault->thread_count, 32);
}

static void locals_in_one_depot_are_held_apart(void **state) {
    rig_run(*state, "",
            ".local .align 4 .b8 __local_depot0[32]; .reg .b64 %SPL; mov.u64 %SPL, __local_depot0;"
            "add.u64 %d0, %SPL, 0; add.u64 %d1, %SPL, 16; st.local.u32 [%d1+12], 1; st.local.u32 "
            "[%d0+16], 9; ld.local.u32 %r1, [%d1]; st.global.u32 [%ai], %r1;");
    assert_int_equal(rig_fault(*state, FAULT_OUT_OF_BOUNDS)->object.size, 16);
    assert_int_equal(((struct rig *)*state)->words[63], 9);
}

static void freed_memory_is_not_touched(void **state) {
    struct rig *rig = *state;
    exec_memory_remove(rig->launch.memory, RIG_ADDRESS);
    rig_run(rig, "", "st.global.u32 [%ai], 1;");
    assert_int_equal(rig_fault(rig, FAULT_USE_AFTER_FREE)->thread_count, 64);
    assert_int_equal(rig->words[0], 0);
}

static void misaligned_and_far_accesses_end_the_launch(void **state) {
    rig_run(*state, "", "ld.global.v2.u32 {%r1, %r2}, [%ai];");
    assert_int_equal(rig_fault(*state, FAULT_MISALIGNED)->access.thread[0], 1);
    rig_run(*state, "", "mov.u64 %d0, 0; ld.global.u32 %r1, [%d0];");
    assert_int_equal(rig_fault(*state, FAULT_FAR_ACCESS)->object.kind, FAULT_NO_OBJECT);
}

static void the_heap_checks_its_blocks(void **state) {
    const char *heap =
        ".extern .func (.param .b64 r) malloc(.param .b64 n); .extern .func free(.param .b64 p);";
#define MALLOC                                                                                  \
    "{ .param .b64 n; .param .b64 r; st.param.b64 [n], 8; call (r), malloc, (n); ld.param.b64 " \
    "%d0, [r]; }"
#define FREE "{ .param .b64 p; st.param.b64 [p], %d0; call free, (p); }"
    rig_run(*state, heap, MALLOC "st.u32 [%d0+4], 1;" FREE);
    rig_assert_silent(*state);
    rig_run(*state, heap, MALLOC "st.u32 [%d0+8], 1;" FREE);
    assert_int_equal(rig_fault(*state, FAULT_OUT_OF_BOUNDS)->thread_count, 64);
    rig_run(*state, heap, MALLOC FREE "st.u32 [%d0], 1;");
    rig_fault(*state, FAULT_USE_AFTER_FREE);
    rig_run(*state, heap, MALLOC FREE FREE);
    rig_fault(*state, FAULT_BAD_FREE);
}

static void faults_of_many_blocks_and_host_threads_are_one(void **state) {
    struct rig *rig = *state;
    rig->launch.grid[0] = 2000;
    rig->launch.threads = 4;
    rig_run(rig, "", "st.global.u32 [%ai], 1;");
    const struct fault *fault = rig_fault(rig, FAULT_OUT_OF_BOUNDS);
    assert_int_equal(fault->thread_count, 2000 * 64 - HALF);
    assert_int_equal(fault->access.block[0], HALF / 64);
}

enum { MEBIBYTE = 1 << 20, PIECE_WORDS = 64 };

static void add_piece(struct rig *rig, uint64_t offset, uint32_t *words, uint64_t size) {
    exec_memory_add(rig->launch.memory, RIG_ADDRESS + offset, words, size, EXEC_REGION_WRITTEN);
}

static void an_overrun_past_two_mebibytes_fails_the_launch(void **state) {
    struct rig *rig = *state;
    uint32_t *large = calloc(4, MEBIBYTE);
    add_piece(rig, 64 * MEBIBYTE, large, 4 * MEBIBYTE);
    rig->pointers[1] = (struct kernel_pointer){8, RIG_ADDRESS + 64 * MEBIBYTE, 4 * MEBIBYTE, false};
    rig_run(rig, "", "st.global.u32 [%b+6291456], 1;");
    rig_fault(rig, FAULT_OUT_OF_BOUNDS);
    /* It still runs to its end, so that the fault has the furthest address. */
    rig->launch.grid[0] = 2;
    rig_run(rig, "", "st.global.u32 [%bi+6291456], 1;");
    assert_true(rig->result.fatal && rig->result.fatal->is_fatal);
    assert_int_equal(rig->result.fatal->thread_count, 128);
    free(large);
}

static void an_access_in_another_allocation_is_reported_and_made(void **state) {
    struct rig *rig = *state;
    _Alignas(16) uint32_t other[PIECE_WORDS] = {0};
    add_piece(rig, 64 * MEBIBYTE, other, sizeof other);
    rig_run(rig, "", "st.global.u32 [%ai+67108864], %t;");
    assert_int_equal(rig_fault(rig, FAULT_OUT_OF_BOUNDS)->object.pointer, 0);
    assert_int_equal(other[63], 63);
    /* A difference of loaded pointers moves it there on purpose. */
    memcpy(&rig->words[HALF], (uint64_t[]){RIG_ADDRESS, RIG_ADDRESS + 64 * MEBIBYTE}, 16);
    rig_run(rig, "",
            "ld.global.v2.u64 {%d0, %d1}, [%b]; sub.u64 %d0, %d1, %d0; add.u64 %d0, %ai, %d0; "
            "st.global.u32 [%d0], 5;");
    rig_assert_silent(rig);
    assert_int_equal(other[63], 5);
}

static void an_object_in_pieces_is_valid_where_it_is_mapped(void **state) {
    struct rig *rig = *state;
    _Alignas(16) uint32_t low[PIECE_WORDS / 2] = {0}, high[PIECE_WORDS / 2] = {0};
    add_piece(rig, 64 * MEBIBYTE, low, sizeof low);
    add_piece(rig, 64 * MEBIBYTE + sizeof low, high, sizeof high);
    rig->pointers[1] =
        (struct kernel_pointer){8, RIG_ADDRESS + 64 * MEBIBYTE, 16 * MEBIBYTE, false};
    rig_run(rig, "", "st.global.u32 [%bi], %t;");
    rig_assert_silent(rig);
    assert_int_equal(low[31] + high[31], 31 + 63);
    rig_run(rig, "", "st.global.u32 [%bi+4], %t;");
    const struct fault *fault = rig_fault(rig, FAULT_UNMAPPED);
    assert_int_equal(fault->access.thread[0], 63);
    assert_int_equal(fault->object.size, 16 * MEBIBYTE);
    rig_run(rig, "", "st.global.u32 [%b+8388608], %t;");
    assert_int_equal(rig->result.fatal->kind, FAULT_UNMAPPED);
    rig_run(rig, "", "st.global.u32 [%b], %t;");
    assert_int_equal(rig_fault(rig, FAULT_RACE)->object.kind, FAULT_ARGUMENT);
    exec_memory_remove(rig->launch.memory, RIG_ADDRESS + 64 * MEBIBYTE + sizeof low);
    rig_run(rig, "", "st.global.u32 [%bi], 1;");
    assert_int_equal(rig_fault(rig, FAULT_USE_AFTER_FREE)->thread_count, 32);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_overrun_into_a_neighbour_is_made),
        RIG_TEST(a_read_gives_live_memory_and_otherwise_zero),
        RIG_TEST(a_pointer_keeps_its_origin_through_a_call),
        RIG_TEST(a_pointer_rebased_by_a_difference_is_no_overrun),
        RIG_TEST(threads_may_choose_between_pointers),
        RIG_TEST(shared_variables_are_held_apart),
        RIG_TEST(locals_in_one_depot_are_held_apart),
        RIG_TEST(freed_memory_is_not_touched),
        RIG_TEST(misaligned_and_far_accesses_end_the_launch),
        RIG_TEST(the_heap_checks_its_blocks),
        RIG_TEST(faults_of_many_blocks_and_host_threads_are_one),
        RIG_TEST(an_overrun_past_two_mebibytes_fails_the_launch),
        RIG_TEST(an_access_in_another_allocation_is_reported_and_made),
        RIG_TEST(an_object_in_pieces_is_valid_where_it_is_mapped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
