/* The processes that a program leaves running, and how long to wait for them. Helpers such as
 * multiprocessing's resource tracker end by themselves soon after it. Any other may yet use CUDA.
 */
#pragma once

#include "base/vector.h"
#include "channel/process.h"

struct leftover {
    pid_t id;
    struct process_status status;
};

typedef VECTOR(struct leftover) leftover_vector;

/* Zeroed, it knows only of those that are noted. */
struct leftovers {
    leftover_vector running;           /* As last seen. */
    struct leftover first;             /* Nothing that started before it belongs to the run. */
    bool adopts;                       /* The run's orphans become children of this process. */
    const char *mapped_file;           /* Otherwise, the run's processes are those that map this. */
    bool has_hidden;                   /* One is running that /proc does not show. */
    uint64_t began, last_look, waited; /* Nanoseconds. */
};

/* For the program's parent, before it starts the program. `last_child` is the last of its other
 * children. */
void leftovers_adopt(struct leftovers *leftovers, pid_t last_child);
/* For a collector that is no ancestor of `owner`. `path` may be the end of one, and must outlive
 * the leftovers. */
void leftovers_follow_mapping(struct leftovers *leftovers, pid_t owner, const char *path);
/* Adds a process that has used CUDA, however it was started. */
void leftovers_note(struct leftovers *leftovers, pid_t id);

/* Called often once the program has ended, until it returns false. `running` and `has_hidden` then
 * say what is left. */
bool leftovers_deserve_waiting(struct leftovers *leftovers);
void leftovers_free(struct leftovers *leftovers);
