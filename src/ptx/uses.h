/* What a kernel uses, through every function that it can call. */
#pragma once

#include "ptx/ptx.h"

struct ptx_uses {
    /* The kernel first. With an indirect call, every function whose address is taken. */
    const struct ptx_function **functions;
    uint32_t function_count;
    const struct ptx_variable **variables; /* Shared, global and constant. */
    uint32_t variable_count;
    uint64_t static_shared_size, local_size;
    bool calls_indirectly;
};

struct ptx_uses ptx_uses_of(struct arena *arena, const struct ptx_module *module,
                            const struct ptx_function *kernel);

/* The compiler packs a function's local variables into one array, its depot, and forms each one's
 * address by adding a constant to %SP or %SPL. Where `instruction` does that, gives the depot and
 * the variable's extent in it: from that constant to the next one, or to the depot's end. */
struct ptx_local {
    const struct ptx_instruction *instruction;
    const struct ptx_variable *depot;
    uint32_t offset, size;
};

/* In the order of their instructions. */
const struct ptx_local *ptx_locals_of(struct arena *arena, const struct ptx_function *function,
                                      uint32_t *count);
