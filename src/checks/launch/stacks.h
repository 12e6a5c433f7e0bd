/* The device memory behind threads' local arrays and stacks. The driver sets it aside for as many
 * threads as the card can hold, however small the launch, and keeps it afterwards. */
#pragma once

#include "ledger/launch.h"

/* Call for each launch that was accepted. */
void stacks_note_launch(const struct launch *launch, CUfunction function);
/* Explains a launch that failed for lack of that memory. */
void stacks_explain_launch(struct call *call, const struct launch *launch, CUfunction function);

/* What the current context has set aside beyond the default. */
uint64_t stacks_reserved(void);
/* Adds the note that says who asked for that, and the fix if `is_cause`. */
void stacks_explain_shortage(struct finding *finding, bool is_cause, enum cuwhy_framework framework,
                             bool from_runtime);
