#include "exec/checks/race/conflict.h"

#include "exec/checks/race/equal_stores.h"
#include "exec/checks/race/handover.h"
#include "exec/checks/race/order.h"
#include "exec/checks/race/phases.h"
#include "exec/run/faults.h"
#include "ptx/walk.h"

#include <string.h>

static struct observation *observation_of(const struct race_cursor *cursor, uint64_t cell) {
    uintptr_t place = (uintptr_t)&cursor->shadow->planes[PLANE_WRITE][cell] / sizeof(uint32_t);
    return &race_block_of(cursor->block)->observed[place % OBSERVED_PLACES];
}

void conflict_note_observed(const struct race_cursor *cursor, uint64_t cell) {
    *observation_of(cursor, cell) =
        (struct observation){&cursor->shadow->planes[PLANE_WRITE][cell], cursor->block->number,
                             cursor->kind == FAULT_READ};
}

/* An atomic write comes before whatever follows an atomic read that saw it, as when the last block
 * resets a counter. This block's own atomic update would have replaced the write's stamp, unless
 * another host thread stamped later but updated sooner. */
static bool was_observed(const struct race_cursor *cursor, uint64_t cell, uint32_t stamp) {
    const struct observation *observation = observation_of(cursor, cell);
    return observation->cell == &cursor->shadow->planes[PLANE_WRITE][cell] &&
           observation->block == cursor->block->number &&
           (observation->by_load || ((stamp ^ cursor->stamp) & cursor->worker_bits));
}

/* The earlier access, if it conflicts with this one and nothing orders the two. */
static const struct race_record *find_conflict(const struct race_cursor *cursor, unsigned lane,
                                               uint64_t cell, uint32_t stamp) {
    struct block *block = cursor->block;
    uint32_t own = cursor->stamp | lane << STAMP_LANE_SHIFT;
    if (stamp_is_quiet(cursor, stamp, own) || (stamp & own & STAMP_STRONG))
        return NULL;
    const struct race_record *record = race_record_of(block, cursor->is_shared, stamp);
    if (!record->in_flight &&
        ((record->kind == FAULT_READ && cursor->kind == FAULT_READ) ||
         order_precedes_in_warp(block, lane, record, stamp_lane(cursor, stamp))))
        return NULL;
    phases_note_doubt(cursor);
    if (record->in_flight)
        return record;
    if (record->scope && cursor->scope && record->block == block->number)
        return NULL;
    if (record->scope && !cursor->scope && record->kind != FAULT_READ &&
        was_observed(cursor, cell, stamp))
        return NULL;
    return order_precedes(block, lane, record, stamp_lane(cursor, stamp)) ? NULL : record;
}

static bool loads_from_same_place(const struct ptx_instruction *load,
                                  const struct ptx_instruction *store) {
    const struct ptx_operand *from = ptx_address_of(load), *to = ptx_address_of(store);
    return load->mnemonic->opcode == PTX_OP_LD && from && to && ptx_is_same_address(from, to);
}

/* Whether the two accesses are parts of an `x += 1`. */
static bool is_update(const struct op *a, enum fault_access_kind a_kind, const struct op *b,
                      enum fault_access_kind b_kind) {
    enum { LOOK_BACK = 200 };
    if (a_kind == FAULT_READ)
        return b_kind == FAULT_WRITE && is_update(b, b_kind, a, a_kind);
    if (b_kind == FAULT_READ)
        return a->function == b->function && b->instruction < a->instruction &&
               loads_from_same_place(b->instruction, a->instruction);
    for (ptrdiff_t back = 1;
         back <= LOOK_BACK && back <= a->instruction - a->function->instructions; back++)
        if (loads_from_same_place(a->instruction - back, a->instruction))
            return true;
    return false;
}

static void note_alias(struct fault *fault, const struct exec_launch *launch,
                       const struct race_record *record) {
    if (!record->pointer_plus_one || fault->object.kind != FAULT_ARGUMENT)
        return;
    uint32_t number = record->pointer_plus_one - 1u;
    const struct kernel_pointer *pointer = &launch->pointers[number];
    fault->race.other_pointer = number;
    fault->race.through_alias =
        number != fault->object.pointer && fault->other.address - pointer->base < pointer->size;
}

static void report(const struct race_cursor *cursor, unsigned lane, uint64_t cell, uint32_t stamp,
                   const struct race_record *record) {
    const struct exec_object *object = cursor->object;
    unsigned size = cursor->op->memory.element_size ? cursor->op->memory.element_size
                                                    : 1u << cursor->shadow->cell_log;
    uint64_t address =
        (object->description.base + (cell << cursor->shadow->cell_log) - object->offset) / size *
        size;
    struct race_run *races = race_run_of(cursor->block->run);
    if (record->block != cursor->block->number && !cursor->is_shared && !races->blocks_race)
        races->blocks_race = true;
    struct fault *fault = fault_raise(cursor->block, &(struct fault_event){.kind = FAULT_RACE,
                                                                           .op = cursor->op,
                                                                           .other_op = record->op,
                                                                           .lane = lane,
                                                                           .object = object,
                                                                           .address = address,
                                                                           .size = size,
                                                                           .access = cursor->kind});
    if (!fault)
        return;
    fault->other = fault_access_at(cursor->block->run, record->block, stamp_lane(cursor, stamp),
                                   record->op, record->chain);
    fault->other.kind = record->kind;
    fault->other.address = address;
    fault->other.size = size;
    fault->race.narrow_scope = record->scope && cursor->scope;
    fault->race.in_flight = record->in_flight;
    fault->race.follows_signal =
        order_signal_follows(cursor->block, lane, record, stamp_lane(cursor, stamp));
    fault->race.updates = is_update(cursor->op, cursor->kind, record->op, record->kind);
    note_alias(fault, cursor->block->run->launch, record);
}

uint32_t conflict_check_read(const struct race_cursor *cursor, unsigned lane, uint64_t cell) {
    uint32_t stamp = stamp_in(cursor, PLANE_WRITE, cell), writer = stamp;
    const struct race_record *record = find_conflict(cursor, lane, cell, stamp);
    if (!record && stamp & STAMP_ODD) {
        stamp = stamp_in(cursor, PLANE_SPARE, cell);
        record = find_conflict(cursor, lane, cell, stamp);
    }
    if (!record && race_block_of(cursor->block)->waits.count)
        handover_check_read(cursor, lane, cell, writer);
    if (!record)
        return 0;
    if (equal_stores_explain_read(cursor, lane, cell, writer, record))
        return STAMP_ODD;
    if (!race_read_is_dropped(cursor->block, cursor->op, cursor->block->number, lane))
        report(cursor, lane, cell, stamp, record);
    return 0;
}

uint32_t conflict_check_write(const struct race_cursor *cursor, unsigned lane, uint64_t cell,
                              const uint8_t *data) {
    struct race_shadow *shadow = cursor->shadow;
    static const enum race_plane planes[] = {PLANE_READ, PLANE_SPARE, PLANE_WRITE};
    uint32_t flags = 0;
    for (unsigned i = 0; i < PLANE_COUNT; i++) {
        uint32_t stamp = stamp_in(cursor, planes[i], cell);
        const struct race_record *record = find_conflict(cursor, lane, cell, stamp);
        if (!record)
            continue;
        bool repeats_value =
            data && memcmp(data, cell_bytes(cursor, cell), 1u << shadow->cell_log) == 0;
        if (repeats_value && record->kind == FAULT_WRITE && !record->in_flight) {
            equal_stores_note_pair(cursor, lane, cell, stamp, record);
            flags = STAMP_ODD;
        } else if (repeats_value && record->kind == FAULT_READ &&
                   equal_stores_precede(cursor, cell, stamp, record)) {
            shadow->planes[planes[i]][cell] = stamp | STAMP_ODD;
        } else if (record->kind != FAULT_READ ||
                   !race_read_is_dropped(cursor->block, record->op, record->block,
                                         stamp_lane(cursor, stamp))) {
            report(cursor, lane, cell, stamp, record);
            break;
        }
    }
    return flags;
}
