/* A function's registers as values that are each defined once, with its dominator tree. */
#pragma once

#include "ptx/flow.h"

/* Value 0 is what a register holds before it is written, and stands for operands that are no
 * register. The merges come next, and then the results. */
struct ptx_value {
    uint32_t register_index, block;
    /* Null where control flow merges. */
    const struct ptx_instruction *instruction;
    uint32_t element;  /* Its place in a result that has several registers. */
    uint32_t previous; /* What the register keeps if a guard is false. */
    uint32_t *inputs;  /* Of a merge, by the block's predecessors. */
};

/* The values that one instruction reads and writes. */
struct ptx_step {
    uint32_t guard;
    uint32_t *reads; /* By operand: of a register, or of an address's base. */
    uint32_t first_result, result_count;
};

struct ptx_ssa_block {
    uint32_t dominator, depth;      /* The entry dominates itself. */
    uint32_t position, descendants; /* In `order`, where the blocks that it dominates follow it. */
    uint32_t first_merge, merge_count;
};

struct ptx_ssa {
    const struct ptx_function *function;
    struct ptx_flow flow;
    struct ptx_ssa_block *blocks;
    uint32_t *order; /* Blocks in preorder of the dominator tree, siblings in flow order. */
    struct ptx_value *values;
    uint32_t value_count;
    struct ptx_step *steps; /* By instruction; zero for unreachable ones. */
    bool is_irreducible;    /* A loop has several ways in. */
};

/* The entry block must have no predecessor. */
struct ptx_ssa ptx_ssa_build(struct arena *arena, const struct ptx_function *function);

static inline const struct ptx_step *ptx_step_of(const struct ptx_ssa *ssa,
                                                 const struct ptx_instruction *instruction) {
    return &ssa->steps[instruction - ssa->function->instructions];
}

static inline bool ptx_dominates(const struct ptx_ssa *ssa, uint32_t above, uint32_t below) {
    return ssa->blocks[below].position - ssa->blocks[above].position <=
           ssa->blocks[above].descendants;
}

/* Which of the block's predecessors `from` is. */
uint32_t ptx_edge_of(const struct ptx_ssa *ssa, uint32_t from, uint32_t to);
/* In bits; 1 for a predicate. */
unsigned ptx_value_width(const struct ptx_ssa *ssa, uint32_t value);
/* The instruction that alone, and always, gives the value. Else null. */
const struct ptx_instruction *ptx_sole_definition(const struct ptx_ssa *ssa, uint32_t value);
