/* The solvers that factor in a low precision and refine. The stand-ins factor in the full one. */
#include "libraries/cusolver/cusolver.h"

#define SYSTEM       \
    POINTER handle;  \
    INTEGER n, nrhs; \
    POINTER A;       \
    INTEGER lda;     \
    POINTER ipiv
#define TALL_SYSTEM     \
    POINTER handle;     \
    INTEGER m, n, nrhs; \
    POINTER A;          \
    INTEGER lda
#define SIDES    \
    POINTER B;   \
    INTEGER ldb; \
    POINTER X;   \
    INTEGER ldx; \
    POINTER work

SIGNATURE(gesv, SYSTEM; SIDES; WIDE lwork_bytes; POINTER niter, devInfo);
SIGNATURE(gesv_size, SYSTEM; SIDES, lwork_bytes);
SIGNATURE(gels, TALL_SYSTEM; SIDES; WIDE lwork_bytes; POINTER niter, devInfo);
SIGNATURE(gels_size, TALL_SYSTEM; SIDES, lwork_bytes);

static int64_t rows_of(const struct problem *p) {
    return library_has(p->m) ? *p->m : *p->n;
}

static int solve(struct solver_step *step) {
    const struct problem *p = step->p;
    const struct value_type *type = step->type;
    int64_t m = rows_of(p), n = *p->n, size = solver_block_space(n + *p->nrhs);
    void *matrix = solver_scratch(step, m * n), *sides = solver_scratch(step, m * *p->nrhs);
    void *space = solver_scratch(step, size);
    int info = 0;
    if (step->run->failure)
        return 0;
    numbers_convert(type, matrix, m, type, solver_at(step, p->A), *p->lda, m, n);
    numbers_convert(type, sides, m, type, solver_at(step, p->B), *p->ldb, m, *p->nrhs);
    if (library_has(p->ipiv))
        OPENBLAS(type, "gesv", &n, p->nrhs, matrix, &m, solver_at(step, p->ipiv), sides, &m, &info);
    else if (solver_is_finite(type, matrix, m, n, m, TRIANGLE_FULL) &&
             solver_is_finite(type, sides, m, *p->nrhs, m, TRIANGLE_FULL))
        OPENBLAS(type, "gels", "N", &m, &n, p->nrhs, matrix, &m, sides, &m, space, &size, &info);
    else
        solver_fill_with_nan(type, sides, n, *p->nrhs, m, TRIANGLE_FULL);
    numbers_convert(type, solver_at(step, p->X), *p->ldx, type, sides, m, n, *p->nrhs);
    *(int *)library_host(step->run, p->niter) = 0;
    return info;
}

static void describe(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    library_require_range(call, p->m, 0, INT32_MAX);
    library_require_range(call, p->n, 0, library_has(p->m) ? *p->m : INT32_MAX);
    library_require_range(call, p->nrhs, 0, INT32_MAX);
    solver_matrix(call, p->A, READ, rows_of(p), *p->n, p->lda);
    solver_matrix(call, p->B, READ, rows_of(p), *p->nrhs, p->ldb);
    solver_matrix(call, p->X, WRITE, *p->n, *p->nrhs, p->ldx);
    if (library_has(p->ipiv))
        solver_array(call, p->ipiv, WRITE, TYPE_OF(I32), *p->n);
    library_host_array(call, p->niter, WRITE, TYPE_OF(I32), 1);
    solver_restate(call, CUSOLVER_IRS_PARAMS_INVALID);
    solver_end(call, solve, !*p->n || !*p->nrhs);
}

#define PRECISIONS "{SS,SH,SB,SX,DD,DS,DH,DB,DX,CC,CK,CE,CY,ZZ,ZC,ZK,ZE,ZY}"
#define TYPES "SSSSDDDDDCCCCZZZZZ"

const struct library_row cusolver_refinement_rows[] = {
    SOLVER_ROWS(PRECISIONS "gesv", TYPES, gesv, describe, SOLVER_CHECKS_SPACE),
    SOLVER_ROWS(PRECISIONS "gels", TYPES, gels, describe, SOLVER_CHECKS_SPACE),
    {0},
};
