/* 32 threads allocate, load, copy, launch and make mistakes at once, through both APIs. Some also
 * load a library whose constructor uses CUDA, and some fork. `make tsan` runs it under
 * ThreadSanitizer. */
#include "registered.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 32, ROUNDS = 6, BLOCK = 64, BLOCKS = 256, COUNT = BLOCK * BLOCKS };

/* Each block reverses its part of `values` through shared memory, and adds to the last element. */
static const char ptx[] = ".version 8.0 .target sm_75 .address_size 64\n"
                          ".entry reverse(.param .u64 values, .param .u32 count) {\n"
                          ".reg .b32 t, i, v, s, n; .reg .b64 base, at; .shared .u32 tile[64];\n"
                          "ld.param.u64 base, [values]; ld.param.u32 n, [count];\n"
                          "mov.u32 t, %tid.x; mov.u32 i, %ctaid.x; mad.lo.u32 i, i, 64, t;\n"
                          "mad.wide.u32 at, i, 4, base; ld.global.u32 v, [at];\n"
                          "mov.u32 s, tile; mad.lo.u32 i, t, 4, s; st.shared.u32 [i], v;\n"
                          "bar.sync 0; mad.lo.s32 i, t, -4, s; ld.shared.u32 v, [i+252];\n"
                          "st.global.u32 [at], v; mad.wide.u32 at, n, 4, base;\n"
                          "red.global.add.u32 [at], 1; ret; }\n";

static pthread_barrier_t start;
static CUmodule shared_module;

static void reverse_on_device(CUmodule module, cudaStream_t stream, unsigned *host, bool overruns) {
    CUfunction reverse;
    void *values;
    size_t size = (COUNT + 1) * sizeof *host;
    unsigned total_index = COUNT + overruns;
    OK(cuModuleGetFunction(&reverse, module, "reverse"));
    OK(cudaMalloc(&values, size));
    OK(cudaMemcpyAsync(values, host, size, cudaMemcpyHostToDevice, stream));
    OK(cuLaunchKernel(reverse, BLOCKS, 1, 1, BLOCK, 1, 1, 0, stream,
                      (void *[]){&values, &total_index}, NULL));
    OK(cudaMemcpyAsync(host, values, size, cudaMemcpyDeviceToHost, stream));
    OK(cudaStreamSynchronize(stream));
    require(!overruns || cudaFree((char *)values + 4), "an interior free is refused");
    OK(cudaFree(values));
}

static void one_round(unsigned number, bool overruns) {
    cudaStream_t stream;
    cudaEvent_t event;
    CUmodule own_module;
    unsigned *host;
    OK(cudaMallocHost((void **)&host, (COUNT + 1) * sizeof *host));
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaEventCreate(&event));
    OK(cuModuleLoadData(&own_module, ptx));
    for (unsigned i = 0; i <= COUNT; i++)
        host[i] = i;
    reverse_on_device(number % 2 ? own_module : shared_module, stream, host, overruns);
    for (unsigned i = 0; i < COUNT; i++)
        require(host[i] == (i ^ (BLOCK - 1)), "each block is reversed");
    require(host[COUNT] == (overruns ? COUNT : 2 * COUNT), "every thread is counted");
    OK(cudaEventRecord(event, stream));
    OK(cudaEventSynchronize(event));
    OK(cuModuleUnload(own_module));
    OK(cudaEventDestroy(event));
    OK(cudaStreamDestroy(stream));
    OK(cudaFreeHost(host));
}

static void load_plug_in(void) {
    void *library = dlopen(PLUG_IN, RTLD_NOW);
    require(library != NULL, "the plug-in loads");
    OK(dlclose(library));
}

/* A lock that stayed taken in the child would hang it. */
static void fork_and_call(void) {
    int status;
    pid_t child = fork();
    if (!child) {
        void *refused;
        alarm(120);
        _exit(cudaMalloc(&refused, 64) != cudaErrorInitializationError);
    }
    require(waitpid(child, &status, 0) == child && status == 0, "a forked child is refused");
}

static void *work(void *number) {
    enum { LOADS, FORKS, ROLES = 8 };
    uintptr_t role = (uintptr_t)number % ROLES;
    pthread_barrier_wait(&start);
    if (role == LOADS)
        load_plug_in();
    launch_registered_kernel();
    /* NOLINTNEXTLINE(bugprone-posix-return): the one chosen thread does get a negative value. */
    if (pthread_barrier_wait(&start) == PTHREAD_BARRIER_SERIAL_THREAD)
        OK(cuModuleLoadData(&shared_module, ptx));
    pthread_barrier_wait(&start);
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (role == LOADS)
            load_plug_in();
        if (role == FORKS)
            fork_and_call();
        launch_registered_kernel();
        one_round(round, round == ROUNDS / 2);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    register_module();
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (unsigned i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    puts("every result is right");
    return 0;
}
