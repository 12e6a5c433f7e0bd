// A multicast needs sm_90a. The PTX for sm_90 that -arch=sm_90a also embeds has no such
// instruction.
#include <cstdio>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

__device__ int4 source;

__global__ void __cluster_dims__(1, 1, 1) spread() {
    __shared__ int4 tile;
    __shared__ uint64_t ready;
    ptx::mbarrier_init(&ready, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &ready, 16);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, &tile, &source, 16, // BLAME multicast
                       &ready, uint16_t{1});
    while (!ptx::mbarrier_try_wait_parity(&ready, 0)) {
    }
}

int main() {
    spread<<<1, 1>>>();
    puts(cudaDeviceSynchronize() ? "failed" : "ok");
}
