/* Records by handle, of which only the latest to have ended are kept. A zeroed table is empty. */
#pragma once

#include "base/map.h"

enum { HANDLE_TABLE_MOST_ENDED = 1024 };

struct handle_table {
    struct map records;
    uint64_t ended[HANDLE_TABLE_MOST_ENDED]; /* A ring. */
    size_t ended_count;
};

/* Notes that a handle has ended, and gives the one that now drops out of the ring, or 0. The caller
 * removes that one's record, unless the handle is in use again. */
static inline uint64_t handle_table_note_end(struct handle_table *table, uint64_t handle) {
    uint64_t *slot = &table->ended[table->ended_count++ % HANDLE_TABLE_MOST_ENDED];
    uint64_t oldest = *slot;
    *slot = handle;
    return oldest == handle ? 0 : oldest;
}
