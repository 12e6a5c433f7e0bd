/* Factoring, solving and inverting many small matrices. */
#include "checks/library/results.h"
#include "libraries/cublas/cublas.h"
#include "libraries/lapack.h"

SIGNATURE(getrf, POINTER handle; COUNT n; POINTER A; INTEGER lda; POINTER P, info; COUNT batchSize);
SIGNATURE(getrs, POINTER handle; OPERATION trans; COUNT n, nrhs; POINTER Aarray; INTEGER lda;
          POINTER devIpiv, Barray; INTEGER ldb; POINTER info; INTEGER batchSize);
SIGNATURE(getri, POINTER handle; COUNT n; POINTER A; INTEGER lda; POINTER P, C; INTEGER ldc;
          POINTER info; COUNT batchSize);
SIGNATURE(matinv, POINTER handle; COUNT n; POINTER A; INTEGER lda; POINTER Ainv; INTEGER lda_inv;
          POINTER info; COUNT batchSize);
SIGNATURE(geqrf, POINTER handle; COUNT m, n; POINTER Aarray; INTEGER lda; POINTER TauArray, info;
          COUNT batchSize);
SIGNATURE(gels, POINTER handle; OPTION trans; COUNT m, n, nrhs; POINTER Aarray; INTEGER lda;
          POINTER Carray; INTEGER ldc; POINTER info, devInfoArray; COUNT batchSize);

/* The leading dimension is the argument after the matrices. */
static struct library_operand *matrices(struct library_call *call, const POINTER *slot,
                                        unsigned access, int64_t rows, int64_t columns,
                                        int64_t batch) {
    struct library_operand *operand =
        library_matrix(call, slot, access, call->type, rows, columns, (const int64_t *)slot + 1);
    library_repeat_by_pointers(operand, batch);
    return operand;
}

static void integers(struct library_call *call, const POINTER *slot, unsigned access,
                     int64_t count) {
    if (*slot)
        library_array(call, slot, access, TYPE_OF(I32), count);
}

/* For an `info` on the host, which only says that the arguments were good. */
static void answer_info(struct library_call *call) {
    library_answer(call, (const POINTER *)library_argument_named(call, "info"), INT(0),
                   sizeof(int));
}

static int *pivots_of(struct library_run *run, const POINTER *slot, int64_t n, int64_t member) {
    return lapack_pivots(run, slot, n, member, "getrfBatched", false);
}

static void describe_getrf(struct library_call *call) {
    const struct getrf_arguments *a = library_arguments(call);
    matrices(call, &a->A, UPDATE, a->n, a->n, a->batchSize);
    integers(call, &a->P, WRITE, a->n * a->batchSize);
    integers(call, &a->info, WRITE, a->batchSize);
    cublas_skip_if(call, !a->n || !a->batchSize);
}

static void store_info(struct library_run *run, const POINTER *slot, int64_t member, int info) {
    if (*slot)
        ((int *)library_host(run, slot))[member] = info;
}

static void compute_getrf(struct library_run *run) {
    const struct value_type *type = library_call_of(run)->type;
    const struct getrf_arguments *a = library_arguments(library_call_of(run));
    for (int64_t member = 0; member < a->batchSize; member++) {
        void *matrix = library_member(run, &a->A, member);
        int info = a->P ? 0 : lapack_factor_in_order(type, matrix, a->n, a->n, a->lda);
        if (a->P)
            OPENBLAS(type, "getrf", &a->n, &a->n, matrix, &a->lda,
                     (int *)library_host(run, &a->P) + member * a->n, &info);
        store_info(run, &a->info, member, info);
        library_hint_singular(run, member, info);
    }
}

static void describe_getrs(struct library_call *call) {
    const struct getrs_arguments *a = library_arguments(call);
    library_require_host(call, &a->info, sizeof(int));
    cublas_require_batch(call, &a->batchSize, 1, CUBLAS_EXECUTION_FAILED);
    matrices(call, &a->Aarray, READ, a->n, a->n, a->batchSize);
    integers(call, &a->devIpiv, READ, a->n * a->batchSize);
    matrices(call, &a->Barray, UPDATE, a->n, a->nrhs, a->batchSize);
    cublas_skip_if(call, !a->n || !a->nrhs || !a->batchSize);
}

static void compute_getrs(struct library_run *run) {
    const struct getrs_arguments *a = library_arguments(library_call_of(run));
    int *pivots;
    for (int64_t i = 0; i < a->batchSize && (pivots = pivots_of(run, &a->devIpiv, a->n, i)); i++)
        OPENBLAS(library_call_of(run)->type, "getrs", openblas_operation(a->trans), &a->n, &a->nrhs,
                 library_member(run, &a->Aarray, i), &a->lda, pivots,
                 library_member(run, &a->Barray, i), &a->ldb, INT(0));
}

static void describe_getri(struct library_call *call) {
    const struct getri_arguments *a = library_arguments(call);
    matrices(call, &a->A, READ, a->n, a->n, a->batchSize)->is_apart = true;
    integers(call, &a->P, READ, a->n * a->batchSize);
    matrices(call, &a->C, WRITE, a->n, a->n, a->batchSize);
    integers(call, &a->info, WRITE, a->batchSize);
    cublas_skip_if(call, !a->n || !a->batchSize);
}

/* Solves for the identity, so that a singular matrix gives infinities as on a card. */
static int invert(const struct value_type *type, int64_t n, void *factors, int64_t leading,
                  const int *pivots, void *inverse, int64_t inverse_leading) {
    double complex zero = 0, one;
    numbers_store(type, &one, 0, 1);
    OPENBLAS(type, "laset", "A", &n, &n, &zero, &one, inverse, &inverse_leading);
    OPENBLAS(type, "getrs", "N", &n, &n, factors, &leading, pivots, inverse, &inverse_leading,
             INT(0));
    for (int i = 0; i < n; i++)
        if (numbers_load(type, factors, i * (leading + 1)) == 0)
            return i + 1;
    return 0;
}

static void compute_getri(struct library_run *run) {
    const struct getri_arguments *a = library_arguments(library_call_of(run));
    int *pivots;
    for (int64_t i = 0; i < a->batchSize && (pivots = pivots_of(run, &a->P, a->n, i)); i++)
        store_info(run, &a->info, i,
                   invert(library_call_of(run)->type, a->n, library_member(run, &a->A, i), a->lda,
                          pivots, library_member(run, &a->C, i), a->ldc));
}

enum { MOST_TO_INVERT = 32 };

static void describe_matinv(struct library_call *call) {
    const struct matinv_arguments *a = library_arguments(call);
    library_require_range(call, &a->n, 0, MOST_TO_INVERT);
    matrices(call, &a->A, READ, a->n, a->n, a->batchSize);
    matrices(call, &a->Ainv, WRITE, a->n, a->n, a->batchSize);
    integers(call, &a->info, WRITE, a->batchSize);
    cublas_skip_if(call, !a->n || !a->batchSize);
}

static void compute_matinv(struct library_run *run) {
    const struct value_type *type = library_call_of(run)->type;
    const struct matinv_arguments *a = library_arguments(library_call_of(run));
    double complex factors[MOST_TO_INVERT * MOST_TO_INVERT];
    int pivots[MOST_TO_INVERT];
    for (int64_t i = 0; i < a->batchSize; i++) {
        numbers_convert(type, factors, a->n, type, library_member(run, &a->A, i), a->lda, a->n,
                        a->n);
        OPENBLAS(type, "getrf", &a->n, &a->n, factors, &a->n, pivots, INT(0));
        store_info(run, &a->info, i,
                   invert(type, a->n, factors, a->n, pivots, library_member(run, &a->Ainv, i),
                          a->lda_inv));
    }
}

static void describe_geqrf(struct library_call *call) {
    const struct geqrf_arguments *a = library_arguments(call);
    library_require_host(call, &a->info, sizeof(int));
    matrices(call, &a->Aarray, UPDATE, a->m, a->n, a->batchSize);
    library_repeat_by_pointers(
        library_array(call, &a->TauArray, WRITE, call->type, a->m < a->n ? a->m : a->n),
        a->batchSize);
    cublas_skip_if(call, !a->m || !a->n || !a->batchSize);
}

static void compute_geqrf(struct library_run *run) {
    const struct value_type *type = library_call_of(run)->type;
    const struct geqrf_arguments *a = library_arguments(library_call_of(run));
    void *space = library_scratch(run, (uint64_t)a->n, type->size);
    for (int64_t i = 0; space && i < a->batchSize; i++)
        OPENBLAS(type, "geqr2", &a->m, &a->n, library_member(run, &a->Aarray, i), &a->lda,
                 library_member(run, &a->TauArray, i), space, INT(0));
}

static void describe_gels(struct library_call *call) {
    const struct gels_arguments *a = library_arguments(call);
    library_require_host(call, &a->info, sizeof(int));
    matrices(call, &a->Aarray, UPDATE, a->m, a->n, a->batchSize);
    matrices(call, &a->Carray, UPDATE, a->m, a->nrhs, a->batchSize);
    integers(call, &a->devInfoArray, WRITE, a->batchSize);
    if ((a->trans || (a->m && a->m < a->n)) && !call->is_stopped)
        finding_fix(library_refuse(call, CUBLAS_NOT_SUPPORTED,
                                   "solves only untransposed systems with m of at least n"),
                    "transpose the matrices beforehand, or use cuSOLVER's gesvd");
    cublas_skip_if(call, !a->m || !a->n || !a->nrhs || !a->batchSize);
}

static void compute_gels(struct library_run *run) {
    const struct value_type *type = library_call_of(run)->type;
    const struct gels_arguments *a = library_arguments(library_call_of(run));
    int64_t size = 2 * a->n + a->nrhs;
    void *space = library_scratch(run, (uint64_t)size, type->size);
    for (int64_t i = 0; space && i < a->batchSize; i++) {
        int info;
        OPENBLAS(type, "gels", "N", &a->m, &a->n, &a->nrhs, library_member(run, &a->Aarray, i),
                 &a->lda, library_member(run, &a->Carray, i), &a->ldc, space, &size, &info);
        store_info(run, &a->devInfoArray, i, info);
    }
}

#define ROW(name, apply)                                                                       \
    BLAS_ROW("cublas{S,D,C,Z}" #name "Batched", "SDCZ", name, describe_##name, compute_##name, \
             apply)

const struct library_row cublas_factor_rows[] = {
    ROW(getrf, NULL),
    ROW(getrs, answer_info),
    ROW(getri, NULL),
    ROW(matinv, NULL),
    ROW(geqrf, answer_info),
    ROW(gels, answer_info),
    {0},
};
