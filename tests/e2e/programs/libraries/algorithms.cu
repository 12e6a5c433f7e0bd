// Thrust, and CUB's device-wide and block-wide algorithms. Sizes leave the last tile partly full.
#include "expect.cuh"

#include <algorithm>
#include <cub/cub.cuh>
#include <numeric>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/remove.h>
#include <thrust/reverse.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

using Numbers = std::vector<int>;
using OnDevice = thrust::device_vector<int>;

struct IsOdd {
    __host__ __device__ bool operator()(int value) const {
        return value % 2;
    }
};

struct ByLastDigit {
    __host__ __device__ bool operator()(int a, int b) const {
        return a % 10 < b % 10;
    }
};

static Numbers contents(const OnDevice &values) {
    return download(values.data().get(), values.size());
}

static Numbers sorted(Numbers values) {
    std::sort(values.begin(), values.end());
    return values;
}

static Numbers scanned(Numbers values) {
    std::partial_sum(values.begin(), values.end(), values.begin());
    return values;
}

static void thrust_sort() {
    for (int count : {700, 30011}) {
        Numbers host = numbers(count, 1 << 24);
        OnDevice values(host);
        thrust::sort(values.begin(), values.end());
        EXPECT(contents(values) == sorted(host));
    }
}

static void thrust_merge_sort() {
    Numbers host = numbers(20011, 1000);
    OnDevice values(host);
    thrust::stable_sort(values.begin(), values.end(), ByLastDigit());
    std::stable_sort(host.begin(), host.end(), ByLastDigit());
    EXPECT(contents(values) == host);
}

static void thrust_scan() {
    Numbers host = numbers(200003, 100);
    OnDevice values(host), sums(host.size());
    thrust::inclusive_scan(values.begin(), values.end(), sums.begin());
    EXPECT(contents(sums) == scanned(host));
}

static void thrust_reduce() {
    for (int count : {33, 200003}) {
        Numbers host = numbers(count, 100);
        OnDevice values(host);
        EXPECT(thrust::reduce(values.begin(), values.end()) == scanned(host).back());
    }
}

static void thrust_copy_if() {
    Numbers host = numbers(100003, 1000), odd;
    OnDevice values(host), kept(host.size());
    kept.erase(thrust::copy_if(values.begin(), values.end(), kept.begin(), IsOdd()), kept.end());
    std::copy_if(host.begin(), host.end(), std::back_inserter(odd), IsOdd());
    EXPECT(contents(kept) == odd);
}

// Nothing is removed from the first half, so its elements are stored over themselves.
static Numbers half_repeated(int count) {
    Numbers host(count);
    for (int i = 0; i < count; i++)
        host[i] = i < count / 2 ? 2 * i : i / 3;
    return host;
}

static void thrust_in_place() {
    Numbers host = half_repeated(30011);
    OnDevice values(host);
    values.erase(thrust::unique(values.begin(), values.end()), values.end());
    host.erase(std::unique(host.begin(), host.end()), host.end());
    EXPECT(contents(values) == host);
    values.erase(thrust::remove_if(values.begin(), values.end(), IsOdd()), values.end());
    host.erase(std::remove_if(host.begin(), host.end(), IsOdd()), host.end());
    EXPECT(contents(values) == host);
    thrust::inclusive_scan(values.begin(), values.end(), values.begin());
    EXPECT(contents(values) == scanned(host));
}

// Values of one byte go straight to registers, and are first used after their tile's signal.
static void thrust_unique_bytes() {
    std::vector<char> host(20011);
    for (size_t i = 0; i < host.size(); i++)
        host[i] = i / 200;
    thrust::device_vector<char> keys(host), values(host);
    auto end = thrust::unique_by_key(keys.begin(), keys.end(), values.begin()).second;
    host.erase(std::unique(host.begin(), host.end()), host.end());
    EXPECT(download(values.data().get(), end - values.begin()) == host);
}

// This one is the caller's mistake.
static void thrust_overlap() {
    OnDevice values(numbers(20011, 1000));
    thrust::reverse_copy(values.begin(), values.end(), values.begin());
}

// Each CUB call is made twice: once to learn how much scratch memory it needs.
template <class Call> static void with_scratch(Call call) {
    size_t size = 0;
    EXPECT(call(nullptr, size) == cudaSuccess);
    EXPECT(call(unwritten<char>(size), size) == cudaSuccess);
}

#define DEVICE_WIDE(algorithm, ...) \
    with_scratch([&](void *scratch, size_t &size) { return algorithm(scratch, size, __VA_ARGS__); })

static void cub_sort_pairs() {
    const int count = 25013;
    Numbers keys = numbers(count, 5000), order(count);
    std::iota(order.begin(), order.end(), 0);
    int *keys_in = upload(keys), *keys_out = unwritten<int>(count);
    int *order_in = upload(order), *order_out = unwritten<int>(count);
    DEVICE_WIDE(cub::DeviceRadixSort::SortPairs, keys_in, keys_out, order_in, order_out, count);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
    EXPECT(download(order_out, count) == order);
}

static void cub_histogram() {
    const int count = 50021, bins = 64;
    Numbers host = numbers(count, 256), expected(bins);
    int *samples = upload(host), *counts = unwritten<int>(bins);
    DEVICE_WIDE(cub::DeviceHistogram::HistogramEven, samples, counts, bins + 1, 0, 256, count);
    for (int value : host)
        expected[value / 4]++;
    EXPECT(download(counts, bins) == expected);
}

static void cub_run_lengths() {
    const int count = 40009, runs = 50;
    Numbers host = sorted(numbers(count, runs)), expected(runs);
    int *values = upload(host), *unique = unwritten<int>(count);
    int *lengths = unwritten<int>(count), *found = unwritten<int>(1);
    DEVICE_WIDE(cub::DeviceRunLengthEncode::Encode, values, unique, lengths, found, count);
    for (int value : host)
        expected[value]++;
    EXPECT(download(found, 1)[0] == runs && download(lengths, runs) == expected);
}

// Threads drop what they do not keep into one spare element of shared memory.
static void cub_long_runs() {
    const int count = 20000;
    Numbers host(count);
    for (int i = 0; i < count; i++)
        host[i] = i / 2;
    int *values = upload(host), *starts = unwritten<int>(count);
    int *lengths = unwritten<int>(count), *found = unwritten<int>(1);
    DEVICE_WIDE(cub::DeviceRunLengthEncode::NonTrivialRuns, values, starts, lengths, found, count);
    EXPECT(download(found, 1)[0] == count / 2);
    EXPECT(download(lengths, count / 2) == Numbers(count / 2, 2));
}

static void cub_segmented_sum() {
    Numbers host = numbers(9000, 10), bounds = {0, 1, 1, 700, 9000}, sums = scanned(host);
    int *values = upload(host), *starts = upload(bounds), *out = unwritten<int>(4);
    DEVICE_WIDE(cub::DeviceSegmentedReduce::Sum, values, out, 4, starts, starts + 1);
    EXPECT((download(out, 4) == Numbers{sums[0], 0, sums[699] - sums[0], sums[8999] - sums[699]}));
}

enum { THREADS = 128, ITEMS = 4, TILE = THREADS * ITEMS };

__global__ void block_algorithms(const int *in, int *in_order, int *sums, int *total) {
    using Load = cub::BlockLoad<int, THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Store = cub::BlockStore<int, THREADS, ITEMS, cub::BLOCK_STORE_TRANSPOSE>;
    using Sort = cub::BlockRadixSort<int, THREADS, ITEMS>;
    using Scan = cub::BlockScan<int, THREADS>;
    using Reduce = cub::BlockReduce<int, THREADS>;
    __shared__ union {
        Load::TempStorage load;
        Store::TempStorage store;
        Sort::TempStorage sort;
        Scan::TempStorage scan;
        Reduce::TempStorage reduce;
    } shared;
    int items[ITEMS], scan[ITEMS];
    Load(shared.load).Load(in, items);
    __syncthreads();
    Scan(shared.scan).InclusiveSum(items, scan);
    __syncthreads();
    Store(shared.store).Store(sums, scan);
    __syncthreads();
    int sum = Reduce(shared.reduce).Sum(items);
    if (threadIdx.x == 0)
        *total = sum;
    __syncthreads();
    Sort(shared.sort).Sort(items);
    __syncthreads();
    Store(shared.store).Store(in_order, items);
}

static void cub_block() {
    Numbers host = numbers(TILE, 100000);
    int *in_order = unwritten<int>(TILE), *sums = unwritten<int>(TILE), *total = unwritten<int>(1);
    block_algorithms<<<1, THREADS>>>(upload(host), in_order, sums, total);
    EXPECT(download(in_order, TILE) == sorted(host));
    EXPECT(download(sums, TILE) == scanned(host));
    EXPECT(download(total, 1)[0] == scanned(host).back());
}

int main(int, char **arguments) {
    return run_scenario(arguments[1], {{"thrust_sort", thrust_sort},
                                       {"thrust_merge_sort", thrust_merge_sort},
                                       {"thrust_scan", thrust_scan},
                                       {"thrust_reduce", thrust_reduce},
                                       {"thrust_copy_if", thrust_copy_if},
                                       {"thrust_in_place", thrust_in_place},
                                       {"thrust_unique_bytes", thrust_unique_bytes},
                                       {"thrust_overlap", thrust_overlap},
                                       {"cub_long_runs", cub_long_runs},
                                       {"cub_sort_pairs", cub_sort_pairs},
                                       {"cub_histogram", cub_histogram},
                                       {"cub_run_lengths", cub_run_lengths},
                                       {"cub_segmented_sum", cub_segmented_sum},
                                       {"cub_block", cub_block}});
}
