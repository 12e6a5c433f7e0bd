// A kernel that is not checked fails among many that do not:  PROGRAM SCENARIO [fixed]
#include <cassert>
#include <cstdio>
#include <map>
#include <string>
#include <thread>

static bool fixed;
static float *cells;
static std::map<std::string, void (*)()> scenarios;

#define SCENARIO(name)                                           \
    static void name();                                          \
    static bool name##_listed = (scenarios[#name] = name, true); \
    static void name()

template <int Tag> __global__ void idle(float *cells) {
    cells[32 * Tag + threadIdx.x] += 1;
}

extern "C" __global__ void reach(float *cells, long at) {
    cells[at] = 1;
}

__global__ void insist(int step, int bad) {
    assert(step != bad);
}

struct view {
    long first;
    float *data;
};

__global__ void clear(view target) {
    target.data[target.first + threadIdx.x] = 0;
}

static long far_if(bool is_due) {
    return is_due && !fixed ? 1L << 34 : 512;
}

static void idle_on(cudaStream_t stream, int count) {
    for (int i = 0; i < count; i++)
        idle<0><<<1, 32, 0, stream>>>(cells);
}

SCENARIO(rare_path) {
    idle_on(0, 3000);
    reach<<<1, 1>>>(cells, far_if(true)); // BLAME rare_path
    idle_on(0, 300);
}

SCENARIO(steady) {
    idle<2><<<1, 32>>>(cells);
    for (int step = 0; step < 1000; step++) {
        idle<1><<<1, 32>>>(cells);
        reach<<<1, 1>>>(cells, far_if(step == 700));
    }
    idle<3><<<1, 32>>>(cells);
}

SCENARIO(asserted) {
    for (int step = 0; step < 1000; step++) {
        idle<1><<<1, 32>>>(cells);
        insist<<<1, 1>>>(step, fixed ? -1 : 700); // BLAME asserted
    }
}

SCENARIO(freed_in_struct) {
    view target = {0, nullptr};
    cudaMalloc(&target.data, 64 << 20);
    for (int step = 0; step < 2000; step++) {
        if (step == 1500 && !fixed)
            cudaFree(target.data);
        target.first = far_if(step == 1500);
        idle<1><<<1, 32>>>(cells);
        clear<<<1, 32>>>(target); // BLAME freed_in_struct
    }
}

SCENARIO(other_thread) {
    cudaStream_t own, other;
    cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
    idle_on(own, 100);
    cudaStreamSynchronize(own);
    std::thread([=] {
        idle_on(other, 100);
        reach<<<1, 1, 0, other>>>(cells, far_if(true)); // BLAME other_thread
        idle_on(other, 100);
    }).join();
}

SCENARIO(in_graph) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    idle<2><<<1, 32, 0, stream>>>(cells);
    idle_on(stream, 80);
    reach<<<1, 1, 0, stream>>>(cells, far_if(true));
    idle_on(stream, 80);
    idle<3><<<1, 32, 0, stream>>>(cells);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    size_t count;
    cudaGraphGetNodes(graph, nullptr, &count);
    printf("%zu nodes\n", count);
    cudaGraphLaunch(executable, stream);
}

// What the program changes in its executable graph is what runs.
SCENARIO(changed_graph) {
    cudaStream_t stream;
    cudaGraph_t graphs[2];
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo info;
    cudaStreamCreate(&stream);
    for (int i = 0; i < 2; i++) {
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        for (int k = 0; k < 100; k++)
            idle<0><<<1, 32, 0, stream>>>(cells + i * 32);
        cudaStreamEndCapture(stream, &graphs[i]);
    }
    cudaGraphInstantiate(&executable, graphs[0]);
    cudaGraphLaunch(executable, stream);
    cudaGraphLaunch(executable, stream);
    cudaGraphExecUpdate(executable, graphs[1], &info);
    cudaGraphLaunch(executable, stream);
    float sums[33];
    cudaMemcpy(sums, cells, sizeof sums, cudaMemcpyDeviceToHost);
    printf("sums %g %g\n", sums[0], sums[32]);
}

int main(int count, char **arguments) {
    fixed = count > 2;
    cudaMalloc(&cells, 4096);
    cudaMemset(cells, 0, 4096);
    cudaDeviceSynchronize();
    scenarios.at(arguments[1])();
    puts(cudaDeviceSynchronize() ? "failed" : "ok");
}
