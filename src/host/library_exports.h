/* Replacing the functions that a loaded library exports. Its code stays as it is: its table of
 * symbols is changed, so dlsym and the loader give the replacements from then on. Call these from a
 * constructor, where the loader is changing nothing. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Gives the replacement, or null. The name lasts as long as the library is loaded. */
typedef void *export_chooser(const char *name, void *original, void *data);

/* Does nothing to a library that has a replacement already. Calls that the loader has bound to the
 * originals are rebound. */
void library_exports_replace(const struct dl_phdr_info *library, export_chooser *choose,
                             void *data);
