#include "base/span.h"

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

bool span_overlap(const struct span *a, const struct span *b, uint64_t *start, uint64_t *end) {
    if (!a->size || !b->size)
        return false;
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
