#include "base/heap.h"
#include "exec/loops/writer.h"

#include <stdlib.h>
#include <string.h>

/* A back edge that has to poll or to yield is left to the interpreter. */
static void write_jump(struct loop_writer *writer, const struct op *first, const struct op *last) {
    const struct op *op = writer->op, *target = writer->program->ops + op->jump.target;
    struct assembler *code = &writer->code;
    if (op->code == OP_BRANCH)
        loop_write_test(writer, label_of(writer, op + 1));
    if (target <= op) {
        asm_load(code, ASM_X, BLOCK, offsetof(struct block, polled), 1);
        leave_unless_zero(writer, ASM_X);
        asm_load(code, ASM_X, BLOCK, offsetof(struct block, ticks), 4);
        asm_set(code, ASM_Y, 1);
        asm_compute(code, ASM_SUBTRACT, ASM_X, ASM_Y);
        asm_jump_if(code, ASM_X, true, exit_to(writer, op));
        asm_store(code, ASM_X, BLOCK, offsetof(struct block, ticks), 4);
    }
    asm_jump(code, first <= target && target <= last ? label_of(writer, target)
                                                     : exit_to(writer, target));
}

static bool is_jump(const struct op *op) {
    return op->code == OP_JUMP || op->code == OP_BRANCH;
}

/* Whether a branch only goes around a call or an exit, as that of a check which seldom fails.
 * What is known before it then still holds at its target. */
static bool skips_exit(const struct loop_writer *writer, const uint32_t *joins,
                       const struct op *last) {
    const struct op *op = writer->op, *ops = writer->program->ops;
    if (op->code != OP_BRANCH)
        return false;
    const struct op *target = ops + op->jump.target;
    if (target <= op + 1 || target > last || joins[op->jump.target] > 1)
        return false;
    while (++op < target)
        if (joins[op - ops])
            return false;
    return target[-1].code == OP_CALL || (op_ends_path(target - 1) && !is_jump(target - 1));
}

static void write_ops(struct loop_writer *writer, const struct op *first, const struct op *last,
                      const bool *is_uniform) {
    const struct exec_program *program = writer->program;
    uint32_t *joins = HEAP_ARRAY(uint32_t, program->op_count);
    for (const struct op *op = first; op <= last; op++)
        if (is_jump(op))
            joins[op->jump.target]++;
    for (const struct op *op = first; op <= last; op++) {
        writer->op = op;
        asm_place(&writer->code, label_of(writer, op));
        if (joins[op - program->ops]) {
            memset(writer->known, SLOT_UNKNOWN, program->slot_count);
            memset(writer->held, 0, sizeof writer->held);
        }
        if (skips_exit(writer, joins, last)) {
            loop_write_test(writer, exit_to(writer, op + 1));
            joins[op->jump.target] = 0;
            op = program->ops + op->jump.target - 1;
        } else if (is_jump(op)) {
            write_jump(writer, first, last);
        } else {
            loop_write_op(writer, is_uniform[op - first]);
        }
    }
    asm_place(&writer->code, label_of(writer, last + 1));
    asm_return(&writer->code, last + 1);
    free(joins);
}

struct machine_code loop_compile(const struct exec_program *program, const struct op *back_edge,
                                 const bool *is_uniform) {
    struct loop_writer writer = {.program = program,
                                 .literals = HEAP_ARRAY(const struct op *, program->slot_count),
                                 .known = HEAP_ARRAY(uint8_t, program->slot_count),
                                 .is_left = HEAP_ARRAY(bool, program->op_count)};
    for (const struct op *op = program->prologue; op < program->prologue + program->prologue_count;
         op++)
        if (op->code == OP_LITERAL)
            writer.literals[op->result] = op;
    asm_begin(&writer.code, parked_label(&writer) + 1);
    write_ops(&writer, program->ops + back_edge->jump.target, back_edge, is_uniform);
    for (uint32_t at = 0; at < program->op_count; at++)
        if (writer.is_left[at]) {
            asm_place(&writer.code, exit_to(&writer, program->ops + at));
            asm_return(&writer.code, program->ops + at);
        }
    asm_place(&writer.code, parked_label(&writer));
    asm_return(&writer.code, NULL);
    free(writer.literals);
    free(writer.known);
    free(writer.is_left);
    return asm_finish(&writer.code);
}
