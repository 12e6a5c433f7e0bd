/* Whether the function whose stack frame held an address is still running. These walk the calling
 * thread's stack, so the caller holds no lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One call of a function: where its frame ends, and where it returns to. */
struct activation {
    uintptr_t top, return_address;
};

/* False unless the address is in a frame of the calling thread's. */
bool activation_holding(uintptr_t address, struct activation *found);
/* For the same thread. False if it is still running, or the stack cannot be walked that far. */
bool activation_has_returned(struct activation activation);
