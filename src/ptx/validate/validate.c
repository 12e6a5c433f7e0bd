#include "ptx/validate/validate.h"

#include <stdio.h>

bool validate_fail(const struct validation *validation, const char *format, ...) {
    struct ptx_error *error = validation->error;
    *error = (struct ptx_error){.kind = PTX_INVALID, .line = validation->line};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

/* `signatures` is by mnemonic, since few are distinct. */
static bool validate_function(struct validation *validation, struct map *signatures) {
    const struct ptx_function *function = validation->function;
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &function->instructions[i];
        const char *letters = map_get(signatures, (uintptr_t)instruction->mnemonic);
        validation->line = instruction->text_line;
        if (!letters) {
            letters = validate_mnemonic(validation, instruction->mnemonic);
            if (!letters || !validate_features_of(validation, instruction->mnemonic))
                return false;
            map_put(signatures, (uintptr_t)instruction->mnemonic, (void *)letters);
        }
        if (!validate_operands(validation, instruction, letters))
            return false;
    }
    return true;
}

bool ptx_validate(const struct ptx_module *module, bool is_linked, struct ptx_error *error) {
    struct validation validation = {.module = module, .error = error};
    struct map signatures = {0};
    bool is_valid = validate_target(&validation) && validate_limits(&validation, is_linked);
    for (uint32_t i = 0; i < module->function_count && is_valid; i++) {
        validation.function = module->functions[i];
        is_valid = validate_function(&validation, &signatures);
    }
    map_free(&signatures);
    return is_valid;
}
