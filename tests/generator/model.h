/* What comes before what, by brute force: each piece of work has the set of all before it. */
#pragma once

#include "program.h"

/* A wait for the host or for memory can hide order from any observer. So beside what CUDA promises,
 * the model can follow all that cuwhy's documentation lets it presume. */
enum reading {
    PROMISED,
    PRESUMED,
    OBSERVED, /* What is promised, less what the host learns by polling memory. */
};

struct vertex {
    int work; /* -1 for a wait on a value. */
    int action;
    int seen_at; /* The action after which some thread knows that it has ended. */
    bool calls_host, awaits_unknown;
    struct set before;
};

struct model {
    const struct program *program;
    enum reading reading;
    int vertex_count;
    struct vertex vertices[WORDS];
    /* What has ended once each of these has been reached. */
    struct set streams[STREAMS], events[EVENTS], executables[EXECUTABLES], flags[MOST_ACTIONS];
    struct set destroyed_blocking;
    struct set known[64]; /* To the last action that had each bit of `uses`. */
};

void model_start(struct model *model, const struct program *program, enum reading reading);
/* What work that the action submitted would come after. */
struct set model_before(const struct model *model, const struct action *action);
void model_step(struct model *model, int action);

/* A bit for each node that comes before this one. */
unsigned graph_ancestors(const struct graph *graph, int node);
/* Whether the two share a word that one of them writes. */
bool works_conflict(const struct work *a, const struct work *b);
