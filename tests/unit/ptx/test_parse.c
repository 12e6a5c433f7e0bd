#include "base/heap.h"
#include "parse.h"
#include "ptx/flow.h"
#include "ptx/uses.h"

#include <stdio.h>
#include <stdlib.h>

static char sample[8192];

static int read_sample(void **state) {
    FILE *file = fopen("sample.ptx", "r");
    if (!file || !fread(sample, 1, sizeof sample - 1, file))
        return 1;
    fclose(file);
    *state = parse(sample);
    return 0;
}

static int free_sample(void **state) {
    ptx_module_free(*state);
    return 0;
}

static const struct ptx_instruction *find(const struct ptx_function *function,
                                          const char *spelling) {
    const struct ptx_instruction *found = function->instructions;
    while (!string_equals(found->mnemonic->spelling, spelling))
        found++;
    return found;
}

static void reads_initial_values(void **state) {
    const struct ptx_module *module = *state;
    const struct ptx_variable *grid = ptx_find_variable(module, "grid");
    assert_memory_equal(grid->initial, ((uint32_t[]){1, 2, 0, 16, 8, 13}), 24);
    const struct ptx_variable *halves = ptx_find_variable(module, "halves");
    assert_int_equal(halves->size, 12);
    assert_memory_equal(halves->initial, ((float[]){0.5F, -1.5F, 2}), 12);
    const struct ptx_variable *middle = ptx_find_variable(module, "middle");
    assert_true(middle->managed && middle->relocations->generic);
    assert_ptr_equal(middle->relocations->variable, grid);
    assert_int_equal(middle->relocations->addend, 8);
    const struct ptx_relocation *second_byte = &ptx_find_variable(module, "packed")->relocations[1];
    assert_true(second_byte->offset == 2 && second_byte->size == 1 && second_byte->shift == 8);
}

static void reads_a_kernel(void **state) {
    const struct ptx_module *module = *state;
    assert_true(module->version == 85 && module->target == 90 && module->target_suffix == 'a');
    const struct ptx_function *kernel = ptx_find_function(module, "kernel");
    assert_int_equal(kernel->parameters[1]->offset, 8);
    assert_int_equal(kernel->parameter_size, 28);
    assert_memory_equal(kernel->max_threads, ((uint32_t[]){128, 2, 1}), 12);
    assert_true(kernel->register_count < 20);

    const struct ptx_instruction *load = find(kernel, "ld.global.v2.f32");
    assert_true(load->operands[0].kind == PTX_VECTOR && load->operands[1].value == -8);
    assert_int_equal(load[1].operands[0].index, load->operands[0].elements[1].index);
    assert_int_equal(find(kernel, "ld.shared::cta.u32")->mnemonic->space, PTX_SHARED);
    assert_int_equal(find(kernel, "setp.lt.u32")->operands[2].value, 32);
    assert_ptr_equal(find(kernel, "call")->operands[1].function,
                     ptx_find_function(module, "twice"));
}

static void follows_inlining_and_scopes(void **state) {
    const struct ptx_function *kernel = ptx_find_function(*state, "kernel");
    const struct ptx_location *location = find(kernel, "ld.param.u64")->location;
    assert_true(location->line == 30 && location->inlined_at->line == 20);
    assert_string_equal(location->inlined_at->inlined_at->file, "/home/me/café.cu");

    const struct ptx_instruction *first = find(kernel, "mov.b32"), *second = first + 3;
    assert_int_not_equal(first->operands[0].index, second->operands[0].index);
    assert_int_equal(kernel->labels[first[1].operands[0].index].instruction,
                     first - kernel->instructions);
    assert_int_equal(kernel->labels[first[2].operands[0].index].instruction,
                     second + 1 - kernel->instructions);
}

static void prints_what_it_reads(void **state) {
    struct text once = {0}, twice = {0};
    ptx_print(&once, *state);
    struct ptx_module *again = parse(once.bytes);
    ptx_print(&twice, again);
    assert_string_equal(once.bytes, twice.bytes);
    follows_inlining_and_scopes((void **)&again);
    reads_initial_values((void **)&again);
    FILE *assembler = popen("! command -v ptxas >/dev/null && cat >/dev/null || "
                            "ptxas -arch=sm_90a --input-as-string \"$(cat)\" -o /dev/null",
                            "w");
    fputs(once.bytes, assembler);
    assert_int_equal(pclose(assembler), 0);
    ptx_module_free(again);
    text_free(&once);
    text_free(&twice);
}

static void orders_blocks_by_flow(void **state) {
    struct arena arena = {0};
    const struct ptx_function *kernel = ptx_find_function(*state, "kernel");
    struct ptx_flow flow = ptx_flow_build(&arena, kernel);
    uint32_t cold = flow.block_of[kernel->instruction_count - 1];
    uint32_t done = flow.block_of[kernel->instruction_count - 2];
    uint32_t back = flow.block_of[kernel->instruction_count - 3];
    assert_true(cold + 1 == back && back + 1 == done && done + 1 == flow.block_count);
    assert_true(flow.blocks[cold].loop_depth == 1 && flow.blocks[done].loop_depth == 0);
    arena_free(&arena);
}

static void finds_what_a_kernel_uses(void **state) {
    struct arena arena = {0};
    const struct ptx_function *kernel = ptx_find_function(*state, "kernel");
    struct ptx_uses uses = ptx_uses_of(&arena, *state, kernel);
    assert_true(uses.function_count == 2 && uses.calls_indirectly);
    assert_true(uses.static_shared_size == 100 && uses.local_size == 40);
    uint32_t count;
    const struct ptx_local *locals = ptx_locals_of(&arena, kernel, &count);
    assert_true(count == 2 && locals[0].size == 24 && locals[1].size == 16);
    arena_free(&arena);
}

static void links_texts(void **state) {
    (void)state;
    const char *texts[] = {
        "\xef\xbb\xbf" HEAD
        ".extern .func f();\r\n.global .u32 own = 1;\r\n.weak .func g() { trap; }\r\n"
        ".entry k() { call f; }",
        HEAD ".global .u32 own = 2;\n.visible .func g() { ret; }\n"
             ".visible .func f() { st.global.u32 [own], 3; }"};
    size_t lengths[] = {strlen(texts[0]), strlen(texts[1])};
    struct ptx_error error;
    struct ptx_module *module = ptx_link(texts, lengths, 2, &error);
    const struct ptx_function *callee =
        ptx_find_function(module, "k")->instructions->operands[1].function;
    const struct ptx_variable *second = callee->instructions->operands[0].elements->variable;
    assert_true(second->initial[0] == 2 && ptx_find_variable(module, "own")->initial[0] == 1);
    assert_string_not_equal(second->name, "own");
    assert_int_equal(ptx_find_function(module, "g")->instructions->mnemonic->opcode, PTX_OP_RET);
    ptx_module_free(module);

    assert_null(ptx_link(texts, lengths, 1, &error));
    assert_int_equal(error.kind, PTX_UNRESOLVED);
    assert_string_equal(error.message, "'f' is not defined");
}

static void explains_bad_text(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"hello", "must start with .version"},
        {HEAD ".entry k() {\nmov.u32 %r1, 0; }", "'%r1' is not declared"},
        {HEAD ".entry k() { { in: } bra in; }", "'in' is not declared"},
        {HEAD ".entry k() { ret; ", "expected '}', but the text ends"},
        {HEAD ".entry k() {} .entry k() {}", "'k' is defined twice"},
        {HEAD ".entry k() { ld.u32 1, 2; }", "do not fit ld.u32"},
        {HEAD ".entry k() { .reg .b32 %r<4000000000>; }", "registers is too large"},
        {HEAD ".global .u8 a[2] = {1, 2, 3};", "more initial values than room"},
        {HEAD ".global .u8 a[1 << 40][1 << 40];", "variable is too large"},
        {HEAD ".global .u8 a[1 << 40] = {1};", "data is too large"},
        {HEAD ".global .u8 a = 1 / 0;", "divided by zero"},
        {HEAD "/* open", "not closed"},
    };
    struct ptx_error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(ptx_parse(cases[i][0], strlen(cases[i][0]), &error));
        if (!strstr(error.message, cases[i][1]))
            fail_msg("'%s' lacks '%s'", error.message, cases[i][1]);
    }
    ptx_parse(cases[1][0], strlen(cases[1][0]), &error);
    assert_int_equal(error.line, 5);

    char deep[100000] = HEAD ".entry k() ";
    memset(deep + strlen(deep), '{', 90000);
    assert_null(ptx_parse(deep, strlen(deep), &error));
    assert_int_equal(error.kind, PTX_TOO_LARGE);
}

static void survives_any_cut_or_changed_byte(void **state) {
    (void)state;
    static const char replacements[] = "{}()[];,.-%0\"\xff";
    size_t length = strlen(sample), refused = 0;
    for (size_t i = 0; i < length; i++) {
        struct ptx_error error;
        ptx_module_free(ptx_parse(sample, i, &error));
        char original = sample[i];
        sample[i] = replacements[i % (sizeof replacements - 1)];
        struct ptx_module *module = ptx_parse(sample, length, &error);
        refused += !module && error.message[0];
        ptx_module_free(module);
        sample[i] = original;
    }
    assert_true(refused > length / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_initial_values),
        cmocka_unit_test(reads_a_kernel),
        cmocka_unit_test(follows_inlining_and_scopes),
        cmocka_unit_test(prints_what_it_reads),
        cmocka_unit_test(orders_blocks_by_flow),
        cmocka_unit_test(finds_what_a_kernel_uses),
        cmocka_unit_test(links_texts),
        cmocka_unit_test(explains_bad_text),
        cmocka_unit_test(survives_any_cut_or_changed_byte),
    };
    return cmocka_run_group_tests(tests, read_sample, free_sample);
}
