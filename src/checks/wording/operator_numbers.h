/* The words for a NaN that an operator made. They go by the operator's name, and by what its inputs
 * were found to hold. */
#pragma once

#include "checks/operator/nans.h"
#include "checks/wording/numbers.h"

/* The operator whose result had an infinity, though its inputs had none. */
struct infinity_origin {
    const char *name;
    const struct site *site;
    enum infinity_cause cause;
    bool is_backward;
};

/* Whether its NaNs and infinities are explained by zeros and negative numbers among its inputs. */
bool operator_numbers_needs_signs(const struct operator_call *op);
struct infinity_origin operator_numbers_origin(const struct surveyed_operator *surveyed);
/* `infinity` may have no name. */
struct finding *operator_numbers_word(const struct surveyed_operator *surveyed,
                                      const struct survey *result,
                                      const struct infinity_origin *infinity);
void operator_numbers_note_reduction(struct finding *finding, const struct operator_call *op);
/* It had been masked in the forward pass, and has come back in a gradient. */
void operator_numbers_note_gradient(struct finding *finding);
/* Whether it is the comparison <=. */
bool operator_numbers_is_at_most(const struct operator_call *op);
