/* Allocations of every kind, and questions about them. */
#include "driver.h"

static int number;
static unsigned flags;
static size_t size, pitch;
static CUdeviceptr address, base;
static void *pointer;
static _Alignas(4096) char host[8192];
static const CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
static const CUmemLocation cpu = {CU_MEM_LOCATION_TYPE_HOST, 0};
static const CUmemLocation absent = {CU_MEM_LOCATION_TYPE_DEVICE, 5};

GROUP(device_memory) {
    start();
    CALL(cuMemGetInfo(&size, &pitch));
    CALL(cuMemGetInfo(NULL, NULL));
    CALL(cuMemAlloc(&address, 0));
    CALL(cuMemAlloc(NULL, 16));
    CALL(cuMemAlloc(&address, pitch + MIB));
    CALL(cuMemAlloc(&address, SIZE_MAX));
    CALL(cuMemAlloc(&address, 100));
    SHOW(address % 256);
    CALL(cuMemGetAddressRange(&base, &size, address + 99));
    SHOW(size);
    CALL(cuMemGetAddressRange(&base, &size, address + 100));
    CALL(cuMemGetAddressRange(&base, &size, (CUdeviceptr)host));
    CALL(cuMemFree(address + 4));
    CALL(cuMemFree((CUdeviceptr)host));
    CALL(cuMemFreeHost((void *)address));
    CALL(cuMemFree(address));
    CALL(cuMemFree(address));
    CALL(cuMemAllocPitch(&address, &pitch, 100, 7, 4));
    SHOW(pitch);
    CALL(cuMemAllocPitch(&address, &pitch, 513, 7, 16));
    SHOW(pitch);
    CALL(cuMemGetAddressRange(&base, &size, address));
    SHOW(size);
    CALL(cuMemAllocPitch(&address, &pitch, 100, 7, 3));
    CALL(cuMemAllocPitch(&address, &pitch, 0, 7, 4));
    CALL(cuMemAllocPitch(&address, &pitch, MIB, MIB, 4));
}

GROUP(host_memory) {
    start();
    CALL(cuMemAllocHost(&pointer, 0));
    SHOW(pointer == NULL);
    CALL(cuMemAllocHost(NULL, 16));
    CALL(cuMemHostAlloc(&pointer, 16, 0xff));
    CALL(cuMemHostAlloc(&pointer, 100, CU_MEMHOSTALLOC_PORTABLE));
    CALL(cuMemHostGetFlags(&flags, pointer));
    SHOW(flags);
    CALL(cuMemHostGetFlags(&flags, host));
    CALL(cuMemHostGetDevicePointer(&address, (char *)pointer + 8, 0));
    SHOW(address - (CUdeviceptr)pointer);
    CALL(cuMemHostGetDevicePointer(&address, pointer, 1));
    CALL(cuMemHostGetDevicePointer(&address, host, 0));
    CALL(cuMemHostGetDevicePointer(&address, (void *)zeros(8), 0));
    CALL(cuMemHostRegister(pointer, 100, 0));
    CALL(cuMemHostUnregister(pointer));
    CALL(cuMemFreeHost((char *)pointer + 4));
    CALL(cuMemFreeHost(pointer));
    CALL(cuMemFreeHost(pointer));
    CALL(cuMemFreeHost(NULL));
    CALL(cuMemFreeHost(host));
    CALL(cuMemAllocHost(&pointer, 16));
    CALL(cuMemFree((CUdeviceptr)pointer));
    CALL(cuMemHostRegister(NULL, 16, 0));
    CALL(cuMemHostRegister(host, 0, 0));
    CALL(cuMemHostRegister(host, 16, 0xff00));
    CALL(cuMemHostRegister((void *)zeros(64), 16, 0));
    CALL(cuMemHostRegister(host + 16, 100, 0));
    CALL(cuMemHostRegister(host + 16, 100, 0));
    CALL(cuMemHostRegister(host + 100, 100, 0));
    CALL(cuMemHostRegister(host + 1024, 100, 0));
    CALL(cuMemHostGetFlags(&flags, host + 16));
    SHOW(flags);
    CALL(cuMemcpyHtoD(zeros(256), host + 16, 200));
    CALL(cuMemcpyHtoD(zeros(256), host, 200));
    CALL(cuMemFreeHost(host + 16));
    CALL(cuMemHostUnregister(host + 20));
    CALL(cuMemHostUnregister(host + 16));
    CALL(cuMemHostUnregister(host + 16));
    CALL(cuMemHostUnregister(host + 4096));
    CALL(cuMemHostUnregister(NULL));
}

GROUP(managed_memory) {
    int devices[2];
    start();
    CALL(cuMemAllocManaged(&address, 0, CU_MEM_ATTACH_GLOBAL));
    CALL(cuMemAllocManaged(&address, 16, 0));
    CALL(cuMemAllocManaged(&address, 16, CU_MEM_ATTACH_SINGLE));
    CALL(cuMemAllocManaged(&address, 4096, CU_MEM_ATTACH_GLOBAL));
    *(int *)address = 4;
    CALL(launch(kernel("add"), 1, NULL, address, 3));
    CALL(cuCtxSynchronize());
    SHOW(*(int *)address);
    CALL(cuMemAdvise(address, 4096, CU_MEM_ADVISE_SET_READ_MOSTLY, gpu));
    CALL(cuMemAdvise(address, 4096, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, cpu));
    CALL(cuMemAdvise(address, 4096, CU_MEM_ADVISE_SET_ACCESSED_BY, gpu));
    CALL(cuMemAdvise(address, 4096, CU_MEM_ADVISE_SET_ACCESSED_BY, absent));
    CALL(cuMemAdvise(address, 4096, 99, gpu));
    CALL(cuMemAdvise(zeros(16), 16, CU_MEM_ADVISE_SET_READ_MOSTLY, gpu));
    CALL(cuMemPrefetchAsync(address, 4096, gpu, 0, NULL));
    CALL(cuMemPrefetchAsync(address, 4096, absent, 0, NULL));
    CALL(cuMemPrefetchAsync(address, 64 * MIB, gpu, 0, NULL));
    CALL(cuMemPrefetchAsync(zeros(16), 16, gpu, 0, NULL));
    for (int attribute = 1; attribute <= 5; attribute++) {
        CALL(cuMemRangeGetAttribute(&number, 4, attribute, address, 4096));
        SHOW(number);
    }
    CALL(cuMemRangeGetAttribute(devices, 8, CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, address, 4096));
    SHOW(devices[1]);
    CALL(cuMemRangeGetAttribute(devices, 8, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, address, 4096));
    CALL(cuStreamAttachMemAsync(NULL, address, 0, CU_MEM_ATTACH_GLOBAL));
    CALL(cuStreamAttachMemAsync(NULL, address, 0, CU_MEM_ATTACH_SINGLE));
    CALL(cuStreamAttachMemAsync(NULL, zeros(16), 0, CU_MEM_ATTACH_GLOBAL));
    CALL(cuMemHostGetDevicePointer(&base, (void *)address, 0));
    CALL(cuMemFreeHost((void *)address));
    CALL(cuMemFreeAsync(address, NULL));
    CALL(cuMemFree(address));
}

/* Prints each answer's width, and its value unless that differs from run to run. */
static void describe_pointer(const char *kind, CUdeviceptr at) {
    static const CUpointer_attribute attributes[] = {1, 2, 3, 4, 6, 8, 9, 10, 11, 12, 13, 16, 17};
    const uint64_t untouched = 0x5555555555555555;
    conformance_print_text("pointer", kind);
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
        CUpointer_attribute attribute = attributes[i];
        uint64_t answer = untouched;
        void *answers = &answer;
        SHOW(attribute);
        CALL(cuPointerGetAttribute(&answer, attribute, at));
        answer = untouched;
        CALL(cuPointerGetAttributes(1, &attribute, &answers, at));
        bool is_address = answer >> 32 && answer >> 32 != untouched >> 32;
        VALUE("answer", is_address ? (answer == at ? -1 : -2) : (long long)answer);
    }
}

GROUP(pointer_attributes) {
    start();
    describe_pointer("device", zeros(100) + 8);
    cuMemAllocHost(&pointer, 100);
    describe_pointer("pinned", (CUdeviceptr)pointer + 8);
    cuMemAllocManaged(&address, 100, CU_MEM_ATTACH_GLOBAL);
    describe_pointer("managed", address + 8);
    cuMemAllocAsync(&address, 100, NULL);
    describe_pointer("pooled", address + 8);
    describe_pointer("pageable", (CUdeviceptr)host);
    describe_pointer("null", 0);
    CALL(cuPointerGetAttribute(&size, 99, zeros(8)));
    CALL(cuPointerGetAttribute(NULL, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, zeros(8)));
    CALL(cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, zeros(8)));
    CALL(cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_CONTEXT, zeros(8)));
}

GROUP(pools) {
    CUmemoryPool pool, standard;
    CUmemAccess_flags access;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = gpu};
    start();
    CALL(cuDeviceGetDefaultMemPool(&standard, 5));
    CALL(cuDeviceGetDefaultMemPool(&standard, 0));
    CALL(cuMemPoolDestroy(standard));
    CALL(cuMemPoolDestroy(NULL));
    CALL(cuMemAllocAsync(&address, 0, NULL));
    CALL(cuMemAllocAsync(NULL, 8, NULL));
    CALL(cuMemAllocAsync(&address, MIB * MIB, NULL));
    CALL(cuMemAllocAsync(&address, 1000, NULL));
    for (int attribute = 1; attribute <= CU_MEMPOOL_ATTR_USED_MEM_HIGH; attribute++) {
        size = 0;
        CALL(cuMemPoolGetAttribute(standard, attribute, &size));
        SHOW(size);
    }
    CALL(cuMemFreeAsync(address + 4, NULL));
    CALL(cuMemFreeAsync(address, NULL));
    CALL(cuCtxSynchronize());
    CALL(cuMemFreeAsync(address, NULL));
    CALL(cuMemFreeAsync(0, NULL));
    CALL(cuMemFreeAsync(zeros(8), NULL));
    CALL(cuMemPoolCreate(&pool, &(CUmemPoolProps){0}));
    CALL(cuMemPoolCreate(&pool, &properties));
    CALL(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX}));
    CALL(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &(uint64_t){0}));
    CALL(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(uint64_t){1}));
    CALL(cuMemPoolGetAccess(&access, pool, &properties.location));
    SHOW(access);
    CALL(cuMemPoolSetAccess(pool, &(CUmemAccessDesc){gpu, 3}, 1));
    CALL(cuMemAllocFromPoolAsync(&address, 64, pool, NULL));
    CALL(cuMemFree(address));
    CALL(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &size));
    SHOW(size);
    CALL(cuMemPoolTrimTo(pool, 0));
    CALL(cuDeviceSetMemPool(0, pool));
    CALL(cuMemPoolDestroy(pool));
    CALL(cuDeviceGetMemPool(&pool, 0));
    SHOW(pool == standard);
}

GROUP(virtual_memory) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = gpu};
    CUmemAccessDesc access = {gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle first, second, again;
    unsigned long long granted;
    start();
    CALL(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    SHOW(size);
    CALL(cuMemAddressReserve(&base, 100, 0, 0, 0));
    CALL(cuMemAddressReserve(&base, size, 3, 0, 0));
    CALL(cuMemAddressReserve(&base, 4 * size, 0, 0, 0));
    CALL(cuMemCreate(&first, 100, &properties, 0));
    CALL(cuMemCreate(&first, MIB * MIB, &properties, 0));
    CALL(cuMemCreate(&first, size, &properties, 0));
    CALL(cuMemCreate(&second, size, &properties, 0));
    CALL(cuMemMap(base + 1, size, 0, first, 0));
    CALL(cuMemMap(base, 2 * size, 0, first, 0));
    CALL(cuMemMap(base, size, 0, first, 0));
    CALL(cuMemMap(base, size, 0, second, 0));
    CALL(cuMemMap(base + size, size, 0, second, 0));
    CALL(cuMemMap(base + 2 * size, size, 0, first, 0));
    CALL(cuMemsetD8(base, 0, 4));
    CALL(cuMemSetAccess(base, 4 * size, &access, 1));
    CALL(cuMemSetAccess(base, 3 * size, &access, 1));
    CALL(cuMemGetAccess(&granted, &gpu, base));
    SHOW(granted);
    CALL(cuMemsetD32(base, 5, size / 2));
    CALL(launch(kernel("add"), 2, NULL, base + size - 4, 2));
    SHOW(int_at(base + size));
    SHOW(int_at(base + 3 * size - 4));
    CALL(cuMemRetainAllocationHandle(&again, (void *)base));
    SHOW(again == first);
    CALL(cuMemGetAllocationPropertiesFromHandle(&properties, again));
    CALL(cuMemRelease(again));
    CALL(cuMemRelease(first));
    CALL(cuMemRelease(second));
    CALL(cuMemFree(base));
    CALL(cuMemAddressFree(base, 4 * size));
    CALL(cuMemUnmap(base, 100));
    CALL(cuMemUnmap(base, size));
    SHOW(int_at(base + 2 * size));
    CALL(cuMemUnmap(base + size, 2 * size));
    CALL(cuMemAddressFree(base, size));
    CALL(cuMemAddressFree(base, 4 * size));
}

GROUP(registered_pieces) {
    enum { PIECE = 8192 };
    char *buffer = aligned_alloc(4096, 2 * PIECE);
    start();
    memset(buffer, 0, 2 * PIECE);
    CALL(cuMemHostRegister(buffer, PIECE, CU_MEMHOSTREGISTER_DEVICEMAP));
    CALL(cuMemHostRegister(buffer + PIECE, PIECE, CU_MEMHOSTREGISTER_DEVICEMAP));
    CALL(cuMemHostGetDevicePointer(&address, buffer, 0));
    CALL(launch(kernel("add"), 2, NULL, address + PIECE - 4, 3));
    SHOW(int_at(address + PIECE));
    CALL(cuMemcpyHtoD(zeros(2 * PIECE), buffer, 2 * PIECE));
    CALL(cuMemcpyDtoH(buffer, zeros(2 * PIECE), 2 * PIECE));
    CALL(cuMemsetD8(address, 1, 2 * PIECE));
    CALL(cuMemHostUnregister(buffer));
    CALL(launch(kernel("add"), 1, NULL, address + PIECE, 0));
    CALL(cuCtxSynchronize());
}

GROUP(handle_types) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = gpu};
    CUmemPoolProps of_pool = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = gpu};
    CUmemGenericAllocationHandle handle;
    CUmemoryPool pool;
    start();
    for (unsigned type = 16; type; type /= 2) {
        SHOW(of_pool.handleTypes = properties.requestedHandleTypes = type);
        CALL(cuMemPoolCreate(&pool, &of_pool));
        CALL(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    }
    cuMemAddressReserve(&base, 2 * MIB, 0, 0, 0);
    cuMemMap(base, 2 * MIB, 0, handle, 0);
    cuMemSetAccess(base, 2 * MIB, &(CUmemAccessDesc){gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
    CALL(cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, base));
}

GROUP(graph_memory_after_its_free) {
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    start();
    cuStreamCreate(&stream, 0);
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CALL(cuMemAllocAsync(&address, 64, stream));
    CALL(cuMemsetD8Async(address, 0, 64, stream));
    CALL(cuMemFreeAsync(address, stream));
    cuStreamEndCapture(stream, &graph);
    cuGraphInstantiate(&executable, graph, 0);
    for (int round = 0; round < 2; round++) {
        CALL(cuGraphLaunch(executable, stream));
        CALL(cuStreamSynchronize(stream));
        CALL(cuMemcpyDtoH(host, address, 64));
        CALL(cuMemsetD8(address, 0, 64));
        CALL(cuMemFree(address));
    }
}

GROUP(sharing) {
    CUipcMemHandle memory;
    CUipcEventHandle shared;
    CUevent event;
    start();
    CALL(cuIpcGetMemHandle(&memory, (CUdeviceptr)host));
    CALL(cuIpcGetMemHandle(&memory, zeros(64)));
    CALL(cuIpcOpenMemHandle(&address, memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CALL(cuIpcOpenMemHandle(&address, (CUipcMemHandle){0}, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CALL(cuIpcCloseMemHandle(zeros(64)));
    cuEventCreate(&event, 0);
    CALL(cuIpcGetEventHandle(&shared, event));
    cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
    CALL(cuIpcGetEventHandle(&shared, event));
    CALL(cuIpcOpenEventHandle(&event, shared));
}
