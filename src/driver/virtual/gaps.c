#include "driver/virtual/gaps.h"

#include "base/numbers.h"
#include "vgpu/vgpu.h"

bool gaps_may_lie_in(uint64_t start, uint64_t size) {
    return size && vgpu_find_written(start, start + size, false) < start + size;
}

void gaps_count(uint64_t start, uint64_t size, void *data) {
    struct gaps *gaps = data;
    gaps->total += size;
    for (uint64_t end = start + size; (start = vgpu_find_written(start, end, false)) < end;) {
        uint64_t gap_end = vgpu_find_written(start, end, true);
        gaps->first = gaps->bytes ? min_u64(gaps->first, start) : start;
        gaps->bytes += gap_end - start;
        start = gap_end;
    }
}
