#define WARP_LOOPS warp_loops_avx2
#include "exec/ops/warp/loops.inc"
