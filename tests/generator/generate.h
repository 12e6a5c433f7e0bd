/* What the parts of the generator share. */
#pragma once

#include "model.h"
#include "random.h"

/* A seed uses only some of these, so that no one of them hides what the others would show. */
enum feature {
    WITH_LEGACY,
    WITH_BLOCKING,
    WITH_PER_THREAD,
    WITH_THREADS,
    WITH_HOST_WAITS,
    WITH_VALUES,
    WITH_GATES,
    WITH_CALLBACKS,
    WITH_HOST_CODE,
    WITH_GRAPHS,
    WITH_POOLS,
    WITH_MAPPINGS,
    WITH_RENEWALS,
    FEATURES,
};

struct generator {
    uint64_t random;
    unsigned features;
    struct program *program;
    struct model model;
};

static inline int below(struct generator *generator, int limit) {
    return (int)random_below(&generator->random, (uint32_t)limit);
}

static inline bool one_in(struct generator *generator, int count) {
    return !below(generator, count);
}

static inline bool has(const struct generator *generator, enum feature feature) {
    return generator->features >> feature & 1;
}

/* ---- draw_work.c ---- */

#define MEMORIES(memory) (1U << (memory))

int add_buffer(struct generator *generator, enum memory memory);
/* A live buffer in one of these memories, or -1. */
int draw_buffer(struct generator *generator, unsigned memories);
/* These add a work to the program, and give its number. */
int add_whole_work(struct generator *generator, enum work_kind kind, int buffer);
int draw_work(struct generator *generator, enum work_kind kind, bool in_graph);
/* The same work at other places in the same buffers, as far as a graph's update allows. */
int draw_moved_work(struct generator *generator, int work);

/* ---- draw_graph.c ---- */

void draw_graph(struct generator *generator, struct graph *graph, int executable);
/* Changes one node, and gives its number; or -1 if the change would have needed a new edge. */
int draw_change(struct generator *generator, struct graph *graph);
