#include "exec/ops/warp/product.h"

#include "exec/ops/lanes/integer.h"
#include "exec/ops/lanes/real.h"
#include "exec/ops/warp/loops.h"

#include <math.h>

enum {
    MAX_SUMS = 256,
    MAX_REAL_FACTORS = 32 * 16,
    NO_EXPONENT = -1000,
};

/* ---- Integers and doubles ---- */

static int64_t integer_cell(uint64_t bits, const struct fragment *fragment) {
    unsigned unused = 64 - fragment->bits;
    return ptx_type_is_signed(fragment->type) ? (int64_t)(bits << unused) >> unused : (int64_t)bits;
}

static uint64_t exact_dot(const struct product_form *form, const uint64_t *a, const uint64_t *b,
                          uint64_t c) {
    if (form->a.type == PTX_F64) {
        for (unsigned k = 0; k < form->a.columns; k++)
            c = real_fuse(a[k], b[k], c, 0, PTX_F64 | form->rounding);
        return c;
    }
    int64_t sum = (int32_t)c;
    for (unsigned k = 0; k < form->a.columns; k++)
        sum += form->uses_xor ? (int64_t)(a[k] ^ b[k])
                              : integer_cell(a[k], &form->a) * integer_cell(b[k], &form->b);
    return form->saturates ? integer_saturate(sum) : (uint32_t)sum;
}

/* ---- Narrow floating point ---- */

struct term {
    double value;
    int exponent; /* As stored: subnormals have the lowest normal one. */
};

static struct term read_term(uint64_t bits, enum ptx_type type) {
    double value = type == PTX_F16 ? f16_value(bits) : real_read(bits, type);
    int lowest = type == PTX_F32 || type == PTX_TF32 || type == PTX_BF16 ? -126 : -14;
    int exponent = (int)(f64_bits(value) >> 52 & 0x7ff) - 1023;
    exponent = exponent < lowest ? lowest : exponent;
    return (struct term){value, value == 0 || !isfinite(value) ? NO_EXPONENT : exponent};
}

/* The products are exact, and added all at once after they are aligned. */
static uint64_t fused_dot(const struct term *a, const struct term *b, unsigned count, struct term c,
                          enum ptx_type type) {
    int top = c.exponent < -133 ? -133 : c.exponent;
    double rough = c.value;
    for (unsigned k = 0; k < count; k++) {
        int exponent = a[k].exponent + b[k].exponent;
        top = exponent > top ? exponent : top;
        rough += a[k].value * b[k].value;
    }
    if (!isfinite(rough))
        return real_write(rough, type);
    double scale = f64_value((uint64_t)(1023 + KEPT_BITS - top) << 52);
    int64_t sum = (int64_t)(c.value * scale);
    for (unsigned k = 0; k < count; k++)
        sum += (int64_t)(a[k].value * b[k].value * scale);
    double value = (double)sum / scale;
    bool truncates = type == PTX_F32 && fabs(value) < 0x1p128;
    uint64_t bits = real_write(value, truncates ? type | MODE_RZ : type);
    return bits == real_sign(type) ? 0 : bits;
}

static uint64_t real_dot(const struct product_form *form, const struct term *a,
                         const struct term *b, uint64_t c) {
    enum ptx_type type = form->d.type;
    if (!form->in_halves)
        return fused_dot(a, b, form->a.columns, read_term(c, form->c.type), type);
    bool adds_last = form->a.bits == 8;
    unsigned half = form->a.columns / 2;
    uint64_t sum = fused_dot(a, b, half, read_term(adds_last ? 0 : c, form->c.type), type);
    sum = fused_dot(a + half, b + half, half, read_term(sum, type), type);
    return adds_last ? real_add(sum, c, 0, 0, type) : sum;
}

static bool is_narrow_real(enum ptx_type type) {
    return ptx_type_is_float(type) && type != PTX_F64;
}

static void read_terms(const struct fragment *fragment, const uint64_t *matrix,
                       struct term *terms) {
    unsigned length = fragment->columns;
    for (unsigned i = 0; i < fragment->rows * length; i++) {
        /* The lower two bytes of each register make up the first half. */
        unsigned k = i & (length - 1);
        unsigned place = fragment->bits > 8 ? k : k / 2 % 2 * length / 2 + k / 4 * 2 + k % 2;
        terms[i - k + place] = read_term(matrix[i], fragment->type);
    }
}

static void run_product(WARP_PARAMETERS) {
    const struct product_form *form = untyped_form;
    uint64_t a[FRAGMENT_MAX_CELLS], b[FRAGMENT_MAX_CELLS], sums[MAX_SUMS], *sum = sums;
    struct term a_terms[MAX_REAL_FACTORS], b_terms[MAX_REAL_FACTORS];
    fragment_gather(&form->a, sources, a);
    fragment_gather(&form->b, sources + form->first_b, b);
    fragment_gather(&form->c, sources + form->first_c, sums);
    bool is_real = is_narrow_real(form->a.type);
    if (is_real) {
        read_terms(&form->a, a, a_terms);
        read_terms(&form->b, b, b_terms);
    }
    unsigned length = form->a.columns;
    for (unsigned row = 0; row < form->a.rows * length; row += length)
        for (unsigned column = 0; column < form->b.rows * length; column += length, sum++)
            *sum = is_real ? real_dot(form, a_terms + row, b_terms + column, *sum)
                           : exact_dot(form, a + row, b + column, *sum);
    fragment_scatter(&form->d, sums, results);
}

static void run_whole_product(const struct ops_warp_operation *operation,
                              const uint32_t *const *sources, uint32_t *const *results,
                              size_t first) {
    const struct product_form *form = operation->form;
    if (form->by_lanes(&form->plan, sources, results, first))
        return;
    uint64_t given[OPS_MAX_WARP_VALUES][WARP_LANES], sums[OPS_MAX_WARP_VALUES][WARP_LANES];
    for (unsigned i = 0; i < operation->source_count; i++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            given[i][lane] = sources[i][first + lane];
    run_product(form, UINT32_MAX, (const uint64_t(*)[WARP_LANES])given, sums, NULL);
    for (unsigned i = 0; i < form->d.registers; i++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            results[i][first + lane] = sums[i][lane];
}

/* ---- Decoding ---- */

static struct lane_factor plan_factor(const struct fragment *fragment, unsigned first_source) {
    struct lane_factor factor = {.type = fragment->type, .strips = fragment->rows / 8};
    for (unsigned i = 0; i < fragment->registers; i++) {
        unsigned cell = fragment->cells[i * fragment->per_register * WARP_LANES];
        factor.sources[cell / fragment->columns / 8]
                      [cell % fragment->columns / (4 * fragment->per_register)] = first_source + i;
    }
    return factor;
}

/* False for the forms that have no vector loop. */
static bool plan_lanes(struct product_form *form) {
    const uint64_t quarters = TYPE(E4M3) | TYPE(E5M2),
                   types = TYPES_HALF | TYPE(TF32) | quarters | TYPES_INTEGER_8;
    const struct fragment *a = &form->a, *b = &form->b;
    unsigned steps = a->columns / (4 * a->per_register), passes = 1 + form->in_halves;
    unsigned count = steps * a->per_register / passes;
    if (!type_in(a->type, types) || !type_in(b->type, types) || steps > MOST_STEPS || !count ||
        form->uses_xor || (form->in_halves && (form->c.type != PTX_F32 || form->d.type != PTX_F32)))
        return false;
    struct lane_factor first = plan_factor(a, 0), second = plan_factor(b, form->first_b);
    struct lane_plan *plan = &form->plan;
    *plan = (struct lane_plan){
        .left = form->is_swapped ? second : first,
        .right = form->is_swapped ? first : second,
        .steps = steps,
        .passes = passes,
        .part_count = count,
        .first_sum = form->first_c,
        .given_type = form->c.type,
        .sum_type = form->d.type,
        .saturates = form->saturates,
        .adds_last = type_in(a->type, quarters),
    };
    /* As in read_terms(). */
    for (unsigned pass = 0; pass < passes; pass++)
        for (unsigned i = 0; i < count; i++) {
            unsigned element = plan->adds_last ? i / 2 * 4 + pass * 2 + i % 2 : pass * count + i;
            plan->parts[pass][i] = (struct factor_part){element / a->per_register,
                                                        element % a->per_register * a->bits};
        }
    form->by_lanes = warp_loops_for(ops_best_isa())->lane_product;
    return true;
}

static bool types_fit(const struct product_form *form) {
    enum ptx_type factor = form->a.type;
    uint64_t sums = factor == PTX_F64           ? TYPE(F64)
                    : ptx_type_is_float(factor) ? TYPE(F16) | TYPE(F32)
                                                : TYPE(S32);
    unsigned longest = form->a.rows > form->b.rows ? form->a.rows : form->b.rows;
    return type_in(form->c.type, sums) && type_in(form->d.type, sums) &&
           form->a.bits == form->b.bits && is_narrow_real(factor) == is_narrow_real(form->b.type) &&
           (!is_narrow_real(factor) || longest * form->a.columns <= MAX_REAL_FACTORS);
}

static bool add_fragment(struct ops_warp_operation *operation, const struct ptx_operand *operand,
                         const struct fragment *fragment, unsigned *next) {
    unsigned added = ops_add_sources(operation, operand, fragment->register_type);
    *next = operation->source_count;
    return added >= fragment->registers;
}

bool product_decode(struct arena *arena, const struct ptx_instruction *instruction,
                    const enum ptx_type types[4], struct ops_warp_operation *operation) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    const struct ptx_operand *operands = instruction->operands;
    struct product_form *form = ARENA_NEW(arena, struct product_form);
    form->saturates = ptx_has(mnemonic, "satfinite");
    form->uses_xor = ptx_has(mnemonic, "xor");
    form->in_halves = type_in(types[1], TYPE(E4M3) | TYPE(E5M2)) ||
                      (types[1] == PTX_TF32 && mnemonic->opcode == PTX_OP_WMMA);
    form->rounding = ptx_has(mnemonic, "rz")   ? MODE_RZ
                     : ptx_has(mnemonic, "rm") ? MODE_RM
                     : ptx_has(mnemonic, "rp") ? MODE_RP
                                               : MODE_RN;
    operation->form = form;
    operation->run = run_product;
    operation->collective = true;
    struct matrix_shape shape;
    unsigned end;
    bool fits =
        instruction->operand_count == 4 && matrix_shape_read(mnemonic, &shape) &&
        fragment_make(arena, shape, FRAGMENT_SUM, types[0], &form->d) &&
        fragment_make(arena, shape, FRAGMENT_A, types[1], &form->a) &&
        fragment_make(arena, shape, FRAGMENT_B, types[2], &form->b) &&
        fragment_make(arena, shape, FRAGMENT_SUM, types[3], &form->c) && types_fit(form) &&
        ops_add_results(operation, &operands[0], form->d.register_type) == form->d.registers &&
        add_fragment(operation, &operands[1], &form->a, &form->first_b) &&
        add_fragment(operation, &operands[2], &form->b, &form->first_c) &&
        add_fragment(operation, &operands[3], &form->c, &end);
    if (!fits)
        return false;
    form->is_swapped = matrix_shape_is_swapped(shape);
    operation->run_whole = plan_lanes(form) ? run_whole_product : NULL;
    return true;
}

bool ops_decode_mma(struct arena *arena, const struct ptx_instruction *instruction,
                    struct ops_warp_operation *operation) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    /* f8f6f4 and the like are other encodings of the same type names. */
    for (unsigned i = 0; i < mnemonic->word_count; i++)
        if (string_starts_with(mnemonic->words[i], "kind::"))
            return false;
    return mnemonic->type_count == 4 &&
           product_decode(arena, instruction, mnemonic->types, operation);
}
