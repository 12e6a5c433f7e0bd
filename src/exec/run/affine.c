#include "exec/run/affine.h"

#include "exec/run/compute.h"

struct affine {
    uint64_t base;
    int64_t step[3];
};

/* The least and greatest of a value that does not wrap among the active threads. Both have their
 * sign bit flipped, if they have one, so that they compare as unsigned numbers. */
struct extremes {
    uint64_t low, high;
    int64_t least; /* What the steps add to the base to give `low`. */
};

static struct affine affine_of(const struct value *value) {
    if (value->form == UNIFORM)
        return (struct affine){.base = value->base};
    return (struct affine){value->base, {value->step[0], value->step[1], value->step[2]}};
}

/* a * factor + b */
static struct affine combine(struct affine a, uint64_t factor, struct affine b) {
    b.base += a.base * factor;
    for (unsigned axis = 0; axis < 3; axis++)
        b.step[axis] = (int64_t)((uint64_t)a.step[axis] * factor + (uint64_t)b.step[axis]);
    return b;
}

static struct affine constant(uint64_t bits) {
    return (struct affine){.base = bits};
}

static bool find_range(const struct block *block, const struct value *value, uint64_t sign_bit,
                       struct extremes *range) {
    if (value->form == UNIFORM) {
        *range = (struct extremes){value->base ^ sign_bit, value->base ^ sign_bit, 0};
        return true;
    }
    int64_t least, greatest;
    if (!affine_reach(&block->active, value->step, &least, &greatest))
        return false;
    uint64_t largest = value->wide ? UINT64_MAX : UINT32_MAX, span = greatest - least;
    uint64_t low = ((value->base + (uint64_t)least) ^ sign_bit) & largest;
    *range = (struct extremes){low, low + span, least};
    return span <= largest - low;
}

static bool widen(const struct block *block, const struct value *value, uint64_t sign_bit,
                  struct affine *result) {
    struct extremes range;
    *result = affine_of(value);
    if (!find_range(block, value, sign_bit, &range))
        return false;
    result->base = range.low - sign_bit - (uint64_t)range.least;
    return true;
}

static bool multiply(const struct block *block, const struct op *op, bool widens,
                     const struct value *a, const struct value *b, struct affine *result) {
    const struct value *factor = b->form == UNIFORM ? b : a, *other = factor == b ? a : b;
    struct affine product = affine_of(other);
    if (factor->form != UNIFORM || (widens && !widen(block, other, op->sign_bit, &product)))
        return false;
    *result = combine(product, widens ? (factor->base ^ op->sign_bit) - op->sign_bit : factor->base,
                      affine_of(value_at(block->frame->values, op->source_at[2])));
    return true;
}

/* Two values that both vary may still keep their distance. */
__attribute__((noinline)) static unsigned compare_overlapping(const struct block *block,
                                                              const struct value *a,
                                                              const struct value *b,
                                                              __int128 difference) {
    int64_t step[3], least, greatest;
    for (unsigned axis = 0; axis < 3; axis++)
        step[axis] = a->step[axis] - b->step[axis];
    if (!affine_reach(&block->active, step, &least, &greatest))
        return OUTCOME_ANY;
    __int128 low = difference + least, high = difference + greatest;
    return (low < 0 ? OUTCOME_LESS : 0) | (low <= 0 && high >= 0 ? OUTCOME_EQUAL : 0) |
           (high > 0 ? OUTCOME_GREATER : 0);
}

/* Every outcome that some active thread may have. */
static unsigned compare(const struct block *block, const struct op *op, const struct value *a,
                        const struct value *b) {
    struct extremes left, right;
    if (!find_range(block, a, op->sign_bit, &left) || !find_range(block, b, op->sign_bit, &right))
        return OUTCOME_ANY;
    if (left.high < right.low)
        return OUTCOME_LESS;
    if (left.low > right.high)
        return OUTCOME_GREATER;
    if (a->form == AFFINE && b->form == AFFINE)
        return compare_overlapping(
            block, a, b, ((__int128)left.low - left.least) - ((__int128)right.low - right.least));
    return (left.low < right.high ? OUTCOME_LESS : 0) | OUTCOME_EQUAL |
           (left.high > right.low ? OUTCOME_GREATER : 0);
}

static bool divide(const struct block *block, const struct op *op, const struct value *a,
                   const struct value *b, struct affine *result) {
    struct extremes range;
    uint64_t divisor = b->base;
    if (b->form != UNIFORM || !divisor || divisor & op->sign_bit ||
        !find_range(block, a, op->sign_bit, &range) || range.low < op->sign_bit)
        return false;
    uint64_t quotient = (range.low - op->sign_bit) / divisor;
    *result = op->rule == RULE_DIVIDE ? constant(quotient)
                                      : combine(constant(quotient), -divisor, affine_of(a));
    return range.high - op->sign_bit - quotient * divisor < divisor;
}

static bool shift_right(const struct block *block, const struct op *op, const struct value *a,
                        unsigned amount, struct affine *result) {
    struct extremes range;
    if (!find_range(block, a, op->sign_bit, &range))
        return false;
    *result = constant((range.low >> amount) - (op->sign_bit >> amount));
    if (range.low >> amount == range.high >> amount)
        return true;
    result->base -= (uint64_t)(range.least >> amount);
    for (unsigned axis = 0; axis < 3; axis++)
        result->step[axis] = a->step[axis] >> amount;
    return !((uint64_t)(a->step[0] | a->step[1] | a->step[2]) & (((uint64_t)1 << amount) - 1));
}

/* A mask that treats all the bits which differ between threads alike only adds a constant. */
static bool apply_mask(const struct block *block, enum op_rule rule, const struct value *a,
                       const struct value *mask, struct affine *result) {
    if (mask->form != UNIFORM)
        return false;
    uint64_t steps = (uint64_t)(a->step[0] | a->step[1] | a->step[2]), sample = a->base;
    uint64_t varying = -(steps & -steps) & (a->wide ? UINT64_MAX : UINT32_MAX);
    struct extremes range;
    if (find_range(block, a, 0, &range)) {
        sample = range.low;
        varying &= UINT64_MAX >> __builtin_clzll((range.low ^ range.high) | 1);
    }
    uint64_t masked = rule == RULE_AND ? sample & mask->base : sample | mask->base;
    uint64_t passes = (rule == RULE_AND ? mask->base : ~mask->base) & varying;
    *result = passes ? combine(constant(masked - sample), 1, affine_of(a)) : constant(masked);
    return !passes || passes == varying;
}

static bool apply_rule(const struct block *block, const struct op *op, enum op_rule rule,
                       struct affine *result) {
    struct value *values = block->frame->values;
    const struct value *a = value_at(values, op->source_at[0]),
                       *b = value_at(values, op->source_at[1]);
    struct extremes range;
    unsigned outcomes;
    switch (rule) {
    case RULE_ADD:
    case RULE_SUBTRACT:
        *result = combine(affine_of(b), rule == RULE_ADD ? 1 : -1, affine_of(a));
        return true;
    case RULE_NEGATE:
        *result = combine(affine_of(a), -1, constant(0));
        return true;
    case RULE_MULTIPLY:
    case RULE_MULTIPLY_WIDE:
        return multiply(block, op, rule == RULE_MULTIPLY_WIDE, a, b, result);
    case RULE_COMPARE:
        outcomes = compare(block, op, a, b);
        *result = constant((outcomes & op->true_outcomes) != 0);
        return !result->base || !(outcomes & ~op->true_outcomes);
    case RULE_MINIMUM:
    case RULE_MAXIMUM:
        outcomes = compare(block, op, a, b);
        *result = affine_of(!(outcomes & OUTCOME_GREATER) == (rule == RULE_MINIMUM) ? a : b);
        return !(outcomes & OUTCOME_GREATER) || !(outcomes & OUTCOME_LESS);
    case RULE_DIVIDE:
    case RULE_REMAINDER:
        return divide(block, op, a, b, result);
    case RULE_SHIFT_LEFT:
    case RULE_SHIFT_RIGHT:
        if (b->form != UNIFORM || b->base >= (a->wide ? 64 : 32))
            return false;
        if (rule == RULE_SHIFT_RIGHT)
            return shift_right(block, op, a, b->base, result);
        *result = combine(affine_of(a), (uint64_t)1 << b->base, constant(0));
        return true;
    case RULE_AND:
    case RULE_OR:
        return a->form == UNIFORM ? apply_mask(block, rule, b, a, result)
                                  : apply_mask(block, rule, a, b, result);
    case RULE_WRAP:
        *result = affine_of(a);
        return find_range(block, a, 0, &range) && range.high <= INT64_MAX;
    case RULE_RESIZE:
        *result = affine_of(a);
        return a->wide || !values[op->result].wide || widen(block, a, op->sign_bit, result);
    default:
        return false;
    }
}

static void run_rule(struct block *block, const struct op *op, enum op_rule rule, uint64_t states) {
    struct affine result;
    if (block->active.count > 1 && apply_rule(block, op, rule, &result))
        value_set_affine(block, op->result, result.base, result.step,
                         origin_of_result(block->frame->values, op, rule, states));
    else
        compute_run(block, op, states);
}

/* The rules that most addresses and guards go through each get a copy of run_rule with all the
 * other cases left out. */
#define SPECIALISE(name, rule)                                                   \
    __attribute__((flatten)) void name(struct block *block, const struct op *op, \
                                       uint64_t states) {                        \
        run_rule(block, op, rule, states);                                       \
    }

SPECIALISE(affine_add, RULE_ADD)
SPECIALISE(affine_multiply, RULE_MULTIPLY)
SPECIALISE(affine_compute, op->rule)
