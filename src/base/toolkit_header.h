#pragma once

#include <stdbool.h>

/* Whether a source file is a header that was installed beside the CUDA toolkit's, wherever that is:
 * in /usr/local/include, a conda environment or a cluster's module. */
bool path_is_toolkit_header(const char *path);
