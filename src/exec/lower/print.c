/* Prints a lowered function, for whoever is tuning the executor. */
#include "exec/program.h"

#include <inttypes.h>

static void print_slots(struct text *out, const uint32_t *slots, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        text_format(out, " s%u", slots[i]);
}

static void print_ops(struct text *out, const char *title, const struct op *ops, uint32_t count) {
    text_format(out, "%s:\n", title);
    for (const struct op *op = ops; op < ops + count; op++) {
        text_format(out, "%5td  %-24s", op - ops,
                    op->instruction ? op->instruction->mnemonic->spelling : "");
        print_slots(out, op_results(op), op->result_count);
        text_add(out, op->result_count ? " =" : "");
        print_slots(out, op_sources(op), op->source_count);
        if (op->code == OP_LITERAL)
            text_format(out, " %#" PRIx64, op->literal);
        if (op->code == OP_JUMP || op->code == OP_BRANCH)
            text_format(out, "%s -> %u", op->negated ? " is false" : "", op->jump.target);
        text_add(out, "\n");
    }
}

void program_print(struct text *out, const struct exec_program *program) {
    text_format(out, "%s has %u slots\n", program->function->name, program->slot_count);
    print_ops(out, "prologue", program->prologue, program->prologue_count);
    print_ops(out, "body", program->ops, program->op_count);
}
