// Faults whose cause lies on another line than the access. Those that end the context run alone.
#include <cstdio>
#include <cstring>
#include <cuda_fp16.h>
#include <math_constants.h>
#include <string>
#include <vector>

static bool fixed;

template <class T> static T *on_device(const std::vector<T> &values) {
    T *copy;
    cudaMalloc(&copy, values.size() * sizeof(T));
    cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice); // UPLOAD
    return copy;
}

template <class T> static T *filled(size_t count, T value) {
    return on_device(std::vector<T>(count, value));
}

// ---- Indices ----

__global__ void loose_guard(float *x, int last) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= last)
        x[i] = 1; // BLAME loose_guard
}

__global__ void wrong_width(float *image, int width) {
    int x = threadIdx.x;
    int y = blockIdx.x * 2 + threadIdx.y;
    int at = y * width + x;
    image[at] = 0; // BLAME wrong_width
}

template <bool Fixed> __global__ void either_limit(char *image, int width, int height) {
    int x = threadIdx.x, y = blockIdx.x * blockDim.y + threadIdx.y;
    if (Fixed ? x < width && y < height : x < width || y < height)
        image[y * width + x] = 1; // BLAME either_limit
}

__global__ void no_braces(float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] = 1;
    y[i] = 2; // BLAME no_braces
}

__global__ void after_loop(const int *x, int *out, int n) {
    int i = 0;
#pragma unroll 1
    for (; i < n; i += x[i] + 1)
        out[1] = i;
    out[0] = x[i]; // BLAME after_loop
}

template <bool Fixed> __global__ void row_length(float *out, int rows, int columns) {
    int column = threadIdx.x, row = blockIdx.x;
    if (row < rows && column < columns)
        out[row * (Fixed ? columns : rows) + column] = 1; // BLAME row_length
}

template <bool Fixed>
__global__ void inner_length(const float *b, float *out, int inner, int columns) {
    if (threadIdx.x >= columns)
        return;
    float sum = 0;
    for (int k = 0; k < inner; k++)
        sum += b[k * (Fixed ? columns : inner) + threadIdx.x]; // BLAME inner_length
    out[threadIdx.x] = sum;
}

// A card may fail a launch that overruns its shared memory by much, so these arrays are short.
template <int Length> __global__ void halo(float *x) {
    __shared__ float tile[Length];
    tile[threadIdx.x + 1] = x[threadIdx.x]; // BLAME halo
    __syncthreads();
    x[threadIdx.x] = tile[threadIdx.x / 2 + 1];
}

__global__ void far_half(float *half) {
    half[threadIdx.x] = 1; // BLAME far_half
}

__global__ void last_part(double *part) {
    part[threadIdx.x] = 1; // BLAME last_part
}

__global__ void strided(float *x, int n, int shift) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = first; i < n; i += gridDim.x * blockDim.x)
        x[i + shift] = 2; // BLAME strided
}

__global__ void rotate(const float *x, float *out, int n, int shift) {
    int from = threadIdx.x - shift;
    out[threadIdx.x] = x[from % n]; // BLAME rotate
}

__global__ void rotate_by_constant(const float *x, float *out, int shift) {
    int from = threadIdx.x - shift;
    out[threadIdx.x] = x[from % 20]; // BLAME rotate_by_constant
}

template <class Byte> __global__ void letters(const Byte *text, int *counts) {
    atomicAdd(&counts[text[0]], 1); // BLAME letters
}

__global__ void top_bin(const float *shares, int *counts, int bins) {
    atomicAdd(&counts[int(shares[0] * bins)], 1); // BLAME top_bin
}

__global__ void append(int *count, float *out) {
    out[atomicAdd(count, 1)] = 1; // BLAME append
}

__global__ void quads(float4 *x, int n) {
    if (threadIdx.x < n)
        x[threadIdx.x] = {1, 2, 3, 4}; // BLAME quads
}

__global__ void short_step(int *x, int step) {
    x[blockIdx.x * step + threadIdx.x] = threadIdx.x; // BLAME short_step
}

__global__ void short_update(int *x, int step) {
    x[blockIdx.x * step + threadIdx.x] += 1; // BLAME short_update
}

__global__ void short_loop(int *x, int n, int step) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += step)
        x[i] += 1; // BLAME short_loop
}

__global__ void grid_index(int *out, int step) {
    __shared__ int tile[8];
    tile[blockIdx.x * step + threadIdx.x] = 1; // BLAME grid_index
    __syncthreads();
    if (blockIdx.x == 0)
        out[threadIdx.x] = tile[7 - threadIdx.x];
}

__global__ void high_limit(float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    x[i] = 1; // BLAME high_limit
}

__global__ void pointer_sized(const float *x, float *out) {
    out[threadIdx.x] = x[threadIdx.x] * 2; // BLAME pointer_sized
}

__global__ void number(int *ids, int step) {
    ids[threadIdx.x] = threadIdx.x * step;
}

__global__ void look_up(const int *ids, const float *table, float *out) {
    int id = ids[threadIdx.x];
    out[threadIdx.x] = table[id]; // BLAME look_up
}

__global__ void in_place(int *next, const int *table) {
    int own = next[threadIdx.x];
    next[threadIdx.x] = table[own + 1]; // BLAME in_place
}

__global__ void through_shared(float *out, int step) {
    __shared__ int places[32];
    places[threadIdx.x] = threadIdx.x * step;
    __syncthreads();
    out[places[31 - threadIdx.x]] = 1; // BLAME through_shared
}

__global__ void pitched(const float *image, int row_length, float *out) {
    out[blockIdx.x * 10 + threadIdx.x] =
        2 * image[blockIdx.x * row_length + threadIdx.x]; // BLAME pitched
}

__global__ void hashed(float *table, int size) {
    unsigned hash = threadIdx.x * 2654435761u;
    table[hash % size] = 1; // BLAME hashed
}

template <class Index> __global__ void wraps(char *table, int width) {
    Index row = threadIdx.x;
    Index start = row * width;
    table[start] = 1; // BLAME wraps
}

template <class Word> __global__ void cut(float *x) {
    Word address = (Word)(size_t)x;
    *(float *)(size_t)address = 1; // BLAME cut
}

__global__ void far_data(const int *ids, float *out) {
    out[ids[threadIdx.x]] = 1; // BLAME far_data
}

template <class Body> __global__ void for_each(Body body) {
    body(threadIdx.x);
}

struct Field {
    float *values = filled(32, 0.f);
    void fill() {
        if (fixed)
            for_each<<<1, 32>>>([=, *this] __device__(int i) { values[i] = i; });
        else
            for_each<<<1, 32>>>([=] __device__(int i) { values[i] = i; }); // BLAME this
    }
};

// ---- NaNs ----

__global__ void root(float *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = sqrtf(x[i] - 2); // BLAME root
}

__global__ void logarithm(const double *x, double *out) {
    out[threadIdx.x] = log(x[threadIdx.x]); // BLAME logarithm
}

__global__ void power(const float *x, float *out, float exponent) {
    out[threadIdx.x] = powf(x[threadIdx.x], exponent); // BLAME power
}

__global__ void angle(const float *cosines, float *out) {
    out[0] = acosf(cosines[0] / sqrtf(cosines[1])); // BLAME angle
}

__global__ void entropy(const float *p, float *out) {
    out[0] = -p[0] * logf(p[0]); // BLAME entropy
}

__global__ void wide_entropy(const double *p, double *out) {
    out[0] = -p[0] * log(p[0]); // BLAME wide_entropy
}

__global__ void marked(const double *x, double *out) {
    double result;
    if (x[0] > 0)
        result = log(x[0]);
    else
        result = CUDART_NAN;
    out[0] = result;
}

__global__ void fixed_power(const float *x, float *out) {
    out[threadIdx.x] = powf(x[threadIdx.x] - 3, 1.5f); // BLAME fixed_power
}

__global__ void normalize(const float *x, float *out) {
    __shared__ float total;
    float weight = expf(x[threadIdx.x]); // INFINITY
    float sum = weight;
    for (int step = 16; step; step /= 2)
        sum += __shfl_down_sync(~0u, sum, step);
    if (threadIdx.x == 0)
        total = sum;
    __syncthreads();
    if (threadIdx.x == 1)
        *out = total * (x[1] - 1); // BLAME normalize
}

__global__ void halves(const float *x, __half *out) {
    __half narrow = __float2half(x[threadIdx.x]);
    out[threadIdx.x] = narrow - __float2half(x[0]); // BLAME halves
}

__device__ __noinline__ float ratio(float a, float b) {
    return a / b; // BLAME binned
}

__global__ void binned(const float *x, int *bins) {
    atomicAdd(&bins[int(ratio(x[threadIdx.x], x[0]))], 1);
}

// These make, pass or name NaNs, and are all right.
__global__ void harmless(const float *given, const float *x, float *out, int *whole,
                         int minus_one) {
    __shared__ float staged[32];
    int i = threadIdx.x;
    staged[i] = sqrtf(x[i]);
    __syncthreads();
    out[i] = x[31 - i] >= 0 ? staged[31 - i] : 0;
    out[32 + i] = given[i] * 2 + sinf(given[i]) + (float)cos((double)given[i]);
    out[64 + i] = x[i] > 0 ? logf(x[i]) : nanf("");
    out[96 + i] = fmaxf(x[i] / (x[i] - x[i] * given[32]) * 0, 0);
    out[128 + i] = x[i] < 0 ? __int_as_float(0x7fffffff) : x[i] + 1;
    whole[i] = minus_one;
}

__global__ void replaced(const float *x, volatile float *out) {
    int i = threadIdx.x;
    float zero = 0;
    out[i] = x[i] / x[i];
    if (isnan(out[i]))
        out[i] = 0;
    out[32 + i] = x[i] > 0 ? x[i] : zero / zero;
}

__global__ void widened(const unsigned short *pairs, float *out) {
    unsigned halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pairs[0]));
    out[0] = __half2float(__ushort_as_half(halves));
}

static void together() {
    loose_guard<<<4, 32>>>(filled(100, 0.f), fixed ? 99 : 100);
    wrong_width<<<4, dim3(6, 2)>>>(filled(48, 0.f), fixed ? 6 : 8);
    (fixed ? either_limit<true> : either_limit<false>)<<<2, dim3(8, 4)>>>(filled<char>(48, 0), 8,
                                                                          6);
    no_braces<<<4, 32>>>(filled(100, 0.f), filled(fixed ? 128 : 100, 0.f), 100);
    after_loop<<<1, 1>>>(filled(fixed ? 6 : 5, 0), filled(2, 0), 5);
    (fixed ? row_length<true> : row_length<false>)<<<8, 8>>>(filled(21, 0.f), 7, 3);
    (fixed ? inner_length<true> : inner_length<false>)<<<1, 8>>>(filled(36, 0.f), filled(4, 0.f), 9,
                                                                 4);
    (fixed ? halo<21> : halo<20>)<<<1, 20>>>(filled(32, 0.f));
    far_half<<<1, 8>>>(filled(16, 0.f) + 8 * (fixed ? 1 : sizeof(float)));
    last_part<<<1, 32>>>(filled(34, 0.) + 2 * (fixed ? 1 : sizeof(double)));
    strided<<<2, 32>>>(filled(1000, 0.f), 1000, !fixed);
    rotate<<<1, 20>>>(filled(20, 0.f), filled(20, 0.f), 20, fixed ? -17 : 3);
    rotate_by_constant<<<1, 20>>>(filled(20, 0.f), filled(20, 0.f), fixed ? -17 : 3);
    if (fixed)
        letters<<<1, 1>>>(filled<unsigned char>(1, 200), filled(256, 0));
    else
        letters<<<1, 1>>>(filled<signed char>(1, -56), filled(256, 0));
    top_bin<<<1, 1>>>(filled(1, fixed ? 0.99f : 1.f), filled(16, 0), 16);
    append<<<1, 8>>>(filled(1, fixed ? 0 : 8), filled(8, 0.f));
    quads<<<1, 32>>>((float4 *)filled(32, 0.f), fixed ? 8 : 32);
    short_step<<<2, 32>>>(filled(64, 0), fixed ? 32 : 2);
    short_update<<<2, 32>>>(filled(64, 0), fixed ? 32 : 2);
    short_loop<<<2, 32>>>(filled(200, 0), 200, fixed ? 64 : 32);
    grid_index<<<2, 8>>>(filled(8, 0), fixed ? 0 : 8);
    high_limit<<<4, 32>>>(filled(100, 0.f), fixed ? 100 : 400);
    float *cleared;
    cudaMalloc(&cleared, 32 * sizeof(float));
    cudaMemset(cleared, 0, fixed ? 32 * sizeof(float) : sizeof(void *));
    pointer_sized<<<1, 32>>>(cleared, filled(32, 0.f));
    int *ids = filled(32, 0);
    number<<<1, 32>>>(ids, fixed ? 1 : 2); // NUMBER
    look_up<<<1, 32>>>(ids, filled(40, 0.f), filled(32, 0.f));
    in_place<<<1, 1>>>(filled(1, fixed ? 3 : 7), filled(8, 0));
    through_shared<<<1, 32>>>(filled(32, 0.f), fixed ? 1 : 2);
    hashed<<<1, 2>>>(filled(fixed ? 100 : 50, 0.f), 100);
    float *image;
    size_t pitch;
    cudaMallocPitch(&image, &pitch, 10 * sizeof(float), 4);
    cudaMemset2D(image, pitch, 0, 10 * sizeof(float), 4);
    pitched<<<4, 10>>>(image, fixed ? pitch / sizeof(float) : 10, filled(40, 0.f));

    std::vector<float> values(128, 3);
    values[70] = fixed ? 3 : 1;
    root<<<4, 32>>>(on_device(values));
    logarithm<<<1, 4>>>(filled(4, fixed ? 1.0 : -1.5), filled(4, 0.0));
    power<<<1, 4>>>(filled(4, -2.f), filled(4, 0.f), fixed ? 2 : 0.5f);
    fixed_power<<<1, 4>>>(filled(4, fixed ? 4.f : 1.f), filled(4, 0.f));
    angle<<<1, 1>>>(on_device<float>({fixed ? 1.f : 1.0000001f, 1}), filled(1, 0.f));
    entropy<<<1, 1>>>(filled(1, fixed ? 1.f : 0.f), filled(1, 0.f));
    wide_entropy<<<1, 1>>>(filled(1, fixed ? 1.0 : 0.0), filled(1, 0.0));
    marked<<<1, 1>>>(filled(1, 0.0), filled(1, 0.0));
    values.assign(32, 1);
    values[20] = fixed ? 2 : 200;
    normalize<<<1, 32>>>(on_device(values), filled(1, 0.f));
    halves<<<1, 4>>>(filled(4, fixed ? 1.f : 1e6f), filled(4, __half(0.f)));
    binned<<<1, 4>>>(filled(4, fixed ? 1.f : 0.f), filled(4, 0));
    values.assign(33, NAN);
    values[32] = 1;
    harmless<<<1, 32>>>(on_device(values), filled(32, -4.f), filled(160, 0.f), filled(32, 0), -1);
    replaced<<<1, 32>>>(filled(32, 0.f), filled(64, 0.f));
    widened<<<1, 1>>>(filled<unsigned short>(1, 0x7f7f), filled(1, 0.f)); // NaNs of 8 bits.
}

int main(int argc, char **argv) {
    std::string scenario = argv[1];
    fixed = argc > 2;
    if (scenario == "together" || fixed)
        together();
    if (scenario == "wraps" || fixed) {
        char *table;
        cudaMalloc(&table, 2300000000);
        (fixed ? wraps<size_t> : wraps<int>)<<<1, 23>>>(table, 100000000);
    }
    if (scenario == "cut" || fixed)
        (fixed ? cut<size_t> : cut<unsigned>)<<<1, 1>>>(filled(1, 0.f));
    if (scenario == "far_data" || fixed)
        far_data<<<1, 1>>>(filled(1, fixed ? 0 : 1 << 30), filled(1, 0.f));
    if (scenario == "this" || fixed)
        Field().fill();
    puts(cudaDeviceSynchronize() ? "failed" : "ok");
}
