#include <cstdio>

__global__ void fill(int *cells) {
    cells[threadIdx.x] = 1; // BLAME
}

int main(int count, char **) {
    int *cells;
    cudaMalloc(&cells, 100 * sizeof *cells);
    fill < < <1, count> 1 ? 100 : 101 >>> (cells);
    puts(cudaDeviceSynchronize() == cudaSuccess ? "ok" : "failed");
}
