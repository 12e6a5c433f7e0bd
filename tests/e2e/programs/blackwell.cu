// Blackwell's ordinary instructions against the host's results: blackwell [overrun |
// tensor-memory].
#include <cmath>
#include <cstdio>
#include <cstring>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>
#include <vector>

const int Count = 1 << 12, Results = 24;

__host__ __device__ unsigned bits_of(float value) {
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    return value != value ? 0x7fffffff : bits;
}

__host__ __device__ float larger(float a, float b) {
    return a == b ? (std::signbit(a) ? b : a) : fmaxf(a, b);
}

// With an architecture's own target, the toolkit's conversions are instructions in device code.
__host__ __device__ void convert(float2 pair, unsigned code, unsigned *out) {
    auto word = [](auto raw) { return raw.x | (unsigned)raw.y << 16; };
    *out++ = __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest);
    *out++ = word(__nv_cvt_fp4x2_to_halfraw2(code, __NV_E2M1));
    for (int format = 0; format < 2; format++) {
        auto kind = format ? __NV_E3M2 : __NV_E2M3;
        *out++ = __nv_cvt_float2_to_fp6x2(pair, kind, cudaRoundNearest);
        *out++ = word(__nv_cvt_fp6x2_to_halfraw2(code & 0x3f3f, kind));
    }
    __nv_bfloat162_raw halves;
    halves.x = bits_of(pair.x) >> 16, halves.y = bits_of(pair.y) >> 16;
    for (int way = 0; way < 4; way++) {
        auto rounding = way & 1 ? cudaRoundPosInf : cudaRoundZero;
        auto saturation = way & 2 ? __NV_SATFINITE : __NV_NOSAT;
        *out++ = __nv_cvt_float2_to_e8m0x2(pair, saturation, rounding) |
                 (unsigned)__nv_cvt_bfloat162raw_to_e8m0x2(halves, saturation, rounding) << 16;
    }
    *out++ = word(__nv_cvt_e8m0x2_to_bf162raw(code));
}

__host__ __device__ void compute(float a, float b, float c, unsigned short half, unsigned *out) {
    float2 sum, product, fused;
    float greatest, least_size, mixed_sum, mixed_fused;
#if __CUDA_ARCH__ >= 1000
    sum = __fadd2_rn({a, b}, {b, c});
    product = __fmul2_rn({a, b}, {b, c});
    fused = __ffma2_rn({a, b}, {b, c}, {c, a});
    asm("max.f32 %0, %1, %2, %3;" : "=f"(greatest) : "f"(a), "f"(b), "f"(c));
    asm("min.NaN.abs.f32 %0, %1, %2, %3;" : "=f"(least_size) : "f"(a), "f"(b), "f"(c));
    asm("add.rn.f32.f16 %0, %1, %2;" : "=f"(mixed_sum) : "h"(half), "f"(a));
    asm("fma.rn.f32.bf16 %0, %1, %1, %2;" : "=f"(mixed_fused) : "h"(half), "f"(a));
#else
    sum = {a + b, b + c};
    product = {a * b, b * c};
    fused = {fmaf(a, b, c), fmaf(b, c, a)};
    greatest = larger(larger(a, b), c);
    least_size = a != a || b != b || c != c ? NAN : fminf(fminf(fabsf(a), fabsf(b)), fabsf(c));
    mixed_sum = __half2float(__half_raw{half}) + a;
    float wide = __bfloat162float(__nv_bfloat16_raw{half});
    mixed_fused = fmaf(wide, wide, a);
#endif
    const float all[] = {sum.x,   sum.y,    product.x,  product.y, fused.x,
                         fused.y, greatest, least_size, mixed_sum, mixed_fused};
    for (float each : all)
        *out++ = bits_of(each);
}

__host__ __device__ void evaluate(const float *in, int i, unsigned *out) {
    float a = in[i], b = in[(i * 7 + 1) % Count], c = in[(i * 13 + 5) % Count];
    convert({a, b}, i * 40503u & 0xffff, out);
    compute(a, b, c, i * 40503u, out + 11);
}

__global__ void evaluate_all(const float *in, unsigned *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    evaluate(in, i, out + i * Results);
    float greatest = in[i];
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
    asm("redux.sync.max.f32 %0, %0, -1;" : "+f"(greatest));
#else
    for (int step = 1; step < 32; step *= 2)
        greatest = larger(greatest, __shfl_xor_sync(-1, greatest, step));
#endif
    out[i * Results + Results - 1] = bits_of(greatest);
}

__global__ void copy_wide(double *to, const double *from) {
    double a, b, c, d;
    const double *source = from + 4 * threadIdx.x;
#if __CUDA_ARCH__ >= 1000
    asm("ld.global.L2::evict_first.v4.f64 {%0, %1, %2, %3}, [%4];"
        : "=d"(a), "=d"(b), "=d"(c), "=d"(d)
        : "l"(source)); // BLAME overrun
    asm volatile("st.global.v4.f64 [%4], {%0, %1, %2, %3};" ::"d"(a), "d"(b), "d"(c), "d"(d),
                 "l"(to + 4 * threadIdx.x));
    float first, last;
    asm volatile("ld.global.v8.f32 {%0, _, _, _, _, _, _, %1}, [%2];"
                 : "=f"(first), "=f"(last)
                 : "l"(to + 4 * threadIdx.x));
    asm volatile("st.global.v8.f32 [%2], {%0, _, _, _, _, _, _, %1};" ::"f"(first), "f"(last),
                 "l"(to + 4 * threadIdx.x));
#else
    memcpy(to + 4 * threadIdx.x, source, 32);
#endif
}

__global__ void use_tensor_memory() {
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
    asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"); // BLAME tcgen05
#endif
}

int main(int argc, char **argv) {
    const char *fault = argc > 1 ? argv[1] : "";
    const float edges[] = {0, -0.0f, INFINITY, -INFINITY, NAN, 0x1p-127f, 0x1.8p-127f, 0x1.8p127f};
    std::vector<float> in(Count);
    for (int i = 0; i < Count; i++)
        in[i] =
            i % 37 < 8 && i < 512 ? edges[i % 37] : (i - Count / 2) / 64.0f + (i % 3 - 1) * 1e-5f;
    float *numbers, *copied;
    unsigned *results;
    cudaMalloc(&numbers, Count * sizeof(float));
    cudaMalloc(&copied, (Count + 8) * sizeof(float));
    cudaMalloc(&results, Count * Results * sizeof(unsigned));
    cudaMemcpy(numbers, in.data(), Count * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemset(results, 0, Count * Results * sizeof(unsigned));
    copy_wide<<<1, Count / 8 + !strcmp(fault, "overrun")>>>((double *)copied, (double *)numbers);
    evaluate_all<<<Count / 128, 128>>>(copied, results);
    if (!strcmp(fault, "tensor-memory"))
        use_tensor_memory<<<1, 32>>>();
    std::vector<unsigned> got(Count * Results);
    cudaMemcpy(got.data(), results, got.size() * sizeof(unsigned), cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (int i = 0; i < Count; i++) {
        unsigned expected[Results] = {};
        evaluate(in.data(), i, expected);
        float greatest = NAN;
        for (int lane = 0; lane < 32; lane++)
            greatest = larger(greatest, in[i / 32 * 32 + lane]);
        expected[Results - 1] = bits_of(greatest);
        for (int k = 0; k < Results; k++)
            if (got[i * Results + k] != expected[k] && wrong++ < 10)
                printf("%d of %a: %x, not %x\n", k, in[i], got[i * Results + k], expected[k]);
    }
    puts(wrong ? "wrong" : "ok");
}
