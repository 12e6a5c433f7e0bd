/* How a warp's registers hold a matrix. PTX documents this for mma. For wmma it does not, and the
 * layouts are those recorded on sm_90, where wmma is made of m16n8 tiles. */
#pragma once

#include "exec/ops/warp/warp.h"

enum { FRAGMENT_MAX_CELLS = 16 * 256 };

struct matrix_shape {
    unsigned m, n, k;
};

/* In m8n32, a card swaps A and B and computes the transposed product. */
static inline bool matrix_shape_is_swapped(struct matrix_shape shape) {
    return shape.n == 32;
}

enum fragment_role { FRAGMENT_A, FRAGMENT_B, FRAGMENT_SUM };

/* B is held transposed, so that k runs along the rows of both A and B. */
struct fragment {
    enum ptx_type type, register_type;
    unsigned rows, columns;
    unsigned bits, per_register; /* Of elements. */
    unsigned registers;          /* Any more that an instruction has are copies of these. */
    const uint16_t *cells;       /* row * columns + column, by element and then lane. */
};

/* Each is false for what no card has. */
bool matrix_shape_read(const struct ptx_mnemonic *mnemonic, struct matrix_shape *shape);
bool fragment_make(struct arena *arena, struct matrix_shape shape, enum fragment_role role,
                   enum ptx_type type, struct fragment *fragment);

/* A matrix is an array of each cell's bits, by rows. */
void fragment_gather(const struct fragment *fragment, const uint64_t (*registers)[WARP_LANES],
                     uint64_t *matrix);
void fragment_scatter(const struct fragment *fragment, const uint64_t *matrix,
                      uint64_t (*registers)[WARP_LANES]);
