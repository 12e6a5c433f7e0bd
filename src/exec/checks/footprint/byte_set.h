/* A set of the bytes of one region, by offset. Long runs are kept in a list, and the rest in a
 * bitmap whose pages are made as they are needed. Threads may add to one set at once. */
#pragma once

#include "base/span.h"
#include "base/vector.h"
#include "exec/memory.h"

enum { BYTE_SET_PAGE = 64 << 10 }; /* The bytes that one page of the bitmap stands for. */

typedef VECTOR(struct span) span_list;

struct byte_set {
    uint64_t size;
    bool is_shared;                           /* Several threads add to it. */
    _Atomic uint64_t *_Atomic *_Atomic pages; /* Null until the first is made. */
    pthread_mutex_t lock;                     /* For making pages, and for the rest. */
    VECTOR(uint64_t) page_numbers;
    VECTOR(struct byte_range) runs;
    size_t merged_count; /* Of the runs, when they were last merged. */
};

void byte_set_init(struct byte_set *set, uint64_t size, bool is_shared);
void byte_set_free(struct byte_set *set);

void byte_set_add(struct byte_set *set, const struct span *offsets);
/* Adds `size` bytes, at most 64, at `base` plus each of the offsets. */
void byte_set_add_each(struct byte_set *set, uint64_t base, const uint64_t *offsets, size_t count,
                       unsigned size);

/* Takes time in proportion to the range. */
bool byte_set_covers(struct byte_set *set, struct byte_range range);
/* Appends the set as spans, at `base` plus their offsets. Scattered bytes get masks, from the
 * arena, unless that is null. No thread may be adding to the set. */
void byte_set_list(struct byte_set *set, uint64_t base, bool written, struct arena *masks,
                   span_list *spans);
