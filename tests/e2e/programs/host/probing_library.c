/* A library that makes calls which fail, and ignores their results. */
#include <cuda.h>

void ask_before_start(void) {
    cuDeviceGetCount(&(int){0});
}

void free_own_memory_twice(void) {
    CUdeviceptr own;
    cuMemAlloc(&own, 64);
    cuMemFree(own);
    cuMemFree(own);
}

void free_inside(CUdeviceptr memory) {
    cuMemFree(memory + 8);
}

void time_event(CUevent event) {
    cuEventElapsedTime(&(float){0}, event, event);
}

void time_own_event(void) {
    CUevent own;
    cuEventCreate(&own, 0);
    time_event(own);
}

void fill_own_memory_too_far(void) {
    CUdeviceptr own;
    cuMemAlloc(&own, 64);
    cuMemsetD8(own, 0, 1 << 24);
}
