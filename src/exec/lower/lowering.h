/* The state of lowering one function, and what its passes share. Until slots are assigned, an op's
 * operands are values: numbered without limit, one for each register and temporary. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "exec/program.h"
#include "ptx/flow.h"
#include "ptx/uses.h"

enum { ZERO_VALUE = 0 };

struct lowered_value {
    bool wide;
    bool pinned; /* Set by the prologue, and never again. */
    uint32_t slot;
};

/* Where a function's local variable, or one of its .param variables, is kept. */
struct lowered_variable {
    uint32_t first_word; /* Of consecutive values, unless `in_memory`. */
    uint32_t offset;     /* In the frame's local memory. */
    bool in_memory;
};

struct lowering {
    struct arena *arena; /* The program's. */
    struct arena scratch;
    const struct ptx_function *function;
    struct exec_program *program;
    struct ptx_flow flow;
    const struct ptx_instruction **fused; /* From ptx_contract, or null. */
    enum ops_isa isa;
    bool is_watched;
    bool maps_ranks; /* The function has a mapa. */

    VECTOR(struct op) ops, prologue;
    VECTOR(struct lowered_value) values;
    /* Jumps name marks, which hold op indices. The first marks are the flow's blocks and its end.
     */
    VECTOR(uint32_t) marks;
    uint32_t *register_values; /* A .b128 register has two. */
    uint32_t *followed; /* By register, as in struct op_sums; null if no sums are followed. */
    uint32_t carry, first_temporary;
    uint32_t *parameters;
    struct map literals[2], variables;
    const struct ptx_local *locals;
    uint32_t local_count;

    const struct ptx_instruction *instruction;
    const struct ptx_mnemonic *mnemonic;
    /* Results that go to a temporary first, to be delivered after the instruction's other ops. */
    VECTOR(struct delivery {
        uint32_t from;
        uint32_t to;
        bool is_signed;
    })
    deliveries;
    const char *unsupported; /* Set to give up on the instruction. */
};

/* ---- operands.c ---- */

uint32_t lower_new_value(struct lowering *lowering, bool wide);
/* The op stays where it is until the next one is emitted. */
struct op *lower_emit(struct lowering *lowering, enum op_code code);
struct op *lower_emit_list(struct lowering *lowering, enum op_code code, const uint32_t *results,
                           unsigned result_count, const uint32_t *sources, unsigned source_count);
/* Emits an op with one result and no source. */
struct op *lower_define(struct lowering *lowering, enum op_code code, uint32_t result);
/* These two arrays are by op. The last op is never removed. */
void lower_remove_ops(struct lowering *lowering, const bool *is_removed);
const bool *lower_marked_ops(struct lowering *lowering);
uint32_t lower_literal(struct lowering *lowering, uint64_t bits, bool wide);
/* Copies, narrowing or widening as the two values' widths demand. */
void lower_move(struct lowering *lowering, uint32_t to, uint32_t from, bool is_signed);
/* The operand as a value of the type's width. */
uint32_t lower_source(struct lowering *lowering, const struct ptx_operand *operand,
                      enum ptx_type type);
/* The base of an address operand, at its own width. */
uint32_t lower_address(struct lowering *lowering, const struct ptx_operand *address);
/* A value of the type's width for the instruction to write; a temporary if `deferred`. */
uint32_t lower_result(struct lowering *lowering, const struct ptx_operand *operand,
                      enum ptx_type type, bool deferred);
void lower_deliver(struct lowering *lowering);
bool lower_function_has(const struct lowering *lowering, enum ptx_opcode opcode);
/* Gives up on the instruction as a whole. */
void lower_refuse(struct lowering *lowering);
/* Refuses the instruction unless it has that many operands. */
bool lower_expect(struct lowering *lowering, unsigned fewest, unsigned most);
/* The elements of a vector, list or pair; anything else is its own only element. */
const struct ptx_operand *lower_elements(const struct ptx_operand *operand, unsigned *count);

static inline bool type_is_wide(enum ptx_type type) {
    return ptx_type_size(type) >= 8;
}

static inline bool lower_is_wide(const struct lowering *lowering, uint32_t value) {
    return lowering->values.items[value].wide;
}

/* ---- specials.c ---- */

void lower_special(struct lowering *lowering, const char *name, uint32_t result);

/* ---- arithmetic.c ---- */

enum lower_helper {
    HELPER_WIDEN,
    HELPER_WIDEN_SIGNED,
    HELPER_NARROW,
    HELPER_NOT,
    HELPER_ADD,
    HELPER_SUBTRACT,
    HELPER_EXTRACT,
    HELPER_EXTRACT_SIGNED,
    HELPER_INSERT,
    HELPER_IS_SPACE,
};

/* Emits one of the executor's own computations. A field is `size * 8 | offset << 16`, in bits. */
void lower_helper(struct lowering *lowering, enum lower_helper helper, uint32_t result, uint32_t a,
                  uint32_t b, uint32_t mode);
bool lower_computation(struct lowering *lowering);

/* ---- variables.c ---- */

/* Lays out local memory, and gives the parameters their values. */
void lower_lay_out(struct lowering *lowering);
const struct lowered_variable *lower_variable(struct lowering *lowering,
                                              const struct ptx_variable *variable);
/* Appends the values that carry a call's argument or result, and returns the new count. */
unsigned lower_words(struct lowering *lowering, const struct ptx_operand *operand, bool is_result,
                     uint32_t *words, unsigned count);
unsigned lower_word_count(const struct ptx_operand *operand);
/* ld.param and st.param by name. False if it has to go through memory after all. */
bool lower_parameter_access(struct lowering *lowering, const struct ptx_operand *address,
                            const uint32_t *values, unsigned count, unsigned element_size,
                            bool is_store);
/* After an instruction that may have formed a local variable's address. */
void lower_confine(struct lowering *lowering);

/* ---- The instructions of instructions.def ---- */

void lower_mov(struct lowering *lowering);
void lower_cvta(struct lowering *lowering);
void lower_isspacep(struct lowering *lowering);
void lower_stack(struct lowering *lowering);
void lower_load(struct lowering *lowering);
void lower_store(struct lowering *lowering);
void lower_atomic(struct lowering *lowering);
void lower_fence(struct lowering *lowering);
void lower_copy(struct lowering *lowering);
void lower_mbarrier(struct lowering *lowering);
void lower_barrier(struct lowering *lowering);
void lower_shuffle(struct lowering *lowering);
void lower_vote(struct lowering *lowering);
void lower_elect(struct lowering *lowering);
void lower_active_mask(struct lowering *lowering);
bool lower_warp_unit(struct lowering *lowering);
void lower_bulk_copy(struct lowering *lowering);
void lower_signalling_store(struct lowering *lowering);
void lower_tensor_map(struct lowering *lowering);
/* commit_group and wait_group */
void lower_group(struct lowering *lowering, enum group_kind kind);
void lower_cluster_barrier(struct lowering *lowering);
void lower_cluster_address(struct lowering *lowering);
void lower_product(struct lowering *lowering);
/* Call the first before the function's body, and the second before each instruction. */
void lower_follow_sums(struct lowering *lowering);
void lower_note_sums(struct lowering *lowering);

/* ---- Passes over the ops, in order ---- */

void lower_mark_first_guesses(struct lowering *lowering);
void lower_mark_roles(struct lowering *lowering);
void lower_simplify(struct lowering *lowering);
void lower_find_targets(struct lowering *lowering);
void lower_find_formats(struct lowering *lowering);
void lower_hoist(struct lowering *lowering);
void lower_mark_literal_swaps(struct lowering *lowering);
void lower_choose_dispatch(struct lowering *lowering);
void lower_find_lenders(struct lowering *lowering);
/* Assigns slots and live sets, and turns marks into op indices. */
void lower_assign_slots(struct lowering *lowering);

/* By value: whether it may be a variable that the source leaves unset by mistake. */
const bool *lower_find_variables(struct lowering *lowering);

/* ---- verify.c ---- */

/* Null, or else the first thing that is wrong with the ops, before slots are assigned. */
const char *lower_verify(const struct lowering *lowering);
