/* A second executable graph, made from a copy of the program's with guards and breadcrumbs between
 * its nodes. It is launched in place of the program's own, until the program changes that. */
#pragma once

#include "driver/graphs/plan.h"
#include "ledger/suspects.h"

/* For struct backend: around the preparation of a new plan's nodes, and once the plan changes. */
void private_graph_begin(struct graph_plan *plan, CUgraph graph);
void private_graph_finish(struct graph_plan *plan);
void private_graph_drop(struct graph_plan *plan);

/* Between the first two: the node has been given a checked kernel. */
void private_graph_set_kernel(struct graph_plan *plan, const struct plan_node *node,
                              const CUDA_KERNEL_NODE_PARAMS *parameters);
/* The one to launch. */
CUgraphExec private_graph_choose(const struct graph_plan *plan);

/* Whether it is new, or has enough kernels that run unchecked. */
bool private_graph_wants_breadcrumbs(const struct graph_plan *plan);
/* Adds the nodes that may have been running in this launch. False if it knows of none. */
bool private_graph_add_suspects(const struct graph_plan *plan, const struct suspect *launch,
                                struct suspects *suspects);
