/* What a finding calls an operand. Where a framework or an installed library made the call, the
 * user has never seen its parameters' names. These need a pin. */
#pragma once

#include "base/finding.h"
#include "ledger/library_work.h"

/* Who made the call for the user, as in "CuPy"; null if the user's own code made it. */
const char *library_caller(struct library_work *work);
/* If there is such a caller, notes what it passes for the parameter: "the matrix's offsets". */
void library_note_passed(struct finding *finding, struct library_work *work, const char *what,
                         const char *parameter);
/* For a title and a fix: the parameter's name, or else words such as "the array allocated at
 * train.py:4". Those come with a note that gives the name, so that later notes may use it. */
const char *library_operand_words(struct finding *finding, struct library_work *work,
                                  const struct library_operand *operand);
