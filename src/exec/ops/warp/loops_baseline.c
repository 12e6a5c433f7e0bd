#define WARP_LOOPS warp_loops_baseline
#include "exec/ops/warp/loops.inc"
