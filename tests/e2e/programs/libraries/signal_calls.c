/* Mistakes with cuFFT and cuRAND, and their correct use on streams and in graphs. */
#include "../host/scenario.h"

#include <cuda_runtime.h>
#include <cufft.h>
#include <curand.h>
#include <math.h>

enum { N = 64, BATCH = 3, HALF = N / 2 + 1 };

static curandGenerator_t generator;
static cufftHandle plan;

static void *unwritten(size_t floats) {
    void *memory;
    MUST(cudaMalloc(&memory, floats * sizeof(float)));
    return memory;
}

static void *uniform(size_t floats) {
    float *memory = unwritten(floats);
    MUST(curandGenerateUniform(generator, memory, floats));
    return memory;
}

static float first_of(const void *memory) {
    float value;
    MUST(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static cudaStream_t new_stream(void) {
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void draws(void) {
    static float host[N];
    SCENARIO("odd_normals") {
        size_t n = fixed ? 100 : 99;
        MUST(curandGenerateNormal(generator, unwritten(n), n, 0, 1)); /* BLAME odd_normals */
    }
    SCENARIO("short_doubles") {
        double *values = unwritten(fixed ? 2 * N : N);
        MUST(curandGenerateUniformDouble(generator, values, N)); /* BLAME short_doubles */
    }
    SCENARIO("host_output") {
        if (fixed)
            MUST(curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_DEFAULT));
        MUST(curandGenerateUniform(generator, host, N)); /* BLAME host_output */
    }
    SCENARIO("device_output") {
        MUST(curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_DEFAULT));
        float *values = fixed ? host : unwritten(N);
        MUST(curandGenerateUniform(generator, values, N)); /* BLAME device_output */
    }
    SCENARIO("seeded_sobol") {
        MUST(curandCreateGenerator(&generator, CURAND_RNG_QUASI_SOBOL32));
        if (!fixed)
            MUST(curandSetPseudoRandomGeneratorSeed(generator, 1)); /* BLAME seeded_sobol */
    }
    SCENARIO("late_seed") {
        MUST(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_MTGP32));
        uniform(N);
        MUST(curandSetPseudoRandomGeneratorSeed(generator, 1)); /* BLAME late_seed */
    }
    SCENARIO("same_on_host") {
        float on_device = first_of(uniform(N));
        MUST(curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_DEFAULT));
        MUST(curandGenerateUniform(generator, host, N));
        MUST(host[0] != on_device);
    }
}

static void sizes(void) {
    SCENARIO("short_spectrum") {
        void *spectrum = unwritten(2 * BATCH * (fixed ? HALF : N / 2));
        MUST(cufftPlan1d(&plan, N, CUFFT_R2C, BATCH));
        MUST(cufftExecR2C(plan, uniform(N * BATCH), spectrum)); /* BLAME short_spectrum */
    }
    SCENARIO("unpadded") {
        void *data = uniform(fixed ? 2 * HALF : N);
        MUST(cufftPlan1d(&plan, N, CUFFT_R2C, 1));
        MUST(cufftExecR2C(plan, data, data)); /* BLAME unpadded */
    }
    SCENARIO("overlap") {
        int n = N, distance = fixed ? HALF : N / 2;
        void *spectrum = unwritten(2 * BATCH * HALF);
        MUST(cufftPlanMany(&plan, 1, &n, &n, 1, N, &n, 1, distance, CUFFT_R2C, BATCH));
        MUST(cufftExecR2C(plan, uniform(N * BATCH), spectrum)); /* BLAME overlap */
    }
    SCENARIO("short_area") {
        size_t size;
        void *data = uniform(2 << 16);
        MUST(cufftCreate(&plan));
        MUST(cufftSetAutoAllocation(plan, 0));
        MUST(cufftMakePlan1d(plan, 1 << 16, CUFFT_C2C, 1, &size));
        MUST(cufftSetWorkArea(plan, unwritten(size / sizeof(float) - !fixed)));
        MUST(cufftExecC2C(plan, data, data, CUFFT_FORWARD)); /* BLAME short_area */
    }
}

static void arguments(void) {
    SCENARIO("other_type") {
        void *data = uniform(4 * N);
        MUST(cufftPlan1d(&plan, N, fixed ? CUFFT_Z2Z : CUFFT_C2C, 1));
        MUST(cufftExecZ2Z(plan, data, data, CUFFT_FORWARD)); /* BLAME other_type */
    }
    SCENARIO("other_direction") {
        MUST(cufftPlan1d(&plan, N, fixed ? CUFFT_C2R : CUFFT_R2C, 1));
        MUST(cufftExecC2R(plan, uniform(2 * HALF), unwritten(N))); /* BLAME other_direction */
    }
    SCENARIO("odd_start") {
        float *data = (float *)uniform(N + 2) + (fixed ? 2 : 1);
        MUST(cufftPlan1d(&plan, N, CUFFT_R2C, 1));
        MUST(cufftExecR2C(plan, data, unwritten(2 * HALF))); /* BLAME odd_start */
    }
    SCENARIO("one_embedding") {
        int n = N, *out = fixed ? &n : NULL;
        MUST(cufftPlanMany(/* BLAME one_embedding */
                           &plan, 1, &n, &n, 1, N, out, 1, N, CUFFT_C2C, 1));
    }
    SCENARIO("unwritten_signal") {
        void *data = fixed ? uniform(2 * N) : unwritten(2 * N);
        MUST(cufftPlan1d(&plan, N, CUFFT_C2C, 1));
        MUST(cufftExecC2C(plan, data, data, CUFFT_FORWARD)); /* BLAME unwritten_signal */
    }
}

static void streams(void) {
    SCENARIO("race") {
        cudaStream_t first = new_stream(), second = fixed ? first : new_stream();
        MUST(cufftPlan1d(&plan, N, CUFFT_C2C, 1));
        uniform(1); /* A card waits for a generator's first numbers. */
        MUST(cudaDeviceSynchronize());
        MUST(curandSetStream(generator, first));
        MUST(cufftSetStream(plan, second));
        void *data = uniform(2 * N);
        MUST(cufftExecC2C(plan, data, data, CUFFT_FORWARD)); /* BLAME race */
        MUST(cudaDeviceSynchronize());
    }
    /* Each launch draws new numbers, whose sum the transform leaves in its first element. */
    SCENARIO("captured") {
        cudaStream_t stream = new_stream();
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        float sums[2], *signal = uniform(N), *spectrum = unwritten(2 * HALF), values[N];
        MUST(cufftPlan1d(&plan, N, CUFFT_R2C, 1));
        MUST(curandSetStream(generator, stream));
        MUST(cufftSetStream(plan, stream));
        MUST(cudaDeviceSynchronize());
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        MUST(curandGenerateUniform(generator, signal, N));
        MUST(cufftExecR2C(plan, signal, (cufftComplex *)spectrum));
        MUST(cudaStreamEndCapture(stream, &graph));
        MUST(cudaGraphInstantiate(&executable, graph, 0));
        for (int i = 0; i < 2; i++) {
            MUST(cudaGraphLaunch(executable, stream));
            MUST(cudaStreamSynchronize(stream));
            MUST(cudaMemcpy(values, signal, sizeof values, cudaMemcpyDeviceToHost));
            float rest = sums[i] = first_of(spectrum);
            for (int j = 0; j < N; j++)
                rest -= values[j];
            MUST(fabsf(rest) > 1e-3F);
        }
        MUST(sums[0] == sums[1]);
    }
}

static void scenarios(void) {
    MUST(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
    draws();
    sizes();
    arguments();
    streams();
    MUST(curandDestroyGenerator(generator));
}
