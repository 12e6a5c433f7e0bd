/* Eigenvalues. LAPACK's divide and conquer computes every symmetric form, Jacobi's too. */
#include "libraries/cusolver/cusolver.h"

#include <string.h>

enum { RANGE_ALL = 1001, RANGE_OF_INDICES, RANGE_OF_VALUES };

#define ONE        \
    TRIANGLE uplo; \
    COUNT n;       \
    POINTER A;     \
    INTEGER lda
#define TWO    \
    ONE;       \
    POINTER B; \
    INTEGER ldb
#define X_ONE      \
    TRIANGLE uplo; \
    WIDE_COUNT n;  \
    X_MATRIX(A, lda)
#define X_VALUES      \
    OPTION dataTypeW; \
    POINTER W;        \
    OPTION computeType
#define CHOICE(real) \
    real vl, vu;     \
    INTEGER il, iu;  \
    POINTER meig, W
#define X_CHOICE    \
    POINTER vl, vu; \
    WIDE il, iu;    \
    POINTER meig
#define X_GENERAL           \
    POINTER handle, params; \
    OPTION jobvl, jobvr;    \
    WIDE_COUNT n;           \
    X_MATRIX(A, lda);       \
    OPTION dataTypeW;       \
    POINTER W;              \
    X_MATRIX(VL, ldvl);     \
    X_MATRIX(VR, ldvr);     \
    OPTION computeType

SIGNATURE(syevd, POINTER handle; OPTION jobz; ONE; POINTER W; SPACE);
SIGNATURE(syevd_size, POINTER handle; OPTION jobz; ONE; POINTER W, lwork);
SIGNATURE(syevj, POINTER handle; OPTION jobz; ONE; POINTER W; SPACE, params);
SIGNATURE(syevj_size, POINTER handle; OPTION jobz; ONE; POINTER W, lwork, params);
SIGNATURE(syevjs, POINTER handle; OPTION jobz; ONE; POINTER W; SPACE, params; COUNT batchSize);
SIGNATURE(syevjs_size, POINTER handle; OPTION jobz; ONE; POINTER W, lwork, params; COUNT batchSize);
SIGNATURE(ssyevdx, POINTER handle; OPTION jobz, range; ONE; CHOICE(SINGLE); SPACE);
SIGNATURE(ssyevdx_size, POINTER handle; OPTION jobz, range; ONE; CHOICE(SINGLE), lwork);
SIGNATURE(dsyevdx, POINTER handle; OPTION jobz, range; ONE; CHOICE(REAL); SPACE);
SIGNATURE(dsyevdx_size, POINTER handle; OPTION jobz, range; ONE; CHOICE(REAL), lwork);
SIGNATURE(sygvd, POINTER handle; OPTION itype, jobz; TWO; POINTER W; SPACE);
SIGNATURE(sygvd_size, POINTER handle; OPTION itype, jobz; TWO; POINTER W, lwork);
SIGNATURE(sygvj, POINTER handle; OPTION itype, jobz; TWO; POINTER W; SPACE, params);
SIGNATURE(sygvj_size, POINTER handle; OPTION itype, jobz; TWO; POINTER W, lwork, params);
SIGNATURE(ssygvdx, POINTER handle; OPTION itype, jobz, range; TWO; CHOICE(SINGLE); SPACE);
SIGNATURE(ssygvdx_size, POINTER handle; OPTION itype, jobz, range; TWO; CHOICE(SINGLE), lwork);
SIGNATURE(dsygvdx, POINTER handle; OPTION itype, jobz, range; TWO; CHOICE(REAL); SPACE);
SIGNATURE(dsygvdx_size, POINTER handle; OPTION itype, jobz, range; TWO; CHOICE(REAL), lwork);
SIGNATURE(xsyevd, POINTER handle, params; OPTION jobz; X_ONE; X_VALUES; X_SPACE);
SIGNATURE(xsyevd_size, POINTER handle, params; OPTION jobz; X_ONE; X_VALUES; X_SIZES);
SIGNATURE(xsyevs, POINTER handle, params; OPTION jobz; X_ONE; X_VALUES; X_SPACE;
          WIDE_COUNT batchSize);
SIGNATURE(xsyevs_size, POINTER handle, params; OPTION jobz; X_ONE; X_VALUES; X_SIZES;
          WIDE_COUNT batchSize);
SIGNATURE(xsyevdx, POINTER handle, params; OPTION jobz, range; X_ONE; X_CHOICE; X_VALUES; X_SPACE);
SIGNATURE(xsyevdx_size, POINTER handle, params; OPTION jobz, range; X_ONE; X_CHOICE; X_VALUES;
          X_SIZES);
SIGNATURE(xgeev, X_GENERAL; X_SPACE);
SIGNATURE(xgeev_size, X_GENERAL; X_SIZES);

/* ---- Symmetric ---- */

static int decompose(struct solver_step *step, void *matrix, void *values) {
    const struct problem *p = step->p;
    int64_t n = *p->n, size = solver_block_space(n) + (*p->jobz ? 2 * n * n : 0);
    int64_t integer_count = 5 * n + 3;
    bool is_complex = numbers_is_complex(step->type);
    void *space = solver_scratch(step, size), *integers = solver_scratch(step, integer_count);
    const void *arguments[16], **next = arguments;
    int info = 0;
    if (library_has(p->B))
        *next++ = p->itype;
    *next++ = *p->jobz ? "V" : "N", *next++ = solver_uplo(step), *next++ = p->n;
    *next++ = matrix, *next++ = p->lda;
    if (library_has(p->B))
        *next++ = solver_at(step, p->B), *next++ = p->ldb;
    *next++ = values, *next++ = space, *next++ = &size;
    if (is_complex)
        *next++ = solver_scratch(step, size / 2 + 1), *next++ = &size;
    *next++ = integers, *next++ = &integer_count, *next++ = &info;
    if (!step->run->failure)
        openblas_call(step->type, library_has(p->B) ? "sygvd/hegvd" : "syevd/heevd", arguments,
                      (size_t)(next - arguments));
    return info;
}

/* The X form has its bounds behind pointers. */
static double bound(const struct solver_step *step, const POINTER *slot) {
    const void *host = library_host(step->run, slot);
    return creal(host ? numbers_load(numbers_real_type(step->type), host, 0)
                      : numbers_load(TYPE_OF(F64), slot, 0));
}

/* Moves the chosen values and vectors to the front. */
static void choose(struct solver_step *step, char *matrix, char *values) {
    const struct problem *p = step->p;
    const struct value_type *real = numbers_real_type(step->type);
    bool has_indices = *p->range == RANGE_OF_INDICES;
    int64_t first = has_indices ? *p->il - 1 : 0, end = has_indices ? *p->iu : *p->n;
    if (*p->range == RANGE_OF_VALUES) {
        while (first < end && creal(numbers_load(real, values, first)) <= bound(step, p->vl))
            first++;
        while (first < end && creal(numbers_load(real, values, end - 1)) > bound(step, p->vu))
            end--;
    }
    memmove(values, values + first * real->size, (size_t)(end - first) * real->size);
    if (*p->jobz)
        numbers_convert(step->type, matrix, *p->lda, step->type,
                        matrix + first * *p->lda * step->type->size, *p->lda, *p->n, end - first);
    numbers_store(library_operand_in(step->run, p->meig)->type, library_host(step->run, p->meig), 0,
                  (double)(end - first));
}

static int symmetric(struct solver_step *step) {
    const struct problem *p = step->p;
    void *matrix = solver_at(step, p->A), *values = solver_at(step, p->W);
    int64_t n = *p->n;
    int info = 1;
    if (solver_is_finite(step->type, matrix, n, n, *p->lda, *p->uplo) &&
        (!library_has(p->B) ||
         solver_is_finite(step->type, solver_at(step, p->B), n, n, *p->ldb, *p->uplo))) {
        info = decompose(step, matrix, values);
    } else {
        solver_fill_with_nan(numbers_real_type(step->type), values, n, 1, n, TRIANGLE_FULL);
        solver_fill_with_nan(step->type, matrix, n, *p->jobz ? n : 0, *p->lda, TRIANGLE_FULL);
    }
    if (library_has(p->range))
        choose(step, matrix, values);
    return info;
}

static void describe_choice(struct library_call *call, const struct problem *p) {
    bool is_wide = library_has(p->dataTypeA);
    library_require_range(call, p->range, RANGE_ALL, RANGE_OF_VALUES);
    if (*p->range == RANGE_OF_INDICES) {
        library_require_range(call, p->il, 1, solver_most(*p->n, 1));
        library_require_range(call, p->iu, solver_least(*p->n, *p->il), *p->n);
    }
    if (*p->range == RANGE_OF_VALUES && is_wide) {
        library_host_array(call, p->vl, READ, numbers_real_type(call->type), 1);
        library_host_array(call, p->vu, READ, numbers_real_type(call->type), 1);
    }
    library_host_array(call, p->meig, WRITE, is_wide ? TYPE_OF(I64) : TYPE_OF(I32), 1);
}

static void describe_symmetric(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    solver_require_type(call, p->dataTypeW, numbers_real_type(call->type));
    if (library_has(p->params) && !library_has(p->dataTypeA))
        solver_require_settings(call, &cusolver_syevj_info);
    if (*p->jobz)
        solver_matrix(call, p->A, WRITE, *p->n, *p->n, p->lda);
    solver_triangle(call, p->A, UPDATE, p->lda);
    if (library_has(p->B) && library_require_range(call, p->itype, 1, 3))
        solver_triangle(call, p->B, UPDATE, p->ldb);
    if (library_has(p->range))
        describe_choice(call, p);
    solver_array(call, p->W, WRITE, numbers_real_type(call->type), *p->n);
    solver_end(call, symmetric, !*p->n);
}

/* ---- General ---- */

static int general(struct solver_step *step) {
    const struct problem *p = step->p;
    const struct value_type *real = numbers_real_type(step->type);
    const struct value_type *value_type = numbers_type(*p->dataTypeW);
    int64_t n = *p->n, size = solver_block_space(2 * n), leading = *p->jobvr ? *p->ldvr : 1;
    void *matrix = solver_at(step, p->A), *values = solver_at(step, p->W);
    void *space = solver_scratch(step, size), *vectors = solver_at(step, p->VR);
    char *parts = solver_scratch(step, 2 * n);
    const char *job = *p->jobvr ? "V" : "N";
    int info = (int)n;
    if (step->run->failure)
        return 0;
    if (!solver_is_finite(step->type, matrix, n, n, *p->lda, TRIANGLE_FULL)) {
        solver_fill_with_nan(real, values, 2 * n, 1, 0, TRIANGLE_FULL);
        solver_fill_with_nan(step->type, vectors, n, *p->jobvr ? n : 0, leading, TRIANGLE_FULL);
    } else if (real != step->type) {
        OPENBLAS(step->type, "geev", "N", job, p->n, matrix, p->lda, values, NULL, INT(1), vectors,
                 &leading, space, &size, parts, &info);
    } else {
        OPENBLAS(step->type, "geev", "N", job, p->n, matrix, p->lda, parts, parts + n * real->size,
                 NULL, INT(1), vectors, &leading, space, &size, &info);
        /* A real W has all the real parts first. */
        for (int64_t i = 0; i < 2 * n; i++)
            numbers_store(real, values, value_type == real ? i : i % n * 2 + i / n,
                          numbers_load(real, parts, i));
    }
    return info;
}

static void describe_general(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    const struct value_type *real = numbers_real_type(call->type);
    bool is_split = real == call->type && numbers_type(*p->dataTypeW) == real;
    library_require_range(call, p->jobvl, 0, 0);
    library_require_range(call, p->jobvr, 0, 1);
    solver_require_type(call, p->dataTypeW, is_split ? real : real + DATA_C32);
    solver_require_type(call, p->dataTypeVR, call->type);
    if (call->is_stopped)
        return;
    library_require_range(call, p->ldvl, 1, INT64_MAX);
    solver_matrix(call, p->A, UPDATE, *p->n, *p->n, p->lda);
    solver_array(call, p->W, WRITE, is_split ? real : real + DATA_C32,
                 solver_least(*p->n, INT64_MAX / 2) * (1 + is_split));
    if (*p->jobvr)
        solver_matrix(call, p->VR, WRITE, *p->n, *p->n, p->ldvr);
    solver_restate(call, CUSOLVER_INTERNAL_ERROR);
    solver_end(call, general, !*p->n);
}

const struct library_row cusolver_eigenvalue_rows[] = {
    SOLVER_ROWS("{Ssy,Dsy,Che,Zhe}evd", "SDCZ", syevd, describe_symmetric, 0),
    SOLVER_ROWS("{Ssy,Dsy,Che,Zhe}evj", "SDCZ", syevj, describe_symmetric, 0),
    SOLVER_ROWS("{Ssy,Dsy,Che,Zhe}evjBatched", "SDCZ", syevjs, describe_symmetric, 0),
    SOLVER_ROWS("{Ssy,Che}evdx", "SC", ssyevdx, describe_symmetric, 0),
    SOLVER_ROWS("{Dsy,Zhe}evdx", "DZ", dsyevdx, describe_symmetric, 0),
    SOLVER_ROWS("{Ssy,Dsy,Che,Zhe}gvd", "SDCZ", sygvd, describe_symmetric, 0),
    SOLVER_ROWS("{Ssy,Dsy,Che,Zhe}gvj", "SDCZ", sygvj, describe_symmetric, 0),
    SOLVER_ROWS("{Ssy,Che}gvdx", "SC", ssygvdx, describe_symmetric, 0),
    SOLVER_ROWS("{Dsy,Zhe}gvdx", "DZ", dsygvdx, describe_symmetric, 0),
    SOLVER_ROWS("Xsyevd", NULL, xsyevd, describe_symmetric, 0),
    SOLVER_ROWS("XsyevBatched", NULL, xsyevs, describe_symmetric, SOLVER_NEEDS_BATCH),
    SOLVER_ROWS("Xsyevdx", NULL, xsyevdx, describe_symmetric, 0),
    SOLVER_ROWS("Xgeev", NULL, xgeev, describe_general, 0),
    {0},
};
