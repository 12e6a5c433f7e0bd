/* Local variables, and the .param variables through which calls pass values. Those are kept in
 * words of 8 bytes (4 for a small one) and not in memory, so that a value stays uniform across a
 * call and a pointer keeps its origin. */
#include "base/numbers.h"
#include "exec/addresses.h"
#include "exec/lower/lowering.h"

static unsigned word_count(const struct ptx_variable *variable) {
    return variable->in_register ? 1 : divide_up(variable->size, 8);
}

static unsigned word_size(const struct ptx_variable *variable) {
    return variable->size > 4 ? 8 : 4;
}

const struct lowered_variable *lower_variable(struct lowering *lowering,
                                              const struct ptx_variable *variable) {
    return map_get(&lowering->variables, variable->id);
}

static struct lowered_variable *declare(struct lowering *lowering,
                                        const struct ptx_variable *variable) {
    struct lowered_variable *place = ARENA_NEW(&lowering->scratch, struct lowered_variable);
    map_put(&lowering->variables, variable->id, place);
    if (variable->in_register) {
        place->first_word = lowering->register_values[variable->in_register->index];
    } else if (variable->space == PTX_PARAM) {
        place->first_word = lowering->values.count;
        for (unsigned i = 0; i < word_count(variable); i++)
            lower_new_value(lowering, word_size(variable) == 8);
    }
    return place;
}

static void put_in_memory(struct lowering *lowering, const struct ptx_variable *variable,
                          struct lowered_variable *place) {
    struct exec_program *program = lowering->program;
    uint32_t alignment = max_u64(variable->alignment, 8);
    place->in_memory = true;
    place->offset = round_up(program->local_size, alignment);
    /* A frame past the limit overflows the stack when it is entered. */
    program->local_size = min_u64(place->offset + round_up(variable->size, 8), LARGEST_STACK + 8);
    program->local_alignment = max_u64(program->local_alignment, alignment);
}

/* A parameter whose address is taken is copied to local memory when the function starts. */
static void spill(struct lowering *lowering, const struct ptx_variable *variable) {
    struct lowered_variable *place = map_get(&lowering->variables, variable->id);
    if (!place || place->in_memory)
        return;
    put_in_memory(lowering, variable, place);
    struct ptx_operand name = {.kind = PTX_VARIABLE, .variable = variable};
    uint32_t sources[2] = {lower_source(lowering, &name, PTX_U64)};
    for (unsigned i = 0; i < word_count(variable); i++) {
        sources[1] = place->first_word + i;
        lower_emit_list(lowering, OP_STORE, NULL, 0, sources, 2)->memory =
            (struct op_memory){.offset = 8 * i,
                               .window = address_window(PTX_LOCAL),
                               .element_size = word_size(variable),
                               .size = word_size(variable)};
    }
}

static bool is_parameter(const struct ptx_function *function, const struct ptx_variable *variable) {
    for (uint32_t i = 0; i < function->parameter_count; i++)
        if (function->parameters[i] == variable)
            return true;
    return false;
}

static void declare_parameters(struct lowering *lowering) {
    const struct ptx_function *function = lowering->function;
    uint32_t count = 0;
    for (uint32_t i = 0; i < function->parameter_count; i++)
        count += word_count(function->parameters[i]);
    lowering->parameters = ARENA_ARRAY(lowering->arena, uint32_t, count);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        uint32_t first = declare(lowering, function->parameters[i])->first_word;
        for (unsigned word = 0; word < word_count(function->parameters[i]); word++)
            lowering->parameters[lowering->program->parameter_count++] = first + word;
    }
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &function->instructions[i];
        if (instruction->mnemonic->opcode == PTX_OP_CALL || instruction->operand_count != 2)
            continue;
        const struct ptx_operand *source = &instruction->operands[1];
        lowering->instruction = instruction;
        if (source->kind == PTX_VARIABLE && is_parameter(function, source->variable))
            spill(lowering, source->variable);
    }
}

void lower_lay_out(struct lowering *lowering) {
    const struct ptx_function *function = lowering->function;
    lowering->program->local_alignment = 16;
    for (uint32_t i = 0; i < function->variable_count; i++) {
        const struct ptx_variable *variable = function->variables[i];
        if (variable->space == PTX_LOCAL)
            put_in_memory(lowering, variable, declare(lowering, variable));
        else if (variable->space == PTX_PARAM)
            declare(lowering, variable);
    }
    for (uint32_t i = 0; i < function->result_count; i++)
        declare(lowering, function->results[i]);
    if (!function->is_kernel)
        declare_parameters(lowering);
    lowering->locals = ptx_locals_of(&lowering->scratch, function, &lowering->local_count);
}

unsigned lower_word_count(const struct ptx_operand *operand) {
    return operand->kind == PTX_VARIABLE ? word_count(operand->variable) : 1;
}

unsigned lower_words(struct lowering *lowering, const struct ptx_operand *operand, bool is_result,
                     uint32_t *words, unsigned count) {
    if (operand->kind == PTX_REGISTER) {
        words[count++] = lowering->register_values[operand->index];
    } else if (operand->kind != PTX_VARIABLE) {
        enum ptx_type type = operand->kind == PTX_FLOAT32 ? PTX_F32 : PTX_B64;
        words[count++] = is_result ? lower_result(lowering, operand, type, false)
                                   : lower_source(lowering, operand, type);
    } else {
        const struct lowered_variable *place = lower_variable(lowering, operand->variable);
        if (!place || place->in_memory)
            lower_refuse(lowering);
        else
            for (unsigned i = 0; i < word_count(operand->variable); i++)
                words[count++] = place->first_word + i;
    }
    return count;
}

static void access_word(struct lowering *lowering, uint32_t word, unsigned offset, unsigned size,
                        uint32_t value, bool is_store) {
    bool is_signed = ptx_type_is_signed(lowering->mnemonic->types[0]);
    uint32_t field = size * 8 | offset * 8 << 16;
    if (size == (lower_is_wide(lowering, word) ? 8 : 4))
        lower_move(lowering, is_store ? word : value, is_store ? value : word, false);
    else if (is_store)
        lower_helper(lowering, HELPER_INSERT, word, word, value, field);
    else
        lower_helper(lowering, is_signed ? HELPER_EXTRACT_SIGNED : HELPER_EXTRACT, value, word,
                     ZERO_VALUE, field);
}

bool lower_parameter_access(struct lowering *lowering, const struct ptx_operand *address,
                            const uint32_t *values, unsigned count, unsigned element_size,
                            bool is_store) {
    if (address->kind != PTX_ADDRESS || address->elements[0].kind != PTX_VARIABLE)
        return false;
    const struct ptx_variable *variable = address->elements[0].variable;
    const struct lowered_variable *place = lower_variable(lowering, variable);
    uint64_t offset = address->value + address->elements[0].value;
    if (place && place->in_memory)
        return false;
    uint64_t size = place ? word_count(variable) * word_size(variable) : variable->size;
    if (variable->space != PTX_PARAM || offset > size || count * element_size > size - offset ||
        (place ? offset % element_size : is_store)) {
        lower_refuse(lowering);
        return true;
    }
    for (unsigned i = 0; i < count; i++, offset += element_size) {
        if (place) {
            access_word(lowering, place->first_word + offset / 8, offset % 8, element_size,
                        values[i], is_store);
            continue;
        }
        struct op *op = lower_define(lowering, OP_ARGUMENT, values[i]);
        op->place.offset = variable->offset + offset;
        op->place.size = element_size;
        op->is_signed = ptx_type_is_signed(lowering->mnemonic->types[0]);
    }
    return true;
}

void lower_confine(struct lowering *lowering) {
    uint32_t low = 0, high = lowering->local_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (lowering->locals[middle].instruction < lowering->instruction)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == lowering->local_count || lowering->locals[low].instruction != lowering->instruction)
        return;
    const struct ptx_local *local = &lowering->locals[low];
    const struct lowered_variable *depot = lower_variable(lowering, local->depot);
    struct op *sum = &VECTOR_LAST(&lowering->ops);
    if (!depot || sum->code != OP_COMPUTE)
        return;
    uint32_t result = sum->result;
    uint32_t address = sum->result = lower_new_value(lowering, lower_is_wide(lowering, result));
    struct op *op = lower_emit_list(lowering, OP_CONFINE, &result, 1, &address, 1);
    op->place.variable = local->depot;
    op->place.offset = depot->offset + local->offset;
    op->place.size = local->size;
}

void lower_stack(struct lowering *lowering) {
    enum ptx_opcode opcode = lowering->mnemonic->opcode;
    unsigned gives = opcode != PTX_OP_STACKRESTORE, takes = opcode != PTX_OP_STACKSAVE;
    if (!lower_expect(lowering, gives + takes, 3))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    uint32_t source = takes ? lower_source(lowering, &operands[gives], PTX_U64) : ZERO_VALUE;
    uint32_t result = gives ? lower_result(lowering, operands, PTX_U64, false) : 0;
    struct op *op = lower_emit_list(lowering, OP_STACK, &result, gives, &source, takes);
    op->literal = max_u64(lowering->instruction->operand_count == 3 ? operands[2].value : 0, 16);
}
