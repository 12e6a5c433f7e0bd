/* A function as the executor runs it: decoded ops in control-flow order, over a few reused slots.
 * Every operand is a slot. What is the same for a whole launch is computed once, by the prologue.
 */
#pragma once

#include "exec/ops/ops.h"

enum op_code {
    /* Pure: each has one result, and may be moved to the prologue. */
    OP_COMPUTE,
    OP_MOVE,
    OP_LITERAL,
    OP_SPECIAL,
    OP_ARGUMENT, /* Reads the kernel's argument buffer at a fixed offset. */
    OP_VARIABLE, /* A variable's or a function's address. */
    OP_CONFINE,  /* A move that narrows a pointer's origin to one variable of a local depot. */
    /* The address is the first source, and the data follow. */
    OP_LOAD,
    OP_STORE,
    OP_ATOMIC,
    OP_MBARRIER,
    OP_BULK_COPY, /* See async_ops.h for the sources of these two. */
    OP_TILE_PRODUCT,
    OP_MAP_UPDATE, /* A field's value and index, or the address of a map to copy. */
    OP_ASYNC_COPY, /* To, from, how many bytes to read, and whether to read none. */
    OP_ASYNC_COMMIT,
    OP_ASYNC_WAIT,
    OP_GROUP_COMMIT,
    OP_GROUP_WAIT,
    OP_SUMS, /* Only tells observers what the next instruction does with a product's sums. */
    OP_PROXY_FENCE,
    OP_CLUSTER_ADDRESS, /* A shared address, and a rank. */
    OP_CLUSTER_BARRIER,
    OP_FENCE,
    OP_PAUSE,
    OP_OTHER_LAUNCH, /* griddepcontrol. Its literal says whether it waits. */
    OP_JUMP,
    OP_BRANCH,
    OP_SWITCH,
    OP_CALL,  /* The first source is the function's address, and the arguments' words follow. */
    OP_STACK, /* alloca has a result and a source, stacksave the one and stackrestore the other. */
    OP_RETURN,
    OP_EXIT,
    OP_BARRIER, /* Its number, how many threads (0 for all), and a predicate to reduce. */
    OP_WARP,    /* The member mask, then up to three operands. */
    OP_ACTIVE_MASK,
    OP_WARP_UNIT, /* A matrix, texture or surface instruction. */
    OP_TRAP,
    OP_UNSUPPORTED,
};

/* What the executor knows about an OP_COMPUTE besides how to evaluate it. */
enum op_rule {
    RULE_NONE,
    RULE_ADD,
    RULE_SUBTRACT,
    RULE_MULTIPLY, /* The low half, plus the third source. */
    RULE_MULTIPLY_WIDE,
    RULE_NEGATE,
    RULE_COMPARE,
    RULE_MINIMUM,
    RULE_MAXIMUM,
    RULE_DIVIDE,
    RULE_REMAINDER,
    RULE_SHIFT_LEFT,
    RULE_SHIFT_RIGHT,
    RULE_AND,
    RULE_OR,
    RULE_XOR,
    RULE_RESIZE, /* Between 32 and 64 bits. */
    RULE_SELECT,
    RULE_WRAP, /* Adds the second source to the first where that is negative. */
    RULE_COUNT,
};

/* How the interpreter's loop takes an op. It does the commonest in line when their sources are
 * uniform: those are what loop counters and addresses are made of. All before LOAD write their one
 * result without asking whether a waiting thread needs its old value. */
#define OP_DISPATCHES(X) \
    X(ADD)               \
    X(SUBTRACT)          \
    X(AND)               \
    X(OR)                \
    X(XOR)               \
    X(SHIFT_LEFT)        \
    X(SHIFT_RIGHT)       \
    X(MULTIPLY)          \
    X(MULTIPLY_WIDE)     \
    X(RESIZE)            \
    X(WRAP)              \
    X(COMPARE)           \
    X(SELECT)            \
    X(COMPUTE_2)         \
    X(COMPUTE_3)         \
    X(MOVE)              \
    X(BLOCK_INDEX)       \
    X(LOAD_4)            \
    X(LOAD_8)            \
    X(LOAD)              \
    X(STORE)             \
    X(JUMP)              \
    X(BRANCH)            \
    X(BARRIER)           \
    X(OTHER)

#define OP_DISPATCH_NAME(name) DISPATCH_##name,
enum op_dispatch { OP_DISPATCHES(OP_DISPATCH_NAME) };

/* What comparing two numbers can show. */
enum { OUTCOME_LESS = 1, OUTCOME_EQUAL = 2, OUTCOME_GREATER = 4, OUTCOME_ANY = 7 };

enum { SLOT_SIZE = 64, LARGEST_ACCESS = 32, LARGEST_STACK = 512 << 10 };

enum op_scope { SCOPE_NONE, SCOPE_BLOCK, SCOPE_DEVICE };

enum special_register {
    /* The same for every block of a launch. */
    SPECIAL_THREAD_INDEX,
    SPECIAL_BLOCK_SIZE,
    SPECIAL_GRID_SIZE,
    SPECIAL_LANE,
    SPECIAL_WARP,
    SPECIAL_LANE_MASK, /* `part` has a bit each for the lanes below, equal and above. */
    SPECIAL_MULTIPROCESSORS,
    SPECIAL_LAUNCH,
    SPECIAL_WORKSPACE,
    SPECIAL_SHARED_SIZE,
    SPECIAL_CLUSTER_SIZE, /* `part` is an axis, or 3 for all of them. */
    SPECIAL_CLUSTER_COUNT,
    SPECIAL_HAS_CLUSTERS,
    SPECIAL_CONSTANT,
    /* Not so. */
    SPECIAL_BLOCK_INDEX,
    SPECIAL_CLUSTER_INDEX,
    SPECIAL_INDEX_IN_CLUSTER, /* For all axes, the rank. */
    SPECIAL_MULTIPROCESSOR,
    SPECIAL_CLOCK,
    SPECIAL_TIMER,
};

enum warp_operation {
    WARP_SYNC,
    WARP_SHUFFLE_INDEX,
    WARP_SHUFFLE_UP,
    WARP_SHUFFLE_DOWN,
    WARP_SHUFFLE_BUTTERFLY,
    WARP_VOTE_ALL,
    WARP_VOTE_ANY,
    WARP_VOTE_UNIFORM,
    WARP_BALLOT,
    WARP_MATCH_ANY,
    WARP_MATCH_ALL,
    WARP_ADD,
    WARP_MIN_SIGNED,
    WARP_MAX_SIGNED,
    WARP_EXTREME_REAL, /* Its instruction says which, and how. */
    WARP_MIN,
    WARP_MAX,
    WARP_AND,
    WARP_OR,
    WARP_XOR,
    WARP_ELECT,
};

enum barrier_operation { BARRIER_SYNC, BARRIER_ARRIVE, BARRIER_COUNT, BARRIER_AND, BARRIER_OR };

enum cluster_question { CLUSTER_MAP, CLUSTER_RANK_OF, CLUSTER_IS_OWN };
enum group_kind { GROUP_OF_COPIES, GROUP_OF_BULK_COPIES, GROUP_OF_PRODUCTS, GROUP_KIND_COUNT };

/* Registers that may hold sums are numbered from 1, and 0 stands for any other. */
struct op_sums {
    enum sums_event { SUMS_USED, SUMS_COPIED, SUMS_JOINED } event;
    uint32_t to, from;
};

enum mbarrier_operation {
    MBARRIER_INIT,
    MBARRIER_INVALIDATE,
    MBARRIER_ARRIVE, /* The sources after the address are the count and the expected bytes. */
    MBARRIER_DROP,
    MBARRIER_EXPECT,
    MBARRIER_COMPLETE,
    MBARRIER_TEST,
    MBARRIER_TEST_PARITY,
    MBARRIER_AFTER_COPIES,
};

/* An arrival returns the phase in its lowest bit, and the count that was pending from this bit on.
 */
enum { MBARRIER_PENDING_SHIFT = 32 };

struct op_atomic {
    ops_scalar update[2]; /* In global memory, and in shared. */
    uint32_t mode[2];
    bool is_128_bits;
    bool swaps, replaces, adds_integers; /* cas, exch, and the commonest of all. */
};

struct op_memory {
    int64_t offset;  /* Added to the address. */
    uint64_t window; /* Of the address's space. */
    uint8_t element_size, size;
    uint8_t scope; /* enum op_scope: within which it is atomic or volatile. */
    bool is_word;  /* A load or store of one number of 4 or 8 bytes, with no scope. */
    bool lends;    /* A load whose result may stay in memory: see lower/lending.c. */
    bool releases;
    bool retries;      /* A swap that is tried again with the value that it found. */
    bool puts_literal; /* An exchange or a swap that may store a constant. */
    bool is_relaxed;   /* It says so itself, and so acquires nothing until a fence. */
    uint8_t operation; /* enum mbarrier_operation or enum tensor_map_field */
    union {
        const struct op_atomic *atomic;
        const struct ops_warp_operation *unit;
        const struct op_bulk *bulk;
        const struct op_product *product;
    };
};

/* What is known of a loop that has proved hot: see loops/hot_loop.h. */
struct op_loop {
    const void *(*_Atomic function)(void *block, void *values); /* Null until it is compiled. */
    uint64_t *written;                                          /* The slots. */
    _Atomic bool is_claimed; /* A host thread has weighed compiling it. */
};

struct op {
    uint8_t code, rule, dispatch;
    bool is_signed;
    bool negated;     /* A branch is taken where its predicate is false. */
    bool moves_bits;  /* A computation only moves and masks bits, so it may be part of a copy. */
    bool source_dies; /* Nothing reads a move's source afterwards. */
    bool overwrites_source; /* Its result has the slot of one of them. */
    uint8_t true_outcomes;  /* Of a comparison. */
    /* Of ptx/trace.h: those in which a store may hold a computed real number, or the one that a
     * conversion to an integer takes. */
    uint8_t formats;
    uint16_t result_count, source_count;
    uint8_t source_sizes[OPS_MAX_SOURCES];    /* How many bytes of each a computation reads. */
    uint32_t result, source[OPS_MAX_SOURCES]; /* An unused source is slot 0, which holds 0. */
    uint32_t result_at,
        source_at[3];     /* The result's and the first sources' slots, times SLOT_SIZE. */
    uint64_t result_mask; /* All ones, at the width of the result. */
    uint64_t sign_bit;    /* Of the first source, if that is signed; else 0. */
    uint32_t cache;       /* Indexes what a frame remembers about the op. */
    uint8_t role;         /* enum ptx_role, of a volatile or atomic access. */
    union {
        struct {
            ops_scalar scalar;
            ops_vector vector;
            uint32_t mode;
        } compute;
        uint64_t
            literal; /* Also the groups that an OP_ASYNC_WAIT leaves, and an alloca's alignment. */
        struct {
            uint8_t kind, part;
        } special;
        struct {
            const struct ptx_variable *variable;
            const struct ptx_function *function;
            uint32_t offset, size; /* Of a local variable in its frame, or of an argument. */
        } place;
        struct op_memory memory;
        struct {
            uint32_t target;
            uint32_t target_count;
            uint32_t *targets;
            /* From 1, for a forward branch whose predicate is the same in every block. Those that
             * part a block alike have the same. */
            uint32_t split;
            struct op_loop *loop; /* For a jump or a branch backwards. */
        } jump;
        struct {
            uint8_t operation;
            bool aligned;
        } sync;
        struct {
            enum group_kind kind;
            uint64_t pending;
        } group;
        struct op_sums sums;
        const char *unsupported;
    };
    uint32_t *slots; /* In place of `result` and `source`: the results, then the sources. */
    /* Where threads can wait before this op: the slots that they will still read. */
    const uint64_t *live;
    const struct ptx_instruction *instruction;
    const struct ptx_function *function;
};

static inline const uint32_t *op_results(const struct op *op) {
    return op->slots ? op->slots : &op->result;
}

static inline const uint32_t *op_sources(const struct op *op) {
    return op->slots ? op->slots + op->result_count : op->source;
}

/* Whether no thread goes on from it to the next op. */
static inline bool op_ends_path(const struct op *op) {
    return op->code == OP_JUMP || op->code == OP_SWITCH || op->code == OP_RETURN ||
           op->code == OP_EXIT || op->code == OP_TRAP || op->code == OP_UNSUPPORTED;
}

/* The ops that it may jump to. */
static inline const uint32_t *op_jumps(const struct op *op) {
    return op->code == OP_SWITCH ? op->jump.targets : &op->jump.target;
}

static inline uint32_t op_jump_count(const struct op *op) {
    return op->code == OP_SWITCH ? op->jump.target_count
                                 : op->code == OP_JUMP || op->code == OP_BRANCH;
}

static inline bool op_may_wait(const struct op *op) {
    return op->code == OP_BARRIER || op->code == OP_WARP || op->code == OP_WARP_UNIT ||
           op->code == OP_CALL || op->code == OP_TILE_PRODUCT || op->code == OP_CLUSTER_BARRIER;
}

/* Whether it does arithmetic whose result is a real number. */
bool op_computes_real(const struct op *op);

/* Sets of what an address was computed from: arguments, by their offsets, and variables. */
enum { TARGET_VARIABLE = 1 };

static inline uint64_t target_bit(uint32_t argument_offset) {
    return (uint64_t)2 << argument_offset / 8 % 63;
}

struct exec_program {
    const struct ptx_function *function;
    const struct op *ops, *prologue;
    uint32_t op_count, prologue_count;
    uint32_t slot_count, cache_count, split_count;
    uint32_t live_words; /* In each op's `live`. */
    const bool *slot_is_wide;
    const uint32_t *parameters; /* The slots of a device function's parameter words. */
    uint32_t parameter_count;
    const uint32_t *undefined; /* Slots that may be read before they are written. */
    uint32_t undefined_count;
    uint32_t unset_count; /* So many of the first of those may be variables of the source. */
    uint32_t local_size, local_alignment;
    const uint64_t *store_targets; /* For the stores that may be to global memory. */
    uint32_t store_count;
    uint32_t followed_count; /* See struct op_sums. */
};

/* Never fails: what is not supported becomes an op that says so when a thread reaches it. With
 * `is_watched`, every computation stays where threads run it, and none moves to the prologue. */
const struct exec_program *program_lower(struct arena *arena, const struct ptx_module *module,
                                         const struct ptx_function *function, bool is_watched);

/* Null, or else the first thing about it that the interpreter could not rely on. */
const char *program_verify(const struct exec_program *program);
void program_print(struct text *out, const struct exec_program *program);

/* Shared memory that a card sets aside in each block, where cooperative groups keep their state. */
#define RESERVED_SHARED_REGISTER "%reserved_smem_offset_1"
extern const struct ptx_variable program_reserved_shared;

enum op_scope program_scope_of(const struct ptx_mnemonic *mnemonic);
