/* Surveys on a card. A small kernel looks at the operands on the operator's own stream, and leaves
 * its answers in host memory. The host never waits for it. */
#pragma once

#include "ledger/survey.h"

/* For struct backend. */
void survey_kernel_launch(const struct operator_call *op, struct survey *const *surveys,
                          size_t count, size_t leading);
void survey_kernel_end_context(struct context *context);
