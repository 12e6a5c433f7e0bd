/* Mistakes with cuBLAS and cuBLASLt. */
#include "../host/scenario.h"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>

enum { M = 30, N = 50, K = 20 };

static cublasHandle_t handle;
static const float one = 1, zero = 0;

static float *unwritten(size_t count) {
    void *memory;
    MUST(cudaMalloc(&memory, count * sizeof(float)));
    return memory;
}

static float *ones(size_t count) {
    static float values[M * N];
    float *memory = unwritten(count);
    for (size_t i = 0; i < count; i++)
        values[i] = 1;
    MUST(cublasSetVector((int)count, sizeof(float), values, 1, memory, 1));
    return memory;
}

static void expect(const float *result, float wanted) {
    float got;
    MUST(cudaMemcpy(&got, result, sizeof got, cudaMemcpyDeviceToHost));
    MUST(got != wanted);
}

#define PRODUCT(a, lda, b, beta, c) \
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, &one, a, lda, b, K, beta, c, M)

static cudaStream_t new_stream(void) {
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cublasSetStream(handle, stream));
    return stream;
}

static void sizes(float *a, float *b, float *c) {
    SCENARIO("short_result") {
        c = unwritten(fixed ? M * N : M * K);
        MUST(PRODUCT(a, M, b, &zero, c)); /* BLAME short_result */
        expect(c, K);
    }
    SCENARIO("counted_in_bytes") {
        c = unwritten(fixed ? M * N : M * N / sizeof(float));
        MUST(PRODUCT(a, M, b, &zero, c)); /* BLAME counted_in_bytes */
    }
    SCENARIO("row_major_refused") {
        MUST(PRODUCT(a, fixed ? M : K, b, &zero, c)); /* BLAME row_major_refused */
    }
    SCENARIO("row_major_accepted") {
        int ldb = fixed ? K : N;
        MUST(cublasSgemv(/* BLAME row_major_accepted */
                         handle, CUBLAS_OP_N, K, N, &one, b, ldb, a, 1, &zero, c, 1));
    }
    SCENARIO("step") {
        MUST(cublasSscal(handle, M * K, &one, a, fixed ? 1 : 2)); /* BLAME step */
    }
    SCENARIO("batch_stride") {
        long stride = fixed ? 100 : 400;
        MUST(cublasSgemmStridedBatched(/* BLAME batch_stride */
                                       handle, 0, 0, 10, 10, 10, &one, a, 10, stride, b, 10, 100,
                                       &zero, c, 10, 100, 4));
    }
    SCENARIO("batch_member") {
        float *members[] = {a, a, b, b, c, unwritten(fixed ? 100 : 90)};
        float **list = (float **)unwritten(12);
        const float *const *inputs = (const float *const *)list;
        MUST(cudaMemcpy(list, members, sizeof members, cudaMemcpyHostToDevice));
        MUST(cublasSgemmBatched(/* BLAME batch_member */
                                handle, 0, 0, 10, 10, 10, &one, inputs, 10, inputs + 2, 10, &zero,
                                list + 4, 10, 2));
    }
    SCENARIO("precision") {
        int count = fixed ? M * K / 2 : M * K;
        MUST(cublasDscal(handle, count, &(double){1}, (double *)a, 1)); /* BLAME precision */
    }
    SCENARIO("letter") {
        MUST(cublasSgemv(/* BLAME letter */
                         handle, fixed ? CUBLAS_OP_T : 'T', M, K, &one, a, M, b, 1, &zero, c, 1));
    }
    SCENARIO("long_transfer") {
        static float values[M * N];
        MUST(cublasGetVector(/* BLAME long_transfer */
                             fixed ? M * K : M * N, sizeof(float), a, 1, values, 1));
    }
}

static void pointers(float *a, float *b, float *c) {
    SCENARIO("host_matrix") {
        static float on_host[M * K];
        MUST(PRODUCT(fixed ? a : on_host, M, b, &zero, c)); /* BLAME host_matrix */
        MUST(cudaDeviceSynchronize());
    }
    SCENARIO("device_result") {
        if (fixed)
            MUST(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
        MUST(cublasSdot(handle, K, a, 1, b, 1, c)); /* BLAME device_result */
        expect(c, K);
    }
    SCENARIO("host_scalar") {
        MUST(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
        MUST(cublasSscal(handle, K, fixed ? b : &one, a, 1)); /* BLAME host_scalar */
        MUST(cudaDeviceSynchronize());
    }
    SCENARIO("freed") {
        if (!fixed)
            MUST(cudaFree(a));
        MUST(PRODUCT(a, M, b, &zero, c)); /* BLAME freed */
        expect(c, fixed ? K : 0);
    }
    SCENARIO("old_result") {
        MUST(PRODUCT(a, M, b, fixed ? &zero : &one, c)); /* BLAME old_result */
    }
    SCENARIO("unwritten_input") {
        MUST(PRODUCT(a, M, b, &zero, c));
        a = fixed ? a : unwritten(M * K);
        MUST(PRODUCT(a, M, b, &zero, c)); /* BLAME unwritten_input */
    }
    SCENARIO("destroyed") {
        if (!fixed)
            MUST(cublasDestroy(handle));
        MUST(PRODUCT(a, M, b, &zero, c)); /* BLAME destroyed */
    }
    SCENARIO("unused_operands") {
        MUST(cublasSgeam(handle, 0, 0, M, K, &one, a, M, &zero, NULL, M, c, M));
        MUST(cublasSgemm(handle, 0, 0, 0, N, K, &one, NULL, 1, NULL, K, &zero, NULL, 1));
        expect(c, 1);
    }
}

static void release(void *flag) {
    while (!*(volatile int *)flag)
        continue;
}

static void streams(float *a, float *b, float *c) {
    SCENARIO("race") {
        cudaStream_t stream = new_stream();
        float got;
        MUST(cudaDeviceSynchronize());
        MUST(PRODUCT(a, M, b, &zero, c));
        if (fixed)
            MUST(cudaStreamSynchronize(stream));
        MUST(cudaMemcpy(&got, c, sizeof got, cudaMemcpyDeviceToHost)); /* BLAME race */
    }
    SCENARIO("result_on_host_waits") {
        float sum;
        new_stream();
        MUST(cudaDeviceSynchronize());
        MUST(PRODUCT(a, M, b, &zero, c));
        MUST(cublasSasum(handle, M * N, c, 1, &sum));
        MUST(sum != M * N * K);
        expect(c, K);
    }
    SCENARIO("captured") {
        cudaStream_t stream = new_stream();
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        float factor = 2;
        MUST(cudaDeviceSynchronize());
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        MUST(cublasSscal(handle, K, &factor, a, 1));
        MUST(cudaStreamEndCapture(stream, &graph));
        factor = 5;
        MUST(cudaGraphInstantiate(&executable, graph, 0));
        MUST(cudaGraphDestroy(graph));
        expect(a, 1);
        for (int i = 0; i < 3; i++)
            MUST(cudaGraphLaunch(executable, stream));
        MUST(cudaStreamSynchronize(stream));
        expect(a, 8);
    }
    SCENARIO("held_stream") {
        static volatile int is_released;
        cudaStream_t stream = new_stream();
        MUST(cudaDeviceSynchronize());
        MUST(cudaLaunchHostFunc(stream, release, (void *)&is_released));
        MUST(PRODUCT(a, M, b, &zero, c));
        is_released = 1;
        MUST(cudaStreamSynchronize(stream));
        expect(c, K);
    }
}

static void light(float *a, float *b, float *c) {
    cublasLtMatmulDesc_t settings;
    cublasLtMatrixLayout_t first, second, result;
    cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    float *bias = ones(fixed ? M : K);
    MUST(cublasLtMatmulDescCreate(&settings, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    MUST(cublasLtMatmulDescSetAttribute(settings, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                        sizeof epilogue));
    MUST(cublasLtMatmulDescSetAttribute(settings, CUBLASLT_MATMUL_DESC_BIAS_POINTER, (void *)&bias,
                                        sizeof bias));
    MUST(cublasLtMatrixLayoutCreate(&first, CUDA_R_32F, M, K, M));
    MUST(cublasLtMatrixLayoutCreate(&second, CUDA_R_32F, K, N, K));
    MUST(cublasLtMatrixLayoutCreate(&result, CUDA_R_32F, M, N, M));
    MUST(cublasLtMatmul(/* BLAME short_bias */
                        (cublasLtHandle_t)handle, settings, &one, a, first, b, second, &zero, c,
                        result, c, result, NULL, NULL, 0, NULL));
    expect(c, K + 1);
}

static void scenarios(void) {
    MUST(cublasCreate(&handle));
    float *a = ones(M * K), *b = ones(K * N), *c = unwritten(M * N);
    sizes(a, b, c);
    pointers(a, b, c);
    streams(a, b, c);
    SCENARIO("short_bias") {
        light(a, b, c);
    }
    SCENARIO("uncovered") {
        MUST(cublasCsyrkEx(/* BLAME uncovered */
                           handle, 0, 0, 1, 1, NULL, NULL, 0, 1, NULL, NULL, 0, 1));
    }
}
