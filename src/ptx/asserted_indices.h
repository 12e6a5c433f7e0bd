/* Inductor's kernels assert that an index is in range, and the assertion does not say its value. */
#pragma once

#include "ptx/ptx.h"

/* As ptx_link(), but each such assertion first gives the failing index and its limit to
 * FAULT_INDEX_FUNCTION, with FAULT_ASSERTED_AXIS. Lines of the text keep their numbers. */
struct ptx_module *ptx_link_for_checks(const char *const *texts, const size_t *lengths,
                                       size_t count, struct ptx_error *error);
