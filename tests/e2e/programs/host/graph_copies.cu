// A graph's copies and fills, whose memory is freed between two launches.
#include "scenario.h"

#include <cuda.h>

constexpr size_t BYTES = 256, GRANULE = 2 << 20;

static cudaStream_t stream;

static char *zeros() {
    char *memory;
    MUST(cudaMalloc(&memory, BYTES));
    MUST(cudaMemset(memory, 0, BYTES));
    MUST(cudaDeviceSynchronize());
    return memory;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    MUST(cudaGraphInstantiate(&executable, graph));
    MUST(cudaGraphLaunch(executable, stream));
    MUST(cudaStreamSynchronize(stream));
    return executable;
}

template <class Body> static cudaGraphExec_t capture(Body body) {
    cudaGraph_t graph;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    body();
    MUST(cudaStreamEndCapture(stream, &graph));
    return instantiate(graph);
}

static CUdeviceptr map_granules(int count) {
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr base;
    kind.location = access.location;
    MUST(cuMemAddressReserve(&base, count * GRANULE, 0, 0, 0));
    for (int i = 0; i < count; i++) {
        MUST(cuMemCreate(&memory, GRANULE, &kind, 0));
        MUST(cuMemMap(base + i * GRANULE, GRANULE, 0, memory, 0));
        MUST(cuMemRelease(memory));
    }
    MUST(cuMemSetAccess(base, count * GRANULE, &access, 1));
    return base;
}

static void scenarios() {
    char *to = zeros(), *from = zeros();
    cudaGraphExec_t graph = nullptr;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    SCENARIO("source") {
        graph = capture([&] {
            cudaMemcpyAsync(to, from, BYTES, cudaMemcpyDefault, stream); // BLAME source
        });
        MUST(!fixed && cudaFree(from)); // FREE source
    }
    SCENARIO("pinned") {
        MUST(cudaMallocHost(&to, BYTES));
        graph = capture([&] {
            cudaMemcpyAsync(to, from, BYTES, cudaMemcpyDefault, stream); // BLAME pinned
        });
        MUST(!fixed && cudaFreeHost(to)); // FREE pinned
    }
    SCENARIO("fill") {
        MUST(cudaMallocAsync(&to, BYTES, stream));
        graph = capture([&] {
            cudaMemsetAsync(to, 1, BYTES, stream); // BLAME fill
        });
        MUST(!fixed && cudaFreeAsync(to, stream)); // FREE fill
    }
    SCENARIO("unmapped") {
        CUdeviceptr base = map_granules(2);
        graph = capture([&] {
            cudaMemsetAsync((void *)base, 1, 2 * GRANULE, stream); // BLAME unmapped
        });
        MUST(!fixed && cuMemUnmap(base + GRANULE, GRANULE)); // FREE unmapped
    }
    SCENARIO("by-hand") {
        cudaGraph_t made;
        cudaGraphNode_t node;
        cudaMemsetParams fill = {to, 0, 1, 1, BYTES, 1};
        MUST(cudaGraphCreate(&made, 0));
        MUST(cudaGraphAddMemsetNode(&node, made, nullptr, 0, &fill)); // BLAME by-hand
        graph = instantiate(made);
        MUST(cudaFree(to)); // FREE by-hand
        fill.dst = from;
        MUST(fixed && cudaGraphExecMemsetNodeSetParams(graph, node, &fill));
    }
    SCENARIO("reused") {
        char *shorter;
        graph = capture([&] {
            cudaMemsetAsync(to, 1, BYTES, stream); // BLAME reused
        });
        MUST(cudaFree(to));
        MUST(cudaMalloc(&shorter, BYTES / 2));
        if (shorter == to)
            puts("the address is reused");
    }
    SCENARIO("own-memory") {
        graph = capture([&] {
            cudaMallocAsync(&from, BYTES, stream);
            cudaMemsetAsync(from, 1, BYTES, stream);
            cudaMemcpyAsync(to, from, BYTES, cudaMemcpyDefault, stream);
            cudaFreeAsync(from, stream);
        });
    }
    for (int i = 0; i < 2; i++)
        cudaGraphLaunch(graph, stream);
    cudaError_t outcome = cudaStreamSynchronize(stream);
    MUST(fixed && outcome);
}
