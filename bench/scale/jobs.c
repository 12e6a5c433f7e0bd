/* scale_jobs JOB SIZE: does one job through the driver API, and prints as JSON the wall and CPU
 * seconds of the job alone, and the process's peak memory. */
#include "jobs.h"

#include "base/heap.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"

/* In the style of nvcc's output. Each thread stores to the element `offset` past its own. */
static const char kernel_head[] =
    "(\n\t.param .u64 out,\n\t.param .u32 offset\n)\n{\n"
    "\t.reg .b32 \t%r<8>;\n\t.reg .b64 \t%rd<5>;\n\t.reg .f32 \t%f<4>;\n"
    "\tld.param.u64 \t%rd1, [out];\n\tld.param.u32 \t%r1, [offset];\n"
    "\tcvta.to.global.u64 \t%rd2, %rd1;\n\tmov.u32 \t%r2, %tid.x;\n"
    "\tadd.s32 \t%r3, %r1, %r2;\n\tmul.wide.u32 \t%rd3, %r3, 4;\n"
    "\tadd.s64 \t%rd4, %rd2, %rd3;\n\tcvt.rn.f32.u32 \t%f1, %r2;\n";
static const char kernel_step[] = "\tfma.rn.f32 \t%f1, %f1, %f1, 0f3F800000;\n"
                                  "\tmad.lo.s32 \t%r4, %r3, 17, %r2;\n";
static const char kernel_tail[] = "\tst.global.f32 \t[%rd4], %f1;\n\tret;\n}\n";

void require(CUresult result, const char *call) {
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s failed with %d\n", call, result);
    exit(1);
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static struct { double wall, cpu; } began;

static void start_clocks(void) {
    began.wall = seconds_on(CLOCK_MONOTONIC);
    began.cpu = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
}

void use_primary_context(void) {
    CUcontext context;
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
}

char *make_ptx(size_t count, size_t steps) {
    struct text ptx = {0};
    text_add(&ptx, HEADER);
    for (size_t number = 0; number < count; number++) {
        text_format(&ptx, ".visible .entry kernel%zu%s", number, kernel_head);
        for (size_t i = 0; i < steps; i++)
            text_add(&ptx, kernel_step);
        text_add(&ptx, kernel_tail);
    }
    return text_take(&ptx);
}

/* Frees the text, and gives the first kernel. */
static CUfunction load(char *ptx) {
    CUmodule module;
    CUfunction first;
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&first, module, "kernel0"));
    free(ptx);
    return first;
}

CUfunction load_small_kernel(void) {
    return load(make_ptx(1, 0));
}

CUdeviceptr allocate(void) {
    CUdeviceptr buffer;
    OK(cuMemAlloc(&buffer, 128));
    return buffer;
}

void launch_small(CUfunction kernel, CUdeviceptr out, CUstream stream) {
    OK(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, (void *[]){&out, &(unsigned){0}},
                      NULL));
}

static void launch_often(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUdeviceptr out = allocate();
    for (size_t i = 0; i < count; i++)
        launch_small(kernel, out, NULL);
}

static void hold_allocations(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUdeviceptr *buffers = HEAP_ARRAY(CUdeviceptr, count);
    for (size_t i = 0; i < count; i++)
        buffers[i] = allocate();
    for (size_t i = 0; i < count; i += 10)
        launch_small(kernel, buffers[i], NULL);
    for (size_t i = 0; i < count; i++)
        OK(cuMemFree(buffers[i]));
    free(buffers);
}

/* Making the text is not timed. */
static void load_and_launch(char *ptx) {
    start_clocks();
    launch_small(load(ptx), allocate(), NULL);
}

static void load_many_kernels(size_t bytes) {
    size_t each = sizeof kernel_head + 100 * strlen(kernel_step) + sizeof kernel_tail;
    load_and_launch(make_ptx(bytes / each, 100));
}

static void load_one_kernel(size_t bytes) {
    load_and_launch(make_ptx(1, bytes / strlen(kernel_step)));
}

static void fault(size_t threads) {
    OK(cuLaunchKernel(load_small_kernel(), threads / 1000, 1, 1, 1000, 1, 1, 0, NULL,
                      (void *[]){&(CUdeviceptr){allocate()}, &(unsigned){32}}, NULL));
}

static const struct {
    const char *name;
    void (*run)(size_t size);
} jobs[] = {
    {"launches", launch_often},
    {"allocations", hold_allocations},
    {"module", load_many_kernels},
    {"kernel", load_one_kernel},
    {"faults", fault},
    {"contexts", make_contexts},
    {"resets", make_resets},
    {"modules", make_modules},
    {"kernels", make_kernels},
    {"streams", make_streams},
    {"events", make_events},
    {"chain", make_chain},
    {"wide_graph", make_wide_graph},
    {"managed", make_managed},
    {"pinned", make_pinned},
    {"mappings", make_mappings},
    {"textures", make_textures},
    {"threads", make_threads},
    {"warnings", make_warnings},
    {"slices", order_slices},
    {"columns", order_columns},
    {"growing_reads", order_growing_reads},
    {"callbacks", order_callbacks},
    {"held_streams", order_held_streams},
    {"values", order_values},
    {"captured_forks", order_captured_forks},
    {"graphs", order_graphs},
};

int main(int count, char **arguments) {
    OK(cuInit(0));
    use_primary_context();
    for (size_t i = 0; count == 3 && i < COUNT_OF(jobs); i++) {
        if (!string_equals(arguments[1], jobs[i].name))
            continue;
        start_clocks();
        jobs[i].run(strtoull(arguments[2], NULL, 10));
        OK(cuCtxSynchronize());
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("{\"wall\": %f, \"cpu\": %f, \"kilobytes\": %ld}\n",
               seconds_on(CLOCK_MONOTONIC) - began.wall,
               seconds_on(CLOCK_PROCESS_CPUTIME_ID) - began.cpu, usage.ru_maxrss);
        return 0;
    }
    fputs("usage: scale_jobs JOB SIZE\n", stderr);
    return 2;
}
