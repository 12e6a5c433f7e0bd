/* The slow, exact part of the race check: one thread's access to one cell. */
#pragma once

#include "exec/checks/race/race.h"

/* Whether a stamp is plainly ordered before `own`: it is old, or this block's from before its last
 * barrier, or this very thread's. Free of branches, so that loops over it vectorise. */
static inline bool stamp_is_quiet(const struct race_cursor *cursor, uint32_t stamp, uint32_t own) {
    uint32_t differences = stamp ^ own;
    return (stamp < cursor->floor) |
           (((differences & cursor->worker_bits) == 0) & (stamp >= cursor->first_stamp) &
            ((stamp < cursor->barrier_stamp) |
             ((differences & (cursor->lane_bits | STAMP_ODD)) == 0)));
}

/* Whether a stamp is of this launch, but not plainly of this block. */
static inline bool stamp_is_foreign(const struct race_cursor *cursor, uint32_t stamp) {
    return (stamp >= cursor->floor) &
           ((((stamp ^ cursor->stamp) & cursor->worker_bits) != 0) | (stamp < cursor->first_stamp));
}

static inline unsigned stamp_lane(const struct race_cursor *cursor, uint32_t stamp) {
    return (stamp & cursor->lane_bits) >> STAMP_LANE_SHIFT;
}

static inline uint32_t stamp_in(const struct race_cursor *cursor, enum race_plane plane,
                                uint64_t cell) {
    return cursor->shadow->used[plane]
               ? __atomic_load_n(&cursor->shadow->planes[plane][cell], __ATOMIC_ACQUIRE)
               : 0;
}

static inline const uint8_t *cell_bytes(const struct race_cursor *cursor, uint64_t cell) {
    return cursor->object->backing->host + (cell << cursor->shadow->cell_log);
}

/* Reports a read's conflict with the cell's writers, if there is one. Returns flags for its stamp.
 */
uint32_t conflict_check_read(const struct race_cursor *cursor, unsigned lane, uint64_t cell);
/* Likewise for a write of `data`, which is null for an atomic. */
uint32_t conflict_check_write(const struct race_cursor *cursor, unsigned lane, uint64_t cell,
                              const uint8_t *data);
/* Notes that the block has read the cell atomically. */
void conflict_note_observed(const struct race_cursor *cursor, uint64_t cell);
