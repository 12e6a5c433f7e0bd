/* What can be asked of a context or set on it. */
#include "vgpu/core/core.h"

#include "vgpu/memory/memory.h"
#include "vgpu/work/work.h"

enum { API_VERSION = 3020, DEFAULT_STACK_SIZE = 1024 };

/* For questions that are answered after a sticky error too, and about a destroyed context. */
static CUresult question(CUcontext handle, const void *answer, struct vgpu_context **context) {
    ENTER(NEEDS_INIT);
    REQUIRE(answer);
    CUresult error = vgpu_context(handle, context);
    return *context ? CUDA_SUCCESS : error;
}

CUresult vgpu_cuCtxGetDevice_v2(CUdevice *device, CUcontext handle) {
    struct vgpu_context *context;
    TRY(question(handle, device, &context));
    *device = context->device->ordinal;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxGetDevice(CUdevice *device) {
    return vgpu_cuCtxGetDevice_v2(device, NULL);
}

CUresult vgpu_cuCtxGetId(CUcontext handle, unsigned long long *id) {
    ENTER(NEEDS_INIT);
    struct vgpu_context *context;
    TRY(question(handle, id, &context));
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxGetApiVersion(CUcontext handle, unsigned *version) {
    struct vgpu_context *context;
    TRY(question(handle, version, &context));
    *version = API_VERSION;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxGetFlags(unsigned *flags) {
    ENTER(NEEDS_INIT);
    struct vgpu_context *context;
    TRY(question(NULL, flags, &context));
    *flags = context->flags | (context == context->device->primary ? CU_CTX_MAP_HOST : 0);
    return CUDA_SUCCESS;
}

static CUresult check_limit(CUlimit limit) {
    REQUIRE((unsigned)limit < CU_LIMIT_MAX);
    bool retired = limit == CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH && vgpu.profile->capability >= 90;
    return retired || limit == CU_LIMIT_CIG_SHMEM_FALLBACK_ENABLED ? CUDA_ERROR_UNSUPPORTED_LIMIT
                                                                   : CUDA_SUCCESS;
}

CUresult vgpu_cuCtxGetLimit(size_t *value, CUlimit limit) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(value);
    TRY(check_limit(limit));
    *value = vgpu_current()->limits[limit];
    return CUDA_SUCCESS;
}

/* A card has a stack for each thread that it can hold. The default size is in its driver's share.
 */
CUresult vgpu_set_stack_size(struct vgpu_context *context, uint64_t size) {
    size = round_up(size, 16);
    uint64_t charge = (size - min_u64(size, DEFAULT_STACK_SIZE)) * vgpu.profile->multiprocessors *
                      (uint64_t)DEVICE_ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR);
    REQUIRE_OR(CUDA_ERROR_OUT_OF_MEMORY,
               charge <= vgpu_free_memory(context->device) + context->stack_charge);
    context->device->memory_used += charge - context->stack_charge;
    context->stack_charge = charge;
    context->limits[CU_LIMIT_STACK_SIZE] = size;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxSetLimit(CUlimit limit, size_t value) {
    ENTER(NEEDS_CONTEXT);
    TRY(check_limit(limit));
    switch (limit) {
    case CU_LIMIT_STACK_SIZE:
        REQUIRE(value <= MAX_STACK_SIZE);
        return vgpu_set_stack_size(vgpu_current(), value);
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY:
        REQUIRE(value <= 128);
        break;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE:
        REQUIRE(value <= (size_t)DEVICE_ATTRIBUTE(MAX_PERSISTING_L2_CACHE_SIZE));
        break;
    default:
        value = min_u64(value, vgpu.profile->memory);
    }
    vgpu_current()->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxGetCacheConfig(CUfunc_cache *config) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(config);
    *config = vgpu_current()->cache_config;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxSetCacheConfig(CUfunc_cache config) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL);
    vgpu_current()->cache_config = config;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxGetSharedMemConfig(CUsharedconfig *config) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(config);
    *config = vgpu_current()->shared_config;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxSetSharedMemConfig(CUsharedconfig config) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE((unsigned)config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
    vgpu_current()->shared_config = config;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    ENTER(NEEDS_CONTEXT);
    if (least)
        *least = 0;
    if (greatest)
        *greatest = vgpu_greatest_priority();
    return CUDA_SUCCESS;
}

/* There is no cache to reset. */
CUresult vgpu_cuCtxResetPersistingL2Cache(void) {
    ENTER(NEEDS_CONTEXT);
    return CUDA_SUCCESS;
}

static CUresult find_peer(CUcontext handle, struct vgpu_context **peer) {
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, handle);
    return vgpu_context(handle, peer);
}

CUresult vgpu_cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(flags == 0);
    struct vgpu_context *context = vgpu_current(), *peer;
    TRY(find_peer(handle, &peer));
    REQUIRE_OR(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, peer->device != context->device);
    REQUIRE_OR(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, !map_get(&context->peers, peer->id));
    map_put(&context->peers, peer->id, peer);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuCtxDisablePeerAccess(CUcontext handle) {
    ENTER(NEEDS_CONTEXT);
    struct vgpu_context *peer;
    TRY(find_peer(handle, &peer));
    REQUIRE_OR(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, map_remove(&vgpu_current()->peers, peer->id));
    return CUDA_SUCCESS;
}
