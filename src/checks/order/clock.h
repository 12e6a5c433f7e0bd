/* Vector clocks: for each slot, the latest tick that comes before some point. Null is all zeros.
 * Clocks share their unchanged parts, so copying one is free, and a join costs only what differs.
 * Not thread-safe. */
#pragma once

#include <stdint.h>

struct clock;

uint64_t clock_get(const struct clock *clock, uint32_t slot);
/* These raise the caller's clock, and leave others that share parts of it as they are. */
void clock_raise(struct clock **clock, uint32_t slot, uint64_t tick);
void clock_join(struct clock **clock, struct clock *other);
/* Leaves it all zeros. */
void clock_free(struct clock **clock);
