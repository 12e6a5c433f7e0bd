#include "ptx/analysis/interval.h"

#include <stddef.h>

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* All bits up to the highest one that is set. */
static uint64_t smear(uint64_t value) {
    return value ? UINT64_MAX >> __builtin_clzll(value) : 0;
}

static int64_t sign_extend(uint64_t value, unsigned width) {
    return (int64_t)(value << (64 - width)) >> (64 - width);
}

uint64_t interval_alignment(struct interval a) {
    return (uint64_t)1 << __builtin_ctzll(a.bits | (uint64_t)1 << 32);
}

/* Lets the limits and the bits sharpen each other. */
static struct interval tighten(struct interval a) {
    if (a.low >= 0)
        a.bits &= smear((uint64_t)a.high);
    if ((int64_t)a.bits >= 0) {
        a.low = greatest(a.low, 0);
        a.high = least(a.high, (int64_t)a.bits);
    }
    int64_t below = (int64_t)interval_alignment(a) - 1;
    a.high &= ~below;
    if (a.low > a.high)
        return INTERVAL_EMPTY;
    a.low = (a.low + below) & ~below;
    return a.low == a.high ? interval_of(a.low) : a;
}

struct interval interval_any(unsigned width) {
    if (width == 1)
        return (struct interval){0, 1, 1};
    int64_t high = width >= 64 ? INT64_MAX : ((int64_t)1 << (width - 1)) - 1;
    return (struct interval){-high - 1, high, UINT64_MAX};
}

bool interval_fits(struct interval a, unsigned width) {
    struct interval any = interval_any(width);
    return a.low >= any.low && a.high <= any.high;
}

struct interval interval_between(int64_t low, int64_t high) {
    return tighten((struct interval){low, high, UINT64_MAX});
}

struct interval interval_wrapped(__int128 low, __int128 high, uint64_t bits, unsigned width) {
    struct interval result = interval_any(width);
    result.bits = (uint64_t)sign_extend(bits, width);
    int64_t first = sign_extend((uint64_t)low, width), last = sign_extend((uint64_t)high, width);
    if ((unsigned __int128)high - (unsigned __int128)low ==
            (unsigned __int128)((__int128)last - first) &&
        first <= last) {
        result.low = first;
        result.high = last;
    }
    return tighten(result);
}

struct interval interval_join(struct interval a, struct interval b) {
    if (interval_is_empty(a) || interval_is_empty(b))
        return interval_is_empty(a) ? b : a;
    return (struct interval){least(a.low, b.low), greatest(a.high, b.high), a.bits | b.bits};
}

struct interval interval_meet(struct interval a, struct interval b) {
    return tighten(
        (struct interval){greatest(a.low, b.low), least(a.high, b.high), a.bits & b.bits});
}

struct interval interval_widen(struct interval old, struct interval grown, unsigned width) {
    struct interval result = interval_join(old, grown), any = interval_any(width);
    if (interval_is_empty(old) || interval_equals(result, old))
        return result;
    /* The stops leave room for a step or a doubling before the number wraps. */
    int64_t far = any.high / 4;
    if (result.high > old.high)
        result.high = result.high <= far ? far : any.high;
    if (result.low < old.low)
        result.low = result.low >= 0 ? 0 : result.low >= -far ? -far : any.low;
    result.bits = -interval_alignment(result);
    return interval_join(old, tighten(result));
}

struct interval interval_truncate(struct interval a, unsigned width) {
    return interval_is_empty(a) ? a : interval_wrapped(a.low, a.high, a.bits, width);
}

struct interval interval_unsigned(struct interval a, unsigned width) {
    if (a.low >= 0 || width >= 64)
        return a;
    int64_t mask = (int64_t)(((uint64_t)1 << width) - 1);
    if (a.high < 0)
        return (struct interval){a.low & mask, a.high & mask, a.bits & (uint64_t)mask};
    return tighten((struct interval){0, mask, a.bits & (uint64_t)mask});
}

struct interval interval_add(struct interval a, struct interval b, unsigned width) {
    return interval_wrapped((__int128)a.low + b.low, (__int128)a.high + b.high,
                            (a.bits + b.bits) | a.bits | b.bits, width);
}

struct interval interval_subtract(struct interval a, struct interval b, unsigned width) {
    uint64_t bits = a.bits | b.bits;
    return interval_wrapped((__int128)a.low - b.high, (__int128)a.high - b.low,
                            b.bits ? bits | -bits : bits, width);
}

static void product_limits(struct interval a, struct interval b, __int128 *low, __int128 *high) {
    __int128 corners[] = {(__int128)a.low * b.low, (__int128)a.low * b.high,
                          (__int128)a.high * b.low, (__int128)a.high * b.high};
    *low = *high = corners[0];
    for (size_t i = 1; i < 4; i++) {
        *low = corners[i] < *low ? corners[i] : *low;
        *high = corners[i] > *high ? corners[i] : *high;
    }
}

struct interval interval_multiply(struct interval a, struct interval b, unsigned width) {
    __int128 low, high;
    product_limits(a, b, &low, &high);
    bool shifts = __builtin_popcountll(a.bits) <= 1 || __builtin_popcountll(b.bits) <= 1;
    uint64_t bits = shifts ? a.bits * b.bits : -((a.bits & -a.bits) * (b.bits & -b.bits));
    return interval_wrapped(low, high, bits, width);
}

struct interval interval_multiply_high(struct interval a, struct interval b) {
    __int128 low, high;
    product_limits(a, b, &low, &high);
    return interval_wrapped(low >> 32, high >> 32, UINT64_MAX, 32);
}

struct interval interval_divide(struct interval a, struct interval b, unsigned width,
                                bool is_signed) {
    if (!is_signed)
        a = interval_unsigned(a, width);
    if (b.low <= 0 || (!is_signed && a.low < 0))
        return interval_any(width);
    return interval_wrapped(least(a.low / b.low, a.low / b.high),
                            greatest(a.high / b.low, a.high / b.high), UINT64_MAX, width);
}

struct interval interval_remainder(struct interval a, struct interval b, unsigned width,
                                   bool is_signed) {
    if (b.low <= 0)
        return interval_any(width);
    if (a.low >= 0 && a.high < b.low)
        return a;
    if (a.low >= 0 && interval_is_single(a) && interval_is_single(b))
        return interval_of(a.low % b.low);
    int64_t low = is_signed && a.low < 0 ? greatest(a.low, 1 - b.high) : 0;
    int64_t high = is_signed || a.low >= 0 ? least(greatest(a.high, 0), b.high - 1) : b.high - 1;
    uint64_t bits = a.bits | b.bits;
    return tighten((struct interval){low, high, bits | -bits});
}

struct interval interval_shift_left(struct interval a, struct interval count, unsigned width) {
    if (count.low < 0 || count.high >= least(width, 63))
        return interval_any(width);
    int64_t first = (int64_t)1 << count.low, last = (int64_t)1 << count.high;
    return interval_multiply(a, tighten((struct interval){first, last, (uint64_t)-first}), width);
}

struct interval interval_shift_right(struct interval a, struct interval count, unsigned width,
                                     bool is_signed) {
    if (!is_signed)
        a = interval_unsigned(a, width);
    if (count.low < 0 || count.high >= width)
        return a.low >= 0 ? interval_wrapped(0, a.high, UINT64_MAX, width) : interval_any(width);
    if (!is_signed && a.low < 0)
        return count.low ? interval_between(0, (int64_t)(UINT64_MAX >> count.low))
                         : interval_any(width);
    uint64_t bits =
        interval_is_single(count) ? (uint64_t)((int64_t)a.bits >> count.low) : UINT64_MAX;
    return interval_wrapped(least(a.low >> count.low, a.low >> count.high),
                            greatest(a.high >> count.low, a.high >> count.high), bits, width);
}

struct interval interval_and(struct interval a, struct interval b, unsigned width) {
    if (interval_is_single(a) && interval_is_single(b))
        return interval_of(a.low & b.low);
    struct interval result = interval_any(width);
    result.bits = a.bits & b.bits;
    if (a.low >= 0)
        result.high = a.high;
    if (b.low >= 0)
        result.high = least(result.high, b.high);
    if (interval_is_single(b) && (uint64_t)b.low == -interval_alignment(b))
        result.low = a.low & b.low;
    return tighten(result);
}

struct interval interval_xor(struct interval a, struct interval b, unsigned width) {
    if (interval_is_single(a) && interval_is_single(b))
        return interval_of(a.low ^ b.low);
    if (!(a.bits & b.bits))
        return interval_add(a, b, width);
    struct interval result = interval_any(width);
    result.bits = a.bits | b.bits;
    if (a.low >= 0 && b.low >= 0 && a.high <= result.high - b.high)
        result.high = a.high + b.high;
    return tighten(result);
}

struct interval interval_or(struct interval a, struct interval b, unsigned width) {
    if (interval_is_single(a) && interval_is_single(b))
        return interval_of(a.low | b.low);
    struct interval result = interval_xor(a, b, width);
    if (a.low >= 0 && b.low >= 0)
        result.low = greatest(result.low, greatest(a.low, b.low));
    return result;
}

struct interval interval_extreme(struct interval a, struct interval b, bool is_maximum,
                                 bool is_signed) {
    struct interval result = interval_join(a, b);
    if (is_signed || result.low >= 0) {
        if (is_maximum)
            result.low = greatest(a.low, b.low);
        else
            result.high = least(a.high, b.high);
    } else if (!is_maximum && (a.low >= 0 || b.low >= 0)) {
        result.low = 0;
        result.high = a.low >= 0 ? a.high : b.high;
    }
    return tighten(result);
}

struct interval interval_restrict(struct interval a, enum relation relation, struct interval b,
                                  bool is_signed) {
    if (interval_is_empty(a) || interval_is_empty(b))
        return INTERVAL_EMPTY;
    if (relation == RELATION_EQUAL)
        return interval_meet(a, b);
    if (relation == RELATION_UNEQUAL) {
        if (!interval_is_single(b))
            return a;
        if (interval_is_single(a))
            return a.low == b.low ? INTERVAL_EMPTY : a;
        a.low += a.low == b.low;
        a.high -= a.high == b.low;
        return tighten(a);
    }
    bool is_upper = relation == RELATION_LESS || relation == RELATION_AT_MOST;
    int strict = relation == RELATION_LESS || relation == RELATION_GREATER;
    /* Unsigned, the negative numbers are the largest. */
    if (!is_signed && (b.low < 0 || (!is_upper && a.low < 0)))
        return a;
    if (is_upper ? b.high == INT64_MIN && strict : b.low == INT64_MAX && strict)
        return INTERVAL_EMPTY;
    if (!is_signed)
        a.low = greatest(a.low, 0);
    if (is_upper)
        a.high = least(a.high, b.high - strict);
    else
        a.low = greatest(a.low, b.low + strict);
    return a.low > a.high ? INTERVAL_EMPTY : tighten(a);
}
