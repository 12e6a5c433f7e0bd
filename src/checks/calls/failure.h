/* What becomes of a failed call that its handler did not explain. */
#pragma once

#include "ledger/call.h"

/* Stays silent for a question or a follow-on, else finds the cause or reports an `api-error`. */
void failure_check(struct call *call);

/* False if the result blames the state of the context or the process, whatever the arguments. */
bool failure_may_be_argument(const struct call *call);

/* A call that should have made something of this type ("CUdeviceptr", "CUmodule") has failed, and
 * has been reported. A later failure on an invalid one merely follows. */
void failure_note_unset(const char *type);
void failure_forget_unset(const char *type);
bool failure_left_unset(const char *type);
/* A finding has shown a null device pointer. Later uses of null merely follow from it, and so
 * they do from a failed allocation. */
void failure_note_null(void);
bool failure_explains_null(void);
