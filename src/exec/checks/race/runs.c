#include "exec/checks/race/runs.h"

#include "exec/checks/race/cells.h"
#include "host/clones.h"

/* Each clone needs a copy of its own. */
#define INLINE __attribute__((always_inline)) static inline

enum { SHORTEST_RUN = 8, LINE_CELLS = 16 };

struct cell_run {
    uint64_t first;
    uint32_t count, first_stamp;
    unsigned lane_log; /* Each lane has two to this power of them. */
};

/* The rows of one layer of the block. A contiguous access is one layer of one row, and where lanes
 * have offsets of their own, each warp is. */
struct cell_rows {
    struct cell_run first;
    int64_t pitch; /* In cells. */
    unsigned count, first_lane, lanes, lane_pitch;
};

INLINE bool has_runs(const struct block *block, const struct exec_access *access) {
    return access->contiguous || access->has_warp_runs ||
           (access_has_runs(block, access) && active_row_length(&block->active) >= SHORTEST_RUN);
}

INLINE unsigned layer_count(const struct active *active, const struct exec_access *access) {
    return access->contiguous ? 1
           : access->offsets  ? active->count / WARP_SIZE
                              : active->high[2] - active->low[2] + 1;
}

INLINE struct cell_rows rows_of(const struct race_cursor *cursor, const struct exec_access *access,
                                unsigned layer) {
    const struct active *active = &cursor->block->active;
    const uint32_t *size = cursor->block->shape->size;
    unsigned log = cursor->shadow->cell_log, lane_log = __builtin_ctz(access->size) - log;
    unsigned lane = active->first + layer * (access->offsets ? WARP_SIZE : size[0] * size[1]),
             lanes = access->contiguous ? active->count
                     : access->offsets  ? WARP_SIZE
                                        : active_row_length(active);
    uint64_t offset = access->contiguous ? access->low : access_offset(cursor->block, access, lane);
    return (struct cell_rows){
        .first = {offset >> log, lanes << lane_log, cursor->stamp | lane << STAMP_LANE_SHIFT,
                  lane_log},
        .pitch = access->step[1] >> log,
        .count = access->contiguous || access->offsets ? 1 : active->high[1] - active->low[1] + 1,
        .first_lane = lane,
        .lanes = lanes,
        .lane_pitch = size[0]};
}

INLINE struct cell_run run_of(const struct cell_rows *rows, unsigned row) {
    struct cell_run run = rows->first;
    run.first += row * rows->pitch;
    run.first_stamp += row * rows->lane_pitch << STAMP_LANE_SHIFT;
    return run;
}

INLINE uint32_t stamp_at(struct cell_run run, uint32_t index) {
    return run.first_stamp + (index >> run.lane_log << STAMP_LANE_SHIFT);
}

/* Whether no cell has been stamped in this launch; or in shared memory, since the last barrier. */
INLINE bool rows_are_untouched(const struct race_cursor *cursor, enum race_plane plane,
                               const struct cell_rows *rows) {
    if (!cursor->shadow->used[plane])
        return true;
    uint32_t newest[LINE_CELLS] = {0}, overall = 0;
    size_t length = rows->first.count, whole = length / LINE_CELLS * LINE_CELLS;
    /* The next blocks will want the cells beyond. */
    size_t ahead = cursor->shadow->plane_size > LARGER_THAN_CACHE ? 2 * length : 0;
    const uint32_t *stamps = cursor->shadow->planes[plane] + rows->first.first;
    for (unsigned left = rows->count; left--; stamps += rows->pitch) {
        for (size_t at = 0; at < whole; at += LINE_CELLS) {
            __builtin_prefetch(stamps + at + ahead);
#pragma GCC unroll 1
            for (size_t i = 0; i < LINE_CELLS; i++)
                newest[i] = stamps[at + i] > newest[i] ? stamps[at + i] : newest[i];
        }
        for (size_t at = whole; at < length; at++)
            overall = stamps[at] > overall ? stamps[at] : overall;
    }
    for (size_t i = 0; i < LINE_CELLS; i++)
        overall = newest[i] > overall ? newest[i] : overall;
    return overall < cursor->floor;
}

INLINE bool run_is_quiet(const struct race_cursor *cursor, enum race_plane plane,
                         struct cell_run run) {
    const uint32_t *stamps = cursor->shadow->planes[plane] + run.first;
    uint32_t loud = 0;
    for (uint32_t i = 0; i < run.count; i++)
        loud |= !stamp_is_quiet(cursor, stamps[i], stamp_at(run, i));
    return !loud;
}

INLINE void stamp_rows(uint32_t *plane, const struct cell_rows *rows) {
    const struct cell_rows local = *rows;
    uint32_t whole = local.first.count / LINE_CELLS * LINE_CELLS;
    for (uint32_t at = 0; at < whole; at += LINE_CELLS) {
        uint32_t stamps[LINE_CELLS], *cells = plane + local.first.first + at;
        for (uint32_t i = 0; i < LINE_CELLS; i++)
            stamps[i] = stamp_at(local.first, at + i);
        for (unsigned row = 0; row < local.count; row++, cells += local.pitch)
#pragma GCC unroll 1
            for (uint32_t i = 0; i < LINE_CELLS; i++)
                cells[i] = stamps[i] + (row * local.lane_pitch << STAMP_LANE_SHIFT);
    }
    for (unsigned row = 0; row < local.count && whole < local.first.count; row++)
        for (uint32_t i = whole; i < local.first.count; i++)
            plane[run_of(&local, row).first + i] = stamp_at(run_of(&local, row), i);
}

INLINE void displace_readers(const struct race_cursor *shared_cursor, struct cell_run run) {
    const struct race_cursor cursor = *shared_cursor;
    const uint32_t *restrict readers = cursor.shadow->planes[PLANE_READ] + run.first;
    uint32_t *restrict spares = cursor.shadow->planes[PLANE_SPARE] + run.first;
    for (uint32_t i = 0; i < run.count; i++) {
        bool is_loud = !stamp_is_quiet(&cursor, readers[i], stamp_at(run, i));
        bool displaces = displaces_spare(&cursor, readers[i], spares[i]);
        uint32_t moves = -(uint32_t)(is_loud & displaces);
        spares[i] = (readers[i] & moves) | (spares[i] & ~moves);
    }
}

INLINE void read_row(const struct race_cursor *cursor, const struct exec_access *access,
                     const struct cell_rows *rows, unsigned row) {
    struct cell_rows one = {run_of(rows, row), .count = 1};
    unsigned first = rows->first_lane + row * rows->lane_pitch;
    if (cursor->scope || !(rows_are_untouched(cursor, PLANE_WRITE, &one) ||
                           run_is_quiet(cursor, PLANE_WRITE, one.first))) {
        for (unsigned lane = first; lane < first + rows->lanes; lane++)
            read_cells(cursor, lane, access_offset(cursor->block, access, lane), access->size);
        return;
    }
    if (!rows_are_untouched(cursor, PLANE_READ, &one) &&
        !run_is_quiet(cursor, PLANE_READ, one.first)) {
        use_spare(cursor->shadow);
        displace_readers(cursor, one.first);
    }
    stamp_rows(cursor->shadow->planes[PLANE_READ], &one);
}

FOR_EACH_ISA static void read_layers(const struct race_cursor *cursor,
                                     const struct exec_access *access) {
    unsigned layers = layer_count(&cursor->block->active, access);
    /* Of rows that all read the same place, the first and the last stand for the rest. */
    bool repeats = !access->offsets && !access->step[1] && !access->step[2];
    for (unsigned layer = 0; layer < layers; layer++) {
        struct cell_rows rows = rows_of(cursor, access, layer);
        for (unsigned row = 0; row < rows.count; row++)
            if (!repeats || !(layer | row) || (layer + 1 == layers && row + 1 == rows.count))
                read_row(cursor, access, &rows, row);
    }
}

bool runs_read(const struct race_cursor *cursor, const struct exec_access *access) {
    if (!has_runs(cursor->block, access))
        return false;
    read_layers(cursor, access);
    return true;
}

/* Whether each row ends before the next begins. */
INLINE bool rows_are_apart(const struct shape *shape, const struct exec_access *access) {
    return (shape->size[1] == 1 || access->step[1] >= access->step[0] * shape->size[0]) &&
           (shape->size[2] == 1 || access->step[2] >= access->step[0] * shape->size[0] +
                                                          access->step[1] * (shape->size[1] - 1));
}

INLINE bool rows_are_quiet(const struct race_cursor *cursor, enum race_plane plane,
                           const struct cell_rows *rows) {
    if (rows_are_untouched(cursor, plane, rows))
        return true;
    for (unsigned row = 0; row < rows->count; row++)
        if (!run_is_quiet(cursor, plane, run_of(rows, row)))
            return false;
    return true;
}

FOR_EACH_ISA static bool write_layers(const struct race_cursor *cursor,
                                      const struct exec_access *access) {
    unsigned layers = layer_count(&cursor->block->active, access);
    for (unsigned layer = 0; layer < layers; layer++) {
        struct cell_rows rows = rows_of(cursor, access, layer);
        for (unsigned plane = 0; plane < PLANE_COUNT; plane++)
            if (!rows_are_quiet(cursor, plane, &rows))
                return false;
    }
    access_carry_out_store(cursor->block, access);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    for (unsigned layer = 0; layer < layers; layer++) {
        struct cell_rows rows = rows_of(cursor, access, layer);
        stamp_rows(cursor->shadow->planes[PLANE_WRITE], &rows);
    }
    return true;
}

bool runs_write(const struct race_cursor *cursor, const struct exec_access *access) {
    return has_runs(cursor->block, access) &&
           (access->contiguous || access->offsets ||
            rows_are_apart(cursor->block->shape, access)) &&
           write_layers(cursor, access);
}
