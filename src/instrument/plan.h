/* What there is to check in a kernel, whatever its launch. Knows nothing of the CUDA API. */
#pragma once

#include "ptx/analysis/access.h"
#include "ptx/analysis/ranges.h"

/* A place where something can go wrong. */
struct check_point {
    enum check_point_kind { POINT_ACCESS, POINT_INDEX, POINT_ASSERT, POINT_TRAP } kind;
    uint32_t instruction; /* In the flat function. For an assertion, where its call begins. */
    uint32_t reported_as; /* The instruction that a fault names. */
    struct ptx_access access;
    uint32_t object; /* That the access is held to: 0 for none, or PTX_VARYING_OBJECT. */
    /* For a tile whose tensor map is an argument, the map's offset plus one. The launch then gives
     * the size, and `access.size` is 0. */
    uint32_t map;
};

static inline bool check_point_has_length(const struct check_point *point) {
    return point->access.length_operand || point->map;
}

struct check_plan {
    struct arena arena;
    const struct ptx_module *module;
    const struct ptx_function *kernel;
    struct ptx_flat flat;
    struct ptx_ssa ssa;
    struct ptx_origins origins;
    struct ptx_ranges *ranges;
    struct check_point *points; /* In the order of their instructions. */
    uint32_t point_count;
    uint32_t *first_point; /* By instruction, with one more entry. */
    bool *has_point;
    /* A call would make the assembler wait for each wgmma. */
    bool forbids_calls;
    bool maps_addresses;   /* To other blocks of its cluster. */
    bool trades_registers; /* By setmaxnreg, which its checked form leaves out. */
};

/* Null if the kernel cannot be checked; `why_not` then gets the reason. `module` is borrowed.
 * `pointers` are those of any one launch. */
struct check_plan *check_plan_create(const struct ptx_module *module,
                                     const struct ptx_function *kernel,
                                     const struct kernel_pointer *pointers, size_t pointer_count,
                                     struct text *why_not);
void check_plan_free(struct check_plan *plan);

/* What a failed assertion passes as this argument: a string, or else null and a number. */
const char *check_plan_assertion_part(const struct check_plan *plan,
                                      const struct check_point *point, uint32_t argument,
                                      uint32_t *number);
