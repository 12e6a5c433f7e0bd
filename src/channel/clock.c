/* Apart from channel.c, so that the command can tell the time and not look for a collector. */
#include "channel/channel.h"

#include <time.h>

uint64_t channel_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
