/* The conditions of cuStreamWaitValue32 and its like. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* `size` is 4 or 8. */
static inline bool wait_value_is_met(unsigned flags, unsigned size, uint64_t wanted,
                                     uint64_t seen) {
    bool narrow = size == sizeof(uint32_t);
    switch (flags & ~CU_STREAM_WAIT_VALUE_FLUSH) {
    case CU_STREAM_WAIT_VALUE_EQ:
        return seen == wanted;
    case CU_STREAM_WAIT_VALUE_AND:
        return seen & wanted;
    case CU_STREAM_WAIT_VALUE_NOR:
        return (seen | wanted) != (narrow ? UINT32_MAX : UINT64_MAX);
    default:
        return narrow ? (int32_t)(seen - wanted) >= 0 : (int64_t)(seen - wanted) >= 0;
    }
}
