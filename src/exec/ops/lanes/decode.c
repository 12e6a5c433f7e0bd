/* Matches an instruction against operations.def. */
#include "exec/ops/lanes/table.h"

#include <string.h>
#include <sys/platform/x86.h>

const struct ptx_operand ops_carry = {.kind = PTX_SPECIAL, .name = "%carry"};

enum ops_isa ops_best_isa(void) {
    if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(FMA) || !CPU_FEATURE_ACTIVE(BMI2) ||
        !CPU_FEATURE_ACTIVE(F16C))
        return OPS_BASELINE;
    if (!CPU_FEATURE_ACTIVE(AVX512VL) || !CPU_FEATURE_ACTIVE(AVX512DQ) ||
        !CPU_FEATURE_ACTIVE(AVX512BW) || !CPU_FEATURE_ACTIVE(AVX512CD))
        return OPS_AVX2;
    return OPS_AVX512;
}

enum { MAX_OPERANDS = 6 };

struct decoded_operands {
    const struct ptx_operand *items[MAX_OPERANDS];
    unsigned count;
};

static bool flatten(struct decoded_operands *list, const struct ptx_operand *operands,
                    size_t count) {
    for (const struct ptx_operand *operand = operands; operand < operands + count; operand++) {
        if (operand->kind == PTX_VECTOR || operand->kind == PTX_PAIR) {
            if (!flatten(list, operand->elements, operand->count))
                return false;
        } else if (list->count == MAX_OPERANDS || operand->selector) {
            return false;
        } else {
            list->items[list->count++] = operand;
        }
    }
    return true;
}

/* Gives each letter its operand, or null where it has none. False if they do not pair off. */
static bool assign(const char *letters, const struct decoded_operands *given,
                   const struct ptx_mnemonic *mnemonic, const struct ptx_operand **assigned) {
    unsigned used = 0;
    for (; *letters; letters++, assigned++) {
        if (*letters == 'C' || *letters == 'c')
            *assigned = *letters == 'C' || ptx_has(mnemonic, "cc") ? &ops_carry : NULL;
        else if (used < given->count)
            *assigned = given->items[used++];
        else if (*letters == 'q')
            *assigned = NULL;
        else
            return false;
    }
    return used == given->count;
}

static bool names_type(const struct ptx_mnemonic *mnemonic, const char *word) {
    for (unsigned i = 0; i < mnemonic->type_count; i++)
        if (string_equals(ptx_type_name(mnemonic->types[i]), word))
            return true;
    return false;
}

/* False unless the operation takes the mnemonic's types and every one of its modifiers. */
static bool read_mode(const struct ops_operation *operation, const struct ptx_mnemonic *mnemonic,
                      uint32_t *mode) {
    enum ptx_type type = mnemonic->type_count > 0 ? mnemonic->types[0] : PTX_NO_TYPE;
    enum ptx_type source = mnemonic->type_count > 1 ? mnemonic->types[1] : PTX_NO_TYPE;
    if (!type_in(type, operation->types) || !type_in(source, operation->source_types) ||
        (*operation->word && !ptx_has(mnemonic, operation->word)))
        return false;
    *mode = type | source << MODE_SOURCE_SHIFT;
    for (unsigned i = 0; i < mnemonic->word_count; i++) {
        const char *word = mnemonic->words[i];
        if (string_equals(word, operation->word) || names_type(mnemonic, word))
            continue;
        const struct ops_modifier *modifier = ops_modifiers;
        while (modifier->word &&
               !(modifier->group & operation->groups && string_equals(modifier->word, word)))
            modifier++;
        if (!modifier->word)
            return false;
        *mode |= modifier->mode;
    }
    return true;
}

/* Gives forms that compute the same thing the same mode, so that they share hot functions. */
static uint32_t simplify(const struct ops_operation *operation, uint32_t mode) {
    enum ptx_type type = mode_type(mode);
    uint32_t comparison = mode & MODE_COMPARISON;
    bool is_equality = operation->opcode == PTX_OP_SETP && type_in(type, TYPES_INTEGER) &&
                       (comparison == MODE_EQ || comparison == MODE_NE);
    if (is_equality || (strchr(operation->sources, 'B') && !type_is_pair(type)))
        return mode_with_type(mode, type_of_bits(type_bits(type)));
    return mode;
}

static unsigned make_steps(const struct ops_operation *operation, uint32_t mode, enum ops_isa isa,
                           const struct ptx_operand **results, const struct ptx_operand **sources,
                           struct ops_step *steps) {
    struct ops_step step = {0};
    for (unsigned i = 0; operation->sources[i]; i++) {
        char letter = operation->sources[i];
        if (letter != 'i')
            step.sources[step.source_count++] =
                (struct ops_value){sources[i], type_of_letter(letter, mode)};
        else if (sources[i]->kind == PTX_INTEGER)
            mode |= (uint32_t)sources[i]->value << MODE_VARIANT_SHIFT;
        else
            return 0;
    }
    unsigned count = 0;
    for (unsigned i = 0; operation->results[i]; i++) {
        if (!results[i] || results[i]->kind == PTX_SINK)
            continue;
        step.mode = simplify(operation, mode) | i << MODE_PART_SHIFT;
        struct ops_hot_form form = ops_find_form(operation->function, step.mode, isa);
        step.result = (struct ops_value){results[i], type_of_letter(operation->results[i], mode)};
        step.scalar = form.scalar;
        step.vector = form.vector;
        steps[count++] = step;
    }
    return count;
}

unsigned ops_decode(const struct ptx_instruction *instruction, enum ops_isa isa,
                    struct ops_step steps[OPS_MAX_STEPS]) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    if (instruction->operand_count < 2)
        return 0;
    if (mnemonic->spelling[0] == 'v')
        return ops_decode_video(instruction, steps);
    struct decoded_operands given_results = {0}, given_sources = {0};
    if (!flatten(&given_results, instruction->operands, 1) ||
        !flatten(&given_sources, instruction->operands + 1, instruction->operand_count - 1))
        return 0;
    for (const struct ops_operation *operation = ops_operations; operation->word; operation++) {
        const struct ptx_operand *results[MAX_OPERANDS], *sources[MAX_OPERANDS];
        uint32_t mode;
        if (operation->opcode == mnemonic->opcode && read_mode(operation, mnemonic, &mode) &&
            assign(operation->results, &given_results, mnemonic, results) &&
            assign(operation->sources, &given_sources, mnemonic, sources))
            return make_steps(operation, mode, isa, results, sources, steps);
    }
    return 0;
}
