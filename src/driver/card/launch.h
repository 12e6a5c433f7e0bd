/* Launches on a card, for struct backend. */
#pragma once

#include "driver/graphs/plan.h"

void card_launch(struct call *call, const struct launch_request *request, struct work *work);
void card_prepare_node(struct graph_plan *plan, struct plan_node *node);
void card_launch_graph(struct call *call, struct graph_plan *plan, CUstream stream,
                       struct work *const *works);
