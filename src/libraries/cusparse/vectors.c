/* A sparse vector with a dense one. */
#include "libraries/cusparse/cusparse.h"

#include <string.h>

SIGNATURE(gather, POINTER handle, vecY, vecX);
SIGNATURE(scatter, POINTER handle, vecX, vecY);
SIGNATURE(axpby, POINTER handle, alpha, vecX, beta, vecY);
SIGNATURE(dot, POINTER handle; OPERATION opA; POINTER vecX, vecY, result; OPTION computeType;
          POINTER externalBuffer);
SIGNATURE(dot_size, POINTER handle; OPERATION opA; POINTER vecX, vecY, result; OPTION computeType;
          POINTER bufferSize);

/* Gives the type of its scalars, or null. */
static const struct value_type *take_vectors(struct library_call *call) {
    struct sparse_state *state = sparse_begin(call);
    const struct sparse_matrix *x = sparse_take(call, state->p.vecX, &cusparse_sparse_vector);
    const struct dense_matrix *y = dense_take(call, state->p.vecY, &cusparse_dense_vector);
    if (!y)
        return NULL;
    sparse_require_same(call, x->columns, "elements in vecX", y->rows, "in vecY");
    sparse_require_types(call, sparse_type(x) == y->type);
    return call->is_stopped                ? NULL
           : sparse_is_usual_type(y->type) ? y->type
           : numbers_is_complex(y->type)   ? TYPE_OF(C32)
                                           : TYPE_OF(F32);
}

static struct library_operand *describe_vectors(struct library_call *call, unsigned x, unsigned y) {
    const struct sparse_state *state = library_state(call);
    sparse_describe(call, state->sparse, 0, READ, x);
    return dense_describe(call, state->dense, y);
}

static void describe_move(struct library_call *call, bool gathers) {
    const struct sparse_state *state = library_state(call);
    if (!take_vectors(call))
        return;
    describe_vectors(call, gathers ? WRITE : READ, (gathers ? READ : WRITE) | PARTLY);
    sparse_end(call, !state->sparse->count);
}

static void describe_gather(struct library_call *call) {
    describe_move(call, true);
}

static void describe_scatter(struct library_call *call) {
    describe_move(call, false);
}

static void compute_move(struct library_run *run) {
    const struct sparse_state *state = sparse_state_of(run);
    bool gathers = library_operand_in(run, &state->dense->values)->access & READ;
    char *y = dense_values(run, state->dense, 0);
    size_t size = state->dense->type->size;
    FOR_ENTRIES (entry, run, state->sparse, 0) {
        char *sparse = (char *)entry.arrays[SPARSE_VALUES] + entry.at * size;
        memmove(gathers ? sparse : y + entry.column * size,
                gathers ? y + entry.column * size : sparse, size);
    }
}

static void describe_axpby(struct library_call *call) {
    const struct sparse_state *state = library_state(call);
    const struct value_type *type = take_vectors(call);
    if (!type)
        return;
    library_scalar(call, state->p.alpha, READ, type);
    struct library_operand *beta = library_scalar(call, state->p.beta, READ, type);
    describe_vectors(call, READ, UPDATE)->factor = beta;
    sparse_end(call, !state->dense->rows);
}

static void compute_axpby(struct library_run *run) {
    const struct sparse_state *state = sparse_state_of(run);
    const struct value_type *type = state->dense->type;
    double complex alpha = sparse_scalar(run, state->p.alpha),
                   beta = sparse_scalar(run, state->p.beta);
    void *y = dense_values(run, state->dense, 0);
    for (int64_t i = 0; i < state->dense->rows; i++)
        numbers_store(type, y, i, beta == 0 ? 0 : sparse_times(beta, sparse_load(type, y, i)));
    FOR_ENTRIES (entry, run, state->sparse, 0)
        numbers_store(type, y, entry.column,
                      sparse_load(type, y, entry.column) +
                          sparse_times(alpha, sparse_value(&entry)));
}

static void describe_dot(struct library_call *call) {
    const struct dot_arguments *a = library_arguments(call);
    const struct value_type *usual = take_vectors(call);
    const struct value_type *type = sparse_type_named(call, &a->computeType);
    if (!type)
        return;
    const struct sparse_state *state = library_state(call);
    sparse_require_types(call, type == usual ||
                                   (type == TYPE_OF(I32) && state->dense->type == TYPE_OF(I8)));
    if (!(call->row->constant & SPARSE_ONLY_RULES))
        library_scalar(call, &a->result, WRITE, type);
    describe_vectors(call, READ, READ | PARTLY);
    sparse_end(call, false);
}

static void compute_dot(struct library_run *run) {
    const struct dot_arguments *a = library_arguments(library_call_of(run));
    const struct sparse_state *state = sparse_state_of(run);
    const void *y = dense_values(run, state->dense, 0);
    double complex sum = 0;
    FOR_ENTRIES (entry, run, state->sparse, 0) {
        double complex value = sparse_value(&entry);
        sum += sparse_times(a->opA == OPERATION_ADJOINT ? conj(value) : value,
                            sparse_load(state->dense->type, y, entry.column));
    }
    numbers_store(numbers_type(a->computeType), library_host(run, &a->result), 0, sum);
}

const struct library_row cusparse_vector_rows[] = {
    SPARSE_ROW("Gather", NULL, gather, describe_gather, compute_move),
    SPARSE_ROW("Scatter", NULL, scatter, describe_scatter, compute_move),
    SPARSE_ROW("Axpby", NULL, axpby, describe_axpby, compute_axpby),
    SPARSE_ROW("SpVV", NULL, dot, describe_dot, compute_dot),
    SPARSE_SIZE_ROW("SpVV_bufferSize", NULL, dot_size, describe_dot, 0, ),
    {0},
};
