/* Device memory that is written as one type and read as another. A cast may be meant, so these are
 * hints unless the count of elements shows the mistake. */
#pragma once

#include "checks/calls/copy.h"

/* A fill has put this byte in all of the copy's destination. */
void types_note_fill(struct call *call, const struct copy *fill, uint8_t byte);
/* For a call that takes an int, and fills with its low byte. */
void types_check_fill_value(const char *call, int value);
/* Call before a launch is made, while `init` is checked. */
void types_check_launch(struct launch *launch, CUfunction function);
