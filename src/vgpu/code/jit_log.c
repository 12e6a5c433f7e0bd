/* The logs that a program may ask of a load or a link. */
#include "vgpu/code/code.h"

#include <stdio.h>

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

void vgpu_jit_log_error(const struct jit_log *log, const char *format, ...) {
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
    vgpu_jit_log_error(log, "line %u; error: %s", error->line, error->message);
    return CUDA_ERROR_INVALID_PTX;
}
