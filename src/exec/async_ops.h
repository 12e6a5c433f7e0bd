/* What lowering has decoded of bulk copies and of a warpgroup's products. */
#pragma once

#include "exec/ops/warp/tile_product.h"
#include "exec/program.h"
#include "exec/tensor_map.h"

/* The sources of an OP_BULK_COPY. The first three are addresses; a tensor's is that of its map. */
enum {
    BULK_TO,
    BULK_FROM,
    BULK_BARRIER,
    BULK_SIZE,
    BULK_BLOCKS, /* A bit for each rank that a multicast goes to. */
    BULK_REST,   /* A tensor's coordinates, or the values to store. */
};

struct op_bulk {
    enum { BULK_OF_BYTES, BULK_OF_TENSOR, BULK_OF_VALUES } form;
    bool to_global, from_global, multicasts;
    uint8_t item_size; /* Of a value, or of what a reduction of bytes combines. */
    int64_t offsets[BULK_SIZE];
    const char *reduction; /* Such as "add", or null. */
    /* By a tensor's type, and else only the first. Null for a type that lacks the reduction. */
    struct op_reducer {
        ops_scalar update;
        uint32_t mode;
    } reducers[TENSOR_TYPE_COUNT];
};

/* The sources of an OP_TILE_PRODUCT. Its results are the sums again. */
enum {
    PRODUCT_B,
    PRODUCT_KEEPS_SUMS,
    PRODUCT_A, /* A descriptor, or four registers. The sums follow. */
};

struct op_product {
    struct tile_form tile;
    bool a_in_registers;
    const uint32_t *followed; /* The number of each sum among the followed registers, or null. */
};
