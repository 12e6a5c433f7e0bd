/* A NaN that one of a framework's own kernels made. Such a kernel does one operation and stores its
 * result, so `where(x > 0, x * log(x), 0)` puts a NaN in memory that its last step removes. The
 * finding is held back, and becomes a hint if the array, or one that is computed from it, goes to a
 * kernel that masks. Thread-safe; call with no lock held. */
#pragma once

#include "ledger/launch.h"

/* Takes the finding. `address` is where the NaN was stored. */
void held_nans_add(struct finding *finding, const struct launch *launch, uint64_t address);
/* Call for each launch that the back end has accepted. */
void held_nans_note_launch(const struct launch *launch);
/* And for each fill, which is how an element is set to 0. */
void held_nans_note_fill(uint64_t address);
/* Sends those that nothing has masked. */
void held_nans_settle(void);
