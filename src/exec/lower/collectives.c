/* Lowers the instructions at which threads meet: barriers and warp-wide operations. */
#include "base/heap.h"
#include "exec/addresses.h"
#include "exec/lower/lowering.h"

struct named_operation {
    enum ptx_opcode opcode;
    const char *word;
    enum warp_operation operation, if_signed;
};

static const struct named_operation operations[] = {
    {PTX_OP_SHFL, "idx", WARP_SHUFFLE_INDEX, WARP_SHUFFLE_INDEX},
    {PTX_OP_SHFL, "up", WARP_SHUFFLE_UP, WARP_SHUFFLE_UP},
    {PTX_OP_SHFL, "down", WARP_SHUFFLE_DOWN, WARP_SHUFFLE_DOWN},
    {PTX_OP_SHFL, "bfly", WARP_SHUFFLE_BUTTERFLY, WARP_SHUFFLE_BUTTERFLY},
    {PTX_OP_VOTE, "all", WARP_VOTE_ALL, WARP_VOTE_ALL},
    {PTX_OP_VOTE, "any", WARP_VOTE_ANY, WARP_VOTE_ANY},
    {PTX_OP_VOTE, "uni", WARP_VOTE_UNIFORM, WARP_VOTE_UNIFORM},
    {PTX_OP_VOTE, "ballot", WARP_BALLOT, WARP_BALLOT},
    {PTX_OP_MATCH, "any", WARP_MATCH_ANY, WARP_MATCH_ANY},
    {PTX_OP_MATCH, "all", WARP_MATCH_ALL, WARP_MATCH_ALL},
    {PTX_OP_REDUX, "add", WARP_ADD, WARP_ADD},
    {PTX_OP_REDUX, "min", WARP_MIN, WARP_MIN_SIGNED},
    {PTX_OP_REDUX, "max", WARP_MAX, WARP_MAX_SIGNED},
    {PTX_OP_REDUX, "and", WARP_AND, WARP_AND},
    {PTX_OP_REDUX, "or", WARP_OR, WARP_OR},
    {PTX_OP_REDUX, "xor", WARP_XOR, WARP_XOR},
};

static enum warp_operation operation_of(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    enum ptx_type type = mnemonic->types[0];
    if (mnemonic->opcode == PTX_OP_REDUX && type == PTX_F32)
        return WARP_EXTREME_REAL;
    for (size_t i = 0; i < COUNT_OF(operations) && !ptx_type_is_float(type); i++)
        if (operations[i].opcode == mnemonic->opcode && ptx_has(mnemonic, operations[i].word))
            return ptx_type_is_signed(type) ? operations[i].if_signed : operations[i].operation;
    lower_refuse(lowering);
    return WARP_SYNC;
}

/* The instruction is `results, operands..., mask`; the forms without .sync have no mask. */
static void emit_warp(struct lowering *lowering, enum warp_operation operation,
                      unsigned operand_count, enum ptx_type first_type) {
    unsigned has_result = operation != WARP_SYNC, has_mask = ptx_has(lowering->mnemonic, "sync");
    unsigned total = has_result + operand_count + has_mask, result_count = 0;
    if (!lower_expect(lowering, total, total))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    uint32_t results[2], sources[OPS_MAX_SOURCES];
    if (has_mask) {
        sources[0] = lower_source(lowering, &operands[total - 1], PTX_B32);
    } else {
        sources[0] = lower_new_value(lowering, false);
        lower_define(lowering, OP_ACTIVE_MASK, sources[0]);
    }
    for (unsigned i = 0; i < operand_count; i++)
        sources[1 + i] =
            lower_source(lowering, &operands[has_result + i], i ? PTX_B32 : first_type);
    const struct ptx_operand *targets = has_result ? lower_elements(operands, &result_count) : NULL;
    if (result_count > 2) {
        lower_refuse(lowering);
        return;
    }
    for (unsigned i = 0; i < result_count; i++)
        results[i] = lower_result(lowering, &targets[i], PTX_B32, false);
    lower_emit_list(lowering, OP_WARP, results, result_count, sources, 1 + operand_count)
        ->sync.operation = operation;
}

void lower_shuffle(struct lowering *lowering) {
    emit_warp(lowering, operation_of(lowering), 3, PTX_B32);
}

void lower_vote(struct lowering *lowering) {
    bool votes = lowering->mnemonic->opcode == PTX_OP_VOTE;
    emit_warp(lowering, operation_of(lowering), 1, votes ? PTX_PRED : lowering->mnemonic->types[0]);
}

void lower_elect(struct lowering *lowering) {
    emit_warp(lowering, WARP_ELECT, 0, PTX_B32);
}

void lower_active_mask(struct lowering *lowering) {
    if (lower_expect(lowering, 1, 1))
        lower_define(lowering, OP_ACTIVE_MASK,
                     lower_result(lowering, lowering->instruction->operands, PTX_B32, false));
}

void lower_barrier(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    if (ptx_has(mnemonic, "warp")) {
        emit_warp(lowering, WARP_SYNC, 0, PTX_B32);
        return;
    }
    if (ptx_has(mnemonic, "cluster")) {
        lower_cluster_barrier(lowering);
        return;
    }
    unsigned reduces = ptx_has(mnemonic, "red");
    if (!lower_expect(lowering, 1 + 2 * reduces, 2 + 2 * reduces))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    unsigned count = lowering->instruction->operand_count;
    uint32_t sources[] = {
        lower_source(lowering, &operands[reduces], PTX_U32),
        count == 2 + 2 * reduces ? lower_source(lowering, &operands[reduces + 1], PTX_U32)
                                 : ZERO_VALUE,
        reduces ? lower_source(lowering, &operands[count - 1], PTX_PRED) : ZERO_VALUE,
    };
    uint32_t result = reduces ? lower_result(lowering, operands, PTX_U32, false) : 0;
    struct op *op = lower_emit_list(lowering, OP_BARRIER, &result, reduces, sources, 3);
    op->sync.aligned = mnemonic->opcode == PTX_OP_BAR || ptx_has(mnemonic, "aligned");
    op->sync.operation = ptx_has(mnemonic, "arrive") ? BARRIER_ARRIVE
                         : ptx_has(mnemonic, "popc") ? BARRIER_COUNT
                         : ptx_has(mnemonic, "and")  ? BARRIER_AND
                         : ptx_has(mnemonic, "or")   ? BARRIER_OR
                                                     : BARRIER_SYNC;
}

static uint32_t unit_source(struct lowering *lowering, const struct ops_value *source) {
    const struct ptx_operand *operand = source->operand;
    if (operand->kind != PTX_ADDRESS)
        return lower_source(lowering, operand, source->type);
    uint32_t base = lower_source(lowering, &operand->elements[0], PTX_U64);
    uint32_t address = lower_new_value(lowering, true);
    lower_helper(lowering, HELPER_ADD, address, base, lower_literal(lowering, operand->value, true),
                 0);
    return address;
}

bool lower_warp_unit(struct lowering *lowering) {
    struct ops_warp_operation *operation = ARENA_NEW(lowering->arena, struct ops_warp_operation);
    if (!ops_decode_warp(lowering->arena, lowering->instruction, operation))
        return false;
    uint32_t results[OPS_MAX_WARP_VALUES], sources[OPS_MAX_WARP_VALUES];
    for (unsigned i = 0; i < operation->source_count; i++)
        sources[i] = unit_source(lowering, &operation->sources[i]);
    for (unsigned i = 0; i < operation->result_count; i++)
        results[i] = lower_result(lowering, operation->results[i].operand,
                                  operation->results[i].type, false);
    struct op *op = lower_emit_list(lowering, OP_WARP_UNIT, results, operation->result_count,
                                    sources, operation->source_count);
    op->memory.unit = operation;
    op->memory.size = operation->access_size;
    op->memory.window = address_window(lowering->mnemonic->space);
    return true;
}
