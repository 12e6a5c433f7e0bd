/* The quick part of the race check: it stamps accesses, and picks out those that need a closer
 * look. */
#include "exec/checks/race/cells.h"
#include "exec/checks/race/equal_stores.h"
#include "exec/checks/race/handover.h"
#include "exec/checks/race/order.h"
#include "exec/checks/race/phases.h"
#include "exec/checks/race/runs.h"
#include "exec/checks/race/signals.h"

#include <string.h>

/* False if the check has had to give up. */
static bool begin(struct race_cursor *cursor, struct block *block, const struct exec_access *access,
                  enum fault_access_kind kind) {
    const struct op *op = access->op;
    const struct exec_object *object = access->object;
    const struct race_run *run = race_run_of(block->run);
    struct race_block *races = race_block_of(block);
    bool is_shared = object->description.space == PTX_SHARED && race_has_own_shared(block);
    uint8_t scope = access_scope(access);
    struct stamp_cache *cache = &race_op_of(block, op)->stamps[is_shared];
    if (cache->epoch != races->epoch || cache->chain != block->frame->chain) {
        const struct fault_object *place = &(object->whole ? object->whole : object)->description;
        bool is_numbered = place->kind == FAULT_ARGUMENT && place->pointer < UINT8_MAX;
        struct race_record record = {.op = op,
                                     .chain = block->frame->chain,
                                     .block = block->number,
                                     .time = races->time,
                                     .kind = kind,
                                     .scope = scope,
                                     .pointer_plus_one = is_numbered ? place->pointer + 1 : 0};
        uint32_t stamp = race_new_stamp(block, is_shared, &record);
        *cache = (struct stamp_cache){races->epoch, block->frame->chain, stamp};
    }
    unsigned element_size = op->code <= OP_ASYNC_COPY ? op->memory.element_size : 4;
    struct race_shadow *shadow =
        cache->stamp
            ? race_shadow_of(block, object, 1u << __builtin_ctz(element_size | access->size))
            : NULL;
    if (!shadow)
        return false;
    enum race_plane plane = kind == FAULT_READ ? PLANE_READ : PLANE_WRITE;
    if (!shadow->used[plane])
        shadow->used[plane] = true;
    bool is_strong = scope == SCOPE_DEVICE || (scope && is_shared);
    if (kind != FAULT_READ && !is_strong && !shadow->has_weak_writes)
        shadow->has_weak_writes = true;
    uint32_t lane_end = 1u << run->worker_shift,
             shared_floor = races->first_shared_serial << run->worker_shift;
    *cursor = (struct race_cursor){
        .block = block,
        .op = op,
        .object = object,
        .shadow = shadow,
        .kind = kind,
        .scope = scope,
        .is_shared = is_shared,
        .stamp = cache->stamp | (is_strong ? STAMP_STRONG : 0),
        .floor = is_shared ? shared_floor : run->floor,
        .first_stamp = is_shared ? shared_floor : races->first_stamp,
        .barrier_stamp = is_shared ? shared_floor : races->barrier_stamp,
        .worker_bits = is_shared ? 0 : (1u << run->serial_shift) - lane_end,
        .lane_bits = lane_end - (1u << STAMP_LANE_SHIFT),
    };
    if (access->low < shadow->low || access->high > shadow->high)
        race_shadow_touch(shadow, access->low, access->high);
    return true;
}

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
    enum { LARGER_THAN_CACHE = 1 << 20 };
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

static void check_read(struct block *block, const struct exec_access *access) {
    struct race_cursor cursor;
    bool follows_wait = race_block_of(block)->waits.needs_stamp && !access_scope(access) &&
                        access->object->description.space == PTX_GLOBAL;
    race_block_of(block)->epoch += follows_wait;
    if (!begin(&cursor, block, access, FAULT_READ))
        return;
    if (follows_wait)
        handover_note_first_read(&cursor);
    if (access->op->role)
        handover_note_wait(&cursor, access);
    race_block_of(block)->signals.has_news |= !cursor.is_shared && !cursor.scope;
    if (access_is_alone(access)) {
        read_cells(&cursor, access->lane, access->offset, access->size);
        return;
    }
    prefetch_cells(&cursor, access);
    if (runs_read(&cursor, access) || read_repeats(&cursor, access))
        return;
    if (access->offsets && cursor.is_shared && !cursor.scope &&
        access->size >> cursor.shadow->cell_log == 4)
        read_fours(&cursor, access);
    else
        FOR_ACTIVE (lane, block)
            read_cells(&cursor, lane, access_offset(block, access, lane), access->op->memory.size);
}

/* A compaction in place stores an element over itself as long as nothing before it was removed, and
 * the next block may be reading that element as its predecessor. No read can tell when such a store
 * is made, so it is stamped as a reader is. That holds only in a block that has signalled, or else
 * an array of zeros would hide any race. */
static bool may_put_back(const struct race_cursor *cursor) {
    return race_block_of(cursor->block)->signals.has_sent && !cursor->is_shared && !cursor->scope &&
           cursor->shadow->used[PLANE_READ];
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

static void write_lanes(const struct race_cursor *cursor, const struct exec_access *access) {
    struct block *block = cursor->block;
    const struct op *op = access->op;
    unsigned size = op->memory.element_size, count = op->source_count - 1;
    const void *sources[SCRATCH_RESULTS];
    bool compares = may_put_back(cursor);
    prefetch_cells(cursor, access);
    for (unsigned i = 0; i < count; i++)
        sources[i] = value_lanes(block, block_source(block, op, i + 1));
    FOR_ACTIVE (lane, block) {
        _Alignas(16) uint8_t data[SCRATCH_RESULTS * sizeof(uint64_t)];
        for (unsigned i = 0; i < count; i++)
            element_write(data + i * size, size, lanes_get(sources[i], size == 8, lane));
        uint64_t offset = access_offset(block, access, lane);
        if (!compares || !put_back(cursor, lane, offset, op->memory.size, data))
            write_cells(cursor, lane, offset, op->memory.size, data);
    }
}

static bool check_write(struct block *block, const struct exec_access *access) {
    struct race_cursor cursor;
    if (access_scope(access)) {
        signals_send(block, access);
        order_release(block, access, access_scope(access), access->op->memory.releases);
    }
    if (!begin(&cursor, block, access, FAULT_WRITE))
        return false;
    if (access->op->role)
        handover_check_store(&cursor, access);
    equal_stores_note_op(block, access);
    if (access_is_alone(access)) {
        if (!may_put_back(&cursor) ||
            !put_back(&cursor, access->lane, access->offset, access->size, access->data))
            write_cells(&cursor, access->lane, access->offset, access->size, access->data);
        return true;
    }
    if (may_put_back(&cursor) || !runs_write(&cursor, access))
        write_lanes(&cursor, access);
    return true;
}

static void check_update(struct block *block, const struct exec_access *access) {
    struct race_cursor cursor;
    if (!begin(&cursor, block, access, FAULT_ATOMIC))
        return;
    if (access->op->role)
        handover_note_wait(&cursor, access);
    signals_send(block, access);
    if (access_is_alone(access)) {
        write_cells(&cursor, access->lane, access->offset, access->size, NULL);
        order_release(block, access, access_scope(access), access->op->memory.releases);
        return;
    }
    const struct race_shadow *shadow = cursor.shadow;
    const struct exec_access places = *access;
    uint32_t *writers = shadow->planes[PLANE_WRITE], stamp = cursor.stamp, floor = cursor.floor;
    unsigned log = shadow->cell_log, size = access->op->memory.size;
    bool observes = cursor.worker_bits && access->op->result_count;
    /* Memory that only atomics have touched, as a histogram's bins are, needs one look a lane. */
    bool is_simple = stamp & STAMP_STRONG && size >> log == 1 && !shadow->used[PLANE_READ] &&
                     !shadow->used[PLANE_SPARE];
    if (is_simple && !observes && !shadow->has_weak_writes && places.offsets &&
        block->active.solid) {
        const uint64_t *offset = places.offsets + block->active.first,
                       *end = places.offsets + block->active.end;
        uint32_t own = stamp | block->active.first << STAMP_LANE_SHIFT;
#pragma GCC unroll 4
        for (; offset < end; offset++, own += 1 << STAMP_LANE_SHIFT)
            writers[(places.offset + *offset) >> log] = own;
        return;
    }
    FOR_ACTIVE (lane, block) {
        uint64_t offset = access_offset(block, &places, lane), cell = offset >> log;
        if (!is_simple || !(writers[cell] & STAMP_STRONG || writers[cell] < floor)) {
            write_cells(&cursor, lane, offset, size, NULL);
            continue;
        }
        writers[cell] = stamp | lane << STAMP_LANE_SHIFT;
        if (observes)
            conflict_note_observed(&cursor, cell);
    }
}

void race_stamp_harmless(struct block *block, const struct exec_access *access) {
    struct race_cursor cursor;
    if (access->op->code == OP_LOAD) {
        check_read(block, access);
    } else if (begin(&cursor, block, access, FAULT_WRITE)) {
        unsigned log = cursor.shadow->cell_log;
        FOR_ACCESSORS (lane, block, access) {
            uint32_t *cells =
                cursor.shadow->planes[PLANE_WRITE] + (access_offset(block, access, lane) >> log);
            for (unsigned i = 0; i < access->size >> log; i++)
                cells[i] = cursor.stamp | lane << STAMP_LANE_SHIFT;
        }
    }
}

static inline bool is_in_own_shared(const struct block *block, const struct exec_access *access) {
    return access->object->description.space == PTX_SHARED && race_has_own_shared(block);
}

void race_read(struct block *block, const struct exec_access *access) {
    if (!is_in_own_shared(block, access)) {
        check_read(block, access);
    } else if (!phases_skip(block, access)) {
        check_read(block, access);
        phases_learn(block, access);
    }
}

bool race_write(struct block *block, const struct exec_access *access) {
    if (!is_in_own_shared(block, access))
        return check_write(block, access);
    if (phases_skip(block, access))
        return false;
    bool is_made = check_write(block, access);
    phases_learn(block, access);
    return is_made;
}

void race_update(struct block *block, const struct exec_access *access) {
    if (is_in_own_shared(block, access))
        phases_leave(block);
    check_update(block, access);
}
