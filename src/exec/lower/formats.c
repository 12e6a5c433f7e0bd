/* Finds the stores that may hold a real number which the kernel computed, and in which formats. A
 * store's own type often says only how many bits it has. */
#include "exec/lower/lowering.h"
#include "ptx/trace.h"

/* It came from another function. */
enum { ANY_FORMAT = TRACE_F64 << 1 };

bool op_computes_real(const struct op *op) {
    if (op->code != OP_COMPUTE || op->moves_bits || op->rule)
        return false;
    const struct ptx_mnemonic *mnemonic = op->instruction->mnemonic;
    return trace_format_of(mnemonic->types[0]) && mnemonic->opcode != PTX_OP_SETP &&
           mnemonic->opcode != PTX_OP_SET && mnemonic->opcode != PTX_OP_TESTP;
}

static unsigned formats_of_sources(const struct op *op, const uint8_t *formats, unsigned first) {
    unsigned found = 0;
    for (unsigned i = first; i < op->source_count; i++)
        found |= formats[op_sources(op)[i]];
    return found;
}

/* `staged` has what is stored to memory that is not known to be global. */
static unsigned formats_of_results(const struct op *op, const uint8_t *formats, unsigned staged) {
    const struct ptx_mnemonic *mnemonic = op->instruction->mnemonic;
    if (op_computes_real(op))
        return trace_format_of(mnemonic->types[0]);
    if (op->code == OP_MOVE || op->code == OP_WARP ||
        (op->code == OP_COMPUTE && (op->moves_bits || op->rule == RULE_XOR)))
        return formats_of_sources(op, formats, 0);
    if (op->code == OP_LOAD)
        return mnemonic->space == PTX_GLOBAL ? 0 : staged;
    if (op->code == OP_CALL)
        return ANY_FORMAT;
    return op->code > OP_CONFINE ? trace_format_of(mnemonic->types[0]) | staged : 0;
}

static unsigned formats_of_store(const struct op *op, const uint8_t *formats) {
    enum ptx_type type = op->instruction->mnemonic->types[0];
    unsigned found = formats_of_sources(op, formats, op->code != OP_WARP_UNIT);
    if (trace_format_of(type))
        return found ? trace_format_of(type) : 0;
    if (found & ANY_FORMAT && (type == PTX_B32 || type == PTX_B64))
        found |= type == PTX_B32 ? TRACE_F32 : TRACE_F64;
    return found & ~ANY_FORMAT;
}

static bool is_store(const struct op *op) {
    return op->code == OP_STORE || op->code == OP_ATOMIC ||
           (op->code == OP_WARP_UNIT && !op->result_count);
}

void lower_find_formats(struct lowering *lowering) {
    struct op *ops = lowering->ops.items, *end = ops + lowering->ops.count;
    uint8_t *formats = ARENA_ARRAY(&lowering->scratch, uint8_t, lowering->values.count);
    for (uint32_t i = 0; i < lowering->program->parameter_count; i++)
        formats[lowering->parameters[i]] = ANY_FORMAT;
    unsigned staged = lowering->function->is_kernel ? 0 : ANY_FORMAT;
    for (unsigned grown = 1; grown;) {
        grown = 0;
        for (const struct op *op = ops; op < end; op++) {
            bool stages = op->code == OP_CALL ||
                          (is_store(op) && op->instruction->mnemonic->space != PTX_GLOBAL);
            unsigned found = !stages               ? 0
                             : op->code == OP_CALL ? ANY_FORMAT
                                                   : formats_of_sources(op, formats, 0);
            grown |= found & ~staged;
            staged |= found;
            found = op->result_count ? formats_of_results(op, formats, staged) : 0;
            for (unsigned i = 0; i < op->result_count; i++) {
                grown |= found & ~formats[op_results(op)[i]];
                formats[op_results(op)[i]] |= found;
            }
        }
    }
    for (struct op *op = ops; op < end; op++) {
        const struct ptx_mnemonic *mnemonic = op->instruction ? op->instruction->mnemonic : NULL;
        if (mnemonic && is_store(op))
            op->formats = formats_of_store(op, formats);
        else if (mnemonic && op->code == OP_COMPUTE && !op->moves_bits &&
                 mnemonic->opcode == PTX_OP_CVT && !ptx_type_is_float(mnemonic->types[0]))
            op->formats = trace_format_of(mnemonic->types[1]);
    }
}
