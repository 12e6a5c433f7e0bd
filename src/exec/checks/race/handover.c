#include "exec/checks/race/handover.h"

#include "base/heap.h"
#include "exec/checks/race/conflict.h"
#include "exec/checks/race/order.h"
#include "exec/run/faults.h"
#include "ptx/analysis/roles.h"

enum { CACHE_LINE = 128 };

static const uint32_t *place_of(const struct race_cursor *cursor, uint64_t cell) {
    return &cursor->shadow->planes[PLANE_WRITE][cell];
}

static uint32_t serial_of(const struct race_cursor *cursor, uint32_t stamp) {
    return stamp >> race_run_of(cursor->block->run)->serial_shift;
}

/* The access behind a stamp, unless it is this thread's own or plainly comes before. */
static const struct race_record *loud_record(const struct race_cursor *cursor, unsigned lane,
                                             uint32_t stamp) {
    if (stamp_is_quiet(cursor, stamp, cursor->stamp | lane << STAMP_LANE_SHIFT))
        return NULL;
    const struct race_record *record = race_record_of(cursor->block, cursor->is_shared, stamp);
    bool is_own = record->block == cursor->block->number && stamp_lane(cursor, stamp) == lane;
    return is_own || record->block == EARLIER_BLOCK ? NULL : record;
}

/* ---- Waits ---- */

static bool takes_lock(const struct op *wait) {
    return wait->code == OP_ATOMIC && (wait->memory.atomic->swaps || wait->memory.atomic->replaces);
}

void handover_note_wait(const struct race_cursor *cursor, const struct exec_access *access) {
    struct block *block = cursor->block;
    struct block_waits *waits = &race_block_of(block)->waits;
    if (cursor->op->role & PTX_ACQUIRES)
        handover_note_fence(block, cursor->scope);
    if (!(cursor->op->role & PTX_WAITS))
        return;
    waits->has_waited = true;
    if (cursor->is_shared)
        return;
    unsigned lane = access_is_alone(access) ? access->lane : block->active.first;
    enum op_scope fence = cursor->op->role & PTX_ACQUIRES ? cursor->scope : SCOPE_NONE;
    if (takes_lock(cursor->op) && cursor->scope > SCOPE_BLOCK)
        waits->lock =
            (struct lock_taking){cursor->op, block->frame->chain, block->number, lane, fence};
    uint64_t cell = access_offset(block, access, lane) >> cursor->shadow->cell_log;
    uint32_t stamp = stamp_in(cursor, PLANE_WRITE, cell);
    const struct race_record *sender = loud_record(cursor, lane, stamp);
    struct flag_wait *wait = NULL;
    for (unsigned i = 0; i < waits->count && i < COUNT_OF(waits->latest); i++)
        if (waits->latest[i].place == place_of(cursor, cell) && waits->latest[i].lane == lane)
            wait = &waits->latest[i];
    if (!wait && !sender)
        return;
    wait = wait ? wait : &waits->latest[waits->count++ % COUNT_OF(waits->latest)];
    *wait = (struct flag_wait){.place = place_of(cursor, cell),
                               .op = cursor->op,
                               .chain = block->frame->chain,
                               .sender = sender ? *sender : wait->sender,
                               .sender_stamp = sender ? stamp : wait->sender_stamp,
                               .time = race_block_of(block)->time,
                               .lane = lane,
                               .fence = fence};
    waits->needs_stamp |= wait->fence == SCOPE_NONE;
}

void handover_note_first_read(const struct race_cursor *cursor) {
    struct block_waits *waits = &race_block_of(cursor->block)->waits;
    for (unsigned i = 0; i < COUNT_OF(waits->latest); i++)
        if (!waits->latest[i].stamp)
            waits->latest[i].stamp = cursor->stamp;
    waits->needs_stamp = false;
}

/* A fence for the device empties the cache of the whole multiprocessor. */
static void widen(uint8_t *fence, unsigned lane, const struct block *block, enum op_scope scope) {
    if (scope > *fence && (scope != SCOPE_BLOCK || mask_has(&block->active.mask, lane)))
        *fence = scope;
}

void handover_note_fence(struct block *block, enum op_scope scope) {
    struct block_waits *waits = &race_block_of(block)->waits;
    for (unsigned i = 0; i < waits->count && i < COUNT_OF(waits->latest); i++)
        widen(&waits->latest[i].fence, waits->latest[i].lane, block, scope);
    widen(&waits->lock.fence, waits->lock.lane, block, scope);
    waits->needs_stamp &= scope != SCOPE_DEVICE;
}

/* The wait of this thread's, or of its block's before a barrier, for a flag that the writer's block
 * set after that write. */
static const struct flag_wait *find_wait(const struct race_cursor *cursor, unsigned lane,
                                         uint64_t cell, uint32_t stamp,
                                         const struct race_record *writer) {
    const struct race_block *races = race_block_of(cursor->block);
    const struct flag_wait *found = NULL;
    for (unsigned i = 0; i < races->waits.count && i < COUNT_OF(races->waits.latest); i++) {
        const struct flag_wait *wait = &races->waits.latest[i];
        if (wait->place == place_of(cursor, cell))
            return NULL;
        if (wait->sender.block == writer->block &&
            serial_of(cursor, stamp) < serial_of(cursor, wait->sender_stamp) &&
            (wait->lane == lane || wait->time < races->barrier_time) &&
            (!found || wait->fence > found->fence))
            found = wait;
    }
    return found;
}

/* ---- Faults ---- */

struct handover {
    enum fault_handover problem;
    unsigned lane;
    uint64_t cell;
    uint32_t stamp; /* Of the other access. */
    const struct flag_wait *wait;
};

static struct fault_access access_of(const struct race_cursor *cursor,
                                     const struct race_record *record, uint32_t stamp) {
    struct fault_access access = fault_access_at(
        cursor->block->run, record->block, stamp_lane(cursor, stamp), record->op, record->chain);
    access.kind = record->kind;
    return access;
}

static struct fault *report(const struct race_cursor *cursor, struct handover handover) {
    struct block *block = cursor->block;
    const struct exec_object *object = cursor->object;
    const struct race_record *record = race_record_of(block, cursor->is_shared, handover.stamp);
    uint64_t offset = (handover.cell << cursor->shadow->cell_log) - object->offset;
    struct fault *fault =
        fault_raise(block, &(struct fault_event){.kind = FAULT_HANDOVER,
                                                 .op = cursor->op,
                                                 .lane = handover.lane,
                                                 .object = object,
                                                 .address = object->description.base + offset,
                                                 .size = cursor->op->memory.size,
                                                 .access = cursor->kind});
    if (!fault)
        return NULL;
    fault->other = access_of(cursor, record, handover.stamp);
    fault->handover.problem = handover.problem;
    const struct flag_wait *wait = handover.wait;
    if (wait) {
        fault->handover.wait =
            fault_access_at(block->run, block->number, wait->lane, wait->op, wait->chain);
        fault->handover.signal = access_of(cursor, &wait->sender, wait->sender_stamp);
    }
    return fault;
}

static bool is_cached_load(const struct op *op) {
    return op->code == OP_LOAD && !op->memory.scope && !ptx_has(op->instruction->mnemonic, "cg");
}

/* The stamp of a load from the cell's cache line that the block made before the wait, or 0. */
static uint32_t find_earlier_load(const struct race_cursor *cursor, uint64_t cell,
                                  const struct flag_wait *wait) {
    unsigned log = cursor->shadow->cell_log;
    uint64_t start = (cell << log) / CACHE_LINE * CACHE_LINE;
    uint64_t end = min_u64(start + CACHE_LINE, cursor->object->backing->size);
    for (uint64_t each = start >> log; each < end >> log; each++)
        for (enum race_plane plane = PLANE_READ; plane <= PLANE_SPARE; plane++) {
            uint32_t stamp = stamp_in(cursor, plane, each);
            if (stamp < cursor->floor || serial_of(cursor, stamp) >= serial_of(cursor, wait->stamp))
                continue;
            const struct race_record *record = race_record_of(cursor->block, false, stamp);
            if (record->block == cursor->block->number && is_cached_load(record->op))
                return stamp;
        }
    return 0;
}

static bool is_unfenced(const struct race_cursor *cursor, struct handover handover,
                        const struct race_record *writer) {
    unsigned writer_lane = stamp_lane(cursor, handover.stamp);
    return cursor->op->role & writer->op->role & PTX_MOVES_DATA &&
           writer_lane == stamp_lane(cursor, handover.wait->sender_stamp) &&
           !order_precedes(cursor->block, handover.lane, writer, writer_lane);
}

void handover_check_read(const struct race_cursor *cursor, unsigned lane, uint64_t cell,
                         uint32_t stamp) {
    const struct race_record *writer = cursor->is_shared ? NULL : loud_record(cursor, lane, stamp);
    const struct flag_wait *wait = writer ? find_wait(cursor, lane, cell, stamp, writer) : NULL;
    if (!wait)
        return;
    struct handover handover = {FAULT_UNFENCED_WRITER, lane, cell, stamp, wait};
    if (is_unfenced(cursor, handover, writer)) {
        report(cursor, handover);
        return;
    }
    bool is_cached = is_cached_load(cursor->op);
    if (writer->block == cursor->block->number || wait->fence > SCOPE_BLOCK ||
        !(is_cached || cursor->op->role & PTX_MOVES_DATA))
        return;
    handover.problem = wait->fence ? FAULT_NARROW_READER : FAULT_STALE_LINE;
    uint32_t load = !wait->fence && is_cached ? find_earlier_load(cursor, cell, wait) : 0;
    struct fault *fault = wait->fence || load ? report(cursor, handover) : NULL;
    if (fault && load)
        fault->handover.load = access_of(cursor, race_record_of(cursor->block, false, load), load);
}

static void check_update(const struct race_cursor *cursor, unsigned lane, uint64_t cell) {
    for (enum race_plane plane = 0; plane < PLANE_COUNT; plane++) {
        uint32_t stamp = stamp_in(cursor, plane, cell);
        const struct race_record *record = loud_record(cursor, lane, stamp);
        if (record && record->op->role & PTX_UPDATES &&
            !order_precedes(cursor->block, lane, record, stamp_lane(cursor, stamp))) {
            report(cursor, (struct handover){FAULT_LOST_UPDATE, lane, cell, stamp, NULL});
            return;
        }
    }
}

/* The holder with the narrow fence came first in this run. */
static void check_earlier_holder(const struct race_cursor *cursor, struct handover handover,
                                 const struct race_record *writer) {
    struct exec_run *run = cursor->block->run;
    if (race_run_of(run)->narrow_store != writer->op)
        return;
    pthread_mutex_lock(&run->lock);
    struct lock_taking lock = race_run_of(run)->narrow_lock;
    bool is_writers = race_run_of(run)->narrow_store == writer->op && lock.block == writer->block;
    pthread_mutex_unlock(&run->lock);
    struct fault *fault = is_writers ? report(cursor, handover) : NULL;
    if (fault)
        fault->handover.wait = fault_access_at(run, lock.block, lock.lane, lock.op, lock.chain);
}

/* Under a lock, the earlier holder's value may arrive last. A store behind a mere flag is often one
 * that resets another flag. */
static void check_overwrite(const struct race_cursor *cursor, unsigned lane, uint64_t cell) {
    const struct op *op = cursor->op;
    uint32_t stamp = stamp_in(cursor, PLANE_WRITE, cell);
    const struct race_record *writer = loud_record(cursor, lane, stamp);
    const struct flag_wait *wait = writer ? find_wait(cursor, lane, cell, stamp, writer) : NULL;
    if (!wait || !takes_lock(wait->op))
        return;
    unsigned size = op->memory.element_size;
    uint64_t value = value_get(cursor->block, block_source(cursor->block, op, 1), lane);
    struct handover handover = {FAULT_UNFENCED_WRITER, lane, cell, stamp, wait};
    if (!((value ^ element_read(cell_bytes(cursor, cell), size, false)) << (64 - 8 * size)))
        return;
    if (is_unfenced(cursor, handover, writer)) {
        report(cursor, handover);
    } else if (writer->block != cursor->block->number &&
               op->role & writer->op->role & PTX_MOVES_DATA) {
        handover.problem = FAULT_NARROW_READER;
        if (wait->fence == SCOPE_BLOCK)
            report(cursor, handover);
        else
            check_earlier_holder(cursor, handover, writer);
    }
}

static void note_narrow_store(const struct race_cursor *cursor, const struct lock_taking *lock) {
    struct exec_run *run = cursor->block->run;
    pthread_mutex_lock(&run->lock);
    race_run_of(run)->narrow_store = cursor->op;
    race_run_of(run)->narrow_lock = *lock;
    pthread_mutex_unlock(&run->lock);
}

void handover_check_store(const struct race_cursor *cursor, const struct exec_access *access) {
    const struct block_waits *waits = &race_block_of(cursor->block)->waits;
    /* With no flag's writer to have waited for, this block has the lock first. */
    if (waits->lock.op && waits->lock.fence == SCOPE_BLOCK && !waits->count && !cursor->is_shared)
        note_narrow_store(cursor, &waits->lock);
    bool may_lose_update = cursor->op->role & PTX_UPDATES && !waits->has_waited;
    if (!may_lose_update && (!waits->count || cursor->is_shared))
        return;
    FOR_ACCESSORS (lane, cursor->block, access) {
        uint64_t cell = access_offset(cursor->block, access, lane) >> cursor->shadow->cell_log;
        (may_lose_update ? check_update : check_overwrite)(cursor, lane, cell);
    }
}
