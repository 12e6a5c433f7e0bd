/* Defines WARP_LOOPS, for the instruction set that the including file is built for. */
#include "exec/ops/warp/loops.h"

#include "exec/ops/warp/lane_product.inc"
#include "exec/ops/warp/sampling.inc"
#include "exec/ops/warp/tile_product.inc"

const struct warp_loops WARP_LOOPS = {multiply_lanes, multiply_tile, sample_texture};
