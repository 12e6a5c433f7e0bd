// The example in docs/findings.md of host code that does not wait.
#include <cstdio>

__global__ void fill(int *out) {
    out[threadIdx.x] = 7;
}

int main() {
    int *values;
    cudaMallocManaged(&values, 256 * sizeof *values);
    fill<<<1, 256>>>(values);
    printf("%d\n", values[3]);
}
