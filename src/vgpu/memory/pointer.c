/* Questions about pointers. */
#include "vgpu/memory/memory.h"

CUresult vgpu_cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
    ENTER(NEEDS_INIT);
    TRY(vgpu_check_current());
    const struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    REQUIRE_OR(CUDA_ERROR_NOT_FOUND, allocation);
    if (base)
        *base = allocation->node.start;
    if (size)
        *size = allocation->size;
    return CUDA_SUCCESS;
}

/* The size of each attribute's answer. */
static const uint8_t answer_sizes[] = {
    [CU_POINTER_ATTRIBUTE_CONTEXT] = 8,
    [CU_POINTER_ATTRIBUTE_MEMORY_TYPE] = 4,
    [CU_POINTER_ATTRIBUTE_DEVICE_POINTER] = 8,
    [CU_POINTER_ATTRIBUTE_HOST_POINTER] = 8,
    [CU_POINTER_ATTRIBUTE_SYNC_MEMOPS] = 4,
    [CU_POINTER_ATTRIBUTE_BUFFER_ID] = 8,
    [CU_POINTER_ATTRIBUTE_IS_MANAGED] = 4,
    [CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL] = 4,
    [CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE] = 4,
    [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR] = 8,
    [CU_POINTER_ATTRIBUTE_RANGE_SIZE] = 8,
    [CU_POINTER_ATTRIBUTE_MAPPED] = 4,
    [CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES] = 8,
    [CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE] = 4,
    [CU_POINTER_ATTRIBUTE_ACCESS_FLAGS] = 4,
    [CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE] = 8,
    [CU_POINTER_ATTRIBUTE_MAPPING_SIZE] = 8,
    [CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR] = 8,
    [CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID] = 8,
    [CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE] = 4,
};

static uint64_t attribute_of(const struct vgpu_allocation *allocation,
                             CUpointer_attribute attribute, uint64_t address) {
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return allocation->owner ? allocation->owner->object.handle : 0;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return vgpu_allocation_is_on_host(allocation) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return address;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return allocation->kind >= ALLOCATION_MANAGED ? address : 0;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return allocation->sync_operations || allocation->kind == ALLOCATION_MANAGED;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return allocation->object.handle;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return allocation->kind == ALLOCATION_MANAGED;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return allocation->device->ordinal;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return allocation->kind == ALLOCATION_DEVICE && allocation->object.context;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return allocation->node.start;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return allocation->size;
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return true;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return allocation->read_only ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ
                                     : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return (uint64_t)vgpu_pool_handle(allocation->pool);
    default:
        return 0;
    }
}

static uint64_t attribute_of_unknown(CUpointer_attribute attribute, uint64_t address) {
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        return (uint64_t)CU_DEVICE_INVALID;
    return attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER ? address : 0;
}

/* Unlike the call for one attribute, this one answers for any address. */
CUresult vgpu_cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes,
                                     void **answers, CUdeviceptr address) {
    ENTER(NEEDS_INIT);
    REQUIRE(count && attributes && answers);
    const struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    for (unsigned i = 0; i < count; i++) {
        CUpointer_attribute attribute = attributes[i];
        REQUIRE((unsigned)attribute < COUNT_OF(answer_sizes) && answer_sizes[attribute]);
        REQUIRE_HOST(answers[i]);
        if (!allocation && (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR ||
                            attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE))
            continue;
        uint64_t value = allocation ? attribute_of(allocation, attribute, address)
                                    : attribute_of_unknown(attribute, address);
        memcpy(answers[i], &value, answer_sizes[attribute]);
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_cuPointerGetAttribute(void *answer, CUpointer_attribute attribute,
                                    CUdeviceptr address) {
    ENTER(NEEDS_INIT);
    const struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    REQUIRE(allocation);
    if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER)
        REQUIRE(allocation->kind >= ALLOCATION_MANAGED);
    return vgpu_cuPointerGetAttributes(1, &attribute, &answer, address);
}

CUresult vgpu_cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                                    CUdeviceptr address) {
    ENTER(NEEDS_INIT);
    struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    REQUIRE(allocation && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    REQUIRE_HOST(value);
    REQUIRE_OR(CUDA_ERROR_NOT_SUPPORTED, allocation->kind != ALLOCATION_MAPPED);
    allocation->sync_operations = *(const unsigned *)value;
    return CUDA_SUCCESS;
}
