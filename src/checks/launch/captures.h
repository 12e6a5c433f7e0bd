/* A launch that a thread makes while it captures a graph, and that goes to another stream. It runs
 * once, at once, and is no part of the graph. That may be meant, so it takes an empty graph, or the
 * default stream and the graph's own arrays, to make it more than a hint. */
#pragma once

#include "ledger/launch.h"
#include "ledger/library_work.h"

/* These follow the calling thread's calls, once they have succeeded. `graph` may be null. */
void captures_begin(struct call *call);
void captures_note_launch(struct launch *launch, CUstream stream, bool is_captured);
/* On the virtual GPU, where a library launches nothing. */
void captures_note_library(struct library_work *library, bool is_captured);
void captures_end(CUgraph graph);
