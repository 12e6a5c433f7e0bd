/* A framework's own code for an operator runs with its work left out: see cuwhy_rehearse(). */
#pragma once

#include "ledger/call.h"

bool rehearsal_is_on(void);
/* If the call is work that this thread leaves out, gives it its result and says so. */
bool rehearsal_skips(struct call *call);
/* One of NVIDIA's libraries has been called, and will fail. */
void rehearsal_note_library(void);
