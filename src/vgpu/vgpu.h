/* A CUDA driver with no card. Its interface is the driver API itself, and the functions below.
 *
 * Work runs to its end inside the call that submits it, unless its stream is held up by a host
 * callback, a wait on a value or a kernel that waits: then a worker thread runs it later. As on a
 * card, a callback does not begin at once: it does when the host waits for it, or has made no call
 * for a moment. A kernel that fails is reported as a card reports it, by success from the launch
 * and a sticky error afterwards. Each pinned or managed allocation or variable has whole pages to
 * itself. Thread-safe. It raises no findings, and calls nothing but what a job gives it. */
#pragma once

#include "exec/exec.h"
#include "profile/profile.h"

#include <cuda.h>

enum { VGPU_MAX_DEVICES = 16 };

struct vgpu_options {
    const struct profile *profile; /* Null for the default. */
    unsigned device_count;         /* 0 means 1. */
    unsigned threads;              /* Host threads at most; 0 for all cores. */
    double kernel_timeout;         /* In seconds; 0 for none. */
};

/* Copies the options. Call it once, before any entry point. */
void vgpu_configure(const struct vgpu_options *options);

/* The function behind an exported name, such as "cuMemAlloc_v2", with CUDA's signature; null if the
 * virtual GPU lacks it. Per-thread forms that take a stream, and cuGetProcAddress, are the caller's
 * job. */
void *vgpu_find_entry(const char *name);

/* ---- Checked launches. Those that come through the driver API run with no checks. ---- */

/* One run of a kernel. It, and what it points to, must last until its completion is released. */
struct vgpu_job {
    unsigned checks; /* enum check_family */
    bool wants_footprint, records_writes, may_overlap;
    struct exec_questions *questions; /* May be null. */
    const struct kernel_pointer *pointers;
    size_t pointer_count;
    struct exec_host host; /* But for `find_texture`. */
};

/* As cuLaunchKernelEx. `is_accepted` says whether the job will have a completion, which it may
 * even if the call fails. A stream that is being captured does not accept it. */
CUresult vgpu_launch(const CUlaunchConfig *config, CUfunction function, void **parameters,
                     void **extra, struct vgpu_job *job, bool *is_accepted);
/* These do the work of cuGraphLaunch: the first checks the arguments, and the second submits one
 * node, after those that it depends on. Nodes are numbered in the order of cuGraphGetNodes, with a
 * child graph's nodes in its place. `job` is for a kernel's node, and may be null. */
CUresult vgpu_graph_begin_launch(CUgraphExec graph, CUstream stream);
CUresult vgpu_graph_submit_node(CUgraphExec graph, size_t number, CUstream stream,
                                struct vgpu_job *job, bool *is_accepted);

struct vgpu_completion {
    struct vgpu_job *job;
    bool has_run; /* False if an earlier error stopped its stream. */
    struct exec_result result;
    CUresult error; /* The sticky error that it caused. */
    const struct ptx_module *module;
    const struct ptx_function *kernel;
    /* Another device's memory that it reached with no peer access, or null. */
    const struct span *trespass;
    CUdevice trespassed_device;
    /* Of the launches that it made, however indirectly, those that had faults. `result` has the
     * footprint of them all. */
    const struct vgpu_child {
        CUfunction function;
        const struct exec_child *launch;
        const struct fault *faults;
        size_t fault_count;
    } * children;
    size_t child_count;
};

/* The earliest that has not been taken, or null. One is out at a time, and this waits for that one:
 * so once it gives null, every job that has ended has been dealt with. */
struct vgpu_completion *vgpu_take_completion(void);
/* Raises SIGINT again if that stopped the kernel. */
void vgpu_release_completion(struct vgpu_completion *completion);
/* Gives the kernels that are still under way a moment to end, and then stops them. */
void vgpu_process_ends(void);

/* ---- Work that the caller carries out itself, in the current context ---- */

/* Waits until work on the stream would run at once. Fails as submitting it would. */
CUresult vgpu_await_stream(CUstream stream);
/* The same, but gives CUDA_ERROR_NOT_READY and does not wait. Unlike cuStreamQuery, it is allowed
 * while another stream is being captured. */
CUresult vgpu_poll_stream(CUstream stream);
/* Adds an empty node to the stream's capture. */
CUresult vgpu_capture_turn(CUstream stream);
/* Leaves a sticky error, as a kernel's fault does. */
void vgpu_fail(CUresult error);
/* Where the bytes are, until they are freed; null unless they lie in one piece of live memory. */
void *vgpu_host_bytes(uint64_t address, uint64_t size);
/* The first address before `end` whose state is `written`, or `end`. */
uint64_t vgpu_find_written(uint64_t address, uint64_t end, bool written);
void vgpu_mark_written(uint64_t address, uint64_t size);

/* ---- What it cannot do ---- */

enum vgpu_lack {
    VGPU_LACKS_FEATURE, /* `name` is a phrase, such as "thread block clusters". */
    VGPU_LACKS_ROOM,    /* The same, for a limit of the host's. `detail` says how to lift it. */
    VGPU_LACKS_PTX,     /* The kernel `name` has machine code only. */
    VGPU_LACKS_PARSER,  /* The kernel `name` has PTX that we cannot read; `detail` says why. */
};

struct vgpu_refusal {
    enum vgpu_lack lack;
    char *name, *detail; /* To free(). The detail may be null. */
};

/* Why this thread's call returned CUDA_ERROR_NOT_SUPPORTED, or ran out of memory, where a card
 * would have succeeded. False if a card refuses it too. */
bool vgpu_take_refusal(struct vgpu_refusal *refusal);

/* ---- Looking inside ---- */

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

/* Whether nothing will run until the next call, or until a callback begins. */
bool vgpu_is_idle(void);
