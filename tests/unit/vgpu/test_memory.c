/* Memory in pieces, memory in great numbers, and memory that a graph owns. */
#include "card.h"

#include "base/heap.h"
#include "host/peek.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define GRANULE ((size_t)2 << 20)

static int begin(void **state) {
    (void)state;
    card_use(0);
    return 0;
}

static int reset(void **state) {
    (void)state;
    OK(cuDevicePrimaryCtxReset, 0);
    return 0;
}

static size_t mapping_count(void) {
    size_t count = 0;
    FILE *file = fopen("/proc/self/maps", "r");
    for (int byte; (byte = getc(file)) != EOF;)
        count += byte == '\n';
    fclose(file);
    return count;
}

static void map_granule(CUdeviceptr address) {
    CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    CUmemGenericAllocationHandle memory;
    OK(cuMemCreate, &memory, GRANULE, &kind, 0);
    OK(cuMemMap, address, GRANULE, 0, memory, 0);
    OK(cuMemSetAccess, address, GRANULE,
       &(CUmemAccessDesc){device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
    OK(cuMemRelease, memory);
}

static void mappings_join_and_part_and_keep_their_bytes(void **state) {
    (void)state;
    CUdeviceptr base;
    CUfunction increment = card_increment();
    OK(cuMemAddressReserve, &base, 3 * GRANULE, 0, 0, 0);
    map_granule(base);
    map_granule(base + 2 * GRANULE);
    OK(cuMemsetD32, base, 41, 1);
    assert_int_equal(CU(cuMemsetD32)(base + 4, 5, GRANULE / 2), CUDA_ERROR_INVALID_VALUE);
    map_granule(base + GRANULE);
    OK(cuMemsetD32, base + 4, 5, GRANULE / 2);
    OK(cuMemUnmap, base + GRANULE, GRANULE);
    assert_int_equal(CU(cuMemsetD32)(base + GRANULE - 4, 5, 2), CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(card_launch(increment, base + 2 * i * GRANULE, NULL), CUDA_SUCCESS);
    assert_int_equal(card_read(base), 42);
    assert_int_equal(card_read(base + 2 * GRANULE), 6);
    map_granule(base + GRANULE);
    assert_int_equal(card_read(base + GRANULE), 0);
    OK(cuMemUnmap, base, 3 * GRANULE);
    OK(cuMemAddressFree, base, 3 * GRANULE);
}

static void granules_take_few_of_the_hosts_mappings(void **state) {
    (void)state;
    enum { COUNT = 4000 };
    CUdeviceptr base;
    size_t before = mapping_count();
    OK(cuMemAddressReserve, &base, COUNT * GRANULE, 0, 0, 0);
    for (size_t i = 0; i < COUNT; i++)
        map_granule(base + i * GRANULE);
    assert_in_range(mapping_count(), 0, before + COUNT / 8);
    OK(cuMemUnmap, base, COUNT * GRANULE);
    OK(cuMemAddressFree, base, COUNT * GRANULE);
}

static void many_managed_allocations_have_pages_to_themselves(void **state) {
    (void)state;
    enum { COUNT = 40000 };
    CUdeviceptr *addresses = HEAP_ARRAY(CUdeviceptr, COUNT);
    size_t before = mapping_count();
    for (int i = 0; i < COUNT; i++) {
        OK(cuMemAllocManaged, &addresses[i], 64, CU_MEM_ATTACH_GLOBAL);
        assert_int_equal(addresses[i] % getpagesize(), 0);
    }
    assert_in_range(mapping_count(), 0, before + COUNT / 2);
    *(int *)addresses[COUNT - 1] = 41;
    assert_int_equal(card_launch(card_increment(), addresses[COUNT - 1], NULL), CUDA_SUCCESS);
    assert_int_equal(card_read(addresses[COUNT - 1]), 42);
    for (int i = 0; i < COUNT; i++)
        OK(cuMemFree, addresses[i]);
    assert_false(peek_readable((void *)addresses[0], 1));
    assert_in_range(mapping_count(), 0, before + 200);
    free(addresses);
}

static void shared_allocations_take_one_descriptor(void **state) {
    (void)state;
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, before.rlim_max});
    for (int i = 0; i < 100; i++) {
        CUdeviceptr address = card_int(i);
        CUipcMemHandle handle;
        OK(cuIpcGetMemHandle, &handle, address);
        assert_int_equal(card_read(address), i);
    }
    setrlimit(RLIMIT_NOFILE, &before);
}

static void wait_for(void *semaphore) {
    sem_wait(semaphore);
}

static void pause_briefly(void *unused) {
    (void)unused;
    usleep(300000);
}

static void a_graphs_memory_exists_from_its_allocation_to_its_free(void **state) {
    (void)state;
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    CUdeviceptr address, copy = card_int(0);
    sem_t gate;
    sem_init(&gate, 0, 0);
    OK(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    OK(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    OK(cuMemAllocAsync, &address, sizeof(int), stream);
    OK(cuMemsetD32Async, address, 7, 1, stream);
    OK(cuStreamEndCapture, stream, &graph);
    OK(cuGraphInstantiate, &executable, graph, 0);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(CU(cuMemcpyDtoD)(copy, address, sizeof(int)), CUDA_ERROR_INVALID_VALUE);
        assert_int_equal(CU(cuMemFreeAsync)(address, stream), CUDA_ERROR_INVALID_VALUE);
        /* The copy and the free are queued before the graph has run. */
        OK(cuLaunchHostFunc, stream, wait_for, &gate);
        OK(cuGraphLaunch, executable, stream);
        OK(cuMemcpyDtoDAsync, copy, address, sizeof(int), stream);
        OK(cuMemFreeAsync, address, stream);
        sem_post(&gate);
        OK(cuStreamSynchronize, stream);
        assert_int_equal(card_read(copy), 7);
    }
    OK(cuGraphExecDestroy, executable);
    OK(cuGraphDestroy, graph);
}

static void a_fill_waits_if_its_memory_asks_for_that(void **state) {
    (void)state;
    CUdeviceptr address = card_int(0);
    OK(cuPointerSetAttribute, &(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address);
    OK(cuLaunchHostFunc, NULL, pause_briefly, NULL);
    OK(cuMemsetD32, address, 7, 1);
    OK(cuStreamQuery, NULL);
}

int main(void) {
    vgpu_configure(&(struct vgpu_options){.threads = 1});
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, reset)
    const struct CMUnitTest tests[] = {
        TEST(mappings_join_and_part_and_keep_their_bytes),
        TEST(granules_take_few_of_the_hosts_mappings),
        TEST(many_managed_allocations_have_pages_to_themselves),
        TEST(shared_allocations_take_one_descriptor),
        TEST(a_graphs_memory_exists_from_its_allocation_to_its_free),
        TEST(a_fill_waits_if_its_memory_asks_for_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
