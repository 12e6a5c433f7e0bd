/* Which instructions get a vector loop, and which are refused rather than guessed at. */
#include "exec/ops/ops.h"

#include "base/heap.h"

#include <setjmp.h>

#include <cmocka.h>

enum outcome { REFUSED, GENERAL, HOT, BY_WARP };

static enum outcome decode(const char *statement) {
    struct text text = {0};
    text_format(&text,
                ".version 8.8\n.target sm_100\n.address_size 64\n.entry k() {\n"
                ".reg .b16 h; .reg .b32 r; .reg .b64 w; .reg .pred p;\n%s;\n}",
                statement);
    struct ptx_error error;
    struct ptx_module *module = ptx_parse(text.bytes, text.length, &error);
    if (!module)
        fail_msg("%s: %s", statement, error.message);
    const struct ptx_instruction *instruction = module->functions[0]->instructions;
    struct ops_step steps[OPS_MAX_STEPS];
    struct ops_warp_operation operation;
    enum outcome outcome = REFUSED;
    if (ops_decode(instruction, OPS_BASELINE, steps))
        outcome = steps[0].vector ? HOT : GENERAL;
    else if (ops_decode_warp(&module->arena, instruction, &operation))
        outcome = BY_WARP;
    ptx_module_free(module);
    text_free(&text);
    return outcome;
}

static void expect(enum outcome outcome, const char *const *statements, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (decode(statements[i]) != outcome)
            fail_msg("%s: %d, and not %d", statements[i], decode(statements[i]), outcome);
}

static void common_forms_are_hot(void **state) {
    (void)state;
    static const char *const statements[] = {
        "add.s32 r, r, 1",      "mad.lo.s32 r, r, r, r",   "mul.wide.u32 w, r, 4",
        "setp.ne.s64 p, w, 0",  "setp.lo.u32 p, r, r",     "setp.gtu.f64 p, w, w",
        "selp.f32 r, r, r, p",  "add.rn.f64 w, w, w",      "fma.rm.f32 r, r, r, r",
        "cvt.sat.f32.f32 r, r", "cvt.rn.f32.s32 r, r",     "cvt.rzi.s32.f32 r, r",
        "cvt.rn.f16.f32 h, r",  "ex2.approx.ftz.f32 r, r", "rcp.approx.ftz.f64 w, w",
        "mov.b64 {_, r}, w",
    };
    expect(HOT, statements, COUNT_OF(statements));
}

static void unknown_forms_are_refused(void **state) {
    (void)state;
    static const char *const statements[] = {
        "add.s32 r, r",
        "add.s32 r, r, r, r",
        "add.rn.sat.f32x2 w, w, w",
        "mul.f32.f16 r, h, r",
        "add.ftz.s32 r, r, r",
        "fma.rn.oob.f16 h, h, h, h",
        "cvt.rs.f16x2.f32 r, r, r, r",
        "cvt.rs.satfinite.e2m3x4.f32 r, {r,r,r,r}, r",
        "lop3.b32 r, r, r, r, r",
        "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {r,r,r,r}, {r,r}, {r,r}, {r,r,r,r}",
        "mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r,r}, {r,r}, {r,r}, {r,r}, r, 0",
        "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r,r}, {r}, {r,r}, {r,r}",
        "ldmatrix.sync.aligned.m8n8.x4.b16 {r, r}, [w]",
        "tex.2d.v4.f32.f32 {r,r,r,r}, [w, {r, r}], r",
        "tex.2d.v4.f32.f32 {r,r,r,r}, [w, {r}]",
        "sust.p.1d.b32.trap [w, {r}], {r}",
    };
    expect(REFUSED, statements, COUNT_OF(statements));
}

static void their_known_neighbours_are_not(void **state) {
    (void)state;
    assert_int_equal(decode("lop3.b32 r, r, r, r, 0xe8"), GENERAL);
    assert_int_equal(decode("fma.rn.f16 h, h, h, h"), HOT);
    assert_int_equal(decode("ldmatrix.sync.aligned.m8n8.x2.b16 {r, r}, [w]"), BY_WARP);
    assert_int_equal(decode("tex.2d.v4.f32.f32 {r,r,r,r}, [w, {r, r}]"), BY_WARP);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(common_forms_are_hot),
        cmocka_unit_test(unknown_forms_are_refused),
        cmocka_unit_test(their_known_neighbours_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
