/* What the files of the range analysis share.
 *
 * The analysis walks the dominator tree. A branch narrows the values that it compared, and those
 * that were computed from them earlier are computed again when next read. A log undoes both.
 *
 * Its choices rest only on what is known for the whole family of launches. So where just a formula
 * can tell that a path is not taken, the walk goes on, and the path's ranges are made to depend on
 * its reach. */
#pragma once

#include "base/vector.h"
#include "ptx/analysis/ranges.h"

/* An instruction's words, decoded once. */
struct range_operation {
    enum ptx_opcode opcode; /* PTX_OP_UNKNOWN if the result may be anything. */
    uint8_t width;          /* Of the operands. */
    bool is_signed, is_wide, is_high;
    enum relation relation;
};

struct range_value {
    struct range now;
    uint32_t epoch; /* When `now` was last brought up to date. */
    uint8_t width;
    bool is_needed, is_counted;
    bool is_uniform; /* It comes from the launch's numbers alone. */
    bool is_steady;  /* Its step is the same on every pass. */
    struct range_operation operation;
    /* Of a merge: what came in on this pass by forward and by back edges; what the back edges
     * brought on the last pass; and what all passes are assumed to bring. */
    struct range forward, back, last_back;
    struct interval assumed;
    struct range step; /* What a pass through its loop adds; empty if it does not count. */
};

struct range_change {
    uint32_t value;
    struct range old;
};

/* A comparison that holds on the way here. */
struct range_comparison {
    uint32_t test;
    enum relation relation;
    bool is_signed;
    size_t mark; /* It holds while the log is this long. */
};

struct ptx_ranges {
    const struct ptx_ssa *ssa;
    const struct ptx_origins *origins;
    const struct ptx_facts *facts;
    struct formulas *formulas; /* The facts' own, once the guesses hold. */
    struct range grid[3], block[3], block_index[3], thread_index[3];
    struct range_value *values;
    /* Past the function's values stands this one, which is empty for a launch that does not come
     * this way. Then each block has one, for the pass that its loop is in. */
    uint32_t reach;
    bool *reached;         /* By block. */
    struct range *entries; /* By block: the reach of its forward edges. */
    struct range *passes;  /* By block: those of the loop that it heads. */
    size_t *marks;         /* By depth in the dominator tree. */
    VECTOR(struct range_change) log;
    VECTOR(struct range_comparison) comparisons;
    uint32_t epoch;
    unsigned depth;
    uint64_t work, earlier_work; /* Values computed, since the start and before it. */
    bool is_following;
};

/* A condition: that a predicate has this truth. */
struct range_condition {
    uint32_t value;
    bool truth;
};

/* ---- Steps ---- */

#define RANGE_EMPTY range_of(INTERVAL_EMPTY)

static inline struct range range_of_number(int64_t number) {
    return range_of(interval_of(number));
}

static inline struct range range_any(unsigned width) {
    return range_of(interval_any(width));
}

static inline bool range_is_empty(struct range a) {
    return interval_is_empty(a.known);
}

static inline struct range range_step(const struct ptx_ranges *ranges, struct range_rule rule,
                                      const struct range operands[RANGE_OPERANDS]) {
    const struct interval *known[] = {&operands[0].known, &operands[1].known, &operands[2].known,
                                      &operands[3].known};
    struct range result = range_of(range_rule_apply(rule, known));
    if ((operands[0].formula | operands[1].formula | operands[2].formula | operands[3].formula) &&
        !range_is_empty(result))
        result.formula = formula_of_step(ranges->formulas, rule, operands);
    return result;
}

#define RANGE_STEP(ranges, rule, ...) \
    range_step(ranges, rule, (const struct range[RANGE_OPERANDS]){__VA_ARGS__})

static inline struct range range_apply(const struct ptx_ranges *ranges, enum range_code code,
                                       struct range a, struct range b, unsigned width) {
    return RANGE_STEP(ranges, ((struct range_rule){.code = code, .width = (uint8_t)width}), a, b);
}

static inline struct range range_meet(const struct ptx_ranges *ranges, struct range a,
                                      struct range b) {
    return range_apply(ranges, RANGE_MEET, a, b, 0);
}

static inline struct range range_join(const struct ptx_ranges *ranges, struct range a,
                                      struct range b) {
    if (range_is_empty(a) || range_is_empty(b) || range_equals(a, b))
        return range_is_empty(a) ? b : a;
    return range_apply(ranges, RANGE_JOIN, a, b, 0);
}

/* `a`, for the launches in which `condition` is not empty. */
static inline struct range range_when(const struct ptx_ranges *ranges, struct range a,
                                      struct range condition) {
    return condition.formula || range_is_empty(condition)
               ? range_apply(ranges, RANGE_WHEN, a, condition, 0)
               : a;
}

static inline struct range range_restrict(const struct ptx_ranges *ranges, struct range a,
                                          enum relation relation, struct range b, bool is_signed) {
    return RANGE_STEP(ranges, ((struct range_rule){RANGE_RESTRICT, 0, is_signed, relation}), a, b);
}

static inline struct range range_truncate(const struct ptx_ranges *ranges, struct range a,
                                          unsigned width) {
    return width >= 64 ? a : range_apply(ranges, RANGE_TRUNCATE, a, (struct range){0}, width);
}

static inline struct range range_unsigned(const struct ptx_ranges *ranges, struct range a,
                                          unsigned width) {
    return a.known.low >= 0 || width >= 64
               ? a
               : range_apply(ranges, RANGE_UNSIGNED, a, (struct range){0}, width);
}

/* `a` for the launches in which `b` fits the width, and otherwise anything. */
static inline struct range range_if_fitting(const struct ptx_ranges *ranges, struct range a,
                                            struct range b, unsigned width) {
    return interval_fits(b.known, width) ? a : range_apply(ranges, RANGE_IF_FITTING, a, b, width);
}

/* ---- range_values.c ---- */

struct range_operation range_decode(const struct ptx_instruction *instruction);
/* From its instruction's operands as they are now. */
struct range range_compute(struct ptx_ranges *ranges, uint32_t value);
struct range range_read(struct ptx_ranges *ranges, uint32_t value);
/* A pointer gives its offset. */
struct range range_read_operand(struct ptx_ranges *ranges,
                                const struct ptx_instruction *instruction, uint32_t operand,
                                unsigned width);
/* Whether two operands are both numbers, or offsets that compare as their pointers do. Sets
 * `is_signed` for the latter. */
bool range_are_comparable(const struct ptx_ranges *ranges,
                          const struct ptx_instruction *instruction, bool *is_signed);

/* ---- range_conditions.c ---- */

void range_set(struct ptx_ranges *ranges, uint32_t value, struct range range);
void range_undo(struct ptx_ranges *ranges, size_t mark);
/* Returns false if the condition cannot hold. Value 0 is no condition. */
bool range_assume(struct ptx_ranges *ranges, struct range_condition condition);
bool range_narrow(struct ptx_ranges *ranges, uint32_t value, struct range range);
/* The way goes on only for the launches in which it is not empty. */
bool range_require(struct ptx_ranges *ranges, struct range range);
struct range_condition range_guard_of(const struct ptx_ssa *ssa,
                                      const struct ptx_instruction *instruction);
struct range_condition range_edge_condition(const struct ptx_ssa *ssa, uint32_t from, uint32_t to);

/* ---- range_loops.c ---- */

/* For `is_uniform`, once its operands have theirs. No range's soundness rests on it. */
bool range_is_uniform(const struct ptx_ranges *ranges, uint32_t value);

/* At a loop's header, with its merges not yet set: the numbers of its passes, from 0. If they are
 * counted, each merge's `step` is known. */
struct range range_count_passes(struct ptx_ranges *ranges, uint32_t header);

static inline bool range_is_counted(struct range passes) {
    return passes.formula || passes.known.high < INT64_MAX;
}

/* Where a merge with a step is, after so many passes. */
struct range range_of_counter(const struct ptx_ranges *ranges, const struct range_value *merge,
                              struct range passes);
/* Narrows all of a loop's counters. These two return false if that leaves nothing. */
bool range_limit_passes(struct ptx_ranges *ranges, uint32_t header, struct range passes);
/* A loop's counters move together, so when one has been narrowed the others follow. */
bool range_follow_counter(struct ptx_ranges *ranges, uint32_t value);
/* The value that a loop's merge has on the way in, or 0 if there are several ways. */
uint32_t range_start_of(const struct ptx_ranges *ranges, uint32_t merge);

static inline uint32_t range_pass_of(const struct ptx_ranges *ranges, uint32_t merge) {
    return ranges->reach + 1 + ranges->ssa->values[merge].block;
}

/* ---- range_sums.c ---- */

/* Another range for the value, which costs more and may be sharper. */
struct range range_by_comparisons(struct ptx_ranges *ranges, uint32_t value);
