#define TILE_PRODUCT tile_product_avx512
#define VECTOR_LANES 16
#define REPEAT(quad) _mm512_broadcast_f32x4(quad)
#include "exec/ops/warp/tile_product.inc"
