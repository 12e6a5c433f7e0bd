/* What stands behind our libcuda: a card's driver or the virtual GPU. A back end returns results,
 * and calls no handler. No lock may be held across any of these. */
#pragma once

#include "api/table.h"
#include "host/lock.h"

struct call;
struct context;
struct copy;
struct graph_plan;
struct launch;
struct launch_mark;
struct launch_request;
struct library_work;
struct module;
struct operator_call;
struct plan_node;
struct profile;
struct ptx_module;
struct ptx_variable;
struct survey;
struct suspects;
struct work;
struct work_result;

/* How far the host has waited, and so which results a back end may take for final. */
enum backend_wait {
    BACKEND_NOT_WAITED,
    BACKEND_WAITED, /* For some work. */
    BACKEND_ENDING, /* A context or the process is about to end. */
};

struct backend {
    /* It runs kernels inside the process: their results come with the call, and a wild pointer
     * would crash cuwhy's own code. */
    bool is_virtual;
    const struct profile *profile; /* Null where each device is asked for its limits. */

    /* The function behind a call of the driver API, or null. */
    void *(*find_entry)(enum api_id id);
    /* Whether it answers cuGetProcAddress and cuGetExportTable itself. */
    bool has_private_entries;

    /* Makes the program's call for a launch that runs now, and leaves the result in the call. The
     * work is completed at once, or by a later result. */
    void (*launch)(struct call *call, const struct launch_request *request, struct work *work);
    /* Readies a kernel's node, which the program has just put into an executable graph. May be
     * null. */
    void (*prepare_node)(struct graph_plan *plan, struct plan_node *node);
    /* Around the readying of a new executable graph's nodes, and when the program changes or
     * destroys that graph. May be null. */
    void (*begin_plan)(struct graph_plan *plan, CUgraph graph);
    void (*finish_plan)(struct graph_plan *plan);
    void (*end_plan)(struct graph_plan *plan);
    /* Like `launch`. `works` has the work of each node, or is null if it was not made. */
    void (*launch_graph)(struct call *call, struct graph_plan *plan, CUstream stream,
                         struct work *const *works);

    /* Around a launch or a graph's, whose work has by then been submitted, or is null if it was
     * refused. The third lists what may have caused a context's error. All may be null. */
    void (*before_launch)(struct launch_mark *mark);
    void (*after_launch)(const struct launch_mark *mark, const struct work *work);
    void (*find_suspects)(struct context *context, CUresult error, struct suspects *suspects);

    /* Readies an operator that runs now, in its own context, and may add to its work's spans. Takes
     * and returns what cuwhy_operator_submit() does. */
    unsigned (*begin_operator)(struct operator_call *op, struct work *work, int64_t *words);
    /* Likewise for a library's call. Gives the error that a launch on the stream would. */
    CUresult (*begin_library)(struct library_work *library, CUstream stream, struct work *work);
    /* Looks at some of its operands, in their turn on its stream. Those after the `leading` ones
     * may find nothing, unless one of those has a NaN or an infinity. */
    void (*survey)(const struct operator_call *op, struct survey *const *surveys, size_t count,
                   size_t leading);
    /* Adds the node that stands for either to a capture. Null where their kernels are nodes. */
    CUresult (*capture_operator)(CUstream stream);

    /* The next result that has come to light, or null. Release it before taking another. */
    struct work_result *(*take_result)(enum backend_wait wait);
    void (*release_result)(struct work_result *result);
    /* After the program has unloaded a module or destroyed a context. Both may be null. */
    void (*module_ended)(struct module *module);
    void (*context_ended)(struct context *context);
    /* Before the last results are taken. May be null. */
    void (*process_ends)(void);
    /* The error that a context has, after a short wait for its work. May be null. */
    CUresult (*final_error)(const struct context *context);

    /* Reports what a call that failed with CUDA_ERROR_NOT_SUPPORTED lacked, if it can tell.
     * `launch` and the function itself may be null. */
    void (*explain_unsupported)(struct call *call, const struct launch *launch);
    /* The PTX that stands for a kernel's module. Null if there is none. */
    const struct ptx_module *(*find_ptx)(struct module *module, CUfunction function,
                                         CUdevice device);
    /* Reads device memory, in `context` or the current one, with at most a short wait. */
    bool (*read_memory)(struct context *context, void *to, uint64_t address, size_t size);
    /* The module's variable that holds a device address, or null. May itself be null. */
    const struct ptx_variable *(*variable_at)(uint64_t address);
    /* A pool has handed this memory to a new owner. May be null. */
    void (*mark_unwritten)(uint64_t address, uint64_t size);
    /* The first address before `end` whose state is `written`, or `end`. May be null. */
    uint64_t (*find_written)(uint64_t address, uint64_t end, bool written);
    /* It has accepted a copy or a fill. Null if it follows their bytes by itself. */
    void (*note_copy)(const struct copy *copy);
    /* Whether queued work stays still until the program's next call or callback. Null where the
     * host cannot watch memory. */
    bool (*is_idle)(void);
};

/* Set by backend_install(), before any handler runs. */
extern const struct backend *backend;
void backend_install(const struct backend *chosen);

/* Calls the back end's driver API, unrecorded and unchecked: BACKEND(cuCtxGetDevice)(&device). A
 * call that it lacks returns CUDA_ERROR_NOT_SUPPORTED. */
#define BACKEND(symbol) (lock_assert_none(), (__typeof__(symbol) *)backend_function(API_##symbol))

extern void *backend_entries[API_COUNT]; /* Null for what the back end lacks. */

/* Stands in for an entry of any signature. */
CUresult backend_not_supported(void);

static inline void *backend_function(enum api_id id) {
    return backend_entries[id] ? backend_entries[id] : (void *)backend_not_supported;
}

/* ---- Common questions ---- */

/* "NVIDIA H200". Valid for ever. */
const char *backend_device_name(CUdevice device);
/* 0 if the back end does not answer. */
int backend_attribute(CUdevice device, CUdevice_attribute attribute);
/* Whether the back end has memory at an address. */
bool backend_knows_address(uint64_t address);
/* Whether that memory is pinned or managed. */
bool backend_host_reaches(uint64_t address);
