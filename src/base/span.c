#include "base/span.h"

#include "base/bitset.h"
#include "base/heap.h"
#include "base/numbers.h"

static uint64_t greatest_divisor(uint64_t a, uint64_t b) {
    return b ? greatest_divisor(b, a % b) : a;
}

/* The index of the first run that ends after the address, which may be past the last. */
static uint64_t first_run_after(const struct span *span, uint64_t address) {
    if (address < span->address + span->size)
        return 0;
    return span->count == 1 ? 1 : (address - span->address - span->size) / span->stride + 1;
}

/* The first address in [from, end) whose bit in the span's mask is `wanted`, or `end`. */
static uint64_t find_bit(const struct span *masked, uint64_t from, uint64_t end, bool wanted) {
    for (uint64_t at = from - masked->address; masked->address + at < end; at = (at | 63) + 1) {
        uint64_t matches = (wanted ? masked->mask[at / 64] : ~masked->mask[at / 64]) >> at % 64;
        if (matches)
            return min_u64(masked->address + at + (uint64_t)__builtin_ctzll(matches), end);
    }
    return end;
}

/* The span's first run of bytes in [from, limit), cut to that range. False if it has none there. */
static bool next_run(const struct span *span, uint64_t from, uint64_t limit, uint64_t *start,
                     uint64_t *end) {
    uint64_t run = first_run_after(span, from), address = span->address + run * span->stride;
    if (run >= span->count)
        return false;
    *start = max_u64(from, address);
    *end = min_u64(limit, address + span->size);
    if (span->mask && *start < *end) {
        *start = find_bit(span, *start, *end, true);
        *end = find_bit(span, *start, *end, false);
    }
    return *start < *end;
}

static bool overlaps_masked(const struct span *masked, const struct span *other, uint64_t *start,
                            uint64_t *end) {
    for (uint64_t from, to = masked->address; next_run(other, to, span_end(masked), &from, &to);)
        if (next_run(masked, from, to, start, end))
            return true;
    return false;
}

struct span span_copy(const struct span *span) {
    struct span copy = *span;
    if (span->mask)
        copy.mask = heap_copy(span->mask, bitset_words(span->size) * sizeof *span->mask);
    return copy;
}

bool span_subtract(struct span *masked, const struct span *other) {
    size_t words = bitset_words(masked->size);
    if (other->mask && other->address == masked->address && other->size == masked->size) {
        for (size_t i = 0; i < words; i++)
            masked->mask[i] &= ~other->mask[i];
    } else {
        for (uint64_t from, to = masked->address;
             next_run(other, to, span_end(masked), &from, &to);)
            for (uint64_t at = from - masked->address, end = to - masked->address; at < end;
                 at = (at | 63) + 1)
                masked->mask[at / 64] &= ~bitset_word_between(at, end);
    }
    return bitset_next(masked->mask, words, 0) < masked->size;
}

bool span_overlap(const struct span *a, const struct span *b, uint64_t *start, uint64_t *end) {
    if (!a->size || !b->size)
        return false;
    if (a->mask || b->mask)
        return a->mask ? overlaps_masked(a, b, start, end) : overlaps_masked(b, a, start, end);
    if (a->count > b->count)
        return span_overlap(b, a, start, end);
    /* The runs of `a` fall on those of `b` in a pattern that repeats. */
    uint64_t period = a->count == 1 ? 1 : b->stride / greatest_divisor(a->stride, b->stride);
    uint64_t first = first_run_after(a, b->address);
    for (uint64_t run = first; run < a->count && run - first <= period; run++) {
        uint64_t from = a->address + run * a->stride, other_run = first_run_after(b, from);
        if (other_run >= b->count)
            break;
        uint64_t other = b->address + other_run * b->stride;
        *start = max_u64(from, other);
        *end = min_u64(from + a->size, other + b->size);
        if (*start < *end)
            return true;
    }
    return false;
}
