/* Checks operations that outlast their instructions, and a cluster's use of its blocks' memory.
 *
 * Each warp has a vector clock over its cluster's agents. An agent is a warp, or something that
 * ends operations: an mbarrier, whose time counts phases, or a sequence of committed groups. An
 * access leaves a mark with its agent and the time at which it is over, so a bulk copy lasts until
 * the phase that it completes, for whoever has not yet waited for that.
 *
 * A warp's lanes count as one thread here. Two ordinary accesses are left to race/. */
#pragma once

#include "exec/run/bulk.h"
#include "exec/run/cluster.h"

/* Each warp of the cluster has an agent of each of these, and the mbarriers' follow. */
enum agent_kind {
    AGENT_WARP,
    AGENT_FENCED, /* The warp's time, as far as a proxy fence has followed it. */
    AGENT_COPIES, /* The rest are as enum group_kind. A product's is that of its group's first warp.
                   */
    AGENT_BULK_COPIES,
    AGENT_PRODUCTS,
    AGENT_MBARRIERS,
};

enum { MBARRIERS_PER_BLOCK = 256, REMEMBERED_GROUPS = 16, READERS_PER_CELL = 3 };

struct async_site {
    const struct op *op;
    const struct call_chain *chain;
};

struct async_mark {
    uint32_t time; /* 0 for no mark. */
    uint32_t site;
    uint16_t agent;
    uint16_t lane : 10, rank : 4, kind : 2; /* enum fault_access_kind */
    uint8_t words;                          /* A bit for each four bytes of the cell. */
    bool is_async;                          /* It goes through the async proxy. */
};

/* For BULK_UNIT bytes of shared memory. */
struct async_cell {
    struct async_mark write, reads[READERS_PER_CELL];
};

struct async_mbarrier {
    const struct mbarrier *barrier;
    uint32_t *gathered; /* What the present phase's arrivals knew, and all earlier ones. */
    uint32_t *ended;    /* The same when the last phase ended. */
    uint32_t phases;    /* That have ended, however often it was initialised. */
    struct async_mark initialization;
};

/* Kept by the leader. */
struct async_cluster {
    unsigned warp_count; /* In all its blocks. */
    unsigned agent_count, agent_limit;
    uint32_t *flags;                 /* Known to whoever wrote atomically or with volatile. */
    uint32_t *arrived, *last_opened; /* Of the cluster's barrier. */
    struct async_mbarrier *mbarriers;
    VECTOR(struct async_site) sites;
    struct map site_numbers;
    uint32_t latest_site;
};

/* When each of a thread's latest groups was committed. */
struct async_groups {
    uint32_t times[REMEMBERED_GROUPS], count;
};

struct async_sum {
    uint32_t time, site;
};

struct async_block {
    struct async_cluster *cluster;
    uint32_t *clocks[MOST_WARPS], *at_barriers[BARRIER_LIMIT];
    uint32_t *at_products[MOST_WARPS / 4]; /* What a warpgroup knew as it last began a product. */
    /* The time of the group that is open, by kind and warp; and by kind and lane, the others'. */
    uint32_t open_groups[GROUP_KIND_COUNT][MOST_WARPS];
    struct async_groups *groups[GROUP_KIND_COUNT];
    /* By agent: its latest access to this block's memory, unless it is one of this block's warps.
     */
    struct async_visit {
        struct async_mark mark;
        const struct exec_object *object;
        uint64_t address;
    } * visits;
    struct async_site exit;                   /* Of the last threads; no op while the block runs. */
    struct async_sum (*sums)[MOST_WARPS / 4]; /* By followed register and warpgroup. */
    uint32_t sums_begun[MOST_WARPS / 4], sums_awaited[MOST_WARPS / 4];
    uint32_t groups_under_way;
};

static inline struct async_block *async_block_of(const struct block *block) {
    return block->states[OBSERVER_ASYNC];
}

static inline unsigned async_warp_count(const struct block *block) {
    return block->shape->width / WARP_SIZE;
}

static inline unsigned async_agent(const struct block *block, unsigned kind, unsigned warp) {
    return kind * async_block_of(block)->cluster->warp_count +
           block->rank * async_warp_count(block) + warp;
}

static inline uint32_t *async_clock(const struct block *block, unsigned lane) {
    return async_block_of(block)->clocks[lane / WARP_SIZE];
}

static inline bool async_is_over(const uint32_t *clock, struct async_mark mark) {
    return clock[mark.agent] >= mark.time;
}

#define FOR_ACTIVE_WARPS(warp, block)                       \
    for (unsigned warp = (block)->active.first / WARP_SIZE; \
         (warp)*WARP_SIZE < (block)->active.end; (warp)++)  \
        if ((block)->active.mask.warps[warp])

/* ---- clocks.c ---- */

void async_begin_block(struct block *block);
void async_free_block(struct block *block);
void async_join(const struct block *block, uint32_t *to, const uint32_t *from);
/* Adds all that the warp has done and knows to a clock. */
void async_release(struct block *block, unsigned warp, uint32_t *to);
void async_synchronize(struct block *block);
void async_fence(struct block *block);
/* Null, having given up, if there are too many. */
struct async_mbarrier *async_mbarrier_of(struct block *block, const struct mbarrier *barrier);
void async_commit(struct block *block, const struct mask *lanes, enum group_kind kind);
void async_await(struct block *block, const struct mask *lanes, enum group_kind kind,
                 uint64_t pending);
/* For what the thread does now. */
struct async_mark async_mark_now(struct block *block, const struct op *op, unsigned lane,
                                 enum fault_access_kind kind);
/* Makes it last until the group that its warp or warpgroup has open ends. */
void async_mark_in_group(const struct block *block, struct async_mark *mark, enum group_kind kind);
struct fault_access async_describe(const struct block *block, struct async_mark mark);

/* ---- cells.c ---- */

void async_clear_cells(struct block *block);
void async_check_ordinary(struct block *block, const struct exec_access *access,
                          enum fault_access_kind kind);
void async_check_operation(struct block *block, const struct async_access *access);

/* ---- lifetimes.c ---- */

/* Call for each access that is asynchronous, or is to another block. */
void async_note_visit(struct block *block, const struct exec_object *object, uint64_t address,
                      struct async_mark mark);
/* The block's last threads exit. */
void async_end_block(struct block *block, const struct op *op);

/* ---- sums.c ---- */

void async_begin_sums(struct block *block, const struct op *op, unsigned first_lane);
void async_await_sums(struct block *block, unsigned group, uint32_t time);
void async_follow_sums(struct block *block, const struct op *op);
