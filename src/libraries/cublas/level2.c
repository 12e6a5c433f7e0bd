/* A matrix and vectors. */
#include "libraries/cublas/cublas.h"

#define X_AND_Y      \
    POINTER x;       \
    INTEGER incx;    \
    POINTER beta, y; \
    INTEGER incy

SIGNATURE(gemv, POINTER handle; OPERATION trans; COUNT m, n; POINTER alpha, A; INTEGER lda;
          X_AND_Y);
SIGNATURE(gemv_batched, POINTER handle; OPERATION trans; COUNT m, n; POINTER alpha, Aarray;
          INTEGER lda; POINTER xarray; INTEGER incx; POINTER beta, yarray; INTEGER incy;
          INTEGER batchCount);
SIGNATURE(gemv_strided, POINTER handle; OPERATION trans; COUNT m, n; POINTER alpha, A; INTEGER lda;
          WIDE strideA; POINTER x; INTEGER incx; WIDE stridex; POINTER beta, y; INTEGER incy;
          WIDE stridey; INTEGER batchCount);
SIGNATURE(gbmv, POINTER handle; OPERATION trans; COUNT m, n, kl, ku; POINTER alpha, A; INTEGER lda;
          X_AND_Y);
SIGNATURE(symv, POINTER handle; TRIANGLE uplo; COUNT n; POINTER alpha, A; INTEGER lda; X_AND_Y);
SIGNATURE(sbmv, POINTER handle; TRIANGLE uplo; COUNT n, k; POINTER alpha, A; INTEGER lda; X_AND_Y);
SIGNATURE(spmv, POINTER handle; TRIANGLE uplo; COUNT n; POINTER alpha, AP; X_AND_Y);
SIGNATURE(trmv, POINTER handle; TRIANGLE uplo; OPERATION trans; DIAGONAL diag; COUNT n; POINTER A;
          INTEGER lda; POINTER x; INTEGER incx);
SIGNATURE(tbmv, POINTER handle; TRIANGLE uplo; OPERATION trans; DIAGONAL diag; COUNT n, k;
          POINTER A; INTEGER lda; POINTER x; INTEGER incx);
SIGNATURE(tpmv, POINTER handle; TRIANGLE uplo; OPERATION trans; DIAGONAL diag; COUNT n;
          POINTER AP, x; INTEGER incx);
SIGNATURE(ger, POINTER handle; COUNT m, n; POINTER alpha, x; INTEGER incx; POINTER y; INTEGER incy;
          POINTER A; INTEGER lda);
SIGNATURE(syr, POINTER handle; TRIANGLE uplo; COUNT n; POINTER alpha, x; INTEGER incx; POINTER A;
          INTEGER lda);
SIGNATURE(spr, POINTER handle; TRIANGLE uplo; COUNT n; POINTER alpha, x; INTEGER incx; POINTER AP);
SIGNATURE(syr2, POINTER handle; TRIANGLE uplo; COUNT n; POINTER alpha, x; INTEGER incx; POINTER y;
          INTEGER incy; POINTER A; INTEGER lda);
SIGNATURE(spr2, POINTER handle; TRIANGLE uplo; COUNT n; POINTER alpha, x; INTEGER incx; POINTER y;
          INTEGER incy; POINTER AP);

enum { REAL_ALPHA = 1 };

/* The step is the argument after the vector. */
static struct library_operand *vector(struct library_call *call, const POINTER *slot,
                                      unsigned access, int64_t count) {
    const int64_t *step = (const int64_t *)slot + 1;
    library_require_not_zero(call, step);
    return library_vector(call, slot, access, call->type, count, step);
}

static struct library_operand *packed(struct library_call *call, const POINTER *slot,
                                      unsigned access, int64_t n) {
    return library_array(call, slot, access, call->type,
                         n > INT32_MAX ? INT64_MAX : n * (n + 1) / 2);
}

/* The corners of a band's storage are not used. */
static struct library_operand *band(struct library_call *call, const POINTER *slot, int64_t lower,
                                    int64_t upper, int64_t n) {
    int64_t rows = lower > INT32_MAX || upper > INT32_MAX ? INT64_MAX : lower + upper + 1;
    return library_matrix(call, slot, READ | PARTLY, call->type, rows, n,
                          (const int64_t *)slot + 1);
}

static struct library_operand *alpha_of(struct library_call *call, const POINTER *slot) {
    return library_scalar(call, slot, READ,
                          call->row->constant == REAL_ALPHA ? numbers_real_type(call->type)
                                                            : call->type);
}

/* y = alpha A x + beta y, where `x` leads to x, incx, beta, y and incy. */
static void describe_vectors(struct library_call *call, const struct library_operand *alpha,
                             const POINTER *x, int64_t x_count, int64_t y_count) {
    struct library_operand *beta = library_scalar(call, x + 2, READ, call->type);
    struct library_operand *input = vector(call, x, READ, x_count);
    input->factor = alpha;
    input->is_apart = true;
    vector(call, x + 3, UPDATE, y_count)->factor = beta;
    cublas_skip_if(call, !x_count || !y_count);
}

static void describe_gemv(struct library_call *call) {
    const struct gemv_arguments *a = library_arguments(call);
    struct library_operand *alpha = alpha_of(call, &a->alpha);
    library_matrix(call, &a->A, READ, call->type, a->m, a->n, &a->lda)->factor = alpha;
    describe_vectors(call, alpha, &a->x, a->trans ? a->m : a->n, a->trans ? a->n : a->m);
}

static void describe_gemv_batched(struct library_call *call) {
    const struct gemv_batched_arguments *a = library_arguments(call);
    cublas_require_batch(call, &a->batchCount, 0, CUBLAS_EXECUTION_FAILED);
    describe_gemv(call);
    for (uint32_t i = 0; i < call->work.operand_count; i++)
        if (call->work.operands[i].form != LIBRARY_SCALAR)
            library_repeat_by_pointers(&call->work.operands[i], a->batchCount);
    cublas_skip_if(call, !a->batchCount);
}

static void describe_gemv_strided(struct library_call *call) {
    const struct gemv_strided_arguments *a = library_arguments(call);
    cublas_require_batch(call, &a->batchCount, 0, CUBLAS_EXECUTION_FAILED);
    struct library_operand *alpha = alpha_of(call, &a->alpha);
    struct library_operand *beta = library_scalar(call, &a->beta, READ, call->type);
    struct library_operand *matrix =
        library_matrix(call, &a->A, READ, call->type, a->m, a->n, &a->lda);
    struct library_operand *x = vector(call, &a->x, READ, a->trans ? a->m : a->n);
    struct library_operand *y = vector(call, &a->y, UPDATE, a->trans ? a->n : a->m);
    matrix->factor = x->factor = alpha;
    x->is_apart = true;
    y->factor = beta;
    library_repeat(call, matrix, a->batchCount, &a->strideA);
    library_repeat(call, x, a->batchCount, &a->stridex);
    library_repeat(call, y, a->batchCount, &a->stridey);
    cublas_skip_if(call, !a->m || !a->n || !a->batchCount);
}

static void describe_gbmv(struct library_call *call) {
    const struct gbmv_arguments *a = library_arguments(call);
    struct library_operand *alpha = alpha_of(call, &a->alpha);
    band(call, &a->A, a->kl, a->ku, a->n)->factor = alpha;
    describe_vectors(call, alpha, &a->x, a->trans ? a->m : a->n, a->trans ? a->n : a->m);
}

static void describe_symv(struct library_call *call) {
    const struct symv_arguments *a = library_arguments(call);
    struct library_operand *alpha = alpha_of(call, &a->alpha);
    struct library_operand *matrix =
        library_matrix(call, &a->A, READ, call->type, a->n, a->n, &a->lda);
    library_triangle(matrix, a->uplo, DIAGONAL_STORED);
    matrix->factor = alpha;
    describe_vectors(call, alpha, &a->x, a->n, a->n);
}

static void describe_sbmv(struct library_call *call) {
    const struct sbmv_arguments *a = library_arguments(call);
    struct library_operand *alpha = alpha_of(call, &a->alpha);
    band(call, &a->A, a->k, 0, a->n)->factor = alpha;
    describe_vectors(call, alpha, &a->x, a->n, a->n);
}

static void describe_spmv(struct library_call *call) {
    const struct spmv_arguments *a = library_arguments(call);
    struct library_operand *alpha = alpha_of(call, &a->alpha);
    packed(call, &a->AP, READ, a->n)->factor = alpha;
    describe_vectors(call, alpha, &a->x, a->n, a->n);
}

static void describe_trmv(struct library_call *call) {
    const struct trmv_arguments *a = library_arguments(call);
    library_triangle(library_matrix(call, &a->A, READ, call->type, a->n, a->n, &a->lda), a->uplo,
                     a->diag);
    vector(call, &a->x, UPDATE, a->n);
    cublas_skip_if(call, !a->n);
}

static void describe_tbmv(struct library_call *call) {
    const struct tbmv_arguments *a = library_arguments(call);
    band(call, &a->A, a->k, 0, a->n);
    vector(call, &a->x, UPDATE, a->n);
    cublas_skip_if(call, !a->n);
}

static void describe_tpmv(struct library_call *call) {
    const struct tpmv_arguments *a = library_arguments(call);
    packed(call, &a->AP, a->diag == DIAGONAL_UNIT ? READ | PARTLY : READ, a->n);
    vector(call, &a->x, UPDATE, a->n);
    cublas_skip_if(call, !a->n);
}

static void describe_ger(struct library_call *call) {
    const struct ger_arguments *a = library_arguments(call);
    struct library_operand *alpha = alpha_of(call, &a->alpha);
    vector(call, &a->x, READ, a->m)->factor = alpha;
    vector(call, &a->y, READ, a->n)->factor = alpha;
    library_matrix(call, &a->A, UPDATE, call->type, a->m, a->n, &a->lda);
    cublas_skip_if(call, !a->m || !a->n);
}

/* All four updates of a triangle begin alike. `y` may be null, and so may `leading`. */
static void describe_update(struct library_call *call, const POINTER *y, const POINTER *matrix,
                            const int64_t *leading) {
    const struct spr_arguments *a = library_arguments(call);
    struct library_operand *alpha = alpha_of(call, &a->alpha);
    vector(call, &a->x, READ, a->n)->factor = alpha;
    if (y)
        vector(call, y, READ, a->n)->factor = alpha;
    if (leading)
        library_triangle(library_matrix(call, matrix, UPDATE, call->type, a->n, a->n, leading),
                         a->uplo, DIAGONAL_STORED);
    else
        packed(call, matrix, UPDATE, a->n);
    cublas_skip_if(call, !a->n);
}

static void describe_syr(struct library_call *call) {
    const struct syr_arguments *a = library_arguments(call);
    describe_update(call, NULL, &a->A, &a->lda);
}

static void describe_spr(struct library_call *call) {
    const struct spr_arguments *a = library_arguments(call);
    describe_update(call, NULL, &a->AP, NULL);
}

static void describe_syr2(struct library_call *call) {
    const struct syr2_arguments *a = library_arguments(call);
    describe_update(call, &a->y, &a->A, &a->lda);
}

static void describe_spr2(struct library_call *call) {
    const struct spr2_arguments *a = library_arguments(call);
    describe_update(call, &a->y, &a->AP, NULL);
}

#define ROW(name, types, signature, ...) \
    BLAS_ROW(name, types, signature, describe_##signature, blas_compute, __VA_ARGS__)

const struct library_row cublas_level2_rows[] = {
    ROW("cublas{S,D,C,Z}gemv_v2", "SDCZ", gemv, .flags = LIBRARY_LENIENT),
    ROW("cublas{S,D,C,Z}gemvBatched", "SDCZ", gemv_batched, .flags = LIBRARY_LENIENT,
        .routine = "gemv"),
    ROW("cublas{S,D,C,Z}gemvStridedBatched", "SDCZ", gemv_strided, .flags = LIBRARY_LENIENT,
        .routine = "gemv"),
    ROW("cublas{S,D,C,Z}gbmv_v2", "SDCZ", gbmv, NULL),
    ROW("cublas{S,D,C,Z}symv_v2", "SDCZ", symv, NULL),
    ROW("cublas{C,Z}hemv_v2", "CZ", symv, NULL),
    ROW("cublas{Ss,Ds,Ch,Zh}bmv_v2", "SDCZ", sbmv, NULL),
    ROW("cublas{Ss,Ds,Ch,Zh}pmv_v2", "SDCZ", spmv, NULL),
    ROW("cublas{S,D,C,Z}trmv_v2", "SDCZ", trmv, NULL),
    ROW("cublas{S,D,C,Z}trsv_v2", "SDCZ", trmv, NULL),
    ROW("cublas{S,D,C,Z}tbmv_v2", "SDCZ", tbmv, NULL),
    ROW("cublas{S,D,C,Z}tbsv_v2", "SDCZ", tbmv, NULL),
    ROW("cublas{S,D,C,Z}tpmv_v2", "SDCZ", tpmv, NULL),
    ROW("cublas{S,D,C,Z}tpsv_v2", "SDCZ", tpmv, NULL),
    ROW("cublas{Sger,Dger,Cgeru,Zgeru}_v2", "SDCZ", ger, NULL),
    ROW("cublas{C,Z}gerc_v2", "CZ", ger, NULL),
    ROW("cublas{S,D,C,Z}syr_v2", "SDCZ", syr, NULL),
    ROW("cublas{C,Z}her_v2", "CZ", syr, .constant = REAL_ALPHA),
    ROW("cublas{Ss,Ds,Ch,Zh}pr_v2", "SDCZ", spr, .constant = REAL_ALPHA),
    ROW("cublas{Ssy,Dsy,Che,Zhe}r2_v2", "SDCZ", syr2, NULL),
    ROW("cublas{Ss,Ds,Ch,Zh}pr2_v2", "SDCZ", spr2, NULL),
    {0},
};
