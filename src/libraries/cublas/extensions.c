/* Sums, diagonal scaling and packing, which BLAS lacks. */
#include "libraries/cublas/cublas.h"

SIGNATURE(geam, POINTER handle; OPERATION transa, transb; COUNT m, n; POINTER alpha, A; INTEGER lda;
          POINTER beta, B; INTEGER ldb; POINTER C; INTEGER ldc);
SIGNATURE(dgmm, POINTER handle; SIDE mode; COUNT m, n; POINTER A; INTEGER lda; POINTER x;
          INTEGER incx; POINTER C; INTEGER ldc);
SIGNATURE(tpttr, POINTER handle; TRIANGLE uplo; COUNT n; POINTER AP, A; INTEGER lda);
SIGNATURE(trttp, POINTER handle; TRIANGLE uplo; COUNT n; POINTER A; INTEGER lda; POINTER AP);

static void require_in_place(struct library_call *call, const char *name, OPERATION operation,
                             int64_t leading) {
    const struct geam_arguments *a = library_arguments(call);
    if ((operation || leading != a->ldc) && !call->is_stopped)
        finding_fix(library_refuse(call, CUBLAS_INVALID_VALUE,
                                   "is given one matrix for %s and C, with %s", name,
                                   operation ? "a transpose" : "two leading dimensions"),
                    "give C memory of its own");
}

static void describe_geam(struct library_call *call) {
    const struct geam_arguments *a = library_arguments(call);
    struct library_operand *alpha = library_scalar(call, &a->alpha, READ, call->type);
    struct library_operand *beta = library_scalar(call, &a->beta, READ, call->type);
    cublas_matrix(call, &a->A, READ, call->type, a->transa, a->m, a->n, &a->lda)->factor = alpha;
    cublas_matrix(call, &a->B, READ, call->type, a->transb, a->m, a->n, &a->ldb)->factor = beta;
    library_matrix(call, &a->C, WRITE, call->type, a->m, a->n, &a->ldc);
    if (a->m && a->n && a->A == a->C)
        require_in_place(call, "A", a->transa, a->lda);
    if (a->m && a->n && a->B == a->C)
        require_in_place(call, "B", a->transb, a->ldb);
    cublas_skip_if(call, !a->m || !a->n);
}

static double complex term(const struct value_type *type, double complex factor, const void *matrix,
                           OPERATION operation, int64_t leading, int64_t row, int64_t column) {
    if (factor == 0)
        return 0;
    double complex value =
        numbers_load(type, matrix, operation ? column + row * leading : row + column * leading);
    if (!numbers_is_complex(type))
        return creal(factor) * creal(value);
    return factor * (operation == OPERATION_ADJOINT ? conj(value) : value);
}

static void compute_geam(struct library_run *run) {
    const struct value_type *type = library_call_of(run)->type;
    const struct geam_arguments *a = library_arguments(library_call_of(run));
    double complex alpha = numbers_load(type, library_host(run, &a->alpha), 0);
    double complex beta = numbers_load(type, library_host(run, &a->beta), 0);
    void *first = library_host(run, &a->A), *second = library_host(run, &a->B);
    void *result = library_host(run, &a->C);
    for (int64_t column = 0; column < a->n; column++)
        for (int64_t row = 0; row < a->m; row++)
            numbers_store(type, result, row + column * a->ldc,
                          term(type, alpha, first, a->transa, a->lda, row, column) +
                              term(type, beta, second, a->transb, a->ldb, row, column));
}

static void describe_dgmm(struct library_call *call) {
    const struct dgmm_arguments *a = library_arguments(call);
    library_matrix(call, &a->A, READ, call->type, a->m, a->n, &a->lda);
    library_vector(call, &a->x, READ, call->type, a->mode == SIDE_LEFT ? a->m : a->n, &a->incx);
    library_matrix(call, &a->C, WRITE, call->type, a->m, a->n, &a->ldc);
    cublas_skip_if(call, !a->m || !a->n);
}

static void compute_dgmm(struct library_run *run) {
    const struct value_type *type = library_call_of(run)->type;
    const struct dgmm_arguments *a = library_arguments(library_call_of(run));
    const void *matrix = library_host(run, &a->A), *x = library_host(run, &a->x);
    void *result = library_host(run, &a->C);
    int64_t first = a->incx < 0 ? -a->incx * ((a->mode == SIDE_LEFT ? a->m : a->n) - 1) : 0;
    for (int64_t column = 0; column < a->n; column++)
        for (int64_t row = 0; row < a->m; row++) {
            double complex value = numbers_load(type, matrix, row + column * a->lda);
            double complex factor =
                numbers_load(type, x, first + (a->mode == SIDE_LEFT ? row : column) * a->incx);
            numbers_store(type, result, row + column * a->ldc,
                          numbers_is_complex(type) ? factor * value : creal(factor) * creal(value));
        }
}

static void describe_packing(struct library_call *call, const POINTER *matrix,
                             const POINTER *packed, bool packs) {
    const struct tpttr_arguments *a = library_arguments(call);
    library_triangle(library_matrix(call, matrix, packs ? READ : WRITE, call->type, a->n, a->n,
                                    (const int64_t *)matrix + 1),
                     a->uplo, DIAGONAL_STORED);
    library_array(call, packed, packs ? WRITE : READ, call->type, a->n * (a->n + 1) / 2);
    cublas_skip_if(call, !a->n);
}

static void describe_tpttr(struct library_call *call) {
    const struct tpttr_arguments *a = library_arguments(call);
    describe_packing(call, &a->A, &a->AP, false);
}

static void describe_trttp(struct library_call *call) {
    const struct trttp_arguments *a = library_arguments(call);
    describe_packing(call, &a->A, &a->AP, true);
}

static void compute_tpttr(struct library_run *run) {
    const struct tpttr_arguments *a = library_arguments(library_call_of(run));
    OPENBLAS(library_call_of(run)->type, "tpttr", a->uplo == TRIANGLE_LOWER ? "L" : "U", &a->n,
             library_host(run, &a->AP), library_host(run, &a->A), &a->lda, INT(0));
}

static void compute_trttp(struct library_run *run) {
    const struct trttp_arguments *a = library_arguments(library_call_of(run));
    OPENBLAS(library_call_of(run)->type, "trttp", a->uplo == TRIANGLE_LOWER ? "L" : "U", &a->n,
             library_host(run, &a->A), &a->lda, library_host(run, &a->AP), INT(0));
}

#define ROW(name) BLAS_ROW("cublas{S,D,C,Z}" #name, "SDCZ", name, describe_##name, compute_##name)

const struct library_row cublas_extension_rows[] = {
    ROW(geam), ROW(dgmm), ROW(tpttr), ROW(trttp), {0}};
