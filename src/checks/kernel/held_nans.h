/* A NaN that one of a framework's own kernels made. Such a kernel does one operation and stores its
 * result, so `where(x > 0, x * log(x), 0)` puts a NaN in memory that its last step removes. The
 * finding is held back while the array, and those that are computed from it, are followed. It
 * becomes a hint if one of them goes to a kernel that masks, or if all that the host fetches of
 * them is free of NaNs. Thread-safe; call with no lock held. */
#pragma once

#include "checks/calls/copy.h"

/* Takes the finding. `address` is where the NaN was stored. */
void held_nans_add(struct finding *finding, const struct launch *launch, uint64_t address);
/* Call for each launch that the back end has accepted. */
void held_nans_note_launch(const struct launch *launch);
/* And for each copy or fill. `has_arrived` says that the host can read what was copied, in one row.
 */
void held_nans_note_copy(const struct copy *copy, bool has_arrived);
/* Sends all that are held. */
void held_nans_settle(void);
