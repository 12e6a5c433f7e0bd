/* A block's shared memory is only there from when the block starts until it exits. */
#include "exec/checks/async/async.h"
#include "exec/run/faults.h"

static void report(struct block *owner, const struct async_visit *visit, enum fault_kind kind) {
    struct async_mark mark = visit->mark;
    const struct async_block *state = async_block_of(owner);
    struct async_site site = state->cluster->sites.items[mark.site];
    struct fault *fault = fault_raise(cluster_block(owner, mark.rank),
                                      &(struct fault_event){.kind = kind,
                                                            .op = site.op,
                                                            .chain = site.chain,
                                                            .lane = mark.lane,
                                                            .object = visit->object,
                                                            .address = visit->address,
                                                            .size = site.op->memory.size,
                                                            .access = mark.kind});
    if (!fault)
        return;
    fault->other = (struct fault_access){0};
    if (state->exit.op)
        fault->other =
            fault_access_at(owner->run, owner->number, 0, state->exit.op, state->exit.chain);
    block_index_of(owner->run, owner->number, fault->other.block);
}

static bool has_heard_from(const struct block *owner, const uint32_t *clock) {
    for (unsigned warp = 0; warp < async_warp_count(owner); warp++)
        if (clock[async_agent(owner, AGENT_WARP, warp)])
            return true;
    return false;
}

void async_note_visit(struct block *block, const struct exec_object *object, uint64_t address,
                      struct async_mark mark) {
    struct block *owner = cluster_owner(block, object);
    struct async_visit *visit = &async_block_of(owner)->visits[mark.agent];
    *visit = (struct async_visit){mark, object, address};
    if (owner == block)
        return;
    if (!has_heard_from(owner, async_clock(block, mark.lane)))
        report(owner, visit, FAULT_BLOCK_NOT_STARTED);
    else if (async_block_of(owner)->exit.op)
        report(owner, visit, FAULT_BLOCK_EXITED);
}

void async_end_block(struct block *block, const struct op *op) {
    struct async_block *state = async_block_of(block);
    state->exit = (struct async_site){op, block->frame->chain};
    async_synchronize(block);
    for (unsigned agent = 0; agent < state->cluster->agent_count; agent++) {
        const struct async_visit *visit = &state->visits[agent];
        if (!async_is_over(state->clocks[0], visit->mark))
            report(block, visit,
                   visit->mark.rank == block->rank ? FAULT_UNFINISHED_OPERATION
                                                   : FAULT_BLOCK_EXITED);
    }
}
