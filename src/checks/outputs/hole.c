#include "checks/outputs/hole.h"

#include "base/numbers.h"
#include "base/settings.h"
#include "checks/kernel/subject.h"
#include "checks/wording/launches.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_RUNS = 1 << 20, MOST_CELLS_ACROSS = 64, MOST_CELLS_DOWN = 32 };

bool hole_is_tracked(uint64_t address) {
    if (!(settings_get()->checks & CHECK_INIT) || !backend->find_written)
        return false;
    const struct allocation *owner = allocation_or_block_at(address);
    return owner && !owner->freed_at && allocation_is_on_device(owner) &&
           !allocation_may_be_written_unseen(owner);
}

uint64_t hole_find_gap(struct hole_rows rows) {
    uint64_t last = rows.address + (rows.count - 1) * rows.pitch + rows.width;
    if (backend->find_written(rows.address, last, false) == last)
        return UINT64_MAX;
    for (uint64_t row = 0; row < rows.count; row++) {
        uint64_t start = rows.address + row * rows.pitch;
        uint64_t gap = backend->find_written(start, start + rows.width, false) - start;
        if (gap < rows.width)
            return row * rows.width + gap;
    }
    return UINT64_MAX;
}

static void add_run(struct hole *hole, uint64_t start, uint64_t end) {
    hole->written += end - start;
    if (hole->runs.count && VECTOR_LAST(&hole->runs).end == start)
        VECTOR_LAST(&hole->runs).end = end;
    else
        VECTOR_PUSH(&hole->runs, (struct hole_run){start, end});
}

bool hole_measure(struct hole *hole, struct hole_rows rows) {
    *hole = (struct hole){.rows = rows, .size = rows.width * rows.count, .item_size = 1};
    for (uint64_t row = 0; row < rows.count; row++) {
        uint64_t start = rows.address + row * rows.pitch, end = start + rows.width;
        for (uint64_t at = start; (at = backend->find_written(at, end, true)) < end;) {
            uint64_t gap = backend->find_written(at, end, false);
            add_run(hole, row * rows.width + at - start, row * rows.width + gap - start);
            at = max_u64(gap, at + 1);
            if (hole->runs.count > MOST_RUNS)
                return false;
        }
    }
    hole->first_gap = hole->runs.count && !hole->runs.items->start ? hole->runs.items->end : 0;
    return true;
}

void hole_free(struct hole *hole) {
    VECTOR_FREE(&hole->runs);
    recent_release(&hole->writer);
}

/* ---- Its shape ---- */

struct hole_box hole_box_in(const struct hole *hole, const uint64_t *shape, uint32_t rank) {
    struct hole_box box = {.rank = rank};
    uint64_t stride = hole->item_size, volume = hole->item_size;
    for (uint32_t axis = rank; axis--; stride *= shape[axis]) {
        uint64_t first = shape[axis], end = 0;
        for (size_t i = 0; i < hole->runs.count; i++) {
            uint64_t low = hole->runs.items[i].start / stride;
            uint64_t high = (hole->runs.items[i].end - 1) / stride;
            bool wraps = low / shape[axis] != high / shape[axis];
            first = min_u64(first, wraps ? 0 : low % shape[axis]);
            end = max_u64(end, wraps ? shape[axis] : high % shape[axis] + 1);
        }
        box.shape[axis] = shape[axis];
        box.first[axis] = min_u64(first, end);
        box.end[axis] = end;
        volume *= end - box.first[axis];
    }
    box.is_full = hole->written && volume == hole->written;
    return box;
}

static bool has_whole_items(const struct hole *hole, uint32_t size) {
    for (size_t i = 0; size && i < hole->runs.count; i++)
        if (hole->runs.items[i].start % size || hole->runs.items[i].end % size)
            return false;
    return size && hole->rows.width % size == 0;
}

static struct subject subject_of_writer(struct finding *finding, const struct array_user *writer) {
    const struct kernel_pointer *pointer = &writer->launch->pointers.items[writer->pointer];
    const struct ptx_mnemonic *store = writer->store->mnemonic;
    struct fault fault = {.kind = FAULT_UNINITIALIZED,
                          .access = {.function = writer->dependences.function,
                                     .instruction = writer->store,
                                     .kind = FAULT_WRITE,
                                     .address = pointer->base,
                                     .size = ptx_type_size(store->types[0]) * store->vector_size},
                          .object = {FAULT_ARGUMENT, PTX_GLOBAL, pointer->base, pointer->size,
                                     .pointer = writer->pointer}};
    return subject_of(finding, writer->launch, &fault);
}

/* The shape that the framework gave the array, if the hole's bytes are all of it, row by row. */
static uint32_t described_shape(const struct hole *hole, uint64_t shape[HOLE_MOST_AXES]) {
    const struct parameter *parameter = recent_parameter(&hole->writer);
    struct argument array =
        parameter ? launch_argument(hole->writer.launch, parameter) : (struct argument){0};
    if (!array.rank || array.rank > HOLE_MOST_AXES || !array.type ||
        array.type->size != hole->item_size || array.data != hole->rows.address ||
        !argument_is_contiguous(&array, 'C') ||
        argument_element_count(&array) * hole->item_size != hole->size)
        return 0;
    for (uint32_t axis = 0; axis < array.rank; axis++)
        shape[axis] = (uint64_t)array.shape[axis];
    return array.rank;
}

void hole_identify(struct hole *hole, struct finding *finding, const struct launch *reader) {
    uint64_t shape[HOLE_MOST_AXES];
    uint32_t rank = 0;
    if (recent_find_writer(hole->rows.address, reader, &hole->writer)) {
        struct subject subject = subject_of_writer(finding, &hole->writer);
        hole->name = subject.name;
        hole->is_named = subject.named && subject.data == hole->rows.address;
        hole->item_size = has_whole_items(hole, subject.item_size) ? subject.item_size : 1;
        rank = described_shape(hole, shape);
    }
    if (hole->rows.count > 1) {
        shape[0] = hole->rows.count;
        shape[1] = hole->rows.width / hole->item_size;
        rank = 2;
    } else if (!rank) {
        shape[rank++] = hole->size / hole->item_size;
    }
    hole->box = hole_box_in(hole, shape, rank);
}

/* ---- Its words ---- */

static const char *unit_of(const struct hole *hole) {
    return hole->item_size > 1 ? "element" : "byte";
}

const char *hole_axis_name(struct finding *finding, const struct hole_box *box, uint32_t axis) {
    if (box->rank > 2)
        return arena_format(&finding->arena, "indices of axis %u", axis);
    return box->rank == 1 ? "elements" : axis ? "columns" : "rows";
}

const char *hole_amount(struct finding *finding, const struct hole *hole) {
    uint64_t count = hole->size / hole->item_size;
    const char *part = hole->written ? arena_format(&finding->arena, "%" PRIu64 " of the",
                                                    count - hole->written / hole->item_size)
                       : count > 1   ? "all"
                                     : "the";
    return arena_format(&finding->arena, "%s %" PRIu64 " %s%s%s%s", part, count, unit_of(hole),
                        wording_plural(count), hole->name ? " of " : "",
                        hole->name ? hole->name : "");
}

static const char *element_at(struct finding *finding, const struct hole *hole, uint64_t offset) {
    const char *list = "";
    uint64_t index = offset / hole->item_size;
    for (uint32_t axis = hole->box.rank; axis--; index /= hole->box.shape[axis])
        list = arena_format(&finding->arena, "%" PRIu64 "%s%s", index % hole->box.shape[axis],
                            *list ? ", " : "", list);
    if (hole->is_named && hole->item_size > 1)
        return arena_format(&finding->arena, "%s[%s]", hole->name, list);
    return arena_format(&finding->arena, hole->box.rank > 1 ? "%s [%s]" : "%s %s", unit_of(hole),
                        list);
}

/* The distance between the runs, if all have one length and one distance; else 0. */
static uint64_t period_of(const struct hole *hole) {
    const struct hole_run *runs = hole->runs.items;
    uint64_t period = hole->runs.count > 2 ? runs[1].start - runs[0].start : 0;
    for (size_t i = 1; period && i < hole->runs.count; i++)
        if (runs[i].start - runs[i - 1].start != period || runs[i].end - runs[i - 1].end != period)
            return 0;
    return period;
}

static void note_box(struct finding *finding, const struct hole_box *box) {
    const char *list = "";
    int64_t shape[HOLE_MOST_AXES];
    for (uint32_t axis = 0; axis < box->rank; axis++) {
        shape[axis] = (int64_t)box->shape[axis];
        if (box->end[axis] - box->first[axis] < box->shape[axis])
            list = arena_format(&finding->arena, "%s%s%s %" PRIu64 " to %" PRIu64, list,
                                *list ? " and " : "", hole_axis_name(finding, box, axis),
                                box->first[axis], box->end[axis] - 1);
    }
    finding_note(finding, "of shape %s, only %s are written",
                 launches_tuple(finding, shape, box->rank), list);
}

static void note_shape(struct finding *finding, const struct hole *hole) {
    const struct hole_run *first = hole->runs.items, *last = &VECTOR_LAST(&hole->runs);
    size_t gaps = hole->runs.count - 1 + (first->start != 0) + (last->end != hole->size);
    if (hole->box.is_full && hole->box.rank > 1)
        note_box(finding, &hole->box);
    else if (hole->written == hole->item_size)
        finding_note(finding, "only %s is written", element_at(finding, hole, first->start));
    else if (first == last)
        finding_note(finding, "only %s to %s are written", element_at(finding, hole, first->start),
                     element_at(finding, hole, first->end - 1));
    else if (period_of(hole))
        finding_note(
            finding, "%" PRIu64 " of every %" PRIu64 " %ss %s written, from %s to %s",
            (first->end - first->start) / hole->item_size, period_of(hole) / hole->item_size,
            unit_of(hole), first->end - first->start == hole->item_size ? "is" : "are",
            element_at(finding, hole, first->start), element_at(finding, hole, last->end - 1));
    else
        finding_note(finding, "the unwritten ones lie in %zu gap%s, from %s on", gaps,
                     wording_plural(gaps), element_at(finding, hole, hole->first_gap));
}

/* ---- Its picture ---- */

struct hole_cells {
    uint64_t rows, columns, down, across;
    uint64_t written[MOST_CELLS_DOWN * MOST_CELLS_ACROSS];
};

/* The first of `count` members that belongs to a cell. */
static uint64_t start_of_cell(uint64_t cell, uint64_t cells, uint64_t count) {
    return divide_up(cell * count, cells);
}

static void count_run(struct hole_cells *cells, uint64_t at, uint64_t end) {
    while (at < end) {
        uint64_t row = at / cells->columns, column = at % cells->columns;
        uint64_t cell = column * cells->across / cells->columns;
        uint64_t count =
            min_u64(end - at, start_of_cell(cell + 1, cells->across, cells->columns) - column);
        cells->written[row * cells->down / cells->rows * cells->across + cell] += count;
        at += count;
    }
}

static void draw(struct finding *finding, const struct hole *hole) {
    struct hole_cells *cells = ARENA_NEW(&finding->arena, struct hole_cells);
    cells->columns = hole->box.shape[hole->box.rank - 1];
    cells->rows = hole->size / hole->item_size / cells->columns;
    cells->down = min_u64(cells->rows, MOST_CELLS_DOWN);
    cells->across = min_u64(cells->columns, MOST_CELLS_ACROSS);
    for (size_t i = 0; i < hole->runs.count; i++)
        count_run(cells, hole->runs.items[i].start / hole->item_size,
                  hole->runs.items[i].end / hole->item_size);
    char *letters = ARENA_ARRAY(&finding->arena, char, cells->down * cells->across + 1);
    for (uint64_t i = 0; i < cells->down * cells->across; i++) {
        uint64_t y = i / cells->across, x = i % cells->across;
        uint64_t members = (start_of_cell(y + 1, cells->down, cells->rows) -
                            start_of_cell(y, cells->down, cells->rows)) *
                           (start_of_cell(x + 1, cells->across, cells->columns) -
                            start_of_cell(x, cells->across, cells->columns));
        letters[i] = !cells->written[i]             ? FINDING_CELL_UNWRITTEN
                     : cells->written[i] == members ? FINDING_CELL_WRITTEN
                                                    : FINDING_CELL_MIXED;
    }
    finding->picture.array = hole->name;
    finding->picture.hole =
        (struct finding_hole){cells->rows, cells->columns, (uint32_t)cells->across, letters};
}

void hole_show(struct finding *finding, const struct hole *hole) {
    if (!hole->written)
        return;
    note_shape(finding, hole);
    draw(finding, hole);
}

bool hole_explain_use(struct finding *finding, uint64_t address, uint64_t size, uint64_t written,
                      const struct launch *reader) {
    struct hole hole = {0};
    bool is_explained = false;
    if (written && written < size && hole_is_tracked(address) &&
        hole_measure(&hole, hole_row(address, size)) && hole.written == written) {
        hole_identify(&hole, finding, reader);
        is_explained = short_grid_explain(finding, &hole);
        const struct launch *writer = hole.writer.launch;
        const char *store =
            writer ? recent_place(finding, "write", &hole.writer, hole.writer.store) : NULL;
        if (writer && !is_explained)
            finding_note(finding, "%s, launched at %s, was the last to write it%s%s",
                         writer->kernel->name, finding_place(finding, "writer", writer->site),
                         store ? ", at " : "", store ? store : "");
        /* An operator's own fix is to start from zeros, which would only hide a wrong index. */
        if (writer && !is_explained && !reader)
            finding_fix(finding,
                        "have %s write the rest too: check its grid, and the indices that each "
                        "block covers; only if it is meant to leave them, %s",
                        writer->kernel->name, finding->fix);
        if (hole.box.rank > 1 || period_of(&hole))
            note_shape(finding, &hole);
        draw(finding, &hole);
    }
    hole_free(&hole);
    return is_explained;
}
