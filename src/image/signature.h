/* A kernel's parameters as its author wrote them, and where each lies in the argument buffer. */
#pragma once

#include "base/arena.h"
#include "image/value_type.h"

#include <stdbool.h>

/* One parameter of the compiled kernel. */
struct slot {
    uint32_t offset, size;
};

enum parameter_kind {
    PARAMETER_UNKNOWN, /* Or a struct: it may hold pointers. */
    PARAMETER_SCALAR,
    PARAMETER_POINTER,
    PARAMETER_SHAPED_ARRAY, /* Its shape and strides are passed too, as Numba does. */
};

/* The slots of a Numba array: these, then the shape, then the strides. */
enum { NUMBA_ITEM_SIZE_SLOT = 3, NUMBA_DATA_SLOT = 4, NUMBA_SHAPE_SLOT = 5 };
/* The same of MLIR's memref, whose strides count elements. */
enum { MEMREF_DATA_SLOT = 1, MEMREF_SHAPE_SLOT = 3 };

struct parameter {
    const char *name;     /* The user's, or else "argument 2". */
    const char *declared; /* "const float *", or null. */
    enum parameter_kind kind;
    bool named;
    const struct value_type *type; /* Its own, or its elements'; null if unknown. */
    uint32_t slot;                 /* Its first. */
    uint32_t rank;
    char layout;
    bool is_memref;
};

/* Of a shaped array. */
static inline uint32_t parameter_data_slot(const struct parameter *array) {
    return array->slot + (array->is_memref ? MEMREF_DATA_SLOT : NUMBA_DATA_SLOT);
}

static inline uint32_t parameter_shape_slot(const struct parameter *array) {
    return array->slot + (array->is_memref ? MEMREF_SHAPE_SLOT : NUMBA_SHAPE_SLOT);
}

struct signature {
    bool known; /* False if even the slots are unknown. */
    const struct slot *slots;
    uint32_t slot_count;
    uint32_t size; /* To the end of the last slot. */
    struct parameter *parameters;
    uint32_t parameter_count;
    bool grid_by_ufunc, has_memrefs;
};

/* Given the slots, fills in the parameters from the best evidence: those that a framework
 * described, the mangled symbol, and the CUDA C source. `described` and `source` may be null. */
void signature_describe(struct signature *signature, struct arena *arena, const char *symbol,
                        const struct parameter *described, uint32_t described_count,
                        const char *source);
/* A copy that has all its parts in the arena. */
struct signature signature_copy(const struct signature *signature, struct arena *arena);
