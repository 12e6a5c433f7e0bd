/* What can go wrong inside a kernel, as plain facts. The executor and the instrumenter both produce
 * these, and checks/ words them, so that findings read the same on both back ends. */
#pragma once

#include "ptx/ptx.h"

/* A pointer in a launch's argument buffer, and the object that it may reach: the argument's array
 * or view, its pool block, or its allocation. An object may be made of several allocations, as a
 * reserved range is, and then only the bytes that are in one of them are valid. */
struct kernel_pointer {
    uint32_t offset; /* In the argument buffer. */
    uint64_t base, size;
    bool freed;
};

/* A framework that checks an index against its axis calls this undefined function before an access
 * that is outside: void (u64 data, s64 index, s64 extent, u32 axis, u32 is_write). `data` is the
 * generic address of the array's first element. */
#define FAULT_INDEX_FUNCTION "__cuwhy_index_fault"
/* As its axis: an assertion on the index follows, and `data` is null. */
enum { FAULT_ASSERTED_AXIS = 0xff };

/* An invalid access is recorded and then made. Where the virtual GPU has no live memory at the
 * address, the launch goes on if it is within this many bytes of its object, and fails otherwise. A
 * pointer whose origin was lost is judged by the nearest region, so regions are best kept twice
 * that far apart. */
#define FAULT_NEAR_BYTES ((uint64_t)2 << 20)

enum fault_kind {
#define FAULT(name, ...) FAULT_##name,
#include "ptx/faults.def"
};

enum fault_class {
    FAULT_INVALID,  /* The launch goes on, unless the fault's `is_fatal` says otherwise. */
    FAULT_OBSERVED, /* The launch goes on. Only an observer finds it, so a card needs a replay. */
    FAULT_STOPS,    /* The launch ends there, and fails. */
};

static inline enum fault_class fault_class_of(enum fault_kind kind) {
    static const enum fault_class classes[] = {
#define FAULT(name, class, ...) class,
#include "ptx/faults.def"
    };
    return classes[kind];
}

enum { FAULT_MAX_CALLERS = 8, FAULT_MAX_WAITERS = 4 };

/* The `block[0]` of an access so long ago that only its instruction and thread were kept. */
#define FAULT_EARLIER_BLOCK UINT32_MAX

enum fault_access_kind { FAULT_READ, FAULT_WRITE, FAULT_ATOMIC };

enum fault_use { FAULT_USE_BRANCH, FAULT_USE_ADDRESS, FAULT_USE_STORE };

/* One thread at one instruction. */
struct fault_access {
    const struct ptx_function *function;
    const struct ptx_instruction *instruction;
    const struct ptx_instruction *callers[FAULT_MAX_CALLERS]; /* Innermost first; null-padded. */
    uint32_t block[3], thread[3];
    enum fault_access_kind kind;
    uint64_t address; /* Comparable with the object's base. */
    uint32_t size;
};

struct fault_object {
    enum fault_object_kind {
        FAULT_NO_OBJECT,
        FAULT_ARGUMENT,       /* `pointer` indexes the launch's kernel_pointers. */
        FAULT_ALLOCATION,     /* Found by address: an allocation or a pool block. */
        FAULT_VARIABLE,       /* `variable`; for a local one, the depot that holds it. */
        FAULT_DYNAMIC_SHARED, /* `variable` may be null. */
        FAULT_HEAP,           /* From the device's malloc(). */
        FAULT_PARAMETERS,     /* The argument buffer itself. */
    } kind;
    enum ptx_space space;
    uint64_t base, size;
    uint32_t pointer;
    const struct ptx_variable *variable;
    bool is_interior; /* An allocation was found from a loaded pointer that was not at its start. */
};

/* What else was going on when a kernel that waited was given up. Zeros if nothing could have
 * helped.
 */
struct fault_standstill {
    enum {
        FAULT_WAITS_ALONE,
        FAULT_HOST_WAITS,   /* In a call, or by asking again and again. */
        FAULT_PROGRAM_ENDS, /* It may have ended otherwise. */
        FAULT_CUWHY_BLOCKS, /* The virtual GPU holds up work that a card would let by: `obstacle`.
                             */
    } cause;
    const char *obstacle;
    uint64_t address; /* That it polls, or 0. */
    bool host_reaches;
    enum { FAULT_NOTHING_BEHIND, FAULT_KERNEL_BEHIND, FAULT_COPY_BEHIND } behind; /* To write it. */
    uint32_t other_kernels; /* That wait too. */
    uint32_t seconds;       /* For which nothing had changed. */
};

/* Whether the kernel would never have ended on a card. */
static inline bool fault_is_certain(const struct fault_standstill *standstill) {
    return standstill->cause == FAULT_WAITS_ALONE || standstill->cause == FAULT_HOST_WAITS;
}

/* An operand of a bulk copy, an mbarrier or a cluster's address that a card stops at. */
struct fault_operand {
    enum fault_operand_problem {
        FAULT_UNALIGNED_COPY,     /* `access.address` is no multiple of `wanted`. */
        FAULT_NO_TENSOR_MAP,      /* The bytes are not those of one. */
        FAULT_MAP_IN_WRONG_SPACE, /* `given` is the space. */
        FAULT_WRONG_RANK,
        FAULT_UNALIGNED_BOX,     /* The first coordinate is no multiple of `wanted`. */
        FAULT_NEGATIVE_STORE,    /* `wanted` is the axis. */
        FAULT_NO_SUCH_REDUCTION, /* `given` is the map's type. */
        FAULT_TOO_MANY_ARRIVALS, /* `wanted` were pending. */
        FAULT_NO_SUCH_BLOCK,     /* `given` is the rank, and `wanted` the cluster's size. */
    } problem;
    int64_t given;
    uint64_t wanted;
};

/* An mbarrier's present phase. Each access is the latest of its sort, and may have no instruction.
 */
struct fault_mbarrier {
    int64_t arrivals_expected, arrivals, bytes_expected, bytes;
    uint32_t phases; /* That have ended. */
    bool is_unseen;  /* No wait has seen the last one end. */
    bool was_lapped; /* One of them ended before any wait saw the one before it end. */
    struct fault_access initialization, arrival, expectation, delivery;
};

/* How a fault's first thread came to it. */
struct fault_trail {
    const struct trace_step *step; /* Of ptx/trace.h; null if there is no trail. */
    bool is_repeated;              /* The step had the fault's own address. */
    bool is_exact;                 /* Its block began with the memory as it had been. */
};

/* One launch's faults of one kind at one instruction, on one object. */
struct fault {
    enum fault_kind kind;
    bool is_fatal;              /* The launch failed. */
    bool is_partial;            /* The card ended the launch, and only this one access is known. */
    struct fault_access access; /* Of the first thread, in grid order, that did it. */
    struct fault_access other;
    struct fault_object object;
    uint64_t thread_count;
    uint64_t lowest, highest; /* Of the faulting addresses. */
    const char *detail;
    struct fault_trail trail;
    union {
        uint64_t numbers[4]; /* For a kind with no member of its own. */
        struct {
            const struct trace_step *infinity; /* Where one among the operands was made, or null. */
            bool is_constant;                  /* `other` only chose it, from a constant. */
            bool is_integer;                   /* It had been converted to one. */
        } number;
        struct {
            int64_t index, extent;
            uint32_t axis;
        } index;
        struct {
            enum fault_use use;
            /* How much of the object had been written, and between which offsets. */
            uint64_t written_bytes, written_start, written_end;
        } uninitialized;
        struct {
            bool narrow_scope;   /* Both are atomic, but one's scope leaves the other thread out. */
            bool updates;        /* A thread writes the element after reading it, as in x += 1. */
            bool in_flight;      /* `other` is an asynchronous copy that nothing has waited for. */
            bool through_alias;  /* `other` went through another argument: `other_pointer`. */
            bool follows_signal; /* The write waited for a signal sent after the read had begun. */
            bool blocks_race;    /* Some race of the launch is between two blocks. */
            uint32_t other_pointer;
        } race;
        struct {
            enum fault_handover {
                FAULT_LOST_UPDATE,
                FAULT_UNFENCED_WRITER,
                FAULT_NARROW_READER,
                FAULT_STALE_LINE, /* `load` put it in the cache. */
            } problem;
            struct fault_access signal, wait, load; /* The flag's write and its read. */
        } handover;
        struct {
            struct fault_access lost;         /* The store whose value was overwritten, */
            const struct ptx_variable *array; /* and the array that it went through. */
        } overlap;
        struct {
            uint32_t depth; /* Of calls. 0 unless it is the context's limit that was passed. */
            uint64_t used, limit; /* In bytes. A card uses at least that much. */
        } stack;
        struct {
            uint32_t mask;    /* What the thread passed. */
            uint32_t present; /* The lanes that took part. */
            enum {
                FAULT_MASK_OMITS_SELF,
                FAULT_MASK_DIFFERS,     /* `other` is in the mask, and passed `other_mask`. */
                FAULT_MASK_LANE_ABSENT, /* `other` is in the mask, and waits somewhere else. */
                FAULT_MASK_BAD_SOURCE,  /* A value shuffled from absent lane `source` was used. */
            } problem;
            uint32_t other_mask, source;
        } warp;
        struct {
            enum {
                FAULT_CHILD_SHAPE,
                FAULT_CHILD_RESOURCES,
                FAULT_CHILD_POINTER, /* `access.address` is in the local or shared `space`. */
            } problem;
            const struct ptx_function *kernel;
            uint32_t grid[3], block[3], dynamic_shared_size;
            enum ptx_space space;
        } child;
        struct {
            const char *expression, *file, *function;
            uint32_t line;
        } assertion;
        struct {
            struct fault_waiter {
                struct fault_access first;
                uint32_t thread_count;
                enum {
                    FAULT_AT_BARRIER,
                    FAULT_AT_WARP_OPERATION,
                    FAULT_POLLING,
                    FAULT_AT_MBARRIER,
                    FAULT_AT_PRODUCT,
                    FAULT_AT_CLUSTER_BARRIER,
                } reason;
            } groups[FAULT_MAX_WAITERS];
            uint32_t count;
            uint64_t unstarted_blocks; /* The card has no room for them until others end. */
            struct fault_standstill standstill;
            struct fault_mbarrier mbarrier; /* Where the first group waits at one: `object`. */
        } waiters;
        struct {
            bool is_awaited;           /* Some thread knows that `other` is over. */
            uint32_t unexpected_bytes; /* That `other` brought after its barrier's phase ended. */
            uint32_t ender;            /* Is the same for operations that one wait would cover. */
            uint32_t owner[3];         /* The block that has the mbarrier. */
        } async;
        struct fault_operand operand;
    };
};
