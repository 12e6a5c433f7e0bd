/* Compiles PTX with the driver's compiler, through a cache on disk that any number of processes may
 * share: $XDG_CACHE_HOME/cuwhy/kernels, or ~/.cache/cuwhy/kernels. */
#pragma once

#include "api/backend.h"
#include "base/text.h"

/* In the current context, without waiting for its kernels. Puts the machine code in `image`. On
 * failure, adds the compiler's first complaint to `log`. */
CUresult compiler_compile(const char *ptx, size_t length, unsigned capability, struct text *image,
                          struct text *log);
/* The newest PTX that the driver takes, 8.5 as 85; 0 if it is newer than any that we know of. */
unsigned compiler_ptx_version(void);
