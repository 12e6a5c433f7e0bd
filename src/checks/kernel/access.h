/* Where in the source a kernel's access is. */
#pragma once

#include "base/finding.h"
#include "ptx/fault.h"

/* The innermost line of the user's own that led to the access, else of an installed package other
 * than a framework, else null. */
const struct ptx_location *access_location(const struct fault_access *access);
bool access_same_line(const struct fault_access *a, const struct fault_access *b);
/* Adds the access's stack to a finding, and gives its marker. It must have a location. */
const char *access_place(struct finding *finding, const char *role,
                         const struct fault_access *access);
/* Whether its lines show that the whole kernel, down to the access, is an installed library's. */
bool access_is_in_installed_header(const struct fault_access *access);
