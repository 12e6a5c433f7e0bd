// Tensor maps and launches in clusters that a card refuses, each beside one that it takes.
// With "fixed", only the latter are tried. The comment on a line is what its finding must say.
#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct request {
    unsigned type, rank, offset, interleave, swizzle, fill;
    cuuint64_t sizes[5], strides[4];
    cuuint32_t box[5], steps[5];
};

static const char kernels[] = ".version 8.5\n.target sm_90\n.address_size 64\n"
                              ".entry plain() {ret;}\n"
                              ".entry paired() .reqnctapercluster 2, 1, 1 {ret;}\n"
                              ".entry unsized() .explicitcluster {ret;}\n"
                              ".entry bounded() .maxclusterrank 2 {ret;}\n";
static CUmodule module;
static CUdeviceptr array;
static CUtensorMap map;
static bool fixed;
static int surprises;

static void expect(CUresult got, CUresult refusal, int line) {
    if (got != (fixed ? CUDA_SUCCESS : refusal))
        surprises += printf("line %d gave %d\n", line, got);
}

#define ENCODE(member, wrong, right)                                                             \
    {                                                                                            \
        struct request r = {CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2,                                  \
                            .sizes = {64, 32, 1, 1, 1},      .strides = {256, 256, 256, 256},    \
                            .box = {16, 8, 1, 1, 1},         .steps = {1, 1, 1, 1, 1}};          \
        member = fixed ? right : wrong;                                                          \
        expect(cuTensorMapEncodeTiled(&map, r.type, r.rank, (void *)(array + r.offset), r.sizes, \
                                      r.strides, r.box, r.steps, r.interleave, r.swizzle, 0,     \
                                      r.fill),                                                   \
               CUDA_ERROR_INVALID_VALUE, __LINE__);                                              \
    }

static CUfunction kernel(const char *name) {
    CUfunction function;
    cuModuleGetFunction(&function, module, name);
    return function;
}

#define LAUNCH(name, blocks, x, y)                                                             \
    {                                                                                          \
        CUlaunchAttribute size = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,                       \
                                  .value.clusterDim = {x, y, 1}};                              \
        CUlaunchConfig config = {blocks, 1, 1, 32, 1, 1, .attrs = &size, .numAttrs = (x) > 0}; \
        expect(cuLaunchKernelEx(&config, kernel(name), NULL, NULL),                            \
               CUDA_ERROR_INVALID_CLUSTER_SIZE, __LINE__);                                     \
    }

static void maps(void) {
    ENCODE(r.type, 16, 2);                     // tensorDataType .* is 16
    ENCODE(r.rank, 0, 5);                      // tensorRank must be from 1 to 5
    ENCODE(r.swizzle, 4, 2);                   // swizzle must be .* is 4
    ENCODE(r.interleave, 1, 0);                // at least 3 where it is interleaved
    ENCODE(r.offset, 8, 16);                   // multiple of 16, and is 8 past.*8 bytes into
    ENCODE(r.sizes[1], 0, 1);                  // globalDim\[1\] must be from 1
    ENCODE(r.strides[0], 264, 272);            // is 264.*272 bytes, or 68 elements
    ENCODE(r.sizes[0] = r.strides[0], 60, 64); // in bytes, not elements
    ENCODE(r.strides[0], -256, 256);           // below 2\^40.*negative
    ENCODE(r.box[1], 257, 256);                // boxDim\[1\] is 257
    ENCODE(r.box[0], 6, 8);                    // 24 bytes.*such as 8
    ENCODE(r.steps[1], 0, 8);                  // elementStrides\[1\] must be from 1 to 8
    ENCODE(r.swizzle, 1, 3);                   // swizzle of 32 bytes.*64 bytes.*at most 8
    ENCODE(r.box[0] = r.box[1], 244, 240);     // 238144 bytes
    ENCODE(r.fill = 1; r.type, 2, 7);          // uint32 cannot be filled with NaN
    void *moved = (void *)(array + (fixed ? 16 : 4));
    CUresult replaced = cuTensorMapReplaceAddress(&map, moved); // is 4 past
    expect(replaced, CUDA_ERROR_INVALID_VALUE, __LINE__);
}

static void launches(void) {
    LAUNCH("paired", fixed ? 4 : 3, 0, 1);  // 3 blocks along x.*cluster's 2.*up to 4
    LAUNCH("paired", 4, fixed ? 2 : 4, 1);  // \(4, 1, 1\), but requires \(2, 1, 1\)
    LAUNCH("unsized", 4, fixed ? 2 : 0, 1); // needs a cluster size
    LAUNCH("plain", 4, 2, fixed);           // 0 blocks along y
    LAUNCH("bounded", 4, fixed ? 2 : 4, 1); // compiled for at most 2
    cuFuncSetAttribute(kernel("plain"), CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, fixed);
    LAUNCH("plain", 16, 16, 1); // at most 8.*NonPortable
}

int main(int argc, char **argv) {
    CUcontext context;
    fixed = argc > 1 && !strcmp(argv[1], "fixed");
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuMemAlloc(&array, 1 << 20);
    cuModuleLoadData(&module, kernels);
    maps();
    launches();
    CUlaunchConfig config = {4, 1, 1, 1024, 1, 1};
    int clusters = 0, largest = 0, width = 0, multiprocessors = 0;
    cuOccupancyMaxActiveClusters(&clusters, kernel("paired"), &config);
    cuOccupancyMaxPotentialClusterSize(&largest, kernel("paired"), &config);
    cuFuncGetAttribute(&width, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, kernel("paired"));
    cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);
    if (!surprises && !cuCtxSynchronize() && clusters == multiprocessors && largest == 8 &&
        width == 2)
        puts("ok");
}
