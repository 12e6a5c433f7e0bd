/* Checks and stamps the cells of threads whose places form no rows. */
#pragma once

#include "exec/checks/race/race.h"

/* These two are for all the active threads. */
void scattered_read(const struct race_cursor *cursor, const struct exec_access *access);
void scattered_update(const struct race_cursor *cursor, const struct exec_access *access);
/* Also for one thread. It makes the store. */
void scattered_write(const struct race_cursor *cursor, const struct exec_access *access);

/* A compaction in place stores an element over itself as long as nothing before it was removed, and
 * the next block may be reading that element as its predecessor. No read can tell when such a store
 * is made, so it is stamped as a reader is. That holds only in a block that has signalled, or else
 * an array of zeros would hide any race. */
static inline bool may_put_back(const struct race_cursor *cursor) {
    return race_block_of(cursor->block)->signals.has_sent && !cursor->is_shared && !cursor->scope &&
           cursor->shadow->used[PLANE_READ];
}
