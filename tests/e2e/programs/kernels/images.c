/* Loads, lookups and launches through the driver API:  PROGRAM SCENARIO [FILE] [fixed] */
#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEAD(version, target, bits) \
    ".version " version "\n.target " target "\n.address_size " bits "\n"
#define GOOD_HEAD HEAD("8.0", "sm_75", "64")
#define FILL(statement)                                            \
    ".visible .global .u32 total;\n"                               \
    ".visible .entry fill(.param .u64 out, .param .u32 value) {\n" \
    ".reg .b64 %rd<2>; .reg .b32 %r<2>;\n"                         \
    "ld.param.u64 %rd1, [out]; ld.param.u32 %r1, [value];\n" statement "\nret;\n}\n"
#define STORE "st.global.u32 [%rd1], %r1;"

static const char *scenario;
static bool fixed;

static bool is(const char *name) {
    return !fixed && !strcmp(scenario, name);
}

static const char *image(void) {
    return is("too_new")      ? HEAD("99.0", "sm_75", "64") FILL(STORE)
           : is("newer_card") ? HEAD("8.7", "sm_120", "64") FILL(STORE)
           : is("32_bit")     ? HEAD("8.0", "sm_75", "32") FILL(STORE)
           : is("syntax")     ? GOOD_HEAD FILL("st.global.u32 [%rd1, %r1;")
           : is("constants")  ? GOOD_HEAD
               ".const .b8 table[70000];\n" FILL("ld.const.u8 %r1, [table];" STORE)
           : is("shared") ? GOOD_HEAD
               ".shared .b8 tile[300000];\n" FILL("ld.shared.u8 %r1, [tile];" STORE)
           : is("truncated") ? GOOD_HEAD ".visible .entry fill(.param .u64 out) {\n.reg .b64 %r"
           : is("source")    ? "__global__ void fill(int *out, int value) { *out = value; }"
                             : GOOD_HEAD FILL(STORE);
}

static CUresult link_image(CUmodule *module) {
    static char caller[] = GOOD_HEAD ".extern .func helper();\n" FILL("call.uni helper, ();" STORE);
    static char helper[] = GOOD_HEAD ".visible .func helper() { ret; }\n";
    CUlinkState state;
    void *cubin;
    size_t size;
    cuLinkCreate(0, NULL, NULL, &state);
    cuLinkAddData(state, CU_JIT_INPUT_PTX, caller, sizeof caller, "caller", 0, NULL, NULL);
    if (fixed)
        cuLinkAddData(state, CU_JIT_INPUT_PTX, helper, sizeof helper, "helper", 0, NULL, NULL);
    CUresult result = cuLinkComplete(state, &cubin, &size); /* BLAME link */
    return result ? result : cuModuleLoadData(module, cubin);
}

static CUresult launch_legacy(CUfunction function, CUdeviceptr out) {
    out += fixed ? 0 : 4;
    cuFuncSetBlockShape(function, 1, 1, 1);
    cuParamSetv(function, 0, &out, sizeof out);
    cuParamSeti(function, sizeof out, 7);
    cuParamSetSize(function, sizeof out + sizeof(int));
    return cuLaunchGrid(function, 1, 1); /* BLAME legacy */
}

static CUresult load(CUmodule *module, const char *path) {
    if (!strcmp(scenario, "file"))
        return cuModuleLoad(module, path); /* BLAME file */
    if (!strcmp(scenario, "link"))
        return link_image(module);
    if (!getenv("AS_LIBRARY"))
        return cuModuleLoadData(module, image()); /* BLAME load */
    CUlibrary library;
    const char *code = image();
    CUresult result = cuLibraryLoadData(&library, code, 0, 0, 0, 0, 0, 0); /* BLAME library */
    return result ? result : cuLibraryGetModule(module, library);
}

int main(int argc, char **argv) {
    scenario = argv[1];
    fixed = !strcmp(argv[argc - 1], "fixed");
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CUdeviceptr out, total;
    int value = 7, got = 0;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&out, sizeof got) || load(&module, argv[2]))
        return 1;
    const char *name = is("misspelt") ? "fil" : "fill";
    if (cuModuleGetFunction(&function, module, name)) /* BLAME misspelt */
        return 1;
    if (is("variable") && cuModuleGetGlobal(&total, NULL, module, "sum")) /* BLAME variable */
        return 1;
    if (is("unloaded"))
        cuModuleUnload(module);
    void *arguments[] = {&out, is("too_few") ? NULL : &value};
    if (!strcmp(scenario, "legacy"))
        launch_legacy(function, out);
    else
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL); /* BLAME launch */
    if (cuMemcpyDtoH(&got, out, sizeof got) || got != value)
        return 1;
    puts("ok");
}
