/* Asking the executor how a thread came to do something. Its hot loop tracks nothing for this: the
 * thread's block is run again, slowly, in a private copy of the memory that it touches. */
#pragma once

#include "exec/exec.h"
#include "ptx/trace.h"

/* Bytes of global memory whose last writer is wanted. */
struct exec_watch {
    uint64_t address;
    uint32_t size;
    /* The answer. */
    uint64_t write_count;
    uint64_t bits; /* The first eight bytes, as the launch left them. */
    struct fault_access writer;
    const struct trace_step *store; /* Null if running the block again did not repeat it. */
    uint64_t block;
    unsigned lane;
};

/* One thread to trace. */
struct exec_trace {
    uint64_t block;
    unsigned lane;
    struct arena *arena; /* For the steps. */
    /* The step to find, after which the run stops: the fault's, or the block's op of this number,
     * counted from 1. Or else the last write to the watched bytes. */
    const struct fault *fault;
    uint64_t op_number;
    const struct exec_watch *watch;
    /* The answer. */
    const struct trace_step *last, *found;
    const struct trace_step *attempt; /* The first at the fault's instruction, with any address. */
    bool is_cut_short;                /* The thread has too many steps. */
};

/* A launch fills in the answers. Their steps are in its result's arena, unless a trace names one.
 */
struct exec_questions {
    struct exec_watch *watches;
    size_t watch_count;
    struct exec_trace *follow; /* May be null. */
};

/* Memory as a launch has left it. */
struct exec_recall {
    void *context;
    /* The live allocation that holds the address. */
    bool (*find)(void *context, uint64_t address, uint64_t *start, uint64_t *size);
    bool (*read)(void *context, void *to, uint64_t address, size_t size);
};

/* Whether a trail could tell more about the fault. */
bool exec_fault_wants_trail(const struct fault *fault);
/* Gives a fault that was found elsewhere, as on a card, its trail if that can be had. The launch's
 * own memory is not used. */
void exec_find_trail(const struct exec_launch *launch, const struct exec_recall *recall,
                     struct fault *fault, struct arena *arena);
