/* Gives each access its stamp, and hands it to the quickest way of checking its cells. */
#include "exec/checks/race/cells.h"
#include "exec/checks/race/equal_stores.h"
#include "exec/checks/race/handover.h"
#include "exec/checks/race/order.h"
#include "exec/checks/race/phases.h"
#include "exec/checks/race/runs.h"
#include "exec/checks/race/scattered.h"
#include "exec/checks/race/signals.h"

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
    if (access_is_alone(access))
        read_cells(&cursor, access->lane, access->offset, access->size);
    else if (block->active.count == 1)
        read_cells(&cursor, block->active.first, access_offset(block, access, block->active.first),
                   access->size);
    else if (!runs_read(&cursor, access))
        scattered_read(&cursor, access);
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
    if (access_is_alone(access) || may_put_back(&cursor) || !runs_write(&cursor, access))
        scattered_write(&cursor, access);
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
    } else {
        scattered_update(&cursor, access);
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
