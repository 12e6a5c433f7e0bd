/* The numbers check for operators: surveys each one's operands, and passes those on in order. */
#pragma once

#include "ledger/survey.h"

/* Before each new operator: this thread's last may have failed halfway. */
void surveys_drop(void);
/* In the operator's own context, once the back end has accepted it or its further operands. */
void surveys_begin(struct operator_call *op);
/* This thread's operator, if it has one that surveys_end() is still to be called for. */
const struct operator_call *surveys_open_operator(void);
/* In that context, once its results have been computed or its kernels launched. `given` is a set of
 * enum cuwhy_given. */
void surveys_end(unsigned given);
/* Takes the answers that a card has given so far. */
void surveys_collect(void);
/* The host has a copy of this device memory at `bytes`; or, if that is null, has overwritten it. */
void surveys_note_copy(uint64_t address, uint64_t size, const char *bytes);
/* Waits a little for a card's answers, and reports the NaNs that nothing has removed. */
void surveys_settle(void);
/* Whether a loss scaler has the present step, and will skip it if it overflows. */
bool surveys_step_is_scaled(void);
