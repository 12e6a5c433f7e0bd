/* Making, finding and freeing allocations. */
#include "vgpu/memory/memory.h"

#include "host/lock.h"
#include "host/page_watch.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGEST_ON_HEAP = 128 << 10,
    /* A card rounds small allocations to one unit, and those above half a page to its pages. */
    SMALL_UNIT = 512,
    DEVICE_PAGE = 2 << 20,
    DRIVER_SHARE = 256, /* One part in this many is never free. */
    /* Each of these costs the process two mappings, of about 65,000. Later ones share slabs, where
     * the host's overruns and late uses do not fault. */
    MOST_IN_PLACE = 8192,
};

static struct range_tree allocations;
static size_t in_place_count;

static void release_backing(struct vgpu_allocation *allocation) {
    switch (allocation->backing) {
    case BACKED_BY_OTHERS:
        break;
    case BACKED_BY_HEAP:
        free(allocation->host);
        break;
    case BACKED_BY_PAGES:
        munmap(allocation->host, allocation->size);
        break;
    case BACKED_IN_PLACE:
        vgpu_space_close(allocation->range.address, allocation->size);
        in_place_count--;
        break;
    case BACKED_BY_SLAB:
        vgpu_slab_release(&allocation->share);
        break;
    case BACKED_BY_SHARED_FILE:
        vgpu_shared_pages_release(allocation->host);
        break;
    }
}

static bool is_piece(const struct vgpu_allocation *allocation) {
    return allocation->kind == ALLOCATION_MAPPED || allocation->kind == ALLOCATION_REGISTERED;
}

static void show_to_kernels(const struct vgpu_allocation *allocation) {
    bool written_unseen =
        allocation->kind != ALLOCATION_DEVICE || allocation->backing == BACKED_BY_SHARED_FILE;
    unsigned flags = (written_unseen ? EXEC_REGION_WRITTEN : 0) |
                     (allocation->read_only ? EXEC_REGION_READ_ONLY : 0);
    if (is_piece(allocation))
        vgpu_piece_add(allocation);
    else if (allocation->kind != ALLOCATION_ARRAY)
        exec_memory_add(vgpu.memory, allocation->node.start, allocation->host, allocation->size,
                        flags);
}

static void hide_from_kernels(const struct vgpu_allocation *allocation) {
    if (is_piece(allocation))
        vgpu_piece_remove(allocation);
    else if (allocation->kind != ALLOCATION_ARRAY && !allocation->dormant)
        exec_memory_remove(vgpu.memory, allocation->node.start);
}

static void set_dormant(struct vgpu_allocation *allocation, bool dormant) {
    if (dormant)
        hide_from_kernels(allocation);
    LOCKED(LOCK_VIRTUAL_ADDRESSES);
    allocation->dormant = dormant;
}

static void destroy_allocation(struct vgpu_object *object) {
    struct vgpu_allocation *allocation = (struct vgpu_allocation *)object;
    if (allocation->node.start) {
        hide_from_kernels(allocation);
        LOCKED(LOCK_VIRTUAL_ADDRESSES);
        range_remove(&allocations, &allocation->node);
    }
    release_backing(allocation);
    if (allocation->range.address)
        vgpu_space_release(&allocation->range);
    if (allocation->pool)
        vgpu_pool_forget(allocation);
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
        allocation->host = vgpu_space_open(allocation->range.address, size);
        allocation->backing = BACKED_IN_PLACE;
        in_place_count += allocation->host != NULL;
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

/* Gives its address, or 0 if the host refuses. */
static uint64_t provide(struct vgpu_allocation *allocation) {
    if (allocation->kind >= ALLOCATION_MANAGED && in_place_count >= MOST_IN_PLACE) {
        if (!vgpu_slab_take(SLAB_IN_SPACE, allocation->size, &allocation->share))
            return 0;
        allocation->backing = BACKED_BY_SLAB;
        allocation->host = allocation->share.pages;
        return (uint64_t)allocation->host;
    }
    if (!vgpu_space_take(&allocation->range, allocation->size, 0))
        return allocation->range.address = 0;
    return allocation->host || back(allocation) ? allocation->range.address : 0;
}

static bool card_has_room(struct vgpu_allocation *allocation) {
    if (allocation->kind <= ALLOCATION_ARRAY)
        return charge(allocation);
    if (allocation->kind == ALLOCATION_PINNED)
        return allocation->size <= (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    return allocation->size <= SPACE_LARGEST_RANGE;
}

CUresult vgpu_allocate(const struct allocation_request *request, struct vgpu_allocation **result) {
    struct vgpu_allocation *allocation =
        vgpu_object_create(&allocation_type, sizeof *allocation, request->context);
    allocation->kind = request->kind;
    allocation->device = request->device ? request->device : request->context->device;
    allocation->owner = request->context;
    allocation->size = request->size;
    allocation->read_only = request->read_only;
    allocation->from_graph = request->from_graph;
    allocation->host = request->host;
    bool fits_card = card_has_room(allocation);
    if (fits_card)
        allocation->node.start = request->address ? request->address : provide(allocation);
    if (!allocation->node.start) {
        vgpu_object_destroy(&allocation->object);
        return fits_card ? vgpu_host_refuses(request->size) : CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (allocation->kind == ALLOCATION_MANAGED || allocation->kind == ALLOCATION_PINNED)
        page_watch_admit(allocation->node.start, allocation->size);
    show_to_kernels(allocation);
    if (allocation->from_graph)
        set_dormant(allocation, true);
    LOCKED(LOCK_VIRTUAL_ADDRESSES);
    range_insert(&allocations, &allocation->node);
    *result = allocation;
    return CUDA_SUCCESS;
}

void vgpu_allocation_free(struct vgpu_allocation *allocation) {
    if (allocation->references)
        set_dormant(allocation, true);
    else
        vgpu_object_destroy(&allocation->object);
}

void vgpu_allocation_wake(struct vgpu_allocation *allocation) {
    hide_from_kernels(allocation);
    set_dormant(allocation, false);
    show_to_kernels(allocation);
}

void vgpu_allocation_move(struct vgpu_allocation *allocation, void *pages) {
    hide_from_kernels(allocation);
    memcpy(pages, allocation->host, allocation->size);
    release_backing(allocation);
    lock_take(LOCK_VIRTUAL_ADDRESSES);
    allocation->host = pages;
    lock_release(LOCK_VIRTUAL_ADDRESSES);
    allocation->backing = BACKED_BY_SHARED_FILE;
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

static uint64_t room_in(const struct vgpu_allocation *allocation, uint64_t address) {
    return (allocation->kind == ALLOCATION_MAPPED ? vgpu_pieces_end(address)
                                                  : allocation->node.start + allocation->size) -
           address;
}

uint64_t vgpu_room_at(uint64_t address) {
    const struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    return allocation ? room_in(allocation, address) : 0;
}

char *vgpu_bytes(uint64_t address, uint64_t size) {
    const struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    if (!allocation || allocation->dormant || size > room_in(allocation, address))
        return NULL;
    return allocation->host + (address - allocation->node.start);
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
    vgpu_leave(&entered);
    if (entered == CUDA_SUCCESS)
        exec_memory_mark_unwritten(vgpu.memory, address, size);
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
