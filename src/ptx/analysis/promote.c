#include "ptx/analysis/promote.h"

#include "base/vector.h"
#include "ptx/analysis/access.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

#include <string.h>

enum { MAX_PROMOTED_SIZE = 512, WORD = 4 };

struct promote_candidate {
    bool in_memory;
    struct promote_field {
        enum { FIELD_UNUSED, FIELD_NARROW, FIELD_WIDE, FIELD_UPPER_HALF } shape;
        uint32_t register_plus_one;
    } fields[]; /* For each word. */
};

struct promoter {
    struct arena *arena;
    struct map candidates; /* By variable id. */
    VECTOR(struct ptx_register) registers;
};

struct ptx_instruction ptx_make_move(struct arena *arena, enum ptx_type type, struct ptx_operand to,
                                     struct ptx_operand from) {
    const char *name = arena_format(arena, "mov.%s", ptx_type_name(type));
    struct ptx_operand operands[] = {to, from};
    return (struct ptx_instruction){.mnemonic = ptx_mnemonic_parse(arena, name, strlen(name)),
                                    .operands = arena_copy(arena, operands, sizeof operands),
                                    .operand_count = 2};
}

static bool claim(struct promote_field *field, unsigned shape) {
    if (field->shape == FIELD_UNUSED)
        field->shape = shape;
    return field->shape == shape;
}

static bool is_whole_field(const struct promoter *promoter, struct promote_candidate *candidate,
                           const struct ptx_instruction *instruction, uint64_t variable_size) {
    bool is_load = instruction->mnemonic->opcode == PTX_OP_LD;
    const struct ptx_operand *data = &instruction->operands[!is_load];
    uint64_t offset = (uint64_t)instruction->operands[is_load].value;
    unsigned size = ptx_type_size(instruction->mnemonic->types[0]);
    if ((size != WORD && size != 2 * WORD) || offset % size || offset >= variable_size ||
        offset + size > variable_size || ptx_has_elements(data))
        return false;
    if (data->kind == PTX_REGISTER &&
        ptx_type_size(promoter->registers.items[data->index].type) != size)
        return false;
    struct promote_field *field = &candidate->fields[offset / WORD];
    return size == WORD ? claim(field, FIELD_NARROW)
                        : claim(field, FIELD_WIDE) && claim(field + 1, FIELD_UPPER_HALF);
}

static void note_escape(const struct ptx_operand *operand, void *context) {
    struct promoter *promoter = context;
    struct promote_candidate *candidate =
        operand->kind == PTX_VARIABLE ? map_get(&promoter->candidates, operand->variable->id)
                                      : NULL;
    if (candidate)
        candidate->in_memory = true;
}

static void survey(struct promoter *promoter, const struct ptx_instruction *instruction) {
    const struct ptx_variable *variable = ptx_parameter_accessed(instruction);
    struct promote_candidate *candidate =
        variable ? map_get(&promoter->candidates, variable->id) : NULL;
    if (candidate) {
        if (!candidate->in_memory)
            candidate->in_memory =
                !is_whole_field(promoter, candidate, instruction, variable->size);
    } else if (instruction->mnemonic->opcode != PTX_OP_CALL) {
        for (uint32_t i = 0; i < instruction->operand_count; i++)
            ptx_walk_operand(&instruction->operands[i], note_escape, promoter);
    }
}

static struct ptx_operand register_of(struct promoter *promoter, struct promote_field *field) {
    if (!field->register_plus_one) {
        const char *name = arena_format(promoter->arena, "%%$passed%zu", promoter->registers.count);
        VECTOR_PUSH(&promoter->registers,
                    (struct ptx_register){name, field->shape == FIELD_WIDE ? PTX_B64 : PTX_B32});
        field->register_plus_one = (uint32_t)promoter->registers.count;
    }
    return (struct ptx_operand){.kind = PTX_REGISTER, .index = field->register_plus_one - 1};
}

static void rewrite_arguments(struct promoter *promoter, const struct ptx_operand *arguments) {
    for (uint32_t i = 0; i < arguments->count; i++) {
        struct ptx_operand *argument = (struct ptx_operand *)&arguments->elements[i];
        struct promote_candidate *candidate =
            argument->kind == PTX_VARIABLE ? map_get(&promoter->candidates, argument->variable->id)
                                           : NULL;
        if (candidate && !candidate->in_memory)
            *argument = register_of(promoter, candidate->fields);
    }
}

static void rewrite(struct promoter *promoter, struct ptx_instruction *instruction) {
    if (instruction->mnemonic->opcode == PTX_OP_CALL)
        rewrite_arguments(promoter, &instruction->operands[2]);
    const struct ptx_variable *variable = ptx_parameter_accessed(instruction);
    struct promote_candidate *candidate =
        variable ? map_get(&promoter->candidates, variable->id) : NULL;
    if (!candidate)
        return;
    if (candidate->in_memory) {
        instruction->mnemonic =
            ptx_mnemonic_in_space(promoter->arena, instruction->mnemonic, "local");
        return;
    }
    bool is_load = instruction->mnemonic->opcode == PTX_OP_LD;
    struct ptx_operand data = instruction->operands[!is_load];
    struct promote_field *field = &candidate->fields[instruction->operands[is_load].value / WORD];
    struct ptx_operand slot = register_of(promoter, field);
    enum ptx_type type = field->shape == FIELD_WIDE ? PTX_B64 : PTX_B32;
    struct ptx_instruction move =
        ptx_make_move(promoter->arena, type, is_load ? data : slot, is_load ? slot : data);
    move.guard = instruction->guard;
    *instruction = move;
}

void ptx_promote_parameters(struct arena *arena, struct ptx_function *function,
                            struct ptx_variable *const *passed, size_t count) {
    struct promoter promoter = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        bool fits = passed[i]->size <= MAX_PROMOTED_SIZE;
        size_t fields = fits ? passed[i]->size / WORD + 1 : 0;
        struct promote_candidate *candidate =
            arena_allocate(arena, sizeof *candidate + fields * sizeof(struct promote_field));
        candidate->in_memory = !fits;
        map_put(&promoter.candidates, passed[i]->id, candidate);
    }
    for (uint32_t i = 0; i < function->register_count; i++)
        VECTOR_PUSH(&promoter.registers, function->registers[i]);
    for (uint32_t i = 0; i < function->instruction_count; i++)
        survey(&promoter, &function->instructions[i]);
    for (uint32_t i = 0; i < function->instruction_count; i++)
        rewrite(&promoter, (struct ptx_instruction *)&function->instructions[i]);

    uint32_t kept = 0;
    for (uint32_t i = 0; i < function->variable_count; i++) {
        const struct promote_candidate *candidate =
            map_get(&promoter.candidates, function->variables[i]->id);
        if (!candidate || candidate->in_memory)
            function->variables[kept++] = function->variables[i];
    }
    function->variable_count = kept;
    for (size_t i = 0; i < count; i++)
        passed[i]->space = PTX_LOCAL;
    function->register_count = (uint32_t)promoter.registers.count;
    function->registers = arena_copy(arena, promoter.registers.items,
                                     promoter.registers.count * sizeof(struct ptx_register));
    VECTOR_FREE(&promoter.registers);
    map_free(&promoter.candidates);
}
