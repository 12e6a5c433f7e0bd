#define TILE_PRODUCT tile_product_avx2
#define VECTOR_LANES 8
#define REPEAT(quad) _mm256_broadcast_ps(&(quad))
#include "exec/ops/warp/tile_product.inc"
