/* The virtual GPU's empty copies of NVIDIA's libraries, which let a program start where those are
 * not installed. The search path comes before a program's RUNPATH and the loader's cache, so one is
 * put there only if the loader would find no other: an installed copy may export more. */
#pragma once

#include "base/arena.h"

/* The folders to search, each after a colon. `folder` has one below it for each library, named as
 * the library is. `program` is the command's first word, or null. */
const char *placeholders_search_path(struct arena *arena, const char *folder, const char *program);
