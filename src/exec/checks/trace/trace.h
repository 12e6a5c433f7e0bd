/* What the files that explain a launch share. While it runs, `journal` keeps what each block
 * overwrites, `sightings` looks for NaNs that leave registers, and `watches` for writes to bytes
 * that the user asked about. Afterwards explain.c runs those blocks again (rerun.c), with `tracer`
 * following one thread, or with `nan_flow` following every NaN. */
#pragma once

#include "exec/questions.h"
#include "exec/run/access.h"

/* ---- journal.c ---- */

/* The bytes of global memory that one block overwrote after it could have read them. */
struct journal {
    uint64_t block;
    VECTOR(struct journal_entry {
        uint64_t address;
        size_t size;
    })
    entries;
    VECTOR(uint8_t) bytes; /* The entries', one after another. */
    bool is_for_watch;     /* It is kept for no other reason. */
    struct journal *next;
};

/* Null if none was kept. The launch's blocks must have ended. */
const struct journal *journal_of(const struct exec_run *run, uint64_t block);

/* ---- watches.c ---- */

bool watches_name_block(const struct exec_run *run, uint64_t block);

/* ---- sightings.c ---- */

/* The first op of a block that stored a NaN, or turned one into an integer. */
struct sighting {
    uint64_t block;
    const struct ptx_instruction *instruction;
};

enum { MOST_SIGHTINGS = 8 };

struct sightings {
    struct sighting items[MOST_SIGHTINGS];
    unsigned count;
};

/* Whether the thread's access, a write or an update, puts a NaN in memory from this source. */
bool sightings_stores_nan(const struct block *block, const struct exec_access *access,
                          unsigned lane, unsigned source);

/* ---- nan_flow.c ---- */

/* One thread at the op that made a NaN or an infinity. */
struct number_birth {
    const struct op *op;
    const struct call_chain *chain;
    uint64_t op_number;
    unsigned lane;
    bool is_nan, is_constant;
    const struct number_birth *infinity; /* That a NaN was made from, if that is known. */
    const struct op *conversion;         /* Of the NaN into the integer that this stands for. */
};

enum { MOST_NAN_FAULTS = 4 };

struct nan_search {
    const struct ptx_instruction *sighted;
    struct arena *arena;
    /* The answer. */
    bool is_repeated; /* That instruction had a NaN again. */
    unsigned count;
    struct nan_fault {
        struct fault fault;
        uint64_t op_numbers[2]; /* Of the NaN's birth and the infinity's, which may be 0. */
        unsigned lanes[2];
        struct mask threads;
        uint64_t remaining; /* Its uses as an index, and its stores that no number replaced. */
    } found[MOST_NAN_FAULTS];
};

/* ---- rerun.c ---- */

struct exec_rerun {
    const struct exec_launch *original;
    const struct exec_recall *recall;
    const struct journal *journal; /* May be null. */
    uint64_t block;
    double seconds;
    struct exec_trace *trace; /* One of these two is set. */
    struct nan_search *search;

    struct exec_memory *memory;
    struct map regions, pages;
};

/* False if it ran out of time. */
bool rerun_block(struct exec_rerun *rerun);
/* Whether the bytes at this offset are as the launch had them, as far as is known. */
bool rerun_knows(const struct exec_rerun *rerun, const struct backing *backing, uint64_t offset);

/* ---- steps.c ---- */

/* Says what an OP_COMPUTE does, given the step's operands and sources. Returns the step that its
 * result is a mere copy of, or else `step` itself. */
const struct trace_step *step_describe(struct trace_step *step, const struct op *op);
/* As fault_access_at(), with an instruction that outlasts the executor's module. */
struct fault_access step_place(struct arena *arena, const struct block *block, unsigned lane,
                               const struct op *op, const struct call_chain *chain);

/* Local addresses are the same in every thread. */
static inline uint64_t step_memory_key(uint64_t address, unsigned lane) {
    return address_space(address) == PTX_LOCAL ? address + ((uint64_t)lane << 32) : address;
}
