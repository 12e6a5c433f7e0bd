/* Operations at which a warp's lanes meet. Lanes pair up by operation and member mask, not by
 * address, so two arms of a branch can exchange values. */
#include "exec/run/warp.h"

#include "exec/events.h"
#include "exec/ops/lanes/table.h"
#include "exec/run/access.h"
#include "exec/run/taint.h"

static void join(struct warp_meeting *meeting, struct exec_frame *frame, const struct op *op,
                 uint32_t lanes) {
    meeting->present |= lanes;
    FOR_BITS (lane, lanes) {
        meeting->ops[lane] = op;
        meeting->frames[lane] = frame;
    }
    for (unsigned i = 0; i < op->source_count && lanes; i++) {
        const struct value *value = &frame->values[op_sources(op)[i]];
        meeting->tainted |= value->tainted;
        FOR_BITS (lane, lanes)
            meeting->sources[i][lane] =
                value_get(meeting->block, value, meeting->first_lane + lane);
    }
}

/* As join(), for the running threads, who are the first. Other lanes' entries get junk. */
static void open_meeting(struct warp_meeting *restrict meeting, unsigned warp) {
    struct block *block = meeting->block;
    const struct op *op = meeting->op;
    struct exec_frame *frame = block->frame;
    size_t first = warp * WARP_SIZE;
    meeting->warp = warp;
    meeting->first_lane = first;
    meeting->present = block->active.mask.warps[warp];
    meeting->tainted = false;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        meeting->ops[lane] = op;
        meeting->frames[lane] = frame;
    }
    for (unsigned i = 0; i < op->source_count; i++) {
        struct value *value = block_source(block, op, i);
        const void *lanes = value->form == UNIFORM ? NULL : value_lanes(block, value);
        uint64_t base = value->base;
        bool wide = value->wide;
        meeting->tainted |= value->tainted;
        for (size_t lane = 0; lane < WARP_SIZE; lane++)
            meeting->sources[i][lane] = !lanes ? base
                                        : wide ? ((const uint64_t *)lanes)[first + lane]
                                               : ((const uint32_t *)lanes)[first + lane];
    }
}

static bool can_meet(const struct op *a, const struct op *b) {
    return a->code == b->code &&
           (a->code == OP_WARP ? a->sync.operation == b->sync.operation : a == b);
}

unsigned warp_shuffle_source(const struct warp_meeting *meeting, unsigned lane, bool *in_range) {
    uint32_t is_inside;
    unsigned source =
        shuffle_source(meeting->op->sync.operation, (int)lane, meeting->sources[2][lane],
                       meeting->sources[3][lane], &is_inside);
    *in_range = is_inside;
    return source;
}

static const struct taint *operand_taint(const struct warp_meeting *meeting, unsigned lane) {
    return taint_of(&meeting->frames[lane]->values[op_sources(meeting->ops[lane])[1]],
                    meeting->first_lane + lane);
}

static void shuffle(struct warp_meeting *meeting, uint32_t group) {
    struct block *block = meeting->block;
    FOR_BITS (lane, group) {
        bool in_range;
        unsigned source = warp_shuffle_source(meeting, lane, &in_range),
                 at = meeting->first_lane + lane;
        bool is_there = group >> source & 1;
        meeting->results[0][lane] = is_there ? meeting->sources[1][source] : 0;
        meeting->results[1][lane] = in_range;
        if (is_there && meeting->tainted && operand_taint(meeting, source))
            taint_stage(block, warp_result_of(meeting, lane), at, operand_taint(meeting, source));
    }
}

static uint32_t lanes_equal_to(const struct warp_meeting *meeting, unsigned source, uint32_t among,
                               uint64_t bits) {
    uint32_t equal = 0;
    FOR_BITS (lane, among)
        equal |= (uint32_t)(meeting->sources[source][lane] == bits) << lane;
    return equal;
}

static uint32_t fold(enum warp_operation operation, uint32_t a, uint32_t b) {
    switch (operation) {
    case WARP_ADD:
        return a + b;
    case WARP_MIN:
        return a < b ? a : b;
    case WARP_MAX:
        return a > b ? a : b;
    case WARP_MIN_SIGNED:
        return (int32_t)a < (int32_t)b ? a : b;
    case WARP_MAX_SIGNED:
        return (int32_t)a > (int32_t)b ? a : b;
    case WARP_AND:
        return a & b;
    case WARP_OR:
        return a | b;
    default:
        return a ^ b;
    }
}

static uint32_t real_extreme_of(const struct warp_meeting *meeting, uint32_t group) {
    const struct ptx_mnemonic *mnemonic = meeting->op->instruction->mnemonic;
    uint32_t mode = PTX_F32 | (ptx_has(mnemonic, "abs") ? MODE_ABS : 0) |
                    (ptx_has(mnemonic, "NaN") ? MODE_NAN : 0);
    ops_scalar extreme =
        ops_functions[ptx_has(mnemonic, "max") ? OPS_real_maximum : OPS_real_minimum];
    uint64_t total = meeting->sources[1][__builtin_ctz(group)];
    FOR_BITS (lane, group)
        total = extreme(total, meeting->sources[1][lane], 0, 0, mode);
    return total;
}

/* The result of an operation that gives all its lanes the same. */
static uint32_t common_result(const struct warp_meeting *meeting, uint32_t group) {
    enum warp_operation operation = meeting->op->sync.operation;
    unsigned leader = __builtin_ctz(group);
    uint32_t total = meeting->sources[1][leader];
    switch (operation) {
    case WARP_VOTE_ALL:
        return lanes_equal_to(meeting, 1, group, 1) == group;
    case WARP_VOTE_ANY:
        return lanes_equal_to(meeting, 1, group, 1) != 0;
    case WARP_VOTE_UNIFORM:
        return lanes_equal_to(meeting, 1, group, total) == group;
    case WARP_BALLOT:
        return lanes_equal_to(meeting, 1, group, 1);
    case WARP_MATCH_ALL:
        return lanes_equal_to(meeting, 1, group, meeting->sources[1][leader]) == group ? group : 0;
    case WARP_ELECT:
        return leader;
    case WARP_EXTREME_REAL:
        return real_extreme_of(meeting, group);
    default:
        FOR_BITS (lane, group & (group - 1))
            total = fold(operation, total, meeting->sources[1][lane]);
        return total;
    }
}

/* In a ballot or a match, a lane's unwritten operand spoils only that lane's bit for the others. */
static void spread_taint(struct warp_meeting *meeting, uint32_t group) {
    enum warp_operation operation = meeting->op->sync.operation;
    struct taint taint = {0};
    uint32_t spoiled = 0;
    FOR_BITS (lane, group)
        if (operand_taint(meeting, lane)) {
            taint = *operand_taint(meeting, lane);
            spoiled |= 1u << lane;
        }
    taint.computed = true;
    FOR_BITS (lane, spoiled ? group : 0) {
        bool by_bit =
            operation == WARP_BALLOT || (operation == WARP_MATCH_ANY && !(spoiled >> lane & 1));
        taint.bits = by_bit ? spoiled : operation <= WARP_VOTE_UNIFORM ? 1 : UINT32_MAX;
        taint_stage(meeting->block, warp_result_of(meeting, lane), meeting->first_lane + lane,
                    &taint);
    }
}

static void combine(struct warp_meeting *meeting, uint32_t group) {
    enum warp_operation operation = meeting->op->sync.operation;
    uint32_t common = operation == WARP_MATCH_ANY ? 0 : common_result(meeting, group);
    FOR_BITS (lane, group) {
        meeting->results[0][lane] =
            operation == WARP_MATCH_ANY
                ? lanes_equal_to(meeting, 1, group, meeting->sources[1][lane])
                : common;
        meeting->results[1][lane] = operation == WARP_ELECT ? lane == common : common != 0;
    }
    if (meeting->tainted && operation != WARP_ELECT)
        spread_taint(meeting, group);
}

static struct warp_services services_of(struct block *block, const struct op *op) {
    const struct ops_warp_operation *unit = op->memory.unit;
    struct warp_services services = warp_services_for(block, op, 0);
    services.window = op->memory.window;
    for (unsigned i = 0; i < unit->source_count; i++)
        if (unit->sources[i].operand->kind == PTX_ADDRESS)
            services.origin = block_source(block, op, i)->origin;
    return services;
}

static void run_unit(struct warp_meeting *meeting, uint32_t group) {
    const struct ops_warp_operation *unit = meeting->op->memory.unit;
    meeting->services->first_lane = meeting->first_lane;
    unit->run(unit->form, group, (const uint64_t(*)[WARP_SIZE])meeting->sources, meeting->results,
              &meeting->services->services);
}

static void give_results(const struct warp_meeting *restrict meeting) {
    struct block *block = meeting->block;
    const struct op *op = meeting->op;
    uint32_t own = meeting->group & block->active.mask.warps[meeting->warp];
    FOR_BITS (lane, meeting->group & ~own)
        for (unsigned i = 0; i < meeting->ops[lane]->result_count; i++)
            value_set_lane(block, meeting->frames[lane], op_results(meeting->ops[lane])[i],
                           meeting->first_lane + lane, meeting->results[i][lane]);
    for (unsigned i = 0; i < op->result_count && own; i++) {
        struct value *value = &block->frame->values[op_results(op)[i]];
        /* One lane readies the value for them all. */
        value_set_lane(block, block->frame, op_results(op)[i],
                       meeting->first_lane + __builtin_ctz(own), 0);
        if (value->tainted)
            value->taints->lanes.warps[meeting->warp] &= ~own;
        uint32_t *narrow = (uint32_t *)value->lanes + meeting->first_lane;
        if (own == UINT32_MAX && !value->wide)
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                narrow[lane] = meeting->results[i][lane];
        else
            FOR_BITS (lane, own)
                lanes_put(value->lanes, value->wide, meeting->first_lane + lane,
                          meeting->results[i][lane]);
    }
}

static void carry_out(struct warp_meeting *meeting) {
    uint32_t group = meeting->group;
    struct block *block = meeting->block;
    const struct op *op = meeting->op;
    NOTIFY(warp_meets, block, meeting);
    if (op->code == OP_WARP_UNIT)
        run_unit(meeting, group);
    else if (op->sync.operation > WARP_SHUFFLE_BUTTERFLY)
        combine(meeting, group);
    else if (op->sync.operation != WARP_SYNC)
        shuffle(meeting, group);
    NOTIFY(warp_parts, block, meeting);
    give_results(meeting);
    if (block->staged_taints.count)
        taint_commit(block);
}

/* Carries out the operation for each group of lanes that is complete, and returns those lanes. */
static uint32_t hold(struct warp_meeting *meeting, bool forced) {
    const struct op *op = meeting->op;
    uint32_t done = 0;
    for (uint32_t rest = meeting->present; rest;) {
        uint32_t mask = op->code == OP_WARP           ? meeting->sources[0][__builtin_ctz(rest)]
                        : op->memory.unit->collective ? UINT32_MAX
                                                      : rest;
        uint32_t group = op->code == OP_WARP ? lanes_equal_to(meeting, 0, rest, mask) : rest;
        uint32_t absent = mask & meeting->block->alive.warps[meeting->warp] & ~group;
        rest &= ~group;
        if (absent && !forced)
            continue;
        meeting->group = group;
        meeting->mask = mask;
        meeting->absent = absent;
        carry_out(meeting);
        done |= group;
    }
    return done;
}

bool warp_run(struct block *block, const struct op *op) {
    const struct active *active = &block->active;
    struct warp_meeting meeting;
    struct mask done = {0};
    bool forced = block->forced == op, has_guests = false;
    block->forced = NULL;
    if (whole_warps_run(block, op))
        return !block_has_failed(block);
    struct warp_services services =
        op->code == OP_WARP_UNIT ? services_of(block, op) : (struct warp_services){0};
    meeting.services = &services;
    meeting.block = block;
    meeting.op = op;
    for (unsigned warp = active->first / WARP_SIZE; warp * WARP_SIZE < active->end; warp++) {
        if (!active->mask.warps[warp])
            continue;
        open_meeting(&meeting, warp);
        for (size_t i = 0; i < block->paths.count; i++) {
            const struct path *path = &block->paths.items[i];
            if (path->state == PATH_AT_WARP && can_meet(path->op, op))
                join(&meeting, path->frame, path->op, path->mask.warps[warp]);
        }
        done.warps[warp] = hold(&meeting, forced);
        has_guests |= (done.warps[warp] & ~active->mask.warps[warp]) != 0;
    }
    struct mask waiting = active->mask;
    mask_exclude(&waiting, &done);
    if (!has_guests && mask_is_empty(&waiting))
        return !block_has_failed(block);
    path_park(block, &active->mask, block->frame, op, PATH_AT_WARP);
    for (size_t i = 0, count = block->paths.count; i < count; i++)
        if (block->paths.items[i].state == PATH_AT_WARP)
            path_advance(block, i, &done);
    paths_drop_empty(block);
    return false;
}
