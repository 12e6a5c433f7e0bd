#include "exec/checks/race/scattered.h"

#include "exec/checks/race/cells.h"

#include <string.h>

/* Where many threads read one place, the first and the last stand for them all: a writer differs
 * from at least one of the two. */
static bool read_repeats(const struct race_cursor *cursor, const struct exec_access *access) {
    const struct block *block = cursor->block;
    const struct active *active = &block->active;
    const uint32_t *size = block->shape->size;
    unsigned bytes = access->op->memory.size;
    if (access->offsets)
        return false;
    if (!(access->step[0] | access->step[1] | access->step[2])) {
        read_cells(cursor, active->first, access->offset, bytes);
        if (active->count > 1)
            read_cells(cursor, active->end - 1, access->offset, bytes);
        return true;
    }
    if (active->count != block->shape->count)
        return false;
    unsigned stride[3];
    for (unsigned axis = 0; axis < 3; axis++)
        stride[axis] = access->step[axis] || size[axis] == 1 ? 1 : size[axis] - 1;
    for (unsigned z = 0; z < size[2]; z += stride[2])
        for (unsigned y = 0; y < size[1]; y += stride[1]) {
            uint64_t offset =
                access->offset + (uint64_t)(access->step[2] * z + access->step[1] * y);
            for (unsigned x = 0; x < size[0]; x += stride[0])
                read_cells(cursor, (z * size[1] + y) * size[0] + x,
                           offset + (uint64_t)(access->step[0] * x), bytes);
        }
    return true;
}

/* Scattered cells of a large shadow would otherwise be waited for one after another. */
static void prefetch_cells(const struct race_cursor *cursor, const struct exec_access *access) {
    const struct race_shadow *shadow = cursor->shadow;
    for (unsigned plane = 0;
         plane < PLANE_COUNT && access->offsets && shadow->plane_size > LARGER_THAN_CACHE; plane++)
        if (shadow->used[plane])
            FOR_ACTIVE (lane, cursor->block)
                __builtin_prefetch(
                    &shadow->planes[plane]
                                   [access_offset(cursor->block, access, lane) >> shadow->cell_log],
                    0, 2);
}

typedef uint32_t four_stamps __attribute__((vector_size(16), aligned(4), may_alias));

static inline bool any_of(four_stamps truths) {
    uint64_t halves[2];
    memcpy(halves, &truths, sizeof halves);
    return halves[0] | halves[1];
}

/* A matrix's row is four cells of the block's own shared memory, where no stamp is foreign. */
static void read_fours(const struct race_cursor *cursor, const struct exec_access *access) {
    struct race_shadow *shadow = cursor->shadow;
    uint32_t *const planes[] = {shadow->planes[PLANE_WRITE], shadow->planes[PLANE_READ],
                                shadow->planes[PLANE_SPARE]};
    uint32_t floor = cursor->floor, stamp = cursor->stamp, compared = cursor->lane_bits | STAMP_ODD;
    unsigned log = shadow->cell_log;
    FOR_ACTIVE (lane, cursor->block) {
        uint64_t offset = access->offset + access->offsets[lane], cell = offset >> log;
        four_stamps *readers = (four_stamps *)(planes[PLANE_READ] + cell),
                    *spares = (four_stamps *)(planes[PLANE_SPARE] + cell);
        if (any_of((four_stamps)(*(four_stamps *)(planes[PLANE_WRITE] + cell) >= floor))) {
            read_cells(cursor, lane, offset, access->size);
            continue;
        }
        uint32_t own = stamp | lane << STAMP_LANE_SHIFT;
        four_stamps moves =
            (four_stamps)((*readers >= floor) & (((*readers ^ own) & compared) != 0));
        if (any_of(moves)) {
            use_spare(shadow);
            *spares = (*readers & moves) | (*spares & ~moves);
        }
        *readers = (four_stamps){own, own, own, own};
    }
}

void scattered_read(const struct race_cursor *cursor, const struct exec_access *access) {
    if (read_repeats(cursor, access))
        return;
    prefetch_cells(cursor, access);
    if (access->offsets && cursor->is_shared && !cursor->scope &&
        access->size >> cursor->shadow->cell_log == 4)
        read_fours(cursor, access);
    else
        FOR_ACTIVE (lane, cursor->block)
            read_cells(cursor, lane, access_offset(cursor->block, access, lane),
                       access->op->memory.size);
}

/* What it takes to see that a write of one or two cells conflicts with nothing. */
struct first_look {
    uint32_t *writers;
    const uint32_t *readers, *spares; /* Null if the plane is unused. */
    uint32_t floor, strong;
    unsigned log, last; /* `last` is the index of a lane's last cell. */
};

static inline struct first_look first_look_of(const struct race_cursor *cursor, unsigned size) {
    const struct race_shadow *shadow = cursor->shadow;
    return (struct first_look){shadow->planes[PLANE_WRITE],
                               shadow->used[PLANE_READ] ? shadow->planes[PLANE_READ] : NULL,
                               shadow->used[PLANE_SPARE] ? shadow->planes[PLANE_SPARE] : NULL,
                               cursor->floor,
                               cursor->stamp & STAMP_STRONG,
                               shadow->cell_log,
                               (size >> shadow->cell_log) - 1};
}

static inline bool is_free(const struct first_look *look, uint64_t cell) {
    uint32_t writer = __atomic_load_n(&look->writers[cell], __ATOMIC_RELAXED);
    return (writer < look->floor || writer & look->strong) &&
           (!look->readers ||
            __atomic_load_n(&look->readers[cell], __ATOMIC_RELAXED) < look->floor) &&
           (!look->spares || __atomic_load_n(&look->spares[cell], __ATOMIC_RELAXED) < look->floor);
}

static inline bool are_free(const struct first_look *look, uint64_t cell) {
    return look->last < 2 && is_free(look, cell) && (!look->last || is_free(look, cell + 1));
}

static inline void stamp_free(const struct first_look *look, uint64_t cell, uint32_t stamp) {
    __atomic_store_n(&look->writers[cell], stamp, __ATOMIC_RELEASE);
    __atomic_store_n(&look->writers[cell + look->last], stamp, __ATOMIC_RELEASE);
}

static bool put_back(const struct race_cursor *cursor, unsigned lane, uint64_t offset,
                     unsigned size, const uint8_t *data) {
    const struct race_shadow *shadow = cursor->shadow;
    uint32_t own = cursor->stamp | lane << STAMP_LANE_SHIFT;
    uint64_t first = offset >> shadow->cell_log, end = (offset + size) >> shadow->cell_log;
    if (memcmp(data, cursor->object->backing->host + offset, size) != 0)
        return false;
    for (uint64_t cell = first; cell < end; cell++)
        if (stamp_in(cursor, PLANE_READ, cell) < cursor->floor ||
            stamp_in(cursor, PLANE_WRITE, cell) >= cursor->floor)
            return false;
    for (uint64_t cell = first; cell < end; cell++)
        add_reader(cursor, cell, own, 0);
    return true;
}

__attribute__((noinline)) static void write_closely(const struct race_cursor *cursor, unsigned lane,
                                                    uint64_t offset, unsigned size,
                                                    const uint8_t *data) {
    if (!data || !may_put_back(cursor) || !put_back(cursor, lane, offset, size, data))
        write_cells(cursor, lane, offset, size, data);
}

void scattered_write(const struct race_cursor *cursor, const struct exec_access *access) {
    if (access_is_alone(access)) {
        write_closely(cursor, access->lane, access->offset, access->size, access->data);
        return;
    }
    struct block *block = cursor->block;
    const struct op *op = access->op;
    const struct exec_access places = *access;
    unsigned size = op->memory.element_size, count = op->source_count - 1;
    const void *sources[SCRATCH_RESULTS];
    uint8_t *host = access->object->backing->host;
    prefetch_cells(cursor, access);
    for (unsigned i = 0; i < count; i++)
        sources[i] = value_lanes(block, block_source(block, op, i + 1));
    struct first_look look = first_look_of(cursor, places.size);
    FOR_ACTIVE (lane, block) {
        _Alignas(16) uint8_t data[SCRATCH_RESULTS * sizeof(uint64_t)];
        uint64_t offset = access_offset(block, &places, lane);
        bool is_harmless = are_free(&look, offset >> look.log);
        for (unsigned i = 0; i < count; i++)
            element_write((is_harmless ? host + offset : data) + i * size, size,
                          lanes_get(sources[i], size == 8, lane));
        if (is_harmless) {
            stamp_free(&look, offset >> look.log, cursor->stamp | lane << STAMP_LANE_SHIFT);
        } else {
            write_closely(cursor, lane, offset, places.size, data);
            look = first_look_of(cursor, places.size);
        }
    }
}

/* Memory that only atomics have touched, as a histogram's bins are, needs no look at all. */
static void stamp_solid(const struct race_cursor *cursor, const struct exec_access *access) {
    const struct active *active = &cursor->block->active;
    uint32_t *writers = cursor->shadow->planes[PLANE_WRITE],
             own = cursor->stamp | active->first << STAMP_LANE_SHIFT;
    uint64_t start = access->offset;
    unsigned log = cursor->shadow->cell_log;
    const uint64_t *offset = access->offsets + active->first, *end = access->offsets + active->end;
#pragma GCC unroll 4
    for (; offset < end; offset++, own += 1 << STAMP_LANE_SHIFT)
        __atomic_store_n(&writers[(start + *offset) >> log], own, __ATOMIC_RELAXED);
}

void scattered_update(const struct race_cursor *cursor, const struct exec_access *access) {
    const struct block *block = cursor->block;
    const struct exec_access places = *access;
    unsigned size = access->op->memory.size;
    bool observes = cursor->worker_bits && access->op->result_count;
    struct first_look look = first_look_of(cursor, size);
    if (!look.last && !look.readers && !look.spares && !cursor->shadow->has_weak_writes &&
        !observes && places.offsets && block->active.solid) {
        stamp_solid(cursor, access);
        return;
    }
    FOR_ACTIVE (lane, block) {
        uint64_t offset = access_offset(block, &places, lane), cell = offset >> look.log;
        if (!are_free(&look, cell)) {
            write_closely(cursor, lane, offset, size, NULL);
            look = first_look_of(cursor, size);
            continue;
        }
        stamp_free(&look, cell, cursor->stamp | lane << STAMP_LANE_SHIFT);
        if (observes)
            conflict_note_observed(cursor, cell);
    }
}
