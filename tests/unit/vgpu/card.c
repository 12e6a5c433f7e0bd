#include "card.h"

#include <stdio.h>

CUcontext card_use(CUdevice device) {
    CUcontext context;
    OK(cuInit, 0);
    OK(cuDevicePrimaryCtxRetain, &context, device);
    OK(cuCtxSetCurrent, context);
    return context;
}

CUfunction card_increment(void) {
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoadData, &module,
       ".version 8.0\n.target sm_75\n.address_size 64\n"
       ".entry increment(.param .u64 p) { .reg .b64 %a; .reg .b32 %v; ld.param.u64 %a, [p];\n"
       "ld.global.u32 %v, [%a]; add.u32 %v, %v, 1; st.global.u32 [%a], %v; ret; }");
    OK(cuModuleGetFunction, &function, module, "increment");
    return function;
}

CUresult card_launch(CUfunction function, CUdeviceptr argument, CUstream stream) {
    return CU(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&argument}, NULL);
}

struct card_outcome card_run_checked(CUfunction function, CUdeviceptr argument) {
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = NULL};
    struct vgpu_job job = {.checks = CHECK_ALL};
    bool is_accepted = false;
    vgpu_launch(&config, function, (void *[]){&argument}, NULL, &job, &is_accepted);
    assert_true(is_accepted);
    struct vgpu_completion *completion = vgpu_take_completion();
    assert_ptr_equal(completion->job, &job);
    struct card_outcome outcome = {completion->error,
                                   completion->trespass ? completion->trespassed_device : -1, ""};
    if (outcome.error == CUDA_ERROR_NOT_SUPPORTED)
        snprintf(outcome.refusal, sizeof outcome.refusal, "%s", completion->result.fatal->detail);
    vgpu_release_completion(completion);
    assert_null(vgpu_take_completion());
    return outcome;
}

CUdeviceptr card_int(int value) {
    CUdeviceptr address;
    OK(cuMemAlloc, &address, sizeof value);
    OK(cuMemcpyHtoD, address, &value, sizeof value);
    return address;
}

int card_read(CUdeviceptr address) {
    int value;
    OK(cuMemcpyDtoH, &value, address, sizeof value);
    return value;
}
