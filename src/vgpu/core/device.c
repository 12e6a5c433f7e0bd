/* Questions about devices. All are the same card, and each can reach every other. */
#include "vgpu/core/core.h"

#include <stdio.h>

enum { FIRST_BUS = 1 };

CUresult vgpu_device(CUdevice ordinal, struct device **device) {
    REQUIRE_OR(CUDA_ERROR_INVALID_DEVICE, (unsigned)ordinal < vgpu.options.device_count);
    if (device)
        *device = &vgpu.devices[ordinal];
    return CUDA_SUCCESS;
}

static CUresult check_question(const void *answer, CUdevice device) {
    ENTER(NEEDS_INIT);
    REQUIRE(answer);
    return vgpu_device(device, NULL);
}

CUresult vgpu_cuDeviceGet(CUdevice *device, int ordinal) {
    TRY(check_question(device, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDeviceGetCount(int *count) {
    TRY(check_question(count, 0));
    *count = (int)vgpu.options.device_count;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDeviceGetName(char *name, int length, CUdevice device) {
    TRY(check_question(name, device));
    REQUIRE(length > 0);
    snprintf(name, length, "%s", vgpu.profile->name);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    TRY(check_question(uuid, device));
    *uuid = vgpu_card_uuid(vgpu.devices[device].card);
    return CUDA_SUCCESS;
}

/* Only Windows has these. */
CUresult vgpu_cuDeviceGetLuid(char *luid, unsigned *node_mask, CUdevice device) {
    TRY(check_question(node_mask ? luid : NULL, device));
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult vgpu_cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    TRY(check_question(bytes, device));
    *bytes = vgpu.profile->memory;
    return CUDA_SUCCESS;
}

static int bus_of(CUdevice device) {
    return FIRST_BUS + (int)vgpu.devices[device].card;
}

static int attribute_of(CUdevice device, CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return (int)vgpu.profile->reported_capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return (int)vgpu.profile->reported_capability % 10;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return bus_of(device);
    case CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID:
        return (int)vgpu.devices[device].card;
    case CU_DEVICE_ATTRIBUTE_NUMA_ID:
        return -1;
    default:
        return vgpu.profile->attributes[attribute];
    }
}

CUresult vgpu_cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    TRY(check_question(value, device));
    REQUIRE(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
    *value = attribute_of(device, attribute);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDeviceComputeCapability(int *major, int *minor, CUdevice device) {
    TRY(vgpu_cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    return vgpu_cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult vgpu_cuDeviceGetProperties(CUdevprop *properties, CUdevice device) {
    TRY(check_question(properties, device));
    *properties = (CUdevprop){
        .maxThreadsPerBlock = DEVICE_ATTRIBUTE(MAX_THREADS_PER_BLOCK),
        .sharedMemPerBlock = DEVICE_ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK),
        .totalConstantMemory = DEVICE_ATTRIBUTE(TOTAL_CONSTANT_MEMORY),
        .SIMDWidth = DEVICE_ATTRIBUTE(WARP_SIZE),
        .memPitch = DEVICE_ATTRIBUTE(MAX_PITCH),
        .regsPerBlock = DEVICE_ATTRIBUTE(MAX_REGISTERS_PER_BLOCK),
        .clockRate = DEVICE_ATTRIBUTE(CLOCK_RATE),
        .textureAlign = DEVICE_ATTRIBUTE(TEXTURE_ALIGNMENT),
    };
    memcpy(properties->maxThreadsDim, vgpu.profile->max_block, sizeof properties->maxThreadsDim);
    memcpy(properties->maxGridSize, vgpu.profile->max_grid, sizeof properties->maxGridSize);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDeviceGetPCIBusId(char *id, int length, CUdevice device) {
    TRY(check_question(id, device));
    REQUIRE(length > 0);
    REQUIRE(snprintf(id, length, "0000:%02X:00.0", bus_of(device)) < length);
    return CUDA_SUCCESS;
}

/* Takes domain:bus:device.function, where the domain or the function may be left out. */
CUresult vgpu_cuDeviceGetByPCIBusId(CUdevice *device, const char *id) {
    TRY(check_question(id ? device : NULL, 0));
    unsigned domain = 0, bus, slot;
    if (sscanf(id, "%x:%x:%x", &domain, &bus, &slot) != 3) {
        domain = 0;
        REQUIRE(sscanf(id, "%x:%x", &bus, &slot) == 2);
    }
    REQUIRE_OR(CUDA_ERROR_INVALID_DEVICE, domain == 0 && slot == 0);
    CUdevice found = 0;
    while (found < (CUdevice)vgpu.options.device_count && bus_of(found) != (int)bus)
        found++;
    return vgpu_cuDeviceGet(device, found);
}

CUresult vgpu_cuDeviceGetExecAffinitySupport(int *supported, CUexecAffinityType type,
                                             CUdevice device) {
    TRY(check_question(supported, device));
    REQUIRE(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT);
    *supported = 0;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    TRY(check_question(can, device));
    TRY(vgpu_device(peer, NULL));
    *can = device != peer;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice from,
                                      CUdevice to) {
    TRY(check_question(value, from));
    TRY(vgpu_device(to, NULL));
    REQUIRE_OR(CUDA_ERROR_INVALID_DEVICE, from != to);
    switch (attribute) {
    case CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK:
    case CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED:
        *value = 0;
        return CUDA_SUCCESS;
    case CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED:
    case CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED:
    case CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED:
        *value = 1;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}
