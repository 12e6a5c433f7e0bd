// Times CUDA C kernels: kernels REPEATS [SHRINK]. Prints names, microseconds and checksums.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

constexpr int TILE = 16;
static int repeats, scale;
static std::mt19937 generator(1);

__global__ void matmul(float *c, const float *a, const float *b, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

__global__ void stencil(float *to, const float *from, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1)
        return;
    int i = y * width + x;
    to[i] = 0.2f * (from[i] + from[i - 1] + from[i + 1] + from[i - width] + from[i + width]);
}

__global__ void reduction(float *sums, const float *values, int n) {
    extern __shared__ float partial[];
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        sum += values[i];
    partial[threadIdx.x] = sum;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        sums[blockIdx.x] = partial[0];
}

// The bins come from the data, so no analysis can vouch for them.
__global__ void histogram(int *bins, const int *values, int n) {
    __shared__ int local[1024];
    for (int i = threadIdx.x; i < 1024; i += blockDim.x)
        local[i] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&local[values[i]], 1);
    __syncthreads();
    for (int i = threadIdx.x; i < 1024; i += blockDim.x)
        atomicAdd(&bins[i], local[i]);
}

__global__ void spmv(float *y, const int *starts, const int *columns, const float *values,
                     const float *x, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++)
        sum += values[k] * x[columns[k]];
    y[row] = sum;
}

__global__ void bfs(int *levels, const int *starts, const int *neighbours, int nodes, int level) {
    int node = blockIdx.x * blockDim.x + threadIdx.x;
    if (node >= nodes || levels[node] != level)
        return;
    for (int k = starts[node]; k < starts[node + 1]; k++)
        if (levels[neighbours[k]] < 0)
            levels[neighbours[k]] = level + 1;
}

struct Node {
    const Node *next;
    long value;
};

__global__ void chase(int *sums, const Node *nodes, int hops) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    const Node *node = nodes + thread;
    long sum = 0;
    for (int i = 0; i < hops; i++) {
        sum += node->value;
        node = node->next;
    }
    sums[thread] = sum;
}

template <class T> static T *on_device(const std::vector<T> &host) {
    T *device;
    cudaMalloc(&device, host.size() * sizeof(T));
    cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

template <class T> static T *random_below(size_t count, unsigned limit) {
    std::vector<T> host(count);
    for (T &value : host)
        value = generator() % limit;
    return on_device(host);
}

static void print(const char *name, double microseconds, const void *result, size_t words) {
    std::vector<unsigned> host(words);
    if (cudaMemcpy(host.data(), result, words * 4, cudaMemcpyDeviceToHost) || cudaGetLastError()) {
        fprintf(stderr, "%s failed\n", name);
        exit(1);
    }
    unsigned checksum = 0;
    for (unsigned word : host)
        checksum = checksum * 31 + word;
    printf("%s\t%.3f\t%08x\n", name, microseconds, checksum);
}

// The median time of a run that is queued behind another, so that no launch overhead shows.
template <class Run> static void measure(const char *name, void *result, size_t words, Run run) {
    std::vector<cudaEvent_t> marks(repeats + 1);
    for (auto &mark : marks)
        cudaEventCreate(&mark);
    for (auto &mark : marks) {
        run();
        cudaEventRecord(mark);
    }
    cudaDeviceSynchronize();
    std::vector<float> times(repeats);
    for (int i = 0; i < repeats; i++)
        cudaEventElapsedTime(&times[i], marks[i], marks[i + 1]);
    std::sort(times.begin(), times.end());
    print(name, times[repeats / 2] * 1e3, result, words);
}

static void dense() {
    int n = 2048 / scale, side = 8192 / scale, count = side * side;
    float *a = random_below<float>(count, 4), *b = random_below<float>(n * n, 4);
    float *c = on_device(std::vector<float>(count));
    measure("tiled matmul", c, n * n,
            [&] { matmul<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(c, a, b, n); });
    measure("stencil", c, n * n,
            [&] { stencil<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(c, a, side, side); });
    measure("reduction", c, 2048,
            [&] { reduction<<<2048 / scale, 256, 256 * sizeof(float)>>>(c, a, count); });
    int *values = random_below<int>(count, 1024), *bins = on_device(std::vector<int>(1024));
    measure("histogram", bins, 1024, [&] {
        cudaMemsetAsync(bins, 0, 1024 * sizeof(int));
        histogram<<<1024 / scale, 256>>>(bins, values, count);
    });
}

static void sparse() {
    int rows = (1 << 20) / scale / scale;
    std::vector<int> host(rows + 1);
    for (int i = 0; i < rows; i++)
        host[i + 1] = host[i] + 4 + generator() % 25;
    int *starts = on_device(host), *columns = random_below<int>(host[rows], rows);
    float *values = random_below<float>(host[rows], 4), *x = random_below<float>(rows, 4);
    float *y = on_device(std::vector<float>(rows));
    measure("SpMV", y, rows,
            [&] { spmv<<<rows / 256, 256>>>(y, starts, columns, values, x, rows); });
    int *levels = on_device(std::vector<int>(rows));
    measure("BFS", levels, rows, [&] {
        cudaMemsetAsync(levels, -1, rows * sizeof(int));
        cudaMemsetAsync(levels, 0, sizeof(int));
        for (int level = 0; level < 8; level++)
            bfs<<<rows / 256, 256>>>(levels, starts, columns, rows, level);
    });
}

static void linked() {
    int count = (1 << 20) / scale / scale, threads = count / 4;
    std::vector<Node> host(count);
    Node *nodes = on_device(host);
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), generator);
    for (int i = 0; i < count; i++)
        host[order[i]] = {nodes + order[(i + 1) % count], i % 7};
    cudaMemcpy(nodes, host.data(), count * sizeof(Node), cudaMemcpyHostToDevice);
    int *sums = on_device(std::vector<int>(threads));
    measure("pointer chasing", sums, threads,
            [&] { chase<<<threads / 256, 256>>>(sums, nodes, 128); });
}

int main(int count, char **words) {
    repeats = count > 1 ? atoi(words[1]) : 20;
    scale = count > 2 ? atoi(words[2]) : 1;
    dense();
    sparse();
    linked();
}
