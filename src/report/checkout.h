/* Names for a source file that stay the same in another checkout of its project. Every path is
 * taken from the current folder. */
#pragma once

#include "base/arena.h"

/* From the root, with no "." or ".." part. */
const char *checkout_absolute_path(struct arena *arena, const char *path);
/* From the current folder, with as many ".." as it takes. */
const char *checkout_relative_path(struct arena *arena, const char *path);
/* The relative one for a file that seems to be part of the project, and else the absolute one. */
const char *checkout_portable_path(struct arena *arena, const char *path);
