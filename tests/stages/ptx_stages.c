/* Shows what each stage makes of some PTX:
 *
 *     ptx_stages STAGE FILE
 *
 *   verdict   a line for each NUL-terminated text in the file: "valid", or why it is refused
 *   layout    each kernel's parameter offsets on the card of the module's .target
 *   ops       each function as the executor lowers it
 *   flat      each kernel with its calls inlined
 *   checked   each kernel with every check that a card may need */
#include "base/heap.h"
#include "base/mapped_file.h"
#include "exec/module.h"
#include "instrument/rewrite.h"
#include "ptx/print.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_verdicts(const char *text, const char *end) {
    for (size_t length; text < end; text += length + 1) {
        struct ptx_error error;
        length = strnlen(text, end - text);
        struct ptx_module *module = ptx_link(&text, &length, 1, &error);
        if (module)
            puts("valid");
        else
            printf("line %u: %s\n", error.line, error.message);
        ptx_module_free(module);
    }
}

static void print_layout(struct text *out, const struct ptx_function *kernel) {
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        text_format(out, "%s %u\n", kernel->parameters[i]->name, kernel->parameters[i]->offset);
}

static void print_flat(struct text *out, const struct ptx_function *function) {
    struct ptx_print_position position = {0};
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        ptx_print_labels(out, function, i, &position);
        ptx_print_instruction(out, function, &function->instructions[i]);
        text_add(out, "\n");
    }
}

static void print_checked(struct text *out, const struct check_plan *plan) {
    struct check_prover *prover = check_prover_create(plan);
    uint64_t *addresses = HEAP_ARRAY(uint64_t, plan->module->variable_count);
    struct check_rewrite rewrite;
    check_rewrite(plan,
                  &(struct rewrite_options){.needs = check_prove_any(prover)->needs,
                                            .addresses = addresses,
                                            .table_capacity = 32},
                  &rewrite);
    text_add(out, rewrite.text);
    check_rewrite_free(&rewrite);
    free(addresses);
    check_prover_free(prover);
}

static void print_kernel(struct text *out, const char *stage, const struct ptx_module *module,
                         const struct ptx_function *kernel) {
    struct text why_not = {0};
    struct check_plan *plan = check_plan_create(module, kernel, NULL, 0, &why_not);
    text_format(out, "// kernel %s %s\n", kernel->name, text_string(&why_not));
    if (string_equals(stage, "layout"))
        print_layout(out, kernel);
    else if (plan && string_equals(stage, "flat"))
        print_flat(out, &plan->flat.function);
    else if (plan)
        print_checked(out, plan);
    check_plan_free(plan);
    text_free(&why_not);
}

static bool print_stage(const char *stage, const char *text, size_t length) {
    struct ptx_error error;
    struct ptx_module *module = ptx_parse(text, length, &error);
    if (!module) {
        fprintf(stderr, "line %u: %s\n", error.line, error.message);
        return false;
    }
    struct text out = {0};
    ptx_lay_out_for(module, module->target);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct ptx_function *function = module->functions[i];
        if (function->is_defined && string_equals(stage, "ops"))
            program_print(&out, program_lower(&module->arena, module, function, false));
        else if (function->is_defined && function->is_kernel)
            print_kernel(&out, stage, module, function);
    }
    fputs(text_string(&out), stdout);
    text_free(&out);
    ptx_module_free(module);
    return true;
}

int main(int count, char **arguments) {
    static const char *const stages[] = {"verdict", "layout", "ops", "flat", "checked"};
    struct mapped_file file;
    bool is_stage = false;
    for (size_t i = 0; count == 3 && i < COUNT_OF(stages); i++)
        is_stage |= string_equals(arguments[1], stages[i]);
    if (!is_stage || !mapped_file_open(&file, arguments[2])) {
        fputs("usage: ptx_stages verdict|layout|ops|flat|checked FILE\n", stderr);
        return 2;
    }
    const char *text = (const char *)file.bytes;
    bool is_done = true;
    if (string_equals(arguments[1], "verdict"))
        print_verdicts(text, text + file.size);
    else
        is_done = print_stage(arguments[1], text, file.size);
    mapped_file_close(&file);
    return !is_done;
}
