#include "driver/exports.h"

#include "api/effects.h"
#include "driver/intercept.h"

#define WORD(argument) api_first_word(&(argument), sizeof(argument))
#define DEFAULT_TO_OWN_STREAM(stream) ((stream) = (stream) ? (stream) : CU_STREAM_PER_THREAD)
#define DEFAULT_HANDLER __attribute__((weak))
#define INTERCEPT(symbol, handle, ...)                                                      \
    struct call call;                                                                       \
    if (begins_briefly(&call, API_##symbol) && (handle) == CUDA_SUCCESS)                    \
        return CUDA_SUCCESS;                                                                \
    const uint64_t words[] = {__VA_ARGS__};                                                 \
    CUresult answer = intercept_begin(&call, API_##symbol, words) ? (handle) : call.result; \
    if (may_be_brief(API_##symbol) && is_worth_a_shortcut(&call))                           \
        shortcuts[API_##symbol] = call.target;                                              \
    return intercept_end(&call, answer)

static void *_Atomic shortcuts[API_COUNT];

/* Frameworks make these calls by the thousand, and most need no record. So after the first, their
 * handlers run with a brief one on a real driver. One that fails is made again in the usual way. */
static inline bool may_be_brief(enum api_id id) {
    switch (id) {
    case API_cuCtxGetCurrent:
    case API_cuCtxGetDevice:
    case API_cuCtxGetDevice_v2:
    case API_cuDeviceGetAttribute:
    case API_cuDevicePrimaryCtxGetState:
    case API_cuFuncGetAttribute:
    case API_cuFuncSetBlockShape:
    case API_cuKernelGetAttribute:
    case API_cuKernelGetFunction:
    case API_cuLaunchKernel:
    case API_cuLaunchKernelEx:
    case API_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags:
    case API_cuPointerGetAttribute:
    case API_cuStreamGetCaptureInfo_v2:
    case API_cuStreamGetCaptureInfo_v3:
    case API_cuStreamIsCapturing:
        return true;
    default:
        return false;
    }
}

/* A brief launch succeeds only as part of a run, which most programs never have. */
static inline bool is_worth_a_shortcut(const struct call *call) {
    return (api_effect_of(call->id) != EFFECT_LAUNCHES || call->keeps_epoch) &&
           intercept_may_be_skipped();
}

static inline bool begins_briefly(struct call *call, enum api_id id) {
    if (!may_be_brief(id))
        return false;
    call->id = id;
    call->is_brief = true;
    return (call->target = shortcuts[id]);
}

#include "api_exports.def"

void *const exports_by_id[API_COUNT] = {
#define API_ENTRY(symbol, ...) (void *)(symbol),
#include "api_entries.def"
#undef API_ENTRY
};
