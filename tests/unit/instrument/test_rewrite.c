/* Checked kernels, with the executor as the card: it checks nothing, and makes what they ask for.
 */
#include "instrument/record.h"
#include "instrument/rewrite.h"

#include "base/heap.h"
#include "exec/exec.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { THREADS = 8, MOST_SLOTS = 16 };
#define CARD ((uint64_t)1 << 40)
#define ON_CARD(member) (CARD + offsetof(struct card, member))

/* The kernel's argument is held to the first THREADS words. */
static struct card {
    _Alignas(64) uint32_t words[2 * THREADS];
    struct check_record records[MOST_SLOTS];
    struct check_tally tallies[MOST_SLOTS];
    uint32_t bell;
} card;

static struct ptx_module *parse(const char *text) {
    struct ptx_error error;
    struct ptx_module *module = ptx_parse(text, strlen(text), &error);
    if (!module)
        fail_msg("line %u: %s", error.line, error.message);
    return module;
}

static bool run_on_card(const char *text, const void *arguments) {
    struct ptx_module *module = parse(text);
    uint64_t *addresses = HEAP_ARRAY(uint64_t, module->variable_count);
    if (ptx_find_variable(module, CHECK_TALLIES_NAME))
        addresses[ptx_find_variable(module, CHECK_TALLIES_NAME)->id] = ON_CARD(tallies);
    struct exec_launch launch = {.memory = exec_memory_create(),
                                 .module = exec_module_create(module, addresses),
                                 .kernel = ptx_find_function(module, "k"),
                                 .grid = {1, 1, 1},
                                 .block = {THREADS, 1, 1},
                                 .arguments = arguments};
    exec_memory_add(launch.memory, CARD, &card, sizeof card, EXEC_REGION_WRITTEN);
    struct exec_result result;
    exec_run(&launch, &result);
    bool has_failed = result.fatal != NULL;
    exec_result_free(&result);
    exec_module_destroy(launch.module);
    exec_memory_destroy(launch.memory);
    ptx_module_free(module);
    free(addresses);
    return has_failed;
}

/* `body` finds the address of words[thread] in %at. */
static char *kernel_text(const char *directives, const char *body) {
    struct text text = {0};
    text_format(&text,
                ".version 9.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 words) %s {\n"
                ".reg .b32 %%t; .reg .f32 %%f<5>; .reg .b64 %%a, %%at; ld.param.u64 %%a, [words];\n"
                "mov.u32 %%t, %%tid.x; mad.wide.u32 %%at, %%t, 4, %%a;\n%s\nret; }",
                directives, body);
    return text_take(&text);
}

struct outcome {
    bool has_failed;
    unsigned fault_count, slot;
    struct fault fault; /* The last. Its pointers are no longer valid. */
};

static struct outcome run_checked(const char *body) {
    char *text = kernel_text("", body);
    struct ptx_module *module = parse(text);
    struct kernel_pointer pointer = {0, ON_CARD(words), THREADS * sizeof(uint32_t), false};
    uint64_t arguments[64] = {pointer.base};
    struct check_launch launch = {.grid = {1, 1, 1},
                                  .block = {THREADS, 1, 1},
                                  .arguments = (uint8_t *)arguments,
                                  .pointers = &pointer,
                                  .pointer_count = 1};
    struct check_plan *plan =
        check_plan_create(module, module->functions[0], &pointer, 1, &(struct text){0});
    struct check_prover *prover = check_prover_create(plan);
    struct rewrite_options options = {.needs = check_prove_any(prover)->needs,
                                      .addresses = (uint64_t[4]){0}};
    struct check_rewrite rewrite;
    check_rewrite(plan, &options, &rewrite);
    check_fill_parameter(&rewrite, &launch, options.addresses,
                         (struct check_head){ON_CARD(records), 1, 0}, NULL, 0, arguments + 1);
    memset(card.records, 0, sizeof card.records);
    memset(card.tallies, 0, sizeof card.tallies);
    card.records[0].bell = ON_CARD(bell);
    card.bell = 0;

    struct outcome outcome = {.has_failed = run_on_card(rewrite.text, arguments)};
    for (unsigned slot = 0; slot < rewrite.slot_count; slot++) {
        if (!card.records[slot].point_plus_one)
            continue;
        outcome.fault = check_fault_of(plan, &launch, &card.records[slot], &card.tallies[slot],
                                       outcome.has_failed);
        outcome.fault_count++;
        outcome.slot = slot;
    }
    assert_int_equal(card.bell, outcome.fault_count > 0);
    check_rewrite_free(&rewrite);
    check_prover_free(prover);
    check_plan_free(plan);
    ptx_module_free(module);
    free(text);
    return outcome;
}

static void an_invalid_access_is_recorded_and_then_made(void **state) {
    (void)state;
    card.words[THREADS + 1] = 0;
    struct outcome outcome = run_checked("st.global.u32 [%at+8], %t;");
    assert_false(outcome.has_failed);
    assert_int_equal(outcome.fault_count, 1);
    assert_int_equal(outcome.fault.kind, FAULT_OUT_OF_BOUNDS);
    assert_int_equal(outcome.fault.thread_count, 2);
    assert_int_equal(card.words[THREADS + 1], THREADS - 1);
    card.words[THREADS] = 77;
    assert_int_equal(run_checked("ld.global.u32 %t, [%at+4]; st.global.u32 [%at], %t;").fault_count,
                     1);
    assert_int_equal(card.words[THREADS - 1], 77);
}

static void the_record_is_out_before_the_card_ends_the_launch(void **state) {
    (void)state;
    struct outcome far = run_checked("st.global.u32 [%at+1073741824], %t;");
    assert_true(far.has_failed && far.fault.is_fatal);
    assert_int_equal(far.fault.kind, FAULT_OUT_OF_BOUNDS);
    assert_int_not_equal(far.slot, 0);
    struct outcome askew = run_checked("st.global.u32 [%a+2], %t;");
    assert_true(askew.has_failed && askew.fault_count == 1 && askew.slot == 0);
    assert_int_equal(askew.fault.kind, FAULT_MISALIGNED);
}

/* (1 + 2^-12)^2 is rounded unless it is fused, and then the difference is 2^-11 exactly. */
static void a_check_between_a_product_and_its_sum_changes_no_bit(void **state) {
    (void)state;
    static const char *const sums[] = {"sub.f32 %f3, %f2, 0f3F800000;",
                                       "sub.f32 %f3, 0f3F800000, %f2;"};
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        struct text body = {0};
        text_format(&body,
                    "ld.global.f32 %%f1, [%%a]; mul.f32 %%f2, %%f1, %%f1; st.global.u32 [%%a+8], "
                    "%%t; %s st.global.f32 [%%a+4], %%f3;",
                    sums[i]);
        card.words[0] = 0x3f800800;
        assert_int_equal(run_checked(body.bytes).fault_count, 0);
        assert_int_equal(card.words[1], 0x3a000400 | (uint32_t)i << 31);
        text_free(&body);
    }
}

static void a_kernel_whose_launches_count_clusters_is_declined(void **state) {
    (void)state;
    char *text = kernel_text(".reqntid 8 .reqnctapercluster 2 .blocksareclusters", "");
    struct ptx_module *module = parse(text);
    struct text why_not = {0};
    assert_null(check_plan_create(module, module->functions[0], NULL, 0, &why_not));
    assert_non_null(strstr(why_not.bytes, "clusters"));
    text_free(&why_not);
    ptx_module_free(module);
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_invalid_access_is_recorded_and_then_made),
        cmocka_unit_test(the_record_is_out_before_the_card_ends_the_launch),
        cmocka_unit_test(a_check_between_a_product_and_its_sum_changes_no_bit),
        cmocka_unit_test(a_kernel_whose_launches_count_clusters_is_declined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
