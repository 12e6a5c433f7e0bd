// Correct kernels in the styles of NVIDIA's libraries: cuda::barrier, cuda::pipeline, and clusters
// that are sized at the launch or in a graph.
#include "tiles.cuh"
#include <cuda.h>
#include <cuda/barrier>
#include <cuda/pipeline>

using Barrier = cuda::barrier<cuda::thread_scope_block>;
constexpr int N = 4096, BINS = 64;

__constant__ CUtensorMap constant_map;

__global__ void add_one_by_boxes() {
    __shared__ alignas(128) float tile[8][16];
    __shared__ Barrier landed;
    if (threadIdx.x == 0) {
        init(&landed, blockDim.x);
        ptx::fence_proxy_async();
    }
    __syncthreads();
    int x = blockIdx.x * 16;
    for (int y = 0; y < 64; y += 8) {
        Barrier::arrival_token token;
        if (threadIdx.x == 0) {
            TENSOR_LOAD(tile, &constant_map, x, y, cuda::device::barrier_native_handle(landed));
            token = cuda::device::barrier_arrive_tx(landed, 1, sizeof tile);
        } else {
            token = landed.arrive();
        }
        landed.wait(std::move(token));
        tile[threadIdx.x / 16][threadIdx.x % 16] += 1;
        ptx::fence_proxy_async();
        __syncthreads();
        if (threadIdx.x == 0) {
            TENSOR_STORE(&constant_map, x, y, tile);
            ptx::cp_async_bulk_commit_group();
            ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
        }
    }
}

__global__ void add_one_by_pipeline(float *data) {
    __shared__ alignas(16) float stages[2][128];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    for (int used = 0, fetched = 0; used < N / 128; used++) {
        for (; fetched < N / 128 && fetched < used + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, stages[fetched % 2], data + fetched * 128,
                               cuda::aligned_size_t<16>(sizeof stages[0]), pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        data[used * 128 + 127 - threadIdx.x] = stages[used % 2][127 - threadIdx.x] + 1;
        pipeline.consumer_release();
    }
}

__global__ void count(const float *data, int *bins) {
    extern __shared__ int own[];
    cg::cluster_group cluster = cg::this_cluster();
    int each = BINS / cluster.num_blocks();
    if (threadIdx.x < each)
        own[threadIdx.x] = 0;
    cluster.sync();
    for (int i = cg::this_grid().thread_rank(); i < N; i += gridDim.x * blockDim.x) {
        int bin = int(data[i]) % BINS;
        atomicAdd(cluster.map_shared_rank(own, bin / each) + bin % each, 1);
    }
    cluster.sync();
    if (threadIdx.x < each)
        atomicAdd(bins + cluster.block_rank() * each + threadIdx.x, own[threadIdx.x]);
    if (cluster.num_blocks() != 4)
        atomicAdd(bins, 1);
}

// Each block hands a number to the next, through a barrier in that block's memory.
__global__ void __cluster_dims__(4) hand_on(int *bins) {
    __shared__ Barrier full;
    __shared__ int mail;
    cg::cluster_group cluster = cg::this_cluster();
    unsigned next = (cluster.block_rank() + 1) % 4;
    if (threadIdx.x == 0)
        init(&full, blockDim.x + 1);
    cluster.sync();
    if (threadIdx.x == 0) {
        *cluster.map_shared_rank(&mail, next) = next;
        ARRIVE_IN(next, cuda::device::barrier_native_handle(full));
    }
    full.arrive_and_wait();
    if (mail != cluster.block_rank())
        atomicAdd(bins, 1);
}

int main() {
    std::vector<float> host(N);
    std::vector<int> totals(BINS);
    for (int i = 0; i < N; i++)
        host[i] = i;
    float *data = upload(host);
    int *bins = upload(totals);
    CUtensorMap map = map_of(data, 64, 64, 8, 16);
    cudaMemcpyToSymbol(constant_map, &map, sizeof map);
    add_one_by_boxes<<<4, 128>>>();
    add_one_by_pipeline<<<1, 128>>>(data);
    hand_on<<<8, 64>>>(bins);

    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaLaunchAttribute size = {cudaLaunchAttributeClusterDimension};
    size.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {12, 96, BINS, stream, &size, 1};
    int clusters = 0;
    cudaOccupancyMaxActiveClusters(&clusters, count, &config);
    cudaLaunchKernelEx(&config, count, data, bins);

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t node;
    cudaKernelNodeParams parameters;
    size_t one = 1;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaLaunchKernelEx(&config, count, data, bins);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
    cudaGraphGetNodes(graph, &node, &one);
    cudaGraphKernelNodeGetParams(node, &parameters);
    parameters.gridDim = 8;
    cudaGraphExecKernelNodeSetParams(executable, node, &parameters);
    cudaGraphLaunch(executable, stream);

    cudaMemcpy(host.data(), data, N * sizeof(float), cudaMemcpyDeviceToHost);
    cudaMemcpy(totals.data(), bins, BINS * sizeof(int), cudaMemcpyDeviceToHost);
    bool is_right = clusters > 0 && totals == std::vector<int>(BINS, 3 * N / BINS);
    for (int i = 0; i < N; i++)
        is_right &= host[i] == i + 2;
    puts(is_right ? "ok" : "wrong");
}
