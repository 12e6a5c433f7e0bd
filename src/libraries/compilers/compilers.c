#include "libraries/compilers/compilers.h"

#include "base/heap.h"
#include "host/site.h"

#include <stdio.h>

enum compiler_client compiler_client_at(const struct site *site) {
    enum cuwhy_framework framework = site_framework(site);
    if (site_passes_through(site, "describe_image"))
        return CLIENT_CUWHY;
    if (site_is_in_library(site) || site_is_pytorchs_own(site) || framework == CUWHY_JAX)
        return CLIENT_LIBRARY;
    return framework == CUWHY_NUMBA || site_passes_through(site, "_compile_with_cache_cuda")
               ? CLIENT_ADAPTED
               : CLIENT_USER;
}

bool compiler_read(const struct library_call *call, const char *getter, void *handle,
                   struct text *result) {
    char sizer[64];
    snprintf(sizer, sizeof sizer, "%sSize", getter);
    int (*get_size)(void *, size_t *) = library_original(call, sizer);
    int (*get)(void *, void *) = library_original(call, getter);
    size_t size = 0;
    text_clear(result);
    if (!get_size || !get || get_size(handle, &size) || size <= 1)
        return false;
    char *bytes = heap_allocate(size + 1);
    bool is_read = !get(handle, bytes);
    if (is_read)
        text_add_bytes(result, bytes, size);
    free(bytes);
    return is_read;
}
