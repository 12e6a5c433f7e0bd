/* The user's lines behind the lines of code that torch.compile has written. Thread-safe. */
#pragma once

#include "base/finding.h"

/* A generated line does the work of this one of the user's. With a `limit`, that one indexes an
 * axis of that size; with 0, it is the line to show for all the work. */
void compiled_lines_add(const char *generated_file, uint32_t generated_line,
                        const struct site_frame *own, int64_t limit);
/* The line to show, or null. Needs LOCK_SITES. */
const struct site_frame *compiled_lines_find(const struct site_frame *frame);
/* For the site's first generated line: the different lines that index an axis of this size, or else
 * all that index. Returns how many it stored. */
size_t compiled_lines_indexing(const struct site *site, int64_t limit, struct site_frame *lines,
                               size_t most);
