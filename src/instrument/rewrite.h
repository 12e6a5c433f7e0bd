/* Writes a kernel again, as a module of its own in which it checks itself. It keeps its name and
 * its parameters, and gains a last one, the check parameter. */
#pragma once

#include "instrument/prover.h"

/* The module's one variable of its own: a `struct check_tally` for each slot. */
#define CHECK_TALLIES_NAME "$cuwhy_tallies"

struct rewrite_options {
    const uint8_t *needs; /* By point. */
    /* By variable id: the address in the program's own module, or 0 to make a private copy. Only
     * which are 0 shows in the text. One whose initial value has addresses cannot be copied. */
    const uint64_t *addresses;
    uint32_t table_capacity; /* A power of two: the allocations that loaded pointers can find. */
    uint32_t max_registers;  /* 0 for no limit. */
    unsigned max_version;    /* Of the PTX that the driver takes; 0 if unknown. */
};

/* One word of the check parameter that depends on the launch or on the module. */
struct check_word {
    enum check_word_kind {
        WORD_BASE, /* Of the pointer at `subject` in the arguments. */
        WORD_SIZE,
        /* The bytes [pointer + low, pointer + low + span) are inside its object exactly when
         * pointer - start < limit, unsigned. */
        WORD_START,
        WORD_LIMIT,
        WORD_TILE_SIZE, /* Of the tensor map at `subject` in the arguments. */
        WORD_VARIABLE,  /* The address of the variable whose id is `subject`. */
    } kind;
    uint32_t subject;
    int64_t low, span;
};

struct check_head {
    uint64_t records;    /* The device's address of a `struct check_record` for each slot. */
    uint32_t launch;     /* A number for the launch, never 0. */
    uint32_t table_step; /* The search's first step, in bytes. */
};

struct check_rewrite {
    struct arena arena;
    const char *text;
    size_t length;
    uint8_t *needs;
    uint32_t slot_count; /* One for each checked point, after one for whichever fails the launch. */
    /* The check parameter is its head, then its words, then its table, which may be absent. */
    const struct check_word *words;
    uint32_t word_count, table_capacity;
    uint32_t parameter_size;
};

void check_rewrite(const struct check_plan *plan, const struct rewrite_options *options,
                   struct check_rewrite *rewrite);
void check_rewrite_free(struct check_rewrite *rewrite);

/* Fills `parameter`, which has `parameter_size` bytes. `table` is sorted, and fits. */
void check_fill_parameter(const struct check_rewrite *rewrite, const struct check_launch *launch,
                          const uint64_t *addresses, struct check_head head,
                          const struct check_bounds *table, size_t table_count, void *parameter);
