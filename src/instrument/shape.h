/* A launch's shape: the row of numbers that decides which checks it needs. The shape of a family of
 * launches has PTX_UNKNOWN_NUMBER where they differ. */
#pragma once

#include "base/vector.h"
#include "instrument/launch.h"

enum check_need {
    NEED_BOUNDS = 1 << 0, /* For a point that is no access: that it can be reached. */
    NEED_ALIGNMENT = 1 << 1,
};

struct shape_scalar {
    uint32_t offset, size;
};

/* What a kernel's shapes hold. Offsets are in the argument buffer. */
struct shape_layout {
    const struct check_plan *plan;
    size_t length;
    VECTOR(uint32_t) pointers, maps;
    VECTOR(struct shape_scalar) scalars;
    uint32_t *object_places; /* By object: where an argument's numbers are, or 0. */
    uint32_t *scalar_places; /* By value, likewise. */
    bool has_only_dynamic_shared;
};

void shape_layout_make(struct shape_layout *layout, const struct check_plan *plan);
void shape_layout_free(struct shape_layout *layout);
/* Which of the layout's pointers the point's object is, or -1. */
int shape_pointer_of(const struct shape_layout *layout, const struct check_point *point);

void shape_describe(const struct shape_layout *layout, const struct check_launch *launch,
                    int64_t *shape);
/* Borrows the shape. */
struct ptx_facts shape_facts(const struct shape_layout *layout, const int64_t *shape,
                             struct arena *arena);

/* Where a point reaches. Its offset is empty if it does not run. */
struct check_reach {
    struct interval offset, size;
};

/* For a visitor of the range analysis: the offset and then the size. */
void shape_ask_ranges(const struct check_plan *plan, const struct check_point *point,
                      enum range_effort effort, struct range ranges[2]);
/* The size that it has in this shape, which for a tile is its map's. */
struct interval shape_size_of(const struct shape_layout *layout, const int64_t *shape,
                              const struct check_point *point, struct interval size);
/* Whether the analysis can place it in an object. */
static inline bool shape_has_object(const struct check_point *point) {
    return point->object && point->object != PTX_VARYING_OBJECT;
}

/* What the point needs, if nothing is known of where it reaches. */
uint8_t shape_most_needed(const struct check_point *point);
uint8_t shape_needs(const struct shape_layout *layout, const int64_t *shape,
                    const struct check_point *point, struct check_reach reach);
