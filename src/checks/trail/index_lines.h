/* Where no one thread is at fault, as with elements that none wrote, the code alone is sliced. */
#pragma once

#include "base/finding.h"
#include "ptx/ptx.h"

/* Notes the other lines at which the access's address takes in the indices of threads and blocks.
 */
void trail_note_index_lines(struct finding *finding, const struct ptx_function *function,
                            const struct ptx_instruction *access);
