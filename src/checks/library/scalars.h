/* A factor that is passed through an untyped pointer, in a variable of the wrong type. */
#pragma once

#include "ledger/library_work.h"

/* For a scalar on the host whose value has been copied. Needs a pin. */
void library_check_scalar_type(struct library_work *work, const struct library_operand *scalar);
