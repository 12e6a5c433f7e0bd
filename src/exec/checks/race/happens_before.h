/* Facts about what has happened, and the search through them. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

#include <stdbool.h>

/* In each of `count` blocks from `first` on, every access before `time`. */
struct block_span {
    uint32_t first, count, time;
};

/* All that its parents say, and that in `block` every access before `barrier_time` has happened,
 * and those of the `lanes` of `warp` before `time`. */
struct happens_before {
    const struct happens_before *parents[2];
    uint64_t block;
    uint32_t barrier_time, time;
    uint32_t lanes;
    uint16_t warp;
    bool is_signal; /* What its parents say holds only of the reads in signals.h. */
    /* Some of all that it says, signals included. Without this, each block of a look-back would
     * search the whole chain before it. */
    struct block_span span;
    /* Unless it is 0, all that this says of other blocks than `maker` - 1 is in `of_others`. */
    uint32_t maker;
    const struct happens_before *of_others;
};

/* Fills in its span. */
void happens_before_summarize(struct happens_before *fact);

/* A search that goes only as far as each question needs, and keeps what it has found. */
struct happens_before_search {
    VECTOR(const struct happens_before *) unread;
    struct map seen, times;
    struct block_span span;
    uint64_t own_block;
    uint32_t own_barrier_time;
};

void happens_before_add(struct happens_before_search *search, const struct happens_before *facts);
/* Has the search leave out these facts, and all that the block knew before that time. */
void happens_before_leave_out(struct happens_before_search *search,
                              const struct happens_before *facts, uint64_t block,
                              uint32_t barrier_time);
/* One search must always be asked with the same `follows_signals`. */
bool happens_before_covers(struct happens_before_search *search, uint64_t block, unsigned lane,
                           uint32_t time, bool follows_signals);
/* Leaves it empty and usable. */
void happens_before_search_free(struct happens_before_search *search);
