/* Between the sparse formats, and sorting within them. */
#include "libraries/cusparse/cusparse.h"

#include <stdlib.h>

#define SIZES       \
    POINTER handle; \
    COUNT m, n, nnz
#define TRANSPOSE                                                       \
    SIZES;                                                              \
    POINTER csrVal, csrRowPtr, csrColInd, cscVal, cscColPtr, cscRowInd; \
    OPTION valType, copyValues, idxBase, alg

SIGNATURE(to_offsets, POINTER handle, cooRowInd; COUNT nnz, m; POINTER csrRowPtr; OPTION idxBase);
SIGNATURE(to_rows, POINTER handle, csrRowPtr; COUNT nnz, m; POINTER cooRowInd; OPTION idxBase);
SIGNATURE(transpose, TRANSPOSE; POINTER pBuffer);
SIGNATURE(transpose_size, TRANSPOSE; POINTER bufferSize);
SIGNATURE(identity, POINTER handle; COUNT n; POINTER p);
SIGNATURE(sort_size, SIZES; POINTER major, minor, pBufferSizeInBytes);
SIGNATURE(coosort, SIZES; POINTER cooRows, cooCols, P, pBuffer);
SIGNATURE(csrsort, SIZES; POINTER descrA, csrRowPtr, csrColInd, P, pBuffer);
SIGNATURE(cscsort, SIZES; POINTER descrA, cscColPtr, cscRowInd, P, pBuffer);

/* ---- Offsets and rows ---- */

/* Both calls have their input first. The matrices have one column, and no array of columns. */
static void describe_rows(struct library_call *call, enum sparse_format from,
                          enum sparse_format to) {
    const struct to_offsets_arguments *a = library_arguments(call);
    sparse_begin(call);
    library_require_range(call, &a->idxBase, 0, 1);
    for (int i = 0; i < 2; i++) {
        struct sparse_matrix *matrix = sparse_take_arrays(
            call, NULL, a->m, 1, a->nnz, i ? &a->csrRowPtr : &a->cooRowInd, NULL, NULL);
        matrix->format = i ? to : from;
        matrix->base = (int)a->idxBase;
        sparse_describe(call, matrix, i ? WRITE : READ, 0, 0);
    }
    sparse_end(call, !a->m || (!a->nnz && to == SPARSE_COO));
}

static void describe_to_offsets(struct library_call *call) {
    describe_rows(call, SPARSE_COO, SPARSE_CSR);
}

static void describe_to_rows(struct library_call *call) {
    describe_rows(call, SPARSE_CSR, SPARSE_COO);
}

static void compute_rows(struct library_run *run) {
    const struct sparse_state *state = sparse_state_of(run);
    struct sparse_rows rows;
    if (state->sparse->format == SPARSE_COO)
        sparse_check_order(run, state->sparse,
                           "sort the entries by row first, with cusparseXcoosortByRow");
    if (sparse_rows_of(run, &state->sparse[0], OPERATION_NONE, &rows))
        sparse_rows_store(run, &rows, &state->sparse[1]);
}

/* ---- Transposing ---- */

static void describe_transpose(struct library_call *call) {
    const struct transpose_arguments *a = library_arguments(call);
    sparse_begin(call);
    library_require_range(call, &a->copyValues, 0, 1);
    library_require_range(call, &a->idxBase, 0, 1);
    library_require_range(call, &a->alg, 1, 1);
    call->type = sparse_type_named(call, &a->valType);
    struct sparse_matrix *from = sparse_take_arrays(call, NULL, a->m, a->n, a->nnz, &a->csrRowPtr,
                                                    &a->csrColInd, &a->csrVal);
    struct sparse_matrix *to = sparse_take_arrays(call, NULL, a->m, a->n, a->nnz, &a->cscColPtr,
                                                  &a->cscRowInd, &a->cscVal);
    to->format = SPARSE_CSC;
    from->base = to->base = (int)a->idxBase;
    sparse_describe(call, from, READ, READ, a->copyValues ? READ : 0);
    sparse_describe(call, to, WRITE, WRITE, a->copyValues ? WRITE : 0);
    sparse_end(call, !a->m || !a->n);
}

static void compute_transpose(struct library_run *run) {
    const struct sparse_state *state = sparse_state_of(run);
    struct sparse_rows rows;
    if (sparse_rows_of(run, &state->sparse[0], OPERATION_TRANSPOSE, &rows))
        sparse_rows_store(run, &rows, &state->sparse[1]);
}

/* ---- Sorting ---- */

static void describe_identity(struct library_call *call) {
    const struct identity_arguments *a = library_arguments(call);
    library_array(call, &a->p, WRITE, TYPE_OF(I32), a->n);
}

static void compute_identity(struct library_run *run) {
    const struct identity_arguments *a = library_arguments(library_call_of(run));
    int *order = library_host(run, &a->p);
    for (int i = 0; i < a->n; i++)
        order[i] = i;
}

static void describe_order(struct library_call *call, const POINTER *slot, int64_t count) {
    if (*slot)
        library_array(call, slot, UPDATE, TYPE_OF(I32), count);
    sparse_end(call, !count);
}

/* The row's constant is the format. */
static void describe_sort(struct library_call *call) {
    const struct csrsort_arguments *a = library_arguments(call);
    sparse_begin(call);
    struct sparse_matrix *matrix =
        sparse_take_arrays(call, NULL, a->m, a->n, a->nnz, &a->csrRowPtr, &a->csrColInd, NULL);
    const struct sparse_properties *properties =
        library_find(call, &a->descrA, &cusparse_properties);
    matrix->format = (enum sparse_format)(call->row->constant / SPARSE_OWN_FORM);
    matrix->base = properties ? properties->base : 0;
    sparse_describe(call, matrix, READ, UPDATE, 0);
    describe_order(call, &a->P, a->m && a->n ? a->nnz : 0);
}

static void compute_sort(struct library_run *run) {
    const struct csrsort_arguments *a = library_arguments(library_call_of(run));
    const struct sparse_matrix *matrix = sparse_state_of(run)->sparse;
    int *order = library_host(run, &a->P);
    struct sparse_rows rows;
    if (!sparse_rows_of(run, matrix, matrix->format == SPARSE_CSC, &rows) ||
        rows.starts[rows.count] < a->nnz)
        return;
    sparse_rows_sort(&rows);
    sparse_rows_store(run, &rows, matrix);
    for (int64_t i = 0; order && i < a->nnz; i++)
        rows.items[i].at = order[rows.items[i].at];
    for (int64_t i = 0; order && i < a->nnz; i++)
        order[i] = (int)rows.items[i].at;
}

static void describe_coosort(struct library_call *call) {
    const struct coosort_arguments *a = library_arguments(call);
    sparse_begin(call);
    library_array(call, &a->cooRows, UPDATE, TYPE_OF(I32), a->nnz);
    library_array(call, &a->cooCols, UPDATE, TYPE_OF(I32), a->nnz);
    describe_order(call, &a->P, a->m && a->n ? a->nnz : 0);
}

struct coordinates {
    int major, minor, at, order;
};

static int compare_coordinates(const void *first, const void *second) {
    const struct coordinates *a = first, *b = second;
    int64_t difference = a->major != b->major   ? (int64_t)a->major - b->major
                         : a->minor != b->minor ? (int64_t)a->minor - b->minor
                                                : a->at - b->at;
    return (difference > 0) - (difference < 0);
}

/* The call has no index base, so the indices have no range to check. */
static void compute_coosort(struct library_run *run) {
    const struct coosort_arguments *a = library_arguments(library_call_of(run));
    bool by_rows = library_call_of(run)->row->constant / SPARSE_OWN_FORM == SPARSE_CSR;
    int *majors = library_host(run, by_rows ? &a->cooRows : &a->cooCols);
    int *minors = library_host(run, by_rows ? &a->cooCols : &a->cooRows);
    int *order = library_host(run, &a->P);
    struct coordinates *entries = library_scratch(run, (uint64_t)a->nnz, sizeof *entries);
    if (!entries)
        return;
    for (int i = 0; i < a->nnz; i++)
        entries[i] = (struct coordinates){majors[i], minors[i], i, order ? order[i] : 0};
    qsort(entries, (size_t)a->nnz, sizeof *entries, compare_coordinates);
    for (int i = 0; i < a->nnz; i++) {
        majors[i] = entries[i].major;
        minors[i] = entries[i].minor;
        if (order)
            order[i] = entries[i].order;
    }
}

#define FORMAT(format) .constant = (format)*SPARSE_OWN_FORM

const struct library_row cusparse_conversion_rows[] = {
    SPARSE_ROW("Xcoo2csr", NULL, to_offsets, describe_to_offsets, compute_rows),
    SPARSE_ROW("Xcsr2coo", NULL, to_rows, describe_to_rows, compute_rows),
    SPARSE_SIZE_ROW("Csr2cscEx2_bufferSize", NULL, transpose_size, describe_transpose, 0, ),
    SPARSE_ROW("Csr2cscEx2", NULL, transpose, describe_transpose, compute_transpose),
    SPARSE_ROW("CreateIdentityPermutation", NULL, identity, describe_identity, compute_identity),
    SPARSE_SIZE_ROW("X{csr,csc}sort_bufferSizeExt", NULL, sort_size, sparse_describe_size, 0, ),
    SPARSE_ROW("Xcsrsort", NULL, csrsort, describe_sort, compute_sort, FORMAT(SPARSE_CSR)),
    SPARSE_ROW("Xcscsort", NULL, cscsort, describe_sort, compute_sort, FORMAT(SPARSE_CSC)),
    SPARSE_SIZE_ROW("Xcoosort_bufferSizeExt", NULL, sort_size, sparse_describe_size, 0,
                    .routine = "coosort"),
    SPARSE_ROW("XcoosortByRow", NULL, coosort, describe_coosort, compute_coosort,
               FORMAT(SPARSE_CSR), .routine = "coosort"),
    SPARSE_ROW("XcoosortByColumn", NULL, coosort, describe_coosort, compute_coosort,
               FORMAT(SPARSE_CSC), .routine = "coosort"),
    {0},
};
