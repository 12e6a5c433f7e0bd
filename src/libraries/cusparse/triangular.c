/* Solving with a sparse triangle. The stand-in needs no analysis, but requires one as a card does.
 */
#include "libraries/cusparse/cusparse.h"
#include "libraries/workspaces.h"

struct solve_plan {
    bool is_analysed;
    POINTER buffer;
};

#define PLAN(routine)                                                                     \
    {                                                                                     \
        .name = "cusparse" routine "Descr_t", .maker = "cusparse" routine "_createDescr", \
        .size = sizeof(struct solve_plan), .status = CUSPARSE_INVALID_VALUE               \
    }

static const struct library_kind vector_plan = PLAN("SpSV"), matrix_plan = PLAN("SpSM");

#define WITH_VECTORS                 \
    POINTER handle;                  \
    OPERATION opA;                   \
    POINTER alpha, matA, vecX, vecY; \
    OPTION computeType, alg;         \
    POINTER descr
#define WITH_MATRICES                \
    POINTER handle;                  \
    OPERATION opA, opB;              \
    POINTER alpha, matA, matB, matC; \
    OPTION computeType, alg;         \
    POINTER descr

SIGNATURE(vectors, WITH_VECTORS);
SIGNATURE(vectors_size, WITH_VECTORS, bufferSize);
SIGNATURE(vectors_analysis, WITH_VECTORS, externalBuffer);
SIGNATURE(matrices, WITH_MATRICES);
SIGNATURE(matrices_size, WITH_MATRICES, bufferSize);
SIGNATURE(matrices_analysis, WITH_MATRICES, externalBuffer);

static const struct library_kind *kind_of(const struct sparse_binding *p) {
    return library_has(p->vecX) ? &vector_plan : &matrix_plan;
}

/* The steps before the solve may be given no right side and no result. */
static const struct solve_plan *take_system(struct library_call *call, bool solves) {
    struct sparse_state *state = sparse_begin(call);
    const struct sparse_binding *p = &state->p;
    bool has_vectors = library_has(p->vecX);
    const struct library_kind *kind = has_vectors ? &cusparse_dense_vector : &cusparse_dense_matrix;
    const struct sparse_matrix *a = sparse_take(call, p->matA, &cusparse_sparse_matrix);
    const struct solve_plan *plan = library_find(call, p->descr, kind_of(p));
    const struct value_type *type = sparse_type_named(call, p->computeType);
    if (!type)
        return NULL;
    sparse_require_format(call, p->matA, a, 1 << SPARSE_CSR | 1 << SPARSE_COO);
    sparse_require_same(call, a->rows, "rows in matA", a->columns, "columns");
    sparse_require_types(call, sparse_is_usual_type(type) && sparse_type(a) == type);
    if (has_vectors && !solves && (!*p->vecX || !*p->vecY))
        return call->is_stopped ? NULL : plan;
    const struct dense_matrix *b = dense_take(call, has_vectors ? p->vecX : p->matB, kind);
    const struct dense_matrix *c = dense_take(call, has_vectors ? p->vecY : p->matC, kind);
    if (!c)
        return NULL;
    sparse_require_same(call, a->rows, "rows in matA", *p->opB ? b->columns : b->rows,
                        has_vectors ? "elements in vecX" : "in op(matB)");
    sparse_require_same(call, a->rows, "rows in matA", c->rows,
                        has_vectors ? "elements in vecY" : "in matC");
    sparse_require_same(call, *p->opB ? b->rows : b->columns, "columns in op(matB)", c->columns,
                        "in matC");
    sparse_require_types(call, b->type == type && c->type == type);
    return call->is_stopped ? NULL : plan;
}

static void describe_analysis(struct library_call *call) {
    const struct sparse_state *state = library_state(call);
    if (!take_system(call, false))
        return;
    sparse_describe(call, state->sparse, READ, READ, 0);
    sparse_end(call, !state->sparse->rows);
}

/* A walk over the entries reports any that is out of range. */
static void compute_analysis(struct library_run *run) {
    FOR_ENTRIES (entry, run, sparse_state_of(run)->sparse, 0)
        continue;
}

static void apply_analysis(struct library_call *call) {
    struct sparse_state *state = library_state(call);
    library_bind(call, sparse_binding_fields, &state->p, sizeof state->p);
    struct solve_plan *plan = library_record(*state->p.descr, kind_of(&state->p));
    if (plan)
        *plan = (struct solve_plan){
            true, workspace_needed(state->key) > 0 ? *state->p.externalBuffer : 0};
}

static void describe_solve(struct library_call *call) {
    const struct sparse_state *state = library_state(call);
    const struct solve_plan *plan = take_system(call, true);
    if (!plan)
        return;
    if (!plan->is_analysed)
        finding_fix(library_refuse(call, CUSPARSE_NOT_INITIALIZED,
                                   "is given a descriptor that has had no analysis"),
                    "call %.12s_analysis with it first", call->work.name);
    library_scalar(call, state->p.alpha, READ, sparse_type(state->sparse));
    sparse_describe(call, state->sparse, READ, READ, READ | PARTLY);
    dense_describe(call, &state->dense[0], READ);
    dense_describe(call, &state->dense[1], WRITE);
    sparse_describe_kept(call, plan->buffer, "the buffer of the analysis");
    sparse_end(call, !state->dense[1].rows || !state->dense[1].columns);
}

/* Entries of the other triangle are ignored. */
static void substitute(const struct sparse_rows *rows, bool is_lower, bool is_unit,
                       double complex *x) {
    for (int64_t i = 0; i < rows->count; i++) {
        int64_t row = is_lower ? i : rows->count - 1 - i;
        double complex diagonal = 0;
        FOR_ITEMS (item, rows, row)
            if (item->column == row)
                diagonal += item->value;
            else if ((item->column < row) == is_lower)
                x[row] -= sparse_times(item->value, x[item->column]);
        x[row] = is_unit ? x[row] : sparse_over(x[row], diagonal);
    }
}

static void compute_solve(struct library_run *run) {
    const struct sparse_state *state = sparse_state_of(run);
    const struct sparse_matrix *a = state->sparse;
    const struct dense_matrix *b = &state->dense[0], *c = &state->dense[1];
    double complex alpha = sparse_scalar(run, state->p.alpha);
    double complex *x = library_scratch(run, (uint64_t)c->rows * (uint64_t)c->columns, sizeof *x);
    const void *sides = dense_values(run, b, 0);
    void *result = dense_values(run, c, 0);
    struct sparse_rows rows;
    if (!sparse_rows_of(run, a, *state->p.opA, &rows))
        return;
    for (int64_t column = 0; column < c->columns; column++) {
        for (int64_t row = 0; row < c->rows; row++)
            x[column * c->rows + row] =
                sparse_times(alpha, dense_load(b, sides, *state->p.opB, row, column));
        substitute(&rows, (a->triangle == TRIANGLE_LOWER) == !*state->p.opA,
                   a->diagonal == DIAGONAL_UNIT, x + column * c->rows);
    }
    for (int64_t column = 0; column < c->columns; column++)
        for (int64_t row = 0; row < c->rows; row++)
            numbers_store(c->type, result, dense_place(c, OPERATION_NONE, row, column), *x++);
}

#define ROWS(name, signature, kind)                                                          \
    SPARSE_OBJECT_ROWS(name "_createDescr", name "_destroyDescr", kind),                     \
        SPARSE_SIZE_ROW(name "_bufferSize", NULL, signature##_size, describe_analysis, 0, ), \
        SPARSE_ROW(name "_analysis", NULL, signature##_analysis, describe_analysis,          \
                   compute_analysis, apply_analysis),                                        \
        SPARSE_ROW(name "_solve", NULL, signature, describe_solve, compute_solve)

const struct library_row cusparse_triangular_rows[] = {
    ROWS("SpSV", vectors, vector_plan),
    ROWS("SpSM", matrices, matrix_plan),
    {0},
};
