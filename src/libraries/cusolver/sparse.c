/* cusolverSp's solvers of one sparse system. LAPACK factors the matrix as a band. */
#include "libraries/cusolver/cusolver.h"
#include "libraries/cusparse/cusparse.h"

#define SYSTEM(real)                                    \
    POINTER handle;                                     \
    COUNT m, nnz;                                       \
    POINTER descrA, csrValA, csrRowPtrA, csrColIndA, b; \
    real tol;                                           \
    INTEGER reorder;                                    \
    POINTER x, singularity

SIGNATURE(system, SYSTEM(REAL));
SIGNATURE(single_system, SYSTEM(SINGLE));

enum { IS_CHOLESKY = 1 << 0, IS_ON_HOST = 1 << 1 };

static void describe(struct library_call *call) {
    const struct system_arguments *a = library_arguments(call);
    sparse_begin(call);
    library_require_range(call, &a->m, 1, INT32_MAX);
    library_require_range(call, &a->nnz, 1, INT32_MAX);
    sparse_describe(call,
                    sparse_take_arrays(call, &a->descrA, a->m, a->m, a->nnz, &a->csrRowPtrA,
                                       &a->csrColIndA, &a->csrValA),
                    READ, READ, READ);
    library_array(call, &a->b, READ, call->type, a->m);
    library_array(call, &a->x, WRITE, call->type, a->m);
    library_host_array(call, &a->singularity, WRITE, TYPE_OF(I32), 1);
    for (uint32_t i = 0; call->row->constant & IS_ON_HOST && i < call->work.operand_count; i++)
        call->work.operands[i].is_on_host = true;
}

struct band {
    int64_t below, above, leading, diagonal; /* The last is the row that the diagonal lies in. */
    void *elements;
};

/* Cholesky's uses only the lower triangle, and LU's needs room above for the exchanged rows. */
static struct band band_of(struct library_run *run, const struct sparse_rows *rows, bool is_lower) {
    const struct value_type *type = library_call_of(run)->type;
    struct band band = {0};
    for (int64_t row = 0; row < rows->count; row++)
        FOR_ITEMS (item, rows, row) {
            band.below = solver_most(band.below, row - item->column);
            band.above = is_lower ? 0 : solver_most(band.above, item->column - row);
        }
    band.diagonal = is_lower ? 0 : band.below + band.above;
    band.leading = band.diagonal + band.below + 1;
    band.elements =
        library_scratch(run, (uint64_t)band.leading * (uint64_t)rows->count, type->size);
    for (int64_t row = 0; band.elements && row < rows->count; row++)
        FOR_ITEMS (item, rows, row) {
            int64_t at = band.diagonal + row - item->column + item->column * band.leading;
            if (!is_lower || item->column <= row)
                numbers_store(type, band.elements, at,
                              numbers_load(type, band.elements, at) + item->value);
        }
    return band;
}

static void compute(struct library_run *run) {
    struct library_call *call = library_call_of(run);
    const struct system_arguments *a = library_arguments(call);
    const struct value_type *type = call->type;
    bool is_cholesky = call->row->constant & IS_CHOLESKY;
    int info, *singularity = library_host(run, &a->singularity);
    int *pivots = library_scratch(run, (uint64_t)a->m, sizeof *pivots);
    void *x = library_host(run, &a->x);
    struct sparse_rows rows;
    if (!sparse_rows_of(run, sparse_state_of(run)->sparse, OPERATION_NONE, &rows))
        return;
    struct band band = band_of(run, &rows, is_cholesky);
    if (!band.elements)
        return;
    numbers_convert(type, x, a->m, type, library_host(run, &a->b), a->m, a->m, 1);
    if (is_cholesky)
        OPENBLAS(type, "pbsv", "L", &a->m, &band.below, INT(1), band.elements, &band.leading, x,
                 &a->m, &info);
    else
        OPENBLAS(type, "gbsv", &a->m, &band.below, &band.above, INT(1), band.elements,
                 &band.leading, pivots, x, &a->m, &info);
    *singularity = info - 1;
    for (int i = 0; *singularity < 0 && i < a->m; i++)
        if (cabs(numbers_load(type, band.elements, band.diagonal + i * band.leading)) <= a->tol)
            *singularity = i;
    if (info)
        solver_fill_with_nan(type, x, a->m, 1, a->m, TRIANGLE_FULL);
}

#define ROWS(name, form)                                                                         \
    {"cusolverSp{S,C}csrlsv" name,                                                               \
     "SC",                                                                                       \
     single_system_signature,                                                                    \
     &cusolver_sparse_handle,                                                                    \
     describe,                                                                                   \
     compute,                                                                                    \
     .constant = (form)},                                                                        \
    {                                                                                            \
        "cusolverSp{D,Z}csrlsv" name, "DZ", system_signature, &cusolver_sparse_handle, describe, \
            compute, .constant = (form)                                                          \
    }

const struct library_row cusolver_sparse_rows[] = {
    ROWS("qr", 0),
    ROWS("chol", IS_CHOLESKY),
    ROWS("qrHost", IS_ON_HOST),
    ROWS("luHost", IS_ON_HOST),
    ROWS("cholHost", IS_CHOLESKY | IS_ON_HOST),
    {0},
};
