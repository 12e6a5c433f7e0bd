/* What cuSPARSE's rows share. A routine and the call that asks for its buffer's size have one
 * `describe`, which copies the descriptors into the call's state. */
#pragma once

#include "libraries/binding.h"
#include "libraries/cusparse/matrices.h"

enum {
    CUSPARSE_NOT_INITIALIZED = 1,
    CUSPARSE_INVALID_VALUE = 3,
    CUSPARSE_EXECUTION_FAILED = 6,
    CUSPARSE_MATRIX_TYPE_NOT_SUPPORTED = 8,
    CUSPARSE_ZERO_PIVOT = 9,
    CUSPARSE_NOT_SUPPORTED = 10,
};

/* cusparseMatDescr_t, of the older calls. */
struct sparse_properties {
    int type, triangle, diagonal, base;
};

extern const struct library_kind cusparse_handle, cusparse_properties, cusparse_sparse_matrix,
    cusparse_sparse_vector, cusparse_dense_matrix, cusparse_dense_vector;
extern const struct library_row cusparse_descriptor_rows[], cusparse_vector_rows[],
    cusparse_product_rows[], cusparse_sparse_product_rows[], cusparse_triangular_rows[],
    cusparse_incomplete_rows[], cusparse_tridiagonal_rows[], cusparse_dense_rows[],
    cusparse_conversion_rows[], cusparse_sum_rows[];

BINDING(sparse_binding, const int64_t *opA, *opB, *computeType, *alg, *m, *n, *nnz, *nnzA, *nnzB,
        *batchCount;
        const POINTER *alpha, *beta, *matA, *matB, *matC, *vecX, *vecY, *descr, *externalBuffer,
        *pBuffer, *bufferSize, *pBufferSizeInBytes);

struct sparse_state {
    struct sparse_binding p;
    uint64_t key;   /* For libraries/workspaces.h */
    int64_t result; /* From a `compute` that the call waits for, to its `apply`. */
    POINTER kept;
    size_t sparse_count, dense_count;
    struct sparse_matrix sparse[3];
    struct dense_matrix dense[2];
};
_Static_assert(sizeof(struct sparse_state) <= LIBRARY_STATE_BYTES, "it must fit in a call");

static inline struct sparse_state *sparse_state_of(const struct library_run *run) {
    return library_state(library_call_of(run));
}

/* A row's constant. */
enum sparse_form {
    SPARSE_ONLY_RULES = 1 << 0,    /* It touches no matrix: it asks for a size, or prepares. */
    SPARSE_NO_COO_BUFFER = 1 << 1, /* The size is 0 for that format. */
    SPARSE_SIZE_IS_INT = 1 << 2,
    SPARSE_OWN_FORM = 1 << 3, /* And up: for each file to use. */
};

#define SPARSE_ROW(name, types, signature, ...) \
    { "cusparse" name, types, signature##_signature, &cusparse_handle, __VA_ARGS__ }
#define SPARSE_SIZE_ROW(name, types, signature, describe, form, ...)          \
    SPARSE_ROW(name, types, signature, describe, .apply = sparse_answer_size, \
               .constant = SPARSE_ONLY_RULES | (form), __VA_ARGS__)
/* The calls that make and destroy an object with no arguments. */
#define SPARSE_OBJECT_ROWS(create, destroy, kind)                                            \
    {"cusparse" create,       NULL, "POINTER descr", &(kind), .apply = library_apply_create, \
     .flags = LIBRARY_CREATES},                                                              \
    {                                                                                        \
        "cusparse" destroy, NULL, "POINTER descr", &(kind), .apply = library_apply_destroy   \
    }

/* ---- Describing: begin, take the descriptors, state rules and operands, and end. What is taken
 * is null once the call is stopped. ---- */

struct sparse_state *sparse_begin(struct library_call *call);
struct sparse_matrix *sparse_take(struct library_call *call, const POINTER *argument,
                                  const struct library_kind *kind);
struct dense_matrix *dense_take(struct library_call *call, const POINTER *argument,
                                const struct library_kind *kind);
/* The older calls give a CSR matrix as arguments, any of which may be null. Never null. */
struct sparse_matrix *sparse_take_arrays(struct library_call *call, const POINTER *properties,
                                         int64_t rows, int64_t columns, int64_t count,
                                         const POINTER *offsets, const POINTER *indices,
                                         const POINTER *values);

/* The type that the argument names. */
const struct value_type *sparse_type_named(struct library_call *call, const int64_t *argument);
/* Refuses unless `is_good`. The types are those of its operands and then its computeType. */
void sparse_require_types(struct library_call *call, bool is_good);
/* Whether it is float32, float64 or a complex form of them. */
bool sparse_is_usual_type(const struct value_type *type);
/* `formats` has a bit for each that the call takes. */
void sparse_require_format(struct library_call *call, const POINTER *argument,
                           const struct sparse_matrix *matrix, unsigned formats);
/* Requires two sizes to agree. Each is described as in "columns in op(matA)". */
void sparse_require_same(struct library_call *call, int64_t first, const char *first_name,
                         int64_t second, const char *second_name);

/* An access of 0 leaves that array out. */
void sparse_describe(struct library_call *call, const struct sparse_matrix *matrix, unsigned major,
                     unsigned minor, unsigned values);
struct library_operand *dense_describe(struct library_call *call, const struct dense_matrix *matrix,
                                       unsigned access);
/* A buffer that an earlier step was given, and that a card still needs. It may be null. */
void sparse_describe_kept(struct library_call *call, POINTER buffer, const char *name);
/* Adds the buffer. An empty problem touches nothing. */
void sparse_end(struct library_call *call, bool is_empty);

/* For a call that asks for a size, and has no rules of its own. */
void sparse_describe_size(struct library_call *call);
void sparse_answer_size(struct library_call *call);

/* ---- Computing ---- */

static inline double complex sparse_scalar(const struct library_run *run, const POINTER *slot) {
    return numbers_load(library_operand_in(run, slot)->type, library_host(run, slot), 0);
}

/* For a matrix that is described as read PARTLY: checks those rows, once the operation is applied,
 * that `is_read` marks. */
void dense_note_rows_read(struct library_run *run, const struct dense_matrix *matrix,
                          OPERATION operation, int64_t member, const bool *is_read);
/* One of a matrix's arrays, whose count is known only now. Null if the run must end. */
static inline void *sparse_reach(struct library_run *run, const struct sparse_matrix *matrix,
                                 int array, unsigned access, int64_t count) {
    const struct sparse_array *found = &matrix->arrays[array];
    return library_reach(run, found->name, found->address, access, found->type, count);
}
