/* Seeing segmentation faults first, while the program's own handler goes on working as if it were
 * the only one, whenever it is installed. This is the part that depends on Linux and x86-64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct segfault {
    uintptr_t address, instruction;
    enum segfault_access { SEGFAULT_UNKNOWN, SEGFAULT_READ, SEGFAULT_WRITE } access;
};

/* Both run in the signal handler of the faulting thread. `is_ours` may be on a small stack, and
 * must not allocate. If `examine` gives true the access is tried again, and
 * otherwise the fault goes on to the program. */
struct segfault_watcher {
    bool (*is_ours)(const struct segfault *fault);
    bool (*examine)(const struct segfault *fault);
};

/* Call once. The watcher must last for ever. */
void segfault_watch(const struct segfault_watcher *watcher);

/* False where a handler has taken the place of ours, as one can if libcuda was not preloaded. */
bool segfault_is_watched(void);

/* "reads", "writes" or "touches" */
const char *segfault_verb(const struct segfault *fault);
