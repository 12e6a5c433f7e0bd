// Kernels that launch kernels: children SCENARIO...
#include <cstdio>
#include <cstring>

const int Count = 256;
__device__ int total;

__global__ void add(int *cells, int amount) {
    cells[blockIdx.x * blockDim.x + threadIdx.x] += amount; // BLAME overrun
}

__global__ void sum(const int *cells) {
    atomicAdd(&total, cells[threadIdx.x]);
}

__global__ void use_streams(int *cells) {
    cudaStream_t stream;
    cudaEvent_t event;
    sum<<<1, Count, 0, cudaStreamTailLaunch>>>(cells);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    add<<<1, Count / 2, 0, stream>>>(cells, 1);
    cudaEventRecord(event, stream);
    cudaStreamWaitEvent(0, event);
    add<<<2, Count / 4>>>(cells, 2);
    add<<<1, Count / 2, 0, cudaStreamFireAndForget>>>(cells + Count / 2, 3);
    cudaEventDestroy(event);
    cudaStreamDestroy(stream);
}

__global__ void halve(int *cells, int count, bool is_root) {
    if (is_root && !threadIdx.x)
        sum<<<1, Count, 0, cudaStreamTailLaunch>>>(cells);
    int *half = cells + threadIdx.x * count / 2;
    if (count > 2)
        halve<<<1, 2>>>(half, count / 2, false);
    else
        *half = 3;
}

__global__ void repeat(int left) {
    total++;
    if (left > 1)
        repeat<<<1, 1, 0, cudaStreamTailLaunch>>>(left - 1);
}

__global__ void spread(int *cells, int blocks, int shared) {
    add<<<blocks, 32, shared>>>(cells, 3); // BLAME empty too-large
    if (cudaError_t error = cudaGetLastError())
        printf("%s\n", cudaGetErrorString(error));
}

__global__ void lend(int *cells, bool is_private) {
    __shared__ int own[32];
    int *volatile lent = is_private ? own : cells;
    add<<<1, 32>>>(lent, 1); // BLAME private
}

__global__ void await_child(int *cells) {
    add<<<1, 1>>>(cells, 1);
    while (!*(volatile int *)cells) { // BLAME waits
    }
}

int main(int argc, char **argv) {
    int *cells;
    cudaStream_t other;
    cudaMalloc(&cells, Count * sizeof(int));
    cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
    for (int i = 1; i < argc; i++) {
        auto is = [&](const char *name) { return !strcmp(argv[i], name); };
        int result = 0;
        cudaMemset(cells, 0, Count * sizeof(int));
        cudaMemcpyToSymbol(total, &result, sizeof result);
        if (is("streams"))
            use_streams<<<1, 1>>>(cells);
        else if (is("recursion"))
            halve<<<1, 2>>>(cells, Count, true);
        else if (is("tail-loop"))
            repeat<<<1, 1>>>(3 * Count);
        else if (is("private"))
            lend<<<1, 1>>>(cells, true);
        else if (is("waits"))
            await_child<<<1, 1>>>(cells);
        else
            spread<<<1, 1>>>(cells, is("empty") ? 0 : Count / 32 + is("overrun"),
                             is("too-large") ? 100000 : 0);
        if (is("in-order") || is("race"))
            sum<<<1, Count, 0, is("race") ? other : 0>>>(cells); // BLAME race
        cudaDeviceSynchronize();
        cudaMemcpyFromSymbol(&result, total, sizeof result);
        printf("%s %s\n", argv[i], result == 3 * Count ? "ok" : "wrong");
    }
}
