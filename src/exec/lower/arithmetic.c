/* Lowers what is computed lane by lane, and tells the executor which rule each computation obeys.
 */
#include "base/heap.h"
#include "exec/addresses.h"
#include "exec/lower/lowering.h"

#define SCALAR(name, expression)                                                          \
    static uint64_t name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint32_t mode) { \
        (void)b, (void)c, (void)d, (void)mode;                                            \
        return expression;                                                                \
    }

#define WITH_VECTOR(name, result_type, source_type, expression)                                \
    SCALAR(name, expression)                                                                   \
    static void name##_lanes(void *result, const void *const *sources, const ptrdiff_t *steps, \
                             size_t count, uint32_t mode) {                                    \
        for (size_t i = 0; i < count; i += OPS_LANE_UNIT) {                                    \
            const source_type *a = ops_unit(sources, steps, 0, i);                             \
            const source_type *b = ops_unit(sources, steps, 1, i);                             \
            result_type unit[OPS_LANE_UNIT];                                                   \
            for (size_t j = 0; j < OPS_LANE_UNIT; j++)                                         \
                unit[j] = name(a[j], b[j], 0, 0, mode);                                        \
            __builtin_memcpy((result_type *)result + i, unit, sizeof unit);                    \
        }                                                                                      \
    }

static uint64_t field_mask(uint32_t field) {
    return UINT64_MAX >> (64 - (uint16_t)field);
}

static uint64_t extend_field(uint64_t bits, uint32_t field) {
    unsigned spare = 64 - (uint16_t)field;
    return (uint32_t)((int64_t)(bits << spare) >> spare);
}

WITH_VECTOR(widen, uint64_t, uint32_t, a)
WITH_VECTOR(widen_signed, uint64_t, uint32_t, (uint64_t)(int32_t)a)
WITH_VECTOR(narrow, uint32_t, uint64_t, (uint32_t)a)
WITH_VECTOR(negate_predicate, uint32_t, uint32_t, a ^ 1)
WITH_VECTOR(add, uint64_t, uint64_t, a + b)
WITH_VECTOR(subtract, uint64_t, uint64_t, a - b)
SCALAR(extract, a >> (mode >> 16) & field_mask(mode))
SCALAR(extract_signed, extend_field(a >> (mode >> 16), mode))
SCALAR(insert, (a & ~(field_mask(mode) << (mode >> 16))) | (b & field_mask(mode)) << (mode >> 16))
SCALAR(is_space, address_space(a) == mode)

static const struct {
    ops_scalar scalar;
    ops_vector vector;
    enum op_rule rule;
    uint8_t source_count;
    bool is_signed, moves_bits;
} helpers[] = {
    [HELPER_WIDEN] = {widen, widen_lanes, RULE_RESIZE, 1, false, true},
    [HELPER_WIDEN_SIGNED] = {widen_signed, widen_signed_lanes, RULE_RESIZE, 1, true, true},
    [HELPER_NARROW] = {narrow, narrow_lanes, RULE_RESIZE, 1, false, true},
    [HELPER_NOT] = {negate_predicate, negate_predicate_lanes, RULE_NONE, 1, false, false},
    [HELPER_ADD] = {add, add_lanes, RULE_ADD, 2, false, false},
    [HELPER_SUBTRACT] = {subtract, subtract_lanes, RULE_SUBTRACT, 2, false, false},
    [HELPER_EXTRACT] = {extract, NULL, RULE_NONE, 1, false, true},
    [HELPER_EXTRACT_SIGNED] = {extract_signed, NULL, RULE_NONE, 1, false, true},
    [HELPER_INSERT] = {insert, NULL, RULE_NONE, 2, false, true},
    [HELPER_IS_SPACE] = {is_space, NULL, RULE_NONE, 1, false, false},
};

void lower_helper(struct lowering *lowering, enum lower_helper helper, uint32_t result, uint32_t a,
                  uint32_t b, uint32_t mode) {
    const uint32_t sources[] = {a, b};
    unsigned count = helpers[helper].source_count;
    struct op *op = lower_emit_list(lowering, OP_COMPUTE, &result, 1, sources, count);
    op->rule = helpers[helper].rule;
    op->is_signed = helpers[helper].is_signed;
    op->moves_bits = helpers[helper].moves_bits;
    op->compute.scalar = helpers[helper].scalar;
    op->compute.vector = helpers[helper].vector;
    op->compute.mode = mode;
    for (unsigned i = 0; i < count; i++)
        op->source_sizes[i] = lower_is_wide(lowering, sources[i]) ? 8 : 4;
}

static bool is_integer(enum ptx_type type) {
    return type >= PTX_B8 && type <= PTX_S64;
}

static bool is_whole_lane(enum ptx_type type) {
    return is_integer(type) && (ptx_type_size(type) == 4 || ptx_type_size(type) == 8);
}

/* The outcomes for which a comparison of integers holds, or none if it is of another sort. */
static uint8_t true_outcomes(const struct ptx_mnemonic *mnemonic) {
    static const struct {
        const char *word;
        uint8_t outcomes;
    } comparisons[] = {
        {"lt", OUTCOME_LESS},    {"le", OUTCOME_LESS | OUTCOME_EQUAL},
        {"gt", OUTCOME_GREATER}, {"ge", OUTCOME_GREATER | OUTCOME_EQUAL},
        {"eq", OUTCOME_EQUAL},   {"ne", OUTCOME_LESS | OUTCOME_GREATER},
    };
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (ptx_has(mnemonic, comparisons[i].word))
            return comparisons[i].outcomes;
    return 0;
}

static enum op_rule rule_of(const struct ptx_mnemonic *mnemonic, const struct ops_step *step) {
    enum ptx_opcode opcode = mnemonic->opcode;
    enum ptx_type type = mnemonic->types[0];
    if (opcode == PTX_OP_SELP)
        return RULE_SELECT;
    if (!(is_whole_lane(type) || type == PTX_PRED) || ptx_has(mnemonic, "sat") ||
        ptx_has(mnemonic, "relu"))
        return RULE_NONE;
    switch (opcode) {
    case PTX_OP_ADD:
        return RULE_ADD;
    case PTX_OP_SUB:
        return RULE_SUBTRACT;
    case PTX_OP_NEG:
        return RULE_NEGATE;
    case PTX_OP_MIN:
        return RULE_MINIMUM;
    case PTX_OP_MAX:
        return RULE_MAXIMUM;
    case PTX_OP_DIV:
        return RULE_DIVIDE;
    case PTX_OP_REM:
        return RULE_REMAINDER;
    case PTX_OP_SHL:
        return RULE_SHIFT_LEFT;
    case PTX_OP_SHR:
        return RULE_SHIFT_RIGHT;
    case PTX_OP_AND:
        return RULE_AND;
    case PTX_OP_OR:
        return RULE_OR;
    case PTX_OP_XOR:
        return RULE_XOR;
    case PTX_OP_MUL:
    case PTX_OP_MAD:
        return ptx_has(mnemonic, "lo")     ? RULE_MULTIPLY
               : ptx_has(mnemonic, "wide") ? RULE_MULTIPLY_WIDE
                                           : RULE_NONE;
    case PTX_OP_SETP:
        return step->source_count == 2 && true_outcomes(mnemonic) ? RULE_COMPARE : RULE_NONE;
    case PTX_OP_CVT:
        return mnemonic->type_count == 2 && is_whole_lane(mnemonic->types[1]) ? RULE_RESIZE
                                                                              : RULE_NONE;
    default:
        return RULE_NONE;
    }
}

static bool only_moves_bits(const struct ptx_mnemonic *mnemonic) {
    switch (mnemonic->opcode) {
    case PTX_OP_MOV:
    case PTX_OP_SELP:
    case PTX_OP_AND:
    case PTX_OP_OR:
    case PTX_OP_SHL:
    case PTX_OP_SHR:
    case PTX_OP_SHF:
    case PTX_OP_BFE:
    case PTX_OP_BFI:
    case PTX_OP_PRMT:
    case PTX_OP_LOP3:
        return true;
    case PTX_OP_CVT:
        return is_integer(mnemonic->types[0]) && is_integer(mnemonic->types[1]) &&
               !ptx_has(mnemonic, "sat");
    default:
        return false;
    }
}

static bool is_read_later(const struct ops_step *steps, unsigned at, unsigned count) {
    const struct ptx_operand *result = steps[at].result.operand;
    for (unsigned later = at + 1; later < count; later++)
        for (unsigned i = 0; i < steps[later].source_count; i++) {
            const struct ptx_operand *source = steps[later].sources[i].operand;
            if (source == result || (source->kind == PTX_REGISTER && result->kind == PTX_REGISTER &&
                                     source->index == result->index))
                return true;
        }
    return false;
}

/* The rules take their operands in the instruction's own order. */
static bool has_plain_operands(const struct ptx_instruction *instruction,
                               const struct ops_step *step) {
    if (instruction->operand_count != step->source_count + 1 ||
        step->result.operand != instruction->operands)
        return false;
    for (unsigned i = 0; i < step->source_count; i++)
        if (step->sources[i].operand != &instruction->operands[i + 1])
            return false;
    return true;
}

bool lower_computation(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    struct ops_step steps[OPS_MAX_STEPS];
    unsigned count = ops_decode(lowering->instruction, lowering->isa, steps);
    for (unsigned at = 0; at < count; at++) {
        const struct ops_step *step = &steps[at];
        uint32_t sources[OPS_MAX_SOURCES];
        for (unsigned i = 0; i < step->source_count; i++)
            sources[i] = lower_source(lowering, step->sources[i].operand, step->sources[i].type);
        uint32_t result = lower_result(lowering, step->result.operand, step->result.type,
                                       is_read_later(steps, at, count));
        struct op *op =
            lower_emit_list(lowering, OP_COMPUTE, &result, 1, sources, step->source_count);
        op->compute.scalar = step->scalar;
        op->compute.vector = step->vector;
        op->compute.mode = step->mode;
        if (count == 1 && has_plain_operands(lowering->instruction, step))
            op->rule = rule_of(mnemonic, step);
        if (op->rule == RULE_COMPARE)
            op->true_outcomes = true_outcomes(mnemonic);
        op->is_signed = ptx_type_is_signed(mnemonic->types[mnemonic->opcode == PTX_OP_CVT]);
        op->moves_bits = only_moves_bits(mnemonic);
        for (unsigned i = 0; i < step->source_count; i++) {
            unsigned size = ptx_type_size(step->sources[i].type);
            op->source_sizes[i] = size ? size : 1;
        }
    }
    return count > 0;
}

/* The two halves of a .b128 operand: a register, or a pair of .b64 ones. */
static uint32_t half_of(struct lowering *lowering, const struct ptx_operand *operand, unsigned half,
                        bool is_result) {
    if (operand->kind == PTX_REGISTER &&
        lowering->function->registers[operand->index].type == PTX_B128)
        return lowering->register_values[operand->index] + half;
    if (operand->kind != PTX_VECTOR || operand->count != 2) {
        lower_refuse(lowering);
        return ZERO_VALUE;
    }
    return is_result ? lower_result(lowering, &operand->elements[half], PTX_B64, false)
                     : lower_source(lowering, &operand->elements[half], PTX_B64);
}

void lower_mov(struct lowering *lowering) {
    if (!lower_expect(lowering, 2, 2))
        return;
    const struct ptx_operand *to = &lowering->instruction->operands[0], *from = to + 1;
    enum ptx_type type = lowering->mnemonic->types[0];
    unsigned to_count, from_count;
    const struct ptx_operand *targets = lower_elements(to, &to_count);
    const struct ptx_operand *sources = lower_elements(from, &from_count);
    if (type == PTX_B128) {
        for (unsigned half = 0; half < 2; half++) {
            uint32_t source = half_of(lowering, from, half, false);
            lower_move(lowering, half_of(lowering, to, half, true), source, false);
        }
    } else if (to_count != from_count) {
        if (!lower_computation(lowering))
            lower_refuse(lowering);
    } else if (from->kind == PTX_SPECIAL) {
        lower_special(lowering, from->name, lower_result(lowering, to, type, false));
    } else {
        for (unsigned i = 0; i < to_count; i++) {
            uint32_t source = lower_source(lowering, &sources[i], type);
            lower_move(lowering, lower_result(lowering, &targets[i], type, to_count > 1), source,
                       false);
        }
    }
}

void lower_cvta(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    if (!lower_expect(lowering, 2, 2))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    bool is_local = mnemonic->space == PTX_PARAM && !lowering->function->is_kernel;
    uint64_t window = address_window(is_local ? PTX_LOCAL : mnemonic->space);
    uint32_t source = lower_source(lowering, &operands[1], PTX_U64);
    uint32_t result = lower_result(lowering, &operands[0], PTX_U64, false);
    if (window)
        lower_helper(lowering, ptx_has(mnemonic, "to") ? HELPER_SUBTRACT : HELPER_ADD, result,
                     source, lower_literal(lowering, window, true), 0);
    else if (mnemonic->space == PTX_PARAM && !ptx_has(mnemonic, "to"))
        /* A kernel's parameter has a generic address already, unless it was kept in 32 bits. */
        lower_helper(lowering, HELPER_INSERT, result,
                     lower_literal(lowering, PARAMETER_WINDOW, true), source, 32);
    else
        lower_move(lowering, result, source, false);
}

void lower_isspacep(struct lowering *lowering) {
    if (lowering->mnemonic->space == PTX_SHARED &&
        !ptx_has(lowering->mnemonic, "shared::cluster") && lowering->maps_ranks) {
        lower_cluster_address(lowering);
        return;
    }
    /* Constant memory has no window of its own. */
    if (lowering->mnemonic->space == PTX_CONST)
        lower_refuse(lowering);
    if (!lower_expect(lowering, 2, 2))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    enum ptx_space space =
        ptx_has(lowering->mnemonic, "shared::cluster") ? PTX_SHARED : lowering->mnemonic->space;
    uint32_t source = lower_source(lowering, &operands[1], PTX_U64);
    lower_helper(lowering, HELPER_IS_SPACE, lower_result(lowering, &operands[0], PTX_PRED, false),
                 source, ZERO_VALUE, space);
}
