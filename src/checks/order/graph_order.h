/* Order inside and around a graph's launch. Only the virtual GPU says what a graph's nodes touch.
 */
#pragma once

#include "checks/order/footprint.h"
#include "checks/order/order.h"

/* Call when a graph has been made ready to launch. */
void graph_order_note_instantiated(CUgraph graph);
/* Call inside a graph's launch, before each node's work. Indices count from 0, and `origin`, which
 * may be null, is the site that made the node. */
void graph_order_start_node(struct call *call, uint32_t index, const uint32_t *dependencies,
                            size_t dependency_count, const struct site *origin);

/* If the call launches a graph: checks the work against the nodes that it does not depend on, and
 * gives it the site that made its node. Needs the ledger's lock. */
void graph_order_check(struct call *call, struct footprint_work *work,
                       const struct order_span *spans, size_t count);
/* Whether the call launches a graph that may wait for other streams in ways that we cannot follow.
 */
bool graph_order_is_unknown(const struct call *call);
/* Call as each call ends. */
void graph_order_end(struct call *call);
