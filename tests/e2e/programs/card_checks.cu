// Kernels for the checks that run on a real GPU: card_checks SCENARIO [fixed].
// Each prints a sum of its results, which must not depend on how it was checked.
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cstring>
#include <cuda_pipeline.h>
#include <dlfcn.h>
#include <mma.h>
#include <thread>
#include <vector>

constexpr int N = 1000;
static int extra; // How far a faulty scenario overreaches: 0 when it is fixed.
static int *in, *out;

static int *numbers(int count) {
    std::vector<int> host(count);
    for (int i = 0; i < count; i++)
        host[i] = i * 7 % count;
    int *device;
    cudaMalloc(&device, count * sizeof(int));
    cudaMemcpy(device, host.data(), count * sizeof(int), cudaMemcpyHostToDevice);
    return device;
}

template <class T> static T *on_device(std::vector<T> host) {
    T *device;
    cudaMalloc(&device, host.size() * sizeof(T));
    cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

__device__ static int place() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void shift(int *to, const int *from, int count, int by) {
    if (place() < count)
        to[place()] =
            from[place() + by]; // BLAME argument before graph threads shapes unwaited spill
}

__global__ void unrolled(int *to, const int *from, int by) {
    int at = place();
#pragma unroll
    for (int i = 0; i < 100; i++)
        at = from[at + by]; // BLAME unrolled
    to[place()] = at;
}

__global__ void gather(int *to, const int *from, const int *places, int rounds, int by) {
    int sum = 0;
    for (int i = 0; i < rounds; i++)
        sum += from[places[place() + i] + by]; // BLAME gather
    to[place()] = sum;
}

__global__ void look_back(int *to, const int *from, int by) {
    to[place()] = from[place() - by]; // BLAME neighbour
}

__global__ void from_end(int *to, const int *start, const int *end) {
    for (int i = place(); i < end - start; i += 64)
        to[i] = end[-1 - i];
}

__global__ void count_up(int *bins, const int *values, int by) {
    atomicAdd(&bins[values[place()] + by], 1); // BLAME atomic devices
}

__global__ void two_tiles(int *to, int by) {
    __shared__ int left[64], right[64];
    left[threadIdx.x] = threadIdx.x;
    right[threadIdx.x] = 100;
    __syncthreads();
    to[place()] = left[threadIdx.x + by] + right[63 - threadIdx.x]; // BLAME shared
}

__global__ void sized_at_launch(int *to) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = threadIdx.x; // BLAME dynamic
    __syncthreads();
    to[place()] = tile[0];
}

__global__ void on_stack(int *to, const int *from, int by) {
    int small[6], large[9];
    for (int i = 0; i < 9; i++)
        large[i] = small[i % 6] = from[i];
    to[place()] = large[from[0] + threadIdx.x % 9];
    to[place()] += small[threadIdx.x % 6 + by]; // BLAME local
}

__constant__ int weights[8];
__device__ int launches, history[16];

__global__ void weigh(int *to, const int *from, int by) {
    to[place()] = weights[from[place()] % 8 + by]; // BLAME constant
}

__global__ void remember(const int *from, int by) {
    history[from[0] + 15 + by] += ++launches; // BLAME variable
}

__global__ void read_rows(int *to, int **rows, int last) {
    const int *row = rows[threadIdx.x % 2];
    to[place()] = row[last]; // BLAME loaded freed null one_based many
}

__global__ void choose(int *to, const int *from, const int *other, int last, int other_last) {
    const int *source = to[place()] % 2 ? from : other;
    int last_place = to[place()] % 2 ? last : other_last;
    to[place()] = source[last_place]; // BLAME merged
}

__global__ void swap_tiles(int *to, int rounds, int by) {
    __shared__ int a[64], b[65];
    int *current = a, *next = b;
    a[threadIdx.x] = b[threadIdx.x + 1] = threadIdx.x;
    b[0] = 0;
#pragma unroll 1
    for (int i = 0; i < rounds; i++) {
        __syncthreads();
        next[threadIdx.x] = current[threadIdx.x + by] + 1; // BLAME swapped
        int *old = current;
        current = next;
        next = old;
    }
    to[place()] = current[threadIdx.x];
}

struct View {
    int *data;
    int offset;
};

__device__ __noinline__ int fetch(View view, int i) {
    return view.data[view.offset + i]; // BLAME callee
}

__global__ void call_twice(int *to, View view) {
    __shared__ int tile[64];
    tile[threadIdx.x] = fetch(view, threadIdx.x);
    __syncthreads();
    to[place()] = fetch({tile, 0}, 63 - threadIdx.x);
}

__global__ void load_four(int *to, const int *from) {
    int4 four = reinterpret_cast<const int4 *>(from)[place()]; // BLAME misaligned
    to[place()] = four.x + four.y + four.z + four.w;
}

__global__ void leap(int *to, const int *from, long by) {
    to[place()] = from[to[place()] + by]; // BLAME far
}

// The instruction's own offset does not fit 32 bits.
__global__ void displace(int *to, const int *from, long by) {
    const int *at = from + place() + by;
    int value;
    asm volatile("ld.u32 %0, [%1+0x1000000000];" : "=r"(value) : "l"(at)); // BLAME displaced
    to[place()] = value;
}

__global__ void insist(const int *from, int most) {
    assert(from[place()] <= most); // BLAME assertion
}

__global__ void stage(int *to, const int *from, int start) {
    __shared__ __align__(16) int tile[256];
    tile[4 * threadIdx.x] = 0;
    int i = 4 * threadIdx.x;
    __pipeline_memcpy_async(tile + i, from + start + i, 16); // BLAME async
    __pipeline_commit();
    __pipeline_wait_prior(0);
    to[place()] = tile[4 * threadIdx.x];
}

__global__ void together(int *to, const int *from, int by) {
    to[place()] = from[from[place()] + by]; // BLAME cooperative
    cooperative_groups::this_grid().sync();
    to[place() + 128] = to[127 - place()];
}

__global__ void fill_tile(int *to, int stride) {
    using namespace nvcuda::wmma;
    fragment<accumulator, 16, 16, 16, int> tile;
    fill_fragment(tile, 3);
    store_matrix_sync(to, tile, stride, mem_row_major); // BLAME tile
}

struct Node {
    Node *next;
    int value;
};

__global__ void chase(int *to, const Node *node) {
    int sum = 0;
    for (; node; node = node->next) // BLAME chase
        sum += node->value;         // BLAME chase
    to[place()] = sum;
}

// Reaches one array from the other in each way that C lets slip.
__global__ void differences(int *to, int *from, int **both, long mask) {
    int i = place();
    from[(to - from) + i] += 1;
    both[0][(both[1] - both[0]) + i + 64] += 2;
    uintptr_t hidden = (uintptr_t)to ^ (uintptr_t)from ^ mask;
    ((int *)(hidden ^ (uintptr_t)from))[i + 128] += 3;
    ((int *)(((uintptr_t)(to + 193) + 15) & ~(uintptr_t)15))[i] += 4;
    for (int *end = both[2], *each = end - 1 - i; each > end - 200; each -= 64)
        *each += 5;
}

__global__ void own_heap(int *to, int count) {
    int *numbers = (int *)malloc(count * sizeof(int));
    for (int i = 0; i < count; i++)
        numbers[i] = i;
    to[place()] = numbers[to[place()] % count];
    free(numbers);
    if (!place())
        printf("%s %d\n", "from the heap", count);
}

__device__ __noinline__ int descend(const int *from, int depth) {
    return depth ? descend(from, depth - 1) * descend(from + 1, depth - 1) % 97 : *from;
}

__global__ void recurse(int *to, const int *from) {
    to[place()] = descend(from, from[1] % 4);
}

__global__ void __launch_bounds__(64) narrow(int *to, const int *from) {
    to[place()] = from[from[place()]];
}

static void captured() {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    gather<<<1, 64, 0, stream>>>(out, in, in, 3, 0);
    shift<<<4, 256, 0, stream>>>(out + 64, in + 64, N - 64, extra);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&runnable, graph);
    cudaGraphLaunch(runnable, stream);
    cudaStreamSynchronize(stream);
}

static void in_threads() {
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back([i] {
            for (int round = 0; round < 20; round++)
                gather<<<1, 64, 0, cudaStreamPerThread>>>(out + 64 * i, in, in, round, 0);
            if (i == 3)
                shift<<<1, 64, 0, cudaStreamPerThread>>>(out + 512, in + N - 64, 64, extra);
            cudaStreamSynchronize(cudaStreamPerThread);
        });
    for (auto &thread : threads)
        thread.join();
}

// The same kernel on every device, and again after a reset.
static void on_each_device() {
    int count;
    cudaGetDeviceCount(&count);
    for (int round = 0; round <= count; round++) {
        cudaSetDevice(round % count);
        if (round == count)
            cudaDeviceReset();
        in = numbers(N);
        out = numbers(N);
        count_up<<<5, 200>>>(out, in, round == count ? extra : 0);
    }
}

// Long after the first launches, which are replayed.
static void late_race() {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (int round = 0; round < 20; round++) {
        cudaStreamSynchronize(stream);
        shift<<<4, 256, 0, stream>>>(out, in, N, 0);
    }
    if (!extra)
        cudaStreamSynchronize(stream);
    int results[N];
    cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost);
}

// Two arrays that touch, as a card's allocations do. Here a pool makes sure of it.
static void neighbours() {
    int *first = numbers(256), *second = first + 128;
    auto tell = (void (*)(int *, size_t))dlsym(RTLD_DEFAULT, "cuwhy_pool_allocate");
    tell(first, 128 * sizeof(int));
    tell(second, 128 * sizeof(int));
    from_end<<<1, 64>>>(out + 128, first, second);
    look_back<<<2, 64>>>(out, second, extra);
}

static void linked_list() {
    Node *tail = on_device<Node>({{nullptr, 5}}), *nodes = on_device(std::vector<Node>(3));
    Node list[] = {{nodes + 2, 1}, {tail, 2}, {nodes + 1, 3}};
    cudaMemcpy(nodes, list, sizeof list, cudaMemcpyHostToDevice);
    if (extra)
        cudaFree(tail);
    chase<<<1, 64>>>(out, nodes);
}

static void other_freed_row(bool is_managed, bool is_pinned) {
    int *row;
    if (is_managed)
        cudaMallocManaged(&row, 100 * sizeof(int));
    else if (is_pinned)
        cudaMallocHost(&row, 100 * sizeof(int));
    else
        cudaMallocAsync(&row, 100 * sizeof(int), 0);
    cudaMemset(row, 0, 100 * sizeof(int));
    int **both = on_device<int *>({in, row});
    if (extra && is_pinned)
        cudaFreeHost(row);
    else if (extra && !is_managed)
        cudaFreeAsync(row, 0);
    else if (extra)
        cudaFree(row);
    read_rows<<<1, 64>>>(out, both, 5);
}

static void variables() {
    int start = 40, seen[16];
    cudaMemcpyToSymbol(launches, &start, sizeof start);
    remember<<<1, 1>>>(in, 0);
    remember<<<1, 1>>>(in, extra);
    cudaMemcpyFromSymbol(seen, history, sizeof seen);
    printf("history %d\n", seen[15]);
}

static void rows(int *second, int last) {
    read_rows<<<1, 64>>>(out, on_device<int *>({in, second}), last);
}

static void run(const char *name) {
    auto is = [name](const char *scenario) { return !strcmp(name, scenario); };
    if (is("argument") || is("unwaited")) {
        shift<<<4, 256>>>(out, in, N, 3 * extra);
    } else if (is("before")) {
        shift<<<4, 256>>>(out, in, N, -extra);
    } else if (is("shapes")) {
        for (int count = N - 100; count <= N + extra; count++)
            shift<<<4, 256>>>(out, in + 1, count - 1, 0);
    } else if (is("gather")) {
        gather<<<2, 128>>>(out, in, in, 11, 9 * extra);
    } else if (is("unrolled")) {
        unrolled<<<1, 32>>>(out, in, N * extra);
    } else if (is("atomic")) {
        count_up<<<5, 200>>>(out, in, extra);
    } else if (is("shared")) {
        two_tiles<<<2, 64>>>(out, extra);
    } else if (is("dynamic")) {
        sized_at_launch<<<2, 64, (64 - 2 * extra) * sizeof(int)>>>(out);
    } else if (is("local")) {
        on_stack<<<1, 64>>>(out, in, extra);
    } else if (is("constant")) {
        int values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
        cudaMemcpyToSymbol(weights, values, sizeof values);
        weigh<<<1, 64>>>(out, in, extra);
    } else if (is("variable")) {
        variables();
    } else if (is("loaded")) {
        int *row = numbers(128);
        numbers(128);
        rows(row, 127 + extra);
    } else if (is("many")) {
        for (int i = 0; i < 300; i++)
            numbers(20);
        rows(numbers(100), 99 + extra);
    } else if (is("freed")) {
        int *row = numbers(100), **both = on_device<int *>({in, row});
        if (extra)
            cudaFree(row);
        read_rows<<<1, 64>>>(out, both, 5);
    } else if (is("freed_managed") || is("freed_pinned") || is("freed_async")) {
        other_freed_row(is("freed_managed"), is("freed_pinned"));
    } else if (is("null")) {
        rows(extra ? nullptr : in, 5);
    } else if (is("one_based")) {
        numbers(128);
        rows(numbers(128) - 1, 128);
    } else if (is("spill")) {
        int *whole = numbers(1024);
        numbers(1024);
        shift<<<4, 256>>>(out, whole + 1, N, 23 + extra);
    } else if (is("vast")) {
        int *vast;
        cudaMalloc(&vast, 300 << 20);
        shift<<<4, 256>>>(vast, in, N, 0);
    } else if (is("merged")) {
        choose<<<1, 64>>>(out, in, numbers(10), N - 1, 9 + extra);
    } else if (is("swapped")) {
        swap_tiles<<<1, 64>>>(out, 3, extra);
    } else if (is("callee")) {
        call_twice<<<1, 64>>>(out, {in, N - 64 + extra});
    } else if (is("misaligned")) {
        load_four<<<1, 64>>>(out, in + extra);
    } else if (is("far")) {
        leap<<<1, 64>>>(out, in, (long)extra << 36);
    } else if (is("displaced")) {
        displace<<<1, 64>>>(out, in, extra ? 0 : -(1L << 34));
    } else if (is("assertion")) {
        insist<<<1, 64>>>(in, 441 - extra);
    } else if (is("async")) {
        stage<<<1, 64>>>(out, in, N - 256 + 4 * extra);
    } else if (is("cooperative")) {
        int by = 120 * extra;
        void *arguments[] = {&out, &in, &by};
        cudaLaunchCooperativeKernel((void *)together, 2, 64, arguments);
    } else if (is("graph")) {
        captured();
    } else if (is("threads")) {
        in_threads();
    } else if (is("devices")) {
        on_each_device();
    } else if (is("late_race")) {
        late_race();
    } else if (is("neighbour")) {
        neighbours();
    } else if (is("tile")) {
        fill_tile<<<1, 32>>>(out + 24 + 8 * extra, 64);
    } else if (is("chase")) {
        linked_list();
    } else if (is("differences")) {
        differences<<<1, 64>>>(out, in, on_device<int *>({in, out, out + N}), 0);
    } else if (is("heap")) {
        own_heap<<<1, 32>>>(out, 9);
    } else if (is("recursive")) {
        recurse<<<1, 32>>>(out, in);
    } else if (is("too_wide")) {
        narrow<<<1, 64>>>(out, in);
        narrow<<<1, 64 + 64 * extra>>>(out, in);
        printf("%s\n", cudaGetErrorName(cudaGetLastError()));
    }
}

int main(int count, char **words) {
    extra = count < 3;
    in = numbers(N);
    out = numbers(N);
    run(words[1]);
    if (!strcmp(words[1], "unwaited"))
        return 0;
    cudaError_t error = cudaDeviceSynchronize();
    std::vector<int> results(N);
    cudaMemcpy(results.data(), out, N * sizeof(int), cudaMemcpyDeviceToHost);
    long sum = 0;
    for (int i = 0; i < N; i++)
        sum += (long)results[i] * (i + 1);
    printf("%s, sum %ld\n", cudaGetErrorName(error), sum);
}
