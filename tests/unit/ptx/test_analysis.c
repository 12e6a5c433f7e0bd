/* Code on which an analysis could wrongly conclude that an access needs no check. */
#include "base/heap.h"
#include "parse.h"
#include "ptx/analysis/ranges.h"

static void recursion_through_a_plain_function_is_refused(void **state) {
    (void)state;
    struct ptx_module *module = parse(HEAD ".global .u32 cell;\n.func relay();\n"
                                           ".func store() { call relay; st.u32 [cell], 1; }\n"
                                           ".func relay() { call store; }\n"
                                           ".entry k() { call store; }");
    struct ptx_flat flat;
    const char *failure =
        ptx_flatten(&module->arena, module, ptx_find_function(module, "k"), &flat);
    assert_non_null(failure);
    assert_non_null(strstr(failure, "recursive"));
    ptx_module_free(module);
}

struct survey {
    const struct ptx_function *function;
    struct ptx_ranges *ranges;
    struct interval offsets;
};

static void note_access(void *context, uint32_t instruction) {
    struct survey *survey = context;
    struct ptx_access accesses[PTX_MAX_ACCESSES];
    if (ptx_accesses_of(&survey->function->instructions[instruction], accesses) == 1)
        survey->offsets =
            ptx_range_of_address(survey->ranges, instruction, accesses, RANGE_THOROUGH).known;
}

/* The offsets from %base that the body's one store may reach, in a block of 1,024 threads. */
static struct interval offsets_stored(const char *body) {
    struct text text = {0};
    text_format(&text,
                HEAD ".entry k(.param .u64 array) {\n"
                     ".reg .b16 %%h; .reg .b32 %%i, %%n; .reg .b64 %%base, %%at; .reg .pred %%p;\n"
                     "ld.param.u64 %%base, [array];\n%s\n}",
                body);
    struct ptx_module *module = parse(text.bytes);
    struct arena *arena = &module->arena;
    struct ptx_flat flat;
    assert_null(ptx_flatten(arena, module, module->functions[0], &flat));
    struct ptx_ssa ssa = ptx_ssa_build(arena, &flat.function);
    struct ptx_origins origins = ptx_origins_find(arena, &flat, &ssa, NULL, 0);
    struct ptx_facts facts = {
        .numbers = (int64_t[]){1, 1, 1, 1024, 1, 1},
        .places = ARENA_ARRAY(arena, uint32_t, ssa.value_count),
        .alignments = ARENA_ARRAY(arena, uint32_t, origins.object_count),
    };
    bool *wanted = ARENA_ARRAY(arena, bool, flat.function.instruction_count);
    memset(wanted, true, flat.function.instruction_count);
    struct survey survey = {&flat.function, ptx_ranges_prepare(arena, &origins), INTERVAL_EMPTY};
    assert_true(ptx_ranges_solve(survey.ranges, &facts, wanted, note_access, &survey));
    ptx_module_free(module);
    text_free(&text);
    return survey.offsets;
}

#define STORE_AT_I "mad.wide.s32 %at, %i, 1, %base; st.global.u8 [%at], 1;\n"

static void a_test_of_the_low_byte_leaves_the_rest_open(void **state) {
    (void)state;
#define IF_ZERO(conversion) \
    "mov.u32 %i, %tid.x; " conversion " %h, %i; setp.ne.u16 %p, %h, 0; @%p ret;\n" STORE_AT_I
    assert_int_equal(offsets_stored(IF_ZERO("cvt.u16.u32")).high, 0);
    assert_true(offsets_stored(IF_ZERO("cvt.u8.u32")).high >= 768);
}

/* The limit is 8 or 9, and may be the one that the counter is not on each pass. */
static void a_limit_that_moves_counts_no_loop(void **state) {
    (void)state;
#define UNTIL_LIMIT(source)                                                         \
    "mov.u32 %i, 0;\nloop:\n" STORE_AT_I "add.s32 %i, %i, 1;\n" source              \
    "not.b32 %n, %n; and.b32 %n, %n, 1; add.s32 %n, %n, 8; setp.ne.s32 %p, %i, %n;" \
    "@%p bra loop;"
    assert_int_equal(offsets_stored(UNTIL_LIMIT("mov.u32 %n, %tid.x;")).high, 8);
    static const char *const moving[] = {
        UNTIL_LIMIT("cvt.u16.u32 %h, %i; mov.b32 %n, {%h, %h};"),
        UNTIL_LIMIT("add.cc.u32 %n, %i, -8; addc.u32 %n, 0, 0;"),
        UNTIL_LIMIT("mov.u32 %n, %clock;"),
    };
    for (size_t i = 0; i < COUNT_OF(moving); i++)
        assert_true(offsets_stored(moving[i]).high > 9);
}

/* Three passes of 1,024, of which the mask lets 2,500 through. */
static void a_mask_bounds_a_pointer_that_moves_by_itself(void **state) {
    (void)state;
#define WITH_MASK(mask)                                                                   \
    "mov.u32 %i, %tid.x; mov.u32 %n, 2500; mad.wide.u32 %at, %i, 4, %base;\nloop:\n" mask \
    "@%p st.global.u32 [%at], 1; add.s64 %at, %at, 4096; sub.s32 %n, %n, 1024;\n"         \
    "setp.gt.s32 %p, %n, 0; @%p bra loop;"
    assert_int_equal(offsets_stored(WITH_MASK("setp.lt.s32 %p, %i, %n;")).high, 4 * 2499);
    assert_int_equal(offsets_stored(WITH_MASK("setp.le.s32 %p, %i, %n;")).high, 4 * 2500);
    assert_int_equal(offsets_stored(WITH_MASK("setp.gt.s32 %p, %i, %n;")).high, 4 * 3071);
}

/* Every thread whose product wraps to 0 passes the test. */
static void a_sum_that_wraps_bounds_nothing(void **state) {
    (void)state;
#define IF_SMALL(shift) \
    "mov.u32 %i, %tid.x; shl.b32 %n, %i, " shift "; setp.gt.u32 %p, %n, 64; @%p ret;\n" STORE_AT_I
    assert_int_equal(offsets_stored(IF_SMALL("0")).high, 64);
    assert_true(offsets_stored(IF_SMALL("30")).high >= 1020);
#define WIDENED(conversion)                                            \
    "mov.u32 %i, %tid.x; sub.s32 %n, %i, 1; " conversion " %at, %n;\n" \
    "add.s64 %at, %base, %at; st.global.u8 [%at], 1;"
    assert_int_equal(offsets_stored(WIDENED("cvt.s64.s32")).high, 1022);
    assert_int_equal(offsets_stored(WIDENED("cvt.u64.u32")).high, UINT32_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_through_a_plain_function_is_refused),
        cmocka_unit_test(a_test_of_the_low_byte_leaves_the_rest_open),
        cmocka_unit_test(a_limit_that_moves_counts_no_loop),
        cmocka_unit_test(a_mask_bounds_a_pointer_that_moves_by_itself),
        cmocka_unit_test(a_sum_that_wraps_bounds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
