/* A bulk copy from its operands to its barrier, for each block that it goes to. */
#include "exec/run/bulk.h"
#include "exec/run/cluster.h"
#include "exec/run/faults.h"
#include "exec/run/taint.h"

enum { TILE_ALIGNMENT = 128 };

static uint64_t operand(const struct bulk_copy *copy, unsigned source) {
    return value_get(copy->block, block_source(copy->block, copy->op, source), copy->lane);
}

static uint64_t address_of(const struct bulk_copy *copy, unsigned source, bool is_global) {
    return address_to_generic(is_global ? 0 : SHARED_WINDOW,
                              operand(copy, source) + copy->op->memory.bulk->offsets[source]);
}

static bool is_aligned(const struct bulk_copy *copy, uint64_t address, uint32_t origin,
                       unsigned alignment) {
    if (address % alignment == 0)
        return true;
    struct fault *fault = fault_raise(
        copy->block,
        &(struct fault_event){.kind = FAULT_BAD_OPERAND,
                              .op = copy->op,
                              .lane = copy->lane,
                              .object = object_for(copy->block, copy->op, origin, address),
                              .address = address});
    if (fault)
        fault->operand = (struct fault_operand){FAULT_UNALIGNED_COPY, 0, alignment};
    return false;
}

/* A card leaves out the odd bytes, and reports nothing. */
static uint32_t size_of_bytes(const struct bulk_copy *copy) {
    uint32_t size = operand(copy, BULK_SIZE);
    struct fault_event event = {.kind = FAULT_BULK_SIZE, .op = copy->op, .lane = copy->lane};
    struct fault *fault = size % BULK_UNIT ? fault_raise(copy->block, &event) : NULL;
    if (fault)
        fault->numbers[0] = size;
    return min_u64(size - size % BULK_UNIT, BULK_LONGEST);
}

static void store_values(struct bulk_copy *copy) {
    _Alignas(16) uint8_t values[BULK_UNIT];
    unsigned count = copy->op->source_count - BULK_REST;
    for (unsigned i = 0; i < count; i++)
        element_write(values + i * copy->item_size, copy->item_size, operand(copy, BULK_REST + i));
    bulk_store_values(copy, values, count * copy->item_size);
}

/* `barrier_at` has no address if the copy completes in a group. */
static void carry_out(struct bulk_copy copy, const struct tensor_map *map, uint64_t rows,
                      uint64_t size, struct lane_access barrier_at) {
    struct mbarrier *barrier =
        barrier_at.address ? mbarrier_begin_copy(copy.block, &barrier_at) : NULL;
    copy.barrier = barrier;
    if (copy.op->memory.bulk->form == BULK_OF_TENSOR) {
        tensor_copy_move(&copy, map);
    } else if (copy.op->memory.bulk->form == BULK_OF_VALUES) {
        store_values(&copy);
    } else if (size) {
        bulk_open_tile(&copy, size);
        bulk_move_row(&copy, 0, rows, size);
    }
    if (barrier)
        mbarrier_deliver(copy.block, barrier, size);
}

/* The tile and the barrier are at the same places in each block. */
static void multicast(struct bulk_copy copy, const struct tensor_map *map, uint64_t rows,
                      uint64_t size, struct lane_access barrier_at) {
    uint32_t ranks = (uint16_t)operand(&copy, BULK_BLOCKS), count = cluster_size(copy.block->run);
    if (ranks >> count) {
        fault_bad_operand(copy.block, copy.op, copy.lane, FAULT_NO_SUCH_BLOCK,
                          31 - __builtin_clz(ranks), count);
        return;
    }
    FOR_BITS (rank, ranks) {
        if (copy.block->cluster) {
            copy.tile = address_with_rank(copy.tile, rank);
            barrier_at.address = address_with_rank(barrier_at.address, rank);
            copy.tile_origin = barrier_at.origin = ORIGIN_LOST;
        }
        carry_out(copy, map, rows, size, barrier_at);
    }
}

static void copy_lane(struct block *block, const struct op *op, unsigned lane) {
    const struct op_bulk *bulk = op->memory.bulk;
    unsigned tile = bulk->to_global ? BULK_FROM : BULK_TO, other = BULK_TO + BULK_FROM - tile;
    struct bulk_copy copy = {.block = block,
                             .op = op,
                             .lane = lane,
                             .fills_tile = !bulk->to_global,
                             .tile_origin = block_source(block, op, tile)->origin,
                             .rows_origin = block_source(block, op, other)->origin,
                             .span = BULK_UNIT,
                             .item_size = bulk->item_size,
                             .reducer = bulk->reducers[0]};
    copy.tile = address_of(&copy, tile, false);
    uint64_t rows = address_of(&copy, other, bulk->to_global || bulk->from_global), size;
    struct tensor_map map;
    if (bulk->form == BULK_OF_TENSOR) {
        if (!is_aligned(&copy, copy.tile, copy.tile_origin, TILE_ALIGNMENT) ||
            !tensor_copy_prepare(&copy, &map))
            return;
        size = tensor_map_box_size(&map);
    } else if (bulk->form == BULK_OF_VALUES) {
        size = (op->source_count - BULK_REST) * bulk->item_size;
        if (!is_aligned(&copy, copy.tile, copy.tile_origin, size))
            return;
    } else {
        if (!is_aligned(&copy, copy.tile, copy.tile_origin, BULK_UNIT) ||
            !is_aligned(&copy, rows, copy.rows_origin, BULK_UNIT))
            return;
        size = size_of_bytes(&copy);
    }
    struct lane_access barrier_at = {
        .op = op,
        .lane = lane,
        .address = bulk->to_global ? 0 : address_of(&copy, BULK_BARRIER, false),
        .size = sizeof(uint64_t),
        .alignment = sizeof(uint64_t),
        .origin = block_source(block, op, BULK_BARRIER)->origin,
        .kind = FAULT_ATOMIC};
    (bulk->multicasts ? multicast : carry_out)(copy, &map, rows, size, barrier_at);
}

bool bulk_copy_run(struct block *block, const struct op *op) {
    unsigned deciding = op->memory.bulk->form == BULK_OF_VALUES ? BULK_REST : op->source_count;
    for (unsigned i = 0; i < deciding; i++)
        if (block_source(block, op, i)->tainted)
            taint_report_use(block, op, block_source(block, op, i), FAULT_USE_ADDRESS);
    block->has_advanced = true;
    FOR_ACTIVE (lane, block)
        if (!block_has_failed(block))
            copy_lane(block, op, lane);
    return !block_has_failed(block);
}
