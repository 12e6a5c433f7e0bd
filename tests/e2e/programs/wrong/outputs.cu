// Results that are wrong with no error. Each twin applies the fix that cuwhy prints.
#include "scenarios.cuh"

__global__ void ramp(int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = i;
}

SCENARIO(rounded_down) {
    int *out = fresh<int>(1000);
    ramp<<<fixed ? 4 : 1000 / 256, 256>>>(out, 1000); // BLAME rounded_down
    int last = fetch(out, 1000)[999];
    EXPECT(last == 999);
}

__global__ void paint(float *image, int height, int width) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height)
        image[y * width + x] = 1;
}

SCENARIO(swapped_grid) {
    float *image = fresh<float>(32 * 96);
    paint<<<fixed ? dim3(6, 2) : dim3(2, 6), dim3(16, 16)>>>(image, 32, 96); // BLAME swapped_grid
    float last = fetch(image, 32 * 96).back();
    EXPECT(last == 1);
}

template <bool Fixed> __global__ void first_block(int *out) {
    int i = threadIdx.x + (Fixed ? blockIdx.x * blockDim.x : 0);
    out[i] = i;
}

SCENARIO(no_block_index) {
    int *out = fresh<int>(256);
    (fixed ? first_block<true> : first_block<false>)<<<4, 64>>>(out); // BLAME no_block_index
    int last = fetch(out, 256)[255];
    EXPECT(last == 255);
}

__global__ void count_up(int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = i;
}

__global__ void twice(const int *in, int *out) {
    out[threadIdx.x] = 2 * in[threadIdx.x] + 1; // BLAME hole_is_used
}

SCENARIO(hole_is_used) {
    int *middle = fresh<int>(100), *out = fresh<int>(100);
    count_up<<<fixed ? 4 : 3, 32>>>(middle, 100);
    twice<<<1, 100>>>(middle, out);
    int last = fetch(out, 100)[99];
    EXPECT(last == 199);
}

__global__ void thrice(const int *in, int *out) {
    out[threadIdx.x] = 3 * in[threadIdx.x] + 1; // BLAME half_copied
}

SCENARIO(half_copied) {
    int *in = fresh<int>(64), *out = fresh<int>(64), host[64] = {};
    cudaMemcpy(in, host, fixed ? sizeof host : 64, cudaMemcpyHostToDevice);
    thrice<<<1, 64>>>(in, out);
}

template <int> __global__ void fill_rows(char *rows, size_t pitch) {
    ((int *)(rows + blockIdx.x * pitch))[threadIdx.x] = blockIdx.x; // BLAME written_packed
}

SCENARIO(copied_packed) {
    char *rows;
    size_t pitch;
    int host[8][20];
    cudaMallocPitch(&rows, &pitch, 80, 8);
    fill_rows<0><<<8, 20>>>(rows, pitch);
    if (fixed)
        cudaMemcpy2D(host, 80, rows, pitch, 80, 8, cudaMemcpyDeviceToHost);
    else
        cudaMemcpy(host, rows, sizeof host, cudaMemcpyDeviceToHost); // BLAME copied_packed
    EXPECT(host[7][19] == 7);
}

SCENARIO(written_packed) {
    char *rows;
    size_t pitch;
    int host[8][20];
    cudaMallocPitch(&rows, &pitch, 80, 8);
    fill_rows<1><<<8, 20>>>(rows, fixed ? pitch : 80);
    cudaMemcpy2D(host, 80, rows, pitch, 80, 8, cudaMemcpyDeviceToHost);
    EXPECT(host[7][19] == 7);
}

__global__ void unset_sum(float *out, const float *row, int n) {
    float sum;
    for (int c = 0; c < n; c++)
        sum += row[c]; // BLAME unset_sum
    out[threadIdx.x] = sum;
}

__global__ void set_sum(float *out, const float *row, int n) {
    float sum = 0, term;
    for (int c = 0; c < n; c++) {
        term = row[c];
        sum += term;
    }
    out[threadIdx.x] = sum;
}

SCENARIO(unset_sum) {
    (fixed ? set_sum : unset_sum)<<<1, 32>>>(fresh<float>(32), zeros<float>(10), 10);
}

template <bool Fixed> __global__ void largest(int *out, const int *row, int n) {
    int where = 0, best;
    if (Fixed)
        best = row[0];
    for (int c = 0; c < n; c++)
        if (row[c] > best) { // BLAME unset_best
            best = row[c];
            out[c] = where++;
        }
}

SCENARIO(unset_best) {
    (fixed ? largest<true> : largest<false>)<<<1, 1>>>(zeros<int>(9), zeros<int>(9), 9);
}

template <bool Fixed> __global__ void pairs(float *out) {
    extern __shared__ float values[];
    extern __shared__ int indices[];
    int t = threadIdx.x, skip = Fixed ? 64 : 0;
    values[t] = t;
    indices[skip + t] = 63 - t; // BLAME two_arrays
    __syncthreads();
    out[t] = values[indices[skip + t]];
}

SCENARIO(two_arrays) {
    float *out = fresh<float>(64);
    (fixed ? pairs<true> : pairs<false>)<<<1, 64, 512>>>(out);
    float first = fetch(out, 64)[0];
    EXPECT(first == 63);
}

// ---- These may be meant, and so are hints. ----

__global__ void all_but_last(int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n - 1)
        out[i] = i; // BLAME last_left_out
}

SCENARIO(last_left_out) {
    int *out = fresh<int>(100);
    all_but_last<<<1, 128>>>(out, 100 + fixed);
    fetch(out, 100);
}

__global__ void even_only(int *out) {
    out[2 * threadIdx.x] = 1; // BLAME every_other
}

SCENARIO(every_other) {
    int *out = fixed ? zeros<int>(64) : fresh<int>(64);
    even_only<<<1, 32>>>(out);
    fetch(out, 64);
}

__global__ void weigh(const int *weights, int *out) {
    out[threadIdx.x] = weights[threadIdx.x];
}

SCENARIO(ones_by_bytes) {
    int *weights = fresh<int>(32);
    std::vector<int> ones(32, 1);
    if (fixed)
        cudaMemcpy(weights, ones.data(), 128, cudaMemcpyHostToDevice);
    else
        cudaMemset(weights, 1, 128); // BLAME ones_by_bytes
    weigh<<<1, 32>>>(weights, fresh<int>(32));
}

// ---- These are meant, and are the same in both runs. ----

struct Padded {
    char tag;
    double value;
};

__global__ void fill_padded(Padded *out) {
    out[threadIdx.x].tag = 1;
    out[threadIdx.x].value = 2;
}

SCENARIO(padding) {
    Padded *out = fresh<Padded>(32);
    fill_padded<<<1, 32>>>(out);
    fetch(out, 32);
    char *rows;
    size_t pitch;
    cudaMallocPitch(&rows, &pitch, 80, 8);
    fill_rows<2><<<8, 20>>>(rows, pitch);
    fetch(rows, 8 * pitch);
}

__global__ void keep_even(int *out, int *count, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        if (i % 2 == 0)
            out[atomicAdd(count, 1)] = i;
}

__global__ void block_sums(const int *in, int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int count = __syncthreads_count(i < n && in[i]);
    if (threadIdx.x == 0)
        out[blockIdx.x] = count;
}

__global__ void pair_sums(const int *in, int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n / 2)
        out[i] = in[2 * i] + in[2 * i + 1];
}

__global__ void one_part(int *out, int first, int n) {
    int i = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = i;
}

__global__ void thread_sums(const int *in, int *out, int n) {
    int first = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    for (int i = first; i < n; i += gridDim.x * blockDim.x)
        sum += in[i];
    out[first] = sum;
}

__global__ void odd_ones(const int *in, int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (2 * i + 1 < n)
        out[i] = in[2 * i + 1];
}

SCENARIO(used_in_part) {
    int *out[7];
    for (int *&each : out)
        each = fresh<int>(256);
    ramp<<<2, 64>>>(out[0], 128);
    keep_even<<<1, 64>>>(out[1], zeros<int>(1), 256);
    block_sums<<<4, 64>>>(zeros<int>(256), out[2], 256);
    pair_sums<<<2, 64>>>(zeros<int>(256), out[3], 256);
    one_part<<<2, 64>>>(out[4], 0, 256);
    thread_sums<<<2, 32>>>(zeros<int>(256), out[5], 256);
    odd_ones<<<2, 64>>>(zeros<int>(256), out[6], 256);
    for (int *each : out)
        fetch(each, 256);
    fetch(fresh<int>(256), 256);
}

__global__ void reinterprets(float4 *out, int *bits) {
    extern __shared__ float4 wide[];
    extern __shared__ float narrow[];
    extern __shared__ int whole[];
    int t = threadIdx.x;
    if (t < 16)
        wide[t] = make_float4(0, 0, 0, 0);
    __syncthreads();
    narrow[t] = t;
    __syncthreads();
    if (t < 16)
        out[t] = wide[t];
    bits[t] = whole[t];
    __syncthreads();
    whole[t] = t;
    __syncthreads();
    bits[t] += whole[63 - t];
}

__global__ void set_if_needed(float *out, const float *in, int n) {
    float scale, shift;
    bool scales = in[0] >= 0;
    if (scales)
        scale = in[1], shift = in[2];
    for (int i = 0; i < n; i++)
        out[i] = scales ? in[i] * scale + shift : 0;
}

SCENARIO(on_purpose) {
    reinterprets<<<1, 64, 256>>>(fresh<float4>(16), fresh<int>(64));
    float *in = fresh<float>(8);
    cudaMemset(in, 0xbf, 32);
    set_if_needed<<<1, 1>>>(fresh<float>(8), in, 8);
}
