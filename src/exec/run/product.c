/* wgmma: four warps meet, and their factors are gathered from shared memory by descriptors. */
#include "exec/ops/warp/loops.h"
#include "exec/run/bulk.h"
#include "exec/run/cluster.h"
#include "exec/run/faults.h"
#include "exec/run/taint.h"

#include <string.h>

enum {
    GROUP_WARPS = TILE_LANES / WARP_SIZE,
    UNITS_OF_EIGHT = 8 * TILE_DEPTH_BYTES / BULK_UNIT, /* Eight rows or columns. */
    MOST_UNITS = TILE_MOST_COLUMNS / 8 * UNITS_OF_EIGHT,
};

struct descriptor {
    uint32_t start, leading, stride; /* In bytes. */
    unsigned span, phase;            /* Of the swizzle. */
};

static struct descriptor read_descriptor(uint64_t bits) {
    static const unsigned spans[] = {BULK_UNIT, 128, 64, 32};
    enum { FIELD = 0x3fff };
    return (struct descriptor){(bits & FIELD) * BULK_UNIT, (bits >> 16 & FIELD) * BULK_UNIT,
                               (bits >> 32 & FIELD) * BULK_UNIT, spans[bits >> 62], bits >> 49 & 7};
}

/* The units of each eight rows or columns, in the order that struct tile_factor describes. */
static uint32_t unit_address(const struct descriptor *tile, bool is_transposed, unsigned eight,
                             unsigned unit) {
    bool swizzles = tile->span > BULK_UNIT;
    unsigned across = tile->span / BULK_UNIT, at;
    if (!is_transposed)
        at = eight * tile->stride + unit / 2 * tile->span +
             unit % 2 * (swizzles ? BULK_UNIT : tile->leading);
    else if (swizzles)
        at = (eight & (across - 1)) * BULK_UNIT + (eight >> __builtin_ctz(across)) * tile->leading +
             unit % 8 * tile->span + unit / 8 * tile->stride;
    else
        at = eight * tile->stride + unit % 8 * BULK_UNIT + unit / 8 * tile->leading;
    return bulk_swizzle(tile->start + at, tile->span, tile->phase) & (SHARED_REACH - 1);
}

/* Reads the rows or columns from 8 * `first` on, `count` times eight of them. */
static void gather(struct block *block, struct async_access access, uint64_t descriptor,
                   unsigned first, unsigned count, uint8_t *bytes) {
    const struct tile_form *form = &access.op->memory.product->tile;
    bool is_transposed = (access.is_second_factor ? form->b : form->a).is_transposed;
    struct descriptor tile = read_descriptor(descriptor);
    uint64_t window = address_with_rank(SHARED_WINDOW, block->rank);
    const struct exec_object *object = access.object = object_around(block, window + tile.start);
    uint32_t units[MOST_UNITS], valid = 0;
    bytes += first * UNITS_OF_EIGHT * BULK_UNIT;
    for (unsigned i = 0; i < count * UNITS_OF_EIGHT; i++, bytes += BULK_UNIT) {
        uint64_t address = window + unit_address(&tile, is_transposed, first + i / UNITS_OF_EIGHT,
                                                 i % UNITS_OF_EIGHT);
        if (object_holds(object, address, BULK_UNIT)) {
            units[i] = object_offset(block, object, address, 0);
            memcpy(bytes, object->backing->host + units[i], BULK_UNIT);
            valid += valid == i;
            continue;
        }
        struct lane_access request = {access.op, access.lane,    address,   BULK_UNIT,
                                      BULK_UNIT, object->origin, FAULT_READ};
        lane_read(block, &request, bytes, &(struct exec_access){0});
    }
    access.units = units;
    access.size = valid * BULK_UNIT;
    access.first_unit = first * UNITS_OF_EIGHT;
    NOTIFY(async_access, block, &access);
}

static void gather_registers(struct block *block, const struct op *op, unsigned first_lane,
                             uint8_t *bytes) {
    for (unsigned i = 0; i < 4; i++) {
        const uint32_t *lanes = value_lanes(block, block_source(block, op, PRODUCT_A + i));
        for (unsigned lane = 0; lane < TILE_LANES; lane++)
            memcpy(bytes + tile_row(lane, i % 2 * 2) * TILE_DEPTH_BYTES + i / 2 * BULK_UNIT +
                       lane % 4 * 4,
                   &lanes[first_lane + lane], sizeof *lanes);
    }
}

void product_taint_sums(struct block *block, const struct async_access *access, unsigned index,
                        const struct taint *taint) {
    const struct op *op = access->op;
    const struct tile_form *form = &op->memory.product->tile;
    bool is_transposed = (access->is_second_factor ? form->b : form->a).is_transposed;
    unsigned unit = access->first_unit + index, eight = unit / UNITS_OF_EIGHT,
             line = unit % UNITS_OF_EIGHT / 2, first_lane = access->lane / TILE_LANES * TILE_LANES,
             packing = form->sum_type == PTX_F16 ? 2 : 1;
    unsigned first_sum = access->is_second_factor ? 4 * eight : 0,
             end_sum = access->is_second_factor ? first_sum + 4 : form->columns / 2;
    for (unsigned sum = first_sum; sum < end_sum; sum++)
        for (unsigned lane = 0; lane < TILE_LANES; lane++) {
            unsigned own = access->is_second_factor ? 8 * eight + tile_column(lane, sum)
                                                    : tile_row(lane, sum % 4);
            /* A transposed unit has a part of all eight, and the taint's bits say of which. */
            bool is_spoiled = own / 8 == eight &&
                              (is_transposed ? taint->bits >> own % 8 * 2 & 3 : own % 8 == line);
            struct value *value = &block->frame->values[op_results(op)[sum / packing]];
            if (!is_spoiled || taint_of(value, first_lane + lane))
                continue;
            struct taint spoiled = *taint;
            spoiled.bits = packing == 1 ? UINT32_MAX : (uint64_t)UINT16_MAX << sum % 2 * 16;
            taint_stage(block, value, first_lane + lane, &spoiled);
        }
    taint_commit(block);
}

static void multiply(struct block *block, const struct op *op, unsigned first_lane) {
    const struct op_product *product = op->memory.product;
    if (!block->tiles)
        block->tiles = worker_allocate(block->worker, sizeof *block->tiles);
    bool keeps_sums = value_get(block, block_source(block, op, PRODUCT_KEEPS_SUMS), first_lane);
    struct mask group = {0};
    for (unsigned warp = 0; warp < GROUP_WARPS; warp++)
        group.warps[first_lane / WARP_SIZE + warp] = UINT32_MAX;
    uint32_t *sums[TILE_MOST_COLUMNS / 2];
    for (unsigned i = 0; i < op->result_count; i++) {
        struct value *value = &block->frame->values[op_results(op)[i]];
        if (value->form != VARYING)
            value_set_lanes(block, op_results(op)[i], value_lanes(block, value), ORIGIN_NONE);
        if (value->tainted && !keeps_sums)
            taint_clear(value, &group);
        sums[i] = (uint32_t *)value->lanes + first_lane;
    }
    NOTIFY(product_begins, block, op, first_lane);

    struct async_access access = {.op = op, .kind = FAULT_READ, .warp_count = 1};
    for (unsigned warp = 0; warp < GROUP_WARPS && !product->a_in_registers; warp++) {
        access.lane = first_lane + warp * WARP_SIZE;
        gather(block, access, value_get(block, block_source(block, op, PRODUCT_A), access.lane),
               2 * warp, 2, block->tiles->a);
    }
    if (product->a_in_registers)
        gather_registers(block, op, first_lane, block->tiles->a);
    access.lane = first_lane;
    access.warp_count = GROUP_WARPS;
    access.is_second_factor = true;
    gather(block, access, value_get(block, block_source(block, op, PRODUCT_B), first_lane), 0,
           product->tile.columns / 8, block->tiles->b);
    warp_loops_for(ops_best_isa())->tile_product(&product->tile, block->tiles, sums, keeps_sums);
}

/* The threads of those warpgroups that `lanes` has all of. */
static struct mask whole_groups(const struct mask *lanes) {
    struct mask whole = {0};
    for (unsigned word = 0; word < MASK_WORDS; word += 2)
        if ((lanes->words[word] & lanes->words[word + 1]) == UINT64_MAX)
            whole.words[word] = whole.words[word + 1] = UINT64_MAX;
    return whole;
}

/* Parks the active threads. Each warpgroup that they complete runs the op again, as one. */
static void await_group(struct block *block, const struct op *op) {
    struct mask present = block->active.mask;
    for (size_t i = 0; i < block->paths.count; i++) {
        struct path *path = &block->paths.items[i];
        if (path->state == PATH_AT_WARPGROUP && path->op == op && path->frame == block->frame) {
            mask_include(&present, &path->mask);
            path->mask = (struct mask){0};
        }
    }
    paths_drop_empty(block);
    struct mask whole = whole_groups(&present);
    mask_exclude(&present, &whole);
    if (!mask_is_empty(&whole))
        path_park(block, &whole, block->frame, op, PATH_READY);
    if (!mask_is_empty(&present))
        path_park(block, &present, block->frame, op, PATH_AT_WARPGROUP);
}

bool product_run(struct block *block, const struct op *op) {
    struct mask whole = whole_groups(&block->active.mask);
    if (mask_count(&whole) != block->active.count) {
        await_group(block, op);
        return false;
    }
    for (unsigned lane = block->active.first; lane < block->active.end; lane += TILE_LANES)
        if (mask_has(&whole, lane))
            multiply(block, op, lane);
    return !block_has_failed(block);
}
