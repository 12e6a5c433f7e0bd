/* Singular values. LAPACK's divide and conquer computes every form, the approximate ones too. */
#include "libraries/cusolver/cusolver.h"

#define MATRICES  \
    COUNT m, n;   \
    POINTER A;    \
    INTEGER lda;  \
    POINTER S, U; \
    INTEGER ldu;  \
    POINTER V;    \
    INTEGER ldv
#define STRIDED       \
    POINTER handle;   \
    OPTION jobz;      \
    COUNT rank, m, n; \
    POINTER A;        \
    INTEGER lda;      \
    WIDE strideA;     \
    POINTER S;        \
    WIDE strideS;     \
    POINTER U;        \
    INTEGER ldu;      \
    WIDE strideU;     \
    POINTER V;        \
    INTEGER ldv;      \
    WIDE strideV
#define X_MATRICES(right, leading) \
    X_MATRIX(A, lda);              \
    OPTION dataTypeS;              \
    POINTER S;                     \
    X_MATRIX(U, ldu);              \
    OPTION dataTypeV;              \
    POINTER right;                 \
    WIDE_COUNT leading;            \
    OPTION computeType

SIGNATURE(gesvd, POINTER handle; OPTION jobu, jobvt; COUNT m, n; POINTER A; INTEGER lda;
          POINTER S, U; INTEGER ldu; POINTER VT; INTEGER ldvt; POINTER work; INTEGER lwork;
          POINTER rwork, devInfo);
SIGNATURE(gesvd_size, POINTER handle; COUNT m, n; POINTER lwork);
SIGNATURE(xgesvd, POINTER handle, params; OPTION jobu, jobvt; WIDE_COUNT m, n; X_MATRICES(VT, ldvt);
          X_SPACE);
SIGNATURE(xgesvd_size, POINTER handle, params; OPTION jobu, jobvt; WIDE_COUNT m, n;
          X_MATRICES(VT, ldvt); X_SIZES);
SIGNATURE(gesvdj, POINTER handle; OPTION jobz; INTEGER econ; MATRICES; SPACE, params);
SIGNATURE(gesvdj_size, POINTER handle; OPTION jobz; INTEGER econ; MATRICES; POINTER lwork, params);
SIGNATURE(gesvdjs, POINTER handle; OPTION jobz; MATRICES; SPACE, params; COUNT batchSize);
SIGNATURE(gesvdjs_size, POINTER handle; OPTION jobz; MATRICES; POINTER lwork, params;
          COUNT batchSize);
SIGNATURE(gesvda, STRIDED; SPACE, h_R_nrmF; COUNT batchSize);
SIGNATURE(gesvda_size, STRIDED; POINTER lwork; COUNT batchSize);
SIGNATURE(xgesvdp, POINTER handle, params; OPTION jobz; INTEGER econ; WIDE_COUNT m, n;
          X_MATRICES(V, ldv); X_SPACE, h_err_sigma);
SIGNATURE(xgesvdp_size, POINTER handle, params; OPTION jobz; INTEGER econ; WIDE_COUNT m, n;
          X_MATRICES(V, ldv); X_SIZES);
SIGNATURE(xgesvdr, POINTER handle, params; OPTION jobu, jobv; WIDE_COUNT m, n, k, p, niters;
          X_MATRICES(V, ldv); X_SPACE);
SIGNATURE(xgesvdr_size, POINTER handle, params; OPTION jobu, jobv; WIDE_COUNT m, n, k, p, niters;
          X_MATRICES(V, ldv); X_SIZES);

/* A job is a char, whose register may hold more. */
static char job_of(const int64_t *argument) {
    return (char)*argument;
}

/* ---- Computing ---- */

struct decomposition {
    int64_t right_rows;
    void *values, *left, *right;
};

static int decompose(struct solver_step *step, char job, struct decomposition *found) {
    const struct problem *p = step->p;
    int64_t m = *p->m, n = *p->n, least = solver_least(m, n), most = solver_most(m, n);
    int64_t square = job == 'N' ? 0 : solver_least(least * least, INT32_MAX);
    int64_t size = 4 * square + 8 * least + solver_block_space(m + n);
    int64_t left_columns = job == 'A' ? m : job == 'S' ? least : 0;
    found->right_rows = job == 'A' ? n : job == 'S' ? least : 1;
    found->values = solver_scratch(step, least);
    found->left = solver_scratch(step, m * left_columns);
    found->right = solver_scratch(step, found->right_rows * n);
    void *matrix = solver_scratch(step, m * n), *space = solver_scratch(step, size);
    void *integers = solver_scratch(step, 8 * least);
    void *reals = numbers_is_complex(step->type)
                      ? solver_scratch(step, 3 * square + (job == 'N' ? 4 : most + 4) * least)
                      : NULL;
    int info = 0;
    if (step->run->failure)
        return 0;
    numbers_convert(step->type, matrix, m, step->type, solver_at(step, p->A), *p->lda, m, n);
    if (solver_is_finite(step->type, matrix, m, n, m, TRIANGLE_FULL)) {
        OPENBLAS(step->type, "gesdd", (char[]){job, 0}, p->m, p->n, matrix, p->m, found->values,
                 found->left, p->m, found->right, &found->right_rows, space, &size,
                 reals ? reals : integers, reals ? integers : &info, &info);
        return info;
    }
    solver_fill_with_nan(numbers_real_type(step->type), found->values, least, 1, 0, TRIANGLE_FULL);
    solver_fill_with_nan(step->type, found->left, m, left_columns, m, TRIANGLE_FULL);
    solver_fill_with_nan(step->type, found->right, found->right_rows, n, found->right_rows,
                         TRIANGLE_FULL);
    return info;
}

static int64_t columns_of(const struct solver_step *step, const POINTER *slot) {
    const struct library_operand *operand = library_operand_in(step->run, slot);
    return operand ? operand->shape[1] : 0;
}

/* The operands' shapes say which vectors are wanted. */
static int singular(struct solver_step *step) {
    const struct problem *p = step->p;
    const struct value_type *type = step->type, *real = numbers_real_type(type);
    const POINTER *left = job_of(p->jobu) == 'O' ? p->A : p->U;
    const POINTER *transposed = job_of(p->jobvt) == 'O' ? p->A : p->VT;
    int64_t m = *p->m, n = *p->n, least = solver_least(m, n);
    int64_t lefts = columns_of(step, left), count = library_operand_in(step->run, p->S)->shape[0];
    int64_t rights = columns_of(step, p->V), most = solver_most(lefts, rights);
    struct decomposition found;
    int info = decompose(step,
                         most > least                           ? 'A'
                         : most || columns_of(step, transposed) ? 'S'
                                                                : 'N',
                         &found);
    if (step->run->failure)
        return 0;
    numbers_convert(real, solver_at(step, p->S), count, real, found.values, count, count, 1);
    numbers_convert(type, solver_at(step, left), left == p->A ? *p->lda : *p->ldu, type, found.left,
                    m, m, lefts);
    numbers_convert(type, solver_at(step, transposed), transposed == p->A ? *p->lda : *p->ldvt,
                    type, found.right, found.right_rows, n, columns_of(step, transposed));
    void *right = solver_at(step, p->V);
    for (int64_t column = 0; column < rights; column++)
        for (int64_t row = 0; row < n; row++)
            numbers_store(type, right, row + column * *p->ldv,
                          conj(numbers_load(type, found.right, column + row * found.right_rows)));
    if (*p->h_R_nrmF)
        ((double *)library_host(step->run, p->h_R_nrmF))[step->member] = 0;
    if (*p->h_err_sigma)
        *(double *)library_host(step->run, p->h_err_sigma) = 0;
    return info;
}

/* ---- Describing ---- */

static const struct problem *begin(struct library_call *call) {
    const struct problem *p = solver_begin(call);
    solver_require_type(call, p->dataTypeS, numbers_real_type(call->type));
    solver_require_type(call, p->dataTypeU, call->type);
    solver_require_type(call, p->dataTypeV, call->type);
    return p;
}

static void end(struct library_call *call, const struct problem *p, unsigned access,
                int64_t count) {
    const int64_t *const leading[] = {p->ldu, library_has(p->ldv) ? p->ldv : p->ldvt};
    for (int i = 0; i < 2; i++)
        library_require_range(call, leading[i], 1, INT64_MAX);
    solver_matrix(call, p->A, access, *p->m, *p->n, p->lda);
    solver_array(call, p->S, WRITE, numbers_real_type(call->type), count);
    solver_end(call, singular, !*p->m || !*p->n);
}

static char require_job(struct library_call *call, const int64_t *argument, const char *choices) {
    char job = job_of(argument);
    for (const char *each = choices; *each; each++)
        if (*each == job && job >= 'A' && job <= 'Z')
            return job;
    if (library_has(argument) && !call->is_stopped)
        finding_fix(library_refuse(call, CUSOLVER_INVALID_VALUE,
                                   "is given %s = %d, which is none of its choices",
                                   library_name_of(call, argument), job),
                    "pass the letter %s", choices);
    return 'N';
}

static void describe_gesvd(struct library_call *call) {
    const struct problem *p = begin(call);
    char left = require_job(call, p->jobu, "'A', 'S', 'O' or 'N'");
    char right =
        require_job(call, p->jobvt, left == 'O' ? "'A', 'S' or 'N'" : "'A', 'S', 'O' or 'N'");
    solver_require_tall(call);
    if (left == 'A' || left == 'S')
        solver_matrix(call, p->U, WRITE, *p->m, left == 'A' ? *p->m : *p->n, p->ldu);
    if (right == 'A' || right == 'S')
        solver_matrix(call, p->VT, WRITE, *p->n, *p->n, p->ldvt);
    end(call, p, UPDATE, *p->n);
}

/* For Jacobi's method and the polar one. */
static void describe_both_sides(struct library_call *call) {
    enum { MOST_IN_BATCH = 32 };
    const struct problem *p = begin(call);
    int64_t least = solver_least(*p->m, *p->n);
    if (!library_has(p->dataTypeA))
        solver_require_settings(call, &cusolver_gesvdj_info);
    if (library_has(p->batchSize)) {
        library_require_range(call, p->m, 0, MOST_IN_BATCH);
        library_require_range(call, p->n, 0, MOST_IN_BATCH);
    }
    if (*p->jobz) {
        solver_matrix(call, p->U, WRITE, *p->m, *p->econ ? least : *p->m, p->ldu);
        solver_matrix(call, p->V, WRITE, *p->n, *p->econ ? least : *p->n, p->ldv);
    }
    if (*p->h_err_sigma)
        library_host_array(call, p->h_err_sigma, WRITE, TYPE_OF(F64), 1);
    end(call, p, UPDATE, least);
}

static void describe_gesvda(struct library_call *call) {
    const struct problem *p = begin(call);
    library_require_range(call, p->n, 0, *p->m);
    library_require_range(call, p->rank, 0, *p->n);
    if (*p->jobz) {
        solver_matrix(call, p->U, WRITE, *p->m, *p->rank, p->ldu);
        solver_matrix(call, p->V, WRITE, *p->n, *p->rank, p->ldv);
    }
    if (*p->h_R_nrmF)
        library_host_array(call, p->h_R_nrmF, WRITE, TYPE_OF(F64), *p->batchSize);
    end(call, p, READ, *p->rank);
}

static void describe_gesvdr(struct library_call *call) {
    const struct problem *p = begin(call);
    library_require_range(call, p->k, 0, solver_least(*p->m, *p->n));
    library_require_range(call, p->p, 0, solver_least(*p->m, *p->n) - *p->k);
    if (require_job(call, p->jobu, "'S' or 'N'") == 'S')
        solver_matrix(call, p->U, WRITE, *p->m, *p->k, p->ldu);
    if (require_job(call, p->jobv, "'S' or 'N'") == 'S')
        solver_matrix(call, p->V, WRITE, *p->n, *p->k, p->ldv);
    end(call, p, UPDATE, *p->k);
}

const struct library_row cusolver_singular_rows[] = {
    SOLVER_ROWS("{S,D,C,Z}gesvd", "SDCZ", gesvd, describe_gesvd, 0),
    SOLVER_ROWS("Xgesvd", NULL, xgesvd, describe_gesvd, 0),
    SOLVER_ROWS("{S,D,C,Z}gesvdj", "SDCZ", gesvdj, describe_both_sides, 0),
    SOLVER_ROWS("{S,D,C,Z}gesvdjBatched", "SDCZ", gesvdjs, describe_both_sides,
                SOLVER_CHECKS_SPACE),
    SOLVER_ROWS("Xgesvdp", NULL, xgesvdp, describe_both_sides, 0),
    SOLVER_ROWS("{S,D,C,Z}gesvdaStridedBatched", "SDCZ", gesvda, describe_gesvda,
                SOLVER_CHECKS_SPACE),
    SOLVER_ROWS("Xgesvdr", NULL, xgesvdr, describe_gesvdr, 0),
    {0},
};
