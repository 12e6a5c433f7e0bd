/* The descriptors of cuSPARSE's generic calls. */
#include "api/backend.h"
#include "libraries/cusparse/cusparse.h"

#include <inttypes.h>
#include <string.h>

#define KIND(title, function, record)                                 \
    {                                                                 \
        .name = (title), .maker = (function), .size = sizeof(record), \
        .status = CUSPARSE_INVALID_VALUE                              \
    }

const struct library_kind cusparse_sparse_matrix =
    KIND("sparse matrix descriptor", "cusparseCreateCsr", struct sparse_matrix);
const struct library_kind cusparse_sparse_vector =
    KIND("sparse vector descriptor", "cusparseCreateSpVec", struct sparse_matrix);
const struct library_kind cusparse_dense_matrix =
    KIND("dense matrix descriptor", "cusparseCreateDnMat", struct dense_matrix);
const struct library_kind cusparse_dense_vector =
    KIND("dense vector descriptor", "cusparseCreateDnVec", struct dense_matrix);

enum { INDEX_16 = 1, INDEX_32, INDEX_64 };
enum { ORDER_BY_COLUMNS = 1, ORDER_BY_ROWS };

/* The calls that make a descriptor and those that read it back have the same names. */
BINDING(parts, const int64_t *rows, *cols, *size, *nnz, *ld, *offsetsType, *idxType, *idxBase,
        *valueType, *order, *format, *batchCount, *batchStride, *offsetsBatchStride;
        const POINTER *offsets, *cooRowInd, *indices, *values);

#define SIZES      \
    POINTER descr; \
    WIDE_COUNT rows, cols, nnz

SIGNATURE(compressed, SIZES; POINTER offsets, indices, values;
          OPTION offsetsType, idxType, idxBase, valueType);
SIGNATURE(coo, SIZES; POINTER cooRowInd, indices, values; OPTION idxType, idxBase, valueType);
SIGNATURE(sparse_vector, POINTER descr; WIDE_COUNT size, nnz; POINTER indices, values;
          OPTION idxType, idxBase, valueType);
SIGNATURE(dense_matrix, POINTER descr; WIDE_COUNT rows, cols, ld; POINTER values;
          OPTION valueType, order);
SIGNATURE(dense_vector, POINTER descr; WIDE_COUNT size; POINTER values; OPTION valueType);
SIGNATURE(attribute, POINTER descr; OPTION attribute; POINTER data; WIDE dataSize);

static struct parts parts_of(const struct library_call *call) {
    struct parts p;
    library_bind(call, parts_fields, &p, sizeof p);
    return p;
}

/* ---- Sparse ---- */

static const struct value_type *index_type(int64_t code) {
    return code == INDEX_32 ? TYPE_OF(I32) : code == INDEX_64 ? TYPE_OF(I64) : NULL;
}

static void describe_sparse(struct library_call *call) {
    struct parts p = parts_of(call);
    int64_t most = *p.size;
    if (library_has(p.rows) && __builtin_mul_overflow(*p.rows, *p.cols, &most))
        most = INT64_MAX;
    library_require_range(call, p.nnz, 0, most);
    if (library_has(p.offsetsType))
        library_require_range(call, p.offsetsType, INDEX_32, INDEX_64);
    library_require_range(call, p.idxType, INDEX_32, INDEX_64);
    library_require_range(call, p.idxBase, 0, 1);
    sparse_type_named(call, p.valueType);
    if (library_has(p.offsetsType) && *p.offsetsType != *p.idxType && !call->is_stopped)
        finding_fix(library_refuse(call, CUSPARSE_NOT_SUPPORTED,
                                   "is given offsets and indices of different types"),
                    "use 32 bits for both, or 64");
}

static void set_arrays(struct sparse_matrix *matrix, const struct parts *p) {
    if (library_has(p->indices)) {
        matrix->arrays[SPARSE_MAJOR].address = *p->offsets | *p->cooRowInd;
        matrix->arrays[SPARSE_MINOR].address = *p->indices;
    }
    matrix->arrays[SPARSE_VALUES].address = *p->values;
}

static void apply_create_sparse(struct library_call *call) {
    struct parts p = parts_of(call);
    struct sparse_matrix *matrix = library_create(call, call->words, call->row->kind);
    if (!matrix)
        return;
    *matrix = (struct sparse_matrix){library_has(p.rows) ? *p.rows : 1,
                                     *p.cols | *p.size,
                                     *p.nnz,
                                     .format = (enum sparse_format)call->row->constant,
                                     .base = (int)*p.idxBase,
                                     .batch = 1};
    matrix->arrays[SPARSE_MAJOR].type =
        index_type(library_has(p.offsetsType) ? *p.offsetsType : *p.idxType);
    matrix->arrays[SPARSE_MINOR].type = index_type(*p.idxType);
    matrix->arrays[SPARSE_VALUES].type = numbers_type(*p.valueType);
    set_arrays(matrix, &p);
}

/* The row's constant is the one format that it is for, or 0. */
static void describe_format(struct library_call *call) {
    static const char *const names[] = {NULL, "CSR", "CSC", "COO"};
    const struct sparse_matrix *matrix = call->object;
    if (call->row->constant && matrix->format != call->row->constant)
        finding_fix(library_refuse(call, CUSPARSE_INVALID_VALUE,
                                   "is given a matrix in the %s format", names[matrix->format]),
                    "use the call for %s", names[matrix->format]);
}

static void apply_set_arrays(struct library_call *call) {
    struct parts p = parts_of(call);
    set_arrays(call->object, &p);
}

static void describe_batch(struct library_call *call) {
    struct parts p = parts_of(call);
    if (call->row->kind == &cusparse_sparse_matrix)
        describe_format(call);
    library_require_range(call, p.batchCount, 1, INT32_MAX);
}

static void apply_sparse_batch(struct library_call *call) {
    struct parts p = parts_of(call);
    struct sparse_matrix *matrix = call->object;
    matrix->batch = (int)*p.batchCount;
    for (int i = 0; i < SPARSE_ARRAYS; i++)
        matrix->arrays[i].stride = i == SPARSE_MAJOR && sparse_has_offsets(matrix)
                                       ? *p.offsetsBatchStride
                                       : *p.batchStride;
}

static void answer(struct library_call *call, const void *argument, int64_t value, size_t size) {
    if (library_has(argument))
        library_answer(call, argument, &value, size);
}

static void apply_get_sparse(struct library_call *call) {
    struct parts p = parts_of(call);
    struct sparse_matrix *matrix = call->object;
    const struct sparse_array *arrays = matrix->arrays;
    /* On a card this is where the count of a result becomes known. */
    if (!backend->is_virtual && *p.nnz)
        memcpy(&matrix->count, (const void *)*p.nnz, sizeof matrix->count);
    answer(call, p.rows, matrix->rows, sizeof(int64_t));
    answer(call, library_has(p.size) ? p.size : p.cols, matrix->columns, sizeof(int64_t));
    answer(call, p.nnz, matrix->count, sizeof(int64_t));
    answer(call, library_has(p.offsets) ? p.offsets : p.cooRowInd,
           (int64_t)arrays[SPARSE_MAJOR].address, sizeof(void *));
    answer(call, p.indices, (int64_t)arrays[SPARSE_MINOR].address, sizeof(void *));
    answer(call, p.values, (int64_t)arrays[SPARSE_VALUES].address, sizeof(void *));
    answer(call, p.offsetsType, INDEX_16 + arrays[SPARSE_MAJOR].type->size / sizeof(int),
           sizeof(int));
    answer(call, p.idxType, INDEX_16 + arrays[SPARSE_MINOR].type->size / sizeof(int), sizeof(int));
    answer(call, p.idxBase, matrix->base, sizeof(int));
    answer(call, p.valueType, numbers_code(sparse_type(matrix)), sizeof(int));
    answer(call, p.format, matrix->format, sizeof(int));
    answer(call, p.batchCount, matrix->batch, sizeof(int));
}

static void describe_attribute(struct library_call *call) {
    const struct attribute_arguments *a = library_arguments(call);
    library_require_range(call, &a->attribute, 0, 1);
    library_require_range(call, &a->dataSize, sizeof(int), sizeof(int));
    library_require_host(call, &a->data, sizeof(int));
}

static int *attribute_of(struct library_call *call) {
    const struct attribute_arguments *a = library_arguments(call);
    struct sparse_matrix *matrix = call->object;
    return a->attribute ? &matrix->diagonal : &matrix->triangle;
}

static void apply_set_attribute(struct library_call *call) {
    const struct attribute_arguments *a = library_arguments(call);
    memcpy(attribute_of(call), (const void *)a->data, sizeof(int));
}

static void apply_get_attribute(struct library_call *call) {
    const struct attribute_arguments *a = library_arguments(call);
    library_answer(call, &a->data, attribute_of(call), sizeof(int));
}

/* ---- Dense ---- */

static void describe_dense(struct library_call *call) {
    struct parts p = parts_of(call);
    bool by_rows = *p.order == ORDER_BY_ROWS;
    int64_t least = by_rows ? *p.cols : *p.rows, other = by_rows ? *p.rows : *p.cols;
    sparse_type_named(call, p.valueType);
    if (!library_has(p.order) ||
        !library_require_range(call, p.order, ORDER_BY_COLUMNS, ORDER_BY_ROWS) || *p.ld >= least)
        return;
    struct finding *finding = library_refuse(
        call, CUSPARSE_INVALID_VALUE,
        "is given ld = %" PRId64 ", but with %s it must be at least the %" PRId64 " %s", *p.ld,
        by_rows ? "CUSPARSE_ORDER_ROW" : "CUSPARSE_ORDER_COL", least, by_rows ? "columns" : "rows");
    if (*p.ld == other)
        finding_fix(finding, "if the matrix is %s-major, pass %s; if not, set ld to %" PRId64,
                    by_rows ? "column" : "row",
                    by_rows ? "CUSPARSE_ORDER_COL" : "CUSPARSE_ORDER_ROW", least);
    else
        finding_fix(finding, "set ld to %" PRId64 " if there is no padding", least);
}

static void apply_create_dense(struct library_call *call) {
    struct parts p = parts_of(call);
    struct dense_matrix *matrix = library_create(call, call->words, call->row->kind);
    bool is_vector = library_has(p.size);
    if (matrix)
        *matrix = (struct dense_matrix){.rows = *p.rows | *p.size,
                                        .columns = is_vector ? 1 : *p.cols,
                                        .leading = *p.ld | *p.size,
                                        .values = *p.values,
                                        .type = numbers_type(*p.valueType),
                                        .batch = 1,
                                        .is_by_rows = *p.order == ORDER_BY_ROWS,
                                        .is_vector = is_vector};
}

static void apply_set_dense(struct library_call *call) {
    struct parts p = parts_of(call);
    struct dense_matrix *matrix = call->object;
    if (library_has(p.values)) {
        matrix->values = *p.values;
    } else {
        matrix->batch = (int)*p.batchCount;
        matrix->stride = *p.batchStride;
    }
}

static void apply_get_dense(struct library_call *call) {
    struct parts p = parts_of(call);
    const struct dense_matrix *matrix = call->object;
    answer(call, library_has(p.size) ? p.size : p.rows, matrix->rows, sizeof(int64_t));
    answer(call, p.cols, matrix->columns, sizeof(int64_t));
    answer(call, p.ld, matrix->leading, sizeof(int64_t));
    answer(call, p.values, (int64_t)matrix->values, sizeof(void *));
    answer(call, p.valueType, numbers_code(matrix->type), sizeof(int));
    answer(call, p.order, ORDER_BY_COLUMNS + matrix->is_by_rows, sizeof(int));
    answer(call, p.batchCount, matrix->batch, sizeof(int));
    answer(call, p.batchStride, matrix->stride, sizeof(int64_t));
}

#define MAKE(name, signature, kind, family, format)                                      \
    {                                                                                    \
        "cusparseCreate{,Const}" name, NULL, signature##_signature, &cusparse_##kind,    \
            describe_##family, .apply = apply_create_##family, .flags = LIBRARY_CREATES, \
                               .constant = (format)                                      \
    }
#define ON(name, parameters, kind, ...) \
    { "cusparse" name, NULL, "POINTER descr" parameters, &cusparse_##kind, __VA_ARGS__ }
#define GET_SPARSE(name, parameters, kind, format) \
    ON(name, parameters, kind, describe_format, .apply = apply_get_sparse, .constant = (format))
#define GET_DENSE(name, parameters, kind) \
    ON(name, parameters, kind, .apply = apply_get_dense, .flags = LIBRARY_VIRTUAL_ONLY)
#define SET_ARRAYS(name, parameters, kind, format) \
    ON(name, parameters, kind, describe_format, .apply = apply_set_arrays, .constant = (format))
#define COMPRESSED_PARTS \
    ", rows, cols, nnz, offsets, indices, values, offsetsType, idxType, idxBase, valueType"

const struct library_row cusparse_descriptor_rows[] = {
    MAKE("Csr", compressed, sparse_matrix, sparse, SPARSE_CSR),
    MAKE("Csc", compressed, sparse_matrix, sparse, SPARSE_CSC),
    MAKE("Coo", coo, sparse_matrix, sparse, SPARSE_COO),
    ON("DestroySpMat", "", sparse_matrix, .apply = library_apply_destroy),
    GET_SPARSE("{,Const}CsrGet", COMPRESSED_PARTS, sparse_matrix, SPARSE_CSR),
    GET_SPARSE("{,Const}CscGet", COMPRESSED_PARTS, sparse_matrix, SPARSE_CSC),
    GET_SPARSE("{,Const}CooGet",
               ", rows, cols, nnz, cooRowInd, indices, values, idxType, idxBase, valueType",
               sparse_matrix, SPARSE_COO),
    GET_SPARSE("SpMatGetSize", ", rows, cols, nnz", sparse_matrix, 0),
    GET_SPARSE("SpMatGetFormat", ", format", sparse_matrix, 0),
    GET_SPARSE("SpMatGetIndexBase", ", idxBase", sparse_matrix, 0),
    GET_SPARSE("SpMatGetStridedBatch", ", batchCount", sparse_matrix, 0),
    GET_SPARSE("{,Const}SpMatGetValues", ", values", sparse_matrix, 0),
    SET_ARRAYS("SpMatSetValues", ", values", sparse_matrix, 0),
    SET_ARRAYS("CsrSetPointers", ", offsets, indices, values", sparse_matrix, SPARSE_CSR),
    SET_ARRAYS("CscSetPointers", ", offsets, indices, values", sparse_matrix, SPARSE_CSC),
    SET_ARRAYS("CooSetPointers", ", cooRowInd, indices, values", sparse_matrix, SPARSE_COO),
    ON("CsrSetStridedBatch", "; INTEGER batchCount; WIDE_COUNT offsetsBatchStride, batchStride",
       sparse_matrix, describe_batch, .apply = apply_sparse_batch, .constant = SPARSE_CSR),
    ON("CooSetStridedBatch", "; INTEGER batchCount; WIDE_COUNT batchStride", sparse_matrix,
       describe_batch, .apply = apply_sparse_batch, .constant = SPARSE_COO),
    {"cusparseSpMatSetAttribute", NULL, attribute_signature, &cusparse_sparse_matrix,
     describe_attribute, .apply = apply_set_attribute},
    {"cusparseSpMatGetAttribute", NULL, attribute_signature, &cusparse_sparse_matrix,
     describe_attribute, .apply = apply_get_attribute, .flags = LIBRARY_VIRTUAL_ONLY},

    MAKE("SpVec", sparse_vector, sparse_vector, sparse, SPARSE_VECTOR),
    ON("DestroySpVec", "", sparse_vector, .apply = library_apply_destroy),
    GET_SPARSE("{,Const}SpVecGet", ", size, nnz, indices, values, idxType, idxBase, valueType",
               sparse_vector, 0),
    GET_SPARSE("SpVecGetIndexBase", ", idxBase", sparse_vector, 0),
    GET_SPARSE("{,Const}SpVecGetValues", ", values", sparse_vector, 0),
    SET_ARRAYS("SpVecSetValues", ", values", sparse_vector, 0),

    MAKE("DnMat", dense_matrix, dense_matrix, dense, 0),
    ON("DestroyDnMat", "", dense_matrix, .apply = library_apply_destroy),
    GET_DENSE("{,Const}DnMatGet", ", rows, cols, ld, values, valueType, order", dense_matrix),
    GET_DENSE("{,Const}DnMatGetValues", ", values", dense_matrix),
    GET_DENSE("DnMatGetStridedBatch", ", batchCount, batchStride", dense_matrix),
    ON("DnMatSetValues", ", values", dense_matrix, .apply = apply_set_dense),
    ON("DnMatSetStridedBatch", "; INTEGER batchCount; WIDE_COUNT batchStride", dense_matrix,
       describe_batch, .apply = apply_set_dense),

    MAKE("DnVec", dense_vector, dense_vector, dense, 0),
    ON("DestroyDnVec", "", dense_vector, .apply = library_apply_destroy),
    GET_DENSE("{,Const}DnVecGet", ", size, values, valueType", dense_vector),
    GET_DENSE("{,Const}DnVecGetValues", ", values", dense_vector),
    ON("DnVecSetValues", ", values", dense_vector, .apply = apply_set_dense),
    {0},
};
