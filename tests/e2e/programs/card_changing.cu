// Hundreds of launches, each with sizes of its own. One late launch is told of a column too many.
#include <cstdio>
#include <cstring>

__global__ void sum_rows(float *sums, const float *table, int rows, int columns) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float sum = 0;
    for (int column = 0; column < columns; column++)
        sum += table[row * columns + column]; // BLAME
    sums[row] = sum;
}

__global__ void fill(float *values, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        values[i] = 1;
}

int main(int count, char **words) {
    bool fixed = count > 1 && !strcmp(words[1], "fixed");
    bool always = count > 1 && !strcmp(words[1], "always");
    for (int step = 0; step < 300; step++) {
        int rows = 1 + step * 7 % 150, columns = always ? 1 : 1 + step % 23;
        float *sums, *table;
        cudaMalloc(&sums, rows * sizeof(float));
        cudaMalloc(&table, rows * columns * sizeof(float));
        fill<<<1 + step % 3, 64>>>(table, rows * columns);
        int told = columns + (always || (!fixed && step == 280));
        sum_rows<<<(rows + 31) / 32, 32>>>(sums, table, rows, told);
        cudaDeviceSynchronize();
        cudaFree(sums);
        cudaFree(table);
    }
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
