/* An origin is a kernel, as launched from one line. Its first launches are *young*, and are watched
 * more closely than the rest. */
#pragma once

#include "host/callers.h"
#include "ledger/launch.h"

/* It lasts for ever. */
struct launch_origin {
    uint32_t launch_count;
    const struct callers *_Atomic callers;
};

/* Counts the launch, and fills in its `origin` and `is_young`. Needs LOCK_LAUNCH_LOG. */
void origins_find(struct launch_mark *mark);
/* For a young launch, with no lock: keeps the stack that may later name its operator. */
void origins_note_callers(const struct launch_mark *mark);
