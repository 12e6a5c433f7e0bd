/* Operators on the virtual GPU, which checks their operands and has the adapter compute them. */
#pragma once

#include "driver/graphs/node_notes.h"
#include "ledger/survey.h"

/* For struct backend. */
enum cuwhy_operator_step virtual_begin_operator(struct operator_call *op, struct work *work,
                                                int64_t *words);

/* Runs the operator of a graph's node, on the stream that the call launches the graph on. */
CUresult virtual_replay_operator(struct call *call, const struct node_note *note, CUstream stream);
void virtual_survey(const struct operator_call *op, struct survey *const *surveys, size_t count,
                    size_t leading);
