/* What is known of PyTorch's caching allocator, besides its blocks. */
#pragma once

#include "base/finding.h"

/* Has Python's main thread begin to record every block. Calls the loader. */
void allocator_follow_soon(void);
/* Whether it is attached, and the innermost frame is its own. */
bool allocator_made_call(const struct site *site);
/* Of the last request that it refused to this thread. */
uint64_t allocator_refused_size(void);
