/* Bulk copies and products. They are carried out at once, and only observers know that they last
 * until the wait that covers them. */
#pragma once

#include "exec/async_ops.h"
#include "exec/run/mbarrier.h"

enum {
    BULK_UNIT = TENSOR_MAP_UNIT,
    /* No shared memory is as large, so a longer copy has shown its fault by then. */
    BULK_LONGEST = 1 << 20,
};

/* What an operation that outlasts its instruction does with one shared object. */
struct async_access {
    const struct op *op;
    const struct exec_object *object;
    enum fault_access_kind kind;
    unsigned lane, warp_count; /* It is begun by these warps, from the lane's on. */
    /* It ends with this barrier's present phase, or if that is null, with its thread's group. */
    const struct mbarrier *barrier;
    uint32_t offset, size; /* In the object's backing, unless it has `units`: */
    const uint32_t *units; /* the offsets of `size` / BULK_UNIT pieces. */
    /* Of a product: which factor it is, and how many of its units come before these. */
    bool is_second_factor;
    unsigned first_unit;
};

/* Where a byte of a tile is kept, in a swizzle over `span` bytes. */
static inline uint64_t bulk_swizzle(uint64_t address, unsigned span, unsigned phase) {
    return address ^ (((address >> 7) - phase) * BULK_UNIT & (span - 1));
}

/* ---- bulk_rows.c ---- */

/* One thread's copy between a tile, which is in shared memory, and rows of bytes elsewhere. */
struct bulk_copy {
    struct block *block;
    const struct op *op;
    unsigned lane;
    bool fills_tile;
    uint64_t tile; /* A generic address. */
    uint32_t tile_origin, rows_origin;
    unsigned span; /* Of the swizzle; BULK_UNIT for none. */
    unsigned item_size;
    struct op_reducer reducer;
    const struct mbarrier *barrier;
    const struct exec_object *whole; /* Set by bulk_open_tile() if that holds all of the tile. */
};

void bulk_open_tile(struct bulk_copy *copy, uint64_t size);
/* `at` counts from the tile's start, before the swizzle, and is a multiple of BULK_UNIT. */
void bulk_move_row(const struct bulk_copy *copy, uint64_t at, uint64_t address, uint32_t size);
/* The tile's bytes from `at` to the end of their unit, which now count as written. Null if they
 * are nowhere. */
uint8_t *bulk_claim_unit(const struct bulk_copy *copy, uint64_t at);
/* Puts the bytes at an address of shared memory. */
void bulk_store_values(struct bulk_copy *copy, const void *values, unsigned size);

/* ---- bulk_copy.c ---- */

bool bulk_copy_run(struct block *block, const struct op *op);

/* ---- tensor_copy.c ---- */

/* False, having raised a fault, unless the thread's map and coordinates are fit for the op. */
bool tensor_copy_prepare(struct bulk_copy *copy, struct tensor_map *map);
void tensor_copy_move(struct bulk_copy *copy, const struct tensor_map *map);
bool tensor_map_update_run(struct block *block, const struct op *op);

/* ---- product.c ---- */

struct taint;
bool product_run(struct block *block, const struct op *op);
/* Gives the taint to the sums that the access's unit of this index goes into. The taint's `bits`
 * have one for each byte of the unit. */
void product_taint_sums(struct block *block, const struct async_access *access, unsigned index,
                        const struct taint *taint);
