// A launch is repeated until cuwhy only remembers it, and then one thing changes:
// repeats SCENARIO [fixed]
#include <cstdio>
#include <cstring>
#include <cuda_runtime.h>
#include <thread>
#include <vector>

constexpr int N = 64, OFTEN = 24, THREADS = 4;
static int *out, *in, wrong;

// Its index comes from memory, so it is always rewritten.
__global__ void gather(int *to, const int *from, int shift) {
    atomicAdd(&to[threadIdx.x + shift], from[from[threadIdx.x]]);
}

__global__ void fill(int *to) {
    to[blockIdx.x * N + threadIdx.x] = 1;
}

__global__ void stage(int *to, const int *from) {
    extern __shared__ int staged[];
    staged[from[threadIdx.x]] = 1;
    to[threadIdx.x] += staged[from[threadIdx.x]];
}

__global__ void follow(int *to, int *const *holder) {
    to[threadIdx.x] += (*holder)[threadIdx.x];
}

static int *ones(int count) {
    int *device;
    std::vector<int> host(count, 1);
    cudaMalloc(&device, count * sizeof(int));
    cudaMemcpy(device, host.data(), count * sizeof(int), cudaMemcpyHostToDevice);
    return device;
}

static void set_index(int index) {
    cudaMemcpy(in + 5, &index, sizeof index, cudaMemcpyHostToDevice);
}

// Every launch has one stack. The change comes before the last.
template <class Launch, class Change> static void repeat(Launch launch, Change change) {
    for (volatile int i = 0; i <= OFTEN; i = i + 1) {
        if (i == OFTEN)
            change();
        launch();
    }
}

static __attribute__((noinline)) void shared_step(cudaStream_t stream = 0) {
    gather<<<1, N, 0, stream>>>(out, in, 0);
    asm volatile("");
}

static void allow_shared(int bytes) {
    cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
}

static void from_two_lines() {
    for (volatile int i = 0; i <= OFTEN; i = i + 1) {
        gather<<<1, N>>>(out, in, 0);
        set_index(i == OFTEN && wrong ? N : 1);
        gather<<<1, N>>>(out, in, 0); // the later launch
        set_index(1);
    }
}

// Its frame has no fixed size.
static __attribute__((noinline)) void padded_step(int bytes) {
    volatile char *padding = (char *)__builtin_alloca(bytes);
    stage<<<1, N, 60000>>>(out, in);
    padding[0] = 0;
}

static void from_two_callers(int bytes) {
    for (volatile int i = 0; i <= OFTEN; i = i + 1) {
        allow_shared(60000);
        padded_step(bytes);
        allow_shared(i == OFTEN && wrong ? 50000 : 60000);
        padded_step(bytes); // the later caller
    }
}

static void captured() {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    for (volatile int round = 0; round < 2; round = round + 1) {
        repeat([&] { shared_step(stream); },
               [&] { cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal); });
        cudaStreamEndCapture(stream, &graph);
    }
    cudaGraphInstantiate(&executable, graph);
    cudaStreamSynchronize(stream);
    set_index(wrong ? N : 1);
    cudaGraphLaunch(executable, stream);
}

static void in_threads() {
    std::vector<std::thread> threads;
    for (int i = 0; i < THREADS; i++)
        threads.emplace_back([] { repeat([] { shared_step(cudaStreamPerThread); }, [] {}); });
    for (auto &thread : threads)
        thread.join();
    cudaDeviceSynchronize();
    set_index(wrong ? N : 1);
    shared_step();
}

// Each version has the same name, and may get the same handle.
static cudaKernel_t load_store_at(cudaLibrary_t *library, int offset) {
    static char text[300];
    snprintf(text, sizeof text,
             ".version 8.0\n.target sm_75\n.address_size 64\n.entry store(.param .u64 to) {\n"
             ".reg .u64 %%p;\nld.param.u64 %%p, [to];\nst.global.u32 [%%p+%d], 7;\nret;\n}",
             offset);
    cudaKernel_t kernel;
    cudaLibraryLoadData(library, text, nullptr, nullptr, 0, nullptr, nullptr, 0);
    cudaLibraryGetKernel(&kernel, *library, "store");
    return kernel;
}

static void reloaded() {
    cudaLibrary_t library;
    cudaKernel_t kernel = load_store_at(&library, 0);
    void *arguments[] = {&out};
    repeat([&] { cudaLaunchKernel((void *)kernel, 1, 1, arguments); },
           [&] {
               cudaDeviceSynchronize();
               cudaLibraryUnload(library);
               kernel = load_store_at(&library, wrong ? N * sizeof(int) : 4);
           });
}

static void run(const char *name) {
    auto is = [&](const char *other) { return !strcmp(name, other); };
    auto step = [] { shared_step(); };
    int number = 0;
    cudaStream_t stream = 0;
    if (is("data")) {
        repeat(step, [] { set_index(wrong ? N : 2); });
    } else if (is("scalar")) {
        repeat([&] { gather<<<1, N>>>(out, in, number); }, [&] { number = wrong; });
    } else if (is("grid")) {
        repeat([&] { fill<<<1 + number, N>>>(out); }, [&] { number = wrong; });
    } else if (is("freed")) {
        int *other = ones(N), *spare = ones(N);
        repeat([&] { fill<<<1, N>>>(other); }, [&] { cudaFree(wrong ? other : spare); });
    } else if (is("held")) {
        int *other = ones(N), *spare = ones(N), **holder = (int **)ones(N);
        cudaMemcpy(holder, &other, sizeof other, cudaMemcpyHostToDevice);
        repeat([&] { follow<<<1, N>>>(out, holder); }, [&] { cudaFree(wrong ? other : spare); });
    } else if (is("smaller")) {
        repeat(step, [] { cudaFree(in), in = ones(N - wrong); });
    } else if (is("stream")) {
        repeat([&] { shared_step(stream); },
               [&] { set_index(wrong ? N : 2), cudaStreamCreate(&stream); });
    } else if (is("reset")) {
        repeat(step, [] { cudaDeviceReset(), out = ones(N), in = ones(N), set_index(N * wrong); });
    } else if (is("attribute")) {
        allow_shared(60000);
        repeat([] { stage<<<1, N, 60000>>>(out, in); },
               [] { allow_shared(wrong ? 50000 : 70000); });
    } else if (is("reloaded")) {
        reloaded();
    } else if (is("lines")) {
        from_two_lines();
    } else if (is("callers")) {
        from_two_callers(16 * strlen(name));
    } else if (is("capture")) {
        captured();
    } else if (is("threads")) {
        in_threads();
    }
}

int main(int count, char **words) {
    wrong = count < 3;
    out = ones(N);
    in = ones(N);
    run(words[1]);
    cudaError_t launched = cudaGetLastError();
    cudaDeviceSynchronize();
    int first = 0;
    cudaMemcpy(&first, out, sizeof first, cudaMemcpyDeviceToHost);
    printf("%s, %d\n", cudaGetErrorName(launched), first);
}
