// One of CUTLASS's sm_90 products, chosen by SCHEDULE, EPILOGUE and CLUSTER, against the host's.
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

#include <cmath>
#include <cstdio>
#include <vector>

using namespace cute;
using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Block = Shape<_128, _128, _64>;
using Cluster = Shape<Int<CLUSTER>, _1, _1>;

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Block, Cluster,
    cutlass::epilogue::collective::EpilogueTileAuto, float, float, Half, Rows, 8, Half, Rows, 8,
    cutlass::epilogue::EPILOGUE>::CollectiveOp;
using Stages = cutlass::gemm::collective::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>;
using Loop = cutlass::gemm::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Half, Rows, 8, Half, Columns, 8, float,
    Block, Cluster, Stages, cutlass::gemm::SCHEDULE>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int>, Loop, Epilogue>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

constexpr int M = 500, N = 392, K = 584;

static Half *upload(std::vector<Half> &host, unsigned seed) {
    for (Half &value : host)
        value = Half(((seed = seed * 1664525 + 1013904223) >> 16) / 32768.0f - 1);
    Half *device;
    cudaMalloc(&device, host.size() * sizeof(Half));
    cudaMemcpy(device, host.data(), host.size() * sizeof(Half), cudaMemcpyHostToDevice);
    return device;
}

int main() {
    std::vector<Half> a(M * K), b(N * K), c(M * N), d(M * N);
    Half *out;
    cudaMalloc(&out, d.size() * sizeof(Half));
    Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                              {M, N, K},
                              {upload(a, 1), {K, _1{}, 0}, upload(b, 2), {K, _1{}, 0}},
                              {{1.5f, 0.5f}, upload(c, 3), {N, _1{}, 0}, out, {N, _1{}, 0}}};
    // So few that each block takes several tiles.
    arguments.hw_info.sm_count = 4;
    if (Gemm()(arguments) != cutlass::Status::kSuccess ||
        cudaMemcpy(d.data(), out, d.size() * sizeof(Half), cudaMemcpyDeviceToHost) != cudaSuccess)
        return puts("failed"), 1;
    std::vector<float> left(a.begin(), a.end()), right(b.begin(), b.end());
    double total = 0;
    for (int at = 0; at < M * N; at++) {
        double sum = 0, got = float(d[at]);
        for (int k = 0; k < K; k++)
            sum += left[at / N * K + k] * right[at % N * K + k];
        sum = 1.5 * sum + 0.5 * float(c[at]);
        if (!(std::fabs(got - sum) <= 1e-3 * std::fabs(sum) + 1e-3))
            return printf("element %d is %g, not %g\n", at, got, sum), 1;
        total += std::fabs(got);
    }
    printf("ok %.9e\n", total);
}
