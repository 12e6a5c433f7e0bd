/* Advice about managed memory. Nothing migrates: it is kept, for the whole allocation, so that it
 * can be asked for. */
#include "vgpu/work/work.h"

struct advice {
    bool read_mostly;
    CUmemLocation preferred, last_prefetch;
    uint32_t accessed_by; /* Bit 0 is the host, and bit n + 1 is device n. */
};

static CUresult find_advice(CUdeviceptr address, size_t size, struct advice **advice) {
    struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    REQUIRE(size && vgpu_bytes(address, size) && allocation->kind == ALLOCATION_MANAGED);
    if (!allocation->advice)
        allocation->advice = HEAP_NEW(struct advice);
    *advice = allocation->advice;
    return CUDA_SUCCESS;
}

static CUresult check_location(CUmemLocation location) {
    REQUIRE(location.type >= CU_MEM_LOCATION_TYPE_DEVICE &&
            location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
    if (location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_SUCCESS;
    REQUIRE_OR(CUDA_ERROR_INVALID_DEVICE, DEVICE_ATTRIBUTE(CONCURRENT_MANAGED_ACCESS));
    return vgpu_device(location.id, NULL);
}

static CUmemLocation location_of(CUdevice device) {
    return device == CU_DEVICE_CPU ? (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0}
                                   : (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device};
}

static CUdevice device_of(CUmemLocation location) {
    if (location.type == CU_MEM_LOCATION_TYPE_INVALID)
        return CU_DEVICE_INVALID;
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

CUresult vgpu_cuMemAdvise_v2(CUdeviceptr address, size_t size, CUmem_advise what,
                             CUmemLocation location) {
    ENTER(NEEDS_CONTEXT);
    struct advice *advice;
    TRY(find_advice(address, size, &advice));
    switch (what) {
    case CU_MEM_ADVISE_SET_READ_MOSTLY:
    case CU_MEM_ADVISE_UNSET_READ_MOSTLY:
        advice->read_mostly = what == CU_MEM_ADVISE_SET_READ_MOSTLY;
        return CUDA_SUCCESS;
    case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
        TRY(check_location(location));
        advice->preferred = location;
        return CUDA_SUCCESS;
    case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION:
        advice->preferred = (CUmemLocation){0};
        return CUDA_SUCCESS;
    case CU_MEM_ADVISE_SET_ACCESSED_BY:
        REQUIRE(check_location(location) == CUDA_SUCCESS);
        advice->accessed_by |= 1u << (device_of(location) + 1);
        return CUDA_SUCCESS;
    case CU_MEM_ADVISE_UNSET_ACCESSED_BY:
        REQUIRE(check_location(location) == CUDA_SUCCESS);
        advice->accessed_by &= ~(1u << (device_of(location) + 1));
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult vgpu_cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise what, CUdevice device) {
    return vgpu_cuMemAdvise_v2(address, size, what, location_of(device));
}

CUresult vgpu_cuMemPrefetchAsync_v2(CUdeviceptr address, size_t size, CUmemLocation location,
                                    unsigned flags, CUstream handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    struct advice *advice;
    TRY(vgpu_stream(handle, &stream));
    REQUIRE(flags == 0);
    TRY(check_location(location));
    TRY(find_advice(address, size, &advice));
    advice->last_prefetch = location;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice device,
                                 CUstream stream) {
    return vgpu_cuMemPrefetchAsync_v2(address, size, location_of(device), 0, stream);
}

CUresult vgpu_cuStreamAttachMemAsync(CUstream handle, CUdeviceptr address, size_t size,
                                     unsigned flags) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    const struct vgpu_allocation *allocation = vgpu_allocation_starting(address);
    REQUIRE(allocation && allocation->kind == ALLOCATION_MANAGED);
    REQUIRE(size == 0 || size == allocation->size);
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
            (flags == CU_MEM_ATTACH_SINGLE && !stream->queue.legacy));
    return CUDA_SUCCESS;
}

static void list_accessors(const struct advice *advice, int *devices, size_t capacity) {
    uint32_t left = advice->accessed_by;
    for (size_t i = 0; i < capacity; i++, left &= left - 1)
        devices[i] = left ? __builtin_ctz(left) - 1 : CU_DEVICE_INVALID;
}

CUresult vgpu_cuMemRangeGetAttribute(void *answer, size_t answer_size,
                                     CUmem_range_attribute attribute, CUdeviceptr address,
                                     size_t size) {
    ENTER(NEEDS_CONTEXT);
    struct advice *advice;
    TRY(find_advice(address, size, &advice));
    REQUIRE_HOST(answer);
    REQUIRE(answer_size && answer_size % sizeof(int) == 0);
    if (attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
        list_accessors(advice, answer, answer_size / sizeof(int));
        return CUDA_SUCCESS;
    }
    int answers[] = {
        [CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY] = advice->read_mostly,
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION] = device_of(advice->preferred),
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION] = device_of(advice->last_prefetch),
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE] = advice->preferred.type,
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID] = advice->preferred.id,
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE] = advice->last_prefetch.type,
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID] = advice->last_prefetch.id,
    };
    REQUIRE(answer_size == sizeof(int) && attribute > 0 && attribute < COUNT_OF(answers));
    *(int *)answer = answers[attribute];
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemRangeGetAttributes(void **answers, size_t *answer_sizes,
                                      CUmem_range_attribute *attributes, size_t count,
                                      CUdeviceptr address, size_t size) {
    REQUIRE(answers && answer_sizes && attributes && count);
    for (size_t i = 0; i < count; i++)
        TRY(vgpu_cuMemRangeGetAttribute(answers[i], answer_sizes[i], attributes[i], address, size));
    return CUDA_SUCCESS;
}
