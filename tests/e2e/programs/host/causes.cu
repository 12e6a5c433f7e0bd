// Faults whose symptom has several possible causes, each with its own fix:  PROGRAM NAME [fixed]
#include "scenario.h"

#include <cooperative_groups.h>
#include <cuda.h>
#include <stdint.h>
#include <sys/mman.h>

template <class T = float> static T *zeros(size_t count) {
    T *memory;
    MUST(cudaMalloc(&memory, count * sizeof(T)));
    MUST(cudaMemset(memory, 0, count * sizeof(T)));
    return memory;
}

__device__ float table[32];

struct Body {
    double x, y, mass;
};

__global__ void place_bodies(Body *bodies) {
    bodies[threadIdx.x] = {0, 0, 1}; // BLAME short-throughout
}

__global__ void move_bodies(Body *bodies) {
    bodies[threadIdx.x].x += 1;
}

__global__ void fill(double *out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = 1; // BLAME half-size spare-blocks
}

__global__ void fill_rows(float *rows, size_t step) {
    rows[blockIdx.x * step + threadIdx.x] = 1; // BLAME pitch-in-elements row-too-many
}

__global__ void shift(const float *x, float *out, unsigned first) {
    if (threadIdx.x >= first)
        out[threadIdx.x] = x[threadIdx.x - 1]; // BLAME unsigned-wrap
}

__global__ void count(int *bins, int last_bin) {
    atomicAdd(&bins[threadIdx.x == 63 ? last_bin : 0], 1); // BLAME last-value wild-value
}

__global__ void fill_table(float **rows) {
    rows[0][threadIdx.x] = 1; // BLAME flat-as-table
}

__global__ void borrow(float *out, size_t size) {
    volatile float *block = (float *)malloc(size);
    *block = 1; // BLAME heap-full
    *out = *block;
    free((void *)block);
}

template <int size> __global__ void hoard(int *data) {
    int held[size];
    for (int i = 0; i < data[0]; i++)
        held[i] = i;
    data[1] = data[0] ? held[data[2]] : 0;
}

__global__ void meet() {
    cooperative_groups::this_grid().sync();
}

__global__ void paint(float *image) {
    image[threadIdx.y * blockDim.x + threadIdx.x] = 1; // BLAME no-row-test
}

static void bounds() {
    SCENARIO("no-row-test")
        paint<<<2, dim3(4, fixed ? 5 : 8)>>>(zeros(20));
    SCENARIO("half-size")
        fill<<<1, 32>>>((double *)zeros(fixed ? 64 : 32));
    SCENARIO("spare-blocks")
        fill<<<3, 32>>>(zeros<double>(fixed ? 96 : 32));
    float *rows = nullptr;
    size_t pitch = 0;
    cudaMallocPitch(&rows, &pitch, 32 * sizeof *rows, 8);
    SCENARIO("pitch-in-elements")
        fill_rows<<<8, 32>>>(rows, fixed ? pitch / sizeof *rows : pitch);
    SCENARIO("row-too-many")
        fill_rows<<<fixed ? 8 : 9, 32>>>(rows, pitch / sizeof *rows);
    SCENARIO("unsigned-wrap")
        shift<<<1, 32>>>(zeros(32), zeros(32), fixed ? 1 : 0);
    SCENARIO("last-value")
        count<<<1, 64>>>(zeros<int>(10), fixed ? 9 : 10);
    SCENARIO("wild-value")
        count<<<1, 64>>>(zeros<int>(10), fixed ? 1 : 0x3f800000);
    SCENARIO("flat-as-table") {
        float **pointers = zeros<float *>(1), *row = zeros(32), values[] = {1, 2};
        MUST(cudaMemcpy(pointers, fixed ? (void *)&row : values, sizeof row, cudaMemcpyDefault));
        fill_table<<<1, 32>>>(pointers);
    }
    SCENARIO("heap-full")
        borrow<<<1, 1>>>(zeros(1), fixed ? 4 : 1 << 30);
}

static void launches() {
    SCENARIO("variable-by-name") {
        float *address = table;
        if (fixed)
            MUST(cudaGetSymbolAddress((void **)&address, table));
        shift<<<1, 32>>>(zeros(32), address, 1); // BLAME variable-by-name
    }
    SCENARIO("value-in-list") {
        double *out = zeros<double>(1);
        void *list[] = {fixed ? (void *)&out : out};
        cudaFunction_t function;
        MUST(cudaGetFuncBySymbol(&function, (void *)fill));
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, list, 0); // BLAME value-in-list
    }
    SCENARIO("stream-for-size") {
        cudaStream_t stream;
        MUST(cudaStreamCreate(&stream));
        fill<<<1, 1, fixed ? 0 : (size_t)stream>>>(zeros<double>(1)); // BLAME stream-for-size
    }
    SCENARIO("unused-axis")
        fill<<<dim3(1, fixed ? 1 : 0), 1>>>(zeros<double>(1)); // BLAME unused-axis
    SCENARIO("large-local")
        (fixed ? hoard<100> : hoard<140000>)<<<1, 1>>>(zeros<int>(3));
    SCENARIO("not-cooperative") {
        if (fixed)
            MUST(cudaLaunchCooperativeKernel((void *)meet, 2, 32, nullptr));
        else
            meet<<<2, 32>>>(); // BLAME not-cooperative
    }
}

__global__ void smooth(const float *x, float *out) {
    out[threadIdx.x + 1] = x[threadIdx.x] + x[threadIdx.x + 2] + threadIdx.x; // BLAME same-array
}

__global__ void total(int *sum, bool clears) {
    if (clears && blockIdx.x == 0)
        *sum = 0;
    atomicAdd(sum, 1); // BLAME cleared-inside
}

__global__ void mirror(float *out, int offset) {
    extern __shared__ float first[], second[];
    first[threadIdx.x] = threadIdx.x;
    __syncthreads();
    second[offset + threadIdx.x] = first[63 - threadIdx.x]; // BLAME two-dynamic
    __syncthreads();
    out[threadIdx.x] = second[offset + threadIdx.x];
}

template <bool waits> __global__ void swap_lanes(float *out) {
    __shared__ float lanes[32];
    lanes[threadIdx.x] = threadIdx.x;
    if (waits)
        __syncwarp();
    out[threadIdx.x] = lanes[threadIdx.x ^ 1]; // BLAME warp-tail
}

static void races() {
    SCENARIO("warp-tail")
        (fixed ? swap_lanes<true> : swap_lanes<false>)<<<1, 32>>>(zeros(32));
    SCENARIO("same-array") {
        float *x = zeros(66);
        smooth<<<1, 64>>>(x, fixed ? zeros(66) : x);
    }
    SCENARIO("cleared-inside")
        total<<<2, 1>>>(zeros<int>(1), !fixed);
    SCENARIO("two-dynamic")
        mirror<<<1, 64, 512>>>(zeros(64), fixed ? 64 : 0);
}

static void host_calls() {
    SCENARIO("truncated") {
        CUdeviceptr address = (CUdeviceptr)zeros(1);
        cuMemsetD32(fixed ? address : (uint32_t)address, 0, 1); // BLAME truncated
    }
    char *pages =
        (char *)mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    MUST(mprotect(pages + 4096, 4096, PROT_READ));
    size_t size = fixed ? 4096 : 8192;
    SCENARIO("into-neighbour")
        cudaMemcpy(pages, zeros(2048), size, cudaMemcpyDefault); // BLAME into-neighbour
    SCENARIO("read-only")
        cudaMemcpy(pages + (fixed ? 0 : 4096), zeros(1), 4, cudaMemcpyDefault); // BLAME read-only
    SCENARIO("stale-after-failure") {
        CUdeviceptr address = (CUdeviceptr)pages;
        cuMemAlloc(&address, fixed ? 4 : (size_t)-4); // BLAME stale-after-failure
        cuMemFree(address);
    }
}

__global__ void accumulate(float *x, float *y, int slots) {
    x[threadIdx.x % slots] += 1; // BLAME unwritten-pair racing-pair racing-in-blocks
    y[threadIdx.x % slots] += 1;
}

static void cascades() {
    float host[32] = {}, *x, *y;
    if (cudaDeviceSynchronize() != cudaSuccess)
        return;
    x = zeros(32);
    y = zeros(32);
    SCENARIO("short-buffers") {
        MUST(cudaMalloc(&x, fixed ? sizeof host : 32));
        MUST(cudaMalloc(&y, fixed ? sizeof host : 32));
        cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice); // BLAME short-buffers
        cudaMemcpy(y, host, sizeof host, cudaMemcpyHostToDevice);
        accumulate<<<1, 32>>>(x, y, 32);
        cudaMemcpy(host, x, sizeof host, cudaMemcpyDeviceToHost);
    }
    SCENARIO("short-for-copy-and-kernel") {
        cudaMemcpy(x, zeros(64), 64 * sizeof *x, cudaMemcpyDeviceToDevice);
        accumulate<<<1, 33>>>(x, zeros(33), 33);
    }
    SCENARIO("short-throughout") {
        Body *bodies, copies[8];
        MUST(cudaMalloc(&bodies, 8 * (fixed ? sizeof *bodies : sizeof bodies)));
        for (int round = 0; round < 2; round++)
            place_bodies<<<1, 8>>>(bodies);
        move_bodies<<<1, 8>>>(bodies);
        cudaMemcpy(copies, bodies, sizeof copies, cudaMemcpyDeviceToHost);
    }
    SCENARIO("two-without-guards") {
        Body *bodies;
        MUST(cudaMalloc(&bodies, 8 * sizeof *bodies));
        place_bodies<<<1, 32>>>(bodies);
        move_bodies<<<1, 32>>>(bodies);
    }
    SCENARIO("null-throughout") {
        x = fixed ? x : nullptr;
        cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice); // BLAME null-throughout
        accumulate<<<1, 32>>>(x, y, 32);
    }
    SCENARIO("never-filled") {
        cudaMemcpyKind kind = fixed ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
        MUST(cudaMalloc(&x, sizeof host));
        cudaMemcpy(x, host, sizeof host, kind); // BLAME never-filled
        accumulate<<<1, 32>>>(x, y, 32);
    }
    SCENARIO("two-owners")
        for (int owner = fixed; owner < 2; owner++) {
            cudaFree(x); // BLAME two-owners
            cudaFree(y);
        }
    SCENARIO("freed-pair") {
        cudaFree(fixed ? nullptr : x);
        cudaFree(fixed ? nullptr : y);
        accumulate<<<1, 32>>>(x, y, 32); // BLAME freed-pair
    }
    SCENARIO("unwritten-pair") {
        if (!fixed) {
            MUST(cudaMalloc(&x, sizeof host));
            MUST(cudaMalloc(&y, sizeof host));
        }
        accumulate<<<1, 32>>>(x, y, 32);
    }
    SCENARIO("racing-in-blocks")
        accumulate<<<fixed ? 1 : 4, 32>>>(x, y, fixed ? 32 : 3);
    SCENARIO("racing-pair")
        accumulate<<<1, 32>>>(x, y, fixed ? 32 : 4);
}

static void scenarios() {
    bounds();
    launches();
    races();
    host_calls();
    cascades();
    MUST(cudaDeviceSynchronize());
}
