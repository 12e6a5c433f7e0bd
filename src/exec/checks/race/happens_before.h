/* Facts about what has happened, and the search through them. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

#include <stdbool.h>

/* All that its parents say, and that in `block` every access before `barrier_time` has happened,
 * and those of the `lanes` of `warp` before `time`. */
struct happens_before {
    const struct happens_before *parents[2];
    uint64_t block;
    uint32_t barrier_time, time;
    uint32_t warp, lanes;
};

/* A search that goes only as far as each question needs, and keeps what it has found. */
struct happens_before_search {
    VECTOR(const struct happens_before *) unread;
    struct map seen, times;
};

void happens_before_add(struct happens_before_search *search, const struct happens_before *facts);
bool happens_before_covers(struct happens_before_search *search, uint64_t block, unsigned lane,
                           uint32_t time);
/* Leaves it empty and usable. */
void happens_before_search_free(struct happens_before_search *search);
