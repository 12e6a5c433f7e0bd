/* Ranks pass device memory straight to a CUDA-aware MPI. Each prints "ok". With the argument
 * `cuda-first`, CUDA starts before MPI does, which lets Open MPI share memory between the ranks.
 * With `overrun`, the last kernel runs one element too far. */
#include <cuda.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call)                                                \
    do {                                                          \
        int status = (call);                                      \
        if (status) {                                             \
            printf("line %d failed with %d\n", __LINE__, status); \
            exit(1);                                              \
        }                                                         \
    } while (0)

enum { BLOCK = 64, MOST = 1 << 18 };

/* out[i] = in[i] + amount */
static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry add(.param .u64 out, .param .u64 in, .param .u32 amount) {\n"
    ".reg .b32 %i, %a, %b; .reg .b64 %offset, %at;\n"
    "mov.u32 %a, %ctaid.x; mov.u32 %b, %ntid.x; mov.u32 %i, %tid.x; mad.lo.s32 %i, %a, %b, %i;\n"
    "mul.wide.u32 %offset, %i, 4; ld.param.u64 %at, [in]; add.s64 %at, %at, %offset;\n"
    "ld.global.u32 %a, [%at]; ld.param.u32 %b, [amount]; add.s32 %a, %a, %b;\n"
    "ld.param.u64 %at, [out]; add.s64 %at, %at, %offset; st.global.u32 [%at], %a; ret; }\n";

static CUfunction kernel;

static void add(CUdeviceptr out, CUdeviceptr in, int amount, int count) {
    MUST(cuLaunchKernel(kernel, count / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL,
                        (void *[]){&out, &in, &amount}, NULL));
    MUST(cuCtxSynchronize());
}

static void start_cuda(void) {
    CUcontext context;
    MUST(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    int rank, size, last;
    CUmodule module;
    CUdeviceptr mine, theirs, sum;
    if (!strcmp(mode, "cuda-first"))
        start_cuda();
    MUST(MPI_Init(&count, &arguments));
    MUST(MPI_Comm_rank(MPI_COMM_WORLD, &rank) || MPI_Comm_size(MPI_COMM_WORLD, &size));
    start_cuda();
    MUST(cuModuleLoadData(&module, ptx) || cuModuleGetFunction(&kernel, module, "add"));
    MUST(cuMemAlloc(&mine, 4 * MOST) || cuMemAlloc(&theirs, 4 * MOST) ||
         cuMemAlloc(&sum, 4 * MOST));
    /* Short and long messages go by different ways. */
    for (int length = BLOCK; length <= MOST; length *= 64) {
        MUST(cuMemsetD32(mine, 0, length));
        add(mine, mine, rank, length);
        MUST(MPI_Sendrecv((void *)mine, length, MPI_INT, (rank + 1) % size, 0, (void *)theirs,
                          length, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
                          MPI_STATUS_IGNORE));
        add(theirs, theirs, 1, length);
        MUST(MPI_Allreduce((void *)theirs, (void *)sum, length, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
        add(mine, sum, 0, length);
        MUST(cuMemcpyDtoH(&last, mine + 4 * (length - 1), sizeof last));
        MUST(last != size * (size + 1) / 2);
    }
    add(mine + 4 * !strcmp(mode, "overrun"), sum, 0, MOST);
    MUST(cuMemFree(mine) || cuMemFree(theirs) || cuMemFree(sum));
    MUST(MPI_Finalize());
    puts("ok");
}
