/* Finding an entry point by its exported name, and the calls that need no state. */
#include "vgpu/core/core.h"

#include <pthread.h>

static const struct {
    const char *symbol;
    void *function;
} entries[] = {
#define VGPU_ENTRY(symbol) {#symbol, (void *)vgpu_##symbol},
#define VGPU_SYNCHRONOUS(symbol) VGPU_ENTRY(symbol) VGPU_ENTRY(symbol##_ptds)
#define VGPU_ALIAS(symbol, same_as) {#symbol, (void *)vgpu_##same_as},
#include "vgpu/entries.def"
};

static struct name_map entries_by_symbol;

static void index_entries(void) {
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        name_map_put(&entries_by_symbol, entries[i].symbol, strlen(entries[i].symbol),
                     entries[i].function);
}

void *vgpu_find_entry(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_entries);
    return name_map_get(&entries_by_symbol, name, strlen(name));
}

static const struct error {
    CUresult code;
    const char *name, *text;
} errors[] = {
#define DRIVER_TEXT(code, text) {code, #code, text},
#include "api/error_texts.def"
};

static const struct error *find_error(CUresult code) {
    static const struct error unknown;
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].code == code)
            return &errors[i];
    return &unknown;
}

CUresult vgpu_cuGetErrorName(CUresult code, const char **name) {
    REQUIRE(name);
    *name = find_error(code)->name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult vgpu_cuGetErrorString(CUresult code, const char **text) {
    REQUIRE(text);
    *text = find_error(code)->text;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult vgpu_cuDriverGetVersion(int *version) {
    REQUIRE(version);
    *version = PROFILE_DRIVER_VERSION;
    return CUDA_SUCCESS;
}

/* No profiler is ever attached. */
CUresult vgpu_cuProfilerStart(void) {
    ENTER(NEEDS_CONTEXT);
    return CUDA_SUCCESS;
}
