/* Each kernel that loads must be planned, proved and rewritten, or else declined with a reason.
 * What is written must load too, and have the same kernel with one more parameter. */
#include "fuzz.h"
#include "instrument/rewrite.h"

enum { MOST_POINTERS = 4, ARRAY_SIZE = 4000, TABLE_CAPACITY = 4, LARGEST_MODULE_DATA = 1 << 16 };

static void rewrite_and_load(const struct check_plan *plan, const struct check_launch *launch,
                             const uint8_t *needs, bool borrows) {
    uint64_t *addresses = HEAP_ARRAY(uint64_t, plan->module->variable_count);
    for (uint32_t i = 0; i < plan->module->variable_count; i++) {
        const struct ptx_variable *variable = plan->module->variables[i];
        addresses[i] = !variable->owner && variable->space != PTX_SHARED &&
                       (borrows || variable->relocation_count);
    }
    struct rewrite_options options = {.needs = needs,
                                      .addresses = addresses,
                                      .table_capacity = TABLE_CAPACITY,
                                      .max_registers = borrows * 64};
    struct check_rewrite rewrite;
    check_rewrite(plan, &options, &rewrite);
    void *parameter = heap_allocate(rewrite.parameter_size);
    check_fill_parameter(&rewrite, launch, addresses, (struct check_head){0}, NULL, 0, parameter);

    struct ptx_error error;
    struct ptx_module *checked = ptx_parse(rewrite.text, rewrite.length, &error);
    if (!checked)
        fprintf(stderr, "%s\nline %u: %s\n", rewrite.text, error.line, error.message);
    REQUIRE(checked);
    const struct ptx_function *kernel = ptx_find_function(checked, plan->kernel->name);
    REQUIRE(kernel && kernel->parameter_count == plan->kernel->parameter_count + 1);
    ptx_module_free(checked);
    free(parameter);
    check_rewrite_free(&rewrite);
    free(addresses);
}

/* The first few parameters of 8 bytes point to arrays, and the other bytes are small numbers. */
static void check_kernel(const struct ptx_module *module, const struct ptx_function *kernel) {
    struct kernel_pointer pointers[MOST_POINTERS];
    uint8_t *arguments = heap_allocate(kernel->parameter_size);
    struct check_launch launch = {.grid = {3, 2, 1},
                                  .block = {64, 2, 1},
                                  .dynamic_shared_size = 256,
                                  .arguments = arguments,
                                  .pointers = pointers};
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct ptx_variable *parameter = kernel->parameters[i];
        uint64_t address = (uint64_t)(i + 1) << 40;
        if (parameter->size == sizeof address && launch.pointer_count < MOST_POINTERS) {
            pointers[launch.pointer_count++] =
                (struct kernel_pointer){parameter->offset, address, ARRAY_SIZE, false};
            memcpy(arguments + parameter->offset, &address, sizeof address);
        } else if (parameter->size) {
            arguments[parameter->offset] = 100;
        }
    }
    struct text why_not = {0};
    struct check_plan *plan =
        check_plan_create(module, kernel, pointers, launch.pointer_count, &why_not);
    REQUIRE(!plan == (why_not.length > 0));
    if (plan) {
        struct check_prover *prover = check_prover_create(plan);
        rewrite_and_load(plan, &launch, check_prove(prover, &launch)->needs, false);
        rewrite_and_load(plan, &launch, check_prove_any(prover)->needs, true);
        check_prover_free(prover);
    }
    check_plan_free(plan);
    text_free(&why_not);
    free(arguments);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = fuzz_string(bytes, size);
    struct ptx_error error;
    struct ptx_module *module = ptx_link((const char *const *)&text, &size, 1, &error);
    free(text);
    if (!module) {
        REQUIRE(error.message[0]);
        return 0;
    }
    bool is_small = true;
    for (uint32_t i = 0; i < module->variable_count; i++)
        is_small &= module->variables[i]->size <= LARGEST_MODULE_DATA;
    for (uint32_t i = 0; i < module->function_count && is_small; i++)
        if (module->functions[i]->is_kernel)
            check_kernel(module, module->functions[i]);
    ptx_module_free(module);
    return 0;
}
