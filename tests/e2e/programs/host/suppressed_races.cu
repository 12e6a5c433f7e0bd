// A race that a rule hides, and then another. `fixed` leaves the second out.
#include "scenario.h"

constexpr int PAGE = 1024, PAGES = 2048; // A page has that many elements.

__global__ void fill(int *out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = 1;
}

__global__ void known_fill(int *out) {
    out[threadIdx.x] = 2;
}

__global__ void fresh_copy(int *out, const int *in) {
    out[threadIdx.x] = in[threadIdx.x];
}

static int known_read(const int *values, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

static int fresh_read(const int *value) {
    return fixed ? 1 : *value; // BLAME fresh-read
}

static int *managed() {
    int *values;
    MUST(cudaMallocManaged(&values, PAGES * PAGE * sizeof(int)));
    return values;
}

static void scenarios() {
    int *one = managed(), *other = managed();
    cudaStream_t first, second;
    MUST(cudaStreamCreate(&first) || cudaStreamCreate(&second));
    fill<<<PAGES, PAGE, 0, first>>>(one);
    fill<<<PAGES, PAGE, 0, first>>>(other);
    SCENARIO("other-buffer") {
        MUST(!known_read(one, 1));
        MUST(!fresh_read(other));
    }
    SCENARIO("later-page") {
        MUST(!known_read(one, 1));
        MUST(!fresh_read(one + PAGE));
    }
    SCENARIO("earlier-page") {
        MUST(!known_read(one + PAGE, 1));
        MUST(!fresh_read(one));
    }
    SCENARIO("after-scan") {
        MUST(!known_read(one, PAGES * PAGE));
        MUST(!fresh_read(other));
    }
    SCENARIO("same-page-after-call") {
        MUST(known_read(one, 1) != 1);
        MUST(cudaStreamSynchronize(second));
        MUST(fresh_read(one) != 1);
    }
    SCENARIO("overwritten") {
        MUST(cudaStreamSynchronize(first));
        fill<<<1, PAGE, 0, first>>>(one);
        known_fill<<<1, PAGE, 0, second>>>(one);
        if (!fixed)
            fresh_copy<<<1, PAGE, 0, second>>>(other, one); // BLAME overwritten
    }
    MUST(cudaDeviceSynchronize());
}
