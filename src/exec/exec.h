/* Runs kernels on the CPU, checking them as they go. Knows nothing of the CUDA API. */
#pragma once

#include "base/checks.h"
#include "base/span.h"
#include "ptx/fault.h"

#include <signal.h>

/* ---- Memory ---- */

/* The addresses that kernels can reach, with their shadow state. Thread-safe. No lock is held while
 * a kernel runs or a callback is made, and only two calls ever wait:
 *
 * - Starting, stepping or finishing a launch waits for the one that is running in the same memory.
 * - exec_memory_remove() waits for the running launch, if that has looked the region up. A launch
 *   that is between two steps is not running. */
struct exec_memory;

enum exec_region_flag {
    EXEC_REGION_WRITTEN = 1 << 0, /* Always counts as written: the host can write it unseen. */
    EXEC_REGION_READ_ONLY = 1 << 1,
};

struct exec_memory *exec_memory_create(void);
void exec_memory_destroy(struct exec_memory *memory);
/* Device addresses [address, address + size) are backed by `host`, which is aligned as `address`
 * is, to 16 bytes. They start unwritten. Freed regions that they overlap are forgotten. */
void exec_memory_add(struct exec_memory *memory, uint64_t address, void *host, uint64_t size,
                     unsigned flags);
/* The region is remembered as freed, for a bounded time. Its backing is no longer touched. */
void exec_memory_remove(struct exec_memory *memory, uint64_t address);
/* For copies and fills from outside a kernel. A range that is in no region counts as written. */
void exec_memory_mark_written(struct exec_memory *memory, uint64_t address, uint64_t size);
void exec_memory_mark_unwritten(struct exec_memory *memory, uint64_t address, uint64_t size);
void exec_memory_copy_written(struct exec_memory *memory, uint64_t to, uint64_t from,
                              uint64_t size);
/* The first address before `end` whose state is `written`, or `end`. Both lie in one region. */
uint64_t exec_memory_find_written(struct exec_memory *memory, uint64_t address, uint64_t end,
                                  bool written);

/* ---- Modules ---- */

/* A module's code, prepared a kernel at a time when first launched. */
struct exec_module;

/* `addresses` has, by variable id, where each defined global and constant variable lives: a region
 * of its own, which the caller adds and fills. It is copied; `ptx` is borrowed. */
struct exec_module *exec_module_create(const struct ptx_module *ptx, const uint64_t *addresses);
void exec_module_destroy(struct exec_module *module);
/* Writes a variable's initial value, addresses included, to `host`. */
void exec_module_initialize(const struct exec_module *module, const struct ptx_variable *variable,
                            void *host);

/* ---- Launches ---- */

struct texture_object;

/* What the executor needs from whoever runs it. Any function may be null, and may be called from
 * any of the executor's threads. None may call back into exec_memory. */
struct exec_host {
    void *context;
    const struct texture_object *(*find_texture)(void *context, uint64_t handle);
    /* The block of a framework's pool that holds the address, or else the nearest before it. Asked
     * for pointers of unknown origin; false if the address is in no pool. */
    bool (*find_pool_block)(void *context, uint64_t address, struct kernel_pointer *block);
    /* About ten times a second during a long launch, on the launching thread. */
    void (*progress)(void *context, uint64_t blocks_done, uint64_t block_count);
};

struct exec_launch {
    struct exec_memory *memory;
    struct exec_module *module;
    const struct ptx_function *kernel;
    uint32_t grid[3], block[3];
    uint32_t cluster[3]; /* Zeros where none was asked for. Each divides the grid's. */
    uint32_t dynamic_shared_size;
    const void *arguments; /* `kernel->parameter_size` bytes. */
    /* Pointers that are not listed are held to the region that they point into. */
    const struct kernel_pointer *pointers;
    size_t pointer_count;
    unsigned checks; /* enum check_family */
    bool cooperative;
    bool may_overlap;   /* With the launch before it, until it runs griddepcontrol.wait. */
    bool runs_children; /* Else a kernel that launches kernels is unsupported. */
    bool wants_footprint;
    bool records_writes; /* For other launches' CHECK_INIT, where this one has none. */
    /* The memory is a copy, in which the program's other launches do not run. */
    bool is_replay;
    bool distrusts_tensor_maps; /* They may not be laid out as tensor_map.h says. */
    bool plain;                 /* Turns the fast paths off, to test them against. */
    unsigned threads;           /* Host threads at most; 0 for all cores. */
    unsigned multiprocessors;
    uint64_t
        resident_blocks; /* How many blocks, or clusters, the card holds at once; 0 for no limit. */
    uint64_t heap_size, print_size;
    uint64_t stack_size; /* The bytes that a thread has for recursion; 0 for no limit. */
    double timeout;      /* In seconds; 0 for none. */
    const volatile sig_atomic_t *interrupt; /* Stops the launch once it is set. May be null. */
    bool explains; /* Faults get their trails, and CHECK_NUMBERS and watches are acted on. */
    struct exec_questions *questions; /* Of exec/questions.h, or null. */
    struct exec_rerun *rerun;         /* The executor's own. */
    struct exec_host host;
};

/* A check left part of a launch unchecked. */
struct exec_give_up {
    const char *check;  /* Its family, as `--check` spells it. */
    const char *reason; /* Both are constant strings. */
};

/* What a launch does while its neighbour in the stream may be running too. */
struct exec_overlap {
    /* Each instruction's accesses before the wait for the launch before it. */
    const struct exec_early_access {
        struct fault_access first; /* Only its instruction and its callers. */
        const struct span *spans;
        size_t span_count;
    } * early;
    size_t early_count;
    /* Those that follow their block's signal that the next launch may begin. */
    const struct span *late;
    size_t late_count;
    bool signals;             /* Some block gives that signal, */
    bool fences_first;        /* and each that does has published its writes by then. */
    bool signals_before_wait; /* Every block does, while the launch before may still be running. */
};

/* A launch that a kernel has made. */
struct exec_child {
    const struct ptx_function *kernel;
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_size;
    struct fault_access made_at;
    uint8_t arguments[];
};

static inline size_t exec_child_size(const struct exec_child *child) {
    return sizeof *child + child->kernel->parameter_size;
}

/* Fills in a FAULT_CHILD_LAUNCH's kernel and shape. */
void exec_child_describe(const struct exec_child *child, struct fault *fault);

struct exec_result {
    struct arena arena;         /* Holds the faults, the output and the spans' masks. */
    const struct fault *faults; /* In the order that they happened in a thread. */
    size_t fault_count;
    const struct fault *fatal; /* The one of them that ended the launch, or null. */
    const char *output;        /* Of printf. */
    size_t output_size;
    /* Every byte of global memory that the launch read, wrote or updated atomically, other than by
     * volatile accesses and by atomics that only load or may take a flag. No span crosses from one
     * region to another. Only one with a mask, which is used for scattered bytes in memory that the
     * host cannot reach, may overlap another of its kind.
     */
    const struct span *footprint;
    size_t span_count;
    /* The launch waited for, or signalled, other work or the host through memory, as by a lock. Its
     * accesses may be ordered in ways that streams do not show, so they prove no stream race. */
    bool synchronizes;
    bool releases; /* It has published its writes through some flag, if only to its own blocks. */
    const struct exec_overlap *overlap; /* Null if it takes no part in a dependent launch. */
    /* For the caller to run in this order, each with its own children before the next. */
    const struct exec_child *const *children;
    size_t child_count;
    const struct exec_give_up *give_ups; /* Each reason once. The caller must report them. */
    size_t give_up_count;
};

/* A launch that is under way. Between its steps others may run in its memory, so that one kernel
 * can wait for another. */
struct exec_run;

enum exec_state {
    EXEC_ENDED,
    EXEC_GOES_ON, /* Its blocks wait, but something has changed during this step. */
    EXEC_STUCK,   /* Nothing has, and nothing will until its memory is changed from outside. */
};

/* Borrows the launch. The block has at most 1024 threads, and no dimension is 0. A step must
 * follow at once. */
struct exec_run *exec_start(const struct exec_launch *launch);
/* Runs until the launch ends or its threads can only wait. Unless `patience` is 0, it also returns
 * once blocks have polled global memory for so many seconds, with none starting or ending. */
enum exec_state exec_step(struct exec_run *run, double patience);
/* For one that has not ended: global memory that it polls, or 0. `host_reaches` is then set. */
uint64_t exec_polled_address(const struct exec_run *run, bool *host_reaches);
/* Frees the run. If it has not ended, it stops with a deadlock whose circumstances are
 * `standstill`, or with no fault if that is null. */
void exec_finish(struct exec_run *run, const struct fault_standstill *standstill,
                 struct exec_result *result);
/* All of that, for a launch that has its memory to itself. */
void exec_run(const struct exec_launch *launch, struct exec_result *result);
void exec_result_free(struct exec_result *result);
