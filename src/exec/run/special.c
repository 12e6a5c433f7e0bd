/* The values of special registers. */
#include "exec/run/cluster.h"
#include "exec/run/mbarrier.h"
#include "exec/run/value.h"

static uint32_t lane_mask(unsigned lane, unsigned parts) {
    uint32_t own = 1u << lane % WARP_SIZE, below = own - 1;
    return (parts & 1 ? below : 0) | (parts & 2 ? own : 0) | (parts & 4 ? ~(below | own) : 0);
}

static uint64_t per_thread(const struct shape *shape, const struct op *op, unsigned lane) {
    switch (op->special.kind) {
    case SPECIAL_THREAD_INDEX:
        return shape->index[op->special.part][lane];
    case SPECIAL_LANE:
        return lane % WARP_SIZE;
    case SPECIAL_WARP:
        return lane / WARP_SIZE;
    default:
        return lane_mask(lane, op->special.part);
    }
}

static uint64_t per_block(const struct exec_run *run, const struct op *op, uint64_t block) {
    enum { CYCLES_PER_NANOSECOND = 2 };
    const struct exec_launch *launch = run->launch;
    unsigned part = op->special.part,
             multiprocessors = launch->multiprocessors ? launch->multiprocessors : 1;
    uint64_t bits = 0;
    uint32_t index[3];
    switch (op->special.kind) {
    case SPECIAL_BLOCK_SIZE:
        return launch->block[part];
    case SPECIAL_GRID_SIZE:
        return launch->grid[part];
    case SPECIAL_BLOCK_INDEX:
        block_index_of(run, block, index);
        return index[part];
    case SPECIAL_CLUSTER_SIZE:
        return part < 3 ? run->cluster[part] : cluster_size(run);
    case SPECIAL_CLUSTER_COUNT:
        return launch->grid[part] / run->cluster[part];
    case SPECIAL_HAS_CLUSTERS:
        return launch->cluster[0] != 0;
    case SPECIAL_CLUSTER_INDEX:
        block_index_of(run, block, index);
        return index[part] / run->cluster[part];
    case SPECIAL_INDEX_IN_CLUSTER:
        block_index_of(run, block, index);
        return part < 3 ? index[part] % run->cluster[part] : cluster_rank_of(run, block);
    case SPECIAL_MULTIPROCESSORS:
        return multiprocessors;
    case SPECIAL_MULTIPROCESSOR:
        return block % multiprocessors;
    case SPECIAL_LAUNCH:
        return run->number;
    case SPECIAL_WORKSPACE:
        return run->workspace >> part;
    case SPECIAL_SHARED_SIZE:
        for (uint32_t i = 0; part && i < run->kernel->shared_count; i++)
            bits += run->kernel->shared[i]->size;
        return bits + launch->dynamic_shared_size;
    case SPECIAL_CLOCK:
    case SPECIAL_TIMER:
        bits = (uint64_t)(run_clock() * 1e9);
        return bits * (op->special.kind == SPECIAL_CLOCK ? CYCLES_PER_NANOSECOND : 1) >> part;
    default:
        return part;
    }
}

static bool is_per_thread(enum special_register kind) {
    return kind == SPECIAL_THREAD_INDEX || kind == SPECIAL_LANE || kind == SPECIAL_WARP ||
           kind == SPECIAL_LANE_MASK;
}

bool special_value(const struct exec_run *run, const struct op *op, uint64_t block, unsigned lane,
                   uint64_t *bits) {
    *bits = is_per_thread(op->special.kind) ? per_thread(&run->shape, op, lane)
                                            : per_block(run, op, block);
    return op->special.kind < SPECIAL_CLOCK;
}

void special_run(struct block *block, const struct op *op) {
    enum special_register kind = op->special.kind;
    if (kind == SPECIAL_THREAD_INDEX && !block->plain) {
        int64_t step[3] = {0};
        step[op->special.part] = block->shape->size[op->special.part] > 1;
        value_set_affine(block, op->result, 0, step, ORIGIN_NONE);
    } else if (is_per_thread(kind)) {
        void *lanes = value_buffer(block, op->result);
        FOR_ACTIVE (lane, block)
            lanes_put(lanes, block->frame->values[op->result].wide, lane,
                      per_thread(block->shape, op, lane));
        value_set_lanes(block, op->result, lanes, ORIGIN_NONE);
    } else {
        /* A loop that watches the clock waits, but it is not stuck. */
        if (kind >= SPECIAL_CLOCK && block->mbarriers)
            block->polled = block->mbarriers->reads_clock = true;
        else if (kind >= SPECIAL_CLOCK)
            block->polled = block->has_advanced = true;
        value_set_uniform(block, op->result, per_block(block->run, op, block->number), ORIGIN_NONE);
    }
}
