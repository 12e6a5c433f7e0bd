/* Allocations of every kind, arrays, and moving bytes between them. */
#pragma once

#include "exec/ops/texture.h"
#include "vgpu/core/core.h"
#include "vgpu/memory/space.h"

enum allocation_kind {
    /* The host cannot touch these: their bytes lie elsewhere. */
    ALLOCATION_DEVICE,
    ALLOCATION_ARRAY,
    ALLOCATION_IMPORTED, /* Another process's. */
    ALLOCATION_MAPPED,   /* A run of accessible mappings in a reserved range. */
    /* These are at the same address for the host and the device. */
    ALLOCATION_MANAGED,
    ALLOCATION_PINNED,
    ALLOCATION_REGISTERED,
};

struct vgpu_allocation {
    struct vgpu_object object; /* Has no context if it outlives them, as a pool's memory does. */
    struct range_node node;    /* Starts at its address. */
    enum allocation_kind kind;
    struct device *device;
    struct vgpu_context *owner; /* For a variable too, which its module destroys. */
    uint64_t size;
    char *host;
    enum { BACKED_BY_OTHERS, BACKED_BY_HEAP, BACKED_BY_PAGES, BACKED_IN_PLACE } backing;
    struct address_range range; /* Zeroed if the address is not ours. */
    uint64_t charge;            /* Against the device's memory. */
    unsigned flags;             /* As the program gave them. */
    bool read_only, sync_operations;
    bool from_graph, dormant; /* A graph's memory is dormant until a launch allocates it. */
    unsigned references;      /* From graphs, or the times that it was imported. */
    int shared_file;          /* The descriptor that other processes open, or 0. */
    struct pool *pool;
    const struct ptx_variable *variable;
    struct advice *advice; /* For managed memory; null until some is given. */
};

struct allocation_request {
    enum allocation_kind kind;
    struct device *device;
    struct vgpu_context *context;
    uint64_t size;
    bool read_only;
    void *host;       /* Memory that is there already, or null. */
    uint64_t address; /* With `host`: where it appears, or 0 for anywhere. */
};

CUresult vgpu_allocate(const struct allocation_request *request,
                       struct vgpu_allocation **allocation);
/* Destroys it, unless a graph can allocate it again. */
void vgpu_allocation_free(struct vgpu_allocation *allocation);
/* Moves the allocation's bytes to these pages, which it then owns. */
void vgpu_allocation_move(struct vgpu_allocation *allocation, void *pages);
/* The one that holds the address, or null. */
struct vgpu_allocation *vgpu_allocation_at(uint64_t address);
/* The one that starts at the address, or null. */
struct vgpu_allocation *vgpu_allocation_starting(uint64_t address);
bool vgpu_allocation_overlaps(uint64_t address, uint64_t size);
/* Where the bytes are, or null unless they lie in one allocation. */
char *vgpu_bytes(uint64_t address, uint64_t size);
uint64_t vgpu_free_memory(const struct device *device);

static inline bool vgpu_allocation_is_on_host(const struct vgpu_allocation *allocation) {
    return allocation->kind >= ALLOCATION_PINNED;
}

/* ---- Pools ---- */

void vgpu_pool_forget(struct vgpu_allocation *allocation);
CUmemoryPool vgpu_pool_handle(const struct pool *pool);
bool vgpu_pool_is_open_to(const struct pool *pool, const struct device *device);

/* Access to a device's memory, as a list of descriptors changes it. */
struct vgpu_access {
    uint8_t flags[VGPU_MAX_DEVICES]; /* CUmemAccess_flags */
};

CUresult vgpu_access_set(struct vgpu_access *access, const CUmemAccessDesc *changes, size_t count);
CUresult vgpu_location_device(const CUmemLocation *location, struct device **device);

/* ---- Arrays ---- */

struct texel {
    enum texel_format format;
    unsigned channels, size;
};

/* Stored as tight rows. */
struct vgpu_array {
    struct vgpu_object object;
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    uint64_t address;
    struct texel texel;
};

struct vgpu_array *vgpu_array(CUarray handle);
CUresult vgpu_texel(CUarray_format format, unsigned channels, struct texel *texel);

/* The most texels of a texture over linear memory. */
uint64_t vgpu_linear_texture_limit(struct texel texel);

/* For exec_host. */
const struct texture_object *vgpu_find_texture(void *context, uint64_t handle);

/* ---- Transfers ---- */

struct vgpu_copy {
    struct vgpu_copy_side {
        uint64_t address, pitch, slice;
        bool pageable;
    } to, from;
    uint64_t width, height, depth;
};

/* Checks a copy as a card does. */
CUresult vgpu_copy_prepare(const CUDA_MEMCPY3D *parameters, struct vgpu_copy *copy);
CUresult vgpu_fill_check(const CUDA_MEMSET_NODE_PARAMS *fill);
/* These fail only if the memory has been freed since. */
CUresult vgpu_copy_run(const struct vgpu_copy *copy);
CUresult vgpu_fill_run(const CUDA_MEMSET_NODE_PARAMS *fill);
