// The less common ways to order work, each beside a twin that lacks it; and correct programs.
#include "scenario.h"

#include <cuda.h>
#include <initializer_list>
#include <semaphore.h>

constexpr int N = 64, BYTES = N * sizeof(int), PAGE = 4096;
constexpr size_t GRANULE = 2 << 20;

__global__ void fill(int *out, int value) {
    out[threadIdx.x] = value;
}

__global__ void add(int *out, const int *in) {
    out[threadIdx.x] += in[threadIdx.x];
}

__global__ void fill_column(int *matrix, int width) {
    matrix[(blockIdx.x * blockDim.x + threadIdx.x) * width] = 1;
}

__global__ void fill_from(int *out, const size_t *start) {
    out[*start + threadIdx.x] = 7;
}

static cudaStream_t first, second;
static int *data, *other;
static volatile int *flags;

template <class T = int> static T *zeros(size_t count = N) {
    T *memory;
    MUST(cudaMalloc(&memory, count * sizeof(T)));
    MUST(cudaMemset(memory, 0, count * sizeof(T)));
    MUST(cudaDeviceSynchronize());
    return memory;
}

static void expect(const int *element, int expected) {
    int value = 0;
    MUST(cudaDeviceSynchronize());
    MUST(cudaMemcpy(&value, element, sizeof value, cudaMemcpyDefault));
    MUST(fixed && value != expected);
}

template <class Body> static cudaGraphExec_t capture(Body body) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    MUST(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    body();
    MUST(cudaStreamEndCapture(first, &graph));
    MUST(cudaGraphInstantiate(&executable, graph));
    return executable;
}

static void map_granule(CUdeviceptr at) {
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED};
    CUmemGenericAllocationHandle memory;
    kind.location = access.location;
    MUST(cuMemCreate(&memory, GRANULE, &kind, 0));
    MUST(cuMemMap(at, GRANULE, 0, memory, 0));
    MUST(cuMemSetAccess(at, GRANULE, &access, 1));
    MUST(cuMemRelease(memory));
}

static CUdeviceptr flag(int index) {
    return (CUdeviceptr)&flags[index];
}

static void signals() {
    SCENARIO("host-node") {
        static sem_t released, filled;
        cudaGraphExec_t graph = capture([] {
            cudaLaunchHostFunc(
                first, [](void *) { sem_wait(&released); }, nullptr);
            cudaMemsetAsync(data, 1, BYTES, first);
            cudaLaunchHostFunc(
                first, [](void *) { sem_post(&filled); }, nullptr);
        });
        MUST(sem_init(&released, 0, fixed) || sem_init(&filled, 0, 0));
        MUST(cudaGraphLaunch(graph, first));
        MUST(fixed && sem_wait(&filled));
        MUST(cudaMemsetAsync(data, 0, BYTES, second)); // BLAME host-node
        sem_post(&released);
        expect(data, 0);
    }
    SCENARIO("polled-behind-wait") {
        MUST(cuStreamWaitValue32(first, flag(0), 1, 0));
        MUST(cudaMemsetAsync(data, 1, BYTES, first));
        MUST(fixed && cuStreamWriteValue32(first, flag(1), 1, 0));
        for (flags[0] = 1; fixed && !flags[1];)
            continue;
        MUST(cudaMemsetAsync(data, 0, BYTES, second)); // BLAME polled-behind-wait
        expect(data, 0);
    }
    SCENARIO("wait-before-write") {
        MUST(fixed && cuStreamWaitValue32(second, flag(1), 1, 0));
        MUST(cudaMemsetAsync(data, 0, BYTES, second));
        MUST(cuStreamWaitValue32(first, flag(0), 1, 0));
        MUST(cudaMemsetAsync(data, 1, BYTES, first)); // BLAME wait-before-write
        MUST(cuStreamWriteValue32(first, flag(1), 1, 0));
        flags[0] = 1;
        MUST(fixed && cudaStreamSynchronize(second));
        expect(data, 0);
    }
}

static void calls_that_order() {
    SCENARIO("launch-event") {
        cudaEvent_t done;
        cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticEvent};
        MUST(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
        attribute.val.programmaticEvent = {done};
        cudaLaunchConfig_t config = {1, N, 0, first, &attribute, fixed};
        MUST(cudaLaunchKernelEx(&config, fill, data, 5));
        MUST(cudaStreamWaitEvent(second, done));
        add<<<1, N, 0, second>>>(other, data); // BLAME launch-event
    }
    SCENARIO("synchronous-memory") {
        unsigned yes = 1;
        MUST(cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                   (CUdeviceptr)(fixed ? other : zeros())));
        MUST(cudaMemcpy(other, data, BYTES, cudaMemcpyDeviceToDevice));
        fill<<<1, N, 0, first>>>(data, 3); // BLAME synchronous-memory
        expect(other, 0);
    }
    SCENARIO("synchronous-context") {
        MUST(fixed && cuCtxSetFlags(CU_CTX_SYNC_MEMOPS));
        MUST(cudaMemset(data, 0xff, BYTES));
        add<<<1, N, 0, first>>>(other, data); // BLAME synchronous-context
        expect(other, -1);
    }
    SCENARIO("between-cards") {
        MUST(cudaSetDevice(1));
        int *remote = zeros();
        MUST(cudaSetDevice(0));
        fill<<<1, N, 0, first>>>(data, 4);
        MUST(cudaSetDevice(1));
        MUST(fixed && cudaMemcpyPeer(remote, 1, data, 0, BYTES));
        MUST(!fixed && cudaMemcpyPeerAsync(remote, 1, data, 0, BYTES)); // BLAME between-cards
        expect(remote, 4);
    }
}

static void histories() {
    SCENARIO("tall-column") {
        const int rows = 50 * 1024, width = 24;
        int *matrix = zeros(rows * width), *last = matrix + (rows - 1) * width;
        fill_column<<<rows / 1024, 1024, 0, first>>>(matrix + 5, width);
        MUST(cudaMemsetAsync(last, 0, (6 - fixed) * sizeof(int), second)); // BLAME tall-column
    }
    SCENARIO("after-other-graphs") {
        MUST(cudaGraphLaunch(capture([] {
                                 int *scratch;
                                 cudaMallocAsync(&scratch, BYTES, first);
                                 cudaLaunchHostFunc(
                                     first, [](void *) {}, nullptr);
                                 cudaFreeAsync(scratch, first);
                             }),
                             first));
        MUST(cudaStreamSynchronize(first));
        MUST(cudaGraphLaunch(capture([] { fill<<<1, N, 0, first>>>(data, 2); }), first));
        add<<<1, N, 0, fixed ? first : second>>>(other, data); // BLAME after-other-graphs
        expect(other, 2);
    }
    SCENARIO("across-growth") {
        CUdeviceptr base;
        MUST(cuMemAddressReserve(&base, 2 * GRANULE, 0, 0, 0));
        map_granule(base);
        fill<<<1, N, 0, first>>>((int *)base, 2);
        map_granule(base + GRANULE);
        add<<<1, N, 0, fixed ? first : second>>>(other, (int *)base); // BLAME across-growth
        expect(other, 2);
    }
}

static void graph_memory() {
    static int *scratch;
    for (const char *name : {"freed-by-graph", "freed-by-later-graph"}) {
        SCENARIO(name) {
            bool is_later = strstr(name, "later");
            MUST(cudaGraphLaunch(capture([&] {
                                     cudaMallocAsync(&scratch, BYTES, first);
                                     fill<<<1, N, 0, first>>>(scratch, 6);
                                     if (!is_later && !fixed)
                                         cudaFreeAsync(scratch, first);
                                 }),
                                 first));
            cudaGraphExec_t frees = is_later ? capture([] { cudaFreeAsync(scratch, first); }) : 0;
            MUST(is_later && !fixed && cudaGraphLaunch(frees, first));
            add<<<1, N, 0, first>>>(other, scratch);
            expect(other, 6);
        }
    }
}

static void correct_programs() {
    SCENARIO("pinned-in-pieces") {
        int *host = (int *)aligned_alloc(PAGE, 3 * PAGE), count = 3 * PAGE / sizeof(int);
        for (int piece : {2, 0, 1})
            MUST(cudaHostRegister((char *)host + piece * PAGE, PAGE, cudaHostRegisterMapped));
        fill_column<<<count / 256, 256>>>(host, 1);
        expect(host + count - 1, 1);
    }
    SCENARIO("launch-beside-capture") {
        cudaGraphExec_t graph = capture([] {
            add<<<1, N, 0, first>>>(other, data);
            fill<<<1, N, 0, second>>>(data, 9);
        });
        MUST(cudaStreamSynchronize(second));
        MUST(cudaGraphLaunch(graph, first));
        expect(other, 9);
    }
    SCENARIO("graph-over-growth") {
        CUdeviceptr base;
        size_t *start = zeros<size_t>();
        MUST(cuMemAddressReserve(&base, 3 * GRANULE, 0, 0, 0));
        map_granule(base);
        cudaGraphExec_t graph = capture([&] { fill_from<<<1, N, 0, first>>>((int *)base, start); });
        for (size_t seam = GRANULE; seam < 3 * GRANULE; seam += GRANULE) {
            size_t index = seam / sizeof(int) - N / 2;
            map_granule(base + seam);
            MUST(cudaMemcpyAsync(start, &index, sizeof index, cudaMemcpyHostToDevice, first));
            MUST(cudaGraphLaunch(graph, first));
            expect((int *)(base + seam), 7);
        }
    }
    SCENARIO("batch-fills-input") {
        int *halves;
        MUST(cudaMalloc(&halves, BYTES));
        fill<<<1, N, 0, first>>>(data, 8);
        void *to[] = {halves + N / 2, halves};
        const void *from[] = {data, data};
        size_t sizes[] = {BYTES / 2, BYTES / 2}, firsts[] = {0};
        cudaMemcpyAttributes order = {cudaMemcpySrcAccessOrderStream};
        MUST(cudaMemcpyBatchAsync(to, from, sizes, 2, &order, firsts, 1, first));
        add<<<1, N, 0, first>>>(other, halves);
        expect(other + N - 1, 8);
    }
}

static void scenarios() {
    cudaFuncAttributes unused;
    data = zeros(), other = zeros();
    MUST(cudaFuncGetAttributes(&unused, fill) || cudaFuncGetAttributes(&unused, add));
    MUST(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    MUST(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    MUST(cudaMallocHost((void **)&flags, BYTES));
    flags[0] = flags[1] = 0;
    signals();
    calls_that_order();
    histories();
    graph_memory();
    correct_programs();
    SCENARIO("null-after-probe") {
        int *mapped, plain[N], *out = nullptr;
        MUST(cudaHostGetDevicePointer(&mapped, plain, 0) == cudaSuccess);
        cudaGetLastError();
        fill<<<1, N>>>(out, 1); // BLAME null-after-probe
    }
    SCENARIO("overrun-after-copy") {
        char host[2 * BYTES] = {};
        cudaMemcpy(data, host, sizeof host, cudaMemcpyHostToDevice);
        cudaGetLastError();
        fill<<<1, 2 * N>>>(data, 1);
    }
    MUST(cudaDeviceSynchronize());
}
