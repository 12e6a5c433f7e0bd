/* The versions of calls that cuda.h's macros hide, which programs reach by name. */
#include "driver.h"

#include <dlfcn.h>
#include <stdio.h>

/* On x86-64 and AArch64 a callee ignores the arguments that it does not declare. */
typedef CUresult any_call(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                          uintptr_t, uintptr_t, uintptr_t);

static CUresult call_by_name(const char *name, const uintptr_t *words) {
    any_call *call = (any_call *)dlsym(RTLD_DEFAULT, name);
    return call(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7],
                words[8]);
}

#define WORD(value) ((uintptr_t)(value))
#define FIRST(name, ...) \
    CONFORMANCE_TRY(name, "first version", call_by_name(name, (const uintptr_t[9]){__VA_ARGS__}))

static const char *const calls_of_32_bits[] = {
    "cuMemGetInfo",
    "cuMemAlloc",
    "cuMemAllocPitch",
    "cuMemFree",
    "cuMemGetAddressRange",
    "cuMemAllocHost",
    "cuMemHostGetDevicePointer",
    "cuMemcpyHtoD",
    "cuMemcpyDtoH",
    "cuMemcpyDtoD",
    "cuMemcpyDtoA",
    "cuMemcpyAtoD",
    "cuMemcpyHtoA",
    "cuMemcpyAtoH",
    "cuMemcpyAtoA",
    "cuMemcpy2D",
    "cuMemcpy2DUnaligned",
    "cuMemcpy3D",
    "cuMemcpyHtoDAsync",
    "cuMemcpyDtoHAsync",
    "cuMemcpyDtoDAsync",
    "cuMemcpyHtoAAsync",
    "cuMemcpyAtoHAsync",
    "cuMemcpy2DAsync",
    "cuMemcpy3DAsync",
    "cuMemsetD8",
    "cuMemsetD16",
    "cuMemsetD32",
    "cuMemsetD2D8",
    "cuMemsetD2D16",
    "cuMemsetD2D32",
    "cuArrayCreate",
    "cuArray3DCreate",
    "cuArrayGetDescriptor",
    "cuArray3DGetDescriptor",
    "cuModuleGetGlobal",
};

GROUP(first_versions_of_32_bits) {
    unsigned words[2] = {7, 7};
    start();
    FIRST("cuDeviceTotalMem", WORD(words), 0);
    SHOW(words[0]);
    SHOW(words[1]);
    FIRST("cuMemAlloc", WORD(&words[1]), 64);
    SHOW(words[1]);
    for (size_t i = 0; i < sizeof calls_of_32_bits / sizeof *calls_of_32_bits; i++)
        FIRST(calls_of_32_bits[i], 0);
    CUarray array;
    CUmodule module;
    unsigned descriptor[16] = {0};
    cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){4, 4, CU_AD_FORMAT_FLOAT, 1});
    cuFuncGetModule(&module, kernel("add"));
    FIRST("cuMemGetAddressRange", WORD(&words[0]), WORD(&words[1]), (unsigned)zeros(4));
    FIRST("cuArrayGetDescriptor", WORD(descriptor), WORD(array));
    SHOW(descriptor[1]);
    FIRST("cuArray3DGetDescriptor", WORD(descriptor), WORD(array));
    SHOW(descriptor[3]);
    FIRST("cuModuleGetGlobal", WORD(&words[0]), WORD(&words[1]), WORD(module), WORD("missing"));
    FIRST("cuModuleGetGlobal", WORD(&words[0]), WORD(&words[1]), WORD(module), WORD("counter"));
}

/* A driver that has loaded a module crashes in this call. */
GROUP(first_version_of_context_creation) {
    CUcontext context;
    start();
    FIRST("cuCtxCreate", WORD(&context), 0, 0);
}

GROUP(first_versions_of_contexts) {
    CUstream stream;
    CUgraph graph;
    CUdeviceptr address;
    start();
    cuStreamCreate(&stream, 0);
    FIRST("cuStreamBeginCapture", WORD(stream));
    CALL(cuMemAlloc(&address, 64));
    CALL(cuStreamEndCapture(stream, &graph));
    FIRST("cuDevicePrimaryCtxSetFlags", 0, CU_CTX_SCHED_YIELD);
    CALL(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_YIELD));
    FIRST("cuDevicePrimaryCtxReset", 0);
    FIRST("cuDevicePrimaryCtxRelease", 0);
    FIRST("cuDevicePrimaryCtxRelease", 0);
    CALL(cuDevicePrimaryCtxRelease(0));
}

GROUP(first_versions_of_graphs) {
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode node, bad_node;
    CUgraphExecUpdateResult result;
    start();
    CUdeviceptr total = zeros(4);
    int amount = 1;
    /* What follows each must be neither read nor written. */
    struct {
        CUDA_KERNEL_NODE_PARAMS_v1 kernel;
        uintptr_t after[2];
    } given = {{kernel("add"), 1, 1, 1, 1, 1, 1, 0, (void *[]){&total, &amount}}, {8, 8}},
      taken = {.after = {8, 8}};
    cuGraphCreate(&graph, 0);
    FIRST("cuGraphAddKernelNode", WORD(&node), WORD(graph), 0, 0, 0);
    FIRST("cuGraphAddKernelNode", WORD(&node), WORD(graph), 0, 0, WORD(&given));
    FIRST("cuGraphKernelNodeGetParams", WORD(node), WORD(&taken));
    SHOW(taken.kernel.func == given.kernel.func && taken.after[0] == 8 && taken.after[1] == 8);
    SHOW(*(int *)taken.kernel.kernelParams[1]);
    FIRST("cuGraphInstantiate", WORD(&executable), WORD(graph));
    cuGraphLaunch(executable, NULL);
    amount = 10;
    FIRST("cuGraphExecKernelNodeSetParams", WORD(executable), WORD(node), WORD(&given));
    cuGraphLaunch(executable, NULL);
    amount = 100;
    FIRST("cuGraphKernelNodeSetParams", WORD(node), WORD(&given));
    FIRST("cuGraphExecUpdate", WORD(executable), WORD(graph), WORD(&bad_node), WORD(&result));
    SHOW(result);
    cuGraphLaunch(executable, NULL);
    SHOW(int_at(total));
    cuGraphAddEmptyNode(&node, graph, NULL, 0);
    FIRST("cuGraphExecUpdate", WORD(executable), WORD(graph), WORD(&bad_node), WORD(&result));
    SHOW(result);
    CUgraphExecUpdateResultInfo info;
    CALL(cuGraphExecUpdate(executable, graph, &info));
    SHOW(info.result);
}

GROUP(first_version_of_batches) {
    CUstream stream;
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    size_t sizes[] = {4, 4}, first = 0, failed;
    start();
    cuStreamCreate(&stream, 0);
    CUdeviceptr to[] = {zeros(4), zeros(4)}, from[] = {zeros(4), zeros(4)};
    cuMemsetD32(from[1], 5, 1);
#define BATCH(on)                                                                        \
    FIRST("cuMemcpyBatchAsync", WORD(to), WORD(from), WORD(sizes), 2, WORD(&attributes), \
          WORD(&first), 1, WORD(&failed), WORD(on))
    BATCH(stream);
    SHOW(int_at(to[1]));
    BATCH(NULL);
    SHOW(failed);
    sizes[1] = 64 * MIB;
    BATCH(stream);
    SHOW(failed);
}

GROUP(first_versions_by_number) {
    static const struct {
        const char *name;
        int version;
    } calls[] = {{"cuMemAlloc", 2000},
                 {"cuStreamBeginCapture", 10000},
                 {"cuGraphAddKernelNode", 11000},
                 {"cuGraphExecUpdate", 11000},
                 {"cuDevicePrimaryCtxRelease", 10000},
                 {"cuMemcpyBatchAsync", 12080}};
    start();
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        void *function = NULL;
        CHECK(calls[i].name, cuGetProcAddress(calls[i].name, &function, calls[i].version, 0, NULL));
        SHOW(function == dlsym(RTLD_DEFAULT, calls[i].name));
    }
}

/* The legacy stream could not be used during this capture. */
GROUP(per_thread_forms) {
    CUstream stream;
    CUgraph graph;
    size_t count;
    int value = 0;
    start();
    CUdeviceptr address = zeros(4);
    CUlaunchConfig launch = {1, 1, 1, 1, 1, 1};
    CUfunction add = kernel("add");
#define PER_THREAD(name, ...) \
    CONFORMANCE_TRY(name, "per thread", call_by_name(name, (const uintptr_t[9]){__VA_ARGS__}))
    cuStreamCreate(&stream, 0);
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    PER_THREAD("cuMemsetD32_v2_ptds", address, 5, 1);
    PER_THREAD("cuLaunchKernelEx_ptsz", WORD(&launch), WORD(add),
               WORD(((void *[]){&address, &(int){2}})));
    PER_THREAD("cuMemcpyDtoH_v2_ptds", WORD(&value), address, 4);
    SHOW(value);
    CALL(cuStreamEndCapture(stream, &graph));
    cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_RELAXED);
    PER_THREAD("cuMemsetD32_v2_ptds", address, 5, 1);
    CALL(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    cuGraphGetNodes(graph, NULL, &count);
    SHOW(count);
}
