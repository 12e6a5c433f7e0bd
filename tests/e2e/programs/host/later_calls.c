/* Calls from after CUDA 13.0, declared here so that any toolkit builds this. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

static void greet(void *words) {
    puts(words);
}

int main(int count, char **arguments) {
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (count > 1) {
        CUresult (*count_cliques)(size_t *, CUdevice) = dlsym(driver, "cuDeviceGetCliqueCount");
        return count_cliques(&(size_t){0}, 0) != CUDA_SUCCESS;
    }
    CUresult (*call)(CUstream, CUhostFn, void *, unsigned) = dlsym(driver, "cuLaunchHostFunc_v2");
    return call(NULL, greet, "ok", 0) || cuCtxSynchronize();
}
