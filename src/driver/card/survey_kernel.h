/* Surveys on a card. A small kernel looks at the operand on the operator's own stream, and leaves
 * its answer in host memory. The host never waits for it. */
#pragma once

#include "ledger/survey.h"

/* For struct backend. */
bool survey_kernel_launch(const struct operator_call *op, struct survey *survey);
void survey_kernel_end_context(struct context *context);
