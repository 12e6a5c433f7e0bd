#include "exec/checks/race/happens_before.h"

#include "exec/run/mask.h"

/* A time is kept for a lane, a whole warp or a whole block. */
enum { FIRST_WARP = MOST_LANES, WHOLE_BLOCK = FIRST_WARP + MOST_WARPS, SUBJECT_BITS = 11 };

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

static void read_next(struct happens_before_search *search, const struct happens_before *fact) {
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
                           uint32_t time) {
    while (time >= time_of(search, block, WHOLE_BLOCK) &&
           time >= time_of(search, block, FIRST_WARP + lane / WARP_SIZE) &&
           time >= time_of(search, block, lane)) {
        const struct happens_before *fact;
        do {
            if (!search->unread.count)
                return false;
            fact = search->unread.items[--search->unread.count];
            read_next(search, fact);
        } while (fact->block != block);
    }
    return true;
}

void happens_before_search_free(struct happens_before_search *search) {
    VECTOR_FREE(&search->unread);
    map_free(&search->seen);
    map_free(&search->times);
}
