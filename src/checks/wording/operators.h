/* The findings about an operator. Each is the caller's to send. */
#pragma once

#include "checks/operator/guards.h"

struct finding *operators_word_violation(const struct operator_call *op, const struct guard *guard,
                                         const struct violation *violation);
/* `address` is the first of its bytes that nothing has written, of `unwritten` among `total`. */
struct finding *operators_word_unwritten(const struct operator_call *op,
                                         const struct operand *operand, uint64_t address,
                                         uint64_t unwritten, uint64_t total);
/* `graph_site` is where the graph was launched that repeats the operator, or null. */
struct finding *operators_word_freed(const struct operator_call *op, const struct operand *operand,
                                     const struct allocation *freed, const struct site *graph_site);
/* The operand lies outside the device's memory, wholly or in part. */
struct finding *operators_word_unbacked(const struct operator_call *op,
                                        const struct operand *operand);

/* Whether PyTorch runs it on unwritten tensors on purpose, as it does to warm up a graph. */
bool operators_runs_on_dummies(const struct operator_call *op);
