/* Allocations of every kind, arrays, and moving bytes between them. */
#pragma once

#include "exec/ops/texture.h"
#include "vgpu/core/core.h"
#include "vgpu/memory/slab.h"
#include "vgpu/memory/space.h"

enum vgpu_allocation_kind {
    /* The host cannot touch these: their bytes lie elsewhere. */
    ALLOCATION_DEVICE,
    ALLOCATION_ARRAY,
    ALLOCATION_IMPORTED, /* Another process's. */
    ALLOCATION_MAPPED,   /* An accessible mapping in a reserved range. */
    /* These are at the same address for the host and the device. */
    ALLOCATION_MANAGED,
    ALLOCATION_PINNED,
    ALLOCATION_REGISTERED,
};

struct vgpu_allocation {
    struct vgpu_object object; /* Has no context if it outlives them, as a pool's memory does. */
    struct range_node node;    /* Starts at its address. */
    enum vgpu_allocation_kind kind;
    struct device *device;
    struct vgpu_context *owner; /* For a variable too, which its module destroys. */
    uint64_t size;
    char *host;
    enum {
        BACKED_BY_OTHERS,
        BACKED_BY_HEAP,
        BACKED_BY_PAGES,
        BACKED_IN_PLACE,
        BACKED_BY_SLAB,
        BACKED_BY_SHARED_FILE,
    } backing;
    struct address_range range; /* Zeroed if it has none to itself. */
    struct slab_share share;
    uint64_t charge; /* Against the device's memory. */
    unsigned flags;  /* As the program gave them. */
    bool read_only, sync_operations;
    bool from_graph, dormant; /* A graph's memory is dormant, and counts as freed, until a launch
                                 allocates it. */
    unsigned references;      /* From graphs, or the times that it was imported. */
    struct pool *pool;
    const struct ptx_variable *variable;
    struct advice *advice; /* For managed memory; null until some is given. */
};

struct allocation_request {
    enum vgpu_allocation_kind kind;
    struct device *device;
    struct vgpu_context *context;
    uint64_t size;
    bool read_only, from_graph;
    void *host;       /* Memory that is there already, or null. */
    uint64_t address; /* With `host`: where it appears, or 0 for anywhere. */
};

CUresult vgpu_allocate(const struct allocation_request *request,
                       struct vgpu_allocation **allocation);
/* Destroys it, unless a graph can allocate it again. */
void vgpu_allocation_free(struct vgpu_allocation *allocation);
/* A graph allocates its memory, whose bytes start unwritten. */
void vgpu_allocation_wake(struct vgpu_allocation *allocation);
/* Moves the allocation's bytes to these pages of the shared file. */
void vgpu_allocation_move(struct vgpu_allocation *allocation, void *pages);
/* The one that holds the address, or null. */
struct vgpu_allocation *vgpu_allocation_at(uint64_t address);
/* The one that starts at the address, or null. */
struct vgpu_allocation *vgpu_allocation_starting(uint64_t address);
bool vgpu_allocation_overlaps(uint64_t address, uint64_t size);
/* How many bytes a copy can reach from the address on: to the end of its allocation, or of the
 * mappings that follow it. A card does not copy across two registered buffers. */
uint64_t vgpu_room_at(uint64_t address);
/* Where the bytes are, or null unless there is room for them and they are not dormant.
 *
 * Addresses and textures change under both LOCK_VIRTUAL_GPU and LOCK_VIRTUAL_ADDRESSES, so either
 * is enough here. A running kernel takes only the second, under which nothing waits. */
char *vgpu_bytes(uint64_t address, uint64_t size);
uint64_t vgpu_free_memory(const struct device *device);

static inline bool vgpu_allocation_is_on_host(const struct vgpu_allocation *allocation) {
    return allocation->kind >= ALLOCATION_PINNED;
}

/* The host will not map `size` more bytes. Says which limit is the cause, and returns
 * CUDA_ERROR_OUT_OF_MEMORY, from which a program may recover. */
CUresult vgpu_host_refuses(uint64_t size);

/* Show registered or mapped memory to kernels, joined to its neighbours, and take it away. */
void vgpu_piece_add(const struct vgpu_allocation *piece);
void vgpu_piece_remove(const struct vgpu_allocation *piece);
/* The end of the joined pieces around the address. */
uint64_t vgpu_pieces_end(uint64_t address);

/* Gives up an allocation's pages of a shared file. */
void vgpu_shared_pages_release(char *pages);

/* Refuses the kinds of shareable handle that the card would refuse. */
CUresult vgpu_check_handle_types(unsigned types);

struct vgpu_stream;

/* Refuses work on a graph's dormant memory, unless a graph could allocate it before that work runs.
 * The stream may be null. */
CUresult vgpu_check_awake(const struct vgpu_stream *stream, uint64_t address);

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

/* For exec_host. Does not take the virtual GPU's lock. */
const struct texture_object *vgpu_find_texture(void *context, uint64_t handle);

/* ---- Transfers ---- */

struct vgpu_copy {
    struct vgpu_copy_side {
        uint64_t address, pitch, slice;
        bool pageable;
    } to, from;
    uint64_t width, height, depth;
};

/* Check a copy or a fill as a card does. A graph's dormant memory passes. */
CUresult vgpu_copy_prepare(const CUDA_MEMCPY3D *parameters, struct vgpu_copy *copy);
CUresult vgpu_fill_check(const CUDA_MEMSET_NODE_PARAMS *fill);
/* These fail only if the memory has been freed since, or is dormant. */
CUresult vgpu_copy_run(const struct vgpu_copy *copy);
CUresult vgpu_fill_run(const CUDA_MEMSET_NODE_PARAMS *fill);
