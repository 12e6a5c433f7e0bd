#include "exec/ops/lanes/video.h"

#include "exec/ops/lanes/integer.h"
#include "exec/ops/lanes/table.h"

#include <string.h>

const struct ops_video ops_videos[] = {
    {"vadd", VIDEO_ADD, true, true},
    {"vsub", VIDEO_SUBTRACT, true, true},
    {"vabsdiff", VIDEO_DIFFERENCE, true, true},
    {"vmin", VIDEO_MINIMUM, true, true},
    {"vmax", VIDEO_MAXIMUM, true, true},
    {"vavrg", VIDEO_AVERAGE, false, true},
    {"vshl", VIDEO_SHIFT_LEFT, true, false},
    {"vshr", VIDEO_SHIFT_RIGHT, true, false},
    {"vset", VIDEO_COMPARE, true, true},
    {"vmad", VIDEO_MULTIPLY_ADD, true, false},
    {0},
};

enum secondary { SECONDARY_NONE, SECONDARY_ADD, SECONDARY_MINIMUM, SECONDARY_MAXIMUM };
enum { LAST_BYTE_SELECTOR = 4, LAST_SELECTOR = 6, SHIFTER_BITS = 34 };

/* These instructions have a mode of their own. */
union video_mode {
    uint32_t bits;
    struct {
        unsigned kind : 4, secondary : 2, elements : 3;
        unsigned signed_result : 1, signed_a : 1, signed_b : 1;
        unsigned select_result : 3, select_a : 3, select_b : 3;
        unsigned saturate : 1, wrap : 1, plus_one : 1, scale : 4;
        unsigned outcomes : 3; /* For which vset holds: less, equal, greater. */
    };
};

struct video_field {
    unsigned position, bits;
};

static struct video_field selected(unsigned selector) {
    if (selector == 0)
        return (struct video_field){0, 32};
    if (selector <= LAST_BYTE_SELECTOR)
        return (struct video_field){8 * (selector - 1), 8};
    return (struct video_field){16 * (selector - LAST_BYTE_SELECTOR - 1), 16};
}

static int64_t extract(uint64_t value, struct video_field field, bool is_signed) {
    uint64_t top = value >> field.position << (64 - field.bits);
    return is_signed ? (int64_t)top >> (64 - field.bits) : (int64_t)(top >> (64 - field.bits));
}

static uint32_t merge(uint64_t into, uint64_t value, struct video_field field) {
    uint64_t mask = ((UINT64_C(1) << field.bits) - 1) << field.position;
    return (into & ~mask) | (value << field.position & mask);
}

static int64_t saturate(int64_t value, unsigned bits, bool is_signed) {
    int64_t lowest = is_signed ? -(INT64_C(1) << (bits - 1)) : 0;
    int64_t highest = lowest + (INT64_C(1) << bits) - 1;
    return integer_clamp(value, lowest, highest);
}

static int64_t compute(int64_t x, int64_t y, union video_mode form) {
    unsigned amount = form.wrap ? y & 31 : y < 32 ? y : 32;
    switch (form.kind) {
    case VIDEO_ADD:
        return x + y;
    case VIDEO_SUBTRACT:
        return x - y;
    case VIDEO_DIFFERENCE:
        return x < y ? y - x : x - y;
    case VIDEO_MINIMUM:
        return x < y ? x : y;
    case VIDEO_MAXIMUM:
        return x < y ? y : x;
    case VIDEO_AVERAGE:
        return (x + y + (x + y >= 0)) >> 1;
    case VIDEO_SHIFT_LEFT:
        return extract((uint64_t)x << amount, (struct video_field){0, SHIFTER_BITS}, true);
    case VIDEO_SHIFT_RIGHT:
        return x >> amount;
    default:
        return form.outcomes >> (x < y ? 0 : x == y ? 1 : 2) & 1;
    }
}

/* On sm_90 the scalar forms are made of other instructions, and stray from PTX's description where
 * a value outgrows 32 bits. These two follow the card. */
static uint64_t run_multiply_add(OPS_PARAMETERS) {
    union video_mode form = {mode};
    bool is_signed = form.signed_a || form.signed_b;
    int64_t x = (int32_t)extract(a, selected(form.select_a), form.signed_a);
    int64_t y = (int32_t)extract(b, selected(form.select_b), form.signed_b);
    int64_t value = x * y + (int32_t)c + form.plus_one;
    value = is_signed ? value >> form.scale : (int64_t)((uint64_t)value >> form.scale);
    return (uint32_t)(form.saturate ? saturate(value, 32, is_signed) : value);
}

static uint64_t run_scalar(OPS_PARAMETERS) {
    union video_mode form = {mode};
    int64_t value = compute(extract(a, selected(form.select_a), form.signed_a),
                            extract(b, selected(form.select_b), form.signed_b), form);
    bool is_sum = form.kind == VIDEO_ADD || form.kind == VIDEO_SUBTRACT;
    bool has_ceiling = form.signed_result || !(is_sum || form.kind == VIDEO_DIFFERENCE);
    if (form.saturate && (has_ceiling || value < 0))
        value = saturate(value, 32, form.signed_result);
    if (is_sum)
        value = (int32_t)value;
    int64_t other = extract(c, selected(0), form.signed_result);
    bool is_less = form.signed_result ? value < other : (uint64_t)value < (uint64_t)other;
    if (form.secondary == SECONDARY_ADD)
        value += other;
    else if (form.secondary != SECONDARY_NONE)
        value = is_less == (form.secondary == SECONDARY_MINIMUM) ? value : other;
    return merge(c, form.select_result == LAST_SELECTOR ? value >> 16 : value,
                 selected(form.select_result));
}

static uint64_t run_packed(OPS_PARAMETERS) {
    union video_mode form = {mode};
    uint32_t result = c;
    for (struct video_field field = {0, 32 / form.elements}; field.position < 32;
         field.position += field.bits) {
        int64_t value =
            compute(extract(a, field, form.signed_a), extract(b, field, form.signed_b), form);
        if (form.saturate)
            value = saturate(value, field.bits, form.signed_result);
        result = form.secondary ? result + (uint32_t)value : merge(result, value, field);
    }
    return result;
}

static bool read_name(const char *spelling, union video_mode *form) {
    for (const struct ops_video *video = ops_videos; video->name; video++) {
        if (!string_starts_with(spelling, video->name))
            continue;
        char next = spelling[strlen(video->name)];
        form->kind = video->kind;
        form->elements = next == '2' ? 2 : next == '4' ? 4 : 1;
        return form->elements > 1 ? video->has_packed : video->has_scalar && next == '.';
    }
    return false;
}

/* From 1; 0 if the mnemonic has none of the words. */
static unsigned find_word(const struct ptx_mnemonic *mnemonic, const char *const *words) {
    for (unsigned i = 0; words[i]; i++)
        if (ptx_has(mnemonic, words[i]))
            return i + 1;
    return 0;
}

unsigned ops_decode_video(const struct ptx_instruction *instruction, struct ops_step *step) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    const struct ptx_operand *operands = instruction->operands;
    union video_mode form = {0};
    if (!read_name(mnemonic->spelling, &form) || instruction->operand_count < 3 ||
        instruction->operand_count > 4 ||
        mnemonic->type_count != (form.kind == VIDEO_COMPARE ? 2 : 3))
        return 0;
    *step = (struct ops_step){.result = {&operands[0], PTX_U32}};
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        if (operands[i].selector > (form.elements == 1 ? LAST_SELECTOR : 0) ||
            operands[i].negated ||
            (operands[i].kind != PTX_REGISTER && operands[i].kind != PTX_INTEGER))
            return 0;
        if (i > 0)
            step->sources[step->source_count++] = (struct ops_value){&operands[i], PTX_U32};
    }
    form.signed_result = form.kind != VIDEO_COMPARE && mnemonic->types[0] == PTX_S32;
    form.signed_a = mnemonic->types[mnemonic->type_count - 2] == PTX_S32;
    form.signed_b = mnemonic->types[mnemonic->type_count - 1] == PTX_S32;
    form.select_result = operands[0].selector;
    form.select_a = operands[1].selector;
    form.select_b = operands[2].selector;
    form.saturate = ptx_has(mnemonic, "sat");
    form.wrap = ptx_has(mnemonic, "wrap");
    form.plus_one = ptx_has(mnemonic, "po");
    form.scale = ptx_has(mnemonic, "shr7") ? 7 : ptx_has(mnemonic, "shr15") ? 15 : 0;
    form.secondary = find_word(mnemonic, (const char *[]){"add", "min", "max", NULL});
    form.outcomes = find_word(mnemonic, (const char *[]){"lt", "eq", "le", "gt", "ne", "ge", NULL});
    step->mode = form.bits;
    step->scalar = form.elements > 1                 ? run_packed
                   : form.kind == VIDEO_MULTIPLY_ADD ? run_multiply_add
                                                     : run_scalar;
    /* A card's saturation to part of a register follows no rule that is known. */
    return !(form.saturate && form.select_result);
}
