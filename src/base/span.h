/* Bytes that a piece of work reads or writes: `count` runs of `size` bytes, `stride` apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct span {
    uint64_t address, size;
    uint64_t count;  /* At least 1. */
    uint64_t stride; /* More than `size` where there are several runs. */
    bool written;
    bool is_atomic; /* It is written, by atomic updates, which do not race with each other. */
    /* For scattered accesses, else null. The span is then one run, with a bit here for each of its
     * bytes, and only those that are set count. It belongs to whoever holds the span. */
    uint64_t *mask;
};

static inline struct span span_of(uint64_t address, uint64_t size, bool written) {
    return (struct span){.address = address, .size = size, .count = 1, .written = written};
}

/* The address after its last byte. */
static inline uint64_t span_end(const struct span *span) {
    return span->address + (span->count - 1) * span->stride + span->size;
}

/* Whether the two share a byte. If so, gives the first run of bytes that they share. */
bool span_overlap(const struct span *a, const struct span *b, uint64_t *start, uint64_t *end);
/* The span with a mask of its own, to free(), if it has one. */
struct span span_copy(const struct span *span);
/* Takes the other's bytes out of a span that has a mask. False if none are left. */
bool span_subtract(struct span *masked, const struct span *other);
