#include "checks/wording/traits.h"

#include "base/heap.h"
#include "base/text.h"
#include "host/site.h"

#include <string.h>

#define IN_PYTHON .raises_failures = true, .hides_calls = true, .frees_by_reference = true

static const struct traits frameworks[] = {
    [CUWHY_CUDA_C] = {0},
    [CUWHY_NUMBA] = {IN_PYTHON, .defers_frees = true, .arguments = ARGUMENTS_CONVERTED,
                     .symbol_prefix = "_cudapy"},
    [CUWHY_PYCUDA] = {IN_PYTHON},
    /* An elementwise kernel's x is passed as _raw_x, and x then stands for one element. */
    [CUWHY_CUPY] = {IN_PYTHON, .frees_only_blocks = true, .pool_file = "memory.",
                    .parameter_prefix = "_raw_", .array_class = "CArray<"},
    [CUWHY_TRITON] = {IN_PYTHON, .pool_file = "", .arguments = ARGUMENTS_INFERRED,
                      .indexes_by_tile = true},
    [CUWHY_PYTORCH] = {IN_PYTHON, .pool_file = "", .library_prefix = "libtorch",
                       .fetches_only_to_use = true},
    [CUWHY_JAX] = {IN_PYTHON, .explains_full_pool = true, .pool_file = ""},
};

const struct traits *traits_of(enum cuwhy_framework framework) {
    return &frameworks[framework];
}

const struct traits *traits_of_allocation(const struct allocation *allocation) {
    return traits_of(site_framework(allocation->allocated_at));
}

bool traits_is_for_pool(const struct allocation *allocation) {
    const struct site *site = allocation->allocated_at;
    const char *file = traits_of_allocation(allocation)->pool_file;
    if (!file || !*file)
        return file != NULL;
    for (uint32_t i = 0; i < site->frame_count; i++)
        if (site->frames[i].foreign && strstr(site->frames[i].file, file))
            return true;
    return false;
}

bool traits_is_array_class(const char *declaration) {
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (frameworks[i].array_class && strstr(declaration, frameworks[i].array_class))
            return true;
    return false;
}

bool traits_is_made_up_symbol(const char *symbol) {
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (frameworks[i].symbol_prefix && string_starts_with(symbol, frameworks[i].symbol_prefix))
            return true;
    return false;
}

bool traits_is_framework_library(const char *file_name) {
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (frameworks[i].library_prefix &&
            string_starts_with(file_name, frameworks[i].library_prefix))
            return true;
    return false;
}
