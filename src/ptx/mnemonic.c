#include "ptx/mnemonic.h"

#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    uint8_t size;
} types[PTX_TYPE_COUNT] = {
    [PTX_NO_TYPE] = {"", 0},      [PTX_PRED] = {"pred", 0},     [PTX_B8] = {"b8", 1},
    [PTX_B16] = {"b16", 2},       [PTX_B32] = {"b32", 4},       [PTX_B64] = {"b64", 8},
    [PTX_B128] = {"b128", 16},    [PTX_U8] = {"u8", 1},         [PTX_U16] = {"u16", 2},
    [PTX_U32] = {"u32", 4},       [PTX_U64] = {"u64", 8},       [PTX_S8] = {"s8", 1},
    [PTX_S16] = {"s16", 2},       [PTX_S32] = {"s32", 4},       [PTX_S64] = {"s64", 8},
    [PTX_F16] = {"f16", 2},       [PTX_F16X2] = {"f16x2", 4},   [PTX_BF16] = {"bf16", 2},
    [PTX_BF16X2] = {"bf16x2", 4}, [PTX_TF32] = {"tf32", 4},     [PTX_F32] = {"f32", 4},
    [PTX_F64] = {"f64", 8},       [PTX_U16X2] = {"u16x2", 4},   [PTX_S16X2] = {"s16x2", 4},
    [PTX_E4M3] = {"e4m3", 1},     [PTX_E5M2] = {"e5m2", 1},     [PTX_E4M3X2] = {"e4m3x2", 2},
    [PTX_E5M2X2] = {"e5m2x2", 2}, [PTX_B1] = {"b1", 0},         [PTX_U4] = {"u4", 0},
    [PTX_S4] = {"s4", 0},         [PTX_OPAQUE] = {"texref", 8}, [PTX_E2M1X2] = {"e2m1x2", 1},
    [PTX_E2M3X2] = {"e2m3x2", 2}, [PTX_E3M2X2] = {"e3m2x2", 2}, [PTX_UE8M0X2] = {"ue8m0x2", 2},
    [PTX_F32X2] = {"f32x2", 8},
};

static const char *const spaces[] = {
    [PTX_GENERIC] = "",    [PTX_GLOBAL] = "global", [PTX_SHARED] = "shared",
    [PTX_LOCAL] = "local", [PTX_CONST] = "const",   [PTX_PARAM] = "param",
};

static const struct opcode {
    const char *name;
    unsigned traits;
} opcodes[PTX_OPCODE_COUNT] = {
    {"", PTX_RESULT},
#define PTX_OPCODE(constant, name, traits) {name, traits},
#include "ptx/opcodes.def"
#undef PTX_OPCODE
};

unsigned ptx_type_size(enum ptx_type type) {
    return types[type].size;
}

bool ptx_type_is_signed(enum ptx_type type) {
    return (type >= PTX_S8 && type <= PTX_S64) || type == PTX_S16X2 || type == PTX_S4;
}

bool ptx_type_is_float(enum ptx_type type) {
    return (type >= PTX_F16 && type <= PTX_F64) || (type >= PTX_E4M3 && type <= PTX_F32X2);
}

const char *ptx_type_name(enum ptx_type type) {
    return types[type].name;
}

const char *ptx_space_name(enum ptx_space space) {
    return spaces[space];
}

bool ptx_opcode_is(enum ptx_opcode opcode, enum ptx_trait trait) {
    return (opcodes[opcode].traits & trait) == trait;
}

static bool spells(const char *name, const char *word, size_t length) {
    return length > 0 && name[0] == word[0] && strncmp(name, word, length) == 0 && !name[length];
}

enum ptx_type ptx_type_named(const char *word, size_t length) {
    for (enum ptx_type type = PTX_PRED; type < PTX_TYPE_COUNT; type++) {
        if (spells(types[type].name, word, length))
            return type;
    }
    if (spells("samplerref", word, length) || spells("surfref", word, length))
        return PTX_OPAQUE;
    return PTX_NO_TYPE;
}

enum ptx_space ptx_space_named(const char *word, size_t length) {
    const char *colon = memchr(word, ':', length);
    for (enum ptx_space space = PTX_GLOBAL; space < COUNT_OF(spaces); space++) {
        if (spells(spaces[space], word, colon ? (size_t)(colon - word) : length))
            return space;
    }
    return PTX_GENERIC;
}

static int compare_opcode(const void *name, const void *opcode) {
    return strcmp(name, ((const struct opcode *)opcode)->name);
}

static void add_word(struct ptx_mnemonic *mnemonic, const char *word) {
    size_t length = strlen(word);
    mnemonic->words[mnemonic->word_count++] = word;
    enum ptx_type type = ptx_type_named(word, length);
    if (type && mnemonic->type_count < COUNT_OF(mnemonic->types))
        mnemonic->types[mnemonic->type_count++] = type;
    if (!mnemonic->space)
        mnemonic->space = ptx_space_named(word, length);
    if (length == 2 && word[0] == 'v' && strchr("248", word[1]))
        mnemonic->vector_size = (uint8_t)(word[1] - '0');
}

const struct ptx_mnemonic *ptx_mnemonic_parse(struct arena *arena, const char *spelling,
                                              size_t length) {
    struct ptx_mnemonic *mnemonic = ARENA_NEW(arena, struct ptx_mnemonic);
    mnemonic->spelling = arena_substring(arena, spelling, length);
    mnemonic->vector_size = 1;
    mnemonic->words = ARENA_ARRAY(arena, const char *, length / 2 + 1);
    char *rest = arena_substring(arena, spelling, length);
    const struct opcode *found =
        bsearch(strsep(&rest, "."), opcodes, PTX_OPCODE_COUNT, sizeof *opcodes, compare_opcode);
    mnemonic->opcode = found ? (enum ptx_opcode)(found - opcodes) : PTX_OP_UNKNOWN;
    while (rest && mnemonic->word_count < UINT8_MAX) {
        const char *word = strsep(&rest, ".");
        if (*word)
            add_word(mnemonic, word);
    }
    return mnemonic;
}

const struct ptx_mnemonic *
ptx_mnemonic_in_space(struct arena *arena, const struct ptx_mnemonic *mnemonic, const char *space) {
    const char *spelling = opcodes[mnemonic->opcode].name;
    for (unsigned i = 0; i < mnemonic->word_count; i++) {
        const char *word = mnemonic->words[i];
        spelling = arena_format(arena, "%s.%s", spelling,
                                ptx_space_named(word, strlen(word)) ? space : word);
    }
    return ptx_mnemonic_parse(arena, spelling, strlen(spelling));
}

bool ptx_has(const struct ptx_mnemonic *mnemonic, const char *word) {
    for (unsigned i = 0; i < mnemonic->word_count; i++) {
        if (strcmp(mnemonic->words[i], word) == 0)
            return true;
    }
    return false;
}

const struct ptx_operand *ptx_result_of(const struct ptx_instruction *instruction) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    if (!instruction->operand_count || !ptx_opcode_is(mnemonic->opcode, PTX_RESULT))
        return NULL;
    bool is_barrier = mnemonic->opcode == PTX_OP_BAR || mnemonic->opcode == PTX_OP_BARRIER;
    if (is_barrier && !ptx_has(mnemonic, "red"))
        return NULL;
    uint8_t kind = instruction->operands[0].kind;
    bool holds_registers =
        kind == PTX_REGISTER || kind == PTX_VECTOR || kind == PTX_PAIR || kind == PTX_LIST;
    return holds_registers ? &instruction->operands[0] : NULL;
}
