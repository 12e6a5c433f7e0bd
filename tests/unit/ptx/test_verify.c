/* The verifiers pass what the analyses make, and notice when it is spoiled. */
#include "parse.h"
#include "ptx/analysis/difference.h"
#include "ptx/analysis/verify.h"

static const char looping[] =
    HEAD ".func put(.param .b64 at) { .reg .b64 %p; ld.param.u64 %p, [at]; st.u32 [%p], 1; ret; }"
         ".entry k(.param .u64 a) { .reg .b64 %a, %b; .reg .pred %q; ld.param.u64 %a, [a];"
         "again: { .param .b64 at; st.param.b64 [at], %a; call put, (at); }"
         "add.u64 %a, %a, 4; setp.ne.u64 %q, %a, 0; @%q bra again; mov.u64 %b, %a; ret; }";

#define ASSERT_NOTICED(type, place, wrong, problem) \
    do {                                            \
        type kept = (place);                        \
        *(type *)&(place) = (wrong);                \
        assert_non_null(problem);                   \
        *(type *)&(place) = kept;                   \
        assert_null(problem);                       \
    } while (0)

static uint32_t index_of(const struct ptx_function *function, enum ptx_opcode opcode) {
    uint32_t index = 0;
    while (function->instructions[index].mnemonic->opcode != opcode)
        index++;
    return index;
}

static void a_spoiled_form_is_noticed(void **state) {
    (void)state;
    struct ptx_module *module = parse(looping);
    struct ptx_flat flat;
    assert_null(ptx_flatten(&module->arena, module, ptx_find_function(module, "k"), &flat));
    const struct ptx_function *function = &flat.function;
    uint32_t add = index_of(function, PTX_OP_ADD);
    ASSERT_NOTICED(uint32_t, function->instructions[add].operands[0].index, 999,
                   ptx_verify_flat(&flat));
    ASSERT_NOTICED(uint32_t, function->labels[0].instruction, 0, ptx_verify_flat(&flat));

    struct ptx_ssa ssa = ptx_ssa_build(&module->arena, function);
    struct ptx_step *step = &ssa.steps[add];
    ASSERT_NOTICED(uint32_t, step->reads[1], step->first_result, ptx_verify_ssa(&ssa));
    ASSERT_NOTICED(uint32_t, ssa.values[step->reads[1]].inputs[0], step->first_result,
                   ptx_verify_ssa(&ssa));
    ASSERT_NOTICED(uint32_t, ssa.flow.block_of[add], 0, ptx_verify_ssa(&ssa));
    ptx_module_free(module);
}

static void a_difference_is_found_only_in_the_addresses_own_slice(void **state) {
    (void)state;
    struct ptx_module *module =
        parse(HEAD ".entry k() { .reg .b64 %a, %b, %c, %d; sub.u64 %c, %a, %b; add.u64 %d, %a, %c;"
                   "sub.u64 %a, %a, 8; ld.u64 %b, [%d]; st.u32 [%a], 1; st.u32 [%b], 1; }");
    const struct ptx_function *kernel = module->functions[0];
    assert_true(ptx_address_may_hold_difference(kernel, &kernel->instructions[3]));
    assert_false(ptx_address_may_hold_difference(kernel, &kernel->instructions[4]));
    assert_false(ptx_address_may_hold_difference(kernel, &kernel->instructions[5]));
    ptx_module_free(module);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spoiled_form_is_noticed),
        cmocka_unit_test(a_difference_is_found_only_in_the_addresses_own_slice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
