/* A kernel and a managed variable, registered with the runtime as nvcc's start-up code does it. */
#pragma once

#include <cuda_runtime_api.h>

#include <stdio.h>
#include <stdlib.h>

void **__cudaRegisterFatBinary(const void *image);
void __cudaRegisterFunction(void **module, const void *address, const char *name);
void __cudaRegisterManagedVar(void **module, void **pointer, const char *label, const char *name,
                              int is_extern, size_t size);
void __cudaUnregisterFatBinary(void **module);

#define OK(call) require(!(call), #call)

static inline void require(int holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

/* Atomic, since ThreadSanitizer cannot see the loader's lock. */
static void **_Atomic registered_module;
static char kernel_stand_in;
static void *seven;

static inline void register_module(void) {
    registered_module = __cudaRegisterFatBinary(
        ".version 8.0 .target sm_75 .address_size 64\n"
        ".global .attribute(.managed) .u32 seven = 7;\n"
        ".entry _Z5fetchPj(.param .u64 out) { .reg .b32 v; .reg .b64 at;\n"
        "ld.param.u64 at, [out]; ld.global.u32 v, [seven]; st.global.u32 [at], v; ret; }\n");
    __cudaRegisterFunction(registered_module, &kernel_stand_in, "_Z5fetchPj");
    __cudaRegisterManagedVar(registered_module, &seven, "seven", "seven", 0, sizeof(unsigned));
}

/* The first threads to get here race to load the module. */
static inline void launch_registered_kernel(void) {
    unsigned *out;
    dim3 one = {1, 1, 1};
    OK(cudaMallocManaged((void **)&out, 64, cudaMemAttachGlobal));
    OK(cudaLaunchKernel(&kernel_stand_in, one, one, (void *[]){&out}, 0, cudaStreamPerThread));
    OK(cudaStreamSynchronize(cudaStreamPerThread));
    require(*out == 7, "the variable has its initial value");
    OK(cudaFree(out));
}
