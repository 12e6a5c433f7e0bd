#define TILE_PRODUCT tile_product_baseline
#define VECTOR_LANES 4
#define REPEAT(quad) (quad)
#include "exec/ops/warp/tile_product.inc"
