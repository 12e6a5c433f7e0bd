// A kernel draws from a table that cuRAND's host API made. Prints a checksum for each mean.
#include <cstdio>
#include <curand_kernel.h>

__global__ void draw(curandDiscreteDistribution_t distribution, unsigned *sum) {
    curandStatePhilox4_32_10_t state;
    curand_init(7, threadIdx.x, 0, &state);
    atomicAdd(sum, (threadIdx.x + 1) * curand_discrete(&state, distribution));
}

int main() {
    unsigned *sum;
    cudaMallocManaged(&sum, sizeof *sum);
    for (double mean : {4.5, 300.0, 5000.0}) {
        curandDiscreteDistribution_t distribution;
        *sum = 0;
        if (curandCreatePoissonDistribution(mean, &distribution))
            return 1;
        draw<<<1, 64>>>(distribution, sum);
        if (cudaDeviceSynchronize() || curandDestroyDistribution(distribution))
            return 1;
        printf("%u\n", *sum);
    }
}
