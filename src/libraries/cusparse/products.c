/* Products of a sparse matrix and dense ones, summed in double precision. */
#include "libraries/cusparse/cusparse.h"

#include <inttypes.h>
#include <string.h>

#define WITH_VECTORS                       \
    POINTER handle;                        \
    OPERATION opA;                         \
    POINTER alpha, matA, vecX, beta, vecY; \
    OPTION computeType, alg
#define WITH_MATRICES                      \
    POINTER handle;                        \
    OPERATION opA, opB;                    \
    POINTER alpha, matA, matB, beta, matC; \
    OPTION computeType, alg

SIGNATURE(vectors, WITH_VECTORS; POINTER externalBuffer);
SIGNATURE(vectors_size, WITH_VECTORS; POINTER bufferSize);
SIGNATURE(matrices, WITH_MATRICES; POINTER externalBuffer);
SIGNATURE(matrices_size, WITH_MATRICES; POINTER bufferSize);

/* ---- Rules ---- */

static bool is_half(const struct value_type *type) {
    return numbers_real_type(type) == TYPE_OF(F16) || numbers_real_type(type) == TYPE_OF(BF16);
}

static bool takes_types(const struct value_type *a, const struct value_type *b,
                        const struct value_type *c, const struct value_type *compute,
                        bool has_vectors) {
    if (a != b)
        return b == c && c == compute && sparse_is_usual_type(b) &&
               (a == numbers_real_type(b) ||
                (has_vectors && a == TYPE_OF(F32) && b == TYPE_OF(F64)));
    if (a == TYPE_OF(I8))
        return c == compute && (c == TYPE_OF(I32) || c == TYPE_OF(F32));
    if (is_half(a))
        return numbers_is_complex(a) ? c == a && compute == TYPE_OF(C32)
                                     : (c == a || c == compute) && compute == TYPE_OF(F32);
    return sparse_is_usual_type(a) && c == a && compute == a;
}

static void require_batch(struct library_call *call, const char *name, int batch, int whole) {
    if (batch != whole && !call->is_stopped)
        finding_fix(
            library_refuse(call, CUSPARSE_INVALID_VALUE,
                           "is given a batch of %d for %s, but of %d for matC", batch, name, whole),
            "give %s the batch count of matC, with a stride of 0 if all share one matrix", name);
}

static void require_algorithm(struct library_call *call, const struct sparse_binding *p,
                              const struct sparse_matrix *a) {
    /* A bit for each value of cusparseSpMMAlg_t, and then of cusparseSpMVAlg_t. */
    static const unsigned choices[][4] = {
        {[SPARSE_CSR] = 0x1051, [SPARSE_CSC] = 0x51, [SPARSE_COO] = 0x2f},
        {[SPARSE_CSR] = 0xd, [SPARSE_CSC] = 0xd, [SPARSE_COO] = 0x13}};
    bool has_vectors = library_has(p->vecX);
    if (((uint64_t)*p->alg > 15 || !(choices[has_vectors][a->format] >> *p->alg & 1)) &&
        !call->is_stopped)
        finding_fix(library_refuse(call, CUSPARSE_INVALID_VALUE,
                                   "is given alg = %" PRId64 ", which is not for matA's format",
                                   *p->alg),
                    "pass CUSPARSE_SP%s_ALG_DEFAULT", has_vectors ? "MV" : "MM");
    if (*p->opA == OPERATION_ADJOINT && !numbers_is_complex(sparse_type(a)) && !call->is_stopped)
        finding_fix(library_refuse(call, CUSPARSE_INVALID_VALUE,
                                   "takes no conjugate transpose of a real matrix"),
                    "pass CUSPARSE_OPERATION_TRANSPOSE for opA");
}

/* Gives beta. */
static struct library_operand *describe_factors(struct library_call *call,
                                                const struct sparse_binding *p) {
    const struct value_type *type = numbers_type(*p->computeType);
    library_scalar(call, p->alpha, READ, type);
    return library_scalar(call, p->beta, READ, type);
}

/* ---- Sparse times dense ---- */

static void describe_product(struct library_call *call) {
    const struct sparse_binding *p = &sparse_begin(call)->p;
    bool has_vectors = library_has(p->vecX);
    const struct library_kind *kind = has_vectors ? &cusparse_dense_vector : &cusparse_dense_matrix;
    const struct sparse_matrix *a = sparse_take(call, p->matA, &cusparse_sparse_matrix);
    const struct dense_matrix *b = dense_take(call, has_vectors ? p->vecX : p->matB, kind);
    const struct dense_matrix *c = dense_take(call, has_vectors ? p->vecY : p->matC, kind);
    const struct value_type *type = sparse_type_named(call, p->computeType);
    if (!type)
        return;
    sparse_require_same(call, *p->opA ? a->rows : a->columns, "columns in op(matA)",
                        *p->opB ? b->columns : b->rows,
                        has_vectors ? "elements in vecX" : "rows in op(matB)");
    sparse_require_same(call, *p->opA ? a->columns : a->rows, "rows in op(matA)", c->rows,
                        has_vectors ? "elements in vecY" : "in matC");
    sparse_require_same(call, *p->opB ? b->rows : b->columns, "columns in op(matB)", c->columns,
                        "in matC");
    require_algorithm(call, p, a);
    sparse_require_types(call, takes_types(sparse_type(a), b->type, c->type, type, has_vectors));
    require_batch(call, "matA", a->batch, c->batch);
    require_batch(call, "matB", b->batch, c->batch);
    struct library_operand *beta = describe_factors(call, p);
    sparse_describe(call, a, READ, READ, READ);
    dense_describe(call, b, READ | PARTLY)->is_apart = true;
    dense_describe(call, c, UPDATE)->factor = beta;
    sparse_end(call, !c->rows || !c->columns);
}

/* `sums` is the result, row by row. */
static void add_products(struct library_run *run, int64_t member, double complex *sums,
                         bool *is_read) {
    const struct sparse_state *state = sparse_state_of(run);
    const struct dense_matrix *b = &state->dense[0];
    const void *values = dense_values(run, b, member);
    OPERATION first = *state->p.opA, second = *state->p.opB;
    int64_t width = state->dense[1].columns;
    FOR_ENTRIES (entry, run, state->sparse, member) {
        int64_t row = first ? entry.column : entry.row, inner = first ? entry.row : entry.column;
        double complex value = sparse_value(&entry);
        value = first == OPERATION_ADJOINT ? conj(value) : value;
        is_read[inner] = true;
        for (int64_t column = 0; column < width; column++)
            sums[row * width + column] +=
                sparse_times(value, dense_load(b, values, second, inner, column));
    }
}

static void store_scaled(const struct value_type *type, void *array, int64_t at,
                         double complex term, double complex beta) {
    numbers_store(type, array, at,
                  beta == 0 ? term : term + sparse_times(beta, sparse_load(type, array, at)));
}

static void compute_product(struct library_run *run) {
    const struct sparse_state *state = sparse_state_of(run);
    const struct dense_matrix *b = &state->dense[0], *c = &state->dense[1];
    double complex alpha = sparse_scalar(run, state->p.alpha),
                   beta = sparse_scalar(run, state->p.beta);
    size_t count = (size_t)c->rows * (size_t)c->columns,
           inner = (size_t)(*state->p.opB ? b->columns : b->rows);
    double complex *sums = library_scratch(run, count, sizeof *sums);
    bool *is_read = library_scratch(run, inner, sizeof *is_read);
    for (int64_t member = 0; member < c->batch && !run->failure; member++) {
        void *result = dense_values(run, c, member);
        if (member) {
            memset(sums, 0, count * sizeof *sums);
            memset(is_read, 0, inner);
        }
        add_products(run, member, sums, is_read);
        if (alpha != 0)
            dense_note_rows_read(run, b, *state->p.opB, member, is_read);
        for (int64_t column = 0; column < c->columns; column++)
            for (int64_t row = 0; row < c->rows; row++)
                store_scaled(c->type, result, dense_place(c, OPERATION_NONE, row, column),
                             sparse_times(alpha, sums[row * c->columns + column]), beta);
    }
}

/* ---- Dense times dense, at a sparse matrix's entries ---- */

static void describe_sampled(struct library_call *call) {
    const struct sparse_binding *p = &sparse_begin(call)->p;
    const struct dense_matrix *a = dense_take(call, p->matA, &cusparse_dense_matrix);
    const struct dense_matrix *b = dense_take(call, p->matB, &cusparse_dense_matrix);
    const struct sparse_matrix *c = sparse_take(call, p->matC, &cusparse_sparse_matrix);
    const struct value_type *type = sparse_type_named(call, p->computeType);
    if (!type)
        return;
    sparse_require_same(call, *p->opA ? a->rows : a->columns, "columns in op(matA)",
                        *p->opB ? b->columns : b->rows, "rows in op(matB)");
    sparse_require_same(call, *p->opA ? a->columns : a->rows, "rows in op(matA)", c->rows,
                        "in matC");
    sparse_require_same(call, *p->opB ? b->rows : b->columns, "columns in op(matB)", c->columns,
                        "in matC");
    sparse_require_format(call, p->matC, c, 1 << SPARSE_CSR);
    sparse_require_types(call, a->type == b->type &&
                                   (sparse_is_usual_type(a->type) || a->type == TYPE_OF(F16)) &&
                                   takes_types(a->type, b->type, sparse_type(c), type, false));
    require_batch(call, "matA", a->batch, a->batch == 1 ? 1 : c->batch);
    require_batch(call, "matB", b->batch, b->batch == 1 ? 1 : c->batch);
    struct library_operand *beta = describe_factors(call, p);
    dense_describe(call, a, READ | PARTLY);
    dense_describe(call, b, READ | PARTLY);
    sparse_describe(call, c, READ, READ, UPDATE);
    if (!call->is_stopped)
        call->work.operands[call->work.operand_count - 1].factor = beta;
    sparse_end(call, !c->count);
}

static void compute_sampled(struct library_run *run) {
    const struct sparse_state *state = sparse_state_of(run);
    const struct dense_matrix *a = &state->dense[0], *b = &state->dense[1];
    const struct sparse_matrix *c = state->sparse;
    OPERATION first = *state->p.opA, second = *state->p.opB;
    double complex alpha = sparse_scalar(run, state->p.alpha),
                   beta = sparse_scalar(run, state->p.beta);
    for (int64_t member = 0; member < c->batch; member++) {
        const void *left = dense_values(run, a, member), *right = dense_values(run, b, member);
        bool *rows = library_scratch(run, (uint64_t)c->rows, sizeof *rows);
        bool *columns = library_scratch(run, (uint64_t)c->columns, sizeof *columns);
        if (run->failure)
            return;
        FOR_ENTRIES (entry, run, c, member) {
            double complex sum = 0;
            for (int64_t i = 0; i < (first ? a->rows : a->columns); i++)
                sum += sparse_times(dense_load(a, left, first, entry.row, i),
                                    dense_load(b, right, second, i, entry.column));
            store_scaled(sparse_type(c), entry.arrays[SPARSE_VALUES], entry.at,
                         sparse_times(alpha, sum), beta);
            rows[entry.row] = columns[entry.column] = true;
        }
        dense_note_rows_read(run, a, first, member, rows);
        dense_note_rows_read(run, b, !second, member, columns);
    }
}

#define ROWS(name, signature, job)                                                  \
    SPARSE_ROW(name, NULL, signature, describe_##job, compute_##job),               \
        SPARSE_SIZE_ROW(name "_bufferSize", NULL, signature##_size, describe_##job, \
                        SPARSE_NO_COO_BUFFER, ),                                    \
        SPARSE_ROW(name "_preprocess", NULL, signature, describe_##job,             \
                   .constant = SPARSE_ONLY_RULES)

const struct library_row cusparse_product_rows[] = {
    ROWS("SpMV", vectors, product),
    ROWS("SpMM", matrices, product),
    ROWS("SDDMM", matrices, sampled),
    {0},
};
