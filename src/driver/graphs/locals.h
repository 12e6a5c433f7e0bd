/* A copy's node keeps its host address, and reads or writes there at each launch. This finds one
 * whose address was a local variable of a function that has since returned. Thread-safe. */
#pragma once

#include "driver/graphs/plan.h"

/* Call on the thread that has just made or changed the node. The first takes any type. */
void locals_note_node(CUgraphNode node);
void locals_note_copy(const CUDA_MEMCPY3D *parameters);
/* For the graph that the call is about to launch. */
void locals_check(struct call *call, const struct graph_plan *plan);
