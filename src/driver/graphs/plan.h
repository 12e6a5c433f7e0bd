/* What an executable graph does when it is launched, read from the program's graph through the API.
 * The executable graph is the only copy that cuwhy changes, and the program cannot look into it.
 * Like the graph, a plan is used by one thread at a time. */
#pragma once

#include "checks/calls/copy.h"
#include "checks/order/order.h"
#include "driver/graphs/node_notes.h"

#define PLAN_NO_NUMBER SIZE_MAX

struct plan_node {
    /* In the graph that it was instantiated from, which may be gone. Null for a node that only
     * marks where a child graph or a call to the host begins. */
    CUgraphNode handle;
    CUgraphNodeType type;
    size_t number; /* Among the back end's nodes; a child graph's own has none. */
    size_t first;  /* For a child graph's node: the index at which its nodes begin. */
    bool is_disabled;
    bool is_changed; /* The executable graph has the program's own version of it. */

    struct node_note note;
    bool is_updated_by_device;
    struct copy copy;
    CUevent event;
    uint64_t address, size; /* Of what it allocates or frees. */
    CUDA_HOST_NODE_PARAMS host;
    struct callback *callback; /* In the host function's place, or null. */

    /* These belong to the back end, which sets them when it prepares the graph. */
    struct launch *checked_for; /* Its launch at that time, and */
    struct launch
        *checked_launch; /* the copy that its faults are reported for. Both are retained. */
    const char *why_unchecked;
    struct span *sample;
    size_t sample_count;
};

struct graph_plan {
    CUgraphExec handle;
    /* In the order of cuGraphGetNodes, with a child graph's nodes before its own. */
    VECTOR(struct plan_node) nodes;
    struct map by_handle; /* Their indices, plus one. */
    /* The nodes' indices, each after those that it depends on. Dependencies and a launch's works
     * are by place in this sequence. */
    uint32_t *sequence;
    struct order_node *order_nodes;
    uint32_t *dependencies;
    struct order_graph *order;

    /* While the executable graph is updated: a copy of the new graph, which takes cuwhy's changes.
     */
    CUgraph source, draft;
    graph_nodes draft_nodes; /* By number. */

    bool has_side_effects;       /* Some node allocates, frees or records an event. */
    bool is_lost;                /* A change could not be followed. */
    uint64_t allocation_changes; /* Plus one, when its launches were last rebound; or 0. */
    uint64_t version;            /* Rises with each change. */
    uint64_t listed_version;     /* At which its unseen kernels were last listed. */
    /* These belong to the back end. */
    uint64_t counted_version, launch_count, checked_count;
    struct private_graph *private_graph;
};

/* These follow the program's calls, once they have succeeded. */
void plan_instantiate(struct call *call, CUgraphExec handle, CUgraph graph);
void plan_update(struct call *call, CUgraphExec handle, CUgraph graph);
/* `note` is for a kernel's node. */
void plan_set_node(struct call *call, CUgraphExec handle, CUgraphNode node,
                   const CUgraphNodeParams *parameters, struct node_note note);
void plan_enable_node(CUgraphExec handle, CUgraphNode node, bool is_enabled);
void plan_destroy(CUgraphExec handle);

/* Null if cuwhy could not read the graph. */
struct graph_plan *plan_find(CUgraphExec handle);
/* For a back end that prepares a graph: gives a changed kernel's node other parameters. */
CUresult plan_replace_kernel(struct graph_plan *plan, const struct plan_node *node,
                             const CUDA_KERNEL_NODE_PARAMS *parameters);

/* Makes the program's call to cuGraphLaunch. */
CUresult plan_launch(struct call *call, CUgraphExec handle, CUstream stream);

/* For a copy's or a fill's node that the call is about to launch. Reports memory that has been
 * freed since the node was made, and says whether there is any. */
bool plan_check_copy(struct call *call, const struct plan_node *node);

static inline const char *plan_copy_name(const struct plan_node *node) {
    return node->copy.is_fill ? "a graph's memset" : "a graph's copy";
}

/* ---- Reading a graph ---- */

/* Fills in the nodes and their order. False if the back end does not answer. */
bool plan_read(struct graph_plan *plan, CUgraph graph, const struct site *site);
/* Gives a node what its parameters and its note say. Takes over the note's launch. */
void plan_describe_node(struct plan_node *node, const CUgraphNodeParams *parameters,
                        struct node_note note);
void plan_clear_node(struct plan_node *node);
