/* What contraction must leave alone. Its agreement with ptxas is in tests/differential. */
#include "ptx/analysis/contract.h"

#include <setjmp.h>

#include <cmocka.h>

/* `expected` has what runs in place of the body's instructions. */
static void check(const char *body, const char *expected) {
    struct text text = {0};
    text_format(&text,
                ".version 8.5\n.target sm_90\n.address_size 64\n"
                ".func (.reg .f32 r) f() { .reg .f32 a, b, c, m; .reg .pred p; %s }",
                body);
    struct ptx_error error;
    struct ptx_module *module = ptx_parse(text.bytes, text.length, &error);
    assert_non_null(module);
    const struct ptx_function *function = module->functions[0];
    struct ptx_flow flow = ptx_flow_build(&module->arena, function);
    const struct ptx_instruction **instructions = ptx_contract(&module->arena, function, &flow);
    text_clear(&text);
    for (uint32_t i = 0; i < function->instruction_count; i++)
        if (instructions[i])
            text_format(&text, "%s;", instructions[i]->mnemonic->spelling);
    assert_string_equal(text_string(&text), expected);
    ptx_module_free(module);
    text_free(&text);
}

static void products_are_fused_only_where_they_can_be(void **state) {
    (void)state;
    check("mul.f32 m, a, b; sub.f32 r, m, c;", "fma.negate_addend.f32;");
    check("mul.f32 m, a, b; mov.f32 a, c; sub.f32 r, m, c;", "mul.f32;mov.f32;sub.f32;");
    check("mul.f32 m, m, b; sub.f32 r, m, c;", "mul.f32;sub.f32;");
    check("@p mul.f32 m, a, b; sub.f32 r, m, c;", "mul.f32;sub.f32;");
    check("mul.f32 r, a, b; sub.f32 m, r, c;", "mul.f32;sub.f32;");
    check("mul.f32 m, a, b; L: sub.f32 r, m, c; @p bra L;", "mul.f32;sub.f32;bra;");
}

static void negations_are_absorbed_only_where_they_can_be(void **state) {
    (void)state;
    check("neg.f32 m, a; fma.rn.f32 r, b, m, c;", "fma.negate_product.rn.f32;");
    check("neg.f32 m, a; fma.rn.f32 r, b, c, m;", "fma.negate_addend.rn.f32;");
    check("neg.f32 m, a; fma.rn.f32 r, m, m, c;", "neg.f32;fma.rn.f32;");
    check("neg.ftz.f32 m, a; fma.rn.f32 r, b, m, c;", "neg.ftz.f32;fma.rn.f32;");
    check("neg.f32 m, a; mov.f32 a, c; fma.rn.f32 r, b, m, c;", "neg.f32;mov.f32;fma.rn.f32;");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_are_fused_only_where_they_can_be),
        cmocka_unit_test(negations_are_absorbed_only_where_they_can_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
