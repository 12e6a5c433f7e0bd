#define WARP_LOOPS warp_loops_avx512
#include "exec/ops/warp/loops.inc"
