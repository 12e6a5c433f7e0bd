// Atomic updates beside other work's plain accesses: races, each with a twin that has the order;
// and correct programs.
#include "scenario.h"

#include <cuda.h>

constexpr int N = 64, BINS = 16, BYTES = BINS * sizeof(int);

__global__ void count(int *bins) {
    atomicAdd(&bins[threadIdx.x * 7 % BINS], 1);
}

__global__ void tick(int *counter) {
    atomicAdd(counter, 1);
}

__global__ void count_and_mark(int *bins) {
    atomicAdd(&bins[threadIdx.x % 8], 1);
    if (threadIdx.x == 0)
        bins[8] = 1;
}

__global__ void tick_and_fill(int *counter, int *out) {
    out[threadIdx.x] = 1;
    atomicAdd(counter, 1);
}

__global__ void publish(int *counter, int *out) {
    out[threadIdx.x] = 1;
    __threadfence();
    atomicAdd(counter, 1);
}

__global__ void publish_in_turn(int *counter, int *out, int *turns) {
    out[threadIdx.x] = 1;
    __threadfence();
    turns[threadIdx.x] = atomicAdd(counter, 1);
}

__global__ void clear(int *bins) {
    bins[threadIdx.x] = 0;
}

__global__ void twice(int *out, const int *bins) {
    out[threadIdx.x] = 2 * bins[threadIdx.x];
}

__global__ void multiply(int *product) {
    int found = *product, guess;
    do {
        guess = found;
        found = atomicCAS(product, guess, guess * 3);
    } while (found != guess);
}

__global__ void insert(int *keys) {
    int key = threadIdx.x + 1;
    for (int slot = key * 5 % BINS; atomicCAS(&keys[slot], 0, key);)
        slot = (slot + 1) % BINS;
}

__global__ void draw_ticket(int *counter, int total) {
    if (atomicAdd(counter, 1) == total - 1)
        *counter = 0;
}

__global__ void work_unless_stopped(int *stop, int *out) {
    if (!atomicAdd(stop, 0))
        out[threadIdx.x] = 1;
}

__global__ void take_request(int *request, int *out) {
    *out = atomicExch(request, 0);
}

__global__ void count_under_lock(int *lock, int *total) {
    while (atomicCAS(lock, 0, 1))
        continue;
    __threadfence();
    ++*total;
    __threadfence();
    atomicExch(lock, 0);
}

static cudaStream_t first, second;
static int *bins, *out, host[N];

static int *zeros() {
    int *memory;
    MUST(cudaMalloc(&memory, N * sizeof(int)));
    MUST(cudaMemset(memory, 0, N * sizeof(int)));
    MUST(cudaDeviceSynchronize());
    return memory;
}

static int *managed_zeros() {
    int *memory;
    MUST(cudaMallocManaged(&memory, BYTES));
    memset(memory, 0, BYTES);
    return memory;
}

static void order() {
    MUST(fixed && cudaStreamSynchronize(first));
}

static int fetch(const int *from, size_t bytes) {
    MUST(cudaMemcpyAsync(host, from, bytes, cudaMemcpyDefault, second)); // BLAME fetch
    MUST(cudaStreamSynchronize(second));
    return host[0];
}

static void races() {
    SCENARIO("fill-before") {
        MUST(cudaMemsetAsync(bins, 0, BYTES, first));
        order();
        count<<<1, N, 0, second>>>(bins); // BLAME fill-before
    }
    SCENARIO("fill-after") {
        count<<<1, N, 0, first>>>(bins);
        order();
        MUST(cudaMemsetAsync(bins, 0, BYTES, second)); // BLAME fill-after
    }
    SCENARIO("free") {
        MUST(cudaMallocAsync(&bins, BYTES, first));
        MUST(cudaMemsetAsync(bins, 0, BYTES, first));
        MUST(cudaStreamSynchronize(first));
        count<<<1, N, 0, first>>>(bins);
        order();
        MUST(cudaFreeAsync(bins, second)); // BLAME free
    }
    SCENARIO("kernel-reads") {
        count<<<1, N, 0, first>>>(bins);
        order();
        twice<<<1, BINS, 0, second>>>(out, bins); // BLAME kernel-reads
    }
    SCENARIO("kernel-writes") {
        clear<<<1, BINS, 0, first>>>(bins);
        order();
        count<<<1, N, 0, second>>>(bins); // BLAME kernel-writes
    }
    SCENARIO("behind-own-atomics") {
        count<<<1, N, 0, first>>>(bins);
        count<<<1, N, 0, second>>>(bins);
        order();
        twice<<<1, BINS, 0, second>>>(out, bins); // BLAME behind-own-atomics
    }
    SCENARIO("retry-loop") {
        MUST(cudaMemsetAsync(bins, 1, BYTES, first));
        order();
        multiply<<<1, 1, 0, second>>>(bins); // BLAME retry-loop
    }
    SCENARIO("table") {
        MUST(cudaMemsetAsync(bins, 0, BYTES, first));
        order();
        insert<<<1, BINS / 2, 0, second>>>(bins); // BLAME table
    }
    SCENARIO("managed-fill-before") {
        int *counter = managed_zeros();
        MUST(cudaMemsetAsync(counter, 0, sizeof(int), first));
        order();
        tick<<<1, N, 0, second>>>(counter); // BLAME managed-fill-before
    }
}

static void doubts() {
    SCENARIO("copy") {
        count<<<1, N, 0, first>>>(bins);
        order();
        fetch(bins, BYTES);
    }
    SCENARIO("copy-of-more") {
        count_and_mark<<<1, N, 0, first>>>(bins);
        fetch(bins, BYTES);
    }
    SCENARIO("result-after-poll") {
        tick_and_fill<<<1, N, 0, first>>>(bins, out);
        fetch(bins, sizeof(int));
        fetch(out, BYTES);
    }
    SCENARIO("reset-after-poll") {
        tick<<<1, N, 0, first>>>(bins);
        while (fetch(bins, sizeof(int)) < N)
            continue;
        MUST(cudaMemsetAsync(bins, 0, sizeof(int), second));
    }
}

static void correct_programs() {
    SCENARIO("one-histogram") {
        for (int i = 0; i < 12; i++)
            count<<<1, N, 0, i % 2 ? first : second>>>(bins);
    }
    SCENARIO("one-product") {
        for (int i = 0; i < 12; i++)
            multiply<<<1, N, 0, i % 2 ? first : second>>>(bins);
    }
    SCENARIO("other-bins") {
        count<<<1, N, 0, first>>>(bins);
        MUST(cudaMemsetAsync(bins + BINS, 0, BYTES, second));
    }
    SCENARIO("last-ticket") {
        draw_ticket<<<1, N, 0, first>>>(bins, 2 * N);
        draw_ticket<<<1, N, 0, second>>>(bins, 2 * N);
    }
    SCENARIO("stop-flag") {
        work_unless_stopped<<<1, N, 0, first>>>(bins, out);
        MUST(cudaMemsetAsync(bins, 1, sizeof(int), second));
    }
    SCENARIO("request") {
        take_request<<<1, 1, 0, first>>>(bins, out);
        MUST(cudaMemsetAsync(bins, 1, sizeof(int), second));
    }
    SCENARIO("lock") {
        count_under_lock<<<2, 1, 0, first>>>(bins, out);
        count_under_lock<<<2, 1, 0, second>>>(bins, out);
    }
    SCENARIO("released-counter") {
        publish<<<1, N, 0, first>>>(bins, out);
        while (fetch(bins, sizeof(int)) < N)
            continue;
        MUST(fetch(out, BYTES) != 1);
        MUST(cudaMemsetAsync(bins, 0, sizeof(int), second));
    }
    SCENARIO("released-ticket") {
        publish_in_turn<<<1, N, 0, first>>>(bins, out, zeros());
        while (fetch(bins, sizeof(int)) < N)
            continue;
        MUST(fetch(out, BYTES) != 1);
    }
    SCENARIO("host-polls") {
        int *counter;
        MUST(cudaMallocHost(&counter, sizeof(int)));
        *counter = 0;
        tick<<<1, N, 0, first>>>(counter);
        while (*(volatile int *)counter < N)
            continue;
        MUST(cudaMemsetAsync(counter, 0, sizeof(int), second));
    }
    SCENARIO("stream-waits") {
        tick<<<1, N, 0, first>>>(bins);
        MUST(cuStreamWaitValue32(second, (CUdeviceptr)bins, N, CU_STREAM_WAIT_VALUE_GEQ));
        MUST(cudaMemsetAsync(bins, 0, sizeof(int), second));
    }
}

static void scenarios() {
    bins = zeros(), out = zeros();
    MUST(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    MUST(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    races();
    doubts();
    correct_programs();
    MUST(cudaDeviceSynchronize());
}
