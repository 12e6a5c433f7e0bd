/* Checks and stamps one thread's cells. */
#pragma once

#include "exec/checks/race/conflict.h"

static inline void use_spare(struct race_shadow *shadow) {
    if (!shadow->used[PLANE_SPARE])
        shadow->used[PLANE_SPARE] = true;
}

/* The spare keeps a reader from another block before one from this, as no barrier can order that.
 */
static inline bool displaces_spare(const struct race_cursor *cursor, uint32_t reader,
                                   uint32_t spare) {
    return stamp_is_foreign(cursor, reader) >= stamp_is_foreign(cursor, spare);
}

static inline void add_reader(const struct race_cursor *cursor, uint64_t cell, uint32_t own,
                              uint32_t flags) {
    struct race_shadow *shadow = cursor->shadow;
    uint32_t reader = shadow->planes[PLANE_READ][cell];
    if (!stamp_is_quiet(cursor, reader, own) &&
        displaces_spare(cursor, reader, shadow->planes[PLANE_SPARE][cell])) {
        use_spare(shadow);
        shadow->planes[PLANE_SPARE][cell] = reader;
    }
    shadow->planes[PLANE_READ][cell] = own | flags;
}

static inline void read_cells(const struct race_cursor *cursor, unsigned lane, uint64_t offset,
                              unsigned size) {
    struct race_shadow *shadow = cursor->shadow;
    uint32_t own = cursor->stamp | lane << STAMP_LANE_SHIFT;
    for (uint64_t cell = offset >> shadow->cell_log, end = (offset + size) >> shadow->cell_log;
         cell < end; cell++) {
        uint32_t flags = 0;
        if (shadow->used[PLANE_WRITE] &&
            !stamp_is_quiet(cursor, shadow->planes[PLANE_WRITE][cell], own))
            flags = conflict_check_read(cursor, lane, cell);
        add_reader(cursor, cell, own, flags);
        if (cursor->scope)
            conflict_note_observed(cursor, cell);
    }
}

static inline bool cell_is_quiet(const struct race_cursor *cursor, uint64_t cell, uint32_t own) {
    const struct race_shadow *shadow = cursor->shadow;
    uint32_t writer = shadow->planes[PLANE_WRITE][cell];
    return (stamp_is_quiet(cursor, writer, own) || (writer & own & STAMP_STRONG)) &&
           (!shadow->used[PLANE_READ] ||
            stamp_is_quiet(cursor, shadow->planes[PLANE_READ][cell], own)) &&
           (!shadow->used[PLANE_SPARE] ||
            stamp_is_quiet(cursor, shadow->planes[PLANE_SPARE][cell], own));
}

/* The bytes are stored before the stamps, so whoever sees a stamp also sees the value it wrote. */
static inline void write_cells(const struct race_cursor *cursor, unsigned lane, uint64_t offset,
                               unsigned size, const uint8_t *data) {
    struct race_shadow *shadow = cursor->shadow;
    unsigned log = shadow->cell_log, count = size >> log;
    uint32_t own = cursor->stamp | lane << STAMP_LANE_SHIFT, flags = 0;
    uint64_t first = offset >> log;
    for (unsigned i = 0; i < count; i++)
        if (!cell_is_quiet(cursor, first + i, own))
            flags |= conflict_check_write(cursor, lane, first + i, data ? data + (i << log) : NULL);
    if (data)
        bytes_write(cursor->object->backing->host + offset, data, size);
    for (uint64_t cell = first; cell < first + count; cell++) {
        uint32_t writer = __atomic_load_n(&shadow->planes[PLANE_WRITE][cell], __ATOMIC_RELAXED);
        /* Others' atomics get along with this one, but not with the plain write that it covers. */
        if (own & ~writer & STAMP_STRONG && writer >= cursor->floor) {
            use_spare(shadow);
            shadow->planes[PLANE_SPARE][cell] = writer;
        }
        __atomic_store_n(&shadow->planes[PLANE_WRITE][cell], own | flags, __ATOMIC_RELEASE);
    }
    if (!data && cursor->worker_bits && cursor->op->result_count)
        conflict_note_observed(cursor, first);
}
