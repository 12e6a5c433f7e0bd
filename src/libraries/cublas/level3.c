/* Products with symmetric and triangular matrices. */
#include "api/backend.h"
#include "libraries/cublas/cublas.h"

#define B_AND_C      \
    POINTER B;       \
    INTEGER ldb;     \
    POINTER beta, C; \
    INTEGER ldc
#define TRIANGULAR    \
    POINTER handle;   \
    SIDE side;        \
    TRIANGLE uplo;    \
    OPERATION trans;  \
    DIAGONAL diag;    \
    COUNT m, n;       \
    POINTER alpha, A; \
    INTEGER lda;      \
    POINTER B;        \
    INTEGER ldb

SIGNATURE(symm, POINTER handle; SIDE side; TRIANGLE uplo; COUNT m, n; POINTER alpha, A; INTEGER lda;
          B_AND_C);
SIGNATURE(syrk, POINTER handle; TRIANGLE uplo; OPERATION trans; COUNT n, k; POINTER alpha, A;
          INTEGER lda; POINTER beta, C; INTEGER ldc);
SIGNATURE(syr2k, POINTER handle; TRIANGLE uplo; OPERATION trans; COUNT n, k; POINTER alpha, A;
          INTEGER lda; B_AND_C);
SIGNATURE(trsm, TRIANGULAR);
SIGNATURE(trsm_batched, TRIANGULAR; COUNT batchCount);
SIGNATURE(trmm, TRIANGULAR; POINTER C; INTEGER ldc);

enum { HERMITIAN = 1 };

static void describe_symm(struct library_call *call) {
    const struct symm_arguments *a = library_arguments(call);
    int64_t order = a->side == SIDE_LEFT ? a->m : a->n;
    struct library_operand *alpha = library_scalar(call, &a->alpha, READ, call->type);
    struct library_operand *beta = library_scalar(call, &a->beta, READ, call->type);
    struct library_operand *matrix =
        library_matrix(call, &a->A, READ, call->type, order, order, &a->lda);
    library_triangle(matrix, a->uplo, DIAGONAL_STORED);
    matrix->factor = alpha;
    library_matrix(call, &a->B, READ, call->type, a->m, a->n, &a->ldb)->factor = alpha;
    library_matrix(call, &a->C, UPDATE, call->type, a->m, a->n, &a->ldc)->factor = beta;
    cublas_skip_if(call, !a->m || !a->n);
}

/* The library takes either transpose for the one that the routine has. `b` may be null, and `beta`
 * leads to beta, C and ldc. */
static void describe_rank_update(struct library_call *call, const POINTER *b, const POINTER *beta) {
    struct syrk_arguments *a = library_arguments(call);
    bool is_hermitian = call->row->constant == HERMITIAN;
    const struct value_type *real = is_hermitian ? numbers_real_type(call->type) : call->type;
    if (a->trans && backend->is_virtual)
        a->trans = is_hermitian ? OPERATION_ADJOINT : OPERATION_TRANSPOSE;
    struct library_operand *alpha = library_scalar(call, &a->alpha, READ, b ? call->type : real);
    struct library_operand *old = library_scalar(call, beta, READ, real);
    cublas_matrix(call, &a->A, READ, call->type, a->trans, a->n, a->k, &a->lda)->factor = alpha;
    if (b)
        cublas_matrix(call, b, READ, call->type, a->trans, a->n, a->k, (const int64_t *)b + 1)
            ->factor = alpha;
    struct library_operand *result =
        library_matrix(call, beta + 1, UPDATE, call->type, a->n, a->n, (const int64_t *)beta + 2);
    library_triangle(result, a->uplo, DIAGONAL_STORED);
    result->factor = old;
    cublas_skip_if(call, !a->n);
}

static void describe_syrk(struct library_call *call) {
    describe_rank_update(call, NULL,
                         &((const struct syrk_arguments *)library_arguments(call))->beta);
}

static void describe_syr2k(struct library_call *call) {
    const struct syr2k_arguments *a = library_arguments(call);
    describe_rank_update(call, &a->B, &a->beta);
}

static void compute_syrkx(struct library_run *run) {
    struct library_call *call = library_call_of(run);
    const struct syr2k_arguments *a = library_arguments(call);
    bool is_hermitian = call->row->constant == HERMITIAN;
    const char *other = is_hermitian ? "C" : "T";
    double complex beta;
    numbers_store(
        call->type, &beta, 0,
        numbers_load(library_operand_in(run, &a->beta)->type, library_host(run, &a->beta), 0));
    void *result = library_host(run, &a->C);
    OPENBLAS(call->type, "gemmt", a->uplo == TRIANGLE_LOWER ? "L" : "U", a->trans ? other : "N",
             a->trans ? "N" : other, &a->n, &a->k, library_host(run, &a->alpha),
             library_host(run, &a->A), &a->lda, library_host(run, &a->B), &a->ldb, &beta, result,
             &a->ldc);
    for (int64_t i = 0; is_hermitian && i < a->n; i++)
        numbers_store(call->type, result, i * (a->ldc + 1),
                      creal(numbers_load(call->type, result, i * (a->ldc + 1))));
}

static void describe_triangular(struct library_call *call, unsigned access, const int64_t *batch) {
    const struct trsm_arguments *a = library_arguments(call);
    int64_t order = a->side == SIDE_LEFT ? a->m : a->n;
    struct library_operand *alpha = library_scalar(call, &a->alpha, READ, call->type);
    struct library_operand *matrix =
        library_matrix(call, &a->A, READ, call->type, order, order, &a->lda);
    struct library_operand *other =
        library_matrix(call, &a->B, access, call->type, a->m, a->n, &a->ldb);
    library_triangle(matrix, a->uplo, a->diag);
    matrix->factor = alpha;
    if (batch) {
        library_repeat_by_pointers(matrix, *batch);
        library_repeat_by_pointers(other, *batch);
    }
    cublas_skip_if(call, !a->m || !a->n || (batch && !*batch));
}

static void describe_trsm(struct library_call *call) {
    describe_triangular(call, UPDATE, NULL);
}

static void describe_trsm_batched(struct library_call *call) {
    describe_triangular(
        call, UPDATE,
        &((const struct trsm_batched_arguments *)library_arguments(call))->batchCount);
}

static void describe_trmm(struct library_call *call) {
    const struct trmm_arguments *a = library_arguments(call);
    describe_triangular(call, READ, NULL);
    library_matrix(call, &a->C, WRITE, call->type, a->m, a->n, &a->ldc);
}

/* The reference routine works in place. */
static void compute_trmm(struct library_run *run) {
    struct library_call *call = library_call_of(run);
    const struct trmm_arguments *a = library_arguments(call);
    void *result = library_host(run, &a->C);
    numbers_convert(call->type, result, a->ldc, call->type, library_host(run, &a->B), a->ldb, a->m,
                    a->n);
    OPENBLAS(call->type, "trmm", a->side == SIDE_LEFT ? "L" : "R",
             a->uplo == TRIANGLE_LOWER ? "L" : "U", openblas_operation(a->trans),
             a->diag == DIAGONAL_UNIT ? "U" : "N", &a->m, &a->n, library_host(run, &a->alpha),
             library_host(run, &a->A), &a->lda, result, &a->ldc);
}

#define ROW(name, types, signature, ...) \
    BLAS_ROW(name, types, signature, describe_##signature, __VA_ARGS__)

const struct library_row cublas_level3_rows[] = {
    ROW("cublas{S,D,C,Z}symm_v2", "SDCZ", symm, blas_compute),
    ROW("cublas{C,Z}hemm_v2", "CZ", symm, blas_compute),
    ROW("cublas{S,D,C,Z}syrk_v2", "SDCZ", syrk, blas_compute),
    ROW("cublas{C,Z}herk_v2", "CZ", syrk, blas_compute, .constant = HERMITIAN),
    ROW("cublas{S,D,C,Z}syr2k_v2", "SDCZ", syr2k, blas_compute),
    ROW("cublas{C,Z}her2k_v2", "CZ", syr2k, blas_compute, .constant = HERMITIAN),
    ROW("cublas{S,D,C,Z}syrkx", "SDCZ", syr2k, compute_syrkx),
    ROW("cublas{C,Z}herkx", "CZ", syr2k, compute_syrkx, .constant = HERMITIAN),
    ROW("cublas{S,D,C,Z}trsm_v2", "SDCZ", trsm, blas_compute),
    ROW("cublas{S,D,C,Z}trsmBatched", "SDCZ", trsm_batched, blas_compute, .routine = "trsm"),
    ROW("cublas{S,D,C,Z}trmm_v2", "SDCZ", trmm, compute_trmm),
    {0},
};
