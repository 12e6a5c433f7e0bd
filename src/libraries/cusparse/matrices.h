/* Sparse and dense matrices as cuSPARSE describes them, and how the stand-ins read them. */
#pragma once

#include "libraries/library.h"
#include "libraries/numbers.h"

/* cusparseFormat_t, and a sparse vector as one row. */
enum sparse_format { SPARSE_VECTOR, SPARSE_CSR, SPARSE_CSC, SPARSE_COO };

/* A sparse matrix's arrays. The first has the offsets, or COO's rows; a vector lacks it. */
enum { SPARSE_MAJOR, SPARSE_MINOR, SPARSE_VALUES, SPARSE_ARRAYS };

struct sparse_matrix {
    int64_t rows, columns, count;
    struct sparse_array {
        POINTER address;
        const struct value_type *type;
        const char *name; /* In a call's copy only. */
        int64_t stride;   /* From one member of a batch to the next. */
    } arrays[SPARSE_ARRAYS];
    enum sparse_format format;
    int base, triangle, diagonal, batch;
};

/* A vector is one column. */
struct dense_matrix {
    int64_t rows, columns, leading, stride;
    POINTER values;
    const struct value_type *type;
    const char *name; /* In a call's copy only. */
    int batch;
    bool is_by_rows, is_vector;
};

static inline bool sparse_has_offsets(const struct sparse_matrix *matrix) {
    return matrix->format == SPARSE_CSR || matrix->format == SPARSE_CSC;
}

static inline int64_t sparse_major_count(const struct sparse_matrix *matrix) {
    return matrix->format == SPARSE_CSC ? matrix->columns : matrix->rows;
}

static inline const struct value_type *sparse_type(const struct sparse_matrix *matrix) {
    return matrix->arrays[SPARSE_VALUES].type;
}

/* ---- Elements ---- */

static inline int64_t sparse_index(const struct value_type *type, const void *array, int64_t at) {
    return type->size == sizeof(int) ? ((const int *)array)[at] : ((const int64_t *)array)[at];
}

static inline void sparse_set_index(const struct value_type *type, void *array, int64_t at,
                                    int64_t index) {
    if (type->size == sizeof(int))
        ((int *)array)[at] = (int)index;
    else
        ((int64_t *)array)[at] = index;
}

/* numbers_load(), quicker for the usual types. */
static inline double complex sparse_load(const struct value_type *type, const void *array,
                                         int64_t at) {
    return type == TYPE_OF(F32)   ? ((const float *)array)[at]
           : type == TYPE_OF(F64) ? ((const double *)array)[at]
                                  : numbers_load(type, array, at);
}

/* Keeps an infinite real product from getting a NaN as its imaginary part. */
static inline double complex sparse_times(double complex a, double complex b) {
    return cimag(a) == 0 && cimag(b) == 0 ? creal(a) * creal(b) : a * b;
}

static inline double complex sparse_over(double complex a, double complex b) {
    return cimag(a) == 0 && cimag(b) == 0 ? creal(a) / creal(b) : a / b;
}

/* Where an element of the matrix lies, once the operation has been applied to it. */
static inline int64_t dense_place(const struct dense_matrix *matrix, OPERATION operation,
                                  int64_t row, int64_t column) {
    return matrix->is_by_rows != (operation != OPERATION_NONE) ? row * matrix->leading + column
                                                               : row + column * matrix->leading;
}

static inline double complex dense_load(const struct dense_matrix *matrix, const void *values,
                                        OPERATION operation, int64_t row, int64_t column) {
    double complex value =
        sparse_load(matrix->type, values, dense_place(matrix, operation, row, column));
    return operation == OPERATION_ADJOINT ? conj(value) : value;
}

/* A matrix that is not a batch stands for every member. */
static inline void *dense_values(const struct library_run *run, const struct dense_matrix *matrix,
                                 int64_t member) {
    return library_member(run, &matrix->values, matrix->batch > 1 ? member : 0);
}

static inline void *sparse_array(const struct library_run *run, const struct sparse_matrix *matrix,
                                 int array, int64_t member) {
    return library_member(run, &matrix->arrays[array].address, matrix->batch > 1 ? member : 0);
}

/* ---- Entries ---- */

/* Goes over the entries in the order in which they are stored. One whose index is out of range gets
 * a finding and is left out, and offsets that make no sense leave them all out. */
struct sparse_walk {
    int64_t at, row, column; /* Of the present entry, from 0. */
    struct library_run *run;
    const struct sparse_matrix *matrix;
    void *arrays[SPARSE_ARRAYS];
    int64_t end, major, major_end;
};

#define FOR_ENTRIES(entry, run, matrix, member) \
    for (struct sparse_walk entry = sparse_walk_of(run, matrix, member); sparse_next(&entry);)

struct sparse_walk sparse_walk_of(struct library_run *run, const struct sparse_matrix *matrix,
                                  int64_t member);
void sparse_report_entry(const struct sparse_walk *walk);

/* The indices are checked as they are used, since a result may lie on top of them. */
static inline bool sparse_next(struct sparse_walk *walk) {
    const struct sparse_matrix *matrix = walk->matrix;
    const struct value_type *major_type = matrix->arrays[SPARSE_MAJOR].type;
    while (++walk->at < walk->end) {
        const void *majors = walk->arrays[SPARSE_MAJOR], *minors = walk->arrays[SPARSE_MINOR];
        if (matrix->format == SPARSE_COO)
            walk->major =
                (int64_t)((uint64_t)sparse_index(major_type, majors, walk->at) - matrix->base);
        else if (majors)
            while (walk->at + matrix->base >= walk->major_end &&
                   walk->major + 1 < sparse_major_count(matrix))
                walk->major_end = sparse_index(major_type, majors, ++walk->major + 1);
        int64_t minor = minors ? (int64_t)((uint64_t)sparse_index(matrix->arrays[SPARSE_MINOR].type,
                                                                  minors, walk->at) -
                                           matrix->base)
                               : 0;
        walk->row = matrix->format == SPARSE_CSC ? minor : walk->major;
        walk->column = matrix->format == SPARSE_CSC ? walk->major : minor;
        if ((uint64_t)walk->row < (uint64_t)matrix->rows &&
            (uint64_t)walk->column < (uint64_t)matrix->columns)
            return true;
        sparse_report_entry(walk);
    }
    return false;
}

/* 0 if the values are no operand. */
static inline double complex sparse_value(const struct sparse_walk *walk) {
    const void *values = walk->arrays[SPARSE_VALUES];
    return values ? sparse_load(sparse_type(walk->matrix), values, walk->at) : 0;
}

/* For a call that needs the entries in order: reports the first that is not. `fix` says how to
 * sort. */
void sparse_check_order(struct library_run *run, const struct sparse_matrix *matrix,
                        const char *fix);

/* A copy of a matrix, row by row. */
struct sparse_rows {
    int64_t count;
    int64_t *starts; /* One more than there are rows. */
    struct sparse_item {
        int64_t column, at; /* `at` is where it was stored. */
        double complex value;
    } * items;
};

#define FOR_ITEMS(item, rows, row)                                       \
    for (struct sparse_item *item = (rows)->items + (rows)->starts[row]; \
         item < (rows)->items + (rows)->starts[(row) + 1]; item++)

/* Copies the matrix with the operation applied. A row's entries keep their order. False if the run
 * has failed. */
bool sparse_rows_of(struct library_run *run, const struct sparse_matrix *matrix,
                    OPERATION operation, struct sparse_rows *rows);
void sparse_rows_sort(struct sparse_rows *rows);
/* Stores them in whichever of the matrix's arrays are operands, as far as its count allows. The
 * rows of a CSC matrix's copy are its columns. */
void sparse_rows_store(const struct library_run *run, const struct sparse_rows *rows,
                       const struct sparse_matrix *matrix);
