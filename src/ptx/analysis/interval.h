/* What is known of an integer: its limits, and which of its bits may be set. Values of every width
 * are held sign-extended. Each operation covers all that the machine's could give at that width. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct interval {
    int64_t low, high; /* Both included. Empty if low > high. */
    uint64_t bits;
};

#define INTERVAL_EMPTY ((struct interval){1, 0, 0})

static inline bool interval_is_empty(struct interval a) {
    return a.low > a.high;
}

static inline bool interval_is_single(struct interval a) {
    return a.low == a.high;
}

static inline bool interval_equals(struct interval a, struct interval b) {
    return a.low == b.low && a.high == b.high && a.bits == b.bits;
}

static inline struct interval interval_of(int64_t value) {
    return (struct interval){value, value, (uint64_t)value};
}

/* The largest power of two that surely divides it, up to 2^32. */
uint64_t interval_alignment(struct interval a);

/* Width 1 is a predicate: 0 or 1. */
struct interval interval_any(unsigned width);
bool interval_fits(struct interval a, unsigned width);
struct interval interval_between(int64_t low, int64_t high);
/* The numbers [low, high] with only these bits set, as they wrap at the width. */
struct interval interval_wrapped(__int128 low, __int128 high, uint64_t bits, unsigned width);
struct interval interval_join(struct interval a, struct interval b);
struct interval interval_meet(struct interval a, struct interval b);
/* Covers both, and moves a limit that grows far enough that few more steps can follow. */
struct interval interval_widen(struct interval old, struct interval grown, unsigned width);

struct interval interval_truncate(struct interval a, unsigned width);
/* Its value as an unsigned number of a width below 64. */
struct interval interval_unsigned(struct interval a, unsigned width);

/* These take intervals that are not empty. */
struct interval interval_add(struct interval a, struct interval b, unsigned width);
struct interval interval_subtract(struct interval a, struct interval b, unsigned width);
struct interval interval_multiply(struct interval a, struct interval b, unsigned width);
/* The upper half of the product of two 32-bit numbers, which are given widened. */
struct interval interval_multiply_high(struct interval a, struct interval b);
struct interval interval_divide(struct interval a, struct interval b, unsigned width,
                                bool is_signed);
struct interval interval_remainder(struct interval a, struct interval b, unsigned width,
                                   bool is_signed);
struct interval interval_shift_left(struct interval a, struct interval count, unsigned width);
struct interval interval_shift_right(struct interval a, struct interval count, unsigned width,
                                     bool is_signed);
struct interval interval_and(struct interval a, struct interval b, unsigned width);
struct interval interval_or(struct interval a, struct interval b, unsigned width);
struct interval interval_xor(struct interval a, struct interval b, unsigned width);
struct interval interval_extreme(struct interval a, struct interval b, bool is_maximum,
                                 bool is_signed);

/* In pairs: each is the negation of the one whose number differs in bit 0. */
enum relation {
    RELATION_EQUAL,
    RELATION_UNEQUAL,
    RELATION_LESS,
    RELATION_AT_LEAST,
    RELATION_GREATER,
    RELATION_AT_MOST,
};

static inline enum relation relation_negated(enum relation relation) {
    return relation ^ 1;
}

/* With its sides exchanged. */
static inline enum relation relation_mirrored(enum relation relation) {
    return relation < RELATION_LESS ? relation : relation ^ 6;
}

/* The part of `a` that can stand in the relation to some part of `b`. */
struct interval interval_restrict(struct interval a, enum relation relation, struct interval b,
                                  bool is_signed);
