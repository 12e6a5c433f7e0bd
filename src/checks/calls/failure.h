/* Finds the cause of a failed call that its handler did not explain. */
#pragma once

#include "ledger/call.h"

/* Stays silent for a question or a follow-on, else finds the cause or reports an `api-error`. */
void failure_check(struct call *call);

/* False if the result blames the state of the context or the process, whatever the arguments. */
bool failure_may_be_argument(const struct call *call);

/* The finding that accounts for a bad value of this type ("CUdeviceptr", "CUmodule"), or 0: a call
 * that should have made one has failed, and left this value in its place. */
uint64_t failure_behind(const char *type, uint64_t value);
/* The same for any value. */
bool failure_left_unset(const char *type);
/* The program has got its memory after all. False if it has used what the finding's call left. */
bool failure_note_recovery(uint64_t cause);

/* The finding accounts for the failure of the capture that is under way. */
void failure_note_spoiled_capture(uint64_t cause);

/* The back end has accepted a launch. */
void failure_note_launch(void);
/* A finding has shown that a null pointer stands for an array of this size. */
void failure_note_null(struct finding *finding, uint64_t size);
/* Whether a call or a kernel has been seen to use a device pointer that is null or was never set.
 */
bool failure_has_used_null(void);
/* The finding that accounts for a null device pointer that is used at this offset, or 0. */
uint64_t failure_behind_null(uint64_t offset);
/* Likewise for a copy, which is linked to the finding only by having its size. */
uint64_t failure_behind_null_copy(uint64_t size);
