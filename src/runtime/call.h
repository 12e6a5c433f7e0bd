/* How a runtime call is declared: once, as a row followed by its body.
 *
 *     RUNTIME_CALL(cudaEventQuery, CONTEXT, (cudaEvent_t, event)) {
 *         return cuEventQuery(event);
 *     }
 *
 * The row makes the exported function, which prepares what the call needs, runs the body, keeps the
 * last error, and describes the arguments if the call fails. A body returns a code of either API:
 * they number their errors alike. */
#pragma once

#include "base/heap.h"
#include "base/text.h"
#include "driver/runtime.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

enum runtime_need { RUNTIME_NEEDS_NOTHING, RUNTIME_NEEDS_DRIVER, RUNTIME_NEEDS_CONTEXT };

struct runtime_thread {
    cudaError_t last_error;
    int device;             /* Counts only while no context is current. */
    bool per_thread_stream; /* Inside a call whose default stream is the thread's own. */
};

extern _Thread_local struct runtime_thread runtime_thread;

int runtime_enter(const char *name, enum runtime_need need);
/* Frees the text. */
cudaError_t runtime_leave(int error, struct text *arguments);
/* Makes the thread's device's primary context current, unless the program has set one. */
int runtime_ensure_context(void);

/* Raises a finding that explains the call in progress, and returns `error`. */
int runtime_reject(int error, const char *kind, const char *note, const char *fix,
                   const char *title_format, ...) __attribute__((format(printf, 5, 6)));
/* The same, for something that a card can do and the virtual GPU cannot. */
int runtime_unsupported(const char *what);

/* Leaves with the call's error, if it has one. */
#define TRY(call)            \
    do {                     \
        int error_ = (call); \
        if (error_)          \
            return error_;   \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? 0 : cudaErrorInvalidValue)

static inline CUdeviceptr device_address(const void *pointer) {
    return (CUdeviceptr)pointer;
}

static inline cudaStream_t runtime_stream(cudaStream_t stream) {
    return !stream && runtime_thread.per_thread_stream ? cudaStreamPerThread : stream;
}

/* A blocking driver call has no stream argument, and a second form for the thread's own stream. */
#define DECLARE_PER_THREAD(function) __typeof__(function) PASTE(function, _ptds)
#define ON_DEFAULT_STREAM(function) \
    (runtime_thread.per_thread_stream ? PASTE(function, _ptds) : function)

#define RUNTIME_CALL(name, need, ...)                     \
    static int name##_body(EACH(PARAMETER, __VA_ARGS__)); \
    ENTRY_POINT(name, name, need, false, __VA_ARGS__)     \
    static int name##_body(EACH(PARAMETER, __VA_ARGS__))

/* Also exports the form that `--default-stream per-thread` calls, named with the suffix. The body
 * then gets cudaStreamPerThread in place of a null stream. */
#define RUNTIME_STREAM_CALL(name, suffix, ...)                  \
    static int name##_body(EACH(PARAMETER, __VA_ARGS__));       \
    ENTRY_POINT(name, name, CONTEXT, false, __VA_ARGS__)        \
    ENTRY_POINT(name##suffix, name, CONTEXT, true, __VA_ARGS__) \
    static int name##_body(EACH(PARAMETER, __VA_ARGS__))

#define RUNTIME_CALL_WITHOUT_ARGUMENTS(name, need)                              \
    static int name##_body(void);                                               \
    RUNTIME_EXPORT(cudaError_t, name, void) {                                   \
        int error = runtime_enter(#name, RUNTIME_NEEDS_##need);                 \
        return runtime_leave(error ? error : name##_body(), &(struct text){0}); \
    }                                                                           \
    static int name##_body(void)

/* Starts the definition of an exported function that no header may have declared. */
#define RUNTIME_EXPORT(result, name, ...)  \
    CUWHY_EXPORT result name(__VA_ARGS__); \
    result name(__VA_ARGS__)

/* ---- The workings of the macros above ---- */

void runtime_describe_signed(struct text *text, const char *name, const void *value, size_t size);
void runtime_describe_unsigned(struct text *text, const char *name, const void *value, size_t size);
void runtime_describe_other(struct text *text, const char *name, const void *value, size_t size);

#define ENTRY_POINT(symbol, name, need, is_per_thread, ...)                               \
    RUNTIME_EXPORT(cudaError_t, symbol, EACH(PARAMETER, __VA_ARGS__)) {                   \
        int error = runtime_enter(#name, RUNTIME_NEEDS_##need);                           \
        runtime_thread.per_thread_stream = is_per_thread;                                 \
        static const struct api_parameter parameters[] = {EACH(SPELLED, __VA_ARGS__)};    \
        const uint64_t words[] = {EACH(WORD, __VA_ARGS__)};                               \
        if (!error && cuwhy_runtime_has_wild_pointer(parameters, words, COUNT_OF(words))) \
            error = cudaErrorInvalidValue;                                                \
        if (!error)                                                                       \
            error = name##_body(EACH(ARGUMENT, __VA_ARGS__));                             \
        struct text described = {0};                                                      \
        if (error)                                                                        \
            EACH(DESCRIBE, __VA_ARGS__);                                                  \
        return runtime_leave(error, &described);                                          \
    }

#define PARAMETER(type, name) type name
#define SPELLED(type, name) \
    { #type, #name }
#define WORD(type, name) api_first_word(&(name), sizeof(name))
#define ARGUMENT(type, name)                              \
    _Generic(name, cudaStream_t                           \
             : runtime_stream(_Generic(name, cudaStream_t \
                                       : name, default    \
                                       : NULL)),          \
               default                                    \
             : name)
#define DESCRIBE(type, name)                      \
    _Generic(name, int                            \
             : runtime_describe_signed, unsigned  \
             : runtime_describe_unsigned, size_t  \
             : runtime_describe_unsigned, default \
             : runtime_describe_other)(&described, #name, &name, sizeof name)

/* Applies a macro to each of up to nine (type, name) pairs, with commas between. */
#define EACH(macro, ...) \
    PASTE(EACH_, TENTH(__VA_ARGS__, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0))(macro, __VA_ARGS__)
#define TENTH(a, b, c, d, e, f, g, h, i, tenth, ...) tenth
#define PASTE(a, b) PASTE_EXPANDED(a, b)
#define PASTE_EXPANDED(a, b) a##b
#define EACH_1(macro, pair) macro pair
#define EACH_2(macro, pair, ...) macro pair, EACH_1(macro, __VA_ARGS__)
#define EACH_3(macro, pair, ...) macro pair, EACH_2(macro, __VA_ARGS__)
#define EACH_4(macro, pair, ...) macro pair, EACH_3(macro, __VA_ARGS__)
#define EACH_5(macro, pair, ...) macro pair, EACH_4(macro, __VA_ARGS__)
#define EACH_6(macro, pair, ...) macro pair, EACH_5(macro, __VA_ARGS__)
#define EACH_7(macro, pair, ...) macro pair, EACH_6(macro, __VA_ARGS__)
#define EACH_8(macro, pair, ...) macro pair, EACH_7(macro, __VA_ARGS__)
#define EACH_9(macro, pair, ...) macro pair, EACH_8(macro, __VA_ARGS__)
