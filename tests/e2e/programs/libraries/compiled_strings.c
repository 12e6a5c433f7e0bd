/* A C program's kernels in strings, by each way from NVRTC to a module. */
#include "../host/scenario.h"

#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>

enum { COUNT = 32 };

static const char whole[] = "#include \"step.h\"\n"
                            "extern \"C\" __global__ void fill(int *cells, int shift) {\n"
                            "    int i = threadIdx.x * STEP;\n"
                            "    cells[i + shift] = 7;\n" /* BLAME whole */
                            "}\n";
static const char caller[] = "__device__ void put(int *to, int index);\n"
                             "extern \"C\" __global__ void fill(int *cells, int shift) {\n"
                             "    put(cells, threadIdx.x + shift);\n"
                             "}\n";
static const char callee[] = "__device__ void put(int *to, int index) {\n"
                             "    to[index] = 7;\n" /* BLAME linked */
                             "}\n";

struct code {
    char *bytes;
    size_t size;
};

/* It has the name of this file, whose lines are not its own. */
static nvrtcProgram compile(const char *source, const char *option) {
    nvrtcProgram program;
    const char *header = "#define STEP 1", *name = "step.h", *options[] = {"-arch=sm_90", option};
    MUST(nvrtcCreateProgram(&program, source, __FILE__, 1, &header, &name));
    MUST(nvrtcCompileProgram(program, option ? 2 : 1, options)); /* BLAME compile */
    return program;
}

#define GET(getter, handle)                                  \
    ({                                                       \
        struct code code;                                    \
        __auto_type owner = handle;                          \
        MUST(getter##Size(owner, &code.size));               \
        MUST(getter(owner, code.bytes = malloc(code.size))); \
        code;                                                \
    })

static struct code link_code(const struct code *inputs, int count, bool optimizes) {
    nvJitLinkHandle link;
    MUST(nvJitLinkCreate(&link, 1 + optimizes, (const char *[]){"-arch=sm_90", "-lto"}));
    for (int i = 0; i < count; i++)
        MUST(nvJitLinkAddData(link, NVJITLINK_INPUT_ANY, inputs[i].bytes, inputs[i].size, "part"));
    MUST(nvJitLinkComplete(link)); /* BLAME link */
    return GET(nvJitLinkGetLinkedCubin, link);
}

static void launch(struct code code) {
    CUcontext context;
    CUmodule module;
    CUfunction fill;
    CUdeviceptr cells;
    int shift = !fixed, last;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    MUST(cuMemAlloc(&cells, COUNT * sizeof(int)));
    MUST(cuModuleLoadData(&module, code.bytes));
    MUST(cuModuleGetFunction(&fill, module, "fill"));
    MUST(cuLaunchKernel(fill, 1, 1, 1, COUNT, 1, 1, 0, 0, (void *[]){&cells, &shift}, NULL));
    MUST(cuMemcpyDtoH(&last, cells + (COUNT - 1) * sizeof(int), sizeof last));
    MUST(last != 7);
}

static void scenarios(void) {
    SCENARIO("cubin") {
        launch(GET(nvrtcGetCUBIN, compile(whole, NULL)));
    }
    SCENARIO("own_lines") {
        launch(GET(nvrtcGetCUBIN, compile(whole, "-lineinfo")));
    }
    SCENARIO("ptx") {
        launch(GET(nvrtcGetPTX, compile(whole, NULL)));
    }
    SCENARIO("relocatable") {
        struct code inputs[] = {GET(nvrtcGetPTX, compile(caller, "-rdc=true")),
                                GET(nvrtcGetCUBIN, compile(callee, "-rdc=true"))};
        launch(link_code(inputs, 2, false));
    }
    SCENARIO("lto") {
        struct code inputs[] = {GET(nvrtcGetLTOIR, compile(caller, "-dlto")),
                                GET(nvrtcGetLTOIR, compile(callee, "-dlto"))};
        launch(link_code(inputs, 2, true));
    }
    SCENARIO("misspelt") {
        compile("__global__ void fill(int *cells) {\n"
                "    cells[threadIdx.x] = SEVEN;\n" /* BLAME misspelt */
                "}\n",
                NULL);
    }
    SCENARIO("unlinked") {
        link_code((struct code[]){GET(nvrtcGetPTX, compile(caller, "-rdc=true"))}, 1, false);
    }
    /* What a program gets, and may keep in a cache, is what it would get without cuwhy. */
    SCENARIO("print") {
        struct code codes[] = {GET(nvrtcGetPTX, compile(whole, NULL)),
                               GET(nvrtcGetCUBIN, compile(whole, NULL))};
        for (int i = 0; i < 2; i++)
            for (size_t j = 0; j < codes[i].size; j++)
                printf("%02x", (unsigned char)codes[i].bytes[j]);
    }
}
