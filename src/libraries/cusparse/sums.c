/* The older calls that make a CSR matrix in two steps, counting and then filling: the sum of two
 * matrices, and one without its small entries. */
#include "libraries/cusparse/cusparse.h"

#include <math.h>

#define SUM                                                \
    POINTER handle;                                        \
    COUNT m, n;                                            \
    POINTER alpha, descrA;                                 \
    COUNT nnzA;                                            \
    POINTER csrValA, csrRowPtrA, csrColIndA, beta, descrB; \
    COUNT nnzB;                                            \
    POINTER csrValB, csrRowPtrB, csrColIndB, descrC, csrValC, csrRowPtrC, csrColIndC

SIGNATURE(sum, SUM, pBuffer);
SIGNATURE(sum_size, SUM, pBufferSizeInBytes);
SIGNATURE(sum_count, POINTER handle; COUNT m, n; POINTER descrA; COUNT nnzA;
          POINTER csrRowPtrA, csrColIndA, descrB; COUNT nnzB;
          POINTER csrRowPtrB, csrColIndB, descrC, csrRowPtrC, nnzTotalDevHostPtr, pBuffer);

#define KEPT_COUNT  \
    POINTER handle; \
    COUNT m;        \
    POINTER descrA, csrValA, csrRowPtrA, nnzPerRow, nnzC
#define COMPRESS                                     \
    POINTER handle;                                  \
    COUNT m, n;                                      \
    POINTER descrA, csrValA, csrColIndA, csrRowPtrA; \
    COUNT nnzA;                                      \
    POINTER nnzPerRow, csrValC, csrColIndC, csrRowPtrC

/* `tol` has the matrix's type, so it is kept as the bits of its register: a float has half of them,
 * and a complex double needs a second one. */
SIGNATURE(wide_kept_count, KEPT_COUNT; REAL tol, tolImaginary);
SIGNATURE(wide_compress, COMPRESS; REAL tol, tolImaginary);
SIGNATURE(kept_count, KEPT_COUNT; REAL tol);
SIGNATURE(compress, COMPRESS; REAL tol);

static void store_entries(struct library_run *run, const struct sparse_rows *rows,
                          const struct sparse_matrix *matrix) {
    int64_t count = rows->starts[rows->count];
    int *columns = sparse_reach(run, matrix, SPARSE_MINOR, WRITE, count);
    void *values = columns ? sparse_reach(run, matrix, SPARSE_VALUES, WRITE, count) : NULL;
    for (int64_t i = 0; values && i < count; i++) {
        columns[i] = (int)rows->items[i].column + matrix->base;
        numbers_store(sparse_type(matrix), values, i, rows->items[i].value);
    }
}

/* The offsets of a result whose count is not known yet. */
static void describe_offsets(struct library_call *call, struct sparse_matrix *matrix,
                             unsigned access) {
    matrix->count = 1;
    sparse_describe(call, matrix, access, 0, 0);
}

/* ---- Sums ---- */

static void describe_sum_count(struct library_call *call) {
    const struct sum_count_arguments *a = library_arguments(call);
    sparse_begin(call);
    sparse_describe(call,
                    sparse_take_arrays(call, &a->descrA, a->m, a->n, a->nnzA, &a->csrRowPtrA,
                                       &a->csrColIndA, NULL),
                    READ, READ, 0);
    sparse_describe(call,
                    sparse_take_arrays(call, &a->descrB, a->m, a->n, a->nnzB, &a->csrRowPtrB,
                                       &a->csrColIndB, NULL),
                    READ, READ, 0);
    describe_offsets(
        call, sparse_take_arrays(call, &a->descrC, a->m, a->n, 0, &a->csrRowPtrC, NULL, NULL),
        a->m ? WRITE : 0);
    if (a->nnzTotalDevHostPtr)
        library_scalar(call, &a->nnzTotalDevHostPtr, WRITE, TYPE_OF(I32));
    sparse_end(call, false);
}

static void describe_sum(struct library_call *call) {
    const struct sum_arguments *a = library_arguments(call);
    sparse_begin(call);
    library_scalar(call, &a->alpha, READ, call->type);
    library_scalar(call, &a->beta, READ, call->type);
    sparse_describe(call,
                    sparse_take_arrays(call, &a->descrA, a->m, a->n, a->nnzA, &a->csrRowPtrA,
                                       &a->csrColIndA, &a->csrValA),
                    READ, READ, READ);
    sparse_describe(call,
                    sparse_take_arrays(call, &a->descrB, a->m, a->n, a->nnzB, &a->csrRowPtrB,
                                       &a->csrColIndB, &a->csrValB),
                    READ, READ, READ);
    describe_offsets(call,
                     sparse_take_arrays(call, &a->descrC, a->m, a->n, 0, &a->csrRowPtrC,
                                        &a->csrColIndC, &a->csrValC),
                     READ);
    sparse_end(call, !a->m || !a->n);
}

static bool add(struct library_run *run, const double complex *factors, struct sparse_rows *sum) {
    const struct sparse_matrix *matrices = sparse_state_of(run)->sparse;
    struct sparse_rows terms[2];
    sum->count = matrices->rows;
    sum->starts = library_scratch(run, (uint64_t)sum->count + 1, sizeof *sum->starts);
    sum->items =
        library_scratch(run, (uint64_t)(matrices[0].count + matrices[1].count), sizeof *sum->items);
    for (int i = 0; i < 2; i++) {
        if (!sparse_rows_of(run, &matrices[i], OPERATION_NONE, &terms[i]))
            return false;
        sparse_rows_sort(&terms[i]);
    }
    for (int64_t row = 0, count = 0; row < sum->count; sum->starts[++row] = count) {
        int64_t at[2] = {terms[0].starts[row], terms[1].starts[row]};
        while (at[0] < terms[0].starts[row + 1] || at[1] < terms[1].starts[row + 1]) {
            int i = at[0] >= terms[0].starts[row + 1] ||
                    (at[1] < terms[1].starts[row + 1] &&
                     terms[1].items[at[1]].column < terms[0].items[at[0]].column);
            const struct sparse_item *item = &terms[i].items[at[i]++];
            count += count == sum->starts[row] || sum->items[count - 1].column != item->column;
            sum->items[count - 1].column = item->column;
            sum->items[count - 1].value += sparse_times(factors[i], item->value);
        }
    }
    return true;
}

static void compute_sum_count(struct library_run *run) {
    const struct sum_count_arguments *a = library_arguments(library_call_of(run));
    struct sparse_rows sum;
    if (!add(run, (double complex[]){0, 0}, &sum))
        return;
    sparse_rows_store(run, &sum, &sparse_state_of(run)->sparse[2]);
    if (a->nnzTotalDevHostPtr)
        *(int *)library_host(run, &a->nnzTotalDevHostPtr) = (int)sum.starts[sum.count];
}

static void compute_sum(struct library_run *run) {
    const struct sum_arguments *a = library_arguments(library_call_of(run));
    struct sparse_rows sum;
    if (add(run, (double complex[]){sparse_scalar(run, &a->alpha), sparse_scalar(run, &a->beta)},
            &sum))
        store_entries(run, &sum, &sparse_state_of(run)->sparse[2]);
}

/* ---- Compressing ---- */

static bool is_kept(const struct value_type *type, double complex value, const REAL *tolerance) {
    return cabs(value) > creal(numbers_load(numbers_real_type(type), tolerance, 0));
}

static void describe_kept_count(struct library_call *call) {
    const struct kept_count_arguments *a = library_arguments(call);
    sparse_begin(call);
    describe_offsets(
        call, sparse_take_arrays(call, &a->descrA, a->m, 1, 0, &a->csrRowPtrA, NULL, &a->csrValA),
        a->m ? READ : 0);
    library_array(call, &a->nnzPerRow, WRITE, TYPE_OF(I32), a->m);
    library_scalar(call, &a->nnzC, WRITE, TYPE_OF(I32));
}

static void compute_kept_count(struct library_run *run) {
    const struct kept_count_arguments *a = library_arguments(library_call_of(run));
    struct sparse_matrix *matrix = sparse_state_of(run)->sparse;
    int *counts = library_host(run, &a->nnzPerRow), total = 0;
    const int *offsets = sparse_array(run, matrix, SPARSE_MAJOR, 0);
    matrix->count = offsets && offsets[a->m] > matrix->base ? offsets[a->m] - matrix->base : 0;
    const void *values = sparse_reach(run, matrix, SPARSE_VALUES, READ, matrix->count);
    if (!values)
        return;
    for (int64_t row = 0; row < a->m; row++)
        counts[row] = 0;
    FOR_ENTRIES (entry, run, matrix, 0) {
        bool is = is_kept(sparse_type(matrix), sparse_load(sparse_type(matrix), values, entry.at),
                          &a->tol);
        counts[entry.row] += is;
        total += is;
    }
    *(int *)library_host(run, &a->nnzC) = total;
}

static void describe_compress(struct library_call *call) {
    const struct compress_arguments *a = library_arguments(call);
    sparse_begin(call);
    sparse_describe(call,
                    sparse_take_arrays(call, &a->descrA, a->m, a->n, a->nnzA, &a->csrRowPtrA,
                                       &a->csrColIndA, &a->csrValA),
                    READ, READ, READ);
    library_array(call, &a->nnzPerRow, READ, TYPE_OF(I32), a->m);
    describe_offsets(call,
                     sparse_take_arrays(call, &a->descrA, a->m, a->n, 0, &a->csrRowPtrC,
                                        &a->csrColIndC, &a->csrValC),
                     WRITE);
    sparse_end(call, !a->m || !a->n);
}

static void compute_compress(struct library_run *run) {
    const struct compress_arguments *a = library_arguments(library_call_of(run));
    const struct sparse_matrix *matrices = sparse_state_of(run)->sparse;
    struct sparse_rows rows;
    if (!sparse_rows_of(run, matrices, OPERATION_NONE, &rows))
        return;
    for (int64_t row = 0, at = 0, count = 0; row < rows.count; rows.starts[++row] = count)
        for (; at < rows.starts[row + 1]; at++)
            if (is_kept(sparse_type(matrices), rows.items[at].value, &a->tol))
                rows.items[count++] = rows.items[at];
    sparse_rows_store(run, &rows, &matrices[1]);
    store_entries(run, &rows, &matrices[1]);
}

const struct library_row cusparse_sum_rows[] = {
    SPARSE_SIZE_ROW("{S,D,C,Z}csrgeam2_bufferSizeExt", "SDCZ", sum_size, sparse_describe_size, 0,
                    .routine = "csrgeam2", .flags = LIBRARY_NO_RULES),
    SPARSE_ROW("Xcsrgeam2Nnz", NULL, sum_count, describe_sum_count, compute_sum_count,
               .routine = "csrgeam2"),
    SPARSE_ROW("{S,D,C,Z}csrgeam2", "SDCZ", sum, describe_sum, compute_sum, .routine = "csrgeam2"),
    SPARSE_ROW("{S,D,C}nnz_compress", "SDC", kept_count, describe_kept_count, compute_kept_count),
    SPARSE_ROW("Znnz_compress", "Z", wide_kept_count, describe_kept_count, compute_kept_count),
    SPARSE_ROW("{S,D,C}csr2csr_compress", "SDC", compress, describe_compress, compute_compress),
    SPARSE_ROW("Zcsr2csr_compress", "Z", wide_compress, describe_compress, compute_compress),
    {0},
};
