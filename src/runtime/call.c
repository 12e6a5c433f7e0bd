/* What every runtime call does around its body, and the error functions. */
#include "runtime/call.h"

#include "runtime/exports.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

_Thread_local struct runtime_thread runtime_thread;

int runtime_enter(const char *name, enum runtime_need need) {
    static atomic_bool is_initialised;
    cuwhy_runtime_enter(name);
    if (need != RUNTIME_NEEDS_NOTHING && !is_initialised) {
        TRY(cuInit(0));
        is_initialised = true;
    }
    if (need != RUNTIME_NEEDS_NOTHING && cuwhy_runtime_has_shut_down())
        return cudaErrorCudartUnloading;
    return need == RUNTIME_NEEDS_CONTEXT ? runtime_ensure_context() : 0;
}

/* Codes that answer a question, or say that what was asked for is already so. */
static bool is_an_answer(int error) {
    return error == cudaErrorNotReady || error == cudaErrorPeerAccessAlreadyEnabled;
}

cudaError_t runtime_leave(int error, struct text *arguments) {
    if (error && error != cudaErrorNotReady)
        runtime_thread.last_error = error;
    runtime_thread.per_thread_stream = false;
    cuwhy_runtime_leave(error, error && !is_an_answer(error) ? cudaGetErrorName(error) : NULL,
                        arguments->bytes);
    text_free(arguments);
    return error;
}

int runtime_reject(int error, const char *kind, const char *note, const char *fix,
                   const char *title_format, ...) {
    struct text title = {0};
    va_list arguments;
    va_start(arguments, title_format);
    text_vformat(&title, title_format, arguments);
    va_end(arguments);
    cuwhy_runtime_raise(kind, text_string(&title), note, fix);
    text_free(&title);
    return error;
}

int runtime_unsupported(const char *what) {
    return runtime_reject(cudaErrorNotSupported, "unsupported", NULL,
                          "run this program on a real GPU, with --device gpu",
                          "the virtual GPU does not support %s", what);
}

static uint64_t start_argument(struct text *text, const char *name, const void *value,
                               size_t size) {
    text_format(text, "%s%s=", text->length ? ", " : "", name);
    uint64_t bits = 0;
    if (size <= sizeof bits)
        memcpy(&bits, value, size);
    return bits;
}

void runtime_describe_signed(struct text *text, const char *name, const void *value, size_t size) {
    text_format(text, "%d", (int)start_argument(text, name, value, size));
}

void runtime_describe_unsigned(struct text *text, const char *name, const void *value,
                               size_t size) {
    text_format(text, "%" PRIu64, start_argument(text, name, value, size));
}

void runtime_describe_other(struct text *text, const char *name, const void *value, size_t size) {
    uint64_t bits = start_argument(text, name, value, size);
    if (size > sizeof bits)
        text_add(text, "{...}");
    else
        text_format(text, bits ? "%#" PRIx64 : "%" PRIu64, bits);
}

RUNTIME_EXPORT(cudaError_t, cudaPeekAtLastError, void) {
    return runtime_thread.last_error;
}

RUNTIME_EXPORT(cudaError_t, cudaGetLastError, void) {
    cudaError_t error = runtime_thread.last_error;
    runtime_thread.last_error = cudaSuccess;
    return error;
}

static const char unrecognized[] = "unrecognized error code";

RUNTIME_EXPORT(const char *, cudaGetErrorName, cudaError_t error) {
    switch ((int)error) {
#define RUNTIME_ERROR(name, code) \
    case code:                    \
        return #name;
#include "runtime_errors.def"
#undef RUNTIME_ERROR
    default:
        return unrecognized;
    }
}

RUNTIME_EXPORT(const char *, cudaGetErrorString, cudaError_t error) {
    switch ((int)error) {
#define RUNTIME_TEXT(code, text) \
    case code:                   \
        return text;
#include "runtime/error_texts.def"
#undef RUNTIME_TEXT
    default:
        break;
    }
    const char *text = NULL;
    cuwhy_runtime_enter("cudaGetErrorString");
    if (cuGetErrorString(error, &text) != CUDA_SUCCESS || !text)
        text = cudaGetErrorName(error);
    cuwhy_runtime_leave(0, NULL, NULL);
    return text;
}

int runtime_missing_call(const char *name) {
    runtime_enter(name, RUNTIME_NEEDS_NOTHING);
    return runtime_leave(runtime_unsupported(name), &(struct text){0});
}
