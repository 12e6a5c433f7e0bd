/* Making, finding and freeing allocations. */
#include "vgpu/memory/memory.h"

#include "host/page_watch.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGEST_ON_HEAP = 128 << 10,
    /* A card rounds small allocations to one unit, and those above half a page to its pages. */
    SMALL_UNIT = 512,
    DEVICE_PAGE = 2 << 20,
    DRIVER_SHARE = 256, /* One part in this many is never free. */
};

static struct range_tree allocations;

static void release_backing(struct vgpu_allocation *allocation) {
    if (allocation->backing == BACKED_BY_HEAP)
        free(allocation->host);
    else if (allocation->backing == BACKED_BY_PAGES)
        munmap(allocation->host, allocation->size);
    else if (allocation->backing == BACKED_IN_PLACE)
        vgpu_pages_reserve(allocation->host, allocation->size);
}

static void destroy_allocation(struct vgpu_object *object) {
    struct vgpu_allocation *allocation = (struct vgpu_allocation *)object;
    if (allocation->node.start) {
        if (allocation->kind != ALLOCATION_ARRAY)
            exec_memory_remove(vgpu.memory, allocation->node.start);
        range_remove(&allocations, &allocation->node);
    }
    release_backing(allocation);
    if (allocation->range.address)
        vgpu_space_release(&allocation->range);
    if (allocation->pool)
        vgpu_pool_forget(allocation);
    if (allocation->shared_file)
        close(allocation->shared_file);
    allocation->device->memory_used -= allocation->charge;
    free(allocation->advice);
}

static const struct object_type allocation_type = {destroy_allocation};

uint64_t vgpu_free_memory(const struct device *device) {
    uint64_t memory = vgpu.profile->memory;
    return memory - round_up(memory / DRIVER_SHARE, DEVICE_PAGE) - device->memory_used;
}

static bool charge(struct vgpu_allocation *allocation) {
    uint64_t size = allocation->size, available = vgpu_free_memory(allocation->device);
    if (size > available)
        return false;
    uint64_t rounded = round_up(size, size > DEVICE_PAGE / 2 ? DEVICE_PAGE : SMALL_UNIT);
    allocation->charge = min_u64(rounded, available);
    allocation->device->memory_used += allocation->charge;
    return true;
}

static bool back(struct vgpu_allocation *allocation) {
    uint64_t size = allocation->size;
    if (allocation->kind >= ALLOCATION_MANAGED) {
        allocation->host = vgpu_pages_map((void *)allocation->range.address, size);
        allocation->backing = BACKED_IN_PLACE;
        page_watch_admit(allocation->range.address, size);
    } else if (size <= LARGEST_ON_HEAP) {
        allocation->host = calloc(1, round_up(size, 16));
        allocation->backing = BACKED_BY_HEAP;
    } else {
        allocation->host = vgpu_pages_map(NULL, size);
        allocation->backing = BACKED_BY_PAGES;
    }
    if (!allocation->host)
        allocation->backing = BACKED_BY_OTHERS;
    return allocation->host;
}

static bool fits_in_host(uint64_t size) {
    return size <= (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static bool provide(struct vgpu_allocation *allocation, const struct allocation_request *request) {
    if (request->kind <= ALLOCATION_ARRAY && !charge(allocation))
        return false;
    if (request->kind == ALLOCATION_PINNED && !fits_in_host(request->size))
        return false;
    if (!request->address && !vgpu_space_take(&allocation->range, request->size, 0)) {
        allocation->range.address = 0;
        return false;
    }
    return request->host || back(allocation);
}

static void show_to_kernels(const struct vgpu_allocation *allocation) {
    bool written_unseen = allocation->kind != ALLOCATION_DEVICE || allocation->shared_file;
    unsigned flags = (written_unseen ? EXEC_REGION_WRITTEN : 0) |
                     (allocation->read_only ? EXEC_REGION_READ_ONLY : 0);
    exec_memory_add(vgpu.memory, allocation->node.start, allocation->host, allocation->size, flags);
}

CUresult vgpu_allocate(const struct allocation_request *request, struct vgpu_allocation **result) {
    struct vgpu_allocation *allocation =
        vgpu_object_create(&allocation_type, sizeof *allocation, request->context);
    allocation->kind = request->kind;
    allocation->device = request->device ? request->device : request->context->device;
    allocation->owner = request->context;
    allocation->size = request->size;
    allocation->read_only = request->read_only;
    allocation->host = request->host;
    if (!provide(allocation, request)) {
        vgpu_object_destroy(&allocation->object);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    allocation->node.start = request->address ? request->address : allocation->range.address;
    range_insert(&allocations, &allocation->node);
    if (allocation->kind != ALLOCATION_ARRAY)
        show_to_kernels(allocation);
    *result = allocation;
    return CUDA_SUCCESS;
}

void vgpu_allocation_free(struct vgpu_allocation *allocation) {
    allocation->dormant = true;
    if (!allocation->references)
        vgpu_object_destroy(&allocation->object);
}

void vgpu_allocation_move(struct vgpu_allocation *allocation, void *pages) {
    exec_memory_remove(vgpu.memory, allocation->node.start);
    memcpy(pages, allocation->host, allocation->size);
    release_backing(allocation);
    allocation->host = pages;
    allocation->backing = BACKED_BY_PAGES;
    show_to_kernels(allocation);
}

static struct vgpu_allocation *at_or_before(uint64_t address) {
    return RANGE_ITEM(range_at_or_before(&allocations, address), struct vgpu_allocation, node);
}

struct vgpu_allocation *vgpu_allocation_at(uint64_t address) {
    struct vgpu_allocation *allocation = at_or_before(address);
    return allocation && address - allocation->node.start < allocation->size ? allocation : NULL;
}

struct vgpu_allocation *vgpu_allocation_starting(uint64_t address) {
    struct vgpu_allocation *allocation = at_or_before(address);
    return allocation && allocation->node.start == address ? allocation : NULL;
}

bool vgpu_allocation_overlaps(uint64_t address, uint64_t size) {
    const struct vgpu_allocation *last = at_or_before(address + size - 1);
    return last && last->node.start + last->size > address;
}

char *vgpu_bytes(uint64_t address, uint64_t size) {
    struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    if (!allocation)
        return NULL;
    uint64_t offset = address - allocation->node.start;
    return size <= allocation->size - offset ? allocation->host + offset : NULL;
}

static CUresult read_memory(void *to, uint64_t address, size_t size) {
    ENTER(NEEDS_INIT);
    const char *bytes = vgpu_bytes(address, size);
    REQUIRE(bytes);
    memcpy(to, bytes, size);
    return CUDA_SUCCESS;
}

bool vgpu_read_memory(void *to, uint64_t address, size_t size) {
    return read_memory(to, address, size) == CUDA_SUCCESS;
}

void vgpu_mark_unwritten(uint64_t address, uint64_t size) {
    CUresult entered = vgpu_enter(NEEDS_INIT);
    if (entered == CUDA_SUCCESS)
        exec_memory_mark_unwritten(vgpu.memory, address, size);
    vgpu_leave(&entered);
}

const struct ptx_variable *vgpu_variable_at(uint64_t address, uint64_t *base) {
    CUresult entered = vgpu_enter(NEEDS_INIT);
    const struct vgpu_allocation *allocation = entered ? NULL : vgpu_allocation_at(address);
    const struct ptx_variable *variable = allocation ? allocation->variable : NULL;
    if (variable && base)
        *base = allocation->node.start;
    vgpu_leave(&entered);
    return variable;
}
