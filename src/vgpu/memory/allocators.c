/* The calls that allocate and free device, managed and page-locked memory. */
#include "vgpu/memory/memory.h"

#include "vgpu/graph/graph.h"

enum { PITCH_UNIT = 512 };

static CUresult allocate(enum vgpu_allocation_kind kind, size_t size, unsigned flags,
                         CUdeviceptr *address) {
    TRY(vgpu_capture_forbid_unsafe());
    struct vgpu_allocation *allocation;
    struct allocation_request request = {.kind = kind, .context = vgpu_current(), .size = size};
    TRY(vgpu_allocate(&request, &allocation));
    allocation->flags = flags;
    *address = allocation->node.start;
    return CUDA_SUCCESS;
}

/* Freeing waits for the device. */
static CUresult release(uint64_t address) {
    TRY(vgpu_capture_forbid_unsafe());
    struct vgpu_context *context = vgpu_allocation_starting(address)->object.context;
    if (context) {
        vgpu_drain_context(context);
        TRY(context->sticky_error);
    }
    struct vgpu_allocation *allocation = vgpu_allocation_starting(address);
    REQUIRE(allocation);
    vgpu_allocation_free(allocation);
    return CUDA_SUCCESS;
}

CUresult vgpu_check_awake(const struct vgpu_stream *stream, uint64_t address) {
    const struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    REQUIRE(!allocation || !allocation->dormant || (stream && stream->capture) ||
            vgpu_has_backlog());
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER(NEEDS_CONTEXT);
    if (available)
        *available = vgpu_free_memory(vgpu_current()->device);
    if (total)
        *total = vgpu.profile->memory;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(address && size);
    return allocate(ALLOCATION_DEVICE, size, 0, address);
}

CUresult vgpu_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element_size) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(address && pitch && width && height);
    REQUIRE(element_size == 4 || element_size == 8 || element_size == 16);
    size_t size, row = round_up(width, PITCH_UNIT);
    REQUIRE_OR(CUDA_ERROR_OUT_OF_MEMORY, row && !__builtin_mul_overflow(row, height, &size));
    *pitch = row;
    return allocate(ALLOCATION_DEVICE, size, 0, address);
}

CUresult vgpu_cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE_OR(CUDA_ERROR_NOT_SUPPORTED, DEVICE_ATTRIBUTE(MANAGED_MEMORY));
    REQUIRE(address && size && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
    return allocate(ALLOCATION_MANAGED, size, flags, address);
}

CUresult vgpu_cuMemFree_v2(CUdeviceptr address) {
    ENTER(NEEDS_TURN);
    if (vgpu_current())
        TRY(vgpu_check_current());
    if (!address)
        return CUDA_SUCCESS;
    const struct vgpu_allocation *allocation = vgpu_allocation_starting(address);
    REQUIRE(allocation && !allocation->variable);
    REQUIRE(allocation->kind == ALLOCATION_DEVICE || allocation->kind == ALLOCATION_MANAGED ||
            allocation->pool);
    TRY(vgpu_check_awake(NULL, address));
    return release(address);
}

CUresult vgpu_cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    REQUIRE(pointer && !(flags & ~known));
    CUdeviceptr address = 0;
    if (size)
        TRY(allocate(ALLOCATION_PINNED, size, flags, &address));
    *pointer = (void *)address;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemAllocHost_v2(void **pointer, size_t size) {
    return vgpu_cuMemHostAlloc(pointer, size, 0);
}

CUresult vgpu_cuMemFreeHost(void *pointer) {
    ENTER(NEEDS_TURN);
    if (!pointer)
        return CUDA_SUCCESS;
    const struct vgpu_allocation *allocation = vgpu_allocation_starting((uint64_t)pointer);
    REQUIRE(allocation && allocation->kind == ALLOCATION_PINNED);
    return release((uint64_t)pointer);
}

CUresult vgpu_cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    unsigned known = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                     CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY;
    uint64_t address = (uint64_t)pointer;
    REQUIRE(pointer && size && size <= UINT64_MAX - address && !(flags & ~known));
    REQUIRE(!vgpu_space_holds(address) && peek_is_mapped(pointer, size));
    REQUIRE_OR(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, !vgpu_allocation_overlaps(address, size));
    TRY(vgpu_capture_forbid_unsafe());
    struct allocation_request request = {
        .kind = ALLOCATION_REGISTERED,
        .context = vgpu_current(),
        .size = size,
        .read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY,
        .host = pointer,
        .address = address,
    };
    struct vgpu_allocation *allocation;
    TRY(vgpu_allocate(&request, &allocation));
    allocation->flags = flags;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemHostUnregister(void *pointer) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(pointer);
    const struct vgpu_allocation *allocation = vgpu_allocation_at((uint64_t)pointer);
    REQUIRE_OR(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, allocation);
    REQUIRE(allocation->kind == ALLOCATION_REGISTERED && allocation->host == pointer);
    return release((uint64_t)pointer);
}

CUresult vgpu_cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    const struct vgpu_allocation *allocation = vgpu_allocation_at((uint64_t)pointer);
    REQUIRE(address && flags == 0 && allocation && vgpu_allocation_is_on_host(allocation));
    *address = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemHostGetFlags(unsigned *flags, void *pointer) {
    ENTER(NEEDS_CONTEXT);
    const struct vgpu_allocation *allocation = vgpu_allocation_at((uint64_t)pointer);
    REQUIRE(flags && allocation && vgpu_allocation_is_on_host(allocation));
    *flags = allocation->flags | CU_MEMHOSTALLOC_DEVICEMAP;
    return CUDA_SUCCESS;
}
