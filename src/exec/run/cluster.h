/* The blocks of a cluster run in turns on one host thread. To the worker they are one block, their
 * leader. As on a card, a shared address has its block's rank in its top byte. */
#pragma once

#include "exec/run/block.h"

enum { MOST_RANKS = 16 };

struct cluster {
    struct block *blocks[MOST_RANKS]; /* By rank. */
    unsigned size;
    uint64_t changes; /* Counts what one block does that may end another's wait. */
};

static inline unsigned cluster_size(const struct exec_run *run) {
    return run->cluster[0] * run->cluster[1] * run->cluster[2];
}

/* The block of that rank. One that is in no cluster has rank 0. */
static inline struct block *cluster_block(const struct block *block, unsigned rank) {
    return block->cluster ? block->cluster->blocks[rank] : (struct block *)block;
}

static inline void cluster_note_change(struct block *block) {
    block->has_advanced = true;
    if (block->cluster)
        block->cluster->changes++;
}

/* The block whose shared memory the object is. */
struct block *cluster_owner(const struct block *block, const struct exec_object *object);
unsigned cluster_rank_of(const struct exec_run *run, uint64_t block_number);

/* As block_create(), block_start() and block_run(), for the leader. `number` counts clusters. */
struct block *cluster_create(struct worker *worker);
void cluster_start(struct block *leader, uint64_t number);
enum block_status cluster_run(struct block *leader);

bool cluster_barrier_run(struct block *block, const struct op *op);
/* Opens the barrier if it only waited for threads which have now exited. */
void cluster_barrier_update(struct block *block);
void cluster_address_run(struct block *block, const struct op *op);
