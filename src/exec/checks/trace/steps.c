/* Turns the executor's ops back into the arithmetic of a trace. */
#include "exec/checks/trace/trace.h"
#include "exec/run/faults.h"
#include "ptx/mnemonic.h"

#include <string.h>

struct fault_access step_place(struct arena *arena, const struct block *block, unsigned lane,
                               const struct op *op, const struct call_chain *chain) {
    struct fault_access place = fault_access_at(block->run, block->number, lane, op, chain);
    const struct ptx_instruction *first = op->function->instructions, *own = op->instruction;
    if ((uintptr_t)own - (uintptr_t)first >= op->function->instruction_count * sizeof *first) {
        const char *spelling = own->mnemonic->spelling;
        struct ptx_instruction copy = {ptx_mnemonic_parse(arena, spelling, strlen(spelling)),
                                       .text_line = own->text_line, .location = own->location};
        place.instruction = arena_copy(arena, &copy, sizeof copy);
    }
    return place;
}

static enum trace_operation operation_of_rule(enum op_rule rule) {
    static const uint8_t operations[RULE_COUNT] = {[RULE_NONE] = TRACE_FUNCTION,
                                                   [RULE_ADD] = TRACE_ADD,
                                                   [RULE_SUBTRACT] = TRACE_SUBTRACT,
                                                   [RULE_MULTIPLY] = TRACE_MULTIPLY,
                                                   [RULE_MULTIPLY_WIDE] = TRACE_MULTIPLY,
                                                   [RULE_NEGATE] = TRACE_NEGATE,
                                                   [RULE_COMPARE] = TRACE_COMPARE,
                                                   [RULE_MINIMUM] = TRACE_MINIMUM,
                                                   [RULE_MAXIMUM] = TRACE_MAXIMUM,
                                                   [RULE_DIVIDE] = TRACE_DIVIDE,
                                                   [RULE_REMAINDER] = TRACE_REMAINDER,
                                                   [RULE_SHIFT_LEFT] = TRACE_SHIFT_LEFT,
                                                   [RULE_SHIFT_RIGHT] = TRACE_SHIFT_RIGHT,
                                                   [RULE_AND] = TRACE_AND,
                                                   [RULE_OR] = TRACE_OR,
                                                   [RULE_XOR] = TRACE_XOR,
                                                   [RULE_RESIZE] = TRACE_CONVERT,
                                                   [RULE_WRAP] = TRACE_ADD};
    return operations[rule] ? operations[rule] : TRACE_FUNCTION;
}

static enum trace_operation operation_of_mnemonic(const struct ptx_mnemonic *mnemonic) {
    if (ptx_has(mnemonic, "hi") || ptx_has(mnemonic, "sat") || ptx_has(mnemonic, "relu"))
        return TRACE_FUNCTION;
    switch (mnemonic->opcode) {
    case PTX_OP_ADD:
        return TRACE_ADD;
    case PTX_OP_SUB:
        return TRACE_SUBTRACT;
    case PTX_OP_MUL:
    case PTX_OP_MAD:
    case PTX_OP_FMA:
        return TRACE_MULTIPLY;
    case PTX_OP_DIV:
        return TRACE_DIVIDE;
    case PTX_OP_NEG:
        return TRACE_NEGATE;
    case PTX_OP_MIN:
        return TRACE_MINIMUM;
    case PTX_OP_MAX:
        return TRACE_MAXIMUM;
    case PTX_OP_AND:
        return TRACE_AND;
    case PTX_OP_OR:
        return TRACE_OR;
    case PTX_OP_SETP:
        return TRACE_COMPARE;
    case PTX_OP_CVT:
        return TRACE_CONVERT;
    default:
        return TRACE_FUNCTION;
    }
}

static enum ptx_type integer_type(unsigned size, bool is_signed) {
    return size == 8 ? (is_signed ? PTX_S64 : PTX_U64) : is_signed ? PTX_S32 : PTX_U32;
}

static void set_types(struct trace_step *step, const struct op *op) {
    const struct ptx_mnemonic *mnemonic = op->instruction->mnemonic;
    step->type = mnemonic->types[0];
    step->operand_type = mnemonic->types[mnemonic->opcode == PTX_OP_CVT];
    if (op->rule && step->type != PTX_PRED) {
        step->type = integer_type(op->result_mask == UINT64_MAX ? 8 : 4, true);
        step->operand_type = integer_type(op->source_sizes[0], op->is_signed);
    } else if (ptx_has(mnemonic, "wide")) {
        step->type = integer_type(2 * ptx_type_size(step->type), true);
    }
    if (mnemonic->opcode == PTX_OP_SETP)
        step->type = PTX_PRED;
}

/* What Python's rule for negative indices adds to one that is not negative. */
static bool is_idle_addend(const struct trace_step *step, unsigned index) {
    const struct trace_step *addend = step->sources[index];
    return !step->operands[index] && addend &&
           (addend->operation == TRACE_LITERAL ||
            (addend->operation == TRACE_AND && !(addend->operands[0] && addend->operands[1])));
}

static bool keeps_number(const struct trace_step *step) {
    enum ptx_type from = step->operand_type, to = step->type;
    if (trace_format_of(from) || trace_format_of(to))
        return false;
    const struct trace_step *source = step->sources[0];
    return source && !trace_format_of(source->type) &&
           trace_integer(source->value, source->type) == trace_integer(step->value, to);
}

const struct trace_step *step_describe(struct trace_step *step, const struct op *op) {
    const struct ptx_mnemonic *mnemonic = op->instruction->mnemonic;
    if (op->rule == RULE_SELECT)
        return step->sources[!step->operands[2]];
    if (mnemonic->opcode == PTX_OP_CVTA ||
        (op->rule == RULE_WRAP && step->value == step->operands[0]))
        return step->sources[0];
    step->operation = op->rule ? operation_of_rule(op->rule) : operation_of_mnemonic(mnemonic);
    set_types(step, op);
    if (step->operation == TRACE_MULTIPLY && step->source_count == 3) {
        step->operation = TRACE_MULTIPLY_ADD;
        step->detail = ptx_has(mnemonic, "negate_product") * TRACE_NEGATES_PRODUCT |
                       ptx_has(mnemonic, "negate_addend") * TRACE_NEGATES_ADDEND;
    }
    if (step->operation == TRACE_COMPARE)
        step->detail = op->true_outcomes;
    if (step->operation == TRACE_CONVERT && keeps_number(step))
        return step->sources[0];
    /* A value that passes through a call's parameter is put into a word, and taken out again. */
    for (unsigned i = step->source_count; mnemonic->space == PTX_PARAM && i--;)
        if (step->sources[i] && (uint32_t)step->sources[i]->value == (uint32_t)step->value)
            return step->sources[i];
    step->is_unsigned = step->operand_type == PTX_U32 && !op->is_signed &&
                        (op->rule == RULE_DIVIDE || op->rule == RULE_REMAINDER ||
                         op->rule == RULE_SHIFT_RIGHT || op->rule == RULE_COMPARE);
    for (unsigned i = 0; step->is_unsigned && op->rule != RULE_COMPARE && i < 2; i++)
        if (step->sources[i] && step->sources[i]->at)
            ((struct trace_step *)step->sources[i])->is_unsigned = true;
    for (unsigned i = op->rule == RULE_ADD ? 0 : op->rule == RULE_SUBTRACT ? 1 : 2; i < 2; i++)
        if (is_idle_addend(step, i))
            return step->sources[!i];
    for (unsigned i = 0; i < step->source_count; i++)
        step->is_pointer |=
            step->sources[i] && step->sources[i]->is_pointer &&
            (step->operation == TRACE_ADD || (step->operation == TRACE_MULTIPLY_ADD && i == 2));
    if (step->operation == TRACE_SUBTRACT && step->sources[0] && step->sources[1])
        step->is_pointer = step->sources[0]->is_pointer && !step->sources[1]->is_pointer;
    return step;
}
