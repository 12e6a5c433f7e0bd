/* Whatever parses must print as text that parses and prints the same, and must lower. */
#include "exec/module.h"
#include "fuzz.h"

enum { MOST_INITIALIZED_BYTES = 1 << 16 };

struct pair {
    const struct ptx_function *a, *b;
};

static void compare_operands(struct pair functions, const struct ptx_operand *a,
                             const struct ptx_operand *b, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        REQUIRE(a[i].kind == b[i].kind && a[i].value == b[i].value && a[i].count == b[i].count);
        REQUIRE(a[i].negated == b[i].negated && a[i].selector == b[i].selector);
        if (a[i].kind == PTX_REGISTER)
            REQUIRE(functions.a->registers[a[i].index].type ==
                    functions.b->registers[b[i].index].type);
        if (a[i].kind >= PTX_ADDRESS)
            compare_operands(functions, a[i].elements, b[i].elements, a[i].count);
    }
}

/* Equal text alone would pass a printer that leaves something out. */
static void compare_functions(const struct ptx_function *a, const struct ptx_function *b) {
    REQUIRE(b && a->instruction_count == b->instruction_count);
    REQUIRE(a->is_kernel == b->is_kernel && a->parameter_size == b->parameter_size);
    for (uint32_t i = 0; i < a->instruction_count; i++) {
        const struct ptx_instruction *first = &a->instructions[i], *second = &b->instructions[i];
        REQUIRE(string_equals(first->mnemonic->spelling, second->mnemonic->spelling));
        REQUIRE(first->operand_count == second->operand_count && !first->guard == !second->guard);
        compare_operands((struct pair){a, b}, first->operands, second->operands,
                         first->operand_count);
        compare_operands((struct pair){a, b}, first->guard, second->guard, first->guard != NULL);
    }
}

static void print_and_parse_again(const struct ptx_module *module) {
    struct text first = {0}, second = {0};
    struct ptx_error error;
    ptx_print(&first, module);
    struct ptx_module *again = ptx_parse(first.bytes, first.length, &error);
    if (!again)
        fprintf(stderr, "%s\nline %u: %s\n", first.bytes, error.line, error.message);
    REQUIRE(again);
    ptx_print(&second, again);
    if (!string_equals(first.bytes, second.bytes))
        fprintf(stderr, "%s\nbecame\n%s\n", first.bytes, second.bytes);
    REQUIRE(string_equals(first.bytes, second.bytes));
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct ptx_function *function = module->functions[i];
        if (function->is_defined)
            compare_functions(function, ptx_find_function(again, function->name));
    }
    ptx_module_free(again);
    text_free(&first);
    text_free(&second);
}

static void prepare_to_run(const struct ptx_module *ptx) {
    struct exec_module *module = exec_module_create(ptx, NULL);
    for (uint32_t i = 0; i < ptx->function_count; i++) {
        const struct ptx_function *function = ptx->functions[i];
        if (function->is_defined)
            exec_module_program(module, function, i % 2);
        if (function->is_defined && function->is_kernel)
            exec_module_kernel(module, function);
    }
    for (uint32_t i = 0; i < ptx->variable_count; i++) {
        if (ptx->variables[i]->size > MOST_INITIALIZED_BYTES)
            continue;
        void *content = heap_allocate(ptx->variables[i]->size);
        exec_module_initialize(module, ptx->variables[i], content);
        free(content);
    }
    exec_module_destroy(module);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = fuzz_string(bytes, size);
    struct ptx_error error;
    struct ptx_module *module = ptx_parse(text, size, &error);
    free(text);
    if (!module) {
        REQUIRE(error.message[0] && !getenv("MUST_PARSE"));
        return 0;
    }
    fuzz_read(ptx_find_unresolved(module));
    prepare_to_run(module);
    print_and_parse_again(module);
    ptx_module_free(module);
    return 0;
}
