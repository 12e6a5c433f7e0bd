// primary release|reset: the runtime in a primary context that the program made current itself.
#include <cstdio>
#include <cstring>
#include <cuda.h>
#include <cuda_runtime.h>

int main(int, char **arguments) {
    CUcontext context;
    int *value;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    if (!strcmp(arguments[1], "reset"))
        cudaDeviceReset();
    cudaMalloc(&value, sizeof *value);
    cuDevicePrimaryCtxRelease(0);
    cudaMemset(value, 0, sizeof *value);
    cudaFree(value);
    puts(cudaGetErrorName(cudaGetLastError()));
}
