#include "exec/run/taint.h"

#include "exec/events.h"
#include "exec/run/value.h"

void taint_clear(struct value *value, const struct mask *lanes) {
    mask_exclude(&value->taints->lanes, lanes);
    value->tainted = !mask_is_empty(&value->taints->lanes);
}

static void put(struct block *block, struct value *value, unsigned lane,
                const struct taint *taint) {
    if (!value->taints)
        value->taints = worker_allocate(
            block->worker, sizeof(struct taints) + block->shape->width * sizeof(struct taint));
    if (!value->tainted)
        value->taints->lanes = (struct mask){0};
    value->tainted = true;
    mask_add(&value->taints->lanes, lane);
    value->taints->entries[lane] = *taint;
}

static void add_tainted_lanes(const struct block *block, const struct value *value,
                              struct mask *lanes) {
    if (!value->tainted)
        return;
    mask_include(lanes, &value->taints->lanes);
    mask_intersect(lanes, &block->active.mask);
}

void taint_copy(struct block *block, struct value *to, const struct value *from) {
    struct mask lanes = {0};
    add_tainted_lanes(block, from, &lanes);
    FOR_LANES (lane, &lanes)
        put(block, to, lane, &from->taints->entries[lane]);
}

void taint_stage(struct block *block, struct value *value, unsigned lane,
                 const struct taint *taint) {
    VECTOR_PUSH(&block->staged_taints, (struct staged_taint){value, lane, *taint});
}

void taint_commit(struct block *block) {
    for (size_t i = 0; i < block->staged_taints.count; i++) {
        const struct staged_taint *staged = &block->staged_taints.items[i];
        put(block, staged->value, staged->lane, &staged->taint);
    }
    block->staged_taints.count = 0;
}

/* One thread's operands, with their unknown bits zero. */
struct taint_operands {
    uint64_t known[OPS_MAX_SOURCES], unknown[OPS_MAX_SOURCES];
    const struct taint *taints[OPS_MAX_SOURCES];
};

/* The op's result when the unknown bits of the sources in `ones` are set. */
static uint64_t evaluate(const struct op *op, const struct taint_operands *operands,
                         unsigned ones) {
    uint64_t x[OPS_MAX_SOURCES];
    for (unsigned i = 0; i < OPS_MAX_SOURCES; i++)
        x[i] = operands->known[i] | (ones >> i & 1 ? operands->unknown[i] : 0);
    return op->compute.scalar(x[0], x[1], x[2], x[3], op->compute.mode);
}

static bool is_whole_bytes(uint64_t bits) {
    return (bits & 0x0101010101010101U) * 0xff == bits;
}

/* For an op that moves and masks bits, trying the unknown ones both ways shows where they end up.
 */
static struct taint trace_bits(const struct op *op, const struct taint_operands *operands) {
    struct taint result = {0};
    uint64_t zeros = evaluate(op, operands, 0), bits = zeros ^ evaluate(op, operands, UINT32_MAX);
    bool computed = false;
    for (unsigned i = 0; i < op->source_count; i++) {
        uint64_t own = operands->unknown[i] ? zeros ^ evaluate(op, operands, 1u << i) : 0;
        if (operands->unknown[i] && (own || !result.bits))
            result = *operands->taints[i];
        computed |= own && operands->taints[i]->computed;
        bits |= own;
    }
    result.computed |= computed || !is_whole_bytes(bits);
    result.bits = bits;
    return result;
}

static struct taint trace_arithmetic(const struct op *op, struct taint_operands *operands) {
    bool multiplies = op->rule == RULE_MULTIPLY || op->rule == RULE_MULTIPLY_WIDE;
    for (unsigned i = 0; i < 2 && multiplies; i++)
        if (!operands->known[i] && !operands->unknown[i])
            operands->unknown[!i] = 0;
    struct taint result = {0};
    uint64_t bits = 0;
    for (unsigned i = op->source_count; i-- > 0;)
        if (operands->unknown[i]) {
            result = *operands->taints[i];
            bits |= operands->unknown[i];
        }
    /* A carry only travels upwards. */
    bool carries = multiplies || op->rule == RULE_ADD || op->rule == RULE_SUBTRACT;
    result.bits = carries ? bits | -bits : bits ? UINT64_MAX : 0;
    result.computed = true;
    return result;
}

static bool is_pair(enum ptx_type type) {
    return type == PTX_F16X2 || type == PTX_BF16X2 || type == PTX_U16X2 || type == PTX_S16X2;
}

/* The halves of a packed pair are computed apart, and one is often padding. */
static struct taint trace_halves(const struct op *op, const struct taint_operands *operands) {
    struct taint result = trace_bits(op, operands);
    result.bits = (result.bits & 0xffff ? 0xffff : 0) | (result.bits & 0xffff0000 ? 0xffff0000 : 0);
    result.computed = true;
    return result;
}

void taint_stage_computation(struct block *block, const struct op *op) {
    struct mask lanes = {0};
    for (unsigned i = 0; i < op->source_count; i++)
        add_tainted_lanes(block, block_source(block, op, i), &lanes);
    struct value *result = &block->frame->values[op->result];
    bool gives_predicate = op->instruction->mnemonic->types[0] == PTX_PRED ||
                           op->instruction->mnemonic->opcode == PTX_OP_SETP;
    FOR_LANES (lane, &lanes) {
        struct taint_operands operands = {0};
        for (unsigned i = 0; i < op->source_count; i++) {
            const struct value *source = block_source(block, op, i);
            operands.taints[i] = taint_of(source, lane);
            operands.unknown[i] =
                operands.taints[i] ? operands.taints[i]->bits & taint_low_bytes(op->source_sizes[i])
                                   : 0;
            operands.known[i] = value_get(block, source, lane) & ~operands.unknown[i];
        }
        bool chooses_blindly = op->rule == RULE_SELECT && operands.unknown[2];
        struct taint taint = op->moves_bits && !chooses_blindly ? trace_bits(op, &operands)
                             : is_pair(op->instruction->mnemonic->types[0]) && !gives_predicate
                                 ? trace_halves(op, &operands)
                                 : trace_arithmetic(op, &operands);
        taint.bits &= gives_predicate ? 1 : taint_low_bytes(result->wide ? 8 : 4);
        if (!taint.op && taint.computed) {
            taint.op = op;
            taint.chain = block->frame->chain;
        }
        if (taint.bits)
            taint_stage(block, result, lane, &taint);
    }
}

void taint_report_use(struct block *block, const struct op *op, struct value *value,
                      enum fault_use use) {
    struct mask lanes = {0};
    add_tainted_lanes(block, value, &lanes);
    FOR_LANES (lane, &lanes)
        NOTIFY(taint_is_used, block, op, lane, &value->taints->entries[lane], use);
    taint_clear(value, &lanes);
}
