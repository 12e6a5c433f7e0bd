/* One block as it runs. Its threads go in lockstep, an op at a time for all of them. Where they
 * part, each party is a path; the earliest runs while the others wait, and paths that meet become
 * one. */
#pragma once

#include "base/bitset.h"
#include "exec/run/worker.h"

/* Where a pointer came from. Other origins index the block's objects. */
enum { ORIGIN_NONE, ORIGIN_LOST, FIRST_ORIGIN };

enum value_form {
    UNIFORM, /* `base` for every thread. */
    AFFINE,  /* `base` plus `step` times the thread's index, wrapping at the value's width. */
    VARYING, /* In `lanes`. */
    /* Still in the memory that it was loaded from. Only the functions of compute.h can meet this.
     */
    LENT = VARYING | 4,
};

/* A slot's contents for all of a block's threads. */
struct value {
    uint64_t base;
    union {
        struct {
            uint8_t form;
            bool tainted; /* Some lanes hold what was never written: see `taints`. */
            /* A vector loop can read `lanes` as they are, whichever threads are active: all of
             * them are valid, or the first warp's if it is UNIFORM. */
            bool is_ready;
            /* The warps from `spread_first` to here hold a copy of a value that is not VARYING. */
            uint8_t spread_end;
            uint32_t origin;
        };
        uint64_t state; /* To test or set them all at once. */
    };
    void *lanes;
    union {
        int64_t step[3];
        struct {
            const uint8_t *start; /* Lane 0's place. */
            ptrdiff_t warp_step;
        } lent;
    };
    struct taints *taints;
    uint16_t warp_size; /* The bytes of one warp's lanes. */
    uint8_t spread_first;
    bool wide;
};

_Static_assert(sizeof(struct value) == SLOT_SIZE, "ops find their operands by it");

enum {
    STATE_IRREGULAR = 0xffff,
    STATE_LENT = LENT & ~VARYING,
    STATE_TAINTED = 0xff00,
    STATE_CACHE_SHIFT = 16,
    STATE_READY = 1 << STATE_CACHE_SHIFT,
    STATE_VARYING = VARYING | STATE_READY,
    STATE_ORIGIN_SHIFT = 32
};

/* The state without the part that only says what is cached. */
#define STATE_MEANING (~((uint64_t)UINT16_MAX << STATE_CACHE_SHIFT))

/* Something that a pointer may point into. */
struct exec_object {
    struct fault_object description; /* Its base is a generic address. */
    struct backing *backing;
    uint64_t offset; /* In the backing; for local memory, in each thread's part of it. */
    struct exec_region *region;
    uint32_t origin;
    bool freed;
    /* It spans several regions, and has no backing. Each piece is then an object of its own. */
    bool has_pieces;
    bool read_only;
    bool is_never_written;                  /* By this launch, as far as its code shows. */
    const struct exec_object *whole;        /* That it is a piece of, or null. */
    uint32_t read_watchers, write_watchers; /* A bit for each observer to tell. */
    /* Where its bytes are, once it is known that a read needs no check but of its bounds. A word of
     * 4 bytes, or of 8, may start before its entry in `direct_ends`. Those are 0 until then. */
    const uint8_t *direct;
    uint64_t direct_ends[2];
    bool keeps_plans; /* What regular_access.h has found of it still holds. */
    struct partial_sums {
        uint8_t *sums; /* Or null. See partial_sums.h. */
        uint64_t adds;
        uint8_t size;
        bool is_refused;
    } partial;
};

/* The calls that led to a frame. Kept for the whole launch, so that a fault can name them later. */
struct call_chain {
    const struct op *call;
    const struct call_chain *caller;
};

/* A function's registers for the threads that called it together. */
struct exec_frame {
    const struct exec_program *program;
    struct value *values;
    /* These three are by an op's `cache`. */
    const struct exec_object **last_objects;
    struct regular_access **regular_accesses;
    void *op_states[OBSERVER_COUNT];
    struct split **splits; /* By a branch's `split`; null until a whole block has taken it. */
    uint64_t *kept;        /* The slots that waiting threads still need, while this frame runs. */
    struct exec_frame *caller, *next_spare;
    const struct op *call;
    struct call_chain *chain;
    const struct exec_object *locals;
    uint32_t depth, thread_count;
    uint32_t stack_base, stack_top;
};

enum path_state {
    PATH_READY,
    PATH_YIELDED,
    PATH_AT_WARP,
    PATH_AT_WARPGROUP,
    PATH_AT_CLUSTER,
    PATH_AT_BARRIER, /* Plus its number. */
};

struct path {
    struct mask mask;
    struct exec_frame *frame;
    const struct op *op;
    unsigned state;
};

/* The threads that are running, and the forms of that set which the fast paths need. */
struct active {
    struct mask mask;
    /* The same for the same threads, if they are several and are solid or fill their box; else 0.
     */
    uint64_t identity;
    unsigned count, first, end;
    unsigned vector_first, vector_end; /* Widened to whole warps. */
    unsigned low[3], high[3];          /* A box of thread indices around them. */
    bool solid;                        /* Every lane from `first` to `end`. */
    bool fills_box;
    bool sparse;        /* So few that they are best taken one by one. */
    bool leads_vectors; /* They are not sparse, and some are in the first warp. */
};

enum { BARRIER_LIMIT = 16 };

struct barrier {
    struct mask arrived, truths;
    uint32_t expected;
};

/* Why a block may be run again afterwards. */
enum block_interest { INTEREST_FAULT = 1, INTEREST_WATCH = 2 };

struct block {
    struct exec_run *run;
    struct worker *worker;
    const struct simd *simd;
    const struct shape *shape;
    uint64_t number; /* In the grid's order. */
    uint32_t index[3];
    bool plain;
    bool goes_slowly; /* It is plain, or an observer watches each op. */
    bool has_fenced;
    uint8_t interest;   /* A set of enum block_interest. */
    uint32_t observers; /* The run's. */
    void *states[OBSERVER_COUNT];

    struct exec_frame *frame;
    const struct op *op;
    const struct op *meeting; /* The earliest op at which another path of this frame is ready. */
    struct active active, everyone;
    struct {
        const void *sources[OPS_MAX_SOURCES];
        ptrdiff_t steps[OPS_MAX_SOURCES];
    } operands; /* Of the vector loop that is running. */
    VECTOR(struct path) paths;
    struct mask alive;
    unsigned alive_count;
    const struct op *forced; /* A warp operation that goes ahead without its missing lanes. */

    /* To tell a loop that waits from one that works. */
    unsigned ticks, polling_threads;
    bool polled, stuck;
    /* What it has polled during its latest turn. */
    struct block_poll {
        uint64_t address; /* In global memory, or 0. */
        bool host_reaches;
        bool is_inside; /* Something that only the launch's own threads can change. */
    } poll;
    bool has_advanced; /* In a way that its registers do not show, as by changing memory. */
    uint64_t back_edges, state_hash;

    struct exec_frame *root;
    struct map spare_frames; /* By function id. */
    struct call_chain root_chain;
    struct map chains; /* By caller and call. */

    VECTOR(struct exec_object *) objects, summed;
    struct map objects_by_address, objects_by_variable;
    struct map unwatched_objects;   /* By the origin of the object that each is a copy of. */
    struct map rebasing_ops;        /* See is_rebased() in verdict.c. */
    struct exec_object **arguments; /* For each of the launch's pointers, as needed. */
    struct exec_object **shared;    /* The kernel's static variables, then the dynamic one. */
    struct exec_object *parameters;
    struct backing local;
    uint32_t local_stride;

    uint32_t barriers_in_use;
    struct barrier barriers[BARRIER_LIMIT];
    struct cluster *cluster; /* Null where each block is alone. */
    unsigned rank;
    struct mask at_cluster_barrier; /* Those that have arrived since it last opened. */
    struct mbarriers *mbarriers;    /* These two are null until they are needed. */
    struct tile_workspace *tiles;
    struct text output;

    VECTOR(struct staged_taint) staged_taints;
};

#define FOR_ACTIVE(lane, block) \
    FOR_LANES_BETWEEN (lane, &(block)->active.mask, (block)->active.first, (block)->active.end)

static inline struct value *block_source(const struct block *block, const struct op *op,
                                         unsigned index) {
    return &block->frame->values[op_sources(op)[index]];
}

static inline bool block_has_failed(const struct block *block) {
    return block->run->stopped;
}

/* ---- block.c ---- */

enum block_status { BLOCK_DONE, BLOCK_WAITING };

struct block *block_create(struct worker *worker);
void block_destroy(struct block *block);
void block_start(struct block *block, uint64_t number);
/* Runs until every thread has exited, the launch has failed, or all wait for another block. */
enum block_status block_run(struct block *block);
/* Those three take a cluster as a whole, and these take one of its blocks. */
struct block *block_create_alone(struct worker *worker, struct cluster *cluster, unsigned rank);
void block_start_alone(struct block *block, uint64_t number);
enum block_status block_run_alone(struct block *block);
void block_index_of(const struct exec_run *run, uint64_t number, uint32_t index[3]);

/* ---- paths.c ---- */

void active_set(struct active *active, const struct shape *shape, const struct mask *mask);
/* Sets threads aside. Those that were running stop doing so when the op returns false. */
void path_park(struct block *block, const struct mask *mask, struct exec_frame *frame,
               const struct op *op, unsigned state);
/* The same, where `paths` has room and no others wait there. */
static inline void path_add(struct block *block, const struct mask *mask, struct exec_frame *frame,
                            const struct op *op, unsigned state) {
    struct path *path = &block->paths.items[block->paths.count++];
    path->mask = *mask;
    path->frame = frame;
    path->op = op;
    path->state = state;
}

/* The running threads have come to `op`, at or past the block's `meeting`. True if they run on from
 * there, with those who waited for them; false if they were parked. */
bool path_meet(struct block *block, const struct op *op);
/* Moves those of `lanes` that are in path `index` on to the next op. */
void path_advance(struct block *block, size_t index, const struct mask *lanes);
void paths_drop_empty(struct block *block);
/* Makes every path in the state ready. False if there is none. */
bool paths_wake(struct block *block, enum path_state state);
/* Makes the earliest ready path the running one. False if there is none. */
bool path_resume(struct block *block);
/* Makes `frame` the running one, for the same threads. */
void path_enter_frame(struct block *block, struct exec_frame *frame);

/* ---- interpret.c ---- */

/* Runs the active threads until they part, wait, exit or meet others. */
void interpret(struct block *block);
void interpret_prologue(struct block *block);

/* The ops. Those that return a bool give false if the threads do not simply go on to the next. */

/* Any but a load, a store, a jump or a branch. */
bool op_run(struct block *block, const struct op *op);
void special_run(struct block *block, const struct op *op);
/* A special register's value for any thread of the launch. False if it changes with time. */
bool special_value(const struct exec_run *run, const struct op *op, uint64_t block, unsigned lane,
                   uint64_t *bits);
bool atomic_run(struct block *block, const struct op *op);
/* One element, which gives its old value. */
uint64_t atomic_update_element(struct block *block, const struct op_atomic *atomic, unsigned size,
                               const struct backing *backing, uint64_t offset, uint64_t b,
                               uint64_t c);
bool async_copy_run(struct block *block, const struct op *op);
bool barrier_run(struct block *block, const struct op *op);
/* Releases the barriers that only waited for threads which have now exited. */
void barriers_update(struct block *block);
bool warp_run(struct block *block, const struct op *op);
bool call_run(struct block *block, const struct op *op);
void call_return(struct block *block, const struct op *op);
void call_exit(struct block *block, const struct op *op);
/* Starts the kernel's own frame for all the block's threads. */
void call_enter_kernel(struct block *block);
/* A call by `lanes` to a function that has no body. */
void builtin_run(struct block *block, const struct op *op, const struct ptx_function *function,
                 const struct mask *lanes);
