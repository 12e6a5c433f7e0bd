/* Times the host's part of cuBLAS calls, in the rounds of rounds.py. */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <time.h>

enum { BATCH = 200, REPEATS = 5, SIDE = 64 };

static cublasHandle_t handle;
static float *a, *b, *c;
static const float one = 1;

static void multiply(void) {
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, a, SIDE, b, SIDE, &one, c,
                SIDE);
}

static void add(void) {
    cublasSaxpy(handle, SIDE, &one, a, 1, c, 1);
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void time_calls(const char *name, void (*call)(void)) {
    double best = 1e9;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        cudaDeviceSynchronize();
        double start = microseconds();
        for (int i = 0; i < BATCH; i++)
            call();
        double each = (microseconds() - start) / BATCH;
        best = each < best ? each : best;
    }
    printf("launch by %s\t%.3f\t-\n", name, best);
}

static float *zeros(void) {
    void *memory = NULL;
    cudaMalloc(&memory, sizeof(float[SIDE][SIDE]));
    cudaMemset(memory, 0, sizeof(float[SIDE][SIDE]));
    return memory;
}

int main(void) {
    a = zeros(), b = zeros(), c = zeros();
    if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
        return 1;
    while (getchar() != EOF) {
        time_calls("cublasSgemm", multiply);
        time_calls("cublasSaxpy", add);
        puts("");
        fflush(stdout);
    }
    return 0;
}
