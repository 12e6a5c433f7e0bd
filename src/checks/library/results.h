/* Hints on the numbers that a library's call gives on the virtual GPU. A program may expect any of
 * these, so they are shown only if it fails. A run gives at most one. */
#pragma once

#include "ledger/library_work.h"

/* Whether it has an infinity or a NaN. `host` is where its first byte is. */
bool library_has_non_finite(const struct library_operand *operand, const void *host);
/* The result has one, and no input had. */
void library_hint_non_finite(struct library_run *run, const struct library_operand *result);

/* For the `info` of a factorisation. `member` is that of a batch, or -1. */
void library_hint_singular(struct library_run *run, int64_t member, int info);
void library_hint_indefinite(struct library_run *run, int64_t member, int info);
