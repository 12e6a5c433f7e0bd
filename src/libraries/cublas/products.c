/* The general matrix product in all its forms. */
#include "base/heap.h"
#include "libraries/cublas/cublas.h"

#define SIZES                 \
    POINTER handle;           \
    OPERATION transa, transb; \
    COUNT m, n, k;            \
    POINTER alpha

SIGNATURE(gemm, SIZES; POINTER A; INTEGER lda; POINTER B; INTEGER ldb; POINTER beta, C;
          INTEGER ldc);
SIGNATURE(batched, SIZES; POINTER Aarray; INTEGER lda; POINTER Barray; INTEGER ldb;
          POINTER beta, Carray; INTEGER ldc; COUNT batchCount);
SIGNATURE(strided, SIZES; POINTER A; INTEGER lda; WIDE strideA; POINTER B; INTEGER ldb;
          WIDE strideB; POINTER beta, C; INTEGER ldc; WIDE strideC; COUNT batchCount);
SIGNATURE(typed, SIZES; POINTER A; OPTION Atype; INTEGER lda; POINTER B; OPTION Btype; INTEGER ldb;
          POINTER beta, C; OPTION Ctype; INTEGER ldc);
SIGNATURE(gemm_ex, SIZES; POINTER A; OPTION Atype; INTEGER lda; POINTER B; OPTION Btype;
          INTEGER ldb; POINTER beta, C; OPTION Ctype; INTEGER ldc; OPTION computeType, algo);
SIGNATURE(batched_ex, SIZES; POINTER Aarray; OPTION Atype; INTEGER lda; POINTER Barray;
          OPTION Btype; INTEGER ldb; POINTER beta, Carray; OPTION Ctype; INTEGER ldc;
          INTEGER batchCount; OPTION computeType, algo);
SIGNATURE(strided_ex, SIZES; POINTER A; OPTION Atype; INTEGER lda; WIDE strideA; POINTER B;
          OPTION Btype; INTEGER ldb; WIDE strideB; POINTER beta, C; OPTION Ctype; INTEGER ldc;
          WIDE strideC; INTEGER batchCount; OPTION computeType, algo);

/* ---- Types ---- */

enum { COMPUTE_16F = 64, COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32I = 72 };

/* The others are pedantic, faster or emulated forms of these four. The oldest programs give the
 * type of the scalars. */
static int64_t plain_compute_type(int64_t type) {
    if (type == DATA_F16 || type == COMPUTE_16F + 1)
        return COMPUTE_16F;
    if (type == DATA_F32 || type == DATA_C32 || type == 69 || type == 74 || type == 75 ||
        type == 77 || type == 78)
        return COMPUTE_32F;
    if (type == DATA_F64 || type == DATA_C64 || type == COMPUTE_64F + 1 || type == 79)
        return COMPUTE_64F;
    return type == DATA_I32 || type == COMPUTE_32I + 1 ? COMPUTE_32I : type;
}

static const struct product_types {
    int compute;
    enum data_type inputs, result, scalars, working;
} combinations[] = {
    {COMPUTE_16F, DATA_F16, DATA_F16, DATA_F16, DATA_F32},
    {COMPUTE_32F, DATA_F32, DATA_F32, DATA_F32, DATA_F32},
    {COMPUTE_32F, DATA_F16, DATA_F16, DATA_F32, DATA_F32},
    {COMPUTE_32F, DATA_F16, DATA_F32, DATA_F32, DATA_F32},
    {COMPUTE_32F, DATA_BF16, DATA_BF16, DATA_F32, DATA_F32},
    {COMPUTE_32F, DATA_BF16, DATA_F32, DATA_F32, DATA_F32},
    {COMPUTE_32F, DATA_I8, DATA_F32, DATA_F32, DATA_F32},
    {COMPUTE_32F, DATA_C32, DATA_C32, DATA_C32, DATA_C32},
    {COMPUTE_32F, DATA_CI8, DATA_C32, DATA_C32, DATA_C32},
    {COMPUTE_64F, DATA_F64, DATA_F64, DATA_F64, DATA_F64},
    {COMPUTE_64F, DATA_C64, DATA_C64, DATA_C64, DATA_C64},
    /* A double holds these sums exactly. */
    {COMPUTE_32I, DATA_I8, DATA_I32, DATA_I32, DATA_F64},
};

static const char *compute_name(int64_t type) {
    return type == COMPUTE_16F   ? "CUBLAS_COMPUTE_16F"
           : type == COMPUTE_32F ? "CUBLAS_COMPUTE_32F"
           : type == COMPUTE_64F ? "CUBLAS_COMPUTE_64F"
           : type == COMPUTE_32I ? "CUBLAS_COMPUTE_32I"
                                 : "an unknown compute type";
}

const struct value_type *cublas_product_types(struct library_call *call, const struct value_type *a,
                                              const struct value_type *b,
                                              const struct value_type *c, int64_t compute_type) {
    const struct product_types *fitting = NULL;
    compute_type = plain_compute_type(compute_type);
    if (call->is_stopped)
        return NULL;
    for (const struct product_types *each = combinations;
         each < combinations + COUNT_OF(combinations); each++) {
        if (a != b || each->inputs != numbers_code(a) || each->result != numbers_code(c))
            continue;
        fitting = each;
        if (each->compute == compute_type) {
            call->type = &numbers_types[each->working];
            return &numbers_types[each->scalars];
        }
    }
    struct finding *finding =
        library_refuse(call, CUBLAS_NOT_SUPPORTED, "cannot multiply %s by %s into %s with %s",
                       a->name, b->name, c->name, compute_name(compute_type));
    if (fitting)
        finding_fix(finding, "use %s, with alpha and beta of type %s",
                    compute_name(fitting->compute), numbers_types[fitting->scalars].name);
    else
        finding_fix(finding, "give both inputs one type, and the result that type or, for half "
                             "precision and int8, one of 32 bits");
    return NULL;
}

/* ---- Footprints ---- */

struct product_matrix {
    const POINTER *slot;
    const struct value_type *type;
    const int64_t *leading, *stride;
};

struct general_product {
    struct product_matrix a, b, c;
    const POINTER *beta;
    const struct value_type *scalars;
    const int64_t *batch; /* By pointers, unless there are strides. Null for one product. */
};

static void add_matrix(struct library_call *call, const struct general_product *product,
                       const struct product_matrix *matrix, const struct library_operand *factor,
                       OPERATION operation, int64_t rows, int64_t columns) {
    struct library_operand *operand =
        cublas_matrix(call, matrix->slot, matrix == &product->c ? UPDATE : READ, matrix->type,
                      operation, rows, columns, matrix->leading);
    operand->factor = factor;
    operand->is_apart = matrix != &product->c;
    if (matrix->stride)
        library_repeat(call, operand, *product->batch, matrix->stride);
    else if (product->batch)
        library_repeat_by_pointers(operand, *product->batch);
}

static void describe_product(struct library_call *call, const struct general_product *product) {
    const struct gemm_arguments *a = library_arguments(call);
    struct library_operand *alpha = library_scalar(call, &a->alpha, READ, product->scalars);
    struct library_operand *beta = library_scalar(call, product->beta, READ, product->scalars);
    if (*product->a.leading == (a->transa ? a->m : a->k) &&
        *product->b.leading == (a->transb ? a->k : a->n) && *product->c.leading == a->n &&
        (a->m != a->n || a->n != a->k))
        call->work.row_major_fix =
            "if the matrices are row-major, compute the transposed product: exchange m with n, "
            "transa with transb, and A and its lda with B and its ldb";
    add_matrix(call, product, &product->a, alpha, a->transa, a->m, a->k);
    add_matrix(call, product, &product->b, alpha, a->transb, a->k, a->n);
    add_matrix(call, product, &product->c, beta, OPERATION_NONE, a->m, a->n);
    if (call->type == TYPE_OF(F16))
        call->type = TYPE_OF(F32);
    cublas_skip_if(call, !a->m || !a->n || (product->batch && !*product->batch));
}

static void describe_plain(struct library_call *call, const int64_t *batch) {
    const struct gemm_arguments *a = library_arguments(call);
    describe_product(call, &(struct general_product){{&a->A, call->type, &a->lda, NULL},
                                                     {&a->B, call->type, &a->ldb, NULL},
                                                     {&a->C, call->type, &a->ldc, NULL},
                                                     &a->beta,
                                                     call->type,
                                                     batch});
}

static void describe_gemm(struct library_call *call) {
    describe_plain(call, NULL);
}

static void describe_batched(struct library_call *call) {
    describe_plain(call, &((const struct batched_arguments *)library_arguments(call))->batchCount);
}

static void describe_strided(struct library_call *call) {
    const struct strided_arguments *a = library_arguments(call);
    describe_product(call, &(struct general_product){{&a->A, call->type, &a->lda, &a->strideA},
                                                     {&a->B, call->type, &a->ldb, &a->strideB},
                                                     {&a->C, call->type, &a->ldc, &a->strideC},
                                                     &a->beta,
                                                     call->type,
                                                     &a->batchCount});
}

/* Each matrix's type is the argument after it. */
static void describe_mixed(struct library_call *call, struct general_product product,
                           int64_t compute_type) {
    product.a.type = cublas_type(call, (const OPTION *)product.a.slot + 1);
    product.b.type = cublas_type(call, (const OPTION *)product.b.slot + 1);
    product.c.type = cublas_type(call, (const OPTION *)product.c.slot + 1);
    product.scalars =
        cublas_product_types(call, product.a.type, product.b.type, product.c.type, compute_type);
    if (product.scalars)
        describe_product(call, &product);
}

static void describe_unstrided(struct library_call *call, const int64_t *batch,
                               int64_t compute_type) {
    const struct typed_arguments *a = library_arguments(call);
    describe_mixed(call,
                   (struct general_product){{&a->A, NULL, &a->lda, NULL},
                                            {&a->B, NULL, &a->ldb, NULL},
                                            {&a->C, NULL, &a->ldc, NULL},
                                            &a->beta,
                                            NULL,
                                            batch},
                   compute_type);
}

static void describe_typed(struct library_call *call) {
    describe_unstrided(call, NULL, COMPUTE_32F);
}

static void describe_gemm_ex(struct library_call *call) {
    describe_unstrided(call, NULL,
                       ((const struct gemm_ex_arguments *)library_arguments(call))->computeType);
}

static void describe_batched_ex(struct library_call *call) {
    const struct batched_ex_arguments *a = library_arguments(call);
    cublas_require_batch(call, &a->batchCount, 0, CUBLAS_EXECUTION_FAILED);
    describe_unstrided(call, &a->batchCount, a->computeType);
}

static void describe_strided_ex(struct library_call *call) {
    const struct strided_ex_arguments *a = library_arguments(call);
    cublas_require_batch(call, &a->batchCount, 0, 0);
    describe_mixed(call,
                   (struct general_product){{&a->A, NULL, &a->lda, &a->strideA},
                                            {&a->B, NULL, &a->ldb, &a->strideB},
                                            {&a->C, NULL, &a->ldc, &a->strideC},
                                            &a->beta,
                                            NULL,
                                            &a->batchCount},
                   a->computeType);
}

#define ROW(name, types, signature) \
    BLAS_ROW(name, types, signature, describe_##signature, blas_compute, .routine = "gemm")

const struct library_row cublas_product_rows[] = {
    ROW("cublas{S,D,C,Z}gemm_v2", "SDCZ", gemm),
    ROW("cublasHgemm", "H", gemm),
    ROW("cublas{C,Z}gemm3m", "CZ", gemm),
    ROW("cublas{S,D,C,Z,H}gemmBatched", "SDCZH", batched),
    ROW("cublasCgemm3mBatched", "C", batched),
    ROW("cublas{S,D,C,Z,H}gemmStridedBatched", "SDCZH", strided),
    ROW("cublasCgemm3mStridedBatched", "C", strided),
    ROW("cublas{Sgemm,Cgemm,Cgemm3m}Ex", "SCC", typed),
    ROW("cublasGemmEx", NULL, gemm_ex),
    ROW("cublasGemmBatchedEx", NULL, batched_ex),
    ROW("cublasGemmStridedBatchedEx", NULL, strided_ex),
    {0},
};
