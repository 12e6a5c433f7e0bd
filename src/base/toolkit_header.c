#include "base/toolkit_header.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool path_is_toolkit_header(const char *path) {
    for (const char *at = path; (at = strstr(at, "/include/")); at++) {
        char marker[PATH_MAX];
        snprintf(marker, sizeof marker, "%.*s/include/cuda_runtime_api.h", (int)(at - path), path);
        if (access(marker, F_OK) == 0)
            return true;
    }
    return false;
}
