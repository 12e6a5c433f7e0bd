#include "driver/exports.h"

#include "driver/intercept.h"

#define WORD(argument) api_first_word(&(argument), sizeof(argument))
#define DEFAULT_TO_OWN_STREAM(stream) ((stream) = (stream) ? (stream) : CU_STREAM_PER_THREAD)
#define DEFAULT_HANDLER __attribute__((weak))
#define INTERCEPT(symbol, handle, ...)      \
    const uint64_t words[] = {__VA_ARGS__}; \
    struct call call;                       \
    return intercept_end(&call,             \
                         intercept_begin(&call, API_##symbol, words) ? (handle) : call.result)

#include "api_exports.def"

void *const exports_by_id[API_COUNT] = {
#define API_ENTRY(symbol, ...) (void *)(symbol),
#include "api_entries.def"
#undef API_ENTRY
};
