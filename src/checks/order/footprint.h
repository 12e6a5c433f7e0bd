/* Which work last touched each byte, as ranges that do not overlap. A zeroed footprint is empty. */
#pragma once

#include "base/finding.h"
#include "base/ranges.h"

struct footprint_work {
    uint64_t tick;
    const char *what; /* A kernel's name or a call's. */
    bool is_launch;
    const struct site *site;
};

struct footprint_range {
    struct range_node node;
    uint64_t end;
    struct footprint_work work;
};

struct footprint {
    struct range_tree ranges;
    size_t count;
};

/* Past a limit on the number of ranges, the footprint first forgets what it held. */
void footprint_add(struct footprint *footprint, uint64_t start, uint64_t end,
                   const struct footprint_work *work);
void footprint_remove(struct footprint *footprint, uint64_t start, uint64_t end);
/* The first range that overlaps [start, end) and whose tick is later than `after`, or null. */
const struct footprint_range *footprint_find(const struct footprint *footprint, uint64_t start,
                                             uint64_t end, uint64_t after);
void footprint_clear(struct footprint *footprint);
