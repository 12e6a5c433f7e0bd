/* What a run checked, and what it did not. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

#include <stdbool.h>

/* Work that was not checked: a kernel, or whatever a check gave up on. */
struct coverage_gap {
    const char *name; /* The kernel's or the check's. */
    const char *reason;
    uint64_t count;
    uint64_t taken; /* The count when a client last took the news. */
    size_t index;   /* In its list. */
};

/* Each pair of a name and a reason once, in order of arrival. Zeroed, it is empty. */
struct coverage_gaps {
    struct arena arena;
    VECTOR(struct coverage_gap *) list;
    struct name_map by_text;
};

struct report_coverage {
    unsigned checks;
    uint64_t calls, launches, checked, replayed;
    struct coverage_gaps unchecked; /* Kernels. */
    struct coverage_gaps gave_up;
};

/* The name and the reason may be null. */
struct coverage_gap *coverage_add_gap(struct coverage_gaps *gaps, const char *name,
                                      const char *reason, uint64_t count);
void coverage_free(struct report_coverage *coverage);
