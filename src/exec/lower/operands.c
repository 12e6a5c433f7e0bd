/* Turns PTX operands into values, and emits ops. */
#include "exec/lower/lowering.h"

#include <string.h>

uint32_t lower_new_value(struct lowering *lowering, bool wide) {
    VECTOR_PUSH(&lowering->values, (struct lowered_value){.wide = wide});
    return lowering->values.count - 1;
}

struct op *lower_emit(struct lowering *lowering, enum op_code code) {
    VECTOR_PUSH(&lowering->ops, (struct op){.code = code,
                                            .instruction = lowering->instruction,
                                            .function = lowering->function});
    return &VECTOR_LAST(&lowering->ops);
}

struct op *lower_emit_list(struct lowering *lowering, enum op_code code, const uint32_t *results,
                           unsigned result_count, const uint32_t *sources, unsigned source_count) {
    struct op *op = lower_emit(lowering, code);
    op->result_count = result_count;
    op->source_count = source_count;
    if (result_count > 1 || source_count > OPS_MAX_SOURCES)
        op->slots = ARENA_ARRAY(lowering->arena, uint32_t, result_count + source_count);
    for (unsigned i = 0; i < result_count; i++)
        ((uint32_t *)op_results(op))[i] = results[i];
    for (unsigned i = 0; i < source_count; i++)
        ((uint32_t *)op_sources(op))[i] = sources[i];
    return op;
}

struct op *lower_define(struct lowering *lowering, enum op_code code, uint32_t result) {
    return lower_emit_list(lowering, code, &result, 1, NULL, 0);
}

void lower_remove_ops(struct lowering *lowering, const bool *is_removed) {
    size_t count = lowering->ops.count, kept = 0;
    uint32_t *new_index = ARENA_ARRAY(&lowering->scratch, uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        new_index[i] = kept;
        if (!is_removed[i])
            lowering->ops.items[kept++] = lowering->ops.items[i];
    }
    lowering->ops.count = kept;
    for (size_t i = 0; i < lowering->marks.count; i++)
        lowering->marks.items[i] = new_index[lowering->marks.items[i]];
}

const bool *lower_marked_ops(struct lowering *lowering) {
    bool *is_marked = ARENA_ARRAY(&lowering->scratch, bool, lowering->ops.count);
    for (size_t i = 0; i < lowering->marks.count; i++)
        is_marked[lowering->marks.items[i]] = true;
    return is_marked;
}

uint32_t lower_literal(struct lowering *lowering, uint64_t bits, bool wide) {
    bits = wide ? bits : (uint32_t)bits;
    uint32_t value = (uintptr_t)map_get(&lowering->literals[wide], bits);
    if (value || (!bits && !wide))
        return value;
    value = lower_new_value(lowering, wide);
    lowering->values.items[value].pinned = true;
    map_put(&lowering->literals[wide], bits, (void *)(uintptr_t)value);
    VECTOR_PUSH(
        &lowering->prologue,
        (struct op){.code = OP_LITERAL, .result_count = 1, .result = value, .literal = bits});
    return value;
}

void lower_move(struct lowering *lowering, uint32_t to, uint32_t from, bool is_signed) {
    if (lower_is_wide(lowering, to) == lower_is_wide(lowering, from))
        lower_emit_list(lowering, OP_MOVE, &to, 1, &from, 1);
    else if (lower_is_wide(lowering, from))
        lower_helper(lowering, HELPER_NARROW, to, from, ZERO_VALUE, 0);
    else
        lower_helper(lowering, is_signed ? HELPER_WIDEN_SIGNED : HELPER_WIDEN, to, from, ZERO_VALUE,
                     0);
}

bool lower_function_has(const struct lowering *lowering, enum ptx_opcode opcode) {
    for (uint32_t i = 0; i < lowering->function->instruction_count; i++)
        if (lowering->function->instructions[i].mnemonic->opcode == opcode)
            return true;
    return false;
}

void lower_refuse(struct lowering *lowering) {
    if (!lowering->unsupported)
        lowering->unsupported = lowering->mnemonic ? lowering->mnemonic->spelling : "a parameter";
}

bool lower_expect(struct lowering *lowering, unsigned fewest, unsigned most) {
    unsigned count = lowering->instruction->operand_count;
    if (count < fewest || count > most)
        lower_refuse(lowering);
    return !lowering->unsupported;
}

const struct ptx_operand *lower_elements(const struct ptx_operand *operand, unsigned *count) {
    bool several =
        operand->kind == PTX_VECTOR || operand->kind == PTX_LIST || operand->kind == PTX_PAIR;
    *count = several ? operand->count : 1;
    return several ? operand->elements : operand;
}

static uint64_t literal_bits(const struct ptx_operand *operand, enum ptx_type type) {
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } from = {(uint64_t)operand->value}, to = {0};
    if (type == PTX_PRED)
        return (operand->value != 0) != operand->negated;
    /* A 0f literal is only its bits, even in a .f64 instruction. */
    if (operand->kind != PTX_FLOAT64 || type_is_wide(type))
        return from.bits;
    to.narrow = (float)from.wide;
    return to.bits;
}

static uint32_t address_of(struct lowering *lowering, const struct ptx_operand *operand) {
    const struct ptx_variable *variable = operand->kind == PTX_VARIABLE ? operand->variable : NULL;
    uint32_t address = lower_new_value(lowering, true), offset = 0;
    bool of_kernel = variable && variable->space == PTX_PARAM && lowering->function->is_kernel &&
                     !lower_variable(lowering, variable);
    if (variable && (variable->space == PTX_LOCAL || variable->space == PTX_PARAM) && !of_kernel) {
        const struct lowered_variable *place = lower_variable(lowering, variable);
        if (place && place->in_memory)
            offset = place->offset;
        else
            lower_refuse(lowering);
    }
    struct op *op = lower_define(lowering, OP_VARIABLE, address);
    op->place.variable = variable;
    op->place.function = variable ? NULL : operand->function;
    op->place.offset = offset;
    if (!variable || !operand->value)
        return address;
    uint32_t sum = lower_new_value(lowering, true);
    lower_helper(lowering, HELPER_ADD, sum, address, lower_literal(lowering, operand->value, true),
                 0);
    return sum;
}

static uint32_t register_value(struct lowering *lowering, const struct ptx_operand *operand) {
    return operand == &ops_carry ? lowering->carry : lowering->register_values[operand->index];
}

static uint32_t natural_source(struct lowering *lowering, const struct ptx_operand *operand,
                               enum ptx_type type) {
    uint32_t value;
    switch (operand == &ops_carry ? PTX_REGISTER : operand->kind) {
    case PTX_REGISTER:
        if (!operand->negated || type != PTX_PRED)
            return register_value(lowering, operand);
        value = lower_new_value(lowering, false);
        lower_helper(lowering, HELPER_NOT, value, register_value(lowering, operand), ZERO_VALUE, 0);
        return value;
    case PTX_SINK:
        return ZERO_VALUE;
    case PTX_INTEGER:
    case PTX_FLOAT32:
    case PTX_FLOAT64:
        return lower_literal(lowering, literal_bits(operand, type), type_is_wide(type));
    case PTX_SPECIAL:
        value = lower_new_value(lowering, type_is_wide(type));
        lower_special(lowering, operand->name, value);
        return value;
    case PTX_VARIABLE:
    case PTX_FUNCTION:
        return address_of(lowering, operand);
    default:
        lower_refuse(lowering);
        return ZERO_VALUE;
    }
}

uint32_t lower_source(struct lowering *lowering, const struct ptx_operand *operand,
                      enum ptx_type type) {
    uint32_t value = natural_source(lowering, operand, type);
    if (lower_is_wide(lowering, value) == type_is_wide(type))
        return value;
    uint32_t resized = lower_new_value(lowering, type_is_wide(type));
    lower_move(lowering, resized, value, ptx_type_is_signed(type));
    return resized;
}

uint32_t lower_address(struct lowering *lowering, const struct ptx_operand *address) {
    if (address->kind == PTX_ADDRESS && address->count)
        return natural_source(lowering, &address->elements[0], PTX_U64);
    lower_refuse(lowering);
    return ZERO_VALUE;
}

uint32_t lower_result(struct lowering *lowering, const struct ptx_operand *operand,
                      enum ptx_type type, bool deferred) {
    if (operand != &ops_carry && operand->kind != PTX_REGISTER) {
        if (operand->kind != PTX_SINK)
            lower_refuse(lowering);
        return lower_new_value(lowering, type_is_wide(type));
    }
    uint32_t value = register_value(lowering, operand);
    if (!deferred && lower_is_wide(lowering, value) == type_is_wide(type))
        return value;
    uint32_t temporary = lower_new_value(lowering, type_is_wide(type));
    VECTOR_PUSH(&lowering->deliveries,
                (struct delivery){temporary, value, ptx_type_is_signed(type)});
    return temporary;
}

void lower_deliver(struct lowering *lowering) {
    for (size_t i = 0; i < lowering->deliveries.count; i++) {
        struct delivery delivery = lowering->deliveries.items[i];
        lower_move(lowering, delivery.to, delivery.from, delivery.is_signed);
    }
    lowering->deliveries.count = 0;
}
