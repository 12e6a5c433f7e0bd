/* Where a kernel's parameters lie in its argument buffer. */
#include "ptx/parameters.h"

#include "base/numbers.h"

uint64_t ptx_lay_out_parameters(struct ptx_function *kernel, uint32_t start) {
    uint64_t end = start;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        struct ptx_variable *parameter = (struct ptx_variable *)kernel->parameters[i];
        end = round_up(end, parameter->alignment);
        parameter->offset = (uint32_t)(end - start);
        end += parameter->size;
    }
    kernel->parameter_size = (uint32_t)(end - start);
    return end - start;
}

/* Up to sm_90, ptxas aligns a parameter's place in the constant bank, where the buffer follows the
 * driver's own data. Before sm_90 a large buffer lies elsewhere, and is aligned from its start. */
void ptx_lay_out_for(struct ptx_module *module, unsigned capability) {
    enum { SMALL_BUFFER = 0x1100 };
    uint32_t start = capability >= 100  ? 0
                     : capability >= 90 ? 0x210
                     : capability >= 70 ? 0x160
                                        : 0x140;
    for (uint32_t i = 0; i < module->function_count; i++) {
        struct ptx_function *function = (struct ptx_function *)module->functions[i];
        if (function->is_kernel && (capability >= 90 || function->parameter_size <= SMALL_BUFFER))
            ptx_lay_out_parameters(function, start);
    }
}
