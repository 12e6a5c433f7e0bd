/* Work on two streams that touches one buffer. Each scenario's twin adds one kind of order. */
#include "scenario.h"

#include <cuda.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 4096, ROW = 64 };

static CUcontext context;
static CUdeviceptr buffer, other;
static CUstream blocking, first, second;
static CUevent event;
static char pageable[BYTES], *pinned;

static void produce(CUstream stream) {
    MUST(cuMemsetD8Async(buffer, 1, BYTES, stream));
}

/* Keeps a card from beginning the next callback before the host has gone on. */
static void linger(void *unused) {
    usleep(300000);
}

static void raise_flag(void *flag) {
    *(_Atomic bool *)flag = true;
}

/* These make the host, or `second`, wait for `first`. */
static void orders(void) {
    if (!strcmp(wanted, "callback"))
        MUST(cuLaunchHostFunc(first, linger, NULL));
    produce(first);
    SCENARIO("stream-wait")
        MUST(cuStreamSynchronize(fixed ? first : second));
    SCENARIO("context-wait")
        MUST(fixed && cuCtxSynchronize());
    SCENARIO("polling")
        while (cuStreamQuery(fixed ? first : second) == CUDA_ERROR_NOT_READY) {
        }
    SCENARIO("event") {
        MUST(cuEventRecord(event, first));
        MUST(cuStreamWaitEvent(fixed ? second : blocking, event, 0));
    }
    SCENARIO("event-too-early") {
        MUST(cuEventRecord(event, first));
        produce(first);
        MUST(fixed && cuEventRecord(event, first));
        MUST(cuEventSynchronize(event));
    }
    SCENARIO("wait-before-record") {
        MUST(!fixed && cuStreamWaitEvent(second, event, 0));
        MUST(cuEventRecord(event, first));
        MUST(fixed && cuStreamWaitEvent(second, event, 0));
    }
    SCENARIO("event-in-graph") {
        CUgraph graph;
        CUgraphNode node;
        CUgraphExec ready;
        CUresult (*instantiate)(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t);
        MUST(cuGetProcAddress("cuGraphInstantiate", (void **)&instantiate, 10000, 0, NULL));
        MUST(cuGraphCreate(&graph, 0));
        MUST(cuGraphAddEventRecordNode(&node, graph, NULL, 0, event));
        MUST(instantiate(&ready, graph, NULL, NULL, 0));
        MUST(fixed && cuGraphLaunch(ready, first));
        MUST(cuEventSynchronize(event));
    }
    SCENARIO("chain") {
        MUST(cuEventRecord(event, first));
        MUST(fixed && cuStreamWaitEvent(blocking, event, 0));
        MUST(cuEventRecord(event, NULL));
        MUST(cuStreamWaitEvent(second, event, 0));
    }
    SCENARIO("pageable-copy")
        MUST(cuMemcpyDtoHAsync(fixed ? pageable : pinned, buffer, BYTES, first));
    SCENARIO("free") {
        CUdeviceptr spare;
        MUST(cuMemAlloc(&spare, BYTES));
        MUST(fixed && cuMemFree(spare));
    }
    SCENARIO("callback") {
        static _Atomic bool has_run;
        MUST(cuLaunchHostFunc(first, raise_flag, (void *)&has_run));
        while (fixed && !has_run)
            continue;
    }
    SCENARIO("destroyed-while-busy") {
        MUST(fixed && cuStreamSynchronize(first));
        MUST(cuStreamDestroy(first));
    }
    MUST(cuMemcpyDtoDAsync(other, buffer, BYTES, second)); // BLAME consumer
}

static void defaults(void) {
    SCENARIO("legacy") {
        produce(fixed ? blocking : first);
        MUST(cuMemcpyDtoH(pageable, buffer, BYTES)); // BLAME legacy
    }
    SCENARIO("per-thread") {
        produce(blocking);
        CUstream stream = fixed ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
        MUST(cuMemcpyDtoDAsync(other, buffer, BYTES, stream)); // BLAME per-thread
    }
    SCENARIO("prefetch") {
        CUdeviceptr managed;
        MUST(cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
        produce(blocking);
        CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
        MUST(cuMemPrefetchAsync(managed, BYTES, device, 0, fixed ? NULL : first));
        MUST(cuMemsetD8Async(buffer, 0, BYTES, CU_STREAM_PER_THREAD)); // BLAME prefetch
    }
    SCENARIO("plain-fill") {
        MUST(cuMemsetD8(buffer, 0, BYTES));
        MUST(cuMemcpyDtoDAsync(other, buffer, BYTES, fixed ? blocking : first)); // BLAME plain-fill
    }
}

static void footprints(void) {
    SCENARIO("halves") {
        MUST(cuMemsetD8Async(buffer, 1, BYTES / 2 + !fixed, first));
        MUST(cuMemsetD8Async(buffer + BYTES / 2, 2, BYTES / 2, second)); // BLAME halves
    }
    SCENARIO("columns") {
        MUST(cuMemsetD2D8Async(buffer, ROW, 1, ROW / 2 + !fixed, BYTES / ROW, first));
        MUST(cuMemsetD2D8Async(buffer + 32, ROW, 2, 32, BYTES / ROW, second)); // BLAME columns
    }
    SCENARIO("readers") {
        MUST(cuMemcpyDtoDAsync(other, buffer, BYTES, first));
        MUST(cuMemcpyDtoHAsync(pinned, fixed ? buffer : other, BYTES, second)); // BLAME readers
    }
    SCENARIO("pinned") {
        MUST(cuMemcpyDtoHAsync(pinned, buffer, BYTES, first));
        MUST(cuMemcpyHtoDAsync(other, pinned, BYTES, fixed ? first : second)); // BLAME pinned
    }
    SCENARIO("early-free") {
        MUST(cuMemAllocAsync(&buffer, BYTES, first));
        MUST(cuStreamSynchronize(first));
        produce(second);
        MUST(cuMemFreeAsync(buffer, fixed ? second : first)); // BLAME early-free
    }
    SCENARIO("loop")
        for (int i = 0; i < 1000; i++) {
            produce(first);
            MUST(cuMemcpyDtoDAsync(other, buffer, BYTES, fixed ? first : second)); // BLAME loop
        }
}

/* Handles and addresses pass from thread to thread as fast as they are given back. */
static void *churn(void *unused) {
    MUST(cuCtxSetCurrent(context));
    for (int i = 0; i < 100; i++) {
        CUstream stream;
        CUevent done;
        CUdeviceptr plain, pooled;
        MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        MUST(cuEventCreate(&done, 0));
        MUST(cuMemAlloc(&plain, ROW));
        MUST(cuMemAllocAsync(&pooled, ROW, stream));
        MUST(cuMemsetD8Async(pooled, 0, ROW, stream));
        MUST(cuMemcpyDtoDAsync(plain, pooled, ROW, stream));
        MUST(cuMemFreeAsync(pooled, stream));
        MUST(cuEventRecord(done, stream));
        MUST(cuStreamDestroy(stream));
        MUST(cuEventSynchronize(done));
        MUST(cuEventDestroy(done));
        MUST(cuMemFree(plain));
    }
    return NULL;
}

static void threads(void) {
    pthread_t all[32];
    for (int i = 0; i < 32; i++)
        pthread_create(&all[i], NULL, churn, NULL);
    for (int i = 0; i < 8; i++) {
        if (fork() == 0)
            _exit(!cuCtxGetDevice(&(CUdevice){0}));
        wait(NULL);
    }
    for (int i = 0; i < 32; i++)
        pthread_join(all[i], NULL);
}

static void scenarios(void) {
    MUST(cuInit(0));
    MUST(cuCtxCreate(&context, NULL, 0, 0));
    MUST(cuMemAlloc(&buffer, BYTES));
    MUST(cuMemAlloc(&other, BYTES));
    MUST(cuMemAllocHost((void **)&pinned, BYTES));
    MUST(cuStreamCreate(&blocking, 0));
    MUST(cuStreamCreate(&first, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&second, CU_STREAM_NON_BLOCKING));
    MUST(cuEventCreate(&event, 0));
    SCENARIO("threads")
        threads();
    defaults();
    footprints();
    if (!found)
        orders();
    MUST(cuCtxSynchronize());
}
