#include "exec/ops/lanes/table.h"

#include "exec/ops/lanes/approximate.h"
#include "exec/ops/lanes/blackwell.h"
#include "exec/ops/lanes/compare.h"
#include "exec/ops/lanes/convert.h"

enum group {
    ROUNDING = 1 << 0,
    AWAY = 1 << 1,
    INTEGRAL = 1 << 2,
    FTZ = 1 << 3,
    SAT = 1 << 4,
    RELU = 1 << 5,
    FINITE = 1 << 6,
    EXTREME = 1 << 7,
    COMPARISON = 1 << 8,
    COMBINE = 1 << 9,
    CLASS = 1 << 10,
    HALF = 1 << 11,
    CARRY = 1 << 12,
    DIRECTION = 1 << 13,
    WRAP = 1 << 14,
    SHIFT_AMOUNT = 1 << 15,
    PERMUTATION = 1 << 16,
    NEGATION = OPS_INTERNAL_GROUP,
};

/* clang-format off */
const struct ops_modifier ops_modifiers[] = {
    {"rn", ROUNDING, MODE_RN}, {"rz", ROUNDING, MODE_RZ}, {"rm", ROUNDING, MODE_RM},
    {"rp", ROUNDING, MODE_RP}, {"rna", AWAY, MODE_RNA},
    {"rni", INTEGRAL, MODE_RNI}, {"rzi", INTEGRAL, MODE_RZI}, {"rmi", INTEGRAL, MODE_RMI},
    {"rpi", INTEGRAL, MODE_RPI},
    {"ftz", FTZ, MODE_FTZ}, {"sat", SAT, MODE_SAT}, {"relu", RELU, MODE_RELU},
    {"satfinite", FINITE, MODE_FINITE},
    {"NaN", EXTREME, MODE_NAN}, {"xorsign", EXTREME, MODE_XORSIGN}, {"abs", EXTREME, MODE_ABS},
    {"eq", COMPARISON, MODE_EQ}, {"ne", COMPARISON, MODE_NE}, {"lt", COMPARISON, MODE_LT},
    {"le", COMPARISON, MODE_LE}, {"gt", COMPARISON, MODE_GT}, {"ge", COMPARISON, MODE_GE},
    {"lo", COMPARISON, MODE_LT}, {"ls", COMPARISON, MODE_LE}, {"hi", COMPARISON, MODE_GT},
    {"hs", COMPARISON, MODE_GE}, {"equ", COMPARISON, MODE_EQU}, {"neu", COMPARISON, MODE_NEU},
    {"ltu", COMPARISON, MODE_LTU}, {"leu", COMPARISON, MODE_LEU}, {"gtu", COMPARISON, MODE_GTU},
    {"geu", COMPARISON, MODE_GEU}, {"num", COMPARISON, MODE_NUM}, {"nan", COMPARISON, MODE_NAN},
    {"and", COMBINE, MODE_AND}, {"or", COMBINE, MODE_OR}, {"xor", COMBINE, MODE_XOR},
    {"finite", CLASS, MODE_SUBNORMAL | MODE_NORMAL}, {"infinite", CLASS, MODE_INFINITE},
    {"number", CLASS, MODE_SUBNORMAL | MODE_NORMAL | MODE_INFINITE},
    {"notanumber", CLASS, MODE_NAN}, {"normal", CLASS, MODE_NORMAL},
    {"subnormal", CLASS, MODE_SUBNORMAL},
    {"lo", HALF, MODE_NONE}, {"hi", HALF, MODE_HIGH}, {"cc", CARRY, MODE_NONE},
    {"l", DIRECTION, MODE_LEFT}, {"r", DIRECTION, MODE_NONE},
    {"wrap", WRAP, MODE_WRAP}, {"clamp", WRAP, MODE_NONE},
    {"shiftamt", SHIFT_AMOUNT, MODE_SHIFT_AMOUNT},
    {"f4e", PERMUTATION, 1 << MODE_VARIANT_SHIFT}, {"b4e", PERMUTATION, 2 << MODE_VARIANT_SHIFT},
    {"rc8", PERMUTATION, 3 << MODE_VARIANT_SHIFT}, {"ecl", PERMUTATION, 4 << MODE_VARIANT_SHIFT},
    {"ecr", PERMUTATION, 5 << MODE_VARIANT_SHIFT}, {"rc16", PERMUTATION, 6 << MODE_VARIANT_SHIFT},
    {"negate_product", NEGATION, MODE_NEGATE_PRODUCT},
    {"negate_addend", NEGATION, MODE_NEGATE_ADDEND},
    {0},
};
/* clang-format on */

const struct ops_operation ops_operations[] = {
#define OPERATION(function, opcode, ...) {OPS_##function, PTX_OP_##opcode, __VA_ARGS__},
#define ALIAS OPERATION
#include "exec/ops/lanes/operations.def"
    {0},
};

static uint64_t on_each_half(ops_scalar function, uint64_t a, uint64_t b, uint64_t c,
                             uint32_t mode) {
    mode = mode_with_type(mode, type_element(mode_type(mode)));
    uint16_t low = function((uint16_t)a, (uint16_t)b, (uint16_t)c, 0, mode);
    uint16_t high = function(a >> 16, b >> 16, c >> 16, 0, mode);
    return (uint32_t)high << 16 | low;
}

#define OPERATION(function, opcode, word, types, source_types, groups, results, sources)      \
    static uint64_t any_##function(OPS_PARAMETERS) {                                          \
        bool splits =                                                                         \
            (types) & (TYPES_HALF_PAIR | TYPES_INTEGER_PAIR) && (results)[0] == (sources)[0]; \
        return splits && type_is_pair(mode_type(mode))                                        \
                   ? on_each_half(any_##function, a, b, c, mode)                              \
                   : function(a, b, c, d, mode);                                              \
    }
#define ALIAS(...)
#include "exec/ops/lanes/operations.def"

const ops_scalar ops_functions[OPS_FUNCTION_COUNT] = {
#define OPERATION(function, ...) any_##function,
#define ALIAS(...)
#include "exec/ops/lanes/operations.def"
};

struct ops_hot_form ops_find_form(enum ops_function function, uint32_t mode, enum ops_isa isa) {
    const struct ops_hot_form *form = isa == OPS_AVX512 ? ops_hot_avx512
                                      : isa == OPS_AVX2 ? ops_hot_avx2
                                                        : ops_hot_baseline;
    for (; form->scalar; form++)
        if (form->function == function && form->mode == mode)
            return *form;
    return (struct ops_hot_form){function, mode, ops_functions[function], NULL};
}
