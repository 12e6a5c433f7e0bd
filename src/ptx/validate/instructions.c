/* An instruction's types, modifiers and operands. */
#include "base/heap.h"
#include "ptx/mnemonic.h"
#include "ptx/print.h"
#include "ptx/validate/validate.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *types, *letters;
} signatures[PTX_OPCODE_COUNT] = {
#define SIGNATURE(opcode, ...) [PTX_OP_##opcode] = {__VA_ARGS__},
#include "ptx/validate/signatures.def"
#undef SIGNATURE
};

/* ---- Mnemonics ---- */

/* `list` has a space before and after each of its words. */
static bool is_listed(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static bool has_one_of(const struct ptx_mnemonic *mnemonic, const char *list) {
    for (unsigned i = 0; i < mnemonic->word_count; i++)
        if (is_listed(list, mnemonic->words[i]))
            return true;
    return false;
}

static bool is_integer(enum ptx_type type) {
    return type >= PTX_U8 && type <= PTX_S64;
}

static bool is_bits(enum ptx_type type) {
    return type >= PTX_B8 && type <= PTX_B128;
}

#define ROUNDINGS " rn rz rm rp "

/* The words of which the instruction must have one, or null. */
static const char *needed_words(const struct ptx_mnemonic *mnemonic) {
    enum ptx_type type = mnemonic->types[0], from = mnemonic->types[1];
    bool is_float = ptx_type_is_float(type);
    switch (mnemonic->opcode) {
    case PTX_OP_MUL:
        return is_float ? NULL : " lo hi wide ";
    case PTX_OP_MAD:
        return is_float ? ROUNDINGS : " lo hi wide ";
    case PTX_OP_MAD24:
    case PTX_OP_MADC:
    case PTX_OP_MUL24:
        return " lo hi ";
    case PTX_OP_ATOM:
    case PTX_OP_RED:
        return is_bits(type) ? " and or xor cas exch "
               : is_float    ? " add min max "
                             : " add min max inc dec ";
    case PTX_OP_SETP:
        return is_bits(type) ? " eq ne "
                             : " eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan ";
    case PTX_OP_FMA:
        return ROUNDINGS;
    case PTX_OP_DIV:
        return is_float ? ROUNDINGS "approx full " : NULL;
    case PTX_OP_RCP:
    case PTX_OP_SQRT:
        return ROUNDINGS "approx ";
    case PTX_OP_COS:
    case PTX_OP_EX2:
    case PTX_OP_LG2:
    case PTX_OP_RSQRT:
    case PTX_OP_SIN:
    case PTX_OP_TANH:
        return " approx ";
    case PTX_OP_CVT:
        if (is_integer(type) && ptx_type_is_float(from))
            return " rni rzi rmi rpi ";
        return is_float && (is_integer(from) ||
                            (ptx_type_is_float(from) && ptx_type_size(from) > ptx_type_size(type)))
                   ? ROUNDINGS "rna rs "
                   : NULL;
    default:
        return NULL;
    }
}

static const char *refuse(const struct validation *validation, const struct ptx_mnemonic *mnemonic,
                          const char *why, const char *detail) {
    validate_fail(validation, "%.100s %s%s", mnemonic->spelling, why, detail);
    return NULL;
}

const char *validate_mnemonic(const struct validation *validation,
                              const struct ptx_mnemonic *mnemonic) {
    enum ptx_opcode opcode = mnemonic->opcode;
    /* NVIDIA's own libraries use undocumented instructions, whose names start so. */
    if (opcode == PTX_OP_UNKNOWN && mnemonic->spelling[0] != '_' &&
        validation->module->version <= VALIDATE_KNOWN_VERSION)
        return refuse(validation, mnemonic, "is not an instruction", "");
    const char *types = signatures[opcode].types, *letters = signatures[opcode].letters;
    if (letters && !mnemonic->word_count)
        return refuse(validation, mnemonic, "needs a type", "");
    if (!letters || mnemonic->type_count != (strpbrk(letters, "sS") ? 2 : 1) ||
        has_one_of(mnemonic, " async bulk "))
        return "*";
    if (types && !is_listed(types, ptx_type_name(mnemonic->types[0])))
        return refuse(validation, mnemonic, "has a type that the instruction does not take", "");
    const char *needed = needed_words(mnemonic);
    if (needed && !has_one_of(mnemonic, needed))
        return refuse(validation, mnemonic, "needs one of the modifiers", needed);
    if (mnemonic->space == PTX_CONST &&
        (opcode == PTX_OP_ST || opcode == PTX_OP_ATOM || opcode == PTX_OP_RED))
        return refuse(validation, mnemonic, "writes to constant memory", "");
    return letters;
}

/* ---- Operands ---- */

static bool register_fits(enum ptx_type declared, enum ptx_type wanted, bool may_be_wider) {
    if (declared == PTX_PRED || wanted == PTX_PRED)
        return declared == wanted;
    unsigned size = ptx_type_size(declared), wanted_size = ptx_type_size(wanted);
    if (size < wanted_size || (size > wanted_size && !may_be_wider))
        return false;
    /* ptxas is lax about which registers hold the other formats. */
    bool is_plain_float = declared == PTX_F32 || declared == PTX_F64,
         wants_plain_float = wanted == PTX_F32 || wanted == PTX_F64;
    if (wants_plain_float)
        return is_bits(declared) || declared == wanted || !(is_integer(declared) || is_plain_float);
    if (wanted == PTX_F16X2 || wanted == PTX_BF16X2)
        return !is_plain_float && !is_integer(declared);
    return !(is_plain_float && is_integer(wanted));
}

static bool value_fits(const struct validation *validation, const struct ptx_operand *operand,
                       enum ptx_type type, bool may_be_wider) {
    switch (operand->kind) {
    case PTX_REGISTER:
        return register_fits(validation->function->registers[operand->index].type, type,
                             may_be_wider);
    case PTX_INTEGER:
        return !(type >= PTX_F16 && type <= PTX_F64);
    case PTX_FLOAT32:
        return !is_integer(type);
    case PTX_FLOAT64:
        return type == PTX_F32 || type == PTX_F64 || type == PTX_B64;
    case PTX_PAIR:
        return value_fits(validation, operand->elements, type, may_be_wider);
    default:
        return operand->kind != PTX_ADDRESS;
    }
}

static bool address_fits(const struct ptx_mnemonic *mnemonic, const struct ptx_operand *operand) {
    const struct ptx_variable *variable =
        operand->kind == PTX_ADDRESS && operand->elements->kind == PTX_VARIABLE
            ? operand->elements->variable
            : NULL;
    return operand->kind == PTX_ADDRESS &&
           (!variable || !mnemonic->space || variable->space == mnemonic->space ||
            variable->space == PTX_PARAM);
}

/* A vector's elements are each a part of its type. */
static bool packing_fits(const struct validation *validation, const struct ptx_operand *vector,
                         enum ptx_type type) {
    const struct ptx_operand *first = vector->elements;
    return !vector->count || first->kind != PTX_REGISTER ||
           ptx_type_size(validation->function->registers[first->index].type) * vector->count ==
               ptx_type_size(type);
}

static enum ptx_type doubled(enum ptx_type type) {
    return is_integer(type) && ptx_type_size(type) < 8 ? type + 1 : type;
}

static bool operand_fits(const struct validation *validation, const struct ptx_mnemonic *mnemonic,
                         const struct ptx_operand *operand, char letter) {
    enum ptx_type type = mnemonic->types[letter == 's' || letter == 'S'];
    if (letter == 'a')
        return address_fits(mnemonic, operand);
    if (mnemonic->vector_size > 1)
        return operand->kind == PTX_VECTOR ? operand->count == mnemonic->vector_size
                                           : operand->kind != PTX_REGISTER;
    if (operand->kind == PTX_VECTOR)
        return letter != 'm' || packing_fits(validation, operand, type);
    if (operand->kind == PTX_SPECIAL)
        return letter == 'm' || mnemonic->opcode == PTX_OP_CVT;
    if (letter == 'p' || letter == 'i')
        type = letter == 'p' ? PTX_PRED : PTX_U32;
    else if (letter == 'w' && is_integer(type) && ptx_has(mnemonic, "wide"))
        type = doubled(type);
    return value_fits(validation, operand, type, letter == 'T' || letter == 'S');
}

static bool refuse_operand(const struct validation *validation,
                           const struct ptx_instruction *instruction,
                           const struct ptx_operand *operand) {
    struct text text = {0};
    ptx_print_operand(&text, validation->function, operand);
    if (operand->kind == PTX_REGISTER)
        text_format(&text, ", which is .%s,",
                    ptx_type_name(validation->function->registers[operand->index].type));
    if (operand == instruction->guard)
        validate_fail(validation, "the guard %.100s is not a predicate", text_string(&text));
    else
        validate_fail(validation, "%.100s does not fit as operand %td of %.100s",
                      text_string(&text), operand - instruction->operands + 1,
                      instruction->mnemonic->spelling);
    text_free(&text);
    return false;
}

/* Each argument or result is a register or a parameter of its own. */
static bool validate_call(const struct validation *validation, const struct ptx_operand *operands) {
    const struct ptx_function *callee =
        operands[1].kind == PTX_FUNCTION ? operands[1].function : NULL;
    if (!callee || (operands[2].count <= callee->parameter_count &&
                    operands[2].count + 1 >= callee->parameter_count &&
                    (operands[2].count == callee->parameter_count ||
                     !callee->parameters[operands[2].count]->size)))
        return true;
    return validate_fail(validation, "'%.100s' takes %u arguments, and is given %u", callee->name,
                         callee->parameter_count, operands[2].count);
}

bool validate_operands(const struct validation *validation,
                       const struct ptx_instruction *instruction, const char *letters) {
    const struct ptx_operand *operand = instruction->operands,
                             *end = operand + instruction->operand_count;
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    if (instruction->guard && !value_fits(validation, instruction->guard, PTX_PRED, false))
        return refuse_operand(validation, instruction, instruction->guard);
    if (mnemonic->opcode == PTX_OP_CALL)
        return validate_call(validation, operand);
    if (instruction->operand_count == 2 && operand[1].kind == PTX_SPECIAL &&
        strstr(operand[1].name, "cluster") &&
        !validate_feature(validation, operand[1].name, 90, 78))
        return false;
    if ((mnemonic->opcode == PTX_OP_MIN || mnemonic->opcode == PTX_OP_MAX) &&
        instruction->operand_count == 4 &&
        !validate_feature(validation, "a min or max of three", 100, 88))
        return false;
    if (*letters == '*')
        return true;
    if (operand < end && ptx_opcode_is(mnemonic->opcode, PTX_RESULT) &&
        operand->kind >= PTX_SPECIAL && operand->kind <= PTX_ADDRESS)
        return refuse_operand(validation, instruction, operand);
    for (; operand < end && *letters && *letters != '*'; letters++)
        if (*letters != '?' && !operand_fits(validation, mnemonic, operand++, *letters))
            return refuse_operand(validation, instruction, operand - 1);
    if (*letters == '*' || (operand == end && (!*letters || *letters == '?')))
        return true;
    return validate_fail(validation, "%.100s has too %s operands", mnemonic->spelling,
                         operand < end ? "many" : "few");
}
