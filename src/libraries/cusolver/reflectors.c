/* The reductions by Householder reflectors: QR, bidiagonal and tridiagonal. */
#include "libraries/cusolver/cusolver.h"

#define REFLECTORS \
    POINTER A;     \
    INTEGER lda;   \
    POINTER tau

SIGNATURE(geqrf, POINTER handle; COUNT m, n; REFLECTORS; SPACE);
SIGNATURE(geqrf_size, POINTER handle; COUNT m, n; POINTER A; INTEGER lda; POINTER lwork);
SIGNATURE(xgeqrf, POINTER handle, params; WIDE_COUNT m, n; X_MATRIX(A, lda); OPTION dataTypeTau;
          POINTER tau; OPTION computeType; X_SPACE);
SIGNATURE(xgeqrf_size, POINTER handle, params; WIDE_COUNT m, n; X_MATRIX(A, lda);
          OPTION dataTypeTau; POINTER tau; OPTION computeType; X_SIZES);
SIGNATURE(orgqr, POINTER handle; COUNT m, n, k; REFLECTORS; SPACE);
SIGNATURE(orgqr_size, POINTER handle; COUNT m, n, k; REFLECTORS, lwork);
SIGNATURE(ormqr, POINTER handle; SIDE side; OPERATION trans; COUNT m, n, k; REFLECTORS, C;
          INTEGER ldc; SPACE);
SIGNATURE(ormqr_size, POINTER handle; SIDE side; OPERATION trans; COUNT m, n, k; REFLECTORS, C;
          INTEGER ldc; POINTER lwork);
SIGNATURE(gebrd, POINTER handle; COUNT m, n; POINTER A; INTEGER lda; POINTER D, E, tau, taup;
          SPACE);
SIGNATURE(gebrd_size, POINTER handle; COUNT m, n; POINTER lwork);
SIGNATURE(orgbr, POINTER handle; SIDE side; COUNT m, n, k; REFLECTORS; SPACE);
SIGNATURE(orgbr_size, POINTER handle; SIDE side; COUNT m, n, k; REFLECTORS, lwork);
SIGNATURE(sytrd, POINTER handle; TRIANGLE uplo; COUNT n; POINTER A; INTEGER lda; POINTER D, E, tau;
          SPACE);
SIGNATURE(sytrd_size, POINTER handle; TRIANGLE uplo; COUNT n; POINTER A; INTEGER lda;
          POINTER D, E, tau, lwork);
SIGNATURE(orgtr, POINTER handle; TRIANGLE uplo; COUNT n; REFLECTORS; SPACE);
SIGNATURE(orgtr_size, POINTER handle; TRIANGLE uplo; COUNT n; REFLECTORS, lwork);
SIGNATURE(ormtr, POINTER handle; SIDE side; TRIANGLE uplo; OPERATION trans; COUNT m, n;
          REFLECTORS, C; INTEGER ldc; SPACE);
SIGNATURE(ormtr_size, POINTER handle; SIDE side; TRIANGLE uplo; OPERATION trans; COUNT m, n;
          REFLECTORS, C; INTEGER ldc; POINTER lwork);

/* All of these end with work, lwork and info, and none can fail. */
#define WITH_SPACE(step, name, ...)                                                   \
    do {                                                                              \
        int64_t size = solver_block_space(solver_most(*(step)->p->m, *(step)->p->n)); \
        void *space = solver_scratch(step, size);                                     \
        if (space)                                                                    \
            OPENBLAS((step)->type, name, __VA_ARGS__, space, &size, INT(0));          \
    } while (0)

static const char *side_of(const struct problem *p) {
    return *p->side == SIDE_LEFT ? "L" : "R";
}

static const char *operation_of(const struct solver_step *step) {
    return !*step->p->trans ? "N" : numbers_is_complex(step->type) ? "C" : "T";
}

static void require_adjoint(struct library_call *call, const struct problem *p) {
    bool is_complex = numbers_is_complex(call->type);
    if (*p->trans == (is_complex ? OPERATION_TRANSPOSE : OPERATION_ADJOINT) && !call->is_stopped)
        finding_fix(library_refuse(call, CUSOLVER_INVALID_VALUE, "is given %s for a %s matrix",
                                   is_complex ? "CUBLAS_OP_T" : "CUBLAS_OP_C",
                                   is_complex ? "complex" : "real"),
                    "pass %s for trans", is_complex ? "CUBLAS_OP_C" : "CUBLAS_OP_T");
}

/* LAPACK writes in the reflectors while it applies them, and others may be reading them. */
static void *copy_reflectors(struct solver_step *step, int64_t rows, int64_t columns) {
    void *copy = solver_scratch(step, rows * columns);
    if (copy)
        numbers_convert(step->type, copy, rows, step->type, solver_at(step, step->p->A),
                        *step->p->lda, rows, columns);
    return copy;
}

/* ---- QR ---- */

static int geqrf(struct solver_step *step) {
    const struct problem *p = step->p;
    WITH_SPACE(step, "geqrf", p->m, p->n, solver_at(step, p->A), p->lda, solver_at(step, p->tau));
    return 0;
}

static void describe_geqrf(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    solver_require_type(call, p->dataTypeTau, call->type);
    solver_matrix(call, p->A, UPDATE, *p->m, *p->n, p->lda);
    solver_array(call, p->tau, WRITE, call->type, solver_least(*p->m, *p->n));
    solver_end(call, geqrf, !*p->m || !*p->n);
}

static void describe_reflectors(struct library_call *call, const struct problem *p, int64_t rows) {
    library_triangle(solver_matrix(call, p->A, READ, rows, *p->k, p->lda), TRIANGLE_LOWER,
                     DIAGONAL_UNIT);
    solver_array(call, p->tau, READ, call->type, *p->k);
}

static int orgqr(struct solver_step *step) {
    const struct problem *p = step->p;
    WITH_SPACE(step, "orgqr/ungqr", p->m, p->n, p->k, solver_at(step, p->A), p->lda,
               solver_at(step, p->tau));
    return 0;
}

static void describe_orgqr(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    library_require_range(call, p->n, 0, *p->m);
    library_require_range(call, p->k, 0, *p->n);
    solver_matrix(call, p->A, WRITE, *p->m, *p->n, p->lda);
    describe_reflectors(call, p, *p->m);
    solver_end(call, orgqr, !*p->n);
}

static int64_t order_of(const struct problem *p) {
    return *p->side == SIDE_LEFT ? *p->m : *p->n;
}

static int ormqr(struct solver_step *step) {
    const struct problem *p = step->p;
    void *reflectors = copy_reflectors(step, order_of(p), *p->k);
    if (reflectors)
        WITH_SPACE(step, "ormqr/unmqr", side_of(p), operation_of(step), p->m, p->n, p->k,
                   reflectors, INT(order_of(p)), solver_at(step, p->tau), solver_at(step, p->C),
                   p->ldc);
    return 0;
}

static void describe_ormqr(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    require_adjoint(call, p);
    library_require_range(call, p->k, 0, order_of(p));
    describe_reflectors(call, p, order_of(p));
    solver_matrix(call, p->C, UPDATE, *p->m, *p->n, p->ldc);
    solver_end(call, ormqr, !*p->m || !*p->n || !*p->k);
}

/* ---- Bidiagonal ---- */

static int gebrd(struct solver_step *step) {
    const struct problem *p = step->p;
    WITH_SPACE(step, "gebrd", p->m, p->n, solver_at(step, p->A), p->lda, solver_at(step, p->D),
               solver_at(step, p->E), solver_at(step, p->tau), solver_at(step, p->taup));
    return 0;
}

static void describe_gebrd(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    solver_require_tall(call);
    solver_matrix(call, p->A, UPDATE, *p->m, *p->n, p->lda);
    solver_array(call, p->D, WRITE, numbers_real_type(call->type), *p->n);
    solver_array(call, p->E, WRITE, numbers_real_type(call->type), *p->n - 1);
    solver_array(call, p->tau, WRITE, call->type, *p->n);
    solver_array(call, p->taup, WRITE, call->type, *p->n);
    solver_end(call, gebrd, !*p->m || !*p->n);
}

static int orgbr(struct solver_step *step) {
    const struct problem *p = step->p;
    WITH_SPACE(step, "orgbr/ungbr", *p->side == SIDE_LEFT ? "Q" : "P", p->m, p->n, p->k,
               solver_at(step, p->A), p->lda, solver_at(step, p->tau));
    return 0;
}

static void describe_orgbr(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    int64_t order = order_of(p),
            count = *p->k < order ? *p->k : order - (*p->side == SIDE_RIGHT || *p->k > order);
    library_require_range(call, *p->side == SIDE_LEFT ? p->n : p->m, solver_least(order, *p->k),
                          order);
    solver_matrix(call, p->A, WRITE, *p->m, *p->n, p->lda);
    solver_array(call, p->tau, READ, call->type, count);
    solver_end(call, orgbr, !*p->m || !*p->n);
}

/* ---- Tridiagonal ---- */

static int sytrd(struct solver_step *step) {
    const struct problem *p = step->p;
    WITH_SPACE(step, "sytrd/hetrd", solver_uplo(step), p->n, solver_at(step, p->A), p->lda,
               solver_at(step, p->D), solver_at(step, p->E), solver_at(step, p->tau));
    return 0;
}

static void describe_sytrd(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    solver_triangle(call, p->A, UPDATE, p->lda);
    solver_array(call, p->D, WRITE, numbers_real_type(call->type), *p->n);
    solver_array(call, p->E, WRITE, numbers_real_type(call->type), *p->n - 1);
    solver_array(call, p->tau, WRITE, call->type, *p->n - 1);
    solver_end(call, sytrd, !*p->n);
}

static int orgtr(struct solver_step *step) {
    const struct problem *p = step->p;
    WITH_SPACE(step, "orgtr/ungtr", solver_uplo(step), p->n, solver_at(step, p->A), p->lda,
               solver_at(step, p->tau));
    return 0;
}

static void describe_orgtr(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    solver_matrix(call, p->A, WRITE, *p->n, *p->n, p->lda);
    solver_array(call, p->tau, READ, call->type, *p->n - 1);
    solver_end(call, orgtr, !*p->n);
}

static int ormtr(struct solver_step *step) {
    const struct problem *p = step->p;
    void *reflectors = copy_reflectors(step, order_of(p), order_of(p));
    if (reflectors)
        WITH_SPACE(step, "ormtr/unmtr", side_of(p), solver_uplo(step), operation_of(step), p->m,
                   p->n, reflectors, INT(order_of(p)), solver_at(step, p->tau),
                   solver_at(step, p->C), p->ldc);
    return 0;
}

static void describe_ormtr(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    require_adjoint(call, p);
    solver_matrix(call, p->A, READ | PARTLY, order_of(p), order_of(p), p->lda);
    solver_array(call, p->tau, READ, call->type, order_of(p) - 1);
    solver_matrix(call, p->C, UPDATE, *p->m, *p->n, p->ldc);
    solver_end(call, ormtr, !*p->m || !*p->n);
}

const struct library_row cusolver_reflector_rows[] = {
    SOLVER_ROWS("{S,D,C,Z}geqrf", "SDCZ", geqrf, describe_geqrf, 0),
    SOLVER_ROWS("Xgeqrf", NULL, xgeqrf, describe_geqrf, 0),
    SOLVER_ROWS("{Sor,Dor,Cun,Zun}gqr", "SDCZ", orgqr, describe_orgqr, 0),
    SOLVER_ROWS("{Sor,Dor,Cun,Zun}mqr", "SDCZ", ormqr, describe_ormqr, 0),
    SOLVER_ROWS("{S,D,C,Z}gebrd", "SDCZ", gebrd, describe_gebrd, 0),
    SOLVER_ROWS("{Sor,Dor,Cun,Zun}gbr", "SDCZ", orgbr, describe_orgbr, 0),
    SOLVER_ROWS("{Ssy,Dsy,Che,Zhe}trd", "SDCZ", sytrd, describe_sytrd, 0),
    SOLVER_ROWS("{Sor,Dor,Cun,Zun}gtr", "SDCZ", orgtr, describe_orgtr, 0),
    SOLVER_ROWS("{Sor,Dor,Cun,Zun}mtr", "SDCZ", ormtr, describe_ormtr, 0),
    {0},
};
