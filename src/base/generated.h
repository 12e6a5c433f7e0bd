#pragma once

#include <stdbool.h>

/* Whether a path names Python that torch.compile wrote, and not the user. */
bool path_is_generated(const char *path);
