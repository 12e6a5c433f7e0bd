/* Programs make the same launches again and again. One that has been seen twice is kept, and stands
 * for the next if nothing that it rests on has changed: its kernel, site, context, dimensions,
 * arguments and note, and the memory that it may reach. These functions are thread-safe. */
#pragma once

#include "ledger/launch.h"

/* A place for a launch, which is the calling thread's alone until launch_keep(). */
struct launch_shelf;

/* The kept launch, with `is_repeat`, or null. Sets `*shelf`, to null if the request is not worth
 * keeping. */
struct launch *launch_recall(const struct launch_request *request, const struct kernel *kernel,
                             const struct context *context, const struct site *site,
                             struct launch_note note, struct launch_shelf **shelf);
/* Takes over the reference to a launch that has been made. Drops it unless it is still valid and
 * there is a shelf. */
void launch_keep(struct launch *launch, struct launch_shelf *shelf);
