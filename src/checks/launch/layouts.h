/* Whether a kernel that gets only the address of a view seems to know how the view lies. */
#pragma once

#include "ledger/launch.h"

/* It is told a stride, or all its arrays share the layout. */
bool layouts_is_known(const struct launch *launch, const struct argument *array);
/* The same for a kernel that is compiled for its arguments, whose constants count too, and whose
 * strides go by any name. */
bool layouts_is_known_by_value(const struct launch *launch, const struct argument *view);
