/* Results of one call that lie on its inputs, or on each other. Parts of one large matrix may
 * interleave, so only an overlap that is certain counts. */
#pragma once

#include "ledger/library_work.h"

/* Needs a pin. */
void library_check_overlaps(struct library_work *work);
