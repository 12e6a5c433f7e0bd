/* A CUDA driver with no card. Its interface is the driver API itself, plus the hooks below.
 *
 * Work runs to its end inside the call that submits it, unless its stream is held up by a host
 * callback or a wait on a value: then a worker thread runs it later. A kernel that fails is
 * reported as a card reports it, by success from the launch and a sticky error afterwards.
 * Each pinned or managed allocation or variable has whole pages to itself.
 * Thread-safe. Raises no findings. */
#pragma once

#include "exec/exec.h"
#include "profile/profile.h"

#include <cuda.h>

/* A launch that the virtual GPU has accepted. */
struct vgpu_launch_shown {
    CUfunction function; /* As the program passed it, so possibly a CUkernel. */
    CUcontext context;
    const struct ptx_module *module;
    const struct ptx_function *kernel;
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_size;
    const void *arguments; /* `kernel->parameter_size` bytes. */
    bool in_graph;         /* It runs whenever the graph is launched, and not now. */
};

/* One step of a graph's launch. A child graph's steps stand between two empty ones. */
struct vgpu_node_shown {
    uint32_t index;               /* Counts from 0 in each launch. */
    const uint32_t *dependencies; /* Earlier indices. */
    size_t dependency_count;
    const void *origin;        /* From `node_origin`. */
    const CUDA_MEMCPY3D *copy; /* These two are null for other kinds of step. */
    const CUDA_MEMSET_NODE_PARAMS *fill;
};

enum vgpu_lack {
    VGPU_LACKS_FEATURE, /* `name` is a phrase, such as "thread block clusters". */
    VGPU_LACKS_PTX,     /* The kernel `name` has machine code only. */
    VGPU_LACKS_PARSER,  /* The kernel `name` has PTX that we cannot read; `detail` says why. */
};

/* Any hook may be null. None is called under a lock, so each may call the driver API, except for
 * `node_origin`. */
struct vgpu_hooks {
    /* Asked when a bare cubin is loaded: the PTX that it was built from, as terminated texts to
     * link, allocated in `arena`. Returns their number. With none, the virtual GPU uses the cubin's
     * debug sections. */
    size_t (*find_ptx)(const void *cubin, size_t size, struct arena *arena, const char ***texts);

    /* Inside the call that launches a kernel, captures it, or sets a graph node to it. Returns a
     * cookie for the four below. */
    void *(*launch_accepted)(const struct vgpu_launch_shown *launch);
    /* Before each run. May set `pointers`, `checks`, `wants_footprint`, and all of `host` but
     * `find_texture`. What they point to must last until `launch_ended`. */
    void (*launch_starts)(void *cookie, const struct vgpu_launch_shown *launch,
                          struct exec_launch *run);
    /* After each run. `error` is the sticky error that the run caused, or CUDA_SUCCESS. */
    void (*launch_ended)(void *cookie, const struct vgpu_launch_shown *launch,
                         const struct exec_result *result, CUresult error);
    /* Just before `launch_ended`, if the kernel reached another device's memory with no peer
     * access, which fails the launch. Seen only under CHECK_RACE. */
    void (*launch_trespassed)(void *cookie, const struct span *span, CUdevice owner);
    void (*launch_released)(void *cookie);

    /* Inside the call that gives a graph's node its work. The result follows that work about. */
    const void *(*node_origin)(void);
    /* Inside cuGraphLaunch, before each step is submitted. */
    void (*node_starts)(const struct vgpu_node_shown *node);

    /* The call in progress returns CUDA_ERROR_NOT_SUPPORTED for something that a card can do.
     * `detail` may be null. */
    void (*unsupported)(enum vgpu_lack lack, const char *name, const char *detail);
};

enum { VGPU_MAX_DEVICES = 16 };

struct vgpu_options {
    const struct profile *profile; /* Null for the default. */
    unsigned device_count;         /* 0 means 1. */
    unsigned checks;               /* enum check_family */
    unsigned threads;              /* Host threads at most; 0 for all cores. */
    double kernel_timeout;         /* In seconds; 0 for none. */
    struct vgpu_hooks hooks;
};

/* Copies the options. Call it once, before any entry point. */
void vgpu_configure(const struct vgpu_options *options);

/* The function behind an exported name, such as "cuMemAlloc_v2" but no per-thread variant, with
 * CUDA's signature; null if the virtual GPU lacks it. cuGetProcAddress is the caller's job. */
void *vgpu_find_entry(const char *name);

/* The PTX of a CUfunction or a CUkernel, parsed on first use and valid until it is unloaded.
 * Null for a bad handle or a kernel with no PTX. `module` may be null. */
const struct ptx_function *vgpu_kernel_ptx(CUfunction function, const struct ptx_module **module);
/* The variable of a loaded module that holds a device address, or null. */
const struct ptx_variable *vgpu_variable_at(uint64_t address, uint64_t *base);
/* Reads device memory with no context, and after a sticky error too. False unless the bytes lie
 * in one allocation. */
bool vgpu_read_memory(void *to, uint64_t address, size_t size);
/* Makes device memory count as unwritten again, as when a pool hands it to a new owner. */
void vgpu_mark_unwritten(uint64_t address, uint64_t size);

/* Whether the worker thread has anything left to run. */
bool vgpu_has_queued_work(void);
