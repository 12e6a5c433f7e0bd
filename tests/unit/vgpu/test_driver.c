/* What the recording of one real card cannot show: memory's cost and layout, several devices and
 * processes, many threads, and wild input. */
#include "card.h"

#include "base/heap.h"
#include "host/peek.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define GIB ((size_t)1 << 30)

static void configure(void) {
    vgpu_configure(&(struct vgpu_options){.device_count = 2, .threads = 1});
}

static int begin(void **state) {
    (void)state;
    card_use(0);
    return 0;
}

static int reset(void **state) {
    (void)state;
    OK(cuDevicePrimaryCtxReset, 0);
    OK(cuDevicePrimaryCtxReset, 1);
    return 0;
}

static size_t resident_bytes(void) {
    size_t pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    assert_int_equal(fscanf(file, "%*u %zu", &pages), 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

static size_t free_bytes(void) {
    size_t available;
    OK(cuMemGetInfo, &available, NULL);
    return available;
}

static void memory_is_committed_when_touched(void **state) {
    (void)state;
    CUdeviceptr huge;
    size_t before = resident_bytes(), available = free_bytes();
    OK(cuMemAlloc, &huge, 100 * GIB);
    assert_int_equal(free_bytes(), available - 100 * GIB);
    OK(cuMemsetD8, huge + 99 * GIB, 7, 4);
    OK(cuMemsetD8, huge + 99 * GIB + 1, 0, GIB - 1);
    assert_int_equal(card_read(huge + 99 * GIB), 7);
    assert_in_range(resident_bytes(), 0, before + GIB / 2);
    assert_int_equal(CU(cuMemAlloc)(&(CUdeviceptr){0}, 100 * GIB), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemFree, huge);
    assert_int_equal(free_bytes(), available);
}

static void only_host_memory_can_be_read_in_place(void **state) {
    (void)state;
    int value;
    CUdeviceptr managed, device = card_int(5);
    assert_false(peek(&value, (void *)device, sizeof value));
    assert_true(vgpu_read_memory(&value, device, sizeof value));
    assert_int_equal(value, 5);
    OK(cuMemAllocManaged, &managed, 4, CU_MEM_ATTACH_GLOBAL);
    assert_true(peek(&value, (void *)managed, sizeof value));
    OK(cuMemFree, managed);
    assert_false(peek(&value, (void *)managed, sizeof value));
}

static void allocations_lie_apart_at_fresh_addresses(void **state) {
    (void)state;
    enum { COUNT = 100000 };
    CUdeviceptr previous = 0, address;
    size_t available = free_bytes();
    for (int i = 0; i < COUNT; i++, previous = address) {
        address = card_int(i);
        assert_true(address >= previous + 2 * FAULT_NEAR_BYTES);
        if (i % 2)
            OK(cuMemFree, address);
    }
    assert_int_equal(available - free_bytes(), COUNT / 2 * 512);
}

static void addresses_come_round_past_living_ones(void **state) {
    (void)state;
    CUdeviceptr kept = card_int(9), previous = 0, address;
    int rounds = 0;
    for (int i = 0; i < 200; i++, previous = address) {
        OK(cuMemAlloc, &address, 100 * GIB);
        assert_true(kept < address || kept >= address + 100 * GIB);
        rounds += address < previous;
        OK(cuMemFree, address);
    }
    assert_in_range(rounds, 1, 100);
    assert_int_equal(card_read(kept), 9);
}

static void peers_copy_freely_and_kernels_need_access(void **state) {
    (void)state;
    CUcontext first = card_use(0);
    CUdeviceptr near = card_int(1);
    size_t available = free_bytes();
    CUcontext second = card_use(1);
    CUdeviceptr far = card_int(0);
    int ordinal;
    OK(cuPointerGetAttribute, &ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, far);
    assert_int_equal(ordinal, 1);
    assert_int_equal(free_bytes(), available);
    OK(cuMemcpyPeer, far, second, near, first, sizeof(int));
    assert_int_equal(card_read(far), 1);

    CUfunction increment = card_increment();
    OK(cuCtxEnablePeerAccess, first, 0);
    assert_int_equal(CU(cuCtxEnablePeerAccess)(first, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    assert_int_equal(card_launch(increment, near, NULL), CUDA_SUCCESS);
    assert_int_equal(card_read(near), 2);
    assert_int_equal(card_run_checked(increment, near).trespassed_device, -1);
    OK(cuCtxDisablePeerAccess, first);
    assert_int_equal(card_run_checked(increment, near).trespassed_device, 0);
    assert_int_equal(CU(cuCtxSynchronize)(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void each_device_has_its_own_pool(void **state) {
    (void)state;
    CUmemoryPool pool, of_pointer;
    CUdeviceptr address;
    CUmemLocation second = {CU_MEM_LOCATION_TYPE_DEVICE, 1};
    card_use(1);
    OK(cuMemGetDefaultMemPool, &pool, &second, CU_MEM_ALLOCATION_TYPE_PINNED);
    OK(cuMemAllocAsync, &address, sizeof(int), NULL);
    OK(cuMemsetD32, address, 1, 1);
    OK(cuPointerGetAttribute, &of_pointer, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address);
    assert_ptr_equal(of_pointer, pool);
    card_use(0);
    assert_int_equal(CU(cuDeviceSetMemPool)(0, pool), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemPoolSetAccess, pool,
       &(CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
    assert_int_equal(card_launch(card_increment(), address, NULL), CUDA_SUCCESS);
    assert_int_equal(card_read(address), 2);
    OK(cuMemFreeAsync, address, NULL);
}

static void skip_turn(void *unused) {
    (void)unused;
}

/* Returns null if each step gave the right value. */
static void *work_alongside(void *increment) {
    CUstream stream;
    CUdeviceptr address;
    CUcontext context;
    int failures = CU(cuDevicePrimaryCtxRetain)(&context, 0);
    failures |= CU(cuCtxSetCurrent)(context);
    failures |= CU(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING);
    for (int i = 0, value = 0; i < 50; i++) {
        failures |= CU(cuMemAlloc)(&address, sizeof i);
        failures |= CU(cuMemsetD32Async)(address, i, 1, stream);
        if (i % 10 == 0)
            failures |= CU(cuLaunchHostFunc)(stream, skip_turn, NULL);
        failures |= card_launch(increment, address, stream);
        failures |= CU(cuMemcpyDtoHAsync)(&value, address, sizeof value, stream);
        failures |= CU(cuStreamSynchronize)(stream);
        failures |= CU(cuMemFree)(address) || value != i + 1;
    }
    return (void *)(intptr_t)failures;
}

static void threads_work_at_once(void **state) {
    (void)state;
    pthread_t threads[32];
    CUfunction increment = card_increment();
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, work_alongside, increment);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *failures;
        pthread_join(threads[i], &failures);
        assert_null(failures);
    }
}

static void a_graph_outlives_its_source_but_not_its_module(void **state) {
    (void)state;
    CUgraph graph;
    CUgraphExec executable;
    CUmodule module;
    CUfunction increment = card_increment();
    CUdeviceptr address = card_int(0);
    OK(cuStreamBeginCapture, CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_int_equal(card_launch(increment, address, CU_STREAM_PER_THREAD), CUDA_SUCCESS);
    OK(cuStreamEndCapture, CU_STREAM_PER_THREAD, &graph);
    OK(cuGraphInstantiate, &executable, graph, 0);
    OK(cuGraphDestroy, graph);
    OK(cuGraphLaunch, executable, NULL);
    OK(cuGraphLaunch, executable, NULL);
    assert_int_equal(card_read(address), 2);
    OK(cuFuncGetModule, &module, increment);
    OK(cuModuleUnload, module);
    OK(cuGraphLaunch, executable, NULL);
    assert_int_not_equal(CU(cuCtxSynchronize)(), CUDA_SUCCESS);
    OK(cuGraphExecDestroy, executable);
}

static void post(void *semaphore) {
    sem_post(semaphore);
}

static void a_user_object_goes_with_its_last_graph(void **state) {
    (void)state;
    sem_t destroyed;
    CUgraph graph;
    CUgraphExec executable;
    CUuserObject object;
    sem_init(&destroyed, 0, 0);
    OK(cuUserObjectCreate, &object, &destroyed, post, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    OK(cuGraphCreate, &graph, 0);
    OK(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    OK(cuGraphInstantiate, &executable, graph, 0);
    OK(cuGraphDestroy, graph);
    OK(cuUserObjectRetain, object, 1);
    OK(cuUserObjectRelease, object, 1);
    assert_int_equal(sem_trywait(&destroyed), -1);
    OK(cuGraphExecDestroy, executable);
    assert_int_equal(sem_wait(&destroyed), 0);
    assert_int_equal(CU(cuUserObjectRetain)(object, 1), CUDA_ERROR_INVALID_VALUE);
}

/* The other process of the next test, which gets the handle on its input. */
static int increment_shared_memory(void) {
    CUipcMemHandle handle;
    CUdeviceptr address;
    card_use(0);
    assert_int_equal(fread(&handle, sizeof handle, 1, stdin), 1);
    OK(cuIpcOpenMemHandle, &address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    assert_int_equal(card_launch(card_increment(), address, NULL), CUDA_SUCCESS);
    OK(cuIpcCloseMemHandle, address);
    return reset(NULL);
}

static void another_process_shares_memory(void **state) {
    (void)state;
    CUipcMemHandle handle;
    CUdeviceptr address = card_int(41);
    OK(cuIpcGetMemHandle, &handle, address);
    char command[64];
    snprintf(command, sizeof command, "/proc/%d/exe importer", getpid());
    FILE *importer = popen(command, "w");
    fwrite(&handle, sizeof handle, 1, importer);
    assert_int_equal(pclose(importer), 0);
    assert_int_equal(card_read(address), 42);
}

static void stale_and_wild_handles_are_refused(void **state) {
    (void)state;
    CUstream stream;
    CUevent event;
    OK(cuStreamCreate, &stream, 0);
    OK(cuStreamDestroy, stream);
    OK(cuEventCreate, &event, 0);
    void *handles[] = {stream, event, (void *)0xdeadbeef, (void *)UINTPTR_MAX, &stream};
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        void *handle = handles[i];
        assert_int_equal(CU(cuStreamSynchronize)(handle), CUDA_ERROR_INVALID_HANDLE);
        assert_int_equal(CU(cuModuleUnload)(handle), CUDA_ERROR_INVALID_HANDLE);
        assert_int_equal(CU(cuArrayDestroy)(handle), CUDA_ERROR_INVALID_HANDLE);
        assert_int_equal(card_launch(handle, 0, NULL), CUDA_ERROR_INVALID_HANDLE);
        assert_int_equal(CU(cuCtxPushCurrent)(handle), CUDA_ERROR_INVALID_CONTEXT);
        assert_int_equal(CU(cuGraphLaunch)(handle, NULL), CUDA_ERROR_INVALID_VALUE);
        assert_int_equal(CU(cuMemFree)((CUdeviceptr)handle), CUDA_ERROR_INVALID_VALUE);
    }
}

static void wild_pointers_in_lists_are_refused(void **state) {
    (void)state;
    void *wild = (void *)0xdead000;
    CUlinkState linker;
    CUjit_option options[][2] = {{CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES},
                                 {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_int_equal(CU(cuLinkCreate)(2, options[i], (void *[]){wild, (void *)64}, &linker),
                         CUDA_ERROR_INVALID_VALUE);

    CUdeviceptr managed;
    OK(cuMemAllocManaged, &managed, 4, CU_MEM_ATTACH_GLOBAL);
    assert_int_equal(
        CU(cuMemRangeGetAttribute)(wild, 4, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, managed, 4),
        CUDA_ERROR_INVALID_VALUE);

    CUgraph graph;
    CUgraphNode node;
    OK(cuGraphCreate, &graph, 0);
    CUDA_KERNEL_NODE_PARAMS kernel = {card_increment(), 1, 1, 1, 1, 1, 1, .kernelParams = wild};
    assert_int_equal(CU(cuGraphAddKernelNode)(&node, graph, NULL, 0, &kernel),
                     CUDA_ERROR_INVALID_VALUE);
    kernel.kernelParams = NULL;
    kernel.extra = wild;
    assert_int_equal(CU(cuGraphAddKernelNode)(&node, graph, NULL, 0, &kernel),
                     CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphDestroy, graph);
}

static void linking_a_huge_file_fails_and_leaves_the_lock_free(void **state) {
    (void)state;
    char path[64];
    FILE *file = tmpfile();
    assert_int_equal(ftruncate(fileno(file), 3 * GIB), 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    CUlinkState linker;
    OK(cuLinkCreate, 0, NULL, NULL, &linker);
    assert_int_equal(CU(cuLinkAddFile)(linker, CU_JIT_INPUT_PTX, path, 0, NULL, NULL),
                     CUDA_ERROR_NOT_SUPPORTED);
    struct vgpu_refusal refusal;
    assert_true(vgpu_take_refusal(&refusal));
    assert_string_equal(refusal.name, "an image of this size");
    free(refusal.name);
    free(refusal.detail);
    alarm(60);
    OK(cuLinkDestroy, linker);
    alarm(0);
    fclose(file);
}

static void no_call_crashes_on_zeros(void **state) {
    (void)state;
    static const char *const symbols[] = {
#define VGPU_ENTRY(symbol) #symbol,
#define VGPU_SYNCHRONOUS VGPU_ENTRY
#define VGPU_ALIAS(symbol, same_as)
#include "vgpu/entries.def"
    };
    /* On x86-64 a callee ignores the arguments that it does not declare. */
    typedef CUresult any_call(long, long, long, long, long, long, long, long, long, long, long,
                              long, long, long);
    size_t refusals = 0;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        card_use(0);
        refusals += ((any_call *)vgpu_find_entry(symbols[i]))(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                                              0) != 0;
    }
    assert_in_range(refusals, COUNT_OF(symbols) / 2, COUNT_OF(symbols));
}

int main(int count, char **arguments) {
    (void)arguments;
    configure();
    if (count > 1)
        return increment_shared_memory();
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, reset)
    const struct CMUnitTest tests[] = {
        TEST(memory_is_committed_when_touched),
        TEST(only_host_memory_can_be_read_in_place),
        TEST(allocations_lie_apart_at_fresh_addresses),
        TEST(addresses_come_round_past_living_ones),
        TEST(peers_copy_freely_and_kernels_need_access),
        TEST(each_device_has_its_own_pool),
        TEST(a_graph_outlives_its_source_but_not_its_module),
        TEST(a_user_object_goes_with_its_last_graph),
        TEST(threads_work_at_once),
        TEST(another_process_shares_memory),
        TEST(stale_and_wild_handles_are_refused),
        TEST(wild_pointers_in_lists_are_refused),
        TEST(linking_a_huge_file_fails_and_leaves_the_lock_free),
        TEST(no_call_crashes_on_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
