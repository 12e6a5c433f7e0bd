/* `context`: a call made before CUDA started, after a fork, with no context, or in a destroyed one.
 */
#pragma once

#include "ledger/call.h"
#include "ledger/ledger.h"

/* Call when cuInit has its result. */
void context_note_start(struct call *call);
/* Says whether the failed call is accounted for. */
bool context_explain(struct call *call);
/* Whether this process was forked from one that had started CUDA. */
bool context_is_lost_to_fork(void);
/* For a framework that refuses to go on without calling the driver: reports a fork or a missing
 * context, if there is one. */
void context_explain_refusal(struct call *call);
/* For the use of `what` ("a stream", "a context") whose context has been destroyed. Reports once
 * for each context. */
void context_report_destroyed(struct call *call, struct context *context, const char *what);
