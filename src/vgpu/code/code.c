/* Deciding whether an image loads, finding its PTX, and describing its kernels. */
#include "vgpu/code/code.h"

#include "ptx/uses.h"
#include "vgpu/memory/memory.h"

#include <stdio.h>
#include <sys/stat.h>

/* Only ptxas knows what a kernel given as PTX needs. This few never makes a launch fail. */
enum { ASSUMED_REGISTERS = 32 };

static CUresult empty_log(char *buffer, size_t size) {
    if (buffer && size) {
        REQUIRE_HOST(buffer);
        buffer[0] = '\0';
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_jit_log_open(struct jit_log *log, unsigned count, const CUjit_option *options,
                           void **values) {
    *log = (struct jit_log){0};
    REQUIRE(count == 0 || (options && values));
    char *info = NULL;
    size_t info_size = 0;
    for (unsigned i = 0; i < count; i++) {
        REQUIRE((unsigned)options[i] < CU_JIT_NUM_OPTIONS);
        if (options[i] == CU_JIT_INFO_LOG_BUFFER) {
            info = values[i];
        } else if (options[i] == CU_JIT_ERROR_LOG_BUFFER) {
            log->errors = values[i];
        } else if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) {
            info_size = (unsigned)(uintptr_t)values[i];
            values[i] = NULL;
        } else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
            log->errors_size = (unsigned)(uintptr_t)values[i];
            log->errors_written = &values[i];
            values[i] = NULL;
        }
    }
    TRY(empty_log(info, info_size));
    return empty_log(log->errors, log->errors_size);
}

__attribute__((format(printf, 2, 3))) static void log_error(const struct jit_log *log,
                                                            const char *format, ...) {
    if (!log || !log->errors || !log->errors_size)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(log->errors, log->errors_size, format, arguments);
    va_end(arguments);
    *log->errors_written = (void *)strlen(log->errors);
}

CUresult vgpu_jit_refuse(const struct jit_log *log, const struct ptx_error *error) {
    if (error->kind == PTX_TOO_LARGE)
        return vgpu_lacks(VGPU_LACKS_FEATURE, "PTX of this size", error->message);
    log_error(log, "line %u; error: %s", error->line, error->message);
    return CUDA_ERROR_INVALID_PTX;
}

CUresult vgpu_read_file(const char *path, struct text *content) {
    REQUIRE(path);
    FILE *file = fopen(path, "rbe");
    REQUIRE_OR(CUDA_ERROR_FILE_NOT_FOUND, file);
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && (uint64_t)status.st_size > IMAGE_SIZE_LIMIT) {
        fclose(file);
        return vgpu_lacks(VGPU_LACKS_FEATURE, "an image of this size", "its file is over 2 GiB");
    }
    char block[1 << 14];
    size_t size;
    text_add(content, "");
    while (content->length <= IMAGE_SIZE_LIMIT && (size = fread(block, 1, sizeof block, file)))
        text_add_bytes(content, block, size);
    fclose(file);
    return CUDA_SUCCESS;
}

struct ptx_texts *vgpu_ask_for_ptx(struct image_part *part) {
    if (!vgpu.options.hooks.find_ptx || part->kind != IMAGE_CUBIN)
        return NULL;
    size_t size;
    const void *cubin = image_part_bytes(part, &size);
    if (!cubin)
        return NULL;
    struct arena arena = {0};
    const char **texts = NULL;
    unsigned depth = vgpu_suspend();
    size_t count = vgpu.options.hooks.find_ptx(cubin, size, &arena, &texts);
    vgpu_resume(depth);
    size_t *lengths = ARENA_ARRAY(&arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        lengths[i] = strlen(texts[i]);
    struct ptx_texts *found = count ? ptx_texts_copy(texts, lengths, count) : NULL;
    arena_free(&arena);
    return found;
}

const struct ptx_module *vgpu_code_ptx(struct code *code) {
    if (code->parsed)
        return code->ptx;
    code->parsed = true;
    struct ptx_texts *texts = code->texts;
    if (!texts)
        texts = image_find_ptx(code->image, vgpu.profile->reported_capability);
    if (texts)
        code->ptx = ptx_link(texts->texts, texts->lengths, texts->count, &code->error);
    free(texts);
    code->texts = NULL;
    return code->ptx;
}

CUresult vgpu_code_lacks_ptx(const struct code *code, const char *name) {
    if (code->ptx || !code->error.message[0])
        return vgpu_lacks(VGPU_LACKS_PTX, name, NULL);
    char detail[sizeof code->error.message + 32];
    snprintf(detail, sizeof detail, "line %u: %s", code->error.line, code->error.message);
    return vgpu_lacks(VGPU_LACKS_PARSER, name, detail);
}

static CUresult check_soundness(const struct image *image) {
    switch (image->problem) {
    case IMAGE_SOUND:
        return image->kind == IMAGE_LTO_IR ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
    case IMAGE_UNREADABLE:
        return CUDA_ERROR_INVALID_VALUE;
    case IMAGE_32_BIT:
        return image->kind == IMAGE_PTX ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_UNKNOWN;
    case IMAGE_TOO_LARGE:
        return vgpu_lacks(VGPU_LACKS_FEATURE, "an image of this size", image->detail);
    default:
        return image->kind == IMAGE_PTX ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_INVALID_IMAGE;
    }
}

CUresult vgpu_code_choose(struct image *image, const struct jit_log *log,
                          struct image_part **part) {
    if (image->problem)
        log_error(log, "error: %s", image->detail);
    TRY(check_soundness(image));
    *part = image_choose(image, vgpu.profile->reported_capability);
    if (!*part)
        return image->kind == IMAGE_PTX ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU;
    REQUIRE_OR(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, (*part)->ptx_version <= PROFILE_PTX_VERSION);
    return CUDA_SUCCESS;
}

/* Bare PTX is parsed inside the call that loads it, so it is read where it lies and never again. */
static CUresult accept_text(struct code *code, const struct jit_log *log) {
    const char *text = (const char *)code->image->bytes;
    code->parsed = true;
    code->ptx = ptx_link(&text, &code->image->size, 1, &code->error);
    return code->ptx ? CUDA_SUCCESS : vgpu_jit_refuse(log, &code->error);
}

/* What is in a fatbin came from a compiler, and is not looked at until it is needed. */
static CUresult accept(struct code *code, bool borrows, const struct jit_log *log) {
    struct image *image = code->image;
    TRY(vgpu_code_choose(image, log, &code->part));
    if (image->kind == IMAGE_PTX)
        return accept_text(code, log);
    if (!borrows)
        image_own(image);
    if (image->kind == IMAGE_CUBIN) {
        REQUIRE_OR(CUDA_ERROR_INVALID_IMAGE, image_part_cubin(code->part));
        code->texts = vgpu_ask_for_ptx(code->part);
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_code_load(struct image *image, bool borrows, const struct jit_log *log,
                        struct code **result) {
    struct code *code = HEAP_NEW(struct code);
    code->references = 1;
    code->image = image;
    CUresult error = accept(code, borrows, log);
    if (error)
        vgpu_code_release(code);
    else
        *result = code;
    return error;
}

void vgpu_code_release(struct code *code) {
    if (--code->references)
        return;
    for (size_t i = 0; i < code->managed.capacity; i++)
        if (code->managed.slots[i].value)
            vgpu_object_destroy(code->managed.slots[i].value);
    map_free(&code->managed);
    if (code->ptx)
        ptx_module_free(code->ptx);
    free(code->texts);
    image_free(code->image);
    free(code);
}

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

static bool describe_ptx(const struct ptx_module *module, const char *name,
                         struct kernel_facts *facts) {
    const struct ptx_function *kernel = module ? ptx_find_function(module, name) : NULL;
    if (!kernel || !kernel->is_kernel || !kernel->is_defined)
        return false;
    struct arena arena = {0};
    struct ptx_uses uses = ptx_uses_of(&arena, module, kernel);
    *facts = (struct kernel_facts){
        .name = kernel->name,
        .needs.registers = kernel->max_registers ? min_u64(kernel->max_registers, ASSUMED_REGISTERS)
                                                 : ASSUMED_REGISTERS,
        .needs.static_shared = min_u64(uses.static_shared_size, INT32_MAX),
        .needs.max_threads = volume_of(kernel->max_threads),
        .local_size = min_u64(uses.local_size, INT32_MAX),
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
    for (uint32_t i = 0; i < module->variable_count; i++)
        if (module->variables[i]->space == PTX_CONST)
            facts->constant_size += module->variables[i]->size;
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
        !describe_ptx(vgpu_code_ptx(code), facts->name, &running))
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
                     ? describe_cubin(image_part_cubin(code->part), name, facts)
                     : describe_ptx(vgpu_code_ptx(code), name, facts);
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
        const struct cubin *cubin = image_part_cubin(code->part);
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

CUresult vgpu_code_missing(const struct code *code, const char *name) {
    REQUIRE(name[0]);
    bool unreadable = code->part->kind == IMAGE_PTX && !code->ptx;
    return unreadable ? vgpu_code_lacks_ptx(code, name) : CUDA_ERROR_NOT_FOUND;
}
