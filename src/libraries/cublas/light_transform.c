/* cublasLtMatrixTransform: a scaled sum of two matrices, in another order or type. */
#include "libraries/cublas/light.h"

SIGNATURE(transform, POINTER lightHandle, transformDesc, alpha, A, Adesc, beta, B, Bdesc, C, Cdesc,
          stream);

struct light_transform {
    struct light_layout terms[2], result;
    OPERATION operations[2];
};

/* Each term is a factor, a matrix and its layout. */
static const POINTER *term_of(struct library_call *call, int index) {
    const struct transform_arguments *a = library_arguments(call);
    return index ? &a->beta : &a->alpha;
}

static void describe_transform(struct library_call *call) {
    const struct transform_arguments *a = library_arguments(call);
    struct light_transform *transform = library_state(call);
    const struct light_descriptor *settings =
        library_find(call, &a->transformDesc, &light_transform_kind);
    const struct value_type *scalars =
        settings ? numbers_type(settings->values[TRANSFORM_SCALE_TYPE]) : NULL;
    if (!scalars || (uint64_t)settings->values[TRANSFORM_POINTER_MODE] > 1)
        library_unsupported(call, "this scale type or pointer mode in cublasLtMatrixTransform");
    if (!settings || !light_find_layout(call, &a->Cdesc, "C", &transform->result))
        return;
    const int64_t *shape = transform->result.values;
    call->work.stream = a->stream ? (CUstream)a->stream : CU_STREAM_LEGACY;
    call->scalars_on_device = settings->values[TRANSFORM_POINTER_MODE];
    for (int i = 0; i < 2; i++) {
        const POINTER *term = term_of(call, i);
        transform->operations[i] = settings->values[TRANSFORM_TRANSA + i];
        if (!term[0] || !term[2] ||
            !light_find_layout(call, &term[2], i ? "B" : "A", &transform->terms[i]))
            continue;
        light_require_shape(call, &transform->terms[i], transform->operations[i],
                            shape[LAYOUT_ROWS], shape[LAYOUT_COLUMNS]);
        if (transform->terms[i].values[LAYOUT_BATCH_COUNT] != shape[LAYOUT_BATCH_COUNT])
            library_unsupported(call, "cublasLtMatrixTransform with batches of different sizes");
        struct library_operand *factor = library_scalar(call, &term[0], READ, scalars);
        light_operand(call, &term[1], READ, &transform->terms[i])->factor = factor;
    }
    light_operand(call, &a->C, WRITE, &transform->result);
}

static double complex load_term(struct library_run *run, int index, int64_t member, int64_t row,
                                int64_t column) {
    const struct light_transform *transform = library_state(library_call_of(run));
    const POINTER *term = term_of(library_call_of(run), index);
    const struct library_operand *scalar = library_operand_in(run, &term[0]);
    double complex factor = scalar ? numbers_load(scalar->type, library_host(run, &term[0]), 0) : 0;
    if (factor == 0)
        return 0;
    const struct light_layout *layout = &transform->terms[index];
    double complex value =
        numbers_load(layout->type, library_member(run, &term[1], member),
                     light_index(layout, transform->operations[index], row, column));
    if (!numbers_is_complex(layout->type))
        return factor * creal(value);
    return factor * (transform->operations[index] == OPERATION_ADJOINT ? conj(value) : value);
}

static void compute_transform(struct library_run *run) {
    const struct transform_arguments *a = library_arguments(library_call_of(run));
    const struct light_layout *result =
        &((const struct light_transform *)library_state(library_call_of(run)))->result;
    for (int64_t member = 0; member < result->values[LAYOUT_BATCH_COUNT]; member++)
        for (int64_t column = 0; column < result->values[LAYOUT_COLUMNS]; column++)
            for (int64_t row = 0; row < result->values[LAYOUT_ROWS]; row++)
                numbers_store(result->type, library_member(run, &a->C, member),
                              light_index(result, OPERATION_NONE, row, column),
                              load_term(run, 0, member, row, column) +
                                  load_term(run, 1, member, row, column));
}

const struct library_row light_transform_rows[] = {
    {"cublasLtMatrixTransform", NULL, transform_signature, NULL, describe_transform,
     compute_transform},
    {0},
};
