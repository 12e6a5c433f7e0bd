/* An error that a kernel leaves in its context, and that every later call returns. */
#pragma once

#include "ledger/call.h"

/* If the call returned one, blames the launch for it, once for each context, and says so. */
bool sticky_explain(struct call *call);
/* The kind of finding for a kernel that failed with this error. */
enum finding_kind sticky_kind(CUresult result);
/* For an error that the context has as the process ends, though no call of the program's gave it.
 */
void sticky_explain_unseen(struct context *context, CUresult result);
