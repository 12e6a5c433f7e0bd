/* Correct programs that meet the host's limits, its loader and its environment:  PROGRAM NAME */
#define _GNU_SOURCE
#include "scenario.h"

#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

static const char ptx[] = ".version 8.0 .target sm_75 .address_size 64\n"
                          ".entry _Z7mangledv() { ret; }\n";

/* The plug-in posts this from its constructor, while its thread holds the loader's lock. */
sem_t constructing;

static void start(void) {
    CUcontext context;
    MUST(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
}

static void launch(void) {
    CUmodule module;
    CUfunction kernel;
    MUST(cuModuleLoadData(&module, ptx) || cuModuleGetFunction(&kernel, module, "_Z7mangledv"));
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) || cuCtxSynchronize());
}

#ifdef PLUG_IN

__attribute__((constructor)) static void construct(void) {
    sem_post(dlsym(RTLD_DEFAULT, "constructing"));
    usleep(200000);
    start();
    launch();
}

static void scenarios(void) {
}

#else

static void *load(void *unused) {
    return dlopen(getenv("PLUG_IN"), RTLD_NOW);
}

static void launch_beside_a_constructor(void) {
    pthread_t thread;
    void *library;
    MUST(sem_init(&constructing, 0, 0) || pthread_create(&thread, NULL, load, NULL));
    MUST(sem_wait(&constructing));
    start();
    launch();
    MUST(pthread_join(thread, &library) || !library);
}

static void scenarios(void) {
    CUdeviceptr address;
    SCENARIO("first-call-beside-constructor") {
        launch_beside_a_constructor();
    }
    SCENARIO("first-launch-beside-constructor") {
        start();
        launch_beside_a_constructor();
    }
    SCENARIO("many-allocations") {
        start();
        for (int i = 0; i < 10000; i++) {
            MUST(cuMemAlloc(&address, 64) || cuMemAllocManaged(&address, 64, 1));
            *(int *)address = i;
        }
        launch();
    }
    SCENARIO("large-allocation") {
        start();
        MUST(cuMemAlloc(&address, (size_t)8 << 30)); /* BLAME large */
    }
    SCENARIO("no-mappings") {
        start();
        MUST(cuMemAllocManaged(&address, 64, 1));
        char *spare = mmap(NULL, 1 << 20, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        while (mmap(NULL, 1, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
            continue;
        CUresult result = cuMemAllocManaged(&address, 64, 1); /* BLAME mappings */
        munmap(spare, 1 << 20);
        MUST(result);
    }
    SCENARIO("no-descriptors") {
        CUipcMemHandle handle;
        start();
        MUST(cuMemAlloc(&address, 64));
        while (open("/dev/null", O_RDONLY) >= 0)
            continue;
        MUST(cuIpcGetMemHandle(&handle, address)); /* BLAME descriptors */
    }
    SCENARIO("devices") {
        int count;
        char bus[16];
        CUdevice found;
        MUST(cuInit(0) || cuDeviceGetCount(&count)); /* BLAME devices */
        for (CUdevice device = 0; device < count; device++) {
            MUST(cuDeviceGetPCIBusId(bus, sizeof bus, device) ||
                 cuDeviceGetByPCIBusId(&found, bus) || found != device);
            printf("%.2s ", bus + 5);
        }
    }
    SCENARIO("fallback") {
        puts(cuInit(0) ? "on the host" : "on the card");
    }
}

#endif
