/* A set of the bytes of one region, by offset. Long runs are kept in a list, and the rest in a
 * bitmap whose pages are made as they are needed. Threads may add to one set at once. */
#pragma once

#include "base/span.h"
#include "base/vector.h"
#include "exec/memory.h"

#include <stdatomic.h>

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
/* Straight to the bitmap. */
void byte_set_add_bits(struct byte_set *set, uint64_t low, uint64_t high);

static inline void byte_set_add_to_word(const struct byte_set *set, _Atomic uint64_t *word,
                                        uint64_t bits) {
    uint64_t old = atomic_load_explicit(word, memory_order_relaxed);
    if (!set->is_shared)
        atomic_store_explicit(word, old | bits, memory_order_relaxed);
    else if (bits & ~old)
        atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
}

/* The same, for a few bytes that are most often in one word of a page that exists. */
static inline void byte_set_add_few(struct byte_set *set, uint64_t low, uint64_t high) {
    _Atomic uint64_t *_Atomic *pages = set->pages;
    _Atomic uint64_t *page = pages ? pages[low / BYTE_SET_PAGE] : NULL;
    if (!page || low % 64 + (high - low) > 64) {
        byte_set_add_bits(set, low, high);
        return;
    }
    byte_set_add_to_word(set, &page[low % BYTE_SET_PAGE / 64],
                         UINT64_MAX >> (64 - (high - low)) << low % 64);
}

/* Takes time in proportion to the range. */
bool byte_set_covers(struct byte_set *set, struct byte_range range);
/* Appends the set as spans in order, at `base` plus their offsets. No thread may be adding to it.
 */
void byte_set_list(struct byte_set *set, uint64_t base, bool written, span_list *spans);
