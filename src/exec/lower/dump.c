/* Prints a lowered function, for whoever is tuning the executor. */
#include "exec/lower/lowering.h"

#include <inttypes.h>
#include <stdio.h>

static void dump_slots(FILE *out, const uint32_t *slots, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        fprintf(out, " s%u", slots[i]);
}

static void dump_ops(FILE *out, const char *title, const struct op *ops, uint32_t count) {
    fprintf(out, "%s:\n", title);
    for (const struct op *op = ops; op < ops + count; op++) {
        fprintf(out, "%5td  %-24s", op - ops,
                op->instruction ? op->instruction->mnemonic->spelling : "");
        dump_slots(out, op_results(op), op->result_count);
        fputs(op->result_count ? " =" : "", out);
        dump_slots(out, op_sources(op), op->source_count);
        if (op->code == OP_LITERAL)
            fprintf(out, " %#" PRIx64, op->literal);
        if (op->code == OP_JUMP || op->code == OP_BRANCH)
            fprintf(out, "%s -> %u", op->negated ? " is false" : "", op->jump.target);
        fputc('\n', out);
    }
}

void lower_dump(const struct exec_program *program) {
    fprintf(stderr, "%s has %u slots\n", program->function->name, program->slot_count);
    dump_ops(stderr, "prologue", program->prologue, program->prologue_count);
    dump_ops(stderr, "body", program->ops, program->op_count);
}
