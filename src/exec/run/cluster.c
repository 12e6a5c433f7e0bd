#include "exec/run/cluster.h"

#include "exec/addresses.h"
#include "exec/events.h"
#include "exec/run/objects.h"
#include "exec/run/taint.h"
#include "exec/run/value.h"

struct block *cluster_owner(const struct block *block, const struct exec_object *object) {
    return cluster_block(block, block->cluster ? address_rank(object->description.base) : 0);
}

unsigned cluster_rank_of(const struct exec_run *run, uint64_t block_number) {
    const uint32_t *size = run->cluster;
    uint32_t index[3];
    block_index_of(run, block_number, index);
    return (index[2] % size[2] * size[1] + index[1] % size[1]) * size[0] + index[0] % size[0];
}

/* ---- Taking turns ---- */

struct block *cluster_create(struct worker *worker) {
    struct cluster *cluster = worker_allocate_zeroed(worker, sizeof *cluster);
    cluster->size = cluster_size(worker->run);
    for (unsigned rank = 0; rank < cluster->size; rank++) {
        cluster->blocks[rank] = block_create_alone(worker, cluster, rank);
        if (rank)
            VECTOR_PUSH(&worker->blocks, cluster->blocks[rank]);
    }
    return cluster->blocks[0];
}

static uint64_t block_number_of(const struct exec_run *run, uint64_t cluster, unsigned rank) {
    uint64_t number = 0, stride = 1;
    for (unsigned axis = 0; axis < 3; axis++) {
        uint32_t size = run->cluster[axis], count = run->launch->grid[axis] / size;
        number += (cluster % count * size + rank % size) * stride;
        stride *= run->launch->grid[axis];
        cluster /= count;
        rank /= size;
    }
    return number;
}

void cluster_start(struct block *leader, uint64_t number) {
    for (unsigned rank = 0; rank < leader->cluster->size; rank++) {
        struct block *block = leader->cluster->blocks[rank];
        block_start_alone(block, block_number_of(leader->run, number, rank));
        path_park(block, &block->alive, block->frame, block->op, PATH_READY);
    }
}

enum block_status cluster_run(struct block *leader) {
    struct cluster *cluster = leader->cluster;
    for (;;) {
        uint64_t changes = cluster->changes;
        bool waits = false, is_stuck = true;
        struct block_poll poll = {0};
        for (unsigned rank = 0; rank < cluster->size; rank++) {
            struct block *block = cluster->blocks[rank];
            if (block_has_failed(block))
                return BLOCK_DONE;
            block->poll = (struct block_poll){0};
            if (block->alive_count && block_run_alone(block) == BLOCK_WAITING) {
                waits = true;
                is_stuck &= block->stuck;
                poll =
                    poll.address || (poll.is_inside && !block->poll.address) ? poll : block->poll;
            }
        }
        if (!waits)
            return BLOCK_DONE;
        if (changes == cluster->changes) {
            leader->stuck = is_stuck;
            leader->poll = poll;
            return BLOCK_WAITING;
        }
    }
}

/* ---- The barrier. A thread that has exited counts as arrived. ---- */

void cluster_barrier_update(struct block *block) {
    unsigned size = cluster_size(block->run);
    bool has_arrivals = false;
    cluster_note_change(block);
    for (unsigned rank = 0; rank < size; rank++) {
        const struct block *other = cluster_block(block, rank);
        struct mask missing = other->alive;
        mask_exclude(&missing, &other->at_cluster_barrier);
        if (other->alive_count && !mask_is_empty(&missing))
            return;
        has_arrivals |= !mask_is_empty(&other->at_cluster_barrier);
    }
    if (!has_arrivals)
        return;
    NOTIFY(cluster_barrier_opens, block);
    for (unsigned rank = 0; rank < size; rank++) {
        cluster_block(block, rank)->at_cluster_barrier = (struct mask){0};
        paths_wake(cluster_block(block, rank), PATH_AT_CLUSTER);
    }
}

/* Threads that are woken run the wait again. */
static bool await_barrier(struct block *block, const struct op *op) {
    struct mask waiting = block->active.mask, passing = block->active.mask;
    mask_intersect(&waiting, &block->at_cluster_barrier);
    mask_exclude(&passing, &waiting);
    if (mask_is_empty(&waiting)) {
        NOTIFY(cluster_barrier_is_passed, block);
        bool has_just_arrived = op > block->frame->program->ops && op[-1].code == op->code;
        if (has_just_arrived && block->active.count == block->alive_count)
            NOTIFY(block_synchronizes, block);
        return true;
    }
    path_park(block, &waiting, block->frame, op, PATH_AT_CLUSTER);
    if (!mask_is_empty(&passing))
        path_park(block, &passing, block->frame, op, PATH_READY);
    return false;
}

bool cluster_barrier_run(struct block *block, const struct op *op) {
    if (op->sync.operation != BARRIER_ARRIVE)
        return await_barrier(block, op);
    NOTIFY(cluster_barrier_arrives, block);
    mask_include(&block->at_cluster_barrier, &block->active.mask);
    path_park(block, &block->active.mask, block->frame, op + 1, PATH_READY);
    cluster_barrier_update(block);
    return false;
}

/* ---- Addresses ---- */

static uint64_t answer(const struct block *block, const struct op *op, unsigned lane) {
    uint64_t address = value_get(block, block_source(block, op, 0), lane);
    unsigned rank = block->cluster || block->run->kernel->maps_ranks ? address_rank(address) : 0;
    if (op->sync.operation == CLUSTER_MAP)
        return address_with_rank(address, value_get(block, block_source(block, op, 1), lane));
    if (op->sync.operation == CLUSTER_RANK_OF)
        return rank;
    return address_space(address) == PTX_SHARED && rank == block->rank;
}

/* A mapped pointer leads to the same variable of the other block. */
static uint32_t mapped_origin(struct block *block, const struct op *op) {
    const struct value *address = block_source(block, op, 0), *rank = block_source(block, op, 1);
    const struct exec_object *object = block->objects.items[address->origin];
    uint64_t wanted = value_get(block, rank, block->active.first);
    if (!value_is_shared_by_all(block, rank) || !object ||
        object->description.space != PTX_SHARED || wanted >= cluster_size(block->run))
        return ORIGIN_LOST;
    return object_around(block, address_with_rank(object->description.base, wanted))->origin;
}

void cluster_address_run(struct block *block, const struct op *op) {
    for (unsigned i = 0; i < op->source_count; i++)
        if (block_source(block, op, i)->tainted)
            taint_report_use(block, op, block_source(block, op, i), FAULT_USE_ADDRESS);
    uint32_t origin = op->sync.operation == CLUSTER_MAP ? mapped_origin(block, op) : ORIGIN_NONE;
    void *lanes = block->worker->scratch[0];
    FOR_ACTIVE (lane, block)
        lanes_put(lanes, block->frame->values[op->result].wide, lane, answer(block, op, lane));
    value_set_lanes(block, op->result, lanes, origin);
}
