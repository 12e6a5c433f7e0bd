/* Which parts of an array in device memory have been written, and how a finding shows that. */
#pragma once

#include "checks/outputs/recent.h"

enum { HOLE_MOST_AXES = 4 };

/* Rows of bytes. Offsets into them leave out what lies between the rows. */
struct hole_rows {
    uint64_t address, width, count, pitch;
};

/* The elements from `first` to before `end` along each axis. */
struct hole_box {
    uint32_t rank;
    uint64_t shape[HOLE_MOST_AXES], first[HOLE_MOST_AXES], end[HOLE_MOST_AXES];
    bool is_full; /* All of them are written. No others ever are. */
};

struct hole_run {
    uint64_t start, end;
};

struct hole {
    struct hole_rows rows;
    uint64_t size, written; /* In bytes. */
    uint64_t first_gap;
    VECTOR(struct hole_run) runs; /* Of written bytes, in order. */

    /* These come from hole_identify(). */
    struct array_user writer; /* Its launch is null if there is none. */
    const char *name;
    bool is_named;
    uint32_t item_size; /* 1 if the elements are not known, or are written in part. */
    struct hole_box box;
};

static inline struct hole_rows hole_row(uint64_t address, uint64_t size) {
    return (struct hole_rows){address, size, 1, size};
}

/* Whether `init` is checked, and the back end knows which bytes here are written. */
bool hole_is_tracked(uint64_t address);
/* The offset of the first unwritten byte, or UINT64_MAX. */
uint64_t hole_find_gap(struct hole_rows rows);
/* False if the bytes are too scattered to list. Free the hole in either case. */
bool hole_measure(struct hole *hole, struct hole_rows rows);
/* Finds the writer, other than `reader`, and from it the array's name, type and shape. */
void hole_identify(struct hole *hole, struct finding *finding, const struct launch *reader);
void hole_free(struct hole *hole);

/* The box around the written elements, if the array had this shape. */
struct hole_box hole_box_in(const struct hole *hole, const uint64_t *shape, uint32_t rank);
/* "rows", "columns", "elements", "indices of axis 2" */
const char *hole_axis_name(struct finding *finding, const struct hole_box *box, uint32_t axis);
/* "2048 of the 3072 elements of image", of the unwritten ones. */
const char *hole_amount(struct finding *finding, const struct hole *hole);
/* Adds the note that says which are written, and the picture. */
void hole_show(struct finding *finding, const struct hole *hole);

/* ---- extents.c ---- */

/* Whether the writer's test of an index against a limit shows that it means to write up to there.
 */
bool extents_test_is_of_whole(const struct array_user *writer, const struct ptx_instruction *test);

/* ---- short_grid.c ---- */

/* If the writer's grid ended just where the written part does, and its kernel was told of more,
 * gives the hole its shape, adds the notes and the fix, and returns true. */
bool short_grid_explain(struct finding *finding, struct hole *hole);
/* The writer's test of a thread's index that best accounts for the hole, or null. */
const struct ptx_instruction *short_grid_find_guard(const struct hole *hole);

/* For a finding about a use of the unwritten part of these bytes, of which `written` were written
 * then: adds the picture, and the cause if that is a short grid, and says whether it is. `reader`
 * may be null. */
bool hole_explain_use(struct finding *finding, uint64_t address, uint64_t size, uint64_t written,
                      const struct launch *reader);
