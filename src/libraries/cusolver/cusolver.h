/* What cuSOLVER's rows share. A routine has several forms: with a letter for its type or an X,
 * alone or in a batch. One `describe` serves them all, through a binding. */
#pragma once

#include "libraries/binding.h"
#include "libraries/lapack.h"

enum {
    CUSOLVER_NOT_INITIALIZED = 1,
    CUSOLVER_INVALID_VALUE = 3,
    CUSOLVER_EXECUTION_FAILED = 6,
    CUSOLVER_INTERNAL_ERROR = 7,
    CUSOLVER_NOT_SUPPORTED = 9,
    CUSOLVER_IRS_PARAMS_INVALID = 13,
    CUSOLVER_INVALID_WORKSPACE = 31,
};

extern const struct library_kind cusolver_handle, cusolver_sparse_handle, cusolver_syevj_info,
    cusolver_gesvdj_info;
extern const struct library_row cusolver_factor_rows[], cusolver_reflector_rows[],
    cusolver_eigenvalue_rows[], cusolver_singular_rows[], cusolver_refinement_rows[],
    cusolver_sparse_rows[];

BINDING(problem, const int64_t *uplo, *diag, *side, *trans, *itype, *jobz, *jobu, *jobvt, *jobv,
        *jobvl, *jobvr, *range, *econ, *m, *n, *k, *p, *nrhs, *rank, *il, *iu, *batchSize, *lda,
        *ldb, *ldc, *ldu, *ldv, *ldvt, *ldvl, *ldvr, *ldx, *strideA, *strideS, *strideU, *strideV,
        *dataTypeA, *dataTypeB, *dataTypeTau, *dataTypeS, *dataTypeU, *dataTypeV, *dataTypeW,
        *dataTypeVR, *lwork, *lwork_bytes, *workspaceInBytesOnDevice;
        const POINTER *A, *B, *C, *D, *E, *S, *U, *V, *VT, *VR, *W, *X, *tau, *taup, *ipiv, *vl,
        *vu, *meig, *niter, *h_R_nrmF, *h_err_sigma, *params, *work, *bufferOnDevice,
        *workspaceInBytesOnHost, *devInfo);

#define X_MATRIX(name, leading) \
    OPTION dataType##name;      \
    POINTER name;               \
    WIDE_COUNT leading
/* The X forms end with these. */
#define X_SPACE                    \
    POINTER bufferOnDevice;        \
    WIDE workspaceInBytesOnDevice; \
    POINTER bufferOnHost;          \
    WIDE workspaceInBytesOnHost;   \
    POINTER devInfo
#define X_SIZES POINTER workspaceInBytesOnDevice, workspaceInBytesOnHost
/* And most of the others with these. */
#define SPACE      \
    POINTER work;  \
    INTEGER lwork; \
    POINTER devInfo

/* A row's constant. */
enum solver_form {
    SOLVER_BY_POINTERS = 1 << 0,  /* Its batch is an array of pointers. */
    SOLVER_ONE_INFO = 1 << 1,     /* For the whole batch. */
    SOLVER_NEEDS_INFO = 1 << 2,   /* The others take null for it. */
    SOLVER_NEEDS_BATCH = 1 << 3,  /* It refuses an empty one. */
    SOLVER_CHECKS_SPACE = 1 << 4, /* The others trust that there is what they asked for. */
};

#define SOLVER_ROW(name, types, signature, describe, form)                           \
    {                                                                                \
        "cusolverDn" name, types, signature##_signature, &cusolver_handle, describe, \
            solver_compute, .constant = (form)                                       \
    }
/* A card answers these whatever their arguments are. */
#define SOLVER_SIZE_ROW(name, types, signature)                                               \
    {                                                                                         \
        "cusolverDn" name "_bufferSize", types, signature##_size_signature, &cusolver_handle, \
            .apply = solver_answer_size, .flags = LIBRARY_NO_RULES                            \
    }
/* A routine and its _bufferSize call, whose signature is named with _size. */
#define SOLVER_ROWS(name, types, signature, describe, form) \
    SOLVER_ROW(name, types, signature, describe, form), SOLVER_SIZE_ROW(name, types, signature)

/* The work on one member of a batch. */
struct solver_step {
    struct library_run *run;
    const struct problem *p;
    const struct value_type *type;
    int64_t member;
};

/* Gives the member's `info`. */
typedef int solver_routine(struct solver_step *step);

static inline int64_t solver_least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t solver_most(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* ---- Describing: begin, state the operands, and end ---- */

/* Gives the call its type, even if it is refused. */
const struct problem *solver_begin(struct library_call *call);
/* Nothing if the call has no such argument. */
void solver_require_type(struct library_call *call, const int64_t *argument,
                         const struct value_type *type);
void solver_require_tall(struct library_call *call);
/* `params` must be such an object. Only the virtual GPU follows them. */
void solver_require_settings(struct library_call *call, const struct library_kind *kind);
/* These two are repeated for each member of a batch. */
struct library_operand *solver_matrix(struct library_call *call, const POINTER *slot,
                                      unsigned access, int64_t rows, int64_t columns,
                                      const int64_t *leading);
void solver_array(struct library_call *call, const POINTER *slot, unsigned access,
                  const struct value_type *type, int64_t count);
/* The triangle that `uplo` names, of an n by n matrix. */
void solver_triangle(struct library_call *call, const POINTER *slot, unsigned access,
                     const int64_t *leading);
/* For a routine that gives another status for the rule that has been broken, if any has. */
void solver_restate(struct library_call *call, int status);
/* Adds the workspace and `info`. An empty problem touches only that and the results on the host. */
void solver_end(struct library_call *call, solver_routine *routine, bool is_empty);

void solver_answer_size(struct library_call *call);

/* ---- Computing ---- */

void solver_compute(struct library_run *run);

static inline void *solver_at(const struct solver_step *step, const POINTER *slot) {
    return library_member(step->run, slot, step->member);
}

static inline const char *solver_uplo(const struct solver_step *step) {
    return *step->p->uplo == TRIANGLE_LOWER ? "L" : "U";
}

/* Room for `count` elements of the step's type. Check `run->failure` before using it. */
void *solver_scratch(struct solver_step *step, int64_t count);
/* Enough `lwork` for LAPACK's blocked routines on a matrix with this longer side. */
static inline int64_t solver_block_space(int64_t side) {
    return solver_least(64 * side + 4160, INT32_MAX);
}

/* LAPACK's iterations may print, or never end, on other values. */
bool solver_is_finite(const struct value_type *type, const void *matrix, int64_t rows,
                      int64_t columns, int64_t leading, TRIANGLE triangle);
void solver_fill_with_nan(const struct value_type *type, void *matrix, int64_t rows,
                          int64_t columns, int64_t leading, TRIANGLE triangle);
