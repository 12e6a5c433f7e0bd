#include "instrument/proof.h"

/* The state of one analysis. */
struct proof_attempt {
    const struct shape_layout *layout;
    const int64_t *shape;
    struct ptx_facts facts;
    struct check_proof *proof;
    VECTOR(struct check_touch) touches;
    size_t touch_limit;
};

static struct check_reach reach_of(const struct proof_attempt *attempt,
                                   const struct check_point *point, enum range_effort effort) {
    struct range ranges[2];
    shape_ask_ranges(attempt->layout->plan, point, effort, ranges);
    return (struct check_reach){ranges[0].known, ranges[1].known};
}

/* Whether the address is a pointer plus a multiple of a loaded number, as in x[index[i]]. */
static bool is_indexed_by_data(const struct check_plan *plan, const struct check_point *point) {
    const struct ptx_ssa *ssa = &plan->ssa;
    uint32_t address = ssa->steps[point->instruction].reads[point->access.operand];
    const struct ptx_instruction *sum = ptx_sole_definition(ssa, address);
    if (!sum || sum->mnemonic->opcode != PTX_OP_ADD || !ptx_origin_source(&plan->origins, address))
        return false;
    uint32_t term = ptx_step_of(ssa, sum)->reads[3 - ptx_origin_source(&plan->origins, address)];
    for (const struct ptx_instruction *step; (step = ptx_sole_definition(ssa, term));) {
        enum ptx_opcode opcode = step->mnemonic->opcode;
        bool scales = (opcode == PTX_OP_MUL || opcode == PTX_OP_SHL) && step->operand_count == 3 &&
                      step->operands[2].kind == PTX_INTEGER && step->operands[2].value > 0;
        if (!scales && opcode != PTX_OP_CVT)
            return opcode == PTX_OP_LD && !plan->origins.argument[term];
        term = ptx_step_of(ssa, step)->reads[1];
    }
    return false;
}

static void note_direction(const struct proof_attempt *attempt, const struct check_point *point,
                           struct interval offset) {
    int pointer = shape_pointer_of(attempt->layout, point);
    if (pointer >= 0 && !interval_is_empty(offset) &&
        (offset.low >= 0 || is_indexed_by_data(attempt->layout->plan, point)))
        attempt->proof->is_start[pointer] = true;
}

static void judge(void *context, uint32_t instruction) {
    struct proof_attempt *attempt = context;
    const struct check_plan *plan = attempt->layout->plan;
    for (uint32_t i = plan->first_point[instruction]; i < plan->first_point[instruction + 1]; i++) {
        const struct check_point *point = &plan->points[i];
        struct check_reach reach = reach_of(attempt, point, RANGE_QUICK);
        note_direction(attempt, point, reach.offset);
        uint8_t needs = shape_needs(attempt->layout, attempt->shape, point, reach);
        if (needs && shape_has_object(point))
            needs = shape_needs(attempt->layout, attempt->shape, point,
                                reach_of(attempt, point, RANGE_THOROUGH));
        attempt->proof->needs[i] = needs;
    }
}

/* Atomics are left out, since they do not race with each other. */
static void add_touch(struct proof_attempt *attempt, const struct check_point *point) {
    const struct check_plan *plan = attempt->layout->plan;
    const struct ptx_mnemonic *mnemonic =
        plan->flat.function.instructions[point->instruction].mnemonic;
    if (shape_pointer_of(attempt->layout, point) < 0 || point->access.kind == FAULT_ATOMIC ||
        ptx_is_ordered_access(mnemonic))
        return;
    struct check_reach reach = reach_of(attempt, point, RANGE_QUICK);
    struct interval offset = reach.offset,
                    size = shape_size_of(attempt->layout, attempt->shape, point, reach.size);
    if (!interval_is_single(offset) || size.low <= 0)
        return;
    if (!(shape_needs(attempt->layout, attempt->shape, point, reach) & NEED_BOUNDS))
        note_direction(attempt, point, offset);
    struct check_touch touch = {plan->origins.objects[point->object].offset, (uint32_t)size.low,
                                offset.low, point->access.kind == FAULT_WRITE};
    for (size_t i = attempt->touch_limit - CHECK_MAX_TOUCHES / 2; i < attempt->touches.count; i++) {
        if (attempt->touches.items[i].argument == touch.argument &&
            attempt->touches.items[i].written == touch.written)
            return;
    }
    if (attempt->touches.count < attempt->touch_limit)
        VECTOR_PUSH(&attempt->touches, touch);
}

static void add_touches(void *context, uint32_t instruction) {
    struct proof_attempt *attempt = context;
    const struct check_plan *plan = attempt->layout->plan;
    for (uint32_t i = plan->first_point[instruction]; i < plan->first_point[instruction + 1]; i++)
        add_touch(attempt, &plan->points[i]);
}

/* Whether it may tell other work or the host, through memory, that its accesses are done. Those
 * that follow a wait need no such test, as no thread is followed past a loop that polls. */
static bool may_signal(const struct check_plan *plan) {
    bool has_fence = false, has_signal = false;
    for (uint32_t i = 0; i < plan->flat.function.instruction_count; i++) {
        const struct ptx_mnemonic *mnemonic = plan->flat.function.instructions[i].mnemonic;
        enum ptx_opcode opcode = mnemonic->opcode;
        bool signals = mnemonic->space <= PTX_GLOBAL &&
                       (opcode == PTX_OP_ATOM || opcode == PTX_OP_RED ||
                        (opcode == PTX_OP_ST && ptx_is_ordered_access(mnemonic)));
        has_signal |= signals;
        has_fence |= opcode == PTX_OP_MEMBAR || opcode == PTX_OP_FENCE ||
                     (signals && (ptx_has(mnemonic, "release") || ptx_has(mnemonic, "acq_rel")));
    }
    return has_fence && has_signal;
}

static uint32_t index_at(int64_t count, unsigned halves) {
    return count == PTX_UNKNOWN_NUMBER ? 0 : (uint32_t)(count * halves / 2);
}

/* Follows the first thread, and one in the middle that a guard at the edges lets through. */
static void sample_touches(struct proof_attempt *attempt, struct arena *arena) {
    const struct check_plan *plan = attempt->layout->plan;
    for (unsigned halves = 0; halves < 2; halves++) {
        uint32_t block[3], thread[3];
        for (unsigned axis = 0; axis < 3; axis++) {
            block[axis] = index_at(attempt->shape[PTX_GRID_NUMBERS + axis], halves);
            thread[axis] = index_at(attempt->shape[PTX_BLOCK_NUMBERS + axis], halves);
        }
        attempt->touch_limit = attempt->touches.count + CHECK_MAX_TOUCHES / 2;
        ptx_ranges_follow(plan->ranges, &attempt->facts, block, thread, plan->has_point,
                          add_touches, attempt);
    }
    attempt->proof->touch_count = (uint32_t)attempt->touches.count;
    attempt->proof->touches = arena_copy(arena, attempt->touches.items,
                                         attempt->touches.count * sizeof(struct check_touch));
    VECTOR_FREE(&attempt->touches);
}

struct check_proof *proof_make(const struct shape_layout *layout, const int64_t *shape,
                               struct arena *arena) {
    const struct check_plan *plan = layout->plan;
    struct check_proof *proof = ARENA_NEW(arena, struct check_proof);
    proof->needs = ARENA_ARRAY(arena, uint8_t, plan->point_count);
    proof->is_start = ARENA_ARRAY(arena, bool, layout->pointers.count);
    struct arena scratch = {0};
    struct proof_attempt attempt = {.layout = layout,
                                    .shape = shape,
                                    .facts = shape_facts(layout, shape, &scratch),
                                    .proof = proof};
    bool solved = ptx_ranges_solve(plan->ranges, &attempt.facts, plan->has_point, judge, &attempt);
    for (uint32_t i = 0; i < plan->point_count; i++) {
        if (!solved)
            proof->needs[i] = shape_most_needed(&plan->points[i]);
        proof->need_count += proof->needs[i] != 0;
    }
    if (!may_signal(plan))
        sample_touches(&attempt, arena);
    arena_free(&scratch);
    return proof;
}
