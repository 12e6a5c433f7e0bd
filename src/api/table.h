/* The driver API as a table. The generator derives api_entries.def from the installed cuda.h, with
 * a row for each exported symbol, and everything else here derives from that.
 *
 * Names are the exported ones (cuMemAlloc_v2): cuda.h's renaming macros are off. */
#pragma once

#include "api/extras.h"
#include "api/parameter.h"

#include <stdbool.h>
#include <stdint.h>

enum api_id {
#define API_ENTRY(symbol, ...) API_##symbol,
#include "api_entries.def"
#undef API_ENTRY
    API_COUNT
};

struct api_entry {
    const char *symbol;  /* "cuMemcpyHtoD_v2_ptds" */
    const char *name;    /* "cuMemcpyHtoD" */
    enum api_id handled; /* The symbol without its per-thread suffix. */
    int version;         /* From which cuGetProcAddress gives this symbol for `name`. */
    bool per_thread;     /* Stream 0 means the thread's own stream. */
    uint8_t parameter_count;
    const struct api_parameter *parameters;
};

extern const struct api_entry api_entries[API_COUNT];
