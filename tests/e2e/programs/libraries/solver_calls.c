/* Mistakes with cuSOLVER and cuSPARSE. */
#include "../host/scenario.h"

#include <cuda_runtime.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <math.h>

static const float one = 1, zero = 0;
static cusolverDnHandle_t solver;
static cusparseHandle_t handle;

static void *room(size_t bytes) {
    void *memory;
    MUST(cudaMalloc(&memory, bytes));
    return memory;
}

static void *upload(const void *values, size_t bytes) {
    void *memory = room(bytes);
    MUST(cudaMemcpy(memory, values, bytes, cudaMemcpyHostToDevice));
    return memory;
}

#define ON_DEVICE(type, ...) upload((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define INTS(...) ON_DEVICE(int, __VA_ARGS__)
#define FLOATS(...) ON_DEVICE(float, __VA_ARGS__)

static void expect(const float *result, float wanted) {
    float got;
    MUST(cudaMemcpy(&got, result, sizeof got, cudaMemcpyDeviceToHost));
    MUST(!(fabsf(got - wanted) < 1e-4));
}

static cudaStream_t new_stream(void) {
    cudaStream_t stream;
    MUST(cudaDeviceSynchronize());
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

#define LOWER CUBLAS_FILL_MODE_LOWER
#define DEFINITE FLOATS(4, 2, 0, 2, 5, 0, 0, 0, 9)

static void dense(void) {
    int size, *info = room(sizeof *info), *pivots = room(3 * sizeof *pivots);
    float *a = DEFINITE, *values = room(3 * sizeof *values);
    MUST(cusolverDnCreate(&solver));
    MUST(cusolverDnSpotrf_bufferSize(solver, LOWER, 3, a, 3, &size));
    float *work = room(size * sizeof *work);
    SCENARIO("workspace_in_bytes") {
        work = fixed ? work : room(size);
        MUST(cusolverDnSpotrf(/* BLAME workspace_in_bytes */
                              solver, LOWER, 3, a, 3, work, size, info));
        expect(a, 2);
    }
    SCENARIO("short_pivots") {
        MUST(cusolverDnSgetrf_bufferSize(solver, 3, 3, a, 3, &size));
        work = room(size * sizeof *work);
        pivots = fixed ? pivots : room(2 * sizeof *pivots);
        MUST(cusolverDnSgetrf(solver, 3, 3, a, 3, work, pivots, info)); /* BLAME short_pivots */
    }
    SCENARIO("unchecked_leading") {
        MUST(cusolverDnSgetrf_bufferSize(solver, 3, 2, a, 3, &size));
        work = room(size * sizeof *work);
        int lda = fixed ? 3 : 2;
        MUST(cusolverDnSgetrf(/* BLAME unchecked_leading */
                              solver, 3, 2, a, lda, work, pivots, info));
    }
    SCENARIO("info_on_host") {
        info = fixed ? info : &size;
        MUST(cusolverDnSpotrf(solver, LOWER, 3, a, 3, work, size, info)); /* BLAME info_on_host */
    }
    SCENARIO("pivots_from_zero") {
        float *b = FLOATS(1, 2, 3);
        pivots = fixed ? INTS(1, 2, 3) : INTS(0, 1, 2);
        MUST(cusolverDnSgetrs(/* BLAME pivots_from_zero */
                              solver, 0, 3, 1, a, 3, pivots, b, 3, info));
    }
    SCENARIO("wide_svd") {
        int m = fixed ? 3 : 2;
        MUST(cusolverDnSgesvd_bufferSize(solver, m, 3, &size));
        work = room(size * sizeof *work);
        MUST(cusolverDnSgesvd(/* BLAME wide_svd */
                              solver, 'N', 'N', m, 3, a, 3, values, NULL, 3, NULL, 3, work, size,
                              NULL, info));
        expect(values, 9);
    }
    SCENARIO("wrong_triangle") {
        float *upper = room(9 * sizeof *upper);
        for (int i = 0; i < 3; i++)
            MUST(cudaMemcpy(upper + 3 * i, a + 3 * i, (i + 1) * sizeof *a,
                            cudaMemcpyDeviceToDevice));
        cublasFillMode_t uplo = fixed ? CUBLAS_FILL_MODE_UPPER : LOWER;
        MUST(cusolverDnSpotrf_bufferSize(solver, uplo, 3, a, 3, &size));
        work = room(size * sizeof *work);
        MUST(cusolverDnSpotrf(/* BLAME wrong_triangle */
                              solver, uplo, 3, upper, 3, work, size, info));
    }
    SCENARIO("shared_workspace") {
        float *b = DEFINITE, *second = fixed ? room(size * sizeof *work) : work;
        cudaStream_t streams[] = {new_stream(), new_stream()};
        MUST(cusolverDnSetStream(solver, streams[0]));
        MUST(cusolverDnSpotrf(solver, LOWER, 3, a, 3, work, size, info));
        MUST(cusolverDnSetStream(solver, streams[1]));
        MUST(cusolverDnSpotrf(/* BLAME shared_workspace */
                              solver, LOWER, 3, b, 3, second, size, pivots));
        MUST(cudaDeviceSynchronize());
    }
    SCENARIO("own_workspace") {
        MUST(cusolverDnSsyevd(solver, 1, LOWER, 3, a, 3, values, room(1 << 24), 1 << 22, info));
        expect(values + 2, 9);
    }
}

#define OFFSETS INTS(0, 2, 3, 5)
#define COLUMNS INTS(0, 2, 1, 0, 3)

/* 3 by 4, with 5 entries. */
static cusparseSpMatDescr_t matrix(int count, void *offsets, void *columns) {
    cusparseSpMatDescr_t made;
    MUST(cusparseCreateCsr(&made, 3, 4, count, offsets, columns, FLOATS(1, 2, 3, 4, 5, 0),
                           CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                           CUDA_R_32F));
    return made;
}

static cusparseDnVecDescr_t vector(int size, float *values) {
    cusparseDnVecDescr_t made;
    MUST(cusparseCreateDnVec(&made, size, values, CUDA_R_32F));
    return made;
}

static void product(void) {
    float *x = FLOATS(1, 1, 1, 1), *y = room(3 * sizeof *y);
    const float *beta = &zero;
    cusparseSpMatDescr_t a = matrix(5, OFFSETS, COLUMNS);
    size_t size, missing = 0;
    int length = 4;
    SCENARIO("column") {
        a = fixed ? a : matrix(5, OFFSETS, INTS(0, 2, 9, 0, 3));
    }
    SCENARIO("far_column") {
        a = fixed ? a : matrix(5, OFFSETS, INTS(0, 2, 1 << 30, 0, 3));
    }
    SCENARIO("from_one") {
        a = fixed ? a : matrix(5, INTS(1, 3, 4, 6), INTS(1, 3, 2, 1, 4));
    }
    SCENARIO("wide_offsets") {
        a = fixed ? a : matrix(5, ON_DEVICE(long, 0, 2, 3, 5), COLUMNS);
    }
    SCENARIO("count") {
        a = fixed ? a : matrix(6, OFFSETS, INTS(0, 2, 1, 0, 3, 0));
    }
    SCENARIO("last_offset") {
        a = fixed ? a : matrix(5, INTS(0, 2, 3), COLUMNS);
    }
    SCENARIO("old_result") {
        beta = fixed ? beta : &one;
    }
    SCENARIO("unwritten_vector") {
        x = fixed ? x : room(4 * sizeof *x);
    }
    SCENARIO("unused_element") {
        a = matrix(5, OFFSETS, INTS(0, 2, 1, 0, 2));
        x = room(4 * sizeof *x);
        MUST(cudaMemcpy(x, FLOATS(1, 1, 1), 3 * sizeof *x, cudaMemcpyDeviceToDevice));
    }
    SCENARIO("short_vector") {
        length -= !fixed;
    }
    SCENARIO("short_buffer") {
        missing = !fixed;
    }
    cusparseDnVecDescr_t in = vector(length, x), out = vector(3, y);
    MUST(cusparseSpMV_bufferSize(/* BLAME short_vector */
                                 handle, 0, &one, a, in, beta, out, CUDA_R_32F, 0, &size));
    void *buffer = room(size - missing);
    SCENARIO("captured") {
        cudaStream_t stream = new_stream();
        cudaGraph_t graph;
        cudaGraphExec_t runnable;
        MUST(cusparseSetStream(handle, stream));
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        MUST(cusparseSpMV(handle, 0, &one, a, in, beta, out, CUDA_R_32F, 0, buffer));
        MUST(cudaStreamEndCapture(stream, &graph));
        MUST(cusparseDestroySpMat(a));
        MUST(cudaGraphInstantiate(&runnable, graph, 0));
        MUST(cudaGraphLaunch(runnable, stream));
        MUST(cudaStreamSynchronize(stream));
        expect(y, 3);
        return;
    }
    MUST(cusparseSpMV(handle, 0, &one, a, in, beta, out, CUDA_R_32F, 0, buffer)); /* BLAME SpMV */
    MUST(cudaDeviceSynchronize());
    if (fixed)
        expect(y + 2, 9);
}

static void steps(void) {
    SCENARIO("unsorted_rows") {
        int *rows = fixed ? INTS(0, 1, 2) : INTS(0, 2, 1);
        MUST(cusparseXcoo2csr(/* BLAME unsorted_rows */
                              handle, rows, 3, 3, room(4 * sizeof(int)), 0));
    }
    SCENARIO("row_major") {
        cusparseDnMatDescr_t b;
        cusparseOrder_t order = fixed ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL;
        MUST(cusparseCreateDnMat(&b, 4, 2, 2, room(32), CUDA_R_32F, order)); /* BLAME row_major */
    }
    SCENARIO("freed_analysis") {
        cusparseSpMatDescr_t a;
        cusparseSpSVDescr_t plan;
        float *y = room(2 * sizeof *y);
        cusparseDnVecDescr_t in = vector(2, FLOATS(2, 9)), out = vector(2, y);
        size_t size;
        MUST(cusparseCreateCsr(&a, 2, 2, 3, INTS(0, 1, 3), INTS(0, 0, 1), FLOATS(2, 1, 4),
                               CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, 0, CUDA_R_32F));
        MUST(cusparseSpSV_createDescr(&plan));
        MUST(cusparseSpSV_bufferSize(handle, 0, &one, a, in, out, CUDA_R_32F, 0, plan, &size));
        void *buffer = room(size);
        MUST(cusparseSpSV_analysis(handle, 0, &one, a, in, out, CUDA_R_32F, 0, plan, buffer));
        MUST(cudaFree(fixed ? NULL : buffer));
        MUST(cusparseSpSV_solve(/* BLAME freed_analysis */
                                handle, 0, &one, a, in, out, CUDA_R_32F, 0, plan));
        expect(y + 1, 2);
    }
    SCENARIO("uncovered") {
        cusparseSpMatDescr_t a;
        MUST(cusparseCreateBlockedEll(&a, 2, 2, 2, 2, NULL, NULL, 2, 0, 0)); /* BLAME uncovered */
    }
}

static void scenarios(void) {
    dense();
    if (found)
        return;
    MUST(cusparseCreate(&handle));
    steps();
    if (!found)
        product();
}
