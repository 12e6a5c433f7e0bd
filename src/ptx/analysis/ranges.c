#include "ptx/analysis/range_state.h"

#include "ptx/mnemonic.h"

enum { PATIENT_PASSES = 3, MAX_PASSES = 40, MAX_WORK = 4000000, MAX_FOLLOWED = 2000 };

/* One walk over the function. Rising passes guess what back edges bring, until the guess holds.
 * Falling ones then sharpen it. */
struct pass {
    unsigned number;
    bool is_falling;
    const bool *wanted;
    ptx_range_visitor *visit; /* Null until the last. */
    void *context;
    bool grew;
};

typedef VECTOR(uint32_t) value_list;

static void need_operands(const struct ptx_ranges *ranges, uint32_t index, value_list *pending) {
    const struct ptx_value *value = &ranges->ssa->values[index];
    if (!value->instruction) {
        for (uint32_t i = 0; i < ranges->ssa->flow.blocks[value->block].predecessor_count; i++)
            VECTOR_PUSH(pending, value->inputs[i]);
        return;
    }
    VECTOR_PUSH(pending, value->previous);
    ranges->values[index].operation = range_decode(value->instruction);
    enum ptx_opcode opcode = ranges->values[index].operation.opcode;
    for (uint32_t i = 1; ptx_opcode_is(opcode, PTX_PURE) && i < value->instruction->operand_count;
         i++)
        VECTOR_PUSH(pending, ptx_step_of(ranges->ssa, value->instruction)->reads[i]);
}

struct ptx_ranges *ptx_ranges_prepare(struct arena *arena, const struct ptx_origins *origins) {
    const struct ptx_ssa *ssa = origins->ssa;
    struct ptx_ranges *ranges = ARENA_NEW(arena, struct ptx_ranges);
    ranges->ssa = ssa;
    ranges->origins = origins;
    ranges->values =
        ARENA_ARRAY(arena, struct range_value, ssa->value_count + 1 + ssa->flow.block_count);
    ranges->reach = ssa->value_count;
    ranges->reached = ARENA_ARRAY(arena, bool, ssa->flow.block_count);
    ranges->entries = ARENA_ARRAY(arena, struct range, ssa->flow.block_count);
    ranges->passes = ARENA_ARRAY(arena, struct range, ssa->flow.block_count);
    ranges->marks = ARENA_ARRAY(arena, size_t, ssa->flow.block_count + 1);
    value_list pending = {0};
    for (uint32_t i = 0; i < ssa->function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &ssa->function->instructions[i];
        struct ptx_access accesses[PTX_MAX_ACCESSES];
        int count = ssa->steps[i].reads ? ptx_accesses_of(instruction, accesses) : 0;
        if (count || !ptx_opcode_is(instruction->mnemonic->opcode, PTX_PURE))
            VECTOR_PUSH(&pending, ssa->steps[i].guard);
        for (int j = 0; j < count; j++) {
            VECTOR_PUSH(&pending, ssa->steps[i].reads[accesses[j].operand]);
            if (accesses[j].size_operand)
                VECTOR_PUSH(&pending, ssa->steps[i].reads[accesses[j].size_operand]);
            if (accesses[j].length_operand)
                VECTOR_PUSH(&pending, ssa->steps[i].reads[accesses[j].length_operand]);
            if (accesses[j].stride_operand)
                VECTOR_PUSH(&pending, ssa->steps[i].reads[accesses[j].stride_operand]);
        }
    }
    while (pending.count) {
        uint32_t value = pending.items[--pending.count];
        if (value && !ranges->values[value].is_needed) {
            ranges->values[value].is_needed = true;
            need_operands(ranges, value, &pending);
        }
    }
    VECTOR_FREE(&pending);
    for (uint32_t i = 0; i < ssa->value_count; i++) {
        ranges->values[i].width = (uint8_t)ptx_value_width(ssa, i);
        ranges->values[i].is_uniform = ranges->values[i].is_needed && range_is_uniform(ranges, i);
    }
    return ranges;
}

bool ptx_ranges_need(const struct ptx_ranges *ranges, uint32_t value) {
    return ranges->values[value].is_needed;
}

uint64_t ptx_ranges_work(const struct ptx_ranges *ranges) {
    return ranges->earlier_work + ranges->work;
}

struct range ptx_range_of_reach(const struct ptx_ranges *ranges) {
    return ranges->values[ranges->reach].now;
}

struct range ptx_range_of_address(struct ptx_ranges *ranges, uint32_t index,
                                  const struct ptx_access *access, enum range_effort effort) {
    uint32_t operand = access->operand, size_operand = access->size_operand;
    const struct ptx_instruction *instruction = &ranges->ssa->function->instructions[index];
    const uint32_t *reads = ranges->ssa->steps[index].reads;
    size_t mark = ranges->log.count;
    bool is_read = true;
    if (size_operand && instruction->operands[size_operand].kind == PTX_INTEGER) {
        is_read = instruction->operands[size_operand].value != 0;
    } else if (size_operand) {
        /* A predicate there says to ignore the source. */
        bool is_flag = ranges->values[reads[size_operand]].width == 1;
        struct interval reading = is_flag ? interval_of(instruction->operands[size_operand].negated)
                                          : interval_between(1, INT32_MAX);
        is_read =
            !ranges->is_following && range_narrow(ranges, reads[size_operand], range_of(reading));
    }
    struct range base =
        is_read ? range_read_operand(ranges, instruction, operand, 64) : RANGE_EMPTY;
    if (effort == RANGE_THOROUGH && is_read && reads[operand] && !ranges->is_following)
        base = range_meet(ranges, base, range_by_comparisons(ranges, reads[operand]));
    base = range_when(ranges, base, ptx_range_of_reach(ranges));
    range_undo(ranges, mark);
    if (access->stride_operand) {
        struct range stride = range_read_operand(ranges, instruction, access->stride_operand, 32);
        stride =
            range_apply(ranges, RANGE_MULTIPLY, stride, range_of_number(access->stride_bytes), 64);
        base = range_apply(ranges, RANGE_ADD, base, stride, 64);
    }
    int64_t offset = instruction->operands[operand].value;
    return offset ? range_apply(ranges, RANGE_ADD, base, range_of_number(offset), 64) : base;
}

struct range ptx_range_of_size(struct ptx_ranges *ranges, uint32_t index,
                               const struct ptx_access *access) {
    const struct ptx_instruction *instruction = &ranges->ssa->function->instructions[index];
    if (!access->length_operand)
        return range_of_number(access->size);
    struct ptx_origin origin =
        ptx_origin_of_operand(ranges->origins, instruction, access->length_operand);
    return range_unsigned(ranges,
                          ptx_origin_is_fixed(origin)
                              ? range_any(32)
                              : range_read_operand(ranges, instruction, access->length_operand, 32),
                          32);
}

static void compute_results(struct ptx_ranges *ranges, const struct ptx_step *step) {
    for (uint32_t value = step->first_result; value < step->first_result + step->result_count;
         value++) {
        if (!ranges->values[value].is_needed)
            continue;
        range_set(ranges, value, range_compute(ranges, value));
        ranges->values[value].epoch = ranges->epoch;
    }
}

/* What a merge gets from one predecessor. */
static struct range input_of(struct ptx_ranges *ranges, uint32_t merge, uint32_t from) {
    const struct ptx_value *value = &ranges->ssa->values[merge];
    uint32_t input = value->inputs[ptx_edge_of(ranges->ssa, from, value->block)];
    if (!input || ptx_origin_is_fixed(ranges->origins->of[input]) !=
                      ptx_origin_is_fixed(ranges->origins->of[merge]))
        return range_any(ranges->values[merge].width);
    return range_read(ranges, input);
}

/* A pass that goes round again is not the last, so its counters have a step to go. */
static bool assume_repeat(struct ptx_ranges *ranges, uint32_t header) {
    struct range passes = ranges->passes[header];
    return !range_is_counted(passes) ||
           range_limit_passes(ranges, header,
                              range_restrict(ranges, passes, RELATION_LESS, passes, true));
}

static void follow_edge(struct ptx_ranges *ranges, struct pass *pass, uint32_t from, uint32_t to) {
    const struct ptx_ssa_block *target = &ranges->ssa->blocks[to];
    bool is_back = target->position <= ranges->ssa->blocks[from].position;
    size_t mark = ranges->log.count;
    if ((!is_back || assume_repeat(ranges, to)) &&
        range_assume(ranges, range_edge_condition(ranges->ssa, from, to))) {
        pass->grew |= is_back && !ranges->reached[to];
        ranges->reached[to] = true;
        struct range reach = ptx_range_of_reach(ranges);
        if (!is_back)
            ranges->entries[to] = range_join(ranges, ranges->entries[to], reach);
        for (uint32_t i = target->first_merge; i < target->first_merge + target->merge_count; i++) {
            struct range_value *merge = &ranges->values[i];
            struct range *sum = is_back ? &merge->back : &merge->forward;
            if (merge->is_needed)
                *sum =
                    range_join(ranges, *sum, range_when(ranges, input_of(ranges, i, from), reach));
        }
    }
    range_undo(ranges, mark);
}

static void set_merges(struct ptx_ranges *ranges, const struct pass *pass, uint32_t block) {
    const struct ptx_ssa_block *node = &ranges->ssa->blocks[block];
    struct range passes = ranges->passes[block] = range_of(RANGE_ENDLESS);
    if (node->merge_count)
        passes = range_count_passes(ranges, block);
    for (uint32_t i = node->first_merge; i < node->first_merge + node->merge_count; i++) {
        struct range_value *merge = &ranges->values[i];
        if (!merge->is_needed)
            continue;
        struct range range = range_join(
            ranges, merge->forward, pass->is_falling ? merge->last_back : range_of(merge->assumed));
        merge->is_counted = range_is_counted(passes) && !range_is_empty(merge->step);
        if (merge->is_counted) {
            struct range counted = range_of_counter(ranges, merge, passes);
            range = pass->is_falling ? range_meet(ranges, counted, range) : counted;
        }
        range_set(ranges, i, range);
    }
    ranges->passes[block] = passes;
    if (range_is_counted(passes))
        range_set(ranges, range_pass_of(ranges, node->first_merge), passes);
    ranges->epoch += range_is_counted(passes);
}

static void walk_block(struct ptx_ranges *ranges, struct pass *pass, uint32_t index) {
    const struct ptx_ssa *ssa = ranges->ssa;
    const struct ptx_block *block = &ssa->flow.blocks[index];
    /* A loop's header also keeps the condition of its one way in. */
    uint32_t entries = 0, dominator = ssa->blocks[index].dominator;
    bool follows_dominator = false;
    for (uint32_t i = 0; i < block->predecessor_count; i++) {
        entries += !ptx_dominates(ssa, index, block->predecessors[i]);
        follows_dominator |= block->predecessors[i] == dominator;
    }
    if (entries == 1 && follows_dominator &&
        !range_assume(ranges, range_edge_condition(ssa, dominator, index)))
        return;
    if (entries > 1 && ranges->formulas)
        range_require(ranges, ranges->entries[index]);
    set_merges(ranges, pass, index);
    for (uint32_t i = block->first; i < block->end; i++) {
        if (pass->visit && pass->wanted[i]) {
            size_t mark = ranges->log.count;
            if (range_assume(ranges, range_guard_of(ssa, &ssa->function->instructions[i])))
                pass->visit(pass->context, i);
            range_undo(ranges, mark);
        }
        compute_results(ranges, &ssa->steps[i]);
    }
    for (uint32_t i = 0; i < block->successor_count; i++)
        follow_edge(ranges, pass, index, block->successors[i]);
}

static void revise_guesses(struct ptx_ranges *ranges, struct pass *pass) {
    for (uint32_t i = 1; i < ranges->ssa->value_count && ranges->ssa->values[i].inputs; i++) {
        struct range_value *merge = &ranges->values[i];
        struct interval grown =
            pass->number < PATIENT_PASSES
                ? interval_join(merge->assumed, merge->back.known)
                : interval_widen(merge->assumed, merge->back.known, merge->width);
        if (!merge->is_counted) {
            pass->grew |= !interval_equals(grown, merge->assumed);
            merge->assumed = grown;
        }
        merge->last_back = merge->back;
        merge->forward = merge->back = RANGE_EMPTY;
    }
}

static void walk(struct ptx_ranges *ranges, struct pass *pass) {
    const struct ptx_ssa *ssa = ranges->ssa;
    for (uint32_t i = 0; i < ssa->flow.block_count; i++)
        ranges->entries[i] = RANGE_EMPTY;
    for (uint32_t position = 0; position < ssa->flow.block_count && ranges->work < MAX_WORK;
         position++) {
        uint32_t block = ssa->order[position], depth = ssa->blocks[block].depth;
        range_undo(ranges, ranges->marks[depth]);
        if (ranges->reached[block])
            walk_block(ranges, pass, block);
        ranges->marks[depth + 1] = ranges->log.count;
    }
    range_undo(ranges, 0);
    revise_guesses(ranges, pass);
}

static struct range dimension(const struct ptx_ranges *ranges, uint32_t place, int64_t largest) {
    int64_t number = ranges->facts->numbers[place];
    if (number != PTX_UNKNOWN_NUMBER)
        return range_of_number(number);
    return (struct range){interval_between(1, largest),
                          ranges->formulas ? formula_of_number(ranges->formulas, place, 64) : 0};
}

static struct range indices_of(const struct ptx_ranges *ranges, struct range count) {
    return range_restrict(ranges, range_of(interval_between(0, count.known.high - 1)),
                          RELATION_LESS, count, true);
}

static void set_dimensions(struct ptx_ranges *ranges) {
    for (unsigned axis = 0; axis < 3; axis++) {
        ranges->grid[axis] = dimension(ranges, PTX_GRID_NUMBERS + axis, axis ? 65535 : INT32_MAX);
        ranges->block[axis] = dimension(ranges, PTX_BLOCK_NUMBERS + axis, 1024);
        ranges->block_index[axis] = indices_of(ranges, ranges->grid[axis]);
        ranges->thread_index[axis] = indices_of(ranges, ranges->block[axis]);
    }
}

static void start(struct ptx_ranges *ranges, const struct ptx_facts *facts) {
    ranges->facts = facts;
    ranges->formulas = NULL;
    ranges->earlier_work += ranges->work;
    ranges->work = 0;
    ranges->epoch = 1;
    set_dimensions(ranges);
    ranges->values[ranges->reach].now = range_of_number(true);
    for (uint32_t i = 0; i < ranges->ssa->value_count; i++) {
        struct range_value *value = &ranges->values[i];
        value->now = range_any(value->width);
        value->epoch = 0;
        value->is_counted = false;
        value->forward = value->back = value->last_back = value->step = RANGE_EMPTY;
        value->assumed = INTERVAL_EMPTY;
    }
}

bool ptx_ranges_solve(struct ptx_ranges *ranges, const struct ptx_facts *facts, const bool *wanted,
                      ptx_range_visitor *visit, void *context) {
    start(ranges, facts);
    ranges->is_following = false;
    for (uint32_t i = 0; i < ranges->ssa->flow.block_count; i++) {
        ranges->reached[i] = i == 0;
        ranges->values[ranges->reach + 1 + i].now = range_of(RANGE_ENDLESS);
        ranges->passes[i] = range_of(RANGE_ENDLESS);
    }
    struct pass pass = {.grew = true, .wanted = wanted, .context = context};
    for (; pass.grew && pass.number < MAX_PASSES; pass.number++) {
        pass.grew = false;
        walk(ranges, &pass);
    }
    bool settled = !pass.grew;
    pass.is_falling = true;
    /* A reach is known only where every way in has been walked. */
    ranges->formulas = ranges->ssa->is_irreducible ? NULL : facts->formulas;
    set_dimensions(ranges);
    for (unsigned i = 0; settled && i < 2; i++) {
        for (uint32_t block = 1; block < ranges->ssa->flow.block_count; block++)
            ranges->reached[block] &= ranges->ssa->is_irreducible;
        pass.visit = i ? visit : NULL;
        walk(ranges, &pass);
    }
    VECTOR_FREE(&ranges->log);
    VECTOR_FREE(&ranges->comparisons);
    return settled && ranges->work < MAX_WORK;
}

static bool surely_holds(struct ptx_ranges *ranges, struct range_condition condition) {
    return condition.value &&
           interval_equals(range_read(ranges, condition.value).known, interval_of(condition.truth));
}

static uint32_t sure_successor(struct ptx_ranges *ranges, uint32_t from) {
    const struct ptx_block *block = &ranges->ssa->flow.blocks[from];
    const struct ptx_instruction *last = &ranges->ssa->function->instructions[block->end - 1];
    if (block->successor_count == 1 &&
        (!last->guard || !ptx_opcode_is(last->mnemonic->opcode, PTX_ENDS_BLOCK)))
        return block->successors[0];
    for (uint32_t i = 0; i < block->successor_count; i++) {
        if (surely_holds(ranges, range_edge_condition(ranges->ssa, from, block->successors[i])))
            return block->successors[i];
    }
    return PTX_NO_BLOCK;
}

/* All merges read before any is written. */
static void enter(struct ptx_ranges *ranges, uint32_t from, uint32_t to) {
    const struct ptx_ssa_block *node = &ranges->ssa->blocks[to];
    for (uint32_t i = node->first_merge; i < node->first_merge + node->merge_count; i++)
        ranges->values[i].forward = input_of(ranges, i, from);
    for (uint32_t i = node->first_merge; i < node->first_merge + node->merge_count; i++)
        ranges->values[i].now = ranges->values[i].forward;
}

void ptx_ranges_follow(struct ptx_ranges *ranges, const struct ptx_facts *facts,
                       const uint32_t block[3], const uint32_t thread[3], const bool *wanted,
                       ptx_range_visitor *visit, void *context) {
    const struct ptx_ssa *ssa = ranges->ssa;
    start(ranges, facts);
    ranges->is_following = true;
    for (unsigned axis = 0; axis < 3; axis++) {
        ranges->block_index[axis] = range_of_number(block[axis]);
        ranges->thread_index[axis] = range_of_number(thread[axis]);
    }
    for (uint32_t at = 0, steps = 0; at != PTX_NO_BLOCK && steps < MAX_FOLLOWED;) {
        for (uint32_t i = ssa->flow.blocks[at].first; i < ssa->flow.blocks[at].end; i++, steps++) {
            const struct ptx_instruction *instruction = &ssa->function->instructions[i];
            if (wanted[i] &&
                (!instruction->guard || surely_holds(ranges, range_guard_of(ssa, instruction))))
                visit(context, i);
            compute_results(ranges, &ssa->steps[i]);
        }
        uint32_t next = sure_successor(ranges, at);
        if (next != PTX_NO_BLOCK)
            enter(ranges, at, next);
        at = next;
    }
    VECTOR_FREE(&ranges->log);
    VECTOR_FREE(&ranges->comparisons);
}
