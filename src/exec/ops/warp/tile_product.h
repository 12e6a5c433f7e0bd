/* wgmma's arithmetic: D = A * B + D for 64 rows, in the layout of a warpgroup's registers.
 *
 * Products are exact, and are added in order and rounded to nearest in f32. A tensor core adds them
 * all at once and cuts off, so the last bits may differ from a card's. */
#pragma once

#include "exec/ops/ops.h"

enum {
    TILE_LANES = 128,
    TILE_ROWS = 64,
    TILE_MOST_COLUMNS = 256,
    TILE_DEPTH_BYTES = 32, /* Of a row of A, and of a column of B. */
};

struct tile_factor {
    enum ptx_type type;
    /* Otherwise each row or column is whole. If so, each eight come an element of each at a time.
     */
    bool is_transposed;
};

struct tile_form {
    struct tile_factor a, b;
    enum ptx_type sum_type;
    unsigned columns;
    bool negates, saturates;
};

struct tile_workspace {
    _Alignas(64) uint8_t a[TILE_ROWS * TILE_DEPTH_BYTES], b[TILE_MOST_COLUMNS * TILE_DEPTH_BYTES];
    /* The rest is scratch. */
    float values[TILE_MOST_COLUMNS * TILE_DEPTH_BYTES];
    float rows[2][TILE_DEPTH_BYTES][TILE_LANES]; /* Each lane's two rows of A. */
    float sums[4][TILE_LANES];
};

/* `sums` has each register's 128 lanes, aligned to 64 bytes. */
typedef void tile_product(const struct tile_form *form, struct tile_workspace *workspace,
                          uint32_t *const *sums, bool keeps_sums);

/* Of each eight columns a lane has four sums: two neighbours, in each of two rows. */
static inline unsigned tile_row(unsigned lane, unsigned part) {
    return lane / 32 * 16 + lane % 32 / 4 + part / 2 * 8;
}

static inline unsigned tile_column(unsigned lane, unsigned part) {
    return lane % 4 * 2 + part % 2;
}
