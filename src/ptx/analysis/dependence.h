/* What each register of a function may have been computed from, on any path. This is for naming the
 * parameter or the thread index behind an access. It follows nothing through memory or calls. */
#pragma once

#include "ptx/ptx.h"

enum ptx_dependence_trait {
    /* These two are of x. Shift them left by 1 for y, and by 2 for z. */
    PTX_FROM_THREAD = 1 << 0,
    PTX_FROM_BLOCK = 1 << 3,
    PTX_FROM_INDICES = (1 << 6) - 1,
    PTX_FROM_GRID_SIZE = 1 << 6,
    PTX_FROM_DATA = 1 << 7, /* Memory, other threads, or anything else that is not followed. */
    PTX_FROM_ARITHMETIC = 1 << 8, /* More than copies and products. */
};

enum { PTX_ARGUMENT_WORDS = 128, PTX_MOST_DYNAMIC_ARRAYS = 32 };

struct ptx_dependence {
    unsigned __int128 arguments; /* A bit for each four bytes of a kernel's argument buffer. */
    uint32_t traits;
    uint32_t dynamic_arrays; /* A bit for each of those below. */
};

struct ptx_dependences {
    const struct ptx_function *function;
    struct ptx_dependence *registers;
    const struct ptx_variable *dynamic_arrays[PTX_MOST_DYNAMIC_ARRAYS]; /* Of shared memory. */
    uint32_t dynamic_array_count;
    uint32_t traits; /* Of everything that the function reads. */
};

struct ptx_dependences ptx_dependences_find(struct arena *arena,
                                            const struct ptx_function *function);
/* Of an address, a vector or a simple operand. */
struct ptx_dependence ptx_dependence_of(const struct ptx_dependences *dependences,
                                        const struct ptx_operand *operand);

static inline bool ptx_depends_on_argument(struct ptx_dependence dependence, uint32_t offset) {
    return offset / 4 < PTX_ARGUMENT_WORDS && dependence.arguments >> offset / 4 & 1;
}

/* The instruction's first address operand, or null. */
const struct ptx_operand *ptx_address_of(const struct ptx_instruction *instruction);
/* How many arrays of dynamic shared memory the function names, counting no further than 2. */
unsigned ptx_count_dynamic_arrays(const struct ptx_function *function);
