/* Stream-ordered allocation. A pool only keeps accounts: each block is an allocation of its own,
 * at a fresh address, so that overruns and late uses are caught. */
#include "vgpu/memory/memory.h"

#include "vgpu/graph/graph.h"

#define POOL_UNIT ((uint64_t)32 << 20) /* What a card's pool grows by. */

struct pool {
    struct vgpu_object object;
    CUmemPoolProps properties;
    struct device *device;
    struct vgpu_access access;
    bool destroyed; /* It goes with its last block. */
    uint64_t values[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

#define USED(pool) ((pool)->values[CU_MEMPOOL_ATTR_USED_MEM_CURRENT])
#define RESERVED(pool) ((pool)->values[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT])

static const struct object_type pool_type;

CUresult vgpu_location_device(const CUmemLocation *location, struct device **device) {
    REQUIRE(location && location->type == CU_MEM_LOCATION_TYPE_DEVICE);
    return vgpu_device(location->id, device);
}

CUresult vgpu_access_set(struct vgpu_access *access, const CUmemAccessDesc *changes, size_t count) {
    REQUIRE(changes && count);
    for (size_t i = 0; i < count; i++) {
        struct device *device;
        REQUIRE(vgpu_location_device(&changes[i].location, &device) == CUDA_SUCCESS);
        CUmemAccess_flags flags = changes[i].flags;
        REQUIRE(flags == CU_MEM_ACCESS_FLAGS_PROT_NONE || flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
                flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        access->flags[device->ordinal] = flags;
    }
    return CUDA_SUCCESS;
}

static CUresult find_pool(CUmemoryPool handle, struct pool **pool) {
    *pool = vgpu_object_find(&pool_type, handle);
    REQUIRE(*pool && !(*pool)->destroyed);
    return CUDA_SUCCESS;
}

CUmemoryPool vgpu_pool_handle(const struct pool *pool) {
    return pool ? HANDLE_OF(pool) : NULL;
}

bool vgpu_pool_is_open_to(const struct pool *pool, const struct device *device) {
    return pool->access.flags[device->ordinal];
}

static CUmemoryPool create_pool(struct device *device, const CUmemPoolProps *properties) {
    struct pool *pool = vgpu_object_create(&pool_type, sizeof *pool, NULL);
    pool->properties = *properties;
    pool->device = device;
    pool->access.flags[device->ordinal] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    for (int reuse = 1; reuse < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; reuse++)
        pool->values[reuse] = true;
    return HANDLE_OF(pool);
}

static CUmemoryPool default_pool(struct device *device) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device->ordinal}};
    if (!device->default_pool)
        device->default_pool = create_pool(device, &properties);
    return device->default_pool;
}

static CUmemoryPool current_pool(struct device *device) {
    return device->current_pool ? device->current_pool : default_pool(device);
}

static void trim(struct pool *pool, uint64_t keep) {
    uint64_t least = max_u64(USED(pool), min_u64(keep, RESERVED(pool)));
    RESERVED(pool) = round_up(least, POOL_UNIT);
}

void vgpu_pool_forget(struct vgpu_allocation *allocation) {
    struct pool *pool = allocation->pool;
    USED(pool) -= allocation->size;
    trim(pool, pool->values[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD]);
    if (pool->destroyed && !USED(pool))
        vgpu_object_destroy(&pool->object);
}

static CUresult allocate(struct pool *pool, uint64_t size, struct vgpu_allocation **allocation) {
    uint64_t limit = pool->properties.maxSize;
    REQUIRE_OR(CUDA_ERROR_OUT_OF_MEMORY,
               !limit ||
                   (size <= UINT64_MAX / 2 && USED(pool) + size <= round_up(limit, POOL_UNIT)));
    struct allocation_request request = {.device = pool->device, .size = size};
    if (pool->properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED)
        request.kind = ALLOCATION_MANAGED;
    else if (pool->properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        request.kind = ALLOCATION_PINNED;
    TRY(vgpu_allocate(&request, allocation));
    (*allocation)->pool = pool;
    USED(pool) += size;
    trim(pool, UINT64_MAX);
    uint64_t *values = pool->values;
    values[CU_MEMPOOL_ATTR_USED_MEM_HIGH] =
        max_u64(values[CU_MEMPOOL_ATTR_USED_MEM_HIGH], USED(pool));
    values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] =
        max_u64(values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH], RESERVED(pool));
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool handle,
                                      CUstream stream_handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    struct pool *pool;
    TRY(vgpu_stream(stream_handle, &stream));
    TRY(find_pool(handle, &pool));
    REQUIRE(address);
    *address = 0;
    if (size == 0)
        return CUDA_SUCCESS;
    if (stream->capture)
        return vgpu_capture_allocate(stream, pool->device, size, address);
    struct vgpu_allocation *allocation;
    TRY(allocate(pool, size, &allocation));
    *address = allocation->node.start;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    return vgpu_cuMemAllocFromPoolAsync(address, size, current_pool(stream->queue.context->device),
                                        handle);
}

CUresult vgpu_cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    if (!address)
        return CUDA_SUCCESS;
    const struct vgpu_allocation *allocation = vgpu_allocation_starting(address);
    REQUIRE(allocation && !allocation->variable);
    REQUIRE_OR(CUDA_ERROR_NOT_SUPPORTED, allocation->kind == ALLOCATION_DEVICE || allocation->pool);
    REQUIRE(!stream->capture || allocation->from_graph);
    TRY(vgpu_check_awake(stream, address));
    return vgpu_submit(stream, &(struct operation){OPERATION_FREE, .memory.address = address});
}

CUresult vgpu_cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties) {
    ENTER(NEEDS_INIT);
    REQUIRE(handle && properties);
    REQUIRE(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED ||
            properties->allocType == CU_MEM_ALLOCATION_TYPE_MANAGED);
    struct device *device = &vgpu.devices[0];
    if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        REQUIRE(vgpu_location_device(&properties->location, &device) == CUDA_SUCCESS);
    else if (properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED)
        REQUIRE(properties->location.type == CU_MEM_LOCATION_TYPE_HOST ||
                properties->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA);
    REQUIRE(properties->handleTypes < 2 * CU_MEM_HANDLE_TYPE_FABRIC);
    TRY(vgpu_check_handle_types(properties->handleTypes));
    *handle = create_pool(device, properties);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemPoolDestroy(CUmemoryPool handle) {
    ENTER(NEEDS_INIT);
    struct pool *pool;
    TRY(find_pool(handle, &pool));
    REQUIRE(handle != pool->device->default_pool);
    if (pool->device->current_pool == handle)
        pool->device->current_pool = NULL;
    pool->destroyed = true;
    if (!USED(pool))
        vgpu_object_destroy(&pool->object);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemPoolTrimTo(CUmemoryPool handle, size_t keep) {
    ENTER(NEEDS_INIT);
    struct pool *pool;
    TRY(find_pool(handle, &pool));
    trim(pool, keep);
    return CUDA_SUCCESS;
}

static CUresult find_attribute(CUmemoryPool handle, CUmemPool_attribute attribute,
                               const void *value, struct pool **pool, size_t *size) {
    TRY(find_pool(handle, pool));
    REQUIRE(value && attribute > 0 && attribute < COUNT_OF((*pool)->values));
    *size = attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? sizeof(int) : sizeof(uint64_t);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute,
                                    void *value) {
    ENTER(NEEDS_INIT);
    struct pool *pool;
    size_t size;
    TRY(find_attribute(handle, attribute, value, &pool, &size));
    REQUIRE_HOST(value);
    memcpy(value, &pool->values[attribute], size);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute,
                                    void *value) {
    ENTER(NEEDS_INIT);
    struct pool *pool;
    size_t size;
    TRY(find_attribute(handle, attribute, value, &pool, &size));
    REQUIRE_HOST(value);
    uint64_t given = 0;
    memcpy(&given, value, size);
    if (attribute > CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
        /* Of the statistics, a high-water mark can be reset to the level listed before it. */
        REQUIRE(given == 0 && (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ||
                               attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH));
        given = pool->values[attribute - 1];
    }
    pool->values[attribute] = given;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *changes,
                                 size_t count) {
    ENTER(NEEDS_INIT);
    struct pool *pool;
    TRY(find_pool(handle, &pool));
    return vgpu_access_set(&pool->access, changes, count);
}

CUresult vgpu_cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool handle,
                                 CUmemLocation *location) {
    ENTER(NEEDS_INIT);
    struct pool *pool;
    struct device *device;
    TRY(find_pool(handle, &pool));
    TRY(vgpu_location_device(location, &device));
    REQUIRE(flags);
    *flags = pool->access.flags[device->ordinal];
    return CUDA_SUCCESS;
}

static CUresult get_pool(CUmemoryPool *handle, CUdevice ordinal,
                         CUmemoryPool (*choose)(struct device *)) {
    ENTER(NEEDS_INIT);
    struct device *device;
    REQUIRE(handle);
    TRY(vgpu_device(ordinal, &device));
    *handle = choose(device);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    return get_pool(pool, device, default_pool);
}

CUresult vgpu_cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
    return get_pool(pool, device, current_pool);
}

CUresult vgpu_cuDeviceSetMemPool(CUdevice ordinal, CUmemoryPool handle) {
    ENTER(NEEDS_INIT);
    struct pool *pool;
    TRY(vgpu_device(ordinal, NULL));
    TRY(find_pool(handle, &pool));
    REQUIRE(pool->device->ordinal == ordinal);
    pool->device->current_pool = handle;
    return CUDA_SUCCESS;
}

/* The calls that name a pool by its location. */
static CUresult check_is_of_device(const CUmemLocation *location, CUmemAllocationType type) {
    ENTER(NEEDS_INIT);
    REQUIRE(location);
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE && type == CU_MEM_ALLOCATION_TYPE_PINNED)
        return CUDA_SUCCESS;
    return vgpu_unsupported("default pools of host and managed memory");
}

CUresult vgpu_cuMemGetDefaultMemPool(CUmemoryPool *pool, CUmemLocation *location,
                                     CUmemAllocationType type) {
    TRY(check_is_of_device(location, type));
    return vgpu_cuDeviceGetDefaultMemPool(pool, location->id);
}

CUresult vgpu_cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location,
                              CUmemAllocationType type) {
    TRY(check_is_of_device(location, type));
    return vgpu_cuDeviceGetMemPool(pool, location->id);
}

CUresult vgpu_cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type,
                              CUmemoryPool pool) {
    TRY(check_is_of_device(location, type));
    return vgpu_cuDeviceSetMemPool(location->id, pool);
}
