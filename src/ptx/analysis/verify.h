/* Checks the promises of flow.h, flatten.h and ssa.h. Each function gives null, or else the first
 * promise that is broken. They serve builds without NDEBUG, which run them after each rewrite. */
#pragma once

#include "ptx/analysis/flatten.h"
#include "ptx/analysis/ssa.h"

#include <assert.h>

const char *ptx_verify_flow(const struct ptx_function *function, const struct ptx_flow *flow);
const char *ptx_verify_flat(const struct ptx_flat *flat);
const char *ptx_verify_ssa(const struct ptx_ssa *ssa);

/* For assert(). True for null; otherwise it prints the problem. */
bool ptx_is_sound(const char *problem);

/* For the verifiers: returns the condition's text unless it holds. */
#define VERIFY(condition)      \
    do {                       \
        if (!(condition))      \
            return #condition; \
    } while (0)

#define VERIFY_PART(call)                   \
    do {                                    \
        const char *problem_found = (call); \
        if (problem_found)                  \
            return problem_found;           \
    } while (0)
