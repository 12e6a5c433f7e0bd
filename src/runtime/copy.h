/* What copies share with fills, graph nodes and arrays. */
#pragma once

#include "runtime/call.h"

/* When a copy or a fill happens: on a stream, or else at once. */
struct timing {
    bool is_queued;
    cudaStream_t stream;
};

#define TIMING_NOW ((struct timing){0})

static inline struct timing timing_queued(cudaStream_t stream) {
    return (struct timing){true, stream};
}

/* Checks the description as NVIDIA's runtime does, and puts it in the driver's terms. */
int runtime_convert_copy(const struct cudaMemcpy3DParms *copy, CUDA_MEMCPY3D *result);
/* Fails, with a finding, unless the kind has the variable on its device side. */
int runtime_check_symbol_kind(enum cudaMemcpyKind kind, bool to_symbol);
int runtime_array_element_size(cudaArray_const_t array, size_t *size);
