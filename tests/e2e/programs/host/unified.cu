// Memory that both the host and the device can reach:  PROGRAM NAME [fixed]
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, COUNT = 3 * PAGE / sizeof(int), BYTES = COUNT * sizeof(int) };

__managed__ int table[64];

static int *managed, *pinned, *device, *flag;
static cudaStream_t stream, other;
static volatile int seen;

__global__ void fill(int *out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = 7;
}

__global__ void raise_flag(int *word) {
    *word = 1;
}

__global__ void count_up(int *word) {
    atomicAdd(word, 1);
}

__global__ void publish(int *out, volatile int *ready) {
    out[threadIdx.x] = 7;
    __threadfence_system();
    ready[threadIdx.x] = 1;
}

static void fill_all(int *out, cudaStream_t on = nullptr) {
    fill<<<COUNT / 256, 256, 0, on>>>(out);
}

static void complain(int) {
    puts("the handler ran");
    _exit(3);
}

static void races() {
    SCENARIO("read") {
        signal(SIGSEGV, complain);
        for (int round = 0; round < 3; round++) {
            fill_all(managed);
            MUST(fixed && cudaDeviceSynchronize());
            MUST(managed[2000] != 7); // BLAME read
        }
    }
    SCENARIO("after-many-calls") {
        fill_all(managed);
        for (int round = 0; round < 100; round++)
            fill_all(device);
        MUST(fixed && cudaDeviceSynchronize());
        MUST(managed[5] != 7); // BLAME after-many-calls
    }
    SCENARIO("after-prefetch") {
        fill_all(managed);
        MUST(cudaMemPrefetchAsync(managed, BYTES, {cudaMemLocationTypeHost}, 0));
        MUST(fixed && cudaDeviceSynchronize());
        MUST(managed[5] != 7); // BLAME after-prefetch
    }
    SCENARIO("write") {
        fill_all(managed);
        MUST(fixed && cudaDeviceSynchronize());
        managed[0] = 1; // BLAME write
    }
    SCENARIO("small") {
        int *few;
        MUST(cudaMallocManaged(&few, 10 * sizeof *few));
        fill<<<1, 10>>>(few);
        MUST(fixed && cudaDeviceSynchronize());
        seen = few[9]; // BLAME small
    }
    SCENARIO("variable") {
        fill<<<1, 64>>>(table);
        MUST(fixed && cudaDeviceSynchronize());
        seen = table[1]; // BLAME variable
    }
    SCENARIO("copy") {
        MUST(cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost, stream));
        MUST(cudaStreamSynchronize(fixed ? stream : other));
        seen = pinned[0]; // BLAME copy
    }
    SCENARIO("early-event") {
        cudaEvent_t event;
        MUST(cudaEventCreate(&event));
        MUST(cudaEventRecord(event, stream));
        fill_all(pinned, stream);
        MUST(fixed && cudaEventRecord(event, stream));
        MUST(cudaEventSynchronize(event));
        seen = pinned[0]; // BLAME early-event
    }
}

static void poll_and_read() {
    while (!*(volatile int *)flag) {
    }
    MUST(managed[0] != 7);
}

static void *work_alone(void *) {
    int *own;
    cudaStream_t mine;
    MUST(cudaMallocManaged(&own, BYTES));
    MUST(cudaStreamCreate(&mine));
    for (int round = 0; round < 200; round++) {
        fill_all(own, mine);
        sched_yield();
        MUST(cudaStreamSynchronize(mine));
        MUST(own[round] != 7);
    }
    return nullptr;
}

static void correct_programs() {
    SCENARIO("other-bytes") {
        int ends[2];
        MUST(pipe(ends));
        fill<<<8, 256>>>(managed + 16);
        managed[15] = managed[16 + 8 * 256] = 1;
        MUST(write(ends[1], managed, 64) != 64);
        MUST(read(ends[0], managed + 16 + 8 * 256, 64) != 64);
    }
    SCENARIO("plain-flag") {
        fill_all(managed);
        raise_flag<<<1, 1>>>(flag);
        poll_and_read();
    }
    SCENARIO("atomic-flag") {
        fill_all(managed);
        count_up<<<1, 1>>>(flag);
        poll_and_read();
    }
    SCENARIO("fenced-flags") {
        MUST(cudaMallocManaged(&managed, 32 * sizeof(int)));
        publish<<<1, 32>>>(managed, flag);
        poll_and_read();
    }
    SCENARIO("copied-flag") {
        fill_all(managed);
        fill_all(device);
        MUST(cudaMemcpyAsync(flag, device, sizeof *flag, cudaMemcpyDeviceToHost));
        poll_and_read();
    }
    SCENARIO("callback") {
        fill_all(managed, stream);
        MUST(cudaLaunchHostFunc(
            stream, [](void *) { *flag = managed[0]; }, nullptr));
        poll_and_read();
    }
    SCENARIO("held-stream") {
        MUST(cudaLaunchHostFunc(
            stream, [](void *) { usleep(300000); }, nullptr));
        MUST(cudaMemsetAsync(pinned, 1, BYTES, stream));
        usleep(400000);
        MUST(cudaStreamSynchronize(stream));
        MUST(pinned[0] != 0x01010101);
    }
    SCENARIO("waiting-copy") {
        int word;
        fill_all(managed);
        MUST(cudaMemcpy(&word, device, sizeof word, cudaMemcpyDeviceToHost));
        MUST(managed[0] != 7);
    }
    SCENARIO("host-to-host") {
        int *second;
        MUST(cudaMallocHost(&second, BYTES));
        MUST(cudaMemcpyAsync(second, pinned, BYTES, cudaMemcpyHostToHost, stream));
        seen = second[0];
    }
    SCENARIO("threads") {
        pthread_t threads[4];
        for (pthread_t &thread : threads)
            MUST(pthread_create(&thread, nullptr, work_alone, nullptr));
        for (pthread_t thread : threads)
            MUST(pthread_join(thread, nullptr));
    }
    SCENARIO("variable-as-host-side") {
        MUST(cudaMemcpy(device, table, sizeof table, cudaMemcpyHostToDevice));
        MUST(cudaMemcpy(table, device, sizeof table, cudaMemcpyDeviceToHost));
    }
    SCENARIO("host-pool-as-host-side") {
        cudaMemPoolProps properties = {cudaMemAllocationTypePinned};
        properties.location.type = cudaMemLocationTypeHostNuma;
        cudaMemPool_t pool;
        MUST(cudaMemPoolCreate(&pool, &properties));
        MUST(cudaMallocFromPoolAsync(&pinned, BYTES, pool, nullptr));
        MUST(cudaMemcpy(pinned, device, BYTES, cudaMemcpyDeviceToHost));
    }
}

static void scenarios() {
    MUST(cudaMallocManaged(&managed, BYTES));
    MUST(cudaMallocHost(&pinned, BYTES));
    MUST(cudaMallocHost(&flag, 32 * sizeof *flag));
    *flag = 0;
    MUST(cudaMalloc(&device, BYTES));
    MUST(cudaMemset(device, 0, BYTES));
    MUST(cudaStreamCreate(&stream));
    MUST(cudaStreamCreate(&other));
    races();
    correct_programs();
    SCENARIO("own-protection") {
        fill_all(managed);
        MUST(cudaDeviceSynchronize());
        MUST(mprotect(managed, PAGE, PROT_NONE));
        signal(SIGSEGV, complain);
        seen = managed[0];
    }
}
