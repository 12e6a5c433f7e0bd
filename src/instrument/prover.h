/* Decides which of a kernel's checks a launch needs, by range analysis with the launch's own
 * numbers. Launches that look alike share the answer. Not thread-safe. */
#pragma once

#include "instrument/launch.h"

enum check_need {
    NEED_BOUNDS = 1 << 0, /* For a point that is no access: that it can be reached. */
    NEED_ALIGNMENT = 1 << 1,
};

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
    /* By the prover's pointers: whether it is used as an array's start, and so is not one's end. */
    bool *is_start;
};

struct check_prover;

struct check_prover *check_prover_create(const struct check_plan *plan);
void check_prover_free(struct check_prover *prover);
/* The result lasts as long as the prover. */
const struct check_proof *check_prove(struct check_prover *prover,
                                      const struct check_launch *launch);
/* For every launch at once. */
const struct check_proof *check_prove_any(struct check_prover *prover);

/* The offsets in the argument buffer of the pointers that accesses go through. */
const uint32_t *check_prover_pointers(const struct check_prover *prover, size_t *count);
/* The same for the tensor maps that copies use. */
const uint32_t *check_prover_maps(const struct check_prover *prover, size_t *count);
