/* Turns a loop's ops into a function of the block and its frame's values. Every result is stored in
 * its slot at once, so the interpreter can take over before any op. */
#pragma once

#include "exec/run/block.h"

#define BLOCK ASM_FIRST_ARGUMENT
#define VALUES ASM_SECOND_ARGUMENT
#define FIELD(slot, name) VALUES, (int32_t)((slot)*SLOT_SIZE + offsetof(struct value, name))

/* What the code before has shown of a slot. A plain number is uniform and has no origin. */
enum slot_state { SLOT_UNKNOWN, SLOT_UNIFORM, SLOT_PLAIN };

struct loop_writer {
    struct assembler code;
    const struct exec_program *program;
    const struct op *op;
    const struct op **literals;    /* By slot: the prologue's op, or null. */
    uint8_t *known;                /* By slot. */
    bool *is_left;                 /* By op: whether the code may hand back there. */
    uint32_t held[ASM_KEPT_COUNT]; /* The slot whose bits each register has, or 0. */
    unsigned next_held;
};

/* Each op has two labels: its own code, and the way back to the interpreter. The last is for
 * threads that are parked. */
static inline uint32_t label_of(const struct loop_writer *writer, const struct op *op) {
    return 2 * (op - writer->program->ops);
}

static inline uint32_t exit_to(struct loop_writer *writer, const struct op *op) {
    writer->is_left[op - writer->program->ops] = true;
    return label_of(writer, op) + 1;
}

static inline uint32_t parked_label(const struct loop_writer *writer) {
    return 2 * writer->program->op_count;
}

static inline void leave_unless_zero(struct loop_writer *writer, enum asm_register test) {
    asm_jump_if(&writer->code, test, false, exit_to(writer, writer->op));
}

/* ---- flow.c ---- */

/* `is_uniform` has a guess for each op of the loop. A wrong one costs only time. */
struct machine_code loop_compile(const struct exec_program *program, const struct op *back_edge,
                                 const bool *is_uniform);

/* ---- ops.c: both are for the writer's `op` ---- */

/* Any but a jump or a branch. */
void loop_write_op(struct loop_writer *writer, bool is_uniform);
/* The test of a branch. */
void loop_write_test(struct loop_writer *writer, uint32_t label_if_not_taken);
