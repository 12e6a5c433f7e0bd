/* The allocations that a pointer loaded from memory is looked up in. These functions need a pin. */
#pragma once

#include "instrument/launch.h"

/* The capacity that a kernel should be built with to hold them all, within what the card allows. */
uint32_t table_capacity_wanted(bool has_large_parameters);
/* In order of address, and valid during the pin. If they do not all fit, the newest live ones come
 * first, and pointers into the rest go unchecked. */
const struct check_bounds *table_entries(uint32_t capacity, size_t *count);
