/* What the executor remembers from earlier blocks and passes changes no result and no fault. */
#include "rig.h"

#include "base/heap.h"
#include "exec/memory.h"
#include "exec/module.h"

#include <string.h>

static unsigned draw(uint64_t *seed, unsigned limit) {
    return (*seed = hash_integer(*seed + 1)) % limit;
}

static void fill_at_random(struct rig *rig, uint64_t seed) {
    for (unsigned i = 0; i < RIG_WORDS; i++)
        rig->words[i] = draw(&seed, UINT32_MAX);
}

/* ---- Compiled loops ---- */

/* r, d and p stand for a register of 32 bits, one of 64 and a predicate, and n for a small number.
 */
static const char *const instructions[] = {
    "add.s32 #r, #r, #r;",
    "sub.s32 #r, #r, #r;",
    "xor.b32 #r, #r, 0x9e3779b1;",
    "add.s64 #d, #d, #d;",
    "sub.s64 #d, #d, -#n;",
    "xor.b64 #d, #d, #d;",
    "and.b32 #r, #r, #r;",
    "or.b64 #d, #d, 0x123456789;",
    "mad.lo.s32 #r, #r, #r, #r;",
    "mul.lo.s64 #d, #d, #d;",
    "mul.wide.s32 #d, #r, #r;",
    "mad.wide.u32 #d, #r, #r, #d;",
    "mad.wide.s32 #d, #r, -#n, #d;",
    "shl.b32 #r, #r, #n;",
    "shr.u32 #r, #r, #n;",
    "shr.s32 #r, #r, #n;",
    "shl.b64 #d, #d, #n;",
    "shr.s64 #d, #d, #n;",
    "shr.u64 #d, #d, #n;",
    "shl.b32 #r, #r, #r;",
    "cvt.s64.s32 #d, #r;",
    "cvt.u64.u32 #d, #r;",
    "cvt.u32.u64 #r, #d;",
    "mov.b32 #r, #r;",
    "mov.b64 #d, #d;",
    "setp.lt.s32 #p, #r, #r;",
    "setp.le.u32 #p, #r, #r;",
    "setp.gt.s64 #p, #d, #d;",
    "setp.ge.u64 #p, #d, #d;",
    "setp.ge.s32 #p, #r, -#n;",
    "setp.lt.u64 #p, #d, #d;",
    "setp.le.s64 #p, #d, #d;",
    "setp.gt.u32 #p, #r, #r;",
    "setp.eq.s32 #p, #r, #r;",
    "setp.ne.s64 #p, #d, #d;",
    "xor.pred #p, #p, #p;",
    "selp.b32 #r, #r, #r, #p;",
    "selp.b64 #d, #d, #n, #p;",
    "@#p add.s32 #r, #r, #n;",
    "@!#p neg.s64 #d, #d;",
    "min.s32 #r, #r, #r;",
    "mul.f32 #r, #r, #r;",
    "ld.global.u32 #r, [%d9];",
    "ld.global.s16 #r, [%d9+2];",
    "ld.global.u64 #d, [%a+8];",
    "@#p st.global.u32 [%bi], #r;",
    "@#p bar.warp.sync -1;",
};

static void add_instruction(struct text *text, uint64_t *seed) {
    for (const char *at = instructions[draw(seed, COUNT_OF(instructions))]; *at; at++)
        if (*at != '#')
            text_add_bytes(text, at, 1);
        else if (*++at == 'n')
            text_format(text, "%u", draw(seed, 70));
        else
            text_format(text, "%%%c%u", *at, draw(seed, *at == 'p' ? 3 : 6));
    text_add(text, "\n");
}

/* Each pass folds every register into %d8, and reads a new word into one of them. */
static void write_random_loop(struct text *text, uint64_t seed) {
    for (unsigned i = 0; i < 6; i++)
        text_format(text, "ld.global.u32 %%r%u, [%%a+%u]; ld.global.u64 %%d%u, [%%a+%u];", i, 4 * i,
                    i, 32 + 8 * i);
    text_add(text, "setp.eq.u32 %p0, 0, 0; setp.eq.u32 %p1, 0, 1; setp.eq.u32 %p2, 0, 0;"
                   "mov.u32 %r9, 0; mov.u64 %d8, 0;\n"
                   "again: mad.wide.u32 %d9, %r9, 4, %a; ld.global.u32 %r1, [%d9];\n");
    for (unsigned i = 0; i < 40; i++)
        add_instruction(text, &seed);
    for (unsigned i = 0; i < 6; i++)
        text_format(text, "mad.lo.u64 %%d8, %%d8, 31, %%d%u; mad.wide.u32 %%d8, %%r%u, 77, %%d8;",
                    i, i);
    text_add(text, "add.u32 %r9, %r9, 1; setp.lt.u32 %p3, %r9, 400; @%p3 bra again;"
                   "mad.wide.u32 %d9, %t, 8, %b; st.global.u64 [%d9+1024], %d8;");
}

static void compiled_loops_compute_what_the_interpreter_does(void **state) {
    struct rig *rig = *state;
    for (unsigned seed = 0; seed < 200; seed++) {
        struct text body = {0};
        write_random_loop(&body, seed * 1000);
        rig->launch.block[0] = seed % 2 ? 1 : 32;
        rig->launch.checks = seed % 4 < 2 ? CHECK_BOUNDS : CHECK_ALL & ~CHECK_NUMBERS & ~CHECK_RACE;
        fill_at_random(rig, seed);
        rig_run_both_ways(rig, "", body.bytes);
        rig_assert_silent(rig);
        assert_int_equal(rig->launch.module->compiled_loops.count, 1);
        text_free(&body);
    }
}

#define SUM_WORDS(count)                                                                           \
    "mov.u32 %r1, 0; mov.u32 %r2, 0; mov.u64 %d0, %a;\n"                                           \
    "again: ld.global.u32 %r3, [%d0];\n add.u32 %r1, %r1, %r3; add.u64 %d0, %d0, 4; add.u32 %r2, " \
    "%r2, 1;\nsetp.lt.u32 %p0, %r2, " #count "; @%p0 bra again;\n"

static void a_compiled_loop_is_held_to_its_array(void **state) {
    struct rig *rig = *state;
    rig_run_both_ways(rig, "", SUM_WORDS(2048) "st.global.u32 [%bi], %r1;");
    rig_assert_silent(rig);
    rig_run_both_ways(rig, "", SUM_WORDS(2049) "st.global.u32 [%bi], %r1;");
    assert_int_equal(rig_fault(rig, FAULT_OUT_OF_BOUNDS)->access.address, rig->pointers[1].base);
    assert_int_equal(rig->launch.module->compiled_loops.count, 1);
}

static void a_compiled_loop_passes_on_what_was_never_written(void **state) {
    struct rig *rig = *state;
    exec_memory_mark_unwritten(rig->launch.memory, RIG_ADDRESS + 4000, 4);
    rig_run_both_ways(rig, "", SUM_WORDS(2048) "st.global.u32 [%bi], %r1;");
    assert_int_equal(rig_fault(rig, FAULT_UNINITIALIZED)->access.address, RIG_ADDRESS + 4000);
}

static void a_compiled_loop_spares_the_registers_of_waiting_threads(void **state) {
    struct rig *rig = *state;
    fill_at_random(rig, 1);
    rig->launch.grid[0] = 2;
    rig_run_both_ways(rig, "",
                      "mov.u32 %r1, 7; mul.lo.u32 %r4, %t, %c; setp.ne.u32 %p1, %r4, 0; @%p1 bra "
                      "done;" SUM_WORDS(1000) "done: st.global.u32 [%bi], %r1;");
    assert_int_equal(rig->launch.module->compiled_loops.count, 1);
    assert_int_equal(rig->words[RIG_WORDS / 2 + 65], 7);
}

static void a_compiled_loop_that_never_ends_times_out(void **state) {
    struct rig *rig = *state;
    rig->launch.timeout = 0.05;
    rig_run(rig, "",
            "mov.u64 %d0, 1; again: add.u64 %d0, %d0, 2; setp.ne.u64 %p0, %d0, 0; @%p0 bra again;");
    rig_fault(rig, FAULT_TIMEOUT);
}

/* ---- Remembered plans ---- */

static void the_last_block_alone_overruns(void **state) {
    struct rig *rig = *state;
    rig->launch.grid[0] = 32;
    rig_run_both_ways(rig, "", "ld.global.u32 %r1, [%ai]; st.global.u32 [%bi], %r1;");
    rig_assert_silent(rig);
    rig_run_both_ways(rig, "", "ld.global.u32 %r1, [%ai+4]; st.global.u32 [%bi], %r1;");
    assert_int_equal(rig_fault(rig, FAULT_OUT_OF_BOUNDS)->access.block[0], 31);
}

static void a_step_or_an_array_may_change_from_block_to_block(void **state) {
    struct rig *rig = *state;
    rig->launch.grid[0] = 8;
    fill_at_random(rig, 2);
    rig_run_both_ways(rig, "",
                      "mul.lo.u32 %r1, %t, %c; and.b32 %r2, %c, 2; setp.eq.u32 %p0, %r2, 0; "
                      "add.u64 %d1, %b, 4096;"
                      "selp.b64 %d0, %a, %d1, %p0; mad.wide.u32 %d0, %r1, 4, %d0;"
                      "ld.global.u32 %r1, [%d0]; st.global.u32 [%bi], %r1;");
    rig_assert_silent(rig);
}

/* Each block copies a box of its threads, whose edges come from the block's index. */
static void a_box_within_a_block_touches_nothing_else(void **state) {
    struct rig *rig = *state;
    for (unsigned width = 5; width <= 33; width += 1 + width % 4) {
        memcpy(rig->launch.block, (uint32_t[]){width, 4, 3}, sizeof rig->launch.block);
        rig->launch.grid[0] = 4;
        fill_at_random(rig, width);
        exec_memory_mark_unwritten(rig->launch.memory, rig->pointers[1].base,
                                   rig->pointers[1].size);
        rig_run(rig, "",
                "mov.u32 %r1, %tid.y; mov.u32 %r2, %tid.z; and.b32 %r4, %c, 1; shr.u32 %r5, %c, 1;"
                "setp.le.u32 %p0, %t, %r4; setp.lt.or.u32 %p0, %r1, %r5, %p0; setp.gt.or.u32 %p0, "
                "%r2, 1, %p0; @%p0 exit;"
                "mad.lo.u32 %r3, %r1, 40, %t; mad.lo.u32 %r3, %r2, 160, %r3; mad.lo.u32 %r3, %c, "
                "480, %r3;"
                "mad.wide.u32 %d0, %r3, 4, %a; mad.wide.u32 %d1, %r3, 4, %b;"
                "ld.global.u32 %r1, [%d0]; st.global.u32 [%d1], %r1;");
        rig_assert_silent(rig);
        struct backing *backing =
            &exec_memory_nearest(rig->launch.memory, RIG_ADDRESS).region->backing;
        for (unsigned i = 0; i < 4 * 480; i++) {
            unsigned x = i % 40, y = i / 40 % 4, z = i / 160 % 3, block = i / 480,
                     at = RIG_WORDS / 2 + i;
            bool is_inside = x > block % 2 && x < width && y >= block / 2 && z <= 1;
            assert_int_equal(rig->words[at] == rig->words[i], is_inside);
            assert_int_equal(backing_is_written(backing, 4 * at, 4), is_inside);
        }
    }
}

/* ---- Loads that stay in memory ---- */

static void a_load_keeps_its_value_whatever_comes_before_its_reader(void **state) {
    static const char *const between[] = {
        "", "st.global.u32 [%d0], 1;", "red.global.add.u32 [%d0], 1;",
        "ld.global.u32 %r4, [%d0+4];", "setp.gt.u32 %p0, %t, 8; @%p0 exit;"};
    static const char *const readers[] = {"add.u32 %r3, %r2, %r4;",
                                          "lop3.b32 %r3, %r2, %r4, %t, 0x96;",
                                          "setp.eq.u32 %p1, %c, 1; selp.b32 %r3, %r2, %r4, %p1;"};
    static const uint32_t shapes[][3] = {{64, 1, 1}, {50, 1, 1}, {32, 3, 1}, {16, 4, 1}};
    struct rig *rig = *state;
    rig->launch.grid[0] = 3;
    rig->launch.checks = CHECK_BOUNDS;
    for (unsigned i = 0; i < COUNT_OF(between) * COUNT_OF(readers) * COUNT_OF(shapes); i++) {
        struct text body = {0};
        text_format(&body,
                    "mov.u32 %%r1, %%tid.y; mad.lo.u32 %%r1, %%r1, 201, %%i; mov.u32 %%r4, 5;"
                    "mad.wide.u32 %%d0, %%r1, 4, %%a; mad.wide.u32 %%d1, %%r1, 4, %%b;"
                    "ld.global.u32 %%r2, [%%d0]; %s %s st.global.u32 [%%d1], %%r3;",
                    between[i % COUNT_OF(between)], readers[i % COUNT_OF(readers)]);
        memcpy(rig->launch.block, shapes[i % COUNT_OF(shapes)], sizeof *shapes);
        fill_at_random(rig, i);
        rig_run_both_ways(rig, "", body.bytes);
        rig_assert_silent(rig);
        text_free(&body);
    }
}

/* ---- Known phases of shared memory ---- */

static const char tile[] = ".shared .align 16 .b32 tile[128];";

/* %r1 is the address of tile[t], and %p1 holds in block 500 alone. */
#define LATE "mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; setp.eq.u32 %p1, %c, 500;\n"
#define FILL "st.shared.u32 [%r1], %i;\n"
#define READ_BESIDE "xor.b32 %r2, %r1, 4; ld.shared.u32 %r3, [%r2];\n"
#define KEEP "setp.eq.u32 %p2, %r3, -1; @%p2 trap;\n"

static void only_a_late_block_races(struct rig *rig, const char *body) {
    rig->launch.grid[0] = 500;
    rig_run_both_ways(rig, tile, body);
    rig_assert_silent(rig);
    rig->launch.grid[0] = 504;
    rig_run_both_ways(rig, tile, body);
    assert_int_equal(rig_fault(rig, FAULT_RACE)->access.block[0], 500);
}

static void a_block_that_leaves_the_known_accesses_is_checked_against_them(void **state) {
    only_a_late_block_races(*state, LATE FILL "@!%p1 bar.sync 0;\n" READ_BESIDE KEEP);
    only_a_late_block_races(*state, LATE FILL "bar.sync 0;\n" READ_BESIDE KEEP
                                              "@%p1 st.shared.u32 [%r1], -2;");
    only_a_late_block_races(*state, LATE FILL "bar.sync 0;\n" READ_BESIDE KEEP
                                              "@%p1 red.shared.add.u32 [%r1], 1;");
    only_a_late_block_races(*state, LATE FILL "bar.sync 0;\n" READ_BESIDE KEEP
                                              "@%p1 cp.async.ca.shared.global [%r1], [%a], 4;");
}

static void the_same_instruction_with_other_addresses_is_not_known(void **state) {
    only_a_late_block_races(*state, LATE FILL "selp.b32 %r4, 4, 0, %p1; xor.b32 %r2, %r1, %r4;"
                                              "ld.shared.u32 %r3, [%r2];" KEEP);
    only_a_late_block_races(*state,
                            LATE FILL "setp.eq.and.u32 %p1, %t, 30, %p1; selp.b32 %r4, 4, 0, %p1;"
                                      "add.u32 %r2, %r1, %r4; ld.shared.u32 %r3, [%r2];" KEEP);
}

static void the_same_accesses_after_other_meetings_are_not_known(void **state) {
    only_a_late_block_races(*state, LATE FILL "@!%p1 bar.warp.sync -1;\n" READ_BESIDE KEEP);
}

static void stores_that_were_equal_in_earlier_blocks_still_race(void **state) {
    only_a_late_block_races(*state, LATE "selp.b32 %r3, %t, 0, %p1; st.shared.u32 [tile], %r3;");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(compiled_loops_compute_what_the_interpreter_does),
        RIG_TEST(a_compiled_loop_is_held_to_its_array),
        RIG_TEST(a_compiled_loop_passes_on_what_was_never_written),
        RIG_TEST(a_compiled_loop_spares_the_registers_of_waiting_threads),
        RIG_TEST(a_compiled_loop_that_never_ends_times_out),
        RIG_TEST(the_last_block_alone_overruns),
        RIG_TEST(a_step_or_an_array_may_change_from_block_to_block),
        RIG_TEST(a_box_within_a_block_touches_nothing_else),
        RIG_TEST(a_load_keeps_its_value_whatever_comes_before_its_reader),
        RIG_TEST(a_block_that_leaves_the_known_accesses_is_checked_against_them),
        RIG_TEST(the_same_instruction_with_other_addresses_is_not_known),
        RIG_TEST(the_same_accesses_after_other_meetings_are_not_known),
        RIG_TEST(stores_that_were_equal_in_earlier_blocks_still_race),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
