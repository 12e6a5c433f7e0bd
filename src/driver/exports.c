#include "driver/exports.h"

#include "driver/intercept.h"

#define WORD(argument) api_first_word(&(argument), sizeof(argument))
#define DEFAULT_TO_OWN_STREAM(stream) ((stream) = (stream) ? (stream) : CU_STREAM_PER_THREAD)
#define DEFAULT_HANDLER __attribute__((weak))
#define INTERCEPT(symbol, handle, ...)                                                      \
    struct call call;                                                                       \
    if (is_frequent_question(API_##symbol) && (call.target = shortcuts[API_##symbol]) &&    \
        (handle) == CUDA_SUCCESS)                                                           \
        return CUDA_SUCCESS;                                                                \
    const uint64_t words[] = {__VA_ARGS__};                                                 \
    CUresult answer = intercept_begin(&call, API_##symbol, words) ? (handle) : call.result; \
    if (is_frequent_question(API_##symbol) && intercept_may_be_skipped())                   \
        shortcuts[API_##symbol] = call.target;                                              \
    return intercept_end(&call, answer)

static void *_Atomic shortcuts[API_COUNT];

/* Frameworks ask these several times for each launch. They change nothing and need no record, so
 * after the first they go straight to a real driver, and one that fails is asked again in the usual
 * way. */
static inline bool is_frequent_question(enum api_id id) {
    switch (id) {
    case API_cuCtxGetCurrent:
    case API_cuCtxGetDevice:
    case API_cuCtxGetDevice_v2:
    case API_cuDeviceGetAttribute:
    case API_cuDevicePrimaryCtxGetState:
    case API_cuFuncGetAttribute:
    case API_cuKernelGetAttribute:
    case API_cuKernelGetFunction:
    case API_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags:
    case API_cuStreamGetCaptureInfo_v2:
    case API_cuStreamGetCaptureInfo_v3:
    case API_cuStreamIsCapturing:
        return true;
    default:
        return false;
    }
}

#include "api_exports.def"

void *const exports_by_id[API_COUNT] = {
#define API_ENTRY(symbol, ...) (void *)(symbol),
#include "api_entries.def"
#undef API_ENTRY
};
