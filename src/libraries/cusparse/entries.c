/* Reading a sparse matrix that may be wrong, and saying how it is. */
#include "checks/library/names.h"
#include "checks/library/operands.h"
#include "libraries/cusparse/matrices.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t index_at(const struct sparse_walk *walk, int array, int64_t at) {
    return sparse_index(walk->matrix->arrays[array].type, walk->arrays[array], at);
}

static const char *major_noun(const struct sparse_matrix *matrix) {
    return matrix->format == SPARSE_CSC ? "column" : "row";
}

/* ---- Causes that the numbers prove ---- */

static void explain_base(struct finding *finding, const struct sparse_matrix *matrix) {
    finding_note(finding, "the numbers fit indices that start at %d, but the index base is %d",
                 !matrix->base, matrix->base);
    finding_fix(finding, "pass CUSPARSE_INDEX_BASE_%s, or %s every index and offset",
                matrix->base ? "ZERO" : "ONE", matrix->base ? "add 1 to" : "subtract 1 from");
}

static void explain_width(struct finding *finding, const struct sparse_array *array) {
    int bits = array->type->size == sizeof(int) ? 64 : 32;
    finding_note(finding, "its bytes fit integers of %d bits, but it is taken as %s", bits,
                 array->type->name);
    finding_fix(finding, "convert %s to %s, or describe it as CUSPARSE_INDEX_%dI", array->name,
                array->type->name, bits);
}

/* Whether the first `count` of them would be from `low` to `high` in this type, and in order too if
 * that is wanted. */
static bool all_fit(const struct value_type *type, const void *array, int64_t count, int64_t low,
                    int64_t high, bool in_order) {
    for (int64_t i = 0; i < count; i++) {
        int64_t index = sparse_index(type, array, i);
        if (index < low || index > high)
            return false;
        low = in_order ? index : low;
    }
    return true;
}

static bool has_other_width(const struct sparse_walk *walk, int array, int64_t count, int64_t high,
                            bool in_order) {
    bool is_narrow = walk->matrix->arrays[array].type->size == sizeof(int);
    return count >= 4 && all_fit(is_narrow ? TYPE_OF(I64) : TYPE_OF(I32), walk->arrays[array],
                                 is_narrow ? count / 2 : count, walk->matrix->base, high, in_order);
}

/* ---- Offsets ---- */

static void report_offset(const struct sparse_walk *walk, int64_t at) {
    const struct sparse_matrix *matrix = walk->matrix;
    const struct sparse_array *array = &matrix->arrays[SPARSE_MAJOR];
    int64_t last = sparse_major_count(matrix), end = matrix->count + matrix->base;
    int64_t value = index_at(walk, SPARSE_MAJOR, at);
    struct finding *finding = library_finding(walk->run->work, FINDING_OUT_OF_BOUNDS, array->name);
    library_note_passed(finding, walk->run->work, "the matrix's offsets", array->name);
    bool falls = at && value < index_at(walk, SPARSE_MAJOR, at - 1);
    finding_title(finding, "%s is given %s[%" PRId64 "] = %" PRId64 ", but %s",
                  walk->run->work->name, array->name, at, value,
                  !at ? arena_format(&finding->arena, "the first offset must be %d", matrix->base)
                  : falls ? arena_format(&finding->arena, "the offset before it is %" PRId64,
                                         index_at(walk, SPARSE_MAJOR, at - 1))
                          : arena_format(&finding->arena, "nnz is %" PRId64, matrix->count));
    finding_note(finding,
                 "the %" PRId64 " offsets of %" PRId64 " %ss must rise from %d to %" PRId64,
                 last + 1, last, major_noun(matrix), matrix->base, end);
    bool is_ordered =
        all_fit(array->type, walk->arrays[SPARSE_MAJOR], last + 1, 0, INT64_MAX, true);
    int64_t final = index_at(walk, SPARSE_MAJOR, last);
    if (!at && is_ordered && value == !matrix->base && final == matrix->count + value)
        explain_base(finding, matrix);
    else if (!is_ordered && has_other_width(walk, SPARSE_MAJOR, last + 1, end, true))
        explain_width(finding, array);
    else if (at && is_ordered)
        finding_fix(finding,
                    "pass %" PRId64 " for nnz, or correct the offsets or the number of %ss",
                    final - matrix->base, major_noun(matrix));
    else
        finding_fix(
            finding,
            "set each offset to the index base plus the number of entries in all earlier %ss",
            major_noun(matrix));
    library_fail(walk->run, finding, CUDA_SUCCESS);
}

struct sparse_walk sparse_walk_of(struct library_run *run, const struct sparse_matrix *matrix,
                                  int64_t member) {
    struct sparse_walk walk = {.at = -1, .run = run, .matrix = matrix, .end = matrix->count};
    for (int i = 0; i < SPARSE_ARRAYS; i++)
        walk.arrays[i] = sparse_array(run, matrix, i, member);
    if (!sparse_has_offsets(matrix) || !matrix->count)
        return walk;
    int64_t last = sparse_major_count(matrix), end = matrix->count + matrix->base;
    walk.major = -1;
    for (int64_t i = 0, before = matrix->base; i <= last; i++) {
        int64_t offset = index_at(&walk, SPARSE_MAJOR, i);
        if (offset < before || offset > (i ? end : before) || (i == last && offset != end)) {
            if (!cause_stands(run->work->cause))
                report_offset(&walk, i);
            walk.end = 0;
            break;
        }
        before = offset;
    }
    return walk;
}

/* ---- Indices ---- */

static void report_index(const struct sparse_walk *walk, int which, bool is_row) {
    const struct sparse_matrix *matrix = walk->matrix;
    const struct sparse_array *array = &matrix->arrays[which];
    const char *noun = matrix->format == SPARSE_VECTOR ? "element" : is_row ? "row" : "column";
    int64_t limit = is_row ? matrix->rows : matrix->columns, base = matrix->base, bad = 0;
    int64_t other = is_row ? matrix->columns : matrix->rows;
    const void *indices = walk->arrays[which];
    struct finding *finding = library_finding(walk->run->work, FINDING_OUT_OF_BOUNDS, array->name);
    finding_title(finding,
                  "%s is given %s %" PRId64 " in %s[%" PRId64 "], but the %s has %" PRId64 " %ss",
                  walk->run->work->name, noun, index_at(walk, which, walk->at), array->name,
                  walk->at, matrix->format == SPARSE_VECTOR ? "vector" : "matrix", limit, noun);
    library_note_passed(finding, walk->run->work,
                        arena_format(&finding->arena, "the %s indices", noun), array->name);
    for (int64_t i = 0; i < matrix->count; i++)
        bad += (uint64_t)index_at(walk, which, i) - (uint64_t)base >= (uint64_t)limit;
    if (sparse_has_offsets(matrix))
        finding_note(finding, "that entry is in %s %" PRId64, major_noun(matrix),
                     walk->major + base);
    finding_note(finding,
                 "%ss go from %" PRId64 " to %" PRId64 "; %" PRId64 " of the %" PRId64
                 " indices %s out of range",
                 noun, base, limit - 1 + base, bad, matrix->count, bad == 1 ? "is" : "are");
    bool is_shifted = all_fit(array->type, indices, matrix->count, !base, limit - base, false);
    if (is_shifted && bad > 0 && !sparse_has_offsets(matrix))
        explain_base(finding, matrix);
    else if (array->type->size > sizeof(int) && bad > matrix->count / 4 &&
             has_other_width(walk, which, matrix->count, limit - 1 + base, false))
        explain_width(finding, array);
    else if (is_shifted)
        finding_fix(
            finding,
            "if the indices start at %d, %s each; if not, correct this one or the number of %ss",
            !base, base ? "add 1 to" : "subtract 1 from", noun);
    else if (matrix->format != SPARSE_VECTOR &&
             all_fit(array->type, indices, matrix->count, base, other - 1 + base, false))
        finding_fix(finding,
                    "all would fit %" PRId64
                    " %ss: check that rows and columns are not exchanged, or correct the index",
                    other, noun);
    else
        finding_fix(finding, "correct the index where it is made, or the number of %ss", noun);
    library_fail(walk->run, finding, CUDA_SUCCESS);
}

void sparse_report_entry(const struct sparse_walk *walk) {
    const struct sparse_matrix *matrix = walk->matrix;
    struct library_run *run = walk->run;
    bool is_row = (uint64_t)walk->row >= (uint64_t)matrix->rows;
    bool is_major = is_row != (matrix->format == SPARSE_CSC);
    int which = is_major ? SPARSE_MAJOR : SPARSE_MINOR;
    /* Offsets were checked, unless a result has changed them since. */
    if ((is_major && matrix->format != SPARSE_COO) || !walk->arrays[which])
        return;
    if (!run->has_reported_data && !cause_stands(run->work->cause))
        report_index(walk, which, is_row);
    run->has_reported_data = true;
    int64_t index = is_row ? walk->row : walk->column,
            near = LIBRARY_UNNOTICED_BYTES / sizeof(float);
    if (index < -near || index - near > (is_row ? matrix->rows : matrix->columns))
        run->failure = CUDA_ERROR_ILLEGAL_ADDRESS;
}

void sparse_check_order(struct library_run *run, const struct sparse_matrix *matrix,
                        const char *fix) {
    bool is_by_rows = matrix->format == SPARSE_COO;
    const struct sparse_array *array = &matrix->arrays[is_by_rows ? SPARSE_MAJOR : SPARSE_MINOR];
    int64_t row = -1, column = 0;
    FOR_ENTRIES (entry, run, matrix, 0) {
        if (is_by_rows ? entry.row < row : entry.row == row && entry.column < column) {
            struct finding *finding =
                library_finding(run->work, FINDING_KERNEL_ARGUMENTS, array->name);
            finding_title(finding,
                          "%s needs %s sorted%s, but %" PRId64 " follows %" PRId64
                          " at index %" PRId64,
                          run->work->name, array->name, is_by_rows ? "" : " within each row",
                          (is_by_rows ? entry.row : entry.column) + matrix->base,
                          (is_by_rows ? row : column) + matrix->base, entry.at);
            finding_note(finding, "a card gives no error for this");
            finding_fix(finding, "%s", fix);
            library_fail(run, finding, CUDA_SUCCESS);
            return;
        }
        row = entry.row;
        column = entry.column;
    }
}

/* ---- Copies ---- */

bool sparse_rows_of(struct library_run *run, const struct sparse_matrix *matrix,
                    OPERATION operation, struct sparse_rows *rows) {
    rows->count = operation ? matrix->columns : matrix->rows;
    rows->starts = library_scratch(run, (uint64_t)rows->count + 2, sizeof *rows->starts);
    rows->items = library_scratch(run, (uint64_t)matrix->count, sizeof *rows->items);
    if (run->failure)
        return false;
    FOR_ENTRIES (entry, run, matrix, 0)
        rows->starts[(operation ? entry.column : entry.row) + 2]++;
    for (int64_t row = 0; row < rows->count; row++)
        rows->starts[row + 2] += rows->starts[row + 1];
    FOR_ENTRIES (entry, run, matrix, 0) {
        int64_t *next = &rows->starts[(operation ? entry.column : entry.row) + 1];
        double complex value = sparse_value(&entry);
        if (*next < matrix->count)
            rows->items[(*next)++] =
                (struct sparse_item){operation ? entry.row : entry.column, entry.at,
                                     operation == OPERATION_ADJOINT ? conj(value) : value};
    }
    return !run->failure;
}

static int compare_items(const void *first, const void *second) {
    const struct sparse_item *a = first, *b = second;
    return a->column != b->column ? (a->column > b->column) - (a->column < b->column)
                                  : (a->at > b->at) - (a->at < b->at);
}

void sparse_rows_sort(struct sparse_rows *rows) {
    for (int64_t row = 0; row < rows->count; row++)
        if (rows->starts[row + 1] > rows->starts[row] + 1)
            qsort(rows->items + rows->starts[row],
                  (size_t)(rows->starts[row + 1] - rows->starts[row]), sizeof *rows->items,
                  compare_items);
}

static void *result_array(const struct library_run *run, const struct sparse_matrix *matrix,
                          int array) {
    const struct library_operand *operand = library_operand_in(run, &matrix->arrays[array].address);
    return operand && operand->access & WRITE ? sparse_array(run, matrix, array, 0) : NULL;
}

void sparse_rows_store(const struct library_run *run, const struct sparse_rows *rows,
                       const struct sparse_matrix *matrix) {
    const struct sparse_array *arrays = matrix->arrays;
    void *majors = result_array(run, matrix, SPARSE_MAJOR);
    void *minors = result_array(run, matrix, SPARSE_MINOR);
    void *values = result_array(run, matrix, SPARSE_VALUES);
    for (int64_t row = 0; majors && sparse_has_offsets(matrix) && row <= rows->count; row++)
        sparse_set_index(arrays[SPARSE_MAJOR].type, majors, row, rows->starts[row] + matrix->base);
    for (int64_t row = 0; row < rows->count; row++)
        for (int64_t at = rows->starts[row]; at < rows->starts[row + 1] && at < matrix->count;
             at++) {
            if (majors && !sparse_has_offsets(matrix))
                sparse_set_index(arrays[SPARSE_MAJOR].type, majors, at, row + matrix->base);
            if (minors)
                sparse_set_index(arrays[SPARSE_MINOR].type, minors, at,
                                 rows->items[at].column + matrix->base);
            if (values)
                numbers_store(sparse_type(matrix), values, at, rows->items[at].value);
        }
}
