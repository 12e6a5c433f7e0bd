/* What a card knows of each kernel, from its cubin or else from its PTX. */
#include "vgpu/code/code.h"

#include "ptx/uses.h"

/* Only ptxas knows what a kernel given as PTX needs. This few never makes a launch fail. */
enum { ASSUMED_REGISTERS = 32 };

static uint32_t volume_of(const uint32_t sizes[3]) {
    return sizes[0] * max_u64(sizes[1], 1) * max_u64(sizes[2], 1);
}

static bool describe_cubin(const struct cubin *cubin, const char *name,
                           struct kernel_facts *facts) {
    const struct cubin_kernel *kernel = cubin ? cubin_find_kernel(cubin, name) : NULL;
    if (!kernel)
        return false;
    *facts = (struct kernel_facts){
        .name = kernel->name,
        .needs.registers = kernel->registers,
        .needs.static_shared = kernel->shared_size,
        .needs.max_threads = volume_of(kernel->max_threads),
        .local_size = kernel->local_size,
        .constant_size = cubin->constant_size,
        .ptx_target = cubin->virtual_sm ? cubin->virtual_sm : cubin->target.sm,
        .binary_target = cubin->target.sm,
        .parameter_size = kernel->parameter_size,
        .parameter_count = kernel->parameter_count,
        .parameters = HEAP_ARRAY(struct cubin_parameter, kernel->parameter_count),
    };
    memcpy(facts->needs.required_block, kernel->required_threads, sizeof kernel->required_threads);
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        facts->parameters[i] = kernel->parameters[i];
    return true;
}

/* A kernel whose warps trade registers starts with all that its bounds allow. */
static uint32_t assume_registers(const struct ptx_function *kernel) {
    uint32_t registers = ASSUMED_REGISTERS;
    uint32_t threads = max_u64(volume_of(kernel->max_threads), volume_of(kernel->required_threads));
    for (uint32_t i = 0; threads && i < kernel->instruction_count; i++)
        if (kernel->instructions[i].mnemonic->opcode == PTX_OP_SETMAXNREG)
            registers = profile_most_registers(vgpu.profile, threads);
    return kernel->max_registers ? min_u64(kernel->max_registers, registers) : registers;
}

static bool describe_ptx(struct code *code, const char *name, struct kernel_facts *facts) {
    const struct ptx_module *module = vgpu_code_ptx(code);
    const struct ptx_function *kernel = module ? ptx_find_function(module, name) : NULL;
    if (!kernel || !kernel->is_kernel || !kernel->is_defined)
        return false;
    struct arena arena = {0};
    struct ptx_uses uses = ptx_uses_of(&arena, module, kernel);
    *facts = (struct kernel_facts){
        .name = kernel->name,
        .needs.registers = assume_registers(kernel),
        .needs.static_shared = min_u64(uses.static_shared_size, INT32_MAX),
        .needs.max_threads = volume_of(kernel->max_threads),
        .local_size = min_u64(uses.local_size, INT32_MAX),
        .constant_size = code->constant_size,
        .ptx_target = module->target,
        .binary_target = vgpu.profile->reported_capability,
        .parameter_size = kernel->parameter_size,
        .parameter_count = kernel->parameter_count,
        .parameters = HEAP_ARRAY(struct cubin_parameter, kernel->parameter_count),
    };
    arena_free(&arena);
    memcpy(facts->needs.required_block, kernel->required_threads, sizeof kernel->required_threads);
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        facts->parameters[i] =
            (struct cubin_parameter){kernel->parameters[i]->offset, kernel->parameters[i]->size};
    return true;
}

static bool has_ptx_for_other_target(const struct image *image, unsigned target) {
    for (size_t i = 0; i < image->part_count; i++)
        if (image->parts[i].kind == IMAGE_PTX && image->parts[i].target.sm != target)
            return true;
    return false;
}

/* CUB picks its block and tile sizes on the host by a kernel's PTX target, so that must be the
 * target of the PTX that runs. Where that PTX is tuned differently, the cubin says nothing of it.
 */
static void follow_running_ptx(struct code *code, struct kernel_facts *facts) {
    struct kernel_facts running;
    if (!has_ptx_for_other_target(code->image, facts->ptx_target) ||
        !describe_ptx(code, facts->name, &running))
        return;
    facts->ptx_target = running.ptx_target;
    if (running.needs.max_threads == facts->needs.max_threads) {
        free(running.parameters);
    } else {
        free(facts->parameters);
        *facts = running;
    }
}

bool vgpu_code_describe(struct code *code, const char *name, struct kernel_facts *facts) {
    bool found = code->part->kind == IMAGE_CUBIN
                     ? describe_cubin(vgpu_code_cubin(code), name, facts)
                     : describe_ptx(code, name, facts);
    if (!found)
        return false;
    if (code->part->kind == IMAGE_CUBIN)
        follow_running_ptx(code, facts);
    /* An old card's own compiler would have spilled what does not fit. */
    struct profile_kernel *needs = &facts->needs;
    needs->registers = min_u64(needs->registers, vgpu.profile->registers_per_thread);
    uint32_t shared = vgpu.profile->shared_per_block;
    needs->max_dynamic_shared = shared - min_u64(needs->static_shared, shared);
    return true;
}

size_t vgpu_code_list(struct code *code, const char **names, size_t capacity) {
    size_t count = 0;
    if (code->part->kind == IMAGE_CUBIN) {
        const struct cubin *cubin = vgpu_code_cubin(code);
        for (; cubin && count < cubin->kernel_count; count++)
            if (count < capacity)
                names[count] = cubin->kernels[count].name;
        return count;
    }
    const struct ptx_module *module = vgpu_code_ptx(code);
    for (uint32_t i = 0; module && i < module->function_count; i++) {
        const struct ptx_function *function = module->functions[i];
        if (function->is_kernel && function->is_defined && count++ < capacity)
            names[count - 1] = function->name;
    }
    return count;
}
