/* A library's own calls. It tries things that may fail, and falls back, so such a failure is no
 * finding unless the program then fails too. */
#pragma once

#include "ledger/call.h"

/* Whether the failed call's caller is installed code and not the user's, and the call concerns
 * nothing that the user made. */
bool probe_is_libraries_own(struct call *call);
/* Makes the finding count only if the program goes on to fail. */
void probe_demote(struct finding *finding);
/* A kernel has been launched, so the libraries have recovered from their failures so far.
 * Withdraws those findings, which then account for no later fault. */
void probe_note_recovery(void);
