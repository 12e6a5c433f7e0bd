// Programmatic dependent launch: dependent SCENARIO...
#include <cstdio>
#include <cstring>

const int Count = 128;
enum Signal { Never, First, Last, LastFenced };
enum Wait { NoWait, AllWait, OneWaitsAndTells, OneWaitsAlone };

__global__ void produce(const int *from, int *middle, Signal signal) {
    if (signal == First)
        cudaTriggerProgrammaticLaunchCompletion();
    middle[threadIdx.x] = from[threadIdx.x] + 1;
    if (signal == LastFenced) {
        __threadfence();
        __syncthreads();
    }
    if (signal >= Last)
        cudaTriggerProgrammaticLaunchCompletion();
}

__global__ void consume(const int *weights, const int *middle, int *out, Wait wait) {
    int weight = weights[threadIdx.x]; // BLAME chain
    if (wait == AllWait || (wait != NoWait && threadIdx.x < 32))
        cudaGridDependencySynchronize();
    if (wait == OneWaitsAndTells)
        __syncthreads();
    out[threadIdx.x] = middle[threadIdx.x] + weight; // BLAME no-wait no-signal one-warp graph
}

__global__ void clear_then_wait(int *cells) {
    cells[threadIdx.x] = 0; // BLAME overwrite
    cudaGridDependencySynchronize();
}

__global__ void pass_on(int *cells, bool signals_first) {
    if (signals_first)
        cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
    cells[threadIdx.x] = 1;
}

cudaStream_t stream;
int *from, *weights, *middle, *out;

template <class Kernel, class... Arguments>
void launch_early(Kernel kernel, Arguments... arguments) {
    cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, Count, 0, stream, &attribute, 1};
    cudaLaunchKernelEx(&config, kernel, arguments...);
}

void pair(Signal signal, Wait wait) {
    produce<<<1, Count, 0, stream>>>(from, middle, signal);
    launch_early(consume, weights, middle, out, wait);
}

void run(const char *name) {
    auto is = [&](const char *other) { return !strcmp(name, other); };
    if (is("waits") || is("no-wait"))
        pair(First, is("waits") ? AllWait : NoWait);
    if (is("tells") || is("one-warp"))
        pair(First, is("tells") ? OneWaitsAndTells : OneWaitsAlone);
    if (is("fenced") || is("no-signal"))
        pair(is("fenced") ? LastFenced : Never, NoWait);
    if (is("already-read") || is("overwrite")) {
        produce<<<1, Count, 0, stream>>>(from, middle, is("overwrite") ? First : Last);
        launch_early(clear_then_wait, from);
    }
    if (is("chain-in-order") || is("chain")) {
        produce<<<1, Count, 0, stream>>>(from, weights, First);
        launch_early(pass_on, middle, is("chain"));
        launch_early(consume, weights, middle, out, AllWait);
    }
    if (is("host-waits") || is("ordinary")) {
        produce<<<1, Count, 0, stream>>>(from, middle, First);
        if (is("ordinary"))
            consume<<<1, Count, 0, stream>>>(weights, middle, out, NoWait);
        cudaStreamSynchronize(stream);
        launch_early(consume, weights, middle, out, NoWait);
    }
    if (is("graph-waits") || is("graph")) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        pair(First, is("graph") ? NoWait : AllWait);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&executable, graph);
        for (int i = 0; i < 2; i++)
            cudaGraphLaunch(executable, stream);
    }
}

int main(int argc, char **argv) {
    cudaStreamCreate(&stream);
    for (int **array : {&from, &weights, &middle, &out}) {
        cudaMalloc(array, Count * sizeof(int));
        cudaMemset(*array, 0, Count * sizeof(int));
    }
    for (int i = 1; i < argc; i++) {
        run(argv[i]);
        printf("%s %s\n", argv[i], cudaDeviceSynchronize() ? "failed" : "ok");
    }
}
