// Correct programs that handle a failure:  PROGRAM NAME
#include "scenario.h"

#include <functional>
#include <sys/socket.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

constexpr size_t BYTES = 4096, TOO_MUCH = 1ull << 42;

static cudaGraph_t empty_graph(int count) {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    MUST(cudaGraphCreate(&graph, 0));
    for (int i = 0; i < count; i++)
        MUST(cudaGraphAddEmptyNode(&node, graph, nullptr, 0));
    return graph;
}

// The child waits for the parent's event, and its reply orders the parent's two streams.
static void hand_over() {
    int ends[2], status;
    cudaIpcEventHandle_t handle;
    cudaEvent_t event;
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    if (!fork()) {
        close(ends[0]);
        MUST(read(ends[1], &handle, sizeof handle) != sizeof handle);
        MUST(cudaIpcOpenEventHandle(&event, handle) || cudaEventSynchronize(event));
        _exit(write(ends[1], "", 1) != 1);
    }
    close(ends[1]);
    char *data, byte;
    cudaStream_t stream;
    MUST(cudaMalloc(&data, BYTES) || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming));
    MUST(cudaMemsetAsync(data, 7, BYTES, stream) || cudaEventRecord(event, stream));
    MUST(cudaIpcGetEventHandle(&handle, event));
    MUST(write(ends[0], &handle, sizeof handle) != sizeof handle || read(ends[0], &byte, 1) != 1);
    MUST(cudaMemcpy(&byte, data, 1, cudaMemcpyDeviceToHost) || byte != 7);
    MUST(wait(&status) < 0 || status);
}

__global__ void idle() {
}

// The runtime may try the driver's call before it gives the thread a context.
static void begin_threads() {
    char *data, host[8] = {};
    cudaEvent_t event;
    cudaStream_t stream;
    MUST(cudaMalloc(&data, BYTES) || cudaEventCreate(&event));
    std::function<cudaError_t()> calls[] = {
        [&] { return cudaMallocAsync(&data, BYTES, 0); },
        [&] { return cudaMemsetAsync(data, 0, BYTES); },
        [&] { return cudaMemcpyAsync(data, host, sizeof host, cudaMemcpyHostToDevice); },
        [&] { return idle<<<1, 1>>>(), cudaGetLastError(); },
        [&] { return cudaEventRecord(event); },
        [&] { return cudaStreamWaitEvent(0, event); },
        [&] { return cudaFreeAsync(data, 0); },
        [&] { return cudaStreamSynchronize(0); },
        [&] { return cudaStreamCreate(&stream); },
    };
    for (auto &call : calls)
        std::thread([&] { MUST(call()); }).join();
}

static void scenarios() {
    void *memory = nullptr, *host = aligned_alloc(BYTES, 2 * BYTES);
    SCENARIO("first-call-of-a-thread") {
        begin_threads();
    }
    SCENARIO("fallback") {
        if (cudaMalloc(&memory, TOO_MUCH))
            MUST(cudaMalloc(&memory, BYTES));
        MUST(cudaMemset(memory, 0, BYTES));
    }
    SCENARIO("fallback-then-failure") {
        MUST(!cudaMalloc(&memory, TOO_MUCH) || cudaMalloc(&memory, BYTES));
        exit(3);
    }
    SCENARIO("update-refused") {
        cudaGraphExec_t executable;
        cudaGraphExecUpdateResultInfo outcome;
        MUST(cudaGraphInstantiate(&executable, empty_graph(1)));
        MUST(cudaGraphExecUpdate(executable, empty_graph(2), &outcome) !=
             cudaErrorGraphExecUpdateFailure);
    }
    SCENARIO("time-polled") {
        cudaEvent_t begin, end;
        float time;
        MUST(cudaEventCreate(&begin) || cudaEventCreate(&end) || cudaEventRecord(begin));
        MUST(cudaLaunchHostFunc(
            nullptr, [](void *) { usleep(50000); }, nullptr));
        MUST(cudaEventRecord(end));
        while (cudaEventElapsedTime(&time, begin, end) == cudaErrorNotReady)
            usleep(5000);
    }
    SCENARIO("pinned-already") {
        unsigned flags;
        MUST(!cudaHostGetFlags(&flags, host) || cudaHostRegister(host, BYTES, 0));
        MUST(cudaHostRegister(host, BYTES, 0) != cudaErrorHostMemoryAlreadyRegistered);
    }
    SCENARIO("pinned-in-part")
        MUST(cudaHostRegister(host, BYTES, 0) || !cudaHostRegister(host, 2 * BYTES, 0));
    SCENARIO("ordered-by-another-process")
        hand_over();
}
