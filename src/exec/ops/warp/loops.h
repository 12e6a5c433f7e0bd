/* The loops of matrix and texture instructions, compiled once for each instruction set. */
#pragma once

#include "exec/ops/warp/product.h"
#include "exec/ops/warp/sampling.h"
#include "exec/ops/warp/tile_product.h"

struct warp_loops {
    lane_product *lane_product;
    tile_product *tile_product;
    texture_sampler *sample_texture;
};

extern const struct warp_loops warp_loops_baseline, warp_loops_avx2, warp_loops_avx512;

static inline const struct warp_loops *warp_loops_for(enum ops_isa isa) {
    return isa == OPS_AVX512 ? &warp_loops_avx512
           : isa == OPS_AVX2 ? &warp_loops_avx2
                             : &warp_loops_baseline;
}
