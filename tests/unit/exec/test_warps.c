/* Whole warps copy, move matrices and exchange values at once. Each kernel must end with the words
 * and the faults that it has when its threads go one at a time. */
#include "rig.h"

enum { SILENT = -1, B = RIG_WORDS / 2 };

#define TILE ".shared .align 16 .b8 tile[2048];"
/* %r1 and %d1 are the thread's 16 bytes of the tile and of `a`, and %r2 is the next warp's. */
#define ROWS                                                                         \
    "mov.u32 %r0, tile; mad.lo.u32 %r1, %t, 16, %r0; mad.wide.u32 %d1, %t, 16, %a; " \
    "xor.b32 %r2, %t, 32; mad.lo.u32 %r2, %r2, 16, %r0; "
#define COPY "cp.async.cg.shared.global [%r1], [%d1], 16; "
#define WAIT "cp.async.wait_all; "
#define KEEP(address) "ld.shared.u32 %r9, [" address "]; st.global.u32 [%bi], %r9; "
#define USE(address) \
    "ld.shared.u32 %r9, [" address "]; add.u32 %r9, %r9, 1; st.global.u32 [%bi], %r9; "
#define FILL "st.shared.v4.u32 [%r1], {%t, %r1, %r2, %t}; "
#define LOAD_4(modifier, address)                                                          \
    "ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%r3, %r4, %r5, %r6}, [" address \
    "]; mad.wide.u32 %d2, %t, 16, %b; st.global.v4.u32 [%d2], {%r3, %r4, %r5, %r6}; "

static void reset(struct rig *rig) {
    for (uint32_t i = 0; i < RIG_WORDS; i++)
        rig->words[i] = i * 0x10203 + 1;
}

static void expect(struct rig *rig, int kind, const char *body) {
    reset(rig);
    rig_run_both_ways(rig, TILE, body);
    if (kind == SILENT)
        rig_assert_silent(rig);
    else
        rig_fault(rig, kind);
}

static void copies_are_in_flight_until_awaited(void **state) {
    struct rig *rig = *state;
    expect(rig, SILENT, ROWS COPY WAIT "bar.sync 0; " KEEP("%r2"));
    assert_int_equal(rig->words[B], rig->words[4 * 32]);
    expect(rig, FAULT_RACE, ROWS COPY "bar.sync 0; " KEEP("%r1"));
    expect(rig, FAULT_RACE, ROWS COPY WAIT KEEP("%r2"));
#define TWO_GROUPS                                                                       \
    ROWS COPY "cp.async.commit_group; cp.async.cg.shared.global [%r1+1024], [%d1], 16; " \
              "cp.async.commit_group; cp.async.wait_group 1; bar.sync 0; "
    expect(rig, SILENT, TWO_GROUPS KEEP("%r2"));
    expect(rig, FAULT_RACE, TWO_GROUPS KEEP("%r2+1024"));
}

static void lanes_await_their_own_copies(void **state) {
#define SOME_WAIT ROWS COPY "setp.lt.u32 %p0, %t, 40; @%p0 cp.async.wait_all; bar.sync 0; "
    expect(*state, SILENT, SOME_WAIT "@!%p0 ret; " KEEP("%r1"));
    expect(*state, FAULT_RACE, SOME_WAIT KEEP("%r1"));
}

static void copies_conflict_with_earlier_accesses(void **state) {
    expect(*state, FAULT_RACE, ROWS FILL "bar.sync 0; " KEEP("%r2") COPY WAIT);
    expect(*state, SILENT, ROWS FILL "bar.sync 0; " KEEP("%r1") COPY WAIT);
    expect(*state, FAULT_RACE,
           ROWS "and.b32 %r3, %t, 62; mad.lo.u32 %r1, %r3, 16, %r0; mov.u64 %d1, %a; " COPY WAIT);
}

static void copies_read_only_what_they_are_asked_to(void **state) {
    struct rig *rig = *state;
#define LIMITED(size)                                                                         \
    ROWS "add.u64 %d1, %d1, 7552; setp.lt.u32 %p0, %t, 40; selp.u32 %r3, 16, " size ", %p0; " \
         "cp.async.cg.shared.global [%r1], [%d1], 16, %r3; " WAIT KEEP("%r1")
    expect(rig, SILENT, LIMITED("0"));
    assert_int_equal(rig->words[B + 39], rig->words[B - 4]);
    assert_int_equal(rig->words[B + 40], 0);
    expect(rig, FAULT_OUT_OF_BOUNDS, LIMITED("4"));
    expect(rig, FAULT_OUT_OF_BOUNDS, LIMITED("16"));
}

static void copies_keep_bytes_unwritten(void **state) {
    struct rig *rig = *state;
    exec_memory_mark_unwritten(rig->launch.memory, RIG_ADDRESS + 16 * 50, 4);
    expect(rig, FAULT_UNINITIALIZED, ROWS COPY WAIT USE("%r1"));
    expect(rig, SILENT, ROWS COPY WAIT USE("%r1+4"));
}

static void matrix_loads_are_checked(void **state) {
    expect(*state, SILENT, ROWS FILL LOAD_4("", "%r1"));
    expect(*state, SILENT, ROWS FILL "bar.sync 0; " LOAD_4(".trans", "%r2"));
    expect(*state, FAULT_RACE, ROWS FILL LOAD_4("", "%r2"));
    expect(*state, FAULT_RACE, ROWS FILL "bar.sync 0; " LOAD_4("", "%r2") FILL);
    expect(*state, FAULT_RACE, ROWS COPY "bar.sync 0; " LOAD_4("", "%r1"));
    expect(*state, FAULT_OUT_OF_BOUNDS, ROWS FILL "bar.sync 0; " LOAD_4("", "%r1+1040"));
}

static void spare_lanes_give_no_address(void **state) {
#define HALF_LOAD(lanes)                                                                           \
    ROWS FILL "bar.sync 0; and.b32 %r3, %t, 31; setp.ge.u32 %p0, %r3, " lanes "; "                 \
              "@%p0 add.u32 %r2, %r2, 2048; ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r3, %r4}, " \
              "[%r2]; st.global.u32 [%bi], %r4;"
    expect(*state, SILENT, HALF_LOAD("16"));
    expect(*state, FAULT_OUT_OF_BOUNDS, HALF_LOAD("15"));
}

static void fragment_loads_are_checked(void **state) {
#define FRAGMENT(layout, stride)                                                           \
    "wmma.load.a.sync.aligned." layout                                                     \
    ".m16n16k16.shared.f16 {%r3, %r4, %r5, %r6, %r7, %r8, %r9, %r0}, [tile], " stride "; " \
    "mad.wide.u32 %d2, %t, 16, %b; st.global.v4.u32 [%d2], {%r3, %r5, %r8, %r0}; "
    expect(*state, SILENT, ROWS FILL "bar.sync 0; " FRAGMENT("row", "24"));
    expect(*state, SILENT, ROWS FILL "bar.sync 0; " FRAGMENT("col", "32"));
    expect(*state, FAULT_RACE, ROWS FILL FRAGMENT("row", "16"));
    expect(*state, FAULT_RACE, ROWS FILL FRAGMENT("col", "32"));
    expect(*state, FAULT_OUT_OF_BOUNDS, ROWS FILL "bar.sync 0; " FRAGMENT("row", "72"));
}

/* %r3 is the thread's word of the tile, where each warp's words start `apart` bytes after the
 * last's. */
#define WARP_RUNS(apart)                                                                          \
    ROWS "shr.u32 %r4, %t, 5; and.b32 %r3, %t, 31; mad.lo.u32 %r3, %r3, 4, %r0; mad.lo.u32 %r3, " \
         "%r4, " apart ", %r3; "                                                                  \
         "st.shared.u32 [%r3], %t; "

static void each_warp_may_have_its_own_run(void **state) {
    expect(*state, SILENT, WARP_RUNS("256") USE("%r3"));
    expect(*state, FAULT_RACE, WARP_RUNS("124"));
    expect(*state, FAULT_UNINITIALIZED, WARP_RUNS("256") "bar.sync 0; " USE("%r3+4"));
    expect(*state, FAULT_RACE,
           WARP_RUNS("256") "bar.sync 0; " USE("%r3") "st.shared.u32 [%r3+256], 0xff;");
}

static void a_row_remembers_its_last_two_readers(void **state) {
#define READ_BY_BOTH                 \
    ROWS FILL "bar.sync 0; " LOAD_4( \
        "", "%r2") "xor.b32 %r7, %t, 1; mad.lo.u32 %r7, %r7, 16, %r0; " LOAD_4("", "%r7")
    expect(*state, FAULT_RACE, READ_BY_BOTH FILL);
    expect(*state, SILENT, READ_BY_BOTH "bar.sync 0; " FILL);
}

static void waiting_warps_keep_their_registers(void **state) {
    struct rig *rig = *state;
    rig->launch.block[0] = 128;
    expect(rig, SILENT,
           "mov.u32 %r1, %t; mov.u32 %r2, 7; and.b32 %r3, %t, 32; setp.eq.u32 %p0, %r3, 0; @%p0 "
           "bra after; "
           "shfl.sync.up.b32 %r1|%p1, %r1, %t, 0x1800, -1; vote.sync.ballot.b32 %r2, %p1, -1; "
           "shfl.sync.bfly.b32 %r1, %r1, 3, 31, -1; "
           "after: add.u32 %r1, %r1, %r2; st.global.u32 [%bi], %r1;");
    assert_int_equal(rig->words[B + 64], 64 + 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(copies_are_in_flight_until_awaited),
        RIG_TEST(lanes_await_their_own_copies),
        RIG_TEST(copies_conflict_with_earlier_accesses),
        RIG_TEST(copies_read_only_what_they_are_asked_to),
        RIG_TEST(copies_keep_bytes_unwritten),
        RIG_TEST(matrix_loads_are_checked),
        RIG_TEST(spare_lanes_give_no_address),
        RIG_TEST(fragment_loads_are_checked),
        RIG_TEST(each_warp_may_have_its_own_run),
        RIG_TEST(a_row_remembers_its_last_two_readers),
        RIG_TEST(waiting_warps_keep_their_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
