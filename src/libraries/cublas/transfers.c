/* Vectors and matrices to and from the host. They are copies, and are checked as those: on a card
 * the library makes them through the driver too. */
#include "driver/runtime.h"
#include "libraries/cublas/cublas.h"
#include "libraries/entry.h"

#define VECTOR_COPY   \
    COUNT n;          \
    INTEGER elemSize; \
    POINTER x;        \
    INTEGER incx;     \
    POINTER y;        \
    INTEGER incy
#define MATRIX_COPY   \
    COUNT rows, cols; \
    INTEGER elemSize; \
    POINTER A;        \
    INTEGER lda;      \
    POINTER B;        \
    INTEGER ldb

SIGNATURE(vector, VECTOR_COPY);
SIGNATURE(vector_async, VECTOR_COPY; POINTER stream);
SIGNATURE(matrix, MATRIX_COPY);
SIGNATURE(matrix_async, MATRIX_COPY; POINTER stream);

enum { TO_DEVICE, TO_HOST };

static CUresult copy_in_one_piece(const CUDA_MEMCPY2D *copy, const CUstream *stream) {
    size_t size = copy->WidthInBytes * copy->Height;
    if (copy->srcMemoryType == CU_MEMORYTYPE_HOST)
        return stream ? cuMemcpyHtoDAsync_v2(copy->dstDevice, copy->srcHost, size, *stream)
                      : cuMemcpyHtoD_v2(copy->dstDevice, copy->srcHost, size);
    return stream ? cuMemcpyDtoHAsync_v2(copy->dstHost, copy->srcDevice, size, *stream)
                  : cuMemcpyDtoH_v2(copy->dstHost, copy->srcDevice, size);
}

/* `size` leads to the element's size, the source and its step, and the target and its step. */
static void transfer(struct library_call *call, int64_t rows, int64_t columns,
                     const int64_t *size) {
    bool to_host = call->row->constant == TO_HOST;
    const CUstream *stream = (const CUstream *)library_argument_named(call, "stream");
    if (!library_require_range(call, size, 1, INT32_MAX) ||
        !library_require_range(call, size + 2, 1, INT32_MAX) ||
        !library_require_range(call, size + 4, 1, INT32_MAX) || !rows || !columns)
        return;
    CUDA_MEMCPY2D copy = {.srcMemoryType = to_host ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                          .srcHost = (const void *)size[1],
                          .srcDevice = (CUdeviceptr)size[1],
                          .srcPitch = (size_t)size[2] * (size_t)*size,
                          .dstMemoryType = to_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                          .dstHost = (void *)size[3],
                          .dstDevice = (CUdeviceptr)size[3],
                          .dstPitch = (size_t)size[4] * (size_t)*size,
                          .WidthInBytes = (size_t)rows * (size_t)*size,
                          .Height = (size_t)columns};
    cuwhy_runtime_enter(call->work.name);
    CUresult result = library_bind_context();
    if (!result && size[2] == rows && size[4] == rows)
        result = copy_in_one_piece(&copy, stream);
    else if (!result)
        result = stream ? cuMemcpy2DAsync_v2(&copy, *stream) : cuMemcpy2DUnaligned_v2(&copy);
    call->result = result ? CUBLAS_MAPPING_ERROR : 0;
    cuwhy_runtime_leave((int)call->result, "CUBLAS_STATUS_MAPPING_ERROR", NULL);
}

static void copy_vector(struct library_call *call) {
    const struct vector_arguments *a = library_arguments(call);
    transfer(call, 1, a->n, &a->elemSize);
}

static void copy_matrix(struct library_call *call) {
    const struct matrix_arguments *a = library_arguments(call);
    transfer(call, a->rows, a->cols, &a->elemSize);
}

#define ROW(name, signature, copy, direction)                                              \
    {                                                                                      \
        name, NULL, signature##_signature, .apply = (copy), .flags = LIBRARY_VIRTUAL_ONLY, \
                                           .constant = (direction)                         \
    }

const struct library_row cublas_transfer_rows[] = {
    ROW("cublasSetVector", vector, copy_vector, TO_DEVICE),
    ROW("cublasGetVector", vector, copy_vector, TO_HOST),
    ROW("cublasSetVectorAsync", vector_async, copy_vector, TO_DEVICE),
    ROW("cublasGetVectorAsync", vector_async, copy_vector, TO_HOST),
    ROW("cublasSetMatrix", matrix, copy_matrix, TO_DEVICE),
    ROW("cublasGetMatrix", matrix, copy_matrix, TO_HOST),
    ROW("cublasSetMatrixAsync", matrix_async, copy_matrix, TO_DEVICE),
    ROW("cublasGetMatrixAsync", matrix_async, copy_matrix, TO_HOST),
    {0},
};
