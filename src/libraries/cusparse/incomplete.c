/* Incomplete LU and Cholesky factors, with no fill. */
#include "api/backend.h"
#include "libraries/cusparse/cusparse.h"

#include <math.h>

struct factor_info {
    _Atomic int zero_pivot; /* One more than the first such row's number, or 0. */
};

#define INFO(routine, function)                                                            \
    {                                                                                      \
        .name = routine "Info_t", .maker = (function), .size = sizeof(struct factor_info), \
        .status = CUSPARSE_INVALID_VALUE                                                   \
    }

static const struct library_kind lu_info = INFO("csrilu02", "cusparseCreateCsrilu02Info");
static const struct library_kind cholesky_info = INFO("csric02", "cusparseCreateCsric02Info");

#define MATRIX      \
    POINTER handle; \
    COUNT m, nnz;   \
    POINTER descrA, csrValA, csrRowPtrA, csrColIndA, info

SIGNATURE(factor, MATRIX; OPTION policy; POINTER pBuffer);
SIGNATURE(factor_size, MATRIX, pBufferSizeInBytes);
SIGNATURE(pivot, POINTER handle, info, position);
SIGNATURE(boost, POINTER handle, info; INTEGER enable_boost; POINTER tol, boost_val);

enum { IS_CHOLESKY = SPARSE_OWN_FORM, IS_ANALYSIS = SPARSE_OWN_FORM << 1 };

static const struct library_kind *kind_of(const struct library_call *call) {
    return call->row->constant & IS_CHOLESKY ? &cholesky_info : &lu_info;
}

static void describe_factor(struct library_call *call) {
    const struct factor_arguments *a = library_arguments(call);
    sparse_begin(call);
    library_require_range(call, &a->m, 1, INT32_MAX);
    library_require_range(call, &a->nnz, 1, INT32_MAX);
    const struct sparse_matrix *matrix = sparse_take_arrays(
        call, &a->descrA, a->m, a->m, a->nnz, &a->csrRowPtrA, &a->csrColIndA, &a->csrValA);
    library_find(call, &a->info, kind_of(call));
    sparse_describe(
        call, matrix, READ, READ,
        call->row->constant & IS_ANALYSIS ? 0 : UPDATE | (kind_of(call) == &lu_info ? 0 : PARTLY));
    sparse_end(call, false);
}

/* `places` has this row's item in each column, or null. */
static void eliminate(const struct sparse_rows *rows, int64_t row,
                      struct sparse_item *const *places, const double complex *pivots) {
    FOR_ITEMS (item, rows, row) {
        if (item->column >= row)
            break;
        item->value = sparse_over(item->value, pivots[item->column]);
        FOR_ITEMS (upper, rows, item->column)
            if (upper->column > item->column && places[upper->column])
                places[upper->column]->value -= sparse_times(item->value, upper->value);
    }
}

static void take_roots(const struct sparse_rows *rows, int64_t row,
                       struct sparse_item *const *places, const double complex *pivots) {
    FOR_ITEMS (item, rows, row) {
        if (item->column > row)
            break;
        FOR_ITEMS (lower, rows, item->column)
            if (lower->column < item->column && places[lower->column])
                item->value -= sparse_times(places[lower->column]->value, conj(lower->value));
        item->value = item->column < row ? sparse_over(item->value, pivots[item->column])
                                         : sqrt(creal(item->value));
    }
}

static void compute_factor(struct library_run *run) {
    const struct library_call *call = library_call_of(run);
    const struct factor_arguments *a = library_arguments(library_call_of(run));
    const struct sparse_matrix *matrix = sparse_state_of(run)->sparse;
    void *values = sparse_array(run, matrix, SPARSE_VALUES, 0);
    struct sparse_item **places =
        (struct sparse_item **)library_scratch(run, (uint64_t)a->m, sizeof *places);
    double complex *pivots = library_scratch(run, (uint64_t)a->m, sizeof *pivots);
    struct sparse_rows rows;
    int zero_pivot = 0;
    sparse_check_order(run, matrix, "sort the matrix first, with cusparseXcsrsort");
    if (!sparse_rows_of(run, matrix, OPERATION_NONE, &rows))
        return;
    for (int64_t row = 0; row < rows.count; row++) {
        FOR_ITEMS (item, &rows, row)
            places[item->column] = item;
        if (values)
            (kind_of(call) == &lu_info ? eliminate : take_roots)(&rows, row, places, pivots);
        pivots[row] = places[row] ? places[row]->value : 0;
        if (!zero_pivot && (!places[row] || (values && pivots[row] == 0)))
            zero_pivot = (int)row + 1 + matrix->base;
        FOR_ITEMS (item, &rows, row) {
            places[item->column] = NULL;
            if (values)
                numbers_store(call->type, values, item->at, item->value);
        }
    }
    struct factor_info *info = library_record(a->info, kind_of(call));
    if (info)
        info->zero_pivot = zero_pivot;
}

static void describe_pivot(struct library_call *call) {
    const struct pivot_arguments *a = library_arguments(call);
    library_find(call, &a->info, kind_of(call));
    library_scalar(call, &a->position, WRITE, TYPE_OF(I32));
    call->work.waits = true;
}

static void compute_pivot(struct library_run *run) {
    const struct pivot_arguments *a = library_arguments(library_call_of(run));
    const struct factor_info *info = library_record(a->info, kind_of(library_call_of(run)));
    *(int *)library_host(run, &a->position) = info ? info->zero_pivot - 1 : -1;
}

static void apply_pivot(struct library_call *call) {
    const struct pivot_arguments *a = library_arguments(call);
    const struct factor_info *info = library_record(a->info, kind_of(call));
    if (backend->is_virtual && info && info->zero_pivot)
        call->result = CUSPARSE_ZERO_PIVOT;
}

static void describe_boost(struct library_call *call) {
    const struct boost_arguments *a = library_arguments(call);
    if (a->enable_boost)
        library_unsupported(call, "boosting the pivots of csrilu02");
}

#define ROWS(name, form)                                                                           \
    SPARSE_SIZE_ROW("{S,D,C,Z}" name "_bufferSize", "SDCZ", factor_size, describe_factor,          \
                    (form) | SPARSE_SIZE_IS_INT, ),                                                \
        SPARSE_ROW("{S,D,C,Z}" name "_analysis", "SDCZ", factor, describe_factor, compute_factor,  \
                   .constant = (form) | IS_ANALYSIS),                                              \
        SPARSE_ROW("{S,D,C,Z}" name, "SDCZ", factor, describe_factor, compute_factor,              \
                   .constant = (form)),                                                            \
        SPARSE_ROW("X" name "_zeroPivot", NULL, pivot, describe_pivot, compute_pivot, apply_pivot, \
                   .constant = (form))

const struct library_row cusparse_incomplete_rows[] = {
    SPARSE_OBJECT_ROWS("CreateCsrilu02Info", "DestroyCsrilu02Info", lu_info),
    ROWS("csrilu02", 0),
    SPARSE_ROW("{S,D,C,Z}csrilu02_numericBoost", "SDCZ", boost, describe_boost,
               .flags = LIBRARY_VIRTUAL_ONLY),
    SPARSE_OBJECT_ROWS("CreateCsric02Info", "DestroyCsric02Info", cholesky_info),
    ROWS("csric02", IS_CHOLESKY),
    {0},
};
