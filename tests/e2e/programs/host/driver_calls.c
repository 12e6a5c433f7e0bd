/* Host-side mistakes with the driver API. */
#include "scenario.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 256, BYTES = COUNT * sizeof(float) };

static CUcontext context;
static CUdeviceptr device;
static float host[2 * COUNT];

static void start(void) {
    MUST(cuInit(0));
    MUST(cuCtxCreate(&context, NULL, 0, 0));
    MUST(cuMemAlloc(&device, BYTES));
    for (int i = 0; i < COUNT; i++)
        host[i] = i + 0.5f;
    MUST(cuMemcpyHtoD(device, host, BYTES));
}

static void copies(void) {
    SCENARIO("too-long")
        cuMemcpyHtoD(device, host, fixed ? BYTES : 2 * BYTES); // BLAME too-long
    SCENARIO("too-long-from-offset")
        cuMemcpyDtoH(host, device + 24, fixed ? BYTES - 24 : BYTES); // BLAME too-long-from-offset
    SCENARIO("fill-counts-bytes")
        cuMemsetD32(device, 0, fixed ? COUNT : BYTES); // BLAME fill-counts-bytes
    SCENARIO("starts-past-end")
        cuMemcpyHtoD(device + (fixed ? 600 : 2400), host, 4); // BLAME starts-past-end
    SCENARIO("wild")
        cuMemcpyHtoD(fixed ? device : 0x1234560, host, BYTES); // BLAME wild
    SCENARIO("null-host")
        cuMemcpyDtoH(fixed ? host : NULL, device, BYTES); // BLAME null-host
    SCENARIO("short-host") {
        size_t size = 1 << 20;
        char *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MUST(cuMemAlloc(&device, size));
        if (!fixed)
            munmap(buffer + size / 2, size / 2);
        cuMemcpyDtoH(buffer, device, size); // BLAME short-host
    }
    SCENARIO("pitch") {
        CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                              .srcHost = host,
                              .srcPitch = fixed ? 64 : 16,
                              .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                              .dstDevice = device,
                              .dstPitch = 64,
                              .WidthInBytes = 64,
                              .Height = 16};
        cuMemcpy2D(&copy); // BLAME pitch
    }
    SCENARIO("copy-after-free") {
        if (!fixed)
            MUST(cuMemFree(device));
        cuMemcpyDtoH(host, device, BYTES); // BLAME copy-after-free
        cuMemcpyHtoD(device, host, BYTES);
        cuMemFree(device);
    }
}

static void frees(void) {
    SCENARIO("twice") {
        if (!fixed)
            MUST(cuMemFree(device));
        cuMemFree(device); // BLAME twice
    }
    SCENARIO("interior")
        cuMemFree(fixed ? device : device + 16); // BLAME interior
    SCENARIO("device-as-pinned")
        fixed ? cuMemFree(device) : cuMemFreeHost((void *)device); // BLAME device-as-pinned
    SCENARIO("malloc-as-device") {
        void *buffer = calloc(1, BYTES);
        fixed ? free(buffer) : (void)cuMemFree((CUdeviceptr)buffer); // BLAME malloc-as-device
    }
    SCENARIO("device-as-malloc")
        fixed ? (void)cuMemFree(device) : free((void *)device); // BLAME device-as-malloc
    SCENARIO("leak") {
        MUST(cuMemFree(device));
        for (int i = 0; i < 3; i++) {
            MUST(cuMemAlloc(&device, 1000)); // BLAME leak
            if (fixed)
                MUST(cuMemFree(device));
        }
    }
}

static sigjmp_buf recovery;

static void own_handler(int number, siginfo_t *information, void *unused) {
    printf("own handler got signal %d\n", number);
    siglongjmp(recovery, 1);
}

static void handle_on_small_stack(void) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 14), .ss_size = 1 << 14}, NULL);
    struct sigaction action = {.sa_sigaction = own_handler, .sa_flags = SA_SIGINFO | SA_ONSTACK},
                     old;
    sigaction(SIGSEGV, &action, &old);
    MUST(old.sa_handler != SIG_DFL);
}

static void crashes(void) {
    volatile float *values = fixed ? host : (float *)device;
    SCENARIO("host-read")
        printf("%g\n", values[2]); // BLAME host-read
    SCENARIO("own-handler") {
        handle_on_small_stack();
        if (!sigsetjmp(recovery, 1))
            values[0] = 1; // BLAME own-handler
    }
    SCENARIO("pinned-after-free") {
        MUST(cuMemAllocHost((void **)&values, 1 << 22));
        if (!fixed)
            MUST(cuMemFreeHost((void *)values));
        values[0] = 1; // BLAME pinned-after-free
    }
    SCENARIO("other-crash")
        *(volatile int *)8 = 1;
    SCENARIO("other-crash-handled") {
        handle_on_small_stack();
        if (!sigsetjmp(recovery, 1))
            *(volatile int *)8 = 1;
    }
    SCENARIO("sent-signal")
        raise(SIGSEGV);
}

static void *work_in_thread(void *unused) {
    CUdeviceptr buffer = 0;
    if (fixed)
        MUST(cuCtxSetCurrent(context));
    cuMemAlloc(&buffer, BYTES); // BLAME thread
    cuMemcpyHtoD(buffer, host, BYTES);
    cuMemFree(buffer);
    return NULL;
}

static void contexts(void) {
    SCENARIO("thread") {
        pthread_t thread;
        pthread_create(&thread, NULL, work_in_thread, NULL);
        pthread_join(thread, NULL);
    }
    SCENARIO("popped") {
        if (!fixed)
            MUST(cuCtxPopCurrent(&context));
        cuMemAlloc(&device, BYTES); // BLAME popped
    }
    SCENARIO("destroyed") {
        if (!fixed)
            MUST(cuCtxDestroy(context));
        cuMemcpyDtoH(host, device, BYTES); // BLAME destroyed
        cuMemFree(device);
    }
    SCENARIO("foreign-event") {
        CUevent event;
        CUcontext second;
        MUST(cuEventCreate(&event, 0));
        MUST(cuCtxCreate(&second, NULL, 0, 0));
        MUST(cuCtxSetCurrent(fixed ? context : second));
        cuEventRecord(event, NULL); // BLAME foreign-event
    }
    SCENARIO("foreign-kernel") {
        CUmodule module;
        CUfunction kernel;
        CUcontext second;
        MUST(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n"
                                       ".visible .entry idle() { ret; }"));
        MUST(cuModuleGetFunction(&kernel, module, "idle"));
        MUST(cuCtxCreate(&second, NULL, 0, 0));
        MUST(cuCtxSetCurrent(fixed ? context : second));
        cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL); // BLAME foreign-kernel
    }
    SCENARIO("destroyed-stream") {
        CUstream stream;
        MUST(cuStreamCreate(&stream, 0));
        if (!fixed)
            MUST(cuStreamDestroy(stream));
        cuStreamSynchronize(stream); // BLAME destroyed-stream
    }
}

static void before_start(void) {
    SCENARIO("not-started") {
        int count;
        if (fixed)
            MUST(cuInit(0));
        cuDeviceGetCount(&count); // BLAME not-started
        cuDeviceGet(&count, 0);
    }
    SCENARIO("fork") {
        if (!fixed)
            start();
        if (fork() == 0) {
            if (fixed)
                start();
            cuMemAlloc(&device, BYTES); // BLAME fork
            _exit(0);
        }
        wait(NULL);
    }
}

static void failures(void) {
    size_t available, total;
    MUST(cuMemGetInfo(&available, &total));
    SCENARIO("hoarding") {
        for (int i = 0; i < 12; i++) {
            device = 0;
            cuMemAlloc(&device, available / 21 * 2); // BLAME hoarding
            cuMemsetD8(device, 0, 1);
            if (fixed)
                MUST(cuMemFree(device));
        }
    }
    SCENARIO("negative-size")
        cuMemAlloc(&device, fixed ? 4096 : -4096); // BLAME negative-size
    SCENARIO("array-too-large") {
        CUDA_ARRAY3D_DESCRIPTOR shape = {16384, fixed ? 1 : 16384, fixed ? 1 : 16384,
                                         CU_AD_FORMAT_FLOAT, 4};
        cuArray3DCreate(&(CUarray){NULL}, &shape); // BLAME array-too-large
        MUST(cuMemAlloc(&device, 4));
    }
    SCENARIO("fails-before-freeing")
        exit(3);
    SCENARIO("halving") {
        for (size_t size = 2 * total; cuMemAlloc(&device, size) != CUDA_SUCCESS;)
            size /= 16;
    }
    SCENARIO("questions") {
        void *function;
        unsigned type;
        MUST(!cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)host));
        cuGetProcAddress("cuNoSuchCall", &function, CUDA_VERSION, 0, NULL);
        MUST(function != NULL);
        MUST(cuCtxPopCurrent(&context));
        MUST(!cuCtxGetDevice(&(CUdevice){0}));
    }
    SCENARIO("device-number")
        cuDeviceGet(&(CUdevice){0}, fixed ? 0 : 70); // BLAME device-number
    SCENARIO("unrecorded") {
        CUevent begin, end;
        MUST(cuEventCreate(&begin, 0));
        MUST(cuEventCreate(&end, 0));
        MUST(cuEventRecord(begin, NULL));
        if (fixed)
            MUST(cuEventRecord(end, NULL));
        MUST(cuCtxSynchronize());
        MUST(cuEventElapsedTime(&(float){0}, begin, end)); // BLAME unrecorded
    }
    SCENARIO("capture-default") {
        CUstream stream = fixed ? CU_STREAM_PER_THREAD : NULL;
        MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)); // BLAME capture-default
        MUST(cuStreamEndCapture(stream, &(CUgraph){NULL}));
    }
    SCENARIO("three-faults") {
        cuMemcpyHtoD(device, host, fixed ? BYTES : BYTES + 4); // BLAME first
        cuMemFree(fixed ? device : (CUdeviceptr)&device);      // BLAME second
        cuMemAlloc(&device, fixed ? BYTES : 2 * total);        // BLAME third
    }
}

/* As ctypes finds them. */
static void plain_names(void) {
#define BY_NAME(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, fixed ? #name "_v2" : #name))
    SCENARIO("old-allocation") {
        device = 0;
        BY_NAME(cuMemAlloc)(&device, BYTES); // BLAME old-allocation
        cuMemcpyHtoD(device, host, BYTES);
    }
    SCENARIO("old-copy")
        BY_NAME(cuMemcpyHtoD)(device, host, BYTES); // BLAME old-copy
    SCENARIO("old-question")
        BY_NAME(cuMemGetAddressRange)(&(CUdeviceptr){0}, NULL, device); // BLAME old-question
    SCENARIO("old-context") {
        CUresult (*create)(CUcontext *, unsigned, CUdevice) =
            dlsym(RTLD_DEFAULT, fixed ? "cuCtxCreate_v2" : "cuCtxCreate");
        create(&context, 0, 0); // BLAME old-context
    }
    SCENARIO("old-with-no-context") {
        if (!fixed)
            MUST(cuCtxPopCurrent(&context));
        BY_NAME(cuMemFree)(device); // BLAME old-with-no-context
    }
}

static void scenarios(void) {
    before_start();
    if (found)
        return;
    start();
    copies();
    frees();
    crashes();
    contexts();
    plain_names();
    if (!found)
        failures();
}
