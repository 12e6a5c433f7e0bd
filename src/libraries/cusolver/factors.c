/* Cholesky, LU and symmetric indefinite factors, and solving and inverting with them. */
#include "checks/library/results.h"
#include "libraries/cusolver/cusolver.h"

#include <math.h>

#define TRIANGULAR  \
    POINTER handle; \
    TRIANGLE uplo;  \
    COUNT n;        \
    POINTER A;      \
    INTEGER lda

SIGNATURE(potrf, TRIANGULAR; SPACE);
SIGNATURE(potrf_size, TRIANGULAR; POINTER lwork);
SIGNATURE(potrfs, TRIANGULAR; POINTER devInfo; COUNT batchSize);
SIGNATURE(xpotrf, POINTER handle, params; TRIANGLE uplo; WIDE_COUNT n; X_MATRIX(A, lda);
          OPTION computeType; X_SPACE);
SIGNATURE(xpotrf_size, POINTER handle, params; TRIANGLE uplo; WIDE_COUNT n; X_MATRIX(A, lda);
          OPTION computeType; X_SIZES);
SIGNATURE(potrs, POINTER handle; TRIANGLE uplo; COUNT n, nrhs; POINTER A; INTEGER lda; POINTER B;
          INTEGER ldb; POINTER devInfo);
SIGNATURE(potrss, POINTER handle; TRIANGLE uplo; COUNT n, nrhs; POINTER A; INTEGER lda; POINTER B;
          INTEGER ldb; POINTER devInfo; COUNT batchSize);
SIGNATURE(xpotrs, POINTER handle, params; TRIANGLE uplo; WIDE_COUNT n, nrhs; X_MATRIX(A, lda);
          X_MATRIX(B, ldb); POINTER devInfo);
SIGNATURE(xtrtri, POINTER handle; TRIANGLE uplo; DIAGONAL diag; WIDE_COUNT n; X_MATRIX(A, lda);
          X_SPACE);
SIGNATURE(xtrtri_size, POINTER handle; TRIANGLE uplo; DIAGONAL diag; WIDE_COUNT n; X_MATRIX(A, lda);
          X_SIZES);

SIGNATURE(getrf, POINTER handle; COUNT m, n; POINTER A; INTEGER lda; POINTER work, ipiv, devInfo);
SIGNATURE(getrf_size, POINTER handle; COUNT m, n; POINTER A; INTEGER lda; POINTER lwork);
SIGNATURE(xgetrf, POINTER handle, params; WIDE_COUNT m, n; X_MATRIX(A, lda); POINTER ipiv;
          OPTION computeType; X_SPACE);
SIGNATURE(xgetrf_size, POINTER handle, params; WIDE_COUNT m, n; X_MATRIX(A, lda);
          OPTION computeType; X_SIZES);
SIGNATURE(getrs, POINTER handle; OPERATION trans; COUNT n, nrhs; POINTER A; INTEGER lda;
          POINTER ipiv, B; INTEGER ldb; POINTER devInfo);
SIGNATURE(xgetrs, POINTER handle, params; OPERATION trans; WIDE_COUNT n, nrhs; X_MATRIX(A, lda);
          POINTER ipiv; X_MATRIX(B, ldb); POINTER devInfo);

SIGNATURE(sytrf, TRIANGULAR; POINTER ipiv; SPACE);
SIGNATURE(sytrf_size, POINTER handle; COUNT n; POINTER A; INTEGER lda; POINTER lwork);
SIGNATURE(xsytrs, POINTER handle; TRIANGLE uplo; WIDE_COUNT n, nrhs; X_MATRIX(A, lda); POINTER ipiv;
          X_MATRIX(B, ldb); X_SPACE);
SIGNATURE(xsytrs_size, POINTER handle; TRIANGLE uplo; WIDE_COUNT n, nrhs; X_MATRIX(A, lda);
          POINTER ipiv; X_MATRIX(B, ldb); X_SIZES);

/* With none, no rows are exchanged. */
static void describe_pivots(struct library_call *call, const struct problem *p, unsigned access,
                            int64_t count) {
    if (*p->ipiv)
        library_array(call, p->ipiv, access,
                      library_has(p->dataTypeA) ? TYPE_OF(I64) : TYPE_OF(I32), count);
}

static void describe_in_place(struct library_call *call, solver_routine *routine) {
    const struct problem *p = solver_begin(call);
    solver_triangle(call, p->A, UPDATE, p->lda);
    solver_end(call, routine, !*p->n);
}

/* ---- Cholesky, and triangles ---- */

static int on_triangle(struct solver_step *step, const char *routine) {
    const struct problem *p = step->p;
    int info;
    OPENBLAS(step->type, routine, solver_uplo(step), p->n, solver_at(step, p->A), p->lda, &info);
    return info;
}

/* A card goes on past a pivot that is not positive, and programs look for the NaNs. */
static int potrf(struct solver_step *step) {
    const struct problem *p = step->p;
    int info = on_triangle(step, "potrf");
    for (int i = 0; !info && i < *p->n; i++)
        if (isnan(creal(numbers_load(step->type, solver_at(step, p->A), i * (*p->lda + 1)))))
            info = i + 1;
    library_hint_indefinite(step->run, library_has(p->batchSize) ? step->member : -1, info);
    int64_t done = info - 1, left = *p->n - done;
    if (info > 0)
        solver_fill_with_nan(
            step->type, (char *)solver_at(step, p->A) + done * (*p->lda + 1) * step->type->size,
            left, left, *p->lda, *p->uplo);
    return info;
}

static void describe_potrf(struct library_call *call) {
    describe_in_place(call, potrf);
}

static int potri(struct solver_step *step) {
    return on_triangle(step, "potri");
}

static void describe_potri(struct library_call *call) {
    describe_in_place(call, potri);
}

static int lauum(struct solver_step *step) {
    return on_triangle(step, "lauum");
}

static void describe_lauum(struct library_call *call) {
    describe_in_place(call, lauum);
}

static int trtri(struct solver_step *step) {
    const struct problem *p = step->p;
    int info;
    OPENBLAS(step->type, "trtri", solver_uplo(step), *p->diag == DIAGONAL_UNIT ? "U" : "N", p->n,
             solver_at(step, p->A), p->lda, &info);
    for (int64_t i = 0; *p->diag == DIAGONAL_UNIT && i < *p->n; i++)
        numbers_store(step->type, solver_at(step, p->A), i * (*p->lda + 1), 1);
    return info;
}

/* A card writes a unit diagonal, though it does not read one. */
static void describe_trtri(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    library_triangle(solver_matrix(call, p->A, WRITE, *p->n, *p->n, p->lda), *p->uplo,
                     DIAGONAL_STORED);
    solver_triangle(call, p->A, READ, p->lda);
    solver_end(call, trtri, !*p->n);
}

static int potrs(struct solver_step *step) {
    const struct problem *p = step->p;
    OPENBLAS(step->type, "potrs", solver_uplo(step), p->n, p->nrhs, solver_at(step, p->A), p->lda,
             solver_at(step, p->B), p->ldb, INT(0));
    return 0;
}

static void describe_potrs(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    if (library_has(p->batchSize))
        library_require_range(call, p->nrhs, 1, 1);
    solver_triangle(call, p->A, READ, p->lda);
    solver_matrix(call, p->B, UPDATE, *p->n, *p->nrhs, p->ldb);
    solver_end(call, potrs, !*p->n || !*p->nrhs);
}

/* ---- LU ---- */

static void store_pivots(struct solver_step *step, const int *pivots, int64_t count) {
    const struct library_operand *operand = library_operand_in(step->run, step->p->ipiv);
    if (operand)
        numbers_convert(operand->type, solver_at(step, step->p->ipiv), count, TYPE_OF(I32), pivots,
                        count, count, 1);
}

static int getrf(struct solver_step *step) {
    const struct problem *p = step->p;
    if (!*p->ipiv)
        return lapack_factor_in_order(step->type, solver_at(step, p->A), *p->m, *p->n, *p->lda);
    int64_t count = solver_least(*p->m, *p->n);
    int info, *pivots = solver_scratch(step, count);
    if (!pivots)
        return 0;
    OPENBLAS(step->type, "getrf", p->m, p->n, solver_at(step, p->A), p->lda, pivots, &info);
    store_pivots(step, pivots, count);
    library_hint_singular(step->run, -1, info);
    return info;
}

static void describe_getrf(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    if (!call->is_stopped) {
        solver_matrix(call, p->A, UPDATE, *p->m, *p->n, p->lda);
        solver_restate(call, 0);
    }
    describe_pivots(call, p, WRITE, solver_least(*p->m, *p->n));
    solver_end(call, getrf, !*p->m || !*p->n);
}

static int getrs(struct solver_step *step) {
    const struct problem *p = step->p;
    const int *pivots = lapack_pivots(step->run, p->ipiv, *p->n, 0, "getrf", false);
    if (pivots)
        OPENBLAS(step->type, "getrs", openblas_operation(*p->trans), p->n, p->nrhs,
                 solver_at(step, p->A), p->lda, pivots, solver_at(step, p->B), p->ldb, INT(0));
    return 0;
}

static void describe_getrs(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    solver_matrix(call, p->A, READ, *p->n, *p->n, p->lda);
    describe_pivots(call, p, READ, *p->n);
    solver_matrix(call, p->B, UPDATE, *p->n, *p->nrhs, p->ldb);
    solver_end(call, getrs, !*p->n || !*p->nrhs);
}

/* ---- Symmetric and indefinite ---- */

static void require_pivots(struct library_call *call, const struct problem *p) {
    if (!*p->ipiv && *p->n)
        library_unsupported(call, "%s with no pivots", call->work.name);
}

static int sytrf(struct solver_step *step) {
    const struct problem *p = step->p;
    int64_t size = solver_block_space(*p->n);
    void *space = solver_scratch(step, size);
    int info = 0;
    if (space)
        OPENBLAS(step->type, "sytrf", solver_uplo(step), p->n, solver_at(step, p->A), p->lda,
                 solver_at(step, p->ipiv), space, &size, &info);
    return info;
}

static void describe_sytrf(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    solver_triangle(call, p->A, UPDATE, p->lda);
    require_pivots(call, p);
    describe_pivots(call, p, WRITE, *p->n);
    solver_end(call, sytrf, !*p->n);
}

static int sytrs(struct solver_step *step) {
    const struct problem *p = step->p;
    const int *pivots = lapack_pivots(step->run, p->ipiv, *p->n, 0, "sytrf", true);
    if (pivots)
        OPENBLAS(step->type, "sytrs", solver_uplo(step), p->n, p->nrhs, solver_at(step, p->A),
                 p->lda, pivots, solver_at(step, p->B), p->ldb, INT(0));
    return 0;
}

static void describe_sytrs(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    solver_triangle(call, p->A, READ, p->lda);
    require_pivots(call, p);
    describe_pivots(call, p, READ, *p->n);
    solver_matrix(call, p->B, UPDATE, *p->n, *p->nrhs, p->ldb);
    solver_end(call, sytrs, !*p->n || !*p->nrhs);
}

const struct library_row cusolver_factor_rows[] = {
    SOLVER_ROWS("{S,D,C,Z}potrf", "SDCZ", potrf, describe_potrf, SOLVER_NEEDS_INFO),
    SOLVER_ROWS("Xpotrf", NULL, xpotrf, describe_potrf, 0),
    SOLVER_ROW("{S,D,C,Z}potrfBatched", "SDCZ", potrfs, describe_potrf,
               SOLVER_BY_POINTERS | SOLVER_NEEDS_BATCH),
    SOLVER_ROW("{S,D,C,Z}potrs", "SDCZ", potrs, describe_potrs, 0),
    SOLVER_ROW("Xpotrs", NULL, xpotrs, describe_potrs, 0),
    SOLVER_ROW("{S,D,C,Z}potrsBatched", "SDCZ", potrss, describe_potrs,
               SOLVER_BY_POINTERS | SOLVER_NEEDS_BATCH | SOLVER_ONE_INFO),
    SOLVER_ROWS("{S,D,C,Z}potri", "SDCZ", potrf, describe_potri, 0),
    SOLVER_ROWS("{S,D,C,Z}lauum", "SDCZ", potrf, describe_lauum, 0),
    SOLVER_ROWS("Xtrtri", NULL, xtrtri, describe_trtri, 0),
    SOLVER_ROWS("{S,D,C,Z}getrf", "SDCZ", getrf, describe_getrf, SOLVER_NEEDS_INFO),
    SOLVER_ROWS("Xgetrf", NULL, xgetrf, describe_getrf, 0),
    SOLVER_ROW("{S,D,C,Z}getrs", "SDCZ", getrs, describe_getrs, 0),
    SOLVER_ROW("Xgetrs", NULL, xgetrs, describe_getrs, 0),
    SOLVER_ROWS("{S,D,C,Z}sytrf", "SDCZ", sytrf, describe_sytrf, 0),
    SOLVER_ROWS("Xsytrs", NULL, xsytrs, describe_sytrs, 0),
    {0},
};
