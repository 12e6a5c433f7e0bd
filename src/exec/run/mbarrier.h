/* mbarrier objects. Their bytes are opaque to programs, so the state is kept beside them, with what
 * it takes to explain a wait that never ends. */
#pragma once

#include "exec/run/access.h"

/* A thread at an op. The op is null where there has been none. */
struct mbarrier_step {
    const struct op *op;
    const struct call_chain *chain;
    uint64_t block;
    unsigned lane;
};

struct mbarrier {
    uint32_t number; /* Among its cluster's, from 0. */
    const struct exec_object *object;
    uint64_t address;
    bool is_valid;
    bool parity;      /* Of the present phase. */
    bool is_observed; /* A wait has seen the last phase end. */
    bool was_lapped;  /* A phase has ended before any wait saw the one before it end. */
    uint32_t phases;  /* That have ended. */
    uint32_t count;   /* The arrivals that each later phase takes. */
    struct mbarrier_phase {
        int64_t arrivals_expected, arrivals, bytes_expected, bytes;
    } phase;
    struct mbarrier_step initialization, arrival, expectation, delivery; /* The latest of each. */
};

struct mbarriers {
    VECTOR(struct mbarrier *) list; /* Of the whole cluster, in its leader. Reused. */
    uint32_t count;
    struct map by_place;
    /* Of each block: the threads whose waits have failed in its present turn, and at which. */
    struct mask waiting;
    struct mbarrier_wait {
        const struct mbarrier *barrier;
        const struct op *op;
        const struct call_chain *chain;
    } * awaited;
    bool reads_clock;
    double idle_since;
};

/* What observers are told. `barrier` is null if nothing has initialised it. */
struct mbarrier_use {
    enum { MBARRIER_IS_MADE, MBARRIER_IS_TRIED, MBARRIER_IS_PASSED, MBARRIER_IS_SIGNALLED } kind;
    const struct exec_access *access;
    const struct mbarrier *barrier;
};

/* Whether it is a cp.async.mbarrier.arrive. */
static inline bool mbarrier_awaits_copies(const struct mbarrier_use *use) {
    const struct op *op = use->access->op;
    return op->code == OP_MBARRIER && op->memory.operation == MBARRIER_AFTER_COPIES;
}

void mbarriers_reset(struct block *block);
void mbarriers_destroy(struct block *block);
bool mbarrier_run(struct block *block, const struct op *op);

/* A thread begins a copy that will complete on the barrier at the request's address. Null if there
 * is none. Its bytes must be delivered before any other op runs. */
struct mbarrier *mbarrier_begin_copy(struct block *block, const struct lane_access *request);
void mbarrier_deliver(struct block *block, struct mbarrier *barrier, uint64_t size);

/* Call as the block gives way. A thread that waits at an mbarrier may count its tries or watch the
 * clock, and so never repeat itself. True once nothing else has gone on for a long while. Until
 * then, reading the clock counts as advancing. */
bool mbarriers_are_stuck(struct block *block, bool *has_advanced);
/* Null unless the path is in a loop that waits at an mbarrier. */
const struct mbarrier_wait *mbarrier_wait_of(const struct block *block, const struct path *path);
void mbarrier_describe(const struct exec_run *run, const struct mbarrier *barrier,
                       struct fault_mbarrier *description);
