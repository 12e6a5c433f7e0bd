/* cuGetProcAddress hands out our exports in place of the back end's functions. */
#include "api/effects.h"
#include "base/map.h"
#include "base/text.h"
#include "driver/effects.h"
#include "driver/exports.h"
#include "driver/intercept.h"
#include "host/peek.h"

#include <pthread.h>
#include <string.h>

/* The entries that share a name form a list. */
static struct name_map last_of_name;
static const struct api_entry *previous_of_name[API_COUNT];

static void index_names(void) {
    for (size_t id = 0; id < API_COUNT; id++) {
        const char *name = api_entries[id].name;
        previous_of_name[id] = name_map_get(&last_of_name, name, strlen(name));
        name_map_put(&last_of_name, name, strlen(name), (void *)&api_entries[id]);
    }
}

static const struct api_entry *entries_named(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_names);
    return name_map_get(&last_of_name, name, strlen(name));
}

static const struct api_entry *newest(const char *name, int version, bool per_thread) {
    const struct api_entry *best = NULL;
    for (const struct api_entry *entry = entries_named(name); entry;
         entry = previous_of_name[entry - api_entries])
        if (entry->per_thread == per_thread && entry->version <= version &&
            (!best || entry->version > best->version))
            best = entry;
    return best;
}

static const struct api_entry *choose(const char *name, int version, cuuint64_t flags) {
    const struct api_entry *entry = NULL;
    if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        entry = newest(name, version, true);
    return entry ? entry : newest(name, version, false);
}

/* NVIDIA's runtime asks these many times for each launch, and no answer of theirs is a finding. */
static bool is_left_alone(const char *name) {
    return intercept_may_be_skipped() &&
           (string_equals(name, "cuCtxGetCurrent") || string_equals(name, "cuCtxGetDevice") ||
            string_equals(name, "cuDevicePrimaryCtxGetState"));
}

/* A driver that is newer than our headers may have given a signature that we do not know. Ours is
 * right only if asking for its own version gives the same function. */
static void substitute(const char *name, void **function, int version, cuuint64_t flags) {
    const struct api_entry *entry = choose(name, version, flags);
    void *same = NULL;
    if (is_left_alone(name))
        return;
    if (entry && entry->version && backend_entries[entry - api_entries] &&
        BACKEND(cuGetProcAddress)(name, &same, entry->version, flags) == CUDA_SUCCESS &&
        same == *function)
        *function = exports_by_id[entry - api_entries];
    else if (!entry || api_effect_of(entry - api_entries) != EFFECT_NONE)
        *function = effects_watch_unknown(name, *function);
}

static CUresult find_virtual(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
    if (!function || !peek_readable(name, 1) ||
        flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    const struct api_entry *entry = choose(name, version, flags);
    *function = entry ? exports_by_id[entry - api_entries] : NULL;
    if (status)
        *status = entry                 ? CU_GET_PROC_ADDRESS_SUCCESS
                  : entries_named(name) ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                        : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult on_cuGetProcAddress_v2(struct call *call, const char *name, void **function, int version,
                                cuuint64_t flags, CUdriverProcAddressQueryResult *status) {
    if (!backend->has_private_entries)
        return find_virtual(name, function, version, flags, status);
    if (FORWARD(call, cuGetProcAddress_v2, name, function, version, flags, status) ==
            CUDA_SUCCESS &&
        *function)
        substitute(name, function, version, flags);
    return call->result;
}

CUresult on_cuGetProcAddress(struct call *call, const char *name, void **function, int version,
                             cuuint64_t flags) {
    if (!backend->has_private_entries) {
        CUresult result = find_virtual(name, function, version, flags, NULL);
        return result == CUDA_SUCCESS && !*function ? CUDA_ERROR_NOT_FOUND : result;
    }
    if (FORWARD(call, cuGetProcAddress, name, function, version, flags) == CUDA_SUCCESS &&
        *function)
        substitute(name, function, version, flags);
    return call->result;
}
