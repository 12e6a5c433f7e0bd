/* Fuses products into sums, as ptxas does. NVVM leaves `a * b - c` as a mul and a sub without
 * rounding modifiers, and a card then rounds once and not twice.
 *
 * A product is fused if all that uses it, through any neg and mov, is add and sub in its own basic
 * block. Of two products in one sum, one with no other use comes first, and then the left one.
 * A neg whose only use is an fma becomes part of that. */
#pragma once

#include "ptx/flow.h"

/* The instruction to run in place of each of the function's; null for one that is not needed, which
 * is never the last of its block. ptxas does not do this to a module built for debugging. */
const struct ptx_instruction **
ptx_contract(struct arena *arena, const struct ptx_function *function, const struct ptx_flow *flow);

/* Whether it is an fma that stands for a sum. It has the sum's modifiers and no rounding, and may
 * have the words "negate_product" and "negate_addend", which are not PTX. */
bool ptx_is_contracted(const struct ptx_instruction *instruction);
