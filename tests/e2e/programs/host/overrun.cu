#include <cstdio>

__global__ void fill(int *cells) {
    cells[threadIdx.x] = 1; // BLAME
}

int main(int count, char **) {
    int *cells;
    cudaMalloc(&cells, 100 * sizeof *cells);
    int threads = count > 1 ? 100 : 101;
    fill<<<1, threads>>>(cells);
    puts(cudaDeviceSynchronize() == cudaSuccess ? "ok" : "failed");
}
