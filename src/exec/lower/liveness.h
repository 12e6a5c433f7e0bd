/* Which values are live where, in time and memory that grow only with the answer. */
#pragma once

#include "exec/lower/lowering.h"

/* A set of values that can be emptied and walked at the cost of its members. */
struct value_set {
    uint32_t *members, count;
    uint32_t *places; /* By value: where in `members` it is, if it is there. */
};

static inline bool value_set_has(const struct value_set *set, uint32_t value) {
    return set->places[value] < set->count && set->members[set->places[value]] == value;
}

void value_set_remove(struct value_set *set, uint32_t value);

struct liveness {
    struct lowering *lowering;
    struct liveness_link **live_in; /* A list for each block. */
    struct value_set live;          /* At the place that the calls below have come to. */
};

/* Pinned values are left out: they are live everywhere. All memory is the lowering's scratch. */
struct liveness liveness_solve(struct lowering *lowering);
void liveness_go_to_start(struct liveness *liveness, uint32_t block);
void liveness_go_to_end(struct liveness *liveness, uint32_t block);
/* Turns what is live after an op into what is live before it. */
void liveness_step_back(struct liveness *liveness, const struct op *op);
