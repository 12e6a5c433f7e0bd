// Cooperative groups, and cuRAND's device API against the same generators run on the host.
#include "expect.cuh"

#include <cmath>
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <numeric>

#define QUALIFIERS static __forceinline__ __host__ __device__
#include <curand_kernel.h>

namespace cg = cooperative_groups;

enum { THREADS = 128, BLOCKS = 6, COUNT = THREADS * BLOCKS };

template <int SIZE> __global__ void sum_tiles(const int *in, int *sums, int *prefixes) {
    auto tile = cg::tiled_partition<SIZE>(cg::this_thread_block());
    int i = cg::this_grid().thread_rank();
    sums[i] = cg::reduce(tile, in[i], cg::plus<int>());
    prefixes[i] = cg::inclusive_scan(tile, in[i]);
}

template <int SIZE> static void check_tiles() {
    auto host = numbers(COUNT, 100);
    int *sums = unwritten<int>(COUNT), *prefixes = unwritten<int>(COUNT);
    sum_tiles<SIZE><<<BLOCKS, THREADS>>>(upload(host), sums, prefixes);
    auto sum = download(sums, COUNT), prefix = download(prefixes, COUNT);
    for (int i = 0; i < COUNT; i++) {
        const int *first = &host[i / SIZE * SIZE];
        EXPECT(sum[i] == std::accumulate(first, first + SIZE, 0));
        EXPECT(prefix[i] == std::accumulate(first, first + i % SIZE + 1, 0));
    }
}

static void tiles() {
    check_tiles<8>();
    check_tiles<32>();
    check_tiles<64>();
}

__global__ void gather_odd(const int *in, int *out, int *count, int *by_label) {
    int value = in[cg::this_grid().thread_rank()];
    auto same = cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), value % 4);
    if (same.thread_rank() == 0)
        atomicAdd(&by_label[value % 4], same.size());
    if (value % 2) {
        auto active = cg::coalesced_threads();
        int first = active.thread_rank() == 0 ? atomicAdd(count, active.size()) : 0;
        out[active.shfl(first, 0) + active.thread_rank()] = value;
    }
}

static void coalesced() {
    auto host = numbers(COUNT, 100);
    std::vector<int> labels(4);
    int *out = unwritten<int>(COUNT), *count = upload(labels), *by_label = upload(labels), sum = 0;
    gather_odd<<<BLOCKS, THREADS>>>(upload(host), out, count, by_label);
    for (int value : host) {
        labels[value % 4]++;
        sum += value % 2 * value;
    }
    auto odd = download(out, download(count, 1)[0]);
    EXPECT(std::accumulate(odd.begin(), odd.end(), 0) == sum && download(by_label, 4) == labels);
}

// Each round moves every value one block along.
__global__ void rotate(int *values, int rounds) {
    auto grid = cg::this_grid();
    for (int round = 0; round < rounds; round++) {
        int next = values[(grid.thread_rank() + THREADS) % COUNT];
        grid.sync();
        values[grid.thread_rank()] = next;
        grid.sync();
    }
}

static void grid_sync() {
    auto host = numbers(COUNT, 1000);
    int *values = upload(host), rounds = 4;
    void *arguments[] = {&values, &rounds};
    EXPECT(cudaLaunchCooperativeKernel((void *)rotate, BLOCKS, THREADS, arguments) == cudaSuccess);
    auto moved = download(values, COUNT);
    for (int i = 0; i < COUNT; i++)
        EXPECT(moved[i] == host[(i + rounds * THREADS) % COUNT]);
}

// The warps of a tile meet through shared memory, with the whole grid's history behind them.
__global__ void sum_wide_tiles(int *values, int *total) {
    auto grid = cg::this_grid();
    values[grid.thread_rank()] = 1;
    grid.sync();
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    int sum = cg::reduce(tile, values[grid.size() - 1 - grid.thread_rank()], cg::plus<int>());
    if (tile.thread_rank() == 0)
        atomicAdd(total, sum);
}

static void wide_tiles() {
    const int blocks = 64, threads = 128;
    int *values = unwritten<int>(blocks * threads), *total = upload(std::vector<int>(1));
    void *arguments[] = {&values, &total};
    EXPECT(cudaLaunchCooperativeKernel((void *)sum_wide_tiles, blocks, threads, arguments) == 0);
    EXPECT(download(total, 1)[0] == blocks * threads);
}

__global__ void reverse_blocks(const int *in, int *out) {
    __shared__ int tile[THREADS];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, tile, in + blockIdx.x * THREADS, sizeof tile);
    cg::wait(block);
    out[cg::this_grid().thread_rank()] = tile[THREADS - 1 - threadIdx.x];
}

static void async_copy() {
    auto host = numbers(COUNT, 1000);
    int *out = unwritten<int>(COUNT);
    reverse_blocks<<<BLOCKS, THREADS>>>(upload(host), out);
    auto reversed = download(out, COUNT);
    for (int i = 0; i < COUNT; i++)
        EXPECT(reversed[i] == host[i ^ (THREADS - 1)]);
}

struct Draws {
    unsigned bits;
    float uniform, normal;
    double wide;
};

template <class State> __host__ __device__ Draws draw(State *state) {
    return {curand(state), curand_uniform(state), curand_normal(state),
            curand_normal_double(state)};
}

template <class State> __global__ void seed(State *states) {
    curand_init(1234, threadIdx.x, 5, &states[threadIdx.x]);
}

template <class State> __global__ void generate(State *states, Draws *draws) {
    State state = states[threadIdx.x];
    draws[threadIdx.x] = draw(&state);
    states[threadIdx.x] = state;
}

template <class State> static void random_numbers() {
    State *states = unwritten<State>(THREADS);
    Draws *draws = unwritten<Draws>(THREADS);
    seed<<<1, THREADS>>>(states);
    generate<<<1, THREADS>>>(states, draws);
    generate<<<1, THREADS>>>(states, draws);
    auto got = download(draws, THREADS);
    for (int i = 0; i < THREADS; i++) {
        State state;
        curand_init(1234, i, 5, &state);
        draw(&state);
        Draws wanted = draw(&state);
        EXPECT(got[i].bits == wanted.bits && fabs(got[i].uniform - wanted.uniform) < 1e-6);
        EXPECT(fabs(got[i].normal - wanted.normal) < 1e-4 &&
               fabs(got[i].wide - wanted.wide) < 1e-9);
    }
}

int main(int, char **arguments) {
    return run_scenario(arguments[1], {{"tiles", tiles},
                                       {"coalesced", coalesced},
                                       {"grid_sync", grid_sync},
                                       {"wide_tiles", wide_tiles},
                                       {"async_copy", async_copy},
                                       {"xorwow", random_numbers<curandStateXORWOW>},
                                       {"philox", random_numbers<curandStatePhilox4_32_10>},
                                       {"mrg32k3a", random_numbers<curandStateMRG32k3a>}});
}
