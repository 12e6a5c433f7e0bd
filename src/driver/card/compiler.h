/* Compiles PTX with the driver's compiler, through a cache on disk that any number of processes may
 * share: $XDG_CACHE_HOME/cuwhy/kernels, or ~/.cache/cuwhy/kernels. */
#pragma once

#include "api/backend.h"
#include "base/text.h"

enum compile_effort { COMPILE_IF_NEEDED, COMPILE_FROM_CACHE };

struct context;

/* In the current context, without waiting for its kernels. Puts the machine code in `image`. On
 * failure, adds the compiler's first complaint to `log`. Gives CUDA_ERROR_NOT_FOUND for what the
 * cache lacks, if only that was asked. */
CUresult compiler_compile(const char *ptx, size_t length, unsigned capability,
                          enum compile_effort effort, struct text *image, struct text *log);
/* The newest PTX that the driver takes, 8.5 as 85; 0 if it is newer than any that we know of. */
unsigned compiler_ptx_version(void);
/* Compiles and loads a kernel of cuwhy's own, in the context, which is current. Null on failure. */
CUfunction compiler_load_own(const struct context *context, const char *ptx, const char *name);
