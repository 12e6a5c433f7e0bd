/* cuwhy's folders in $XDG_CACHE_HOME/cuwhy, or ~/.cache/cuwhy, which processes share. */
#pragma once

#include "base/text.h"

/* Beyond this, the entries of a folder that were used longest ago go. */
enum { CACHE_MOST_BYTES = 256 << 20 };

/* Copies of kernels' sources that are in no file of their own. */
#define CACHE_OF_SOURCES "sources"

/* Makes and opens a folder, and gives its path with a final slash unless `path` is null. Code is
 * loaded from it, so it must be the user's own. -1 if there is none. */
int cache_open(const char *name, struct text *path);
/* Replaces the entry all at once. */
bool cache_store(int folder, const char *name, const void *bytes, size_t size);
