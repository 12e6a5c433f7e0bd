/* What a graph's node cannot say of itself: the line that made it, and its launch as the adapter
 * described it. Thread-safe. */
#pragma once

#include "ledger/library_work.h"

struct node_note {
    const struct site *site;
    struct launch *launch;    /* Or null. */
    CUfunction function;      /* With a launch: the handle that the program gave. */
    uint64_t serial;          /* From allocation_note_graph_node(), or 0 until the note is kept. */
    struct operator_call *op; /* That an empty node stands for, or null. */
    struct library_work *library; /* Likewise. */
};

/* Releases what it refers to. */
void node_note_release(const struct node_note *note);

/* For the node that the call has just added or set, or that a capture has just made on the stream.
 * What the note refers to is retained. */
CUgraphNode node_notes_add_made(struct call *call, struct node_note note);
void node_notes_add_captured(CUstream stream, struct node_note note);
/* Gives a graph's nodes the notes of those that they were copied from. */
void node_notes_copy(CUgraph to, CUgraph from);
/* Call before the graph is destroyed. */
void node_notes_forget(CUgraph graph);
/* Zeroed if there is none. It is the caller's to release. */
struct node_note node_notes_find(CUgraphNode node);

typedef VECTOR(CUgraphNode) graph_nodes;

/* False if the back end does not answer. */
bool graph_list_nodes(CUgraph graph, graph_nodes *nodes);
/* Null unless it is a child graph's node. */
CUgraph graph_child_of(CUgraphNode node);
