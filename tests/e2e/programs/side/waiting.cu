// Kernels that wait for other work or for the host: waiting SCENARIO...
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <thread>

const int Count = 256;
cudaStream_t first, second;
int *flags, *pinned, *data, *out;

__global__ void consume(volatile int *flag, const int *data, int *out) {
    while (!*flag) { // BLAME same-stream default-stream forgotten host-too-late exits graph
    }
    __threadfence();
    out[blockIdx.x * blockDim.x + threadIdx.x] = data[threadIdx.x] + 1;
}

__global__ void produce(volatile int *flag, int *data) {
    data[threadIdx.x] = threadIdx.x;
    __threadfence();
    __syncthreads();
    if (!threadIdx.x)
        *flag = 1;
}

__global__ void count_while_waiting(volatile int *flag, long long *turns) {
    long long count = 0;
    while (!*flag)
        count++;
    *turns = count;
}

__global__ void watch_clock(volatile int *flag, int *seen) {
    for (long long start = clock64(); !*flag && clock64() - start < 100000000000;)
        __nanosleep(100);
    *seen = *flag;
}

__global__ void play(volatile int *ball, int parity, int rounds) {
    for (int turn = parity; turn < 2 * rounds; turn += 2) {
        while (*ball != turn) { // BLAME each-other
        }
        *ball = turn + 1;
    }
}

__global__ void serve(volatile int *box) {
    for (int request; (request = box[0]) >= 0;)
        if (request && box[1] != request * request) {
            box[1] = request * request;
            __threadfence_system();
        }
}

// Its race spans the wait, while other kernels use the same array.
__global__ void race_across_wait(volatile int *flag, int *cells) {
    if (threadIdx.x == 0)
        cells[0] = 1;
    while (!*flag) {
    }
    if (threadIdx.x == 40)
        cells[0] = 2; // BLAME race
}

__global__ void fill(int *cells) {
    cells[threadIdx.x] = threadIdx.x;
}

__global__ void read_across_wait(volatile int *flag, const int *cells, int *out) {
    for (int i = 0; i < 2 || !*flag; i = min(i + 1, 2))
        *out = cells[i];
    *out = cells[flag[1]];
}

bool has_results(int blocks) {
    int last = 0;
    return !cudaDeviceSynchronize() &&
           !cudaMemcpy(&last, out + blocks * Count - 1, sizeof last, cudaMemcpyDeviceToHost) &&
           last == Count;
}

void set_flag(cudaStream_t stream) {
    pinned[8] = 1;
    cudaMemcpyAsync(flags, pinned + 8, sizeof(int), cudaMemcpyHostToDevice, stream);
}

void pause_briefly() {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

bool run(const char *name) {
    auto is = [&](const char *other) { return !strcmp(name, other); };
    cudaMemset(flags, 0, 2 * sizeof(int));
    cudaMemset(data, 0, Count * sizeof(int));
    pinned[0] = pinned[1] = 0;
    cudaDeviceSynchronize();
    if (is("kernel") || is("same-stream") || is("many-blocks")) {
        int blocks = is("many-blocks") ? 64 : 1;
        consume<<<blocks, Count, 0, first>>>(flags, data, out);
        produce<<<1, Count, 0, is("same-stream") ? first : second>>>(flags, data);
        return has_results(blocks);
    }
    if (is("copy") || is("default-stream")) {
        fill<<<1, Count>>>(data);
        cudaDeviceSynchronize();
        consume<<<1, Count, 0, is("copy") ? first : 0>>>(flags, data, out);
        bool was_busy = cudaStreamQuery(is("copy") ? first : 0) == cudaErrorNotReady;
        set_flag(is("copy") ? second : 0);
        return has_results(1) && was_busy;
    }
    if (is("host") || is("thread") || is("callback") || is("host-too-late")) {
        fill<<<1, Count, 0, first>>>(data);
        consume<<<1, Count, 0, first>>>(pinned, data, out);
        auto set = [](void *) { *(volatile int *)pinned = 1; };
        std::thread other;
        if (is("thread"))
            other = std::thread([&] { pause_briefly(), set(nullptr); });
        else if (is("callback"))
            cudaLaunchHostFunc(second, set, nullptr);
        else if (is("host"))
            pause_briefly(), set(nullptr);
        bool is_right = has_results(1);
        if (other.joinable())
            other.join();
        return is_right;
    }
    if (is("counting") || is("clock")) {
        if (is("clock"))
            watch_clock<<<1, 1, 0, first>>>(flags, out);
        else
            count_while_waiting<<<1, 1, 0, first>>>(flags, (long long *)out);
        set_flag(second);
        int result = 0;
        return !cudaDeviceSynchronize() &&
               !cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost) &&
               (result || is("counting"));
    }
    if (is("ping-pong") || is("each-other")) {
        play<<<1, 1, 0, first>>>(flags, 1, 50);
        play<<<1, 1, 0, second>>>(flags, is("ping-pong") ? 0 : 2, 50);
        int ball = 0;
        return !cudaDeviceSynchronize() &&
               !cudaMemcpy(&ball, flags, sizeof ball, cudaMemcpyDeviceToHost) && ball == 100;
    }
    if (is("server")) {
        volatile int *box = pinned;
        serve<<<1, 1, 0, first>>>(pinned);
        for (int request = 1; request <= 20; request++)
            for (box[0] = request; box[1] != request * request;)
                std::this_thread::yield();
        box[0] = -1;
        return !cudaDeviceSynchronize();
    }
    if (is("race")) {
        race_across_wait<<<1, 64, 0, first>>>(flags, data);
        fill<<<1, Count / 2, 0, second>>>(data + Count / 2);
        set_flag(second);
        return !cudaDeviceSynchronize();
    }
    if (is("freed")) {
        int *cells;
        cudaMallocAsync(&cells, Count * sizeof(int), second);
        fill<<<1, Count, 0, second>>>(cells);
        cudaDeviceSynchronize();
        read_across_wait<<<1, 1, 0, first>>>(flags, cells, out); // BLAME freed
        cudaFreeAsync(cells, second);
        set_flag(second);
        return !cudaDeviceSynchronize();
    }
    if (is("graph")) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaEvent_t fork, join;
        cudaEventCreate(&fork), cudaEventCreate(&join);
        cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
        cudaEventRecord(fork, first), cudaStreamWaitEvent(second, fork);
        consume<<<1, Count, 0, first>>>(flags, data, out);
        produce<<<1, Count, 0, second>>>(flags, data);
        cudaEventRecord(join, second), cudaStreamWaitEvent(first, join);
        cudaStreamEndCapture(first, &graph);
        cudaGraphInstantiate(&executable, graph);
        cudaGraphLaunch(executable, first);
        return has_results(1);
    }
    consume<<<1, Count, 0, first>>>(flags, data, out);
    return is("exits") || has_results(1);
}

int main(int argc, char **argv) {
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaMalloc(&flags, 2 * sizeof(int));
    cudaMalloc(&data, Count * sizeof(int));
    cudaMalloc(&out, 64 * Count * sizeof(int));
    cudaMallocHost(&pinned, 16 * sizeof(int));
    for (int i = 1; i < argc; i++)
        printf("%s %s\n", argv[i], run(argv[i]) ? "ok" : "failed");
}
