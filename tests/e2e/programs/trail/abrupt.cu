// With "abrupt", it leaves before it has waited for its launch or freed its memory.
#include <string.h>
#include <unistd.h>

__global__ void clear(int *values) {
    values[threadIdx.x] = 0;
}

int main(int, char **arguments) {
    int *values;
    cudaMalloc(&values, 8 * sizeof *values);
    clear<<<1, 8>>>(values);
    if (!strcmp(arguments[1], "abrupt"))
        _exit(0);
    cudaFree(values);
}
