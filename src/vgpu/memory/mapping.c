/* Virtual memory management: reserved ranges, physical memory, and mappings between them.
 *
 * A reserved range has a second range in the host's address space, its view, where physical memory
 * is really mapped. Each mapping that some device may access is an allocation. */
#include "vgpu/memory/memory.h"

#include <sys/mman.h>

#define GRANULARITY ((uint64_t)2 << 20)
#define LARGEST_RESERVATION ((uint64_t)1 << 47) /* No process has more addresses. */

struct physical {
    struct vgpu_object object;
    CUmemAllocationProp properties;
    struct device *device;
    struct slab_share share;
    unsigned handles, mappings;
};

struct mapping {
    struct range_node node;
    uint64_t size;
    struct physical *physical;
    struct vgpu_access access;
    char *host;
    struct vgpu_allocation *allocation; /* Null while no device may access it. */
};

struct reservation {
    struct range_node node;
    struct address_range range;
    uint64_t size;
    char *host_view;
};

static const struct object_type physical_type;
static struct range_tree reservations, mappings;

static struct reservation *reservation_holding(uint64_t address, uint64_t size) {
    struct reservation *found =
        RANGE_ITEM(range_at_or_before(&reservations, address), struct reservation, node);
    bool holds = found && size <= found->size && address - found->node.start <= found->size - size;
    return holds ? found : NULL;
}

static struct mapping *mapping_before(uint64_t address) {
    return RANGE_ITEM(range_at_or_before(&mappings, address), struct mapping, node);
}

static struct mapping *mapping_at(uint64_t address) {
    struct mapping *mapping = mapping_before(address);
    return mapping && address - mapping->node.start < mapping->size ? mapping : NULL;
}

static bool has_mappings(uint64_t address, uint64_t size) {
    const struct mapping *last = mapping_before(address + size - 1);
    return last && last->node.start + last->size > address;
}

/* Whether the range is made of whole mappings. */
static bool is_mapped_exactly(uint64_t address, uint64_t size) {
    uint64_t end = address + size;
    for (const struct mapping *mapping; address < end; address += mapping->size) {
        mapping = mapping_at(address);
        if (!mapping || mapping->node.start != address)
            return false;
    }
    return size && address == end;
}

/* Kernels get the widest access that any device has. */
static void set_access(struct mapping *mapping, struct vgpu_access access) {
    unsigned widest = 0;
    for (int i = 0; i < VGPU_MAX_DEVICES; i++)
        widest |= access.flags[i];
    mapping->access = access;
    struct allocation_request request = {
        .kind = ALLOCATION_MAPPED,
        .device = mapping->physical->device,
        .size = mapping->size,
        .read_only = widest == CU_MEM_ACCESS_FLAGS_PROT_READ,
        .host = mapping->host,
        .address = mapping->node.start,
    };
    if (mapping->allocation && (!widest || mapping->allocation->read_only != request.read_only)) {
        vgpu_object_destroy(&mapping->allocation->object);
        mapping->allocation = NULL;
    }
    if (widest && !mapping->allocation)
        vgpu_allocate(&request, &mapping->allocation);
}

CUresult vgpu_cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                                  CUdeviceptr wish, unsigned long long flags) {
    ENTER(NEEDS_TURN);
    REQUIRE(address && size && size % GRANULARITY == 0 && wish % GRANULARITY == 0 && flags == 0);
    REQUIRE((alignment & (alignment - 1)) == 0);
    struct reservation *reservation = HEAP_NEW(struct reservation);
    reservation->host_view = vgpu_pages_reserve(NULL, size);
    if (!reservation->host_view || !vgpu_space_take(&reservation->range, size, alignment)) {
        if (reservation->host_view)
            munmap(reservation->host_view, size);
        free(reservation);
        return size > LARGEST_RESERVATION ? CUDA_ERROR_OUT_OF_MEMORY : vgpu_host_refuses(size);
    }
    reservation->size = size;
    *address = reservation->node.start = reservation->range.address;
    range_insert(&reservations, &reservation->node);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemAddressFree(CUdeviceptr address, size_t size) {
    ENTER(NEEDS_TURN);
    struct reservation *reservation = reservation_holding(address, size);
    REQUIRE(reservation && reservation->size == size && !has_mappings(address, size));
    range_remove(&reservations, &reservation->node);
    vgpu_space_release(&reservation->range);
    munmap(reservation->host_view, size);
    free(reservation);
    return CUDA_SUCCESS;
}

CUresult vgpu_check_handle_types(unsigned types) {
    REQUIRE(!(types & (CU_MEM_HANDLE_TYPE_WIN32 | CU_MEM_HANDLE_TYPE_WIN32_KMT)));
    REQUIRE_OR(CUDA_ERROR_NOT_SUPPORTED, !(types & CU_MEM_HANDLE_TYPE_FABRIC) ||
                                             DEVICE_ATTRIBUTE(HANDLE_TYPE_FABRIC_SUPPORTED));
    return CUDA_SUCCESS;
}

static CUresult check_properties(const CUmemAllocationProp *properties, struct device **device) {
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    TRY(vgpu_check_handle_types(properties->requestedHandleTypes));
    /* It needs an IMEX channel, which only an administrator of a multi-node system makes. */
    REQUIRE_OR(CUDA_ERROR_NOT_PERMITTED,
               !(properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC));
    if (properties->location.type == CU_MEM_LOCATION_TYPE_HOST ||
        properties->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA)
        return vgpu_unsupported("cuMemCreate of host memory");
    return vgpu_location_device(&properties->location, device);
}

CUresult vgpu_cuMemGetAllocationGranularity(size_t *granularity,
                                            const CUmemAllocationProp *properties,
                                            CUmemAllocationGranularity_flags option) {
    ENTER(NEEDS_INIT);
    REQUIRE(granularity && properties && (unsigned)option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                          const CUmemAllocationProp *properties, unsigned long long flags) {
    ENTER(NEEDS_TURN);
    REQUIRE(handle && size && size % GRANULARITY == 0 && flags == 0);
    struct device *device = NULL;
    TRY(check_properties(properties, &device));
    REQUIRE_OR(CUDA_ERROR_OUT_OF_MEMORY, size <= vgpu_free_memory(device));
    struct slab_share share;
    if (!vgpu_slab_take(SLAB_SHARED, size, &share))
        return vgpu_host_refuses(size);
    struct physical *physical = vgpu_object_create(&physical_type, sizeof *physical, NULL);
    physical->properties = *properties;
    physical->device = device;
    physical->share = share;
    physical->handles = 1;
    device->memory_used += size;
    *handle = physical->object.handle;
    return CUDA_SUCCESS;
}

static CUresult find_physical(CUmemGenericAllocationHandle handle, struct physical **physical) {
    *physical = vgpu_object_find(&physical_type, (void *)handle);
    REQUIRE(*physical && (*physical)->handles);
    return CUDA_SUCCESS;
}

static void free_if_unused(struct physical *physical) {
    if (physical->handles || physical->mappings)
        return;
    vgpu_slab_release(&physical->share);
    physical->device->memory_used -= physical->share.size;
    vgpu_object_destroy(&physical->object);
}

CUresult vgpu_cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER(NEEDS_TURN);
    struct physical *physical;
    TRY(find_physical(handle, &physical));
    physical->handles--;
    free_if_unused(physical);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    ENTER(NEEDS_TURN);
    const struct mapping *mapping = mapping_at((uint64_t)address);
    REQUIRE(handle && mapping);
    mapping->physical->handles++;
    *handle = mapping->physical->object.handle;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                     CUmemGenericAllocationHandle handle) {
    ENTER(NEEDS_INIT);
    struct physical *physical;
    TRY(find_physical(handle, &physical));
    REQUIRE(properties);
    *properties = physical->properties;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                       CUmemGenericAllocationHandle handle, unsigned long long flags) {
    ENTER(NEEDS_TURN);
    struct physical *physical;
    TRY(find_physical(handle, &physical));
    const struct reservation *reservation = reservation_holding(address, size);
    REQUIRE(reservation && size && (address | size) % GRANULARITY == 0 && flags == 0);
    REQUIRE_OR(CUDA_ERROR_NOT_SUPPORTED, offset == 0 && size == physical->share.size);
    REQUIRE(!has_mappings(address, size));
    char *target = reservation->host_view + (address - reservation->node.start);
    if (mremap(physical->share.pages, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, target) != target)
        return vgpu_host_refuses(size);
    struct mapping *mapping = HEAP_NEW(struct mapping);
    *mapping =
        (struct mapping){.node.start = address, .size = size, .physical = physical, .host = target};
    range_insert(&mappings, &mapping->node);
    physical->mappings++;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemUnmap(CUdeviceptr address, size_t size) {
    ENTER(NEEDS_TURN);
    const struct reservation *reservation = reservation_holding(address, size);
    REQUIRE(reservation && is_mapped_exactly(address, size));
    for (uint64_t at = address; at < address + size;) {
        struct mapping *mapping = mapping_at(at);
        at += mapping->size;
        set_access(mapping, (struct vgpu_access){0});
        range_remove(&mappings, &mapping->node);
        mapping->physical->mappings--;
        free_if_unused(mapping->physical);
        free(mapping);
    }
    vgpu_pages_reserve(reservation->host_view + (address - reservation->node.start), size);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *changes,
                             size_t count) {
    ENTER(NEEDS_TURN);
    REQUIRE(reservation_holding(address, size) && is_mapped_exactly(address, size));
    TRY(vgpu_access_set(&(struct vgpu_access){0}, changes, count));
    for (uint64_t at = address; at < address + size; at += mapping_at(at)->size) {
        struct vgpu_access access = mapping_at(at)->access;
        vgpu_access_set(&access, changes, count);
        set_access(mapping_at(at), access);
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                             CUdeviceptr address) {
    ENTER(NEEDS_INIT);
    const struct mapping *mapping = mapping_at(address);
    REQUIRE(flags && mapping);
    struct device *device;
    TRY(vgpu_location_device(location, &device));
    *flags = mapping->access.flags[device->ordinal];
    return CUDA_SUCCESS;
}
