/* Running other programs, and looking through folders. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

struct tool_result {
    int status;   /* As a shell gives it. */
    char *output; /* Both streams, in the arena; never null. */
};

enum { TOOL_TIMED_OUT = 124 };

/* For a child process: keeps the driver and NVRTC from making a cache in the user's home. */
void tool_disable_cuda_cache(void);
/* `arguments` ends with a null. The tool and its children are ended at the time limit. */
struct tool_result tool_run(struct arena *arena, const char *const *arguments, unsigned seconds);
/* On PATH, or null. */
const char *tool_find(struct arena *arena, const char *name);

/* Visits the regular files in and below a path, in order of name, down to `depth` folders. Links to
 * folders are not followed below the first. */
void folder_visit(const char *path, unsigned depth, void (*visit)(void *data, const char *path),
                  void *data);
