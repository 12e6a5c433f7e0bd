/* The object that a fault is about, in the user's terms. A name is given only where it is sure. */
#pragma once

#include "ledger/launch.h"

struct subject {
    const char *name; /* The user's, or else a phrase: "argument 2", "a shared array". */
    bool named;       /* It is the user's, so it can be indexed. */
    enum ptx_space space;
    uint64_t base, size; /* The bytes that may be touched. */
    uint64_t data;       /* The address of element 0. */
    uint32_t item_size;  /* 0 if it has no elements that we know of. */
    const char *type;    /* Of an element, or null. */
    uint32_t rank;
    const int64_t *shape, *strides; /* Null if unknown. */
    bool has_axes;                  /* The kernel indexes it by axis, and not as a flat pointer. */
    bool is_flattened;              /* It has axes, of unknown extents. */
    bool is_scalar;
    bool spelled_in_c;                   /* Its axes are indexed as [1][2]. */
    struct site_frame declared;          /* A variable's line, or 0. */
    const struct parameter *parameter;   /* Or null. */
    const struct allocation *allocation; /* Or null. */
};

/* All of these keep their strings in the finding's arena. */
struct subject subject_of(struct finding *finding, const struct launch *launch,
                          const struct fault *fault);
/* The flat index of the element that holds an address, which may lie outside. Needs `item_size`. */
int64_t subject_index(const struct subject *subject, uint64_t address);
/* "table[3, 2]", "element 5 of argument 2", "byte 40 of state" */
const char *subject_element(struct finding *finding, const struct subject *subject,
                            uint64_t address);
/* How many elements there are from element 0 on; 0 without an `item_size`. */
uint64_t subject_length(const struct subject *subject);
/* For a second mention: its name, or "it". */
const char *subject_again(const struct subject *subject);
/* "1001 elements", "shape (40, 3)", "48 bytes" */
const char *subject_extent(struct finding *finding, const struct subject *subject);
/* "x is int64, shape (1001,), allocated at FILE:LINE". Adds the place. */
const char *subject_description(struct finding *finding, const struct subject *subject);
