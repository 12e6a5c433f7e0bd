/* Which of a kernel's checks a shape needs, by range analysis with the shape's own numbers. */
#pragma once

#include "instrument/shape.h"

/* Bytes that the launch surely touches, from the pointer at `argument` in its buffer. They may lie
 * outside its object, since one proof may serve objects of any size. */
struct check_touch {
    uint32_t argument, size;
    int64_t offset;
    bool written;
};

enum { CHECK_MAX_TOUCHES = 48 };

struct check_proof {
    uint8_t *needs;      /* By point. */
    uint32_t need_count; /* The points that have any. */
    /* A sample, from a few threads. It leaves out what synchronisation through memory may order. */
    const struct check_touch *touches;
    uint32_t touch_count;
    /* By the layout's pointers: whether it is used as an array's start, and so is not one's end. */
    bool *is_start;
};

struct check_proof *proof_make(const struct shape_layout *layout, const int64_t *shape,
                               struct arena *arena);
