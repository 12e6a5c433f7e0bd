#include "exec/checks/race/happens_before.h"

#include "base/numbers.h"
#include "exec/run/mask.h"

/* A time is kept for a lane, a whole warp or a whole block. */
enum { FIRST_WARP = MOST_LANES, WHOLE_BLOCK = FIRST_WARP + MOST_WARPS, SUBJECT_BITS = 11 };

/* Both, if they meet; or else the longer. */
static struct block_span join_spans(struct block_span a, struct block_span b) {
    if (!a.count || !b.count || a.first > b.first + b.count || b.first > a.first + a.count)
        return a.count > b.count ? a : b;
    if (a.first == b.first && a.count == b.count)
        return a.time > b.time ? a : b;
    uint32_t first = min_u64(a.first, b.first), end = max_u64(a.first + a.count, b.first + b.count);
    return (struct block_span){first, end - first, min_u64(a.time, b.time)};
}

void happens_before_summarize(struct happens_before *fact) {
    if (fact->barrier_time && fact->block < UINT32_MAX)
        fact->span = (struct block_span){fact->block, 1, fact->barrier_time};
    for (unsigned i = 0; i < 2; i++)
        if (fact->parents[i])
            fact->span = join_spans(fact->span, fact->parents[i]->span);
}

static bool span_covers(struct block_span span, uint64_t block, uint32_t time) {
    return block - span.first < span.count && time < span.time;
}

static uint32_t time_of(const struct happens_before_search *search, uint64_t block,
                        unsigned subject) {
    return (uintptr_t)map_get(&search->times, block << SUBJECT_BITS | subject);
}

static void raise_time(struct happens_before_search *search, uint64_t block, unsigned subject,
                       uint32_t time) {
    if (time && time > time_of(search, block, subject))
        map_put(&search->times, block << SUBJECT_BITS | subject, (void *)(uintptr_t)time);
}

void happens_before_add(struct happens_before_search *search, const struct happens_before *facts) {
    if (!facts || map_get(&search->seen, (uintptr_t)facts))
        return;
    map_put(&search->seen, (uintptr_t)facts, search);
    VECTOR_PUSH(&search->unread, facts);
}

void happens_before_leave_out(struct happens_before_search *search,
                              const struct happens_before *facts, uint64_t block,
                              uint32_t barrier_time) {
    if (facts)
        map_put(&search->seen, (uintptr_t)facts, search);
    search->own_block = block;
    search->own_barrier_time = barrier_time;
}

static void read_next(struct happens_before_search *search, const struct happens_before *fact) {
    if (fact->block == search->own_block && fact->barrier_time < search->own_barrier_time)
        return;
    happens_before_add(search, fact->parents[0]);
    happens_before_add(search, fact->parents[1]);
    raise_time(search, fact->block, WHOLE_BLOCK, fact->barrier_time);
    if (fact->lanes == UINT32_MAX)
        raise_time(search, fact->block, FIRST_WARP + fact->warp, fact->time);
    else
        FOR_BITS (lane, fact->lanes)
            raise_time(search, fact->block, fact->warp * WARP_SIZE + lane, fact->time);
}

bool happens_before_covers(struct happens_before_search *search, uint64_t block, unsigned lane,
                           uint32_t time, bool follows_signals) {
    if (span_covers(search->span, block, time))
        return true;
    while (time >= time_of(search, block, WHOLE_BLOCK) &&
           time >= time_of(search, block, FIRST_WARP + lane / WARP_SIZE) &&
           time >= time_of(search, block, lane)) {
        const struct happens_before *fact;
        do {
            if (!search->unread.count)
                return false;
            fact = search->unread.items[--search->unread.count];
            if (fact->is_signal && !follows_signals)
                continue;
            read_next(search, fact);
            if (follows_signals && span_covers(fact->span, block, time)) {
                search->span = fact->span;
                return true;
            }
        } while (fact->block != block);
    }
    return true;
}

void happens_before_search_free(struct happens_before_search *search) {
    VECTOR_FREE(&search->unread);
    map_free(&search->seen);
    map_free(&search->times);
    search->span = (struct block_span){0};
}
