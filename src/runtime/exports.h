/* Runtime functions by their exported names. */
#pragma once

#include "ledger/adapter.h"

typedef void runtime_function(void);

/* The function that a name means in libcudart.so.12 or .13, or null if it is not the runtime's. */
CUWHY_EXPORT runtime_function *cuwhy_runtime_find(const char *name, int major_version);

/* Null unless CUDA 12 gives the name a meaning that CUDA 13 does not. */
runtime_function *runtime_find_in_version_12(const char *name);
/* The whole of a call that the virtual GPU lacks. */
int runtime_missing_call(const char *name);
