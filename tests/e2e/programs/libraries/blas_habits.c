/* Mistakes with cuBLAS's streams, layouts and scalars, and correct calls that look like them. */
#include "../host/scenario.h"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>
#include <math.h>
#include <stdint.h>

enum { M = 30, N = 50, K = 20 };

static cublasHandle_t handle;
static const float one = 1, zero = 0, two = 2;

static float *ones(int count) {
    static float values[M * N];
    void *memory;
    MUST(cudaMalloc(&memory, count * sizeof(float)));
    for (int i = 0; i < count; i++)
        values[i] = 1;
    MUST(cudaMemcpy(memory, values, count * sizeof(float), cudaMemcpyHostToDevice));
    MUST(cudaDeviceSynchronize());
    return memory;
}

static void expect(const float *result, float wanted) {
    float got;
    MUST(cudaDeviceSynchronize());
    MUST(cudaMemcpy(&got, result, sizeof got, cudaMemcpyDeviceToHost));
    MUST(got != wanted);
}

static cudaStream_t new_stream(unsigned flags, int is_given) {
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, flags));
    if (is_given)
        MUST(cublasSetStream(handle, stream));
    return stream;
}

static void replay(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 3; i++)
        MUST(cudaGraphLaunch(executable, stream));
}

static void streams(float *a, float *c) {
    SCENARIO("stream_not_set") {
        MUST(cudaMemsetAsync(a, 0, 4, new_stream(cudaStreamNonBlocking, fixed)));
        MUST(cublasSscal(handle, K, &two, a, 1)); /* BLAME stream_not_set */
    }
    SCENARIO("destroyed_stream") {
        MUST(cudaStreamDestroy(new_stream(0, 1)));
        if (fixed)
            MUST(cublasSetStream(handle, NULL));
        MUST(cublasSscal(handle, K, &two, a, 1)); /* BLAME destroyed_stream */
    }
    SCENARIO("no_stream") {
        MUST(cublasSetStream(handle, fixed ? NULL : (cudaStream_t)&handle));
        MUST(cublasSscal(handle, K, &two, a, 1)); /* BLAME no_stream */
    }
    SCENARIO("spoils_capture") {
        cudaStream_t stream = new_stream(0, fixed);
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        cublasSscal(handle, K, &two, a, 1); /* BLAME spoils_capture */
        replay(stream);
        expect(a, 8);
    }
    SCENARIO("escapes_capture") {
        cudaStream_t stream = new_stream(cudaStreamNonBlocking, fixed);
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        MUST(cublasSscal(handle, K, &two, a, 1)); /* BLAME escapes_capture */
        replay(stream);
        expect(a, fixed ? 8 : 2);
    }
    SCENARIO("waits_in_capture") {
        cudaStream_t stream = new_stream(0, 1);
        float sum;
        if (fixed)
            MUST(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        cublasSasum(handle, K, a, 1, fixed ? c : &sum); /* BLAME waits_in_capture */
        replay(stream);
        expect(c, K);
    }
}

#define SQUARES(a, stride_a, b, c, ldc, stride_c)                                                  \
    cublasSgemmStridedBatched(handle, 0, 0, 10, 10, 10, &one, a, 10, stride_a, b, 10, 0, &zero, c, \
                              ldc, stride_c, 6)

static void layouts(float *a, float *b, float *c) {
    SCENARIO("row_major") {
        if (fixed)
            MUST(cublasSgemm(handle, 0, 0, N, M, K, &one, b, N, a, K, &zero, c, N));
        else
            cublasSgemm(handle, 0, 0, M, N, K, &one, a, K, b, N, &zero, c, N); /* BLAME row_major */
    }
    SCENARIO("stride_in_bytes") {
        MUST(SQUARES(a, fixed ? 100 : 400, b, c, 10, 100)); /* BLAME stride_in_bytes */
    }
    SCENARIO("results_overlap") {
        MUST(SQUARES(a, 100, b, c, 10, fixed ? 100 : 50)); /* BLAME results_overlap */
    }
    SCENARIO("in_place") {
        MUST(SQUARES(a, 100, b, fixed ? c : a, 10, 100)); /* BLAME in_place */
    }
    SCENARIO("interleaved") {
        MUST(SQUARES(a, 100, b, c, 60, 10));
        MUST(cublasSgemm(handle, 0, 0, 5, 5, 5, &one, c + 5, 10, c + 50, 10, &one, c + 55, 10));
        expect(c + 55, 510);
    }
    SCENARIO("short_twice") {
        int count = fixed ? M * K : M * N;
        MUST(cublasSscal(handle, count, &two, a, 1)); /* BLAME short_twice */
        MUST(cublasScopy(handle, count, a, 1, c, 1));
    }
    SCENARIO("swapped_transfer") {
        float got[K];
        MUST(cublasGetVector(/* BLAME swapped_transfer */
                             K, sizeof(float), fixed ? a : got, 1, fixed ? got : a, 1));
    }
}

#define TYPED(alpha, beta, type, compute)                                                         \
    cublasGemmEx(handle, 0, 0, 8, 8, 8, alpha, a, type, 8, b, type, 8, beta, c, type, 8, compute, \
                 CUBLAS_GEMM_DEFAULT)

static void scalars(float *a, float *b, float *c) {
    static const uint16_t halves[] = {0, 0x3c00, 0, 0};
    const void *half_one = &halves[1], *single_one = &one;
    SCENARIO("single_for_half") {
        const void *alpha = fixed ? half_one : single_one;
        MUST(TYPED(alpha, &zero, CUDA_R_16F, CUBLAS_COMPUTE_16F)); /* BLAME single_for_half */
    }
    SCENARIO("half_for_single") {
        const void *alpha = fixed ? single_one : half_one;
        MUST(TYPED(alpha, &zero, CUDA_R_16F, CUBLAS_COMPUTE_32F)); /* BLAME half_for_single */
    }
    SCENARIO("double_for_single") {
        const void *alpha = fixed ? single_one : &(double){1};
        MUST(TYPED(alpha, &zero, CUDA_R_32F, CUBLAS_COMPUTE_32F)); /* BLAME double_for_single */
    }
    SCENARIO("odd_factors") {
        MUST(TYPED(&halves[0], half_one, CUDA_R_16F, CUBLAS_COMPUTE_16F));
        MUST(TYPED(&(uint32_t){0x3f003c00}, &zero, CUDA_R_32F, CUBLAS_COMPUTE_32F));
        MUST(TYPED(&(uint64_t){0x3ff0000000000001}, &(double){0}, CUDA_R_64F, CUBLAS_COMPUTE_64F));
    }
    SCENARIO("narrow_handle") {
        cublasHandle_t given = fixed ? handle : (cublasHandle_t)(intptr_t)(int)(intptr_t)handle;
        MUST(cublasSscal(given, K, &two, a, 1)); /* BLAME narrow_handle */
    }
}

static void expect_finite(const float *result) {
    float got;
    MUST(cudaMemcpy(&got, result, sizeof got, cudaMemcpyDeviceToHost));
    MUST(!isfinite(got));
}

static void numbers(float *a, float *b, float *c) {
    int *integers = (int *)ones(3);
    cusolverDnHandle_t solver;
    MUST(cusolverDnCreate(&solver));
    SCENARIO("overflow") {
        MUST(cublasSscal(handle, M * K, &(float){fixed ? 1e30F : 1e38F}, a, 1));
        MUST(TYPED(&one, &zero, CUDA_R_32F, CUBLAS_COMPUTE_32F)); /* BLAME overflow */
        MUST(cublasSscal(handle, K, &two, c, 1));
        expect_finite(c);
    }
    SCENARIO("given_nan") {
        MUST(cudaMemset(a, 0xff, sizeof *a));
        MUST(TYPED(&one, &zero, CUDA_R_32F, CUBLAS_COMPUTE_32F));
        MUST(cublasSscal(handle, K, &(float){INFINITY}, b, 1));
        expect_finite(c);
    }
    SCENARIO("stale_workspace") {
        MUST(cublasSscal(handle, 1, &two, a, 1));
        MUST(cudaMemset(c, 0xff, M * N * sizeof *c));
        MUST(cusolverDnSpotrf(solver, 0, 2, a, 2, c, M * N, integers));
        expect_finite(c);
    }
    SCENARIO("indefinite") {
        MUST(cublasSscal(handle, 1, fixed ? &two : &one, a, 1));
        MUST(cusolverDnSpotrf(solver, 0, 2, a, 2, c, M * N, integers)); /* BLAME indefinite */
        expect_finite(a + 3);
    }
    SCENARIO("singular") {
        MUST(cublasSscal(handle, 1, fixed ? &two : &one, a, 1));
        MUST(cusolverDnSgetrf(solver, 2, 2, a, 2, c, integers, integers + 2)); /* BLAME singular */
        expect(a + 3, 0.5F);
    }
}

static cublasLtMatmulAlgo_t first_algorithm(cublasLtHandle_t light) {
    cublasLtMatmulAlgo_t algorithm;
    int id, count, value = 0;
    size_t size = 1;
    MUST(cublasLtMatmulAlgoGetIds(light, CUBLAS_COMPUTE_32F, 0, 0, 0, 0, 0, 1, &id, &count));
    MUST(count != 1);
    MUST(cublasLtMatmulAlgoInit(light, CUBLAS_COMPUTE_32F, 0, 0, 0, 0, 0, id, &algorithm));
    MUST(cublasLtMatmulAlgoCapGetAttribute(&algorithm, CUBLASLT_ALGO_CAP_TILE_IDS, NULL, 0, &size));
    MUST(size != 0);
    MUST(cublasLtMatmulAlgoCapGetAttribute(
        &algorithm, CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT, &value, sizeof value, NULL));
    MUST(!value);
    for (int parts = 1; parts < 3; parts++) {
        MUST(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM,
                                                  &value, sizeof value, &size));
        MUST(value++ != parts || size != sizeof value);
        MUST(cublasLtMatmulAlgoConfigSetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM,
                                                  &value, sizeof value));
    }
    return algorithm;
}

static void light_product(float *a, float *b, float *c, cublasLtEpilogue_t epilogue) {
    cublasLtHandle_t light = (cublasLtHandle_t)handle;
    cublasLtMatmulAlgo_t algorithm = first_algorithm(light);
    cublasLtMatmulDesc_t settings;
    cublasLtMatrixLayout_t first, second, result;
    cublasOperation_t operation = fixed ? CUBLAS_OP_T : CUBLAS_OP_N;
    MUST(cublasLtMatmulDescCreate(&settings, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    MUST(cublasLtMatmulDescSetAttribute(settings, CUBLASLT_MATMUL_DESC_TRANSA, &operation,
                                        sizeof operation));
    MUST(cublasLtMatmulDescSetAttribute(settings, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                        sizeof epilogue));
    MUST(cublasLtMatmulDescSetAttribute(settings, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &b, sizeof b));
    MUST(cublasLtMatrixLayoutCreate(&first, CUDA_R_32F, K, M, K));
    MUST(cublasLtMatrixLayoutCreate(&second, CUDA_R_32F, K, N, K));
    MUST(cublasLtMatrixLayoutCreate(&result, CUDA_R_32F, M, N, M));
    MUST(cublasLtMatmul(/* BLAME no_transpose mixed_epilogue */
                        light, settings, &one, a, first, b, second, &zero, c, result, c, result,
                        &algorithm, NULL, 0, NULL));
    expect(c, K);
}

static void scenarios(void) {
    MUST(cublasCreate(&handle));
    float *a = ones(M * K), *b = ones(K * N), *c = ones(M * N);
    streams(a, c);
    layouts(a, b, c);
    scalars(a, b, c);
    numbers(a, b, c);
    SCENARIO("no_transpose") {
        light_product(a, b, c, CUBLASLT_EPILOGUE_DEFAULT);
    }
    SCENARIO("mixed_epilogue") {
        light_product(a, b, c, CUBLASLT_EPILOGUE_BIAS | CUBLASLT_EPILOGUE_BGRADB);
    }
}
