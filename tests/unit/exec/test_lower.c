/* What lowering makes of a function, and the verifier that holds it to that. */
#include "rig.h"

#include "exec/module.h"

static const char summing[] =
    "mov.u32 %r1, 0; mov.u32 %r2, 0; again: ld.global.u32 %r3, [%ai]; add.u32 %r1, %r1, %r3;"
    "add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, %t; @%p0 bra again; st.global.u32 [%bi], %r1;";

static const struct exec_program *lower(struct rig *rig, const char *body) {
    rig_run(rig, "", body);
    return exec_module_program(rig->launch.module, rig->launch.kernel, false);
}

static struct op *find_op(const struct op *ops, uint32_t count, enum op_code code) {
    for (uint32_t i = 0; i < count; i++)
        if (ops[i].code == code)
            return (struct op *)&ops[i];
    return NULL;
}

static void what_every_block_shares_is_computed_once(void **state) {
    const struct exec_program *program = lower(*state, summing);
    assert_non_null(find_op(program->prologue, program->prologue_count, OP_ARGUMENT));
    assert_null(find_op(program->ops, program->op_count, OP_ARGUMENT));
    assert_int_equal(find_op(program->ops, program->op_count, OP_SPECIAL)->special.kind,
                     SPECIAL_BLOCK_INDEX);
}

static void a_watched_program_computes_nothing_ahead(void **state) {
    struct rig *rig = *state;
    const struct exec_program *usual = lower(rig, "div.u32 %r1, %t, 3; st.global.u32 [%ai], %r1;"),
                              *watched =
                                  exec_module_program(rig->launch.module, rig->launch.kernel, true);
    assert_non_null(find_op(usual->prologue, usual->prologue_count, OP_COMPUTE));
    assert_null(find_op(watched->prologue, watched->prologue_count, OP_COMPUTE));
}

static void slots_are_reused(void **state) {
    struct text body = {0};
    text_add(&body, ".reg .b32 %x<201>; ld.global.u32 %x0, [%ai];");
    for (unsigned i = 0; i < 200; i++)
        text_format(&body, "mul.lo.u32 %%x%u, %%x%u, %%x%u;", i + 1, i, i);
    text_add(&body, "st.global.u32 [%ai], %x200;");
    assert_true(lower(*state, body.bytes)->slot_count < 20);
    text_free(&body);
}

static void the_verifier_notices_a_spoiled_program(void **state) {
    const struct exec_program *program = lower(*state, summing);
    struct op *branch = find_op(program->ops, program->op_count, OP_BRANCH), kept = *branch;
    assert_null(program_verify(program));
    branch->jump.target = program->op_count;
    assert_non_null(program_verify(program));
    *branch = kept;
    /* Threads that wait after the loop still need their sum. */
    branch[1].live = (const uint64_t[2]){0};
    assert_non_null(program_verify(program));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(what_every_block_shares_is_computed_once),
        RIG_TEST(a_watched_program_computes_nothing_ahead),
        RIG_TEST(slots_are_reused),
        RIG_TEST(the_verifier_notices_a_spoiled_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
