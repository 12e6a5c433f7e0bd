/* One launch of a kernel, from the call that asks for it until its faults have been reported. */
#pragma once

#include "exec/exec.h"
#include "ledger/call.h"
#include "ledger/module.h"

#include <stdatomic.h>

/* A launch as the program asked for it, through any call. Its pointers are the program's. */
struct launch_request {
    enum launch_form {
        LAUNCH_PLAIN,
        LAUNCH_COOPERATIVE,
        LAUNCH_EXTENDED, /* cuLaunchKernelEx: `config` */
        LAUNCH_OTHER,    /* A graph's node or a legacy call. */
    } form;
    CUfunction function;
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_size;
    uint32_t cluster[3]; /* Zeros unless an attribute gives it. */
    CUstream stream;
    void **parameters, **extra;
    const CUlaunchConfig *config;
    bool cooperative;
    bool may_overlap; /* With the launch before it, on purpose. */
};

/* A launch, or a graph's, for a back end that keeps a log of them. */
struct launch_mark {
    const struct stream_identity *stream;
    const struct site *site;
    const struct kernel *kernel; /* May be null, */
    void *const *parameters;     /* and so may its list of arguments. */
    const struct graph_plan *graph;
    bool may_overlap;
    /* These belong to the back end. */
    struct stream_log *log;
    struct launch_origin *origin;
    uint64_t after, breadcrumb;
    bool is_young;
};

/* An argument as the adapter saw it, or a Numba array as its parameters describe it. */
struct argument {
    enum cuwhy_argument_kind kind;
    const struct value_type *type; /* Or null. */
    uint64_t data;
    uint64_t start, size; /* The bytes that an array or a buffer spans. */
    uint32_t rank;
    const int64_t *shape, *strides;
};

/* An allocation, as it was when a launch was described. */
struct launch_owner {
    uint64_t start, size;
    bool freed;
};

struct launch {
    atomic_uint references;
    struct kernel *kernel;
    struct context *context;
    const struct site *site;
    enum cuwhy_framework framework;
    bool from_runtime;
    uint32_t grid[3], block[3], cluster[3];
    uint32_t dynamic_shared_size;
    bool cooperative, may_overlap;
    /* For one that a kernel has made: where. `site` is then that of the host's launch. */
    const struct fault_access *made_at;
    uint64_t node_serial; /* From allocation_note_graph_node(). Only for a graph's launch. */

    uint32_t readable_slots;   /* Fewer than the kernel has if its argument list is too short. */
    uint64_t unreadable_entry; /* The entry after those, if the list itself could be read. */
    bool packed;               /* The arguments came in one buffer, */
    size_t packed_size;        /* of this size. */
    struct launch_note note;
    /* `kernel->signature.size` bytes, zero where the program's could not be read. */
    uint8_t *bytes;
    struct {
        struct argument *items;
        size_t count;
    } described; /* By the adapter; meaningful only with `note.words`. */
    /* These lie inside the record, unless structs hold more than one for each parameter. */
    VECTOR(struct kernel_pointer) pointers;
    VECTOR(struct launch_owner) owners; /* By pointer. Only for a graph's launch. */
    bool has_spilled_pointers;
    bool has_stray_pointer; /* A declared pointer is neither null nor among `pointers`. */

    /* While allocation_version() stays at this, the same request would make the same launch, and be
     * treated alike. Whatever goes by more than the ledger, or finds a fault, sets it to 0. */
    uint64_t valid_for_version;
    /* It rests on more allocations than its pointers' own, so it is not enough that those are alike
     * at a later version. */
    bool depends_on_others;
    bool is_repeat; /* It has been made before; see ledger/launch_repeats.h. */
    /* How a card made it, for its repeats. These belong to driver/card/. */
    struct checked_kernel *checked_kernel;
    const char *why_unchecked;
    void **checked_parameters; /* Freed when it can no longer be repeated. */

    bool arguments_wrong; /* A finding has said so, and faults that follow from it are left out. */
    _Atomic bool is_outdated; /* A graph repeats it, and its pointers' allocations have changed. */
    _Atomic uint64_t latest_work; /* The id of the work that last ran it. */
    struct exec_result *replayed; /* On a card, what its replay found, if that was any fault. */
    uint64_t shown_number;        /* Among the launches that --show or --dump selected. */
};

/* Reads the request's arguments, and finds what each pointer may reach. */
struct launch *launch_create(struct call *call, const struct launch_request *request,
                             struct kernel *kernel, struct context *context,
                             struct launch_note note);
/* Borrows the child. */
struct launch *launch_of_child(const struct launch *root, struct kernel *kernel,
                               const struct exec_child *child);
struct launch *launch_copy(const struct launch *launch);
/* Call for a launch that goes into a graph, so that it can be rebound. */
void launch_note_owners(struct launch *launch);
/* For such a launch: null if its pointers' allocations are as they were, else a
 * copy whose pointers reach what is there now. */
struct launch *launch_rebind(const struct launch *launch);
/* For use after the call has returned. Both are thread-safe, and take null. */
struct launch *launch_retain(struct launch *launch);
void launch_release(struct launch *launch);

/* For an old launch that will soon be released, and whose memory a new one will then take. */
static inline void launch_prefetch(const struct launch *launch) {
    enum { LINE = 64, USUAL_SIZE = 8 * LINE };
#pragma GCC unroll 8
    for (uintptr_t at = 0; at < USUAL_SIZE; at += LINE)
        __builtin_prefetch((const void *)((uintptr_t)launch + at));
}

enum { LAUNCH_WARP_SIZE = 32 };

/* The blocks in a grid, or the threads in a block. */
static inline uint64_t launch_volume(const uint32_t extent[3]) {
    return (uint64_t)extent[0] * extent[1] * extent[2];
}

/* A slot's first eight bytes, zero-extended. */
uint64_t launch_slot_value(const struct launch *launch, uint32_t slot);
/* The parameter that holds this offset of the argument buffer, or null. */
const struct parameter *launch_parameter_at(const struct launch *launch, uint32_t offset);
/* Of the pointers that reach an address, the nearest before it; or null. */
const struct kernel_pointer *launch_pointer_to(const struct launch *launch, uint64_t address);
/* Whether an argument leads to pinned or managed memory. */
bool launch_reaches_host(const struct launch *launch);
/* The user's name for the argument that reaches an address, or null. */
const char *launch_name_at(const struct launch *launch, uint64_t address);
/* What was passed for one of the signature's parameters; CUWHY_ARGUMENT_OTHER if unknown. */
struct argument launch_argument(const struct launch *launch, const struct parameter *parameter);
uint64_t argument_element_count(const struct argument *array);
/* `order` is 'C' or 'F'. */
bool argument_is_contiguous(const struct argument *array, char order);

/* For the executor: the pool's block that holds an address, or whose rounding does. */
bool launch_find_pool_block(void *unused, uint64_t address, struct kernel_pointer *block);
