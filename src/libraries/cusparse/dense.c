/* Between dense and sparse matrices. */
#include "api/backend.h"
#include "checks/library/operands.h"
#include "libraries/cusparse/cusparse.h"

#include <inttypes.h>

#define CONVERSION              \
    POINTER handle, matA, matB; \
    OPTION alg

SIGNATURE(conversion, CONVERSION; POINTER externalBuffer);
SIGNATURE(conversion_size, CONVERSION; POINTER bufferSize);
SIGNATURE(count, POINTER handle; OPTION dirA; COUNT m, n; POINTER descrA, A; INTEGER lda;
          POINTER nnzPerRowColumn, nnzTotalDevHostPtr);

static bool take_both(struct library_call *call, bool is_to_dense) {
    struct sparse_state *state = sparse_begin(call);
    const struct sparse_binding *p = &state->p;
    const struct dense_matrix *dense =
        dense_take(call, is_to_dense ? p->matB : p->matA, &cusparse_dense_matrix);
    uint64_t key = state->key;
    const struct sparse_matrix *sparse =
        sparse_take(call, is_to_dense ? p->matA : p->matB, &cusparse_sparse_matrix);
    if (!sparse)
        return false;
    /* The count changes from step to step. */
    state->key = key + sparse->format;
    sparse_require_same(call, sparse->rows, "rows in the sparse matrix", dense->rows,
                        "in the dense one");
    sparse_require_same(call, sparse->columns, "columns in the sparse matrix", dense->columns,
                        "in the dense one");
    sparse_require_types(call, sparse_type(sparse) == dense->type);
    return !call->is_stopped;
}

static void describe_to_dense(struct library_call *call) {
    const struct sparse_state *state = library_state(call);
    if (!take_both(call, true))
        return;
    sparse_describe(call, state->sparse, READ, READ, READ);
    dense_describe(call, state->dense, WRITE);
    sparse_end(call, !state->dense->rows || !state->dense->columns);
}

static void compute_to_dense(struct library_run *run) {
    const struct sparse_state *state = sparse_state_of(run);
    const struct dense_matrix *dense = state->dense;
    void *values = dense_values(run, dense, 0);
    for (int64_t column = 0; column < dense->columns; column++)
        for (int64_t row = 0; row < dense->rows; row++)
            numbers_store(dense->type, values, dense_place(dense, OPERATION_NONE, row, column), 0);
    FOR_ENTRIES (entry, run, state->sparse, 0)
        numbers_store(dense->type, values,
                      dense_place(dense, OPERATION_NONE, entry.row, entry.column),
                      sparse_value(&entry));
}

/* The elements that are not 0, with the operation applied. False if the run has failed. */
static bool find_entries(struct library_run *run, OPERATION operation, struct sparse_rows *rows) {
    const struct dense_matrix *dense = sparse_state_of(run)->dense;
    const void *values = dense_values(run, dense, 0);
    int64_t width = operation ? dense->rows : dense->columns, count = 0;
    rows->count = operation ? dense->columns : dense->rows;
    rows->starts = library_scratch(run, (uint64_t)rows->count + 1, sizeof *rows->starts);
    for (int64_t row = 0; rows->starts && row < rows->count; rows->starts[++row] = count)
        for (int64_t column = 0; column < width; column++)
            count += dense_load(dense, values, operation, row, column) != 0;
    rows->items = library_scratch(run, (uint64_t)count, sizeof *rows->items);
    for (int64_t row = 0, at = 0; !run->failure && row < rows->count; row++)
        for (int64_t column = 0; column < width && at < count; column++) {
            rows->items[at] =
                (struct sparse_item){column, at, dense_load(dense, values, operation, row, column)};
            at += rows->items[at].value != 0;
        }
    return !run->failure;
}

static void describe_analysis(struct library_call *call) {
    const struct sparse_state *state = library_state(call);
    if (!take_both(call, false))
        return;
    dense_describe(call, state->dense, READ);
    sparse_describe(call, state->sparse, sparse_has_offsets(state->sparse) ? WRITE : 0, 0, 0);
    call->work.waits = true;
    sparse_end(call, !state->dense->rows || !state->dense->columns);
}

static void describe_convert(struct library_call *call) {
    const struct sparse_state *state = library_state(call);
    if (!take_both(call, false))
        return;
    dense_describe(call, state->dense, READ);
    sparse_describe(call, state->sparse, WRITE, WRITE, WRITE);
    sparse_end(call, !state->dense->rows || !state->dense->columns);
}

static void compute_to_sparse(struct library_run *run) {
    struct sparse_state *state = sparse_state_of(run);
    struct sparse_rows rows;
    if (!find_entries(run, state->sparse->format == SPARSE_CSC, &rows))
        return;
    state->result = rows.starts[rows.count];
    sparse_rows_store(run, &rows, state->sparse);
    if (run->work->waits || state->result <= state->sparse->count)
        return;
    struct finding *finding = library_finding(run->work, FINDING_OUT_OF_BOUNDS, "nnz");
    finding_title(finding,
                  "%s finds %" PRId64 " elements that are not 0, but matB has room for %" PRId64,
                  run->work->name, state->result, state->sparse->count);
    finding_fix(finding, "call cusparseDenseToSparse_analysis after matA's last change, and size "
                         "matB's arrays by cusparseSpMatGetSize");
    library_fail(run, finding, CUDA_SUCCESS);
}

static void apply_analysis(struct library_call *call) {
    const struct conversion_arguments *a = library_arguments(call);
    struct sparse_matrix *result = library_record(a->matB, &cusparse_sparse_matrix);
    if (result)
        result->count =
            backend->is_virtual ? ((struct sparse_state *)library_state(call))->result : 0;
}

static void describe_count(struct library_call *call) {
    const struct count_arguments *a = library_arguments(call);
    library_require_range(call, &a->dirA, 0, 1);
    library_find(call, &a->descrA, &cusparse_properties);
    library_matrix(call, &a->A, READ, call->type, a->m, a->n, &a->lda);
    library_array(call, &a->nnzPerRowColumn, WRITE, TYPE_OF(I32),
                  !a->m || !a->n ? 0
                  : a->dirA      ? a->n
                                 : a->m);
    if (a->nnzTotalDevHostPtr)
        library_scalar(call, &a->nnzTotalDevHostPtr, WRITE, TYPE_OF(I32));
}

static void compute_count(struct library_run *run) {
    const struct count_arguments *a = library_arguments(library_call_of(run));
    const void *values = library_host(run, &a->A);
    int *counts = library_host(run, &a->nnzPerRowColumn), total = 0;
    for (int64_t line = 0; a->m && a->n && line < (a->dirA ? a->n : a->m);
         total += counts[line++]) {
        counts[line] = 0;
        for (int64_t i = 0; i < (a->dirA ? a->m : a->n); i++)
            counts[line] += sparse_load(library_call_of(run)->type, values,
                                        a->dirA ? i + line * a->lda : line + i * a->lda) != 0;
    }
    if (a->nnzTotalDevHostPtr)
        *(int *)library_host(run, &a->nnzTotalDevHostPtr) = total;
}

const struct library_row cusparse_dense_rows[] = {
    SPARSE_SIZE_ROW("SparseToDense_bufferSize", NULL, conversion_size, describe_to_dense,
                    SPARSE_NO_COO_BUFFER, ),
    SPARSE_ROW("SparseToDense", NULL, conversion, describe_to_dense, compute_to_dense),
    SPARSE_SIZE_ROW("DenseToSparse_bufferSize", NULL, conversion_size, describe_analysis, 0, ),
    SPARSE_ROW("DenseToSparse_analysis", NULL, conversion, describe_analysis, compute_to_sparse,
               apply_analysis),
    SPARSE_ROW("DenseToSparse_convert", NULL, conversion, describe_convert, compute_to_sparse),
    SPARSE_ROW("{S,D,C,Z}nnz", "SDCZ", count, describe_count, compute_count),
    {0},
};
