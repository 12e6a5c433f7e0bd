/* Makes the same call from the same place many times, and prints how often the unwinder ran. */
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <unwind.h>

static int unwindings;

_Unwind_Reason_Code _Unwind_Backtrace(_Unwind_Trace_Fn step, void *data) {
    __typeof__(&_Unwind_Backtrace) real = dlsym(RTLD_NEXT, "_Unwind_Backtrace");
    unwindings++;
    return real(step, data);
}

int main(void) {
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 1;
    for (int i = 0; i < 1000; i++) {
        CUdeviceptr memory;
        if (cuMemAlloc(&memory, 8) || cuMemFree(memory))
            return 1;
    }
    printf("%d\n", unwindings);
}
