/* What a checked kernel is launched with: the program's parameters, and then the check parameter.
 * Both functions fill in the choice, and have the launch's faults expected. */
#pragma once

#include "driver/card/checked_kernel.h"
#include "driver/card/checked_launch.h"

/* `bounds` is the launch as it was proved. With no stream the launch is a graph's. */
void checked_parameters_make(struct checked_launch *choice, struct launch *launch,
                             const struct check_launch *bounds, struct checked_kernel *checked,
                             CUstream stream);
/* For a repeat of a launch that has been given to the first. */
void checked_parameters_repeat(struct checked_launch *choice, struct launch *launch,
                               CUstream stream);
