/* Replacing a file in one step, while other processes may be replacing it too. */
#pragma once

#include "base/text.h"

#include <sys/stat.h>

/* Fills `content` for a file that now has the status `old`, which is null if there is no file. No
 * other cuwhy replaces the file meanwhile. Returns null, or why the file must stay as it is. */
typedef const char *replace_composer(void *context, const struct stat *old, struct text *content);

/* Follows links. A device, a pipe or one of this process's descriptors is written in place. Returns
 * null and fills `written`, or returns why it could not. */
const char *replace_file(const char *path, replace_composer *compose, void *context,
                         struct stat *written);

/* Whether it is a device, a pipe or one of this process's descriptors. */
bool replace_is_stream(const char *path);
/* Whether writing is likely to work, to refuse before a long run and not after. Sets errno. */
bool replace_is_possible(const char *path);
/* Whether two paths lead to one file, which need not exist yet. */
bool replace_is_same_file(const char *first, const char *second);
