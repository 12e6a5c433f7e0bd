#include "ptx/analysis/range_rules.h"

/* A loop that goes on while `first + repeats * step` stands in the relation to `limit`. */
struct count {
    struct interval first, step, limit;
    enum relation relation;
    unsigned width;
    bool is_signed;
};

/* How often it can go round again, or -1. */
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

static struct interval passes_of(struct range_rule rule, struct interval first,
                                 struct interval step, struct interval limit) {
    if (interval_is_empty(first) || interval_is_empty(step) || interval_is_empty(limit))
        return RANGE_ENDLESS;
    int64_t repeats =
        repeats_of((struct count){first, step, limit, rule.relation, rule.width, rule.is_signed});
    return repeats < 0 ? RANGE_ENDLESS : interval_between(0, repeats);
}

/* A loop that cannot go round again has no step. */
static struct interval counter_of(struct interval start, struct interval step,
                                  struct interval passes, unsigned width) {
    if (interval_is_empty(start) || interval_is_empty(passes))
        return INTERVAL_EMPTY;
    return interval_is_empty(step)
               ? interval_any(width)
               : interval_add(start, interval_multiply(step, passes, width), width);
}

static struct interval passes_at(struct interval passes, struct interval counter,
                                 struct interval start, struct interval steps, unsigned width) {
    __int128 step = steps.low, whole = step * passes.high;
    struct interval any = interval_any(width);
    if (!interval_is_single(steps) || !step || interval_is_empty(start) ||
        passes.high == INT64_MAX || start.high + whole > any.high || start.low + whole < any.low)
        return passes;
    __int128 least = (__int128)counter.low - start.high, most = (__int128)counter.high - start.low;
    __int128 first = (step > 0 ? least : most) / step, last = (step > 0 ? most : least) / step;
    if (first > passes.high || last < 0)
        return INTERVAL_EMPTY;
    return interval_between(first > 0 ? (int64_t)first : 0,
                            last < passes.high ? (int64_t)last : passes.high);
}

static struct interval compared(struct range_rule rule, struct interval a, struct interval b) {
    bool may_hold = !interval_is_empty(interval_restrict(a, rule.relation, b, rule.is_signed));
    bool may_fail = !interval_is_empty(
        interval_restrict(a, relation_negated(rule.relation), b, rule.is_signed));
    return may_hold || may_fail ? (struct interval){!may_fail, may_hold, may_hold} : INTERVAL_EMPTY;
}

struct interval range_rule_apply(struct range_rule rule,
                                 const struct interval *const operands[RANGE_OPERANDS]) {
    struct interval a = *operands[0], b = *operands[1];
    unsigned width = rule.width;
    if (rule.code < RANGE_JOIN && (interval_is_empty(a) || interval_is_empty(b)))
        return INTERVAL_EMPTY;
    switch ((enum range_code)rule.code) {
    case RANGE_ADD:
        return interval_add(a, b, width);
    case RANGE_SUBTRACT:
        return interval_subtract(a, b, width);
    case RANGE_MULTIPLY:
        return interval_multiply(a, b, width);
    case RANGE_MULTIPLY_HIGH:
        return interval_multiply_high(a, b);
    case RANGE_DIVIDE:
        return interval_divide(a, b, width, rule.is_signed);
    case RANGE_REMAINDER:
        return interval_remainder(a, b, width, rule.is_signed);
    case RANGE_SHIFT_LEFT:
        return interval_shift_left(a, b, width);
    case RANGE_SHIFT_RIGHT:
        return interval_shift_right(a, b, width, rule.is_signed);
    case RANGE_AND:
        return interval_and(a, b, width);
    case RANGE_OR:
        return interval_or(a, b, width);
    case RANGE_XOR:
        return interval_xor(a, b, width);
    case RANGE_MINIMUM:
    case RANGE_MAXIMUM:
        return interval_extreme(a, b, rule.code == RANGE_MAXIMUM, rule.is_signed);
    case RANGE_TRUNCATE:
        return interval_truncate(a, width);
    case RANGE_UNSIGNED:
        return interval_unsigned(a, width);
    case RANGE_COMPARE:
        return compared(rule, a, b);
    case RANGE_IF_FITTING:
        return interval_fits(b, width) ? a : interval_any(64);
    case RANGE_MEET:
        return interval_meet(a, b);
    case RANGE_RESTRICT:
        return interval_restrict(a, rule.relation, b, rule.is_signed);
    case RANGE_WHEN:
        return a;
    case RANGE_PASSES_AT:
        return passes_at(a, b, *operands[2], *operands[3], width);
    case RANGE_JOIN:
        return interval_join(a, b);
    case RANGE_COUNTER:
        return counter_of(a, b, *operands[2], width);
    case RANGE_PASSES:
        return passes_of(rule, a, b, *operands[2]);
    }
    return interval_any(64);
}
