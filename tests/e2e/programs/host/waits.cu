// Each way in which a correct program may learn that its memory is ready:  PROGRAM NAME
#include "scenario.h"

#include <atomic>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

enum { COUNT = 4096, BYTES = COUNT * sizeof(int) };

__device__ int symbol[COUNT];

static int *managed, *pinned, *mapped, *device;
static cudaStream_t stream, other;
static cudaEvent_t event;
static std::atomic<bool> is_done;

__global__ void fill(int *out, int step) {
    out[(blockIdx.x * blockDim.x + threadIdx.x) * step] = 7;
}

__global__ void fill_chosen(int *out, const int *chosen) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (chosen[i])
        out[i] = 7;
}

static void fill_all(int *out, cudaStream_t on = nullptr) {
    fill<<<COUNT / 256, 256, 0, on>>>(out, 1);
}

// First by a system call, which would fail on a protected page.
static void look(const int *values, int expected = 7) {
    int ends[2];
    MUST(pipe(ends));
    MUST(write(ends[1], values, BYTES) != BYTES);
    MUST(values[0] != expected || values[COUNT - 1] != expected);
}

static void signal_done(void *) {
    is_done = true;
}

static void await_done() {
    while (!is_done)
        std::this_thread::yield();
    usleep(20000);
    size_t free, total;
    MUST(
        cudaMemGetInfo(&free, &total)); // Once the stream is idle, a call is free to protect pages.
}

static void events_and_queries() {
    SCENARIO("stream-query") {
        fill_all(managed, stream);
        while (cudaStreamQuery(stream) == cudaErrorNotReady) {
        }
        look(managed);
    }
    SCENARIO("event-query") {
        fill_all(mapped, stream);
        MUST(cudaEventRecord(event, stream));
        while (cudaEventQuery(event) == cudaErrorNotReady) {
        }
        look(mapped);
    }
    SCENARIO("elapsed-time") {
        float time;
        fill_all(managed, stream);
        MUST(cudaEventRecord(event, stream));
        while (cudaEventElapsedTime(&time, event, event) == cudaErrorNotReady) {
        }
        look(managed);
    }
    SCENARIO("chained-streams") {
        fill_all(managed, other);
        MUST(cudaEventRecord(event, other));
        MUST(cudaStreamWaitEvent(stream, event));
        MUST(cudaEventDestroy(event));
        MUST(cudaStreamDestroy(other));
        MUST(cudaStreamSynchronize(stream));
        look(managed);
    }
    SCENARIO("stream-callback") {
        fill_all(pinned, stream);
        MUST(cudaStreamAddCallback(
            stream, [](cudaStream_t, cudaError_t, void *) { look(pinned), is_done = true; },
            nullptr, 0));
        await_done();
    }
}

static void default_streams() {
    SCENARIO("default-after-stream") {
        fill_all(managed, stream);
        MUST(cudaStreamSynchronize(nullptr));
        look(managed);
    }
    SCENARIO("event-on-default") {
        fill_all(managed, stream);
        MUST(cudaEventRecord(event));
        MUST(cudaEventSynchronize(event));
        look(managed);
    }
    SCENARIO("stream-after-default") {
        fill_all(managed);
        fill_all(device, stream);
        MUST(cudaStreamSynchronize(stream));
        look(managed);
    }
    SCENARIO("per-thread") {
        std::thread([] { fill_all(managed, cudaStreamPerThread); }).join();
        MUST(cudaStreamSynchronize(cudaStreamLegacy));
        look(managed);
    }
}

static void blocking_calls() {
    SCENARIO("copy-into-managed") {
        fill_all(device);
        MUST(cudaMemcpy(managed, device, BYTES, cudaMemcpyDeviceToDevice));
        look(managed);
    }
    SCENARIO("copy-rows") {
        fill_all(device);
        MUST(cudaMemcpy2D(pinned, 256, device, 256, 256, BYTES / 256, cudaMemcpyDefault));
        look(pinned);
    }
    SCENARIO("copy-symbol") {
        fill_all(managed);
        MUST(cudaMemcpyFromSymbol(pinned, symbol, BYTES));
        look(pinned, 0);
        look(managed);
    }
    SCENARIO("copy-array") {
        cudaArray_t array;
        cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
        MUST(cudaMallocArray(&array, &format, COUNT, 1));
        fill_all(managed);
        MUST(cudaMemcpy2DToArray(array, 0, 0, managed, BYTES, BYTES, 1, cudaMemcpyDefault));
        MUST(cudaMemcpy2DFromArray(pinned, BYTES, array, 0, 0, BYTES, 1, cudaMemcpyDefault));
        look(pinned);
        fill_all(mapped);
        MUST(cudaFreeArray(array));
        look(mapped);
    }
    SCENARIO("memset") {
        MUST(cudaMemset(managed, 0, BYTES));
        look(managed, 0);
        MUST(cudaMemset(pinned, 0, BYTES));
        look(pinned, 0);
        MUST(cudaMemset2D(mapped, 256, 0, 256, BYTES / 256));
        look(mapped, 0);
    }
    SCENARIO("free") {
        fill_all(managed, other);
        MUST(cudaFree(device));
        look(managed);
        fill_all(mapped, other);
        MUST(cudaFreeHost(pinned));
        look(mapped);
    }
    SCENARIO("reset") {
        fill_all(managed);
        MUST(cudaDeviceReset());
        MUST(cudaMallocManaged(&managed, BYTES));
        memset(managed, 0, BYTES);
        look(managed, 0);
    }
}

static void other_bytes() {
    SCENARIO("interleaved") {
        fill<<<COUNT / 512, 256>>>(managed, 2);
        for (int i = 1; i < COUNT; i += 2)
            managed[i] = 7;
        MUST(cudaDeviceSynchronize());
        look(managed);
    }
    SCENARIO("chosen") {
        for (int i = 0; i < COUNT; i++)
            pinned[i] = i % 100 != 50;
        fill_chosen<<<COUNT / 256, 256>>>(managed, pinned);
        for (int i = 50; i < COUNT; i += 100)
            managed[i] = 7;
    }
    SCENARIO("between-rows") {
        MUST(cudaMemcpy2DAsync(pinned, 8, device, 4, 4, COUNT / 2, cudaMemcpyDefault, stream));
        MUST(cudaMemset2DAsync(mapped, 8, 0, 4, COUNT / 2, stream));
        for (int i = 1; i < COUNT; i += 2)
            pinned[i] = mapped[i] = 7;
    }
}

static void launch_captured(void (*work)()) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    MUST(cudaStreamEndCapture(stream, &graph));
    memset(managed, 0, BYTES);
    MUST(cudaGraphInstantiate(&executable, graph));
    MUST(cudaGraphLaunch(executable, stream));
}

static void graphs() {
    SCENARIO("graph") {
        launch_captured([] {
            fill_all(managed, stream);
            MUST(cudaMemcpyAsync(pinned, managed, BYTES, cudaMemcpyDefault, stream));
        });
        MUST(cudaStreamSynchronize(stream));
        look(pinned);
    }
    SCENARIO("graph-callback") {
        launch_captured([] {
            fill_all(managed, stream);
            MUST(cudaLaunchHostFunc(stream, signal_done, nullptr));
        });
        await_done();
        look(managed);
    }
    SCENARIO("graph-callback-first") {
        fill_all(pinned, stream);
        launch_captured([] {
            MUST(cudaLaunchHostFunc(stream, signal_done, nullptr));
            fill_all(device, stream);
        });
        await_done();
        look(pinned);
    }
    SCENARIO("graph-event") {
        launch_captured([] {
            fill_all(managed, stream);
            MUST(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal));
        });
        MUST(cudaEventSynchronize(event));
        look(managed);
    }
    SCENARIO("graph-waits-for-event") {
        fill_all(pinned, other);
        MUST(cudaEventRecord(event, other));
        launch_captured([] {
            MUST(cudaStreamWaitEvent(stream, event, cudaEventWaitExternal));
            fill_all(device, stream);
        });
        MUST(cudaStreamSynchronize(stream));
        look(pinned);
    }
}

static void threads_and_processes() {
    SCENARIO("other-thread-waits") {
        fill_all(managed, other);
        std::thread([] { MUST(cudaStreamSynchronize(other)); }).join();
        look(managed);
    }
    SCENARIO("fork") {
        fill_all(managed);
        if (!fork())
            _exit(0);
        int ending;
        MUST(wait(&ending) < 0 || ending);
        MUST(cudaDeviceSynchronize());
        look(managed);
    }
}

static void scenarios() {
    MUST(cudaMallocManaged(&managed, BYTES));
    MUST(cudaMallocHost(&pinned, BYTES));
    MUST(cudaHostAlloc(&mapped, BYTES, cudaHostAllocMapped));
    MUST(cudaMalloc(&device, BYTES));
    MUST(cudaMemset(device, 0, BYTES));
    MUST(cudaStreamCreate(&stream));
    MUST(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    MUST(cudaEventCreate(&event));
    MUST(cudaDeviceSynchronize());
    events_and_queries();
    default_streams();
    blocking_calls();
    other_bytes();
    graphs();
    threads_and_processes();
}
