/* Counted loops: how often they repeat, and how far their counters and pointers get. */
#include "ptx/analysis/range_state.h"

#include "base/heap.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

enum { MAX_CHAIN = 64, MAX_DEPTH = 8, MAX_TESTS = 16 };

/* One of a header's merges, plus something. */
struct linear {
    uint32_t merge;
    struct interval addend;
    bool is_steady; /* The addend is the same on every pass. */
};

/* Of the special registers, these are sure to stay as they are while a thread runs. */
static bool is_launch_index(const char *name) {
    static const char *const prefixes[] = {"%tid.", "%ntid.", "%ctaid.", "%nctaid.", "%laneid"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (string_starts_with(name, prefixes[i]))
            return true;
    }
    return false;
}

/* Whether the result depends on more than the values that the instruction's step lists. */
static bool has_unlisted_input(const struct ptx_instruction *instruction) {
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        if (ptx_has_elements(operand) ||
            (operand->kind == PTX_SPECIAL && !is_launch_index(operand->name)))
            return true;
    }
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    return opcode == PTX_OP_ADDC || opcode == PTX_OP_SUBC || opcode == PTX_OP_MADC;
}

/* Whether the value is the same on every pass through the loop. */
static bool is_invariant(const struct ptx_ranges *ranges, uint32_t value, uint32_t header,
                         unsigned depth) {
    const struct ptx_ssa *ssa = ranges->ssa;
    if (!value || ssa->blocks[ssa->values[value].block].depth < ssa->blocks[header].depth ||
        ranges->origins->argument[value])
        return true;
    const struct ptx_instruction *instruction = ptx_sole_definition(ssa, value);
    enum ptx_opcode opcode = ranges->values[value].operation.opcode;
    if (!instruction || depth == MAX_DEPTH || !ptx_opcode_is(opcode, PTX_PURE) || !opcode ||
        has_unlisted_input(instruction))
        return false;
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        if (!is_invariant(ranges, ptx_step_of(ssa, instruction)->reads[i], header, depth + 1))
            return false;
    }
    return true;
}

static bool find_linear(struct ptx_ranges *ranges, uint32_t value, uint32_t header,
                        struct linear *linear, unsigned *budget) {
    const struct ptx_ssa *ssa = ranges->ssa;
    unsigned width = ranges->values[value].width;
    if (!value || width == 1 || !*budget)
        return false;
    --*budget;
    if (ssa->values[value].inputs) {
        *linear = (struct linear){value, interval_of(0), true};
        return ssa->values[value].block == header;
    }
    const struct ptx_instruction *instruction = ptx_sole_definition(ssa, value);
    enum ptx_opcode opcode = ranges->values[value].operation.opcode;
    if (!instruction || (opcode != PTX_OP_MOV && opcode != PTX_OP_ADD && opcode != PTX_OP_SUB))
        return false;
    const uint32_t *reads = ptx_step_of(ssa, instruction)->reads;
    uint32_t moving = 1;
    while (ptx_origin_is_fixed(ranges->origins->of[reads[moving]]) !=
               ptx_origin_is_fixed(ranges->origins->of[value]) ||
           !find_linear(ranges, reads[moving], header, linear, budget)) {
        if (opcode != PTX_OP_ADD || ++moving > 2)
            return false;
    }
    if (opcode == PTX_OP_MOV)
        return true;
    struct interval term = range_read_operand(ranges, instruction, 3 - moving, width);
    if (interval_is_empty(term) ||
        ptx_origin_is_fixed(ptx_origin_of_operand(ranges->origins, instruction, 3 - moving)))
        return false;
    linear->is_steady &=
        interval_is_single(term) || is_invariant(ranges, reads[3 - moving], header, 0);
    linear->addend = opcode == PTX_OP_ADD ? interval_add(linear->addend, term, width)
                                          : interval_subtract(linear->addend, term, width);
    return true;
}

/* The one predecessor that leads back to the header, by its number; -1 unless the loop is that
 * simple. */
static int back_edge_of(const struct ptx_ssa *ssa, uint32_t header) {
    const struct ptx_block *block = &ssa->flow.blocks[header];
    int found = -1;
    for (uint32_t i = 0; i < block->predecessor_count; i++) {
        uint32_t from = block->predecessors[i];
        if (ssa->blocks[from].position < ssa->blocks[header].position)
            continue;
        if (found >= 0 || !ptx_dominates(ssa, header, from))
            return -1;
        found = (int)i;
    }
    return found;
}

static struct interval step_of(struct ptx_ranges *ranges, uint32_t merge, int edge) {
    const struct ptx_value *value = &ranges->ssa->values[merge];
    struct linear next;
    bool moves =
        ranges->values[merge].is_needed && !interval_is_empty(ranges->values[merge].forward) &&
        find_linear(ranges, value->inputs[edge], value->block, &next, &(unsigned){MAX_CHAIN}) &&
        next.merge == merge;
    return moves ? next.addend : INTERVAL_EMPTY;
}

/* A loop that goes on while `first + repeats * step` stands in the relation to `limit`. */
struct count {
    struct interval first, step, limit;
    enum relation relation;
    unsigned width;
    bool is_signed;
};

static int64_t repeats_of(struct count count) {
    bool rises = count.step.low > 0;
    if (!rises && count.step.high >= 0)
        return -1;
    __int128 slowest = rises ? count.step.low : -(__int128)count.step.high;
    __int128 farthest = rises ? (__int128)count.limit.high - count.first.low
                              : (__int128)count.first.high - count.limit.low;
    if (count.relation == RELATION_UNEQUAL) {
        /* It must start on the right side of the limit, and land on it. */
        bool is_before =
            rises ? count.first.high <= count.limit.low : count.first.low >= count.limit.high;
        bool lands =
            interval_is_single(count.first) && interval_is_single(count.limit)
                ? farthest % slowest == 0
                : interval_alignment(interval_join(count.first, count.limit)) % slowest == 0;
        if (!is_before || !lands || !interval_is_single(count.step))
            return -1;
    } else {
        enum relation relation = rises ? count.relation : relation_mirrored(count.relation);
        if (relation != RELATION_LESS && relation != RELATION_AT_MOST)
            return -1;
        /* It must not wrap past the limit. */
        struct interval any = interval_any(count.width);
        int64_t floor = count.is_signed ? any.low : 0;
        if (count.first.low < floor || count.limit.low < floor ||
            (rises ? (__int128)count.limit.high + count.step.high > any.high
                   : (__int128)count.limit.low + count.step.low + (relation == RELATION_LESS) <
                         floor))
            return -1;
        farthest += relation == RELATION_AT_MOST;
    }
    __int128 repeats = farthest > 0 ? (farthest + slowest - 1) / slowest : 0;
    return repeats > INT64_MAX ? -1 : (int64_t)repeats;
}

static int64_t fewer(int64_t a, int64_t b) {
    return (uint64_t)a < (uint64_t)b ? a : b;
}

static int64_t repeats_by_comparison(struct ptx_ranges *ranges, uint32_t header,
                                     const struct ptx_instruction *instruction,
                                     struct range_condition condition, uint32_t moving) {
    struct range_operation operation = ranges->values[condition.value].operation;
    const uint32_t *reads = ptx_step_of(ranges->ssa, instruction)->reads;
    struct count count = {.width = operation.width, .is_signed = operation.is_signed};
    struct linear tested;
    if (!range_are_comparable(ranges, instruction, &count.is_signed) ||
        !is_invariant(ranges, reads[3 - moving], header, 0) ||
        !find_linear(ranges, reads[moving], header, &tested, &(unsigned){MAX_CHAIN}) ||
        !tested.is_steady)
        return -1;
    count.step = ranges->values[tested.merge].step;
    if (interval_is_empty(count.step))
        return -1;
    count.first = interval_add(ranges->values[tested.merge].forward, tested.addend, count.width);
    count.limit = range_read_operand(ranges, instruction, 3 - moving, count.width);
    count.relation = condition.truth ? operation.relation : relation_negated(operation.relation);
    if (moving == 2)
        count.relation = relation_mirrored(count.relation);
    return interval_is_empty(count.limit) ? -1 : repeats_of(count);
}

static int64_t repeats_by(struct ptx_ranges *ranges, uint32_t header,
                          struct range_condition condition, unsigned depth) {
    const struct ptx_instruction *instruction = ptx_sole_definition(ranges->ssa, condition.value);
    if (!instruction || depth == MAX_DEPTH)
        return -1;
    enum ptx_opcode opcode = ranges->values[condition.value].operation.opcode;
    if (opcode == PTX_OP_SETP)
        return fewer(repeats_by_comparison(ranges, header, instruction, condition, 1),
                     repeats_by_comparison(ranges, header, instruction, condition, 2));
    int64_t repeats = -1;
    if (opcode == PTX_OP_NOT || opcode == PTX_OP_MOV ||
        opcode == (condition.truth ? PTX_OP_AND : PTX_OP_OR)) {
        for (uint32_t i = 1; i < instruction->operand_count; i++) {
            struct range_condition part = {ptx_step_of(ranges->ssa, instruction)->reads[i],
                                           condition.truth ^ (opcode == PTX_OP_NOT) ^
                                               instruction->operands[i].negated};
            repeats = fewer(repeats, repeats_by(ranges, header, part, depth + 1));
        }
    }
    return repeats;
}

/* Every branch that the way back must take is a test that the loop passes each time. */
static size_t find_tests(const struct ptx_ssa *ssa, uint32_t header, uint32_t block,
                         struct range_condition tests[MAX_TESTS]) {
    size_t count = 0;
    tests[count++] = range_edge_condition(ssa, block, header);
    for (; block != header && count < MAX_TESTS; block = ssa->blocks[block].dominator) {
        tests[count] = range_edge_condition(ssa, ssa->blocks[block].dominator, block);
        count += ssa->flow.blocks[block].predecessor_count == 1 && tests[count].value;
    }
    return count;
}

int64_t range_count_repeats(struct ptx_ranges *ranges, uint32_t header) {
    const struct ptx_ssa *ssa = ranges->ssa;
    int edge = back_edge_of(ssa, header);
    if (edge < 0)
        return -1;
    struct range_condition tests[MAX_TESTS];
    size_t count = find_tests(ssa, header, ssa->flow.blocks[header].predecessors[edge], tests);
    /* Steps matter only on passes that go round again, and Numba's are 0 on the last. */
    size_t mark = ranges->log.count;
    bool can_repeat = true;
    for (size_t i = 0; i < count && can_repeat; i++)
        can_repeat = range_assume(ranges, tests[i]);
    const struct ptx_ssa_block *node = &ssa->blocks[header];
    for (uint32_t i = node->first_merge; i < node->first_merge + node->merge_count; i++)
        ranges->values[i].step = step_of(ranges, i, edge);
    int64_t repeats = -1;
    for (size_t i = 0; i < count && can_repeat; i++)
        repeats = fewer(repeats, repeats_by(ranges, header, tests[i], 0));
    range_undo(ranges, mark);
    return repeats;
}

struct interval range_of_counter(const struct range_value *merge, struct interval passes) {
    return interval_add(merge->forward, interval_multiply(merge->step, passes, merge->width),
                        merge->width);
}

bool range_limit_passes(struct ptx_ranges *ranges, uint32_t header, struct interval passes) {
    const struct ptx_ssa_block *node = &ranges->ssa->blocks[header];
    bool is_possible = !interval_is_empty(passes);
    for (uint32_t i = node->first_merge; is_possible && i < node->first_merge + node->merge_count;
         i++) {
        const struct range_value *merge = &ranges->values[i];
        if (!merge->is_counted)
            continue;
        range_set(ranges, i, interval_meet(merge->now, range_of_counter(merge, passes)));
        is_possible = !interval_is_empty(merge->now);
    }
    ranges->epoch++;
    return is_possible;
}

bool range_follow_counter(struct ptx_ranges *ranges, uint32_t value) {
    const struct range_value *merge = &ranges->values[value];
    uint32_t header = ranges->ssa->values[value].block;
    int64_t repeats = ranges->repeats[header];
    __int128 step = merge->step.low, whole = step * repeats;
    struct interval any = interval_any(merge->width);
    if (!interval_is_single(merge->step) || !step || repeats < 0 ||
        merge->forward.high + whole > any.high || merge->forward.low + whole < any.low)
        return true;
    __int128 least = (__int128)merge->now.low - merge->forward.high;
    __int128 most = (__int128)merge->now.high - merge->forward.low;
    __int128 first = (step > 0 ? least : most) / step, last = (step > 0 ? most : least) / step;
    if (first > repeats || last < 0)
        return false;
    return range_limit_passes(
        ranges, header,
        interval_between(first > 0 ? (int64_t)first : 0, last < repeats ? (int64_t)last : repeats));
}
