// Times the host's part of launches from CUDA C, in the rounds of rounds.py.
#include <algorithm>
#include <chrono>
#include <cstdio>

// A batch is too short to fill the driver's queue.
constexpr int BATCH = 200, REPEATS = 9, ELEMENTS = 1 << 20;

__global__ void nothing() {
}

// It indexes by a loaded value, so it is rewritten.
__global__ void fetch(int *to, const int *from, int place) {
    to[place] = from[from[0]];
}

__global__ void copy(int *to, const int *from, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        to[i] = from[i];
}

template <class Launch> static void measure(const char *name, Launch launch) {
    double times[REPEATS];
    for (double &time : times) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < BATCH; i++)
            launch(i);
        time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        cudaDeviceSynchronize();
    }
    std::sort(times, times + REPEATS);
    printf("launch from C, %s\t%.3f\t-\n", name, times[REPEATS / 2] / BATCH * 1e6);
}

static int *zeros() {
    int *memory;
    cudaMalloc(&memory, ELEMENTS * sizeof(int));
    cudaMemset(memory, 0, ELEMENTS * sizeof(int));
    return memory;
}

int main() {
    int *to = zeros(), *from = zeros(), size = 0;
    while (getchar() != EOF) {
        measure("empty kernel", [&](int) { nothing<<<1, 1>>>(); });
        measure("rewritten kernel", [&](int) { fetch<<<1, 1>>>(to, from, 0); });
        measure("rewritten kernel, changing", [&](int i) { fetch<<<1, 1>>>(to, from, i); });
        measure("a size never seen before", [&](int) {
            size = size % ELEMENTS + 1;
            copy<<<(size + 255) / 256, 256>>>(to, from, size);
        });
        puts("");
        fflush(stdout);
    }
    return cudaGetLastError();
}
