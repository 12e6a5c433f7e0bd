// A warp-specialised matrix product. One warpgroup loads tiles and two multiply them, in clusters
// of two blocks that share B. The step that is named is left out: its BLAME is the line that it
// guards.
#include "tiles.cuh"
#include <cuda.h>

constexpr int M = 512, N = 48, K = 320, STAGES = 2, DEPTH = 64, ROWS = 128, COLUMNS = 16;

#define STEPS(X) \
    X(none)      \
    X(start)     \
    X(empty)     \
    X(full)      \
    X(commit)    \
    X(previous)  \
    X(release) X(last) X(store_commit) X(stored) X(reuse) X(proxy) X(written) X(drain) X(end)
#define AS_CONSTANT(name) name##_step,
#define AS_TEXT(name) #name,
enum Step { STEPS(AS_CONSTANT) };
#define STEP(name) if (omitted != name##_step)
#define CONSUMERS_MEET() asm volatile("bar.sync 1, 256;" ::: "memory")

struct Shared {
    alignas(1024) half a[STAGES][ROWS * DEPTH];
    alignas(1024) half b[STAGES][COLUMNS * DEPTH];
    alignas(128) float out[ROWS * COLUMNS];
    uint64_t full[STAGES], empty[STAGES];
};

#define MAP const __grid_constant__ CUtensorMap
__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384)
    multiply(MAP a, MAP b, MAP c, Step omitted) {
    __shared__ Shared s;
    cg::cluster_group cluster = cg::this_cluster();
    int t = threadIdx.x % 128, group = threadIdx.x / 128, rank = cluster.block_rank();
    int row = blockIdx.x * ROWS, turn = 0;
    for (int stage = 0; stage < STAGES && threadIdx.x == 0; stage++) {
        ptx::mbarrier_init(&s.full[stage], 1);
        ptx::mbarrier_init(&s.empty[stage], 4);
    }
    STEP(start) cluster.sync();

    for (int column = 0; column < N && threadIdx.x == 0; column += COLUMNS)
        for (int k = 0; k < K; k += DEPTH, turn++) {
            int stage = turn % STAGES;
            uint64_t *full = &s.full[stage];
            STEP(empty) WAIT(&s.empty[stage], turn / STAGES % 2 ^ 1); // BLAME release
            EXPECT(full, sizeof s.a[0] + sizeof s.b[0]);
            TENSOR_LOAD(s.a[stage], &a, k, row, full); // BLAME empty commit previous
            half *part = s.b[stage] + rank * 8 * DEPTH;
            TENSOR_LOAD(part, &b, k, column + rank * 8, full, uint16_t(3)); // BLAME start
        }

    for (int column = 0; column < N && group > 0; column += COLUMNS) {
        float sums[8] = {};
        for (int k = 0; k < K; k += DEPTH, turn++) {
            int stage = turn % STAGES;
            STEP(full) WAIT(&s.full[stage], turn / STAGES % 2);
            const half *rows = s.a[stage] + (group - 1) * 64 * DEPTH;
            WGMMA_FENCE();
            for (int part = 0; part < DEPTH; part += 16)
                WGMMA(sums, rows + part, s.b[stage] + part); // BLAME full
            STEP(commit) WGMMA_COMMIT();
            STEP(previous) WGMMA_WAIT(1);
            if (k > 0 && t < 2)
                STEP(release) ARRIVE_IN(t, &s.empty[(turn - 1) % STAGES]);
        }
        STEP(last) WGMMA_WAIT(0);
        if (t < 2)
            ARRIVE_IN(t, &s.empty[(turn - 1) % STAGES]); // BLAME end

        if (threadIdx.x == 128)
            STEP(stored) ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
        STEP(reuse) CONSUMERS_MEET();
        float *mine = s.out + ((group - 1) * 64 + t / 32 * 16 + t % 32 / 4) * COLUMNS + t % 4 * 2;
        for (int i = 0; i < 8; i++) {
            int at = i / 2 % 2 * 8 * COLUMNS + i / 4 * 8 + i % 2;
            mine[at] = sums[i]; // BLAME last store_commit stored reuse
        }
        STEP(proxy) ptx::fence_proxy_async();
        STEP(written) CONSUMERS_MEET();
        if (threadIdx.x == 128) {
            TENSOR_STORE(&c, column, row, s.out); // BLAME proxy written drain
            STEP(store_commit) ptx::cp_async_bulk_commit_group();
        }
    }
    if (threadIdx.x == 128)
        STEP(drain) ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
    STEP(end) cluster.sync();
}

int main(int argc, char **argv) {
    const char *names[] = {STEPS(AS_TEXT)};
    int omitted = 0;
    while (argc > 1 && strcmp(names[omitted], argv[1]))
        omitted++;
    std::vector<half> a(M * K), b(N * K);
    std::vector<float> c(M * N);
    for (int i = 0; i < M * K; i++)
        a[i] = i % 97 * i % 7 - 3, b[i % (N * K)] = i % 11 - 5;
    float *out = upload(c);
    multiply<<<M / ROWS, 384>>>(map_of(upload(a), M, K, ROWS, DEPTH),
                                map_of(upload(b), N, K, 8, DEPTH), map_of(out, M, N, ROWS, COLUMNS),
                                Step(omitted));
    cudaMemcpy(c.data(), out, c.size() * sizeof(float), cudaMemcpyDeviceToHost);
    for (int at = 0; at < M * N; at++) {
        for (int k = 0; k < K; k++)
            c[at] -= float(a[at / N * K + k]) * float(b[at % N * K + k]);
        if (c[at] != 0)
            return puts("wrong"), 1;
    }
    puts("ok");
}
