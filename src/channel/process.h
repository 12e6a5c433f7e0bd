/* What /proc says of another process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_status {
    pid_t parent;
    uid_t owner;
    uint64_t start; /* With the id, it tells a process from a later one. */
    uint64_t ticks; /* Of CPU time. */
    bool is_busy;   /* It runs, or waits for a core or a disk. */
    char name[16];
};

/* False if the process has ended, or is hidden. */
bool process_read(pid_t process, struct process_status *status);
