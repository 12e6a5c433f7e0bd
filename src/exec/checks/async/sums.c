/* Finds a product's sums in use before their warpgroup has waited for them. */
#include "exec/checks/async/async.h"
#include "exec/run/faults.h"

void async_begin_sums(struct block *block, const struct op *op, unsigned first_lane) {
    struct async_block *state = async_block_of(block);
    const uint32_t *followed = op->memory.product->followed;
    unsigned group = first_lane / TILE_LANES;
    for (unsigned lane = first_lane; lane < first_lane + TILE_LANES; lane += WARP_SIZE)
        async_release(block, lane / WARP_SIZE, state->at_products[group]);
    if (!followed)
        return;
    if (!state->sums)
        state->sums = worker_allocate_zeroed(
            block->worker, (block->run->program->followed_count + 1) * sizeof *state->sums);
    struct async_mark mark = async_mark_now(block, op, first_lane, FAULT_WRITE);
    async_mark_in_group(block, &mark, GROUP_OF_PRODUCTS);
    for (unsigned i = 0; i < op->result_count; i++)
        state->sums[followed[i]][group] = (struct async_sum){mark.time, mark.site};
    state->sums_begun[group] = mark.time;
    state->groups_under_way |= 1u << group;
}

void async_await_sums(struct block *block, unsigned group, uint32_t time) {
    struct async_block *state = async_block_of(block);
    state->sums_awaited[group] = max_u64(state->sums_awaited[group], time);
    if (time >= state->sums_begun[group])
        state->groups_under_way &= ~(1u << group);
}

static void report(struct block *block, const struct op *op, unsigned group, struct async_sum sum) {
    const struct async_block *state = async_block_of(block);
    struct async_mark mark = {.site = sum.site, .lane = group * TILE_LANES, .rank = block->rank};
    FOR_LANES_BETWEEN (lane, &block->active.mask, group * TILE_LANES, (group + 1) * TILE_LANES) {
        struct fault *fault = fault_raise(
            block, &(struct fault_event){.kind = FAULT_EARLY_SUMS, .op = op, .lane = lane});
        if (!fault)
            continue;
        fault->other = async_describe(block, mark);
        fault->numbers[0] = sum.time < state->open_groups[GROUP_OF_PRODUCTS][mark.lane / WARP_SIZE];
    }
}

/* Where no product is under way, whatever the registers are said to hold has been awaited. */
void async_follow_sums(struct block *block, const struct op *op) {
    struct async_block *state = async_block_of(block);
    FOR_BITS (group, state->groups_under_way) {
        if (!(block->active.mask.words[2 * group] | block->active.mask.words[2 * group + 1]))
            continue;
        struct async_sum from = state->sums[op->sums.from][group],
                         *to = &state->sums[op->sums.to][group];
        if (op->sums.event == SUMS_USED && from.time > state->sums_awaited[group])
            report(block, op, group, from);
        if (op->sums.event == SUMS_COPIED ||
            (op->sums.event == SUMS_JOINED && from.time > to->time))
            *to = from;
    }
}
