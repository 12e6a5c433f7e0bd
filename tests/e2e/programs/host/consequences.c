/* Faults that do, or only seem to, follow from an earlier finding:  PROGRAM NAME */
#include "scenario.h"

#include <cuda.h>

static const char ptx[] =
    ".version 8.0 .target sm_75 .address_size 64\n"
    ".entry store(.param .u64 p) { .reg .b64 %a; ld.param.u64 %a, [p]; st.global.u32 [%a], 1; }\n";
static const size_t too_much = (size_t)1 << 40;
static CUfunction store;

static void launch(CUdeviceptr address) {
    cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&address}, NULL);
    cuCtxSynchronize();
}

static void scenarios(void) {
    CUcontext context;
    CUmodule module;
    CUdeviceptr address = 0, valid;
    MUST(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    MUST(cuModuleLoadData(&module, ptx) || cuModuleGetFunction(&store, module, "store"));
    MUST(cuMemAlloc(&valid, 64));
    SCENARIO("failure-ignored") {
        cuMemAlloc(&address, too_much);
        cuMemsetD8(address, 0, too_much);
        launch(address);
    }
    SCENARIO("null-fill-between-tries") {
        for (size_t size = too_much; cuMemAlloc(&address, size); size >>= 20) {
            launch(valid);
            cuMemsetD8(0, 0, 64);
        }
    }
    SCENARIO("null-fill-before-a-retry") {
        for (size_t size = too_much; cuMemAlloc(&address, size); size >>= 20)
            cuMemsetD8(address, 0, 64);
    }
    SCENARIO("null-kernel-after-failure") {
        cuMemAlloc(&address, too_much);
        launch(0);
    }
    SCENARIO("launch-after-misaligned") {
        launch(valid + 1);
        launch(valid);
    }
}
