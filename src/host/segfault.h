/* Seeing segmentation faults first, while the program's own handler goes on working as if it were
 * the only one, whenever it is installed. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum host_access { HOST_TOUCHES, HOST_READS, HOST_WRITES };

/* "touches", "reads" or "writes" */
const char *host_access_verb(enum host_access access);

struct segfault {
    uintptr_t address, instruction;
    enum host_access access;
};

/* Both run in the signal handler of the faulting thread. `is_ours` may be on a small stack, and
 * must not allocate. If `examine` gives true the access is tried again, and otherwise the fault
 * goes on to the next watcher, and in the end to the program. */
struct segfault_watcher {
    bool (*is_ours)(const struct segfault *fault);
    bool (*examine)(const struct segfault *fault);
};

/* In the order that they are asked. */
enum segfault_role { SEGFAULT_WATCHES_PAGES, SEGFAULT_EXPLAINS, SEGFAULT_ROLE_COUNT };

/* The watcher must last for ever. Calls must not overlap. */
void segfault_watch(enum segfault_role role, const struct segfault_watcher *watcher);

/* False where a handler has taken the place of ours, as one can by a raw system call. */
bool segfault_is_watched(void);

/* sigaction for SIGSEGV, as the program sees it. False, with nothing done, before any watcher. */
bool segfault_exchange_action(const struct sigaction *action, struct sigaction *old);
