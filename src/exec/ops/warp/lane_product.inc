/* mma in the layout of its registers: each lane works out its own sums. Its row of the left factor
 * is spread over its quad, and its two columns of the right one are the same for every quad. */
#include "exec/ops/lanes/integer.h"
#include "exec/ops/warp/factors.h"
#include "exec/ops/warp/vectors.h"

enum {
    WARP_VECTORS = WARP_LANES / VECTOR_LANES,
    F32_BIAS = 127,
    /* A factor's exponent is a short. Zero has none, which must lose whatever it is added to, and
     * an infinity or a NaN has one that must win. */
    NUMBER_EXPONENT = 0x400,
    WILD_EXPONENT = 0x2000,
    /* While the largest term is within these, floats hold exactly every term that counts. */
    LOWEST_TOP = F32_BIAS - 75,
    HIGHEST_TOP = F32_BIAS + 100,
    /* A top below this means that every term is zero. */
    NO_TOP = -2 * F32_BIAS,
};

union warp_words {
    uint32_t bits[WARP_LANES];
    float values[WARP_LANES];
    words vectors[WARP_VECTORS];
    /* Of the right factor: by the lane of the left one's quad, the even columns and the odd. */
    __m128 columns[4][2];
};

/* Eight rows or columns of a factor. An exponent's word has those of two parts. */
struct strip {
    union warp_words parts[MOST_PARTS], exponents[MOST_PARTS / 2];
};

/* Quad c has column c, and lane l of a quad wants columns 2l and 2l + 1. */
static inline void lay_out_for_quads(union warp_words *to, const uint32_t *lanes) {
    for (unsigned odd = 0; odd < 2; odd++) {
        __m128 four[4];
        for (unsigned i = 0; i < 4; i++)
            four[i] = _mm_load_ps((const float *)lanes + 4 * (2 * i + odd));
        _MM_TRANSPOSE4_PS(four[0], four[1], four[2], four[3]);
        for (unsigned i = 0; i < 4; i++)
            to->columns[i][odd] = four[i];
    }
}

OPS_INLINE uint32_t exponent_of(float value, enum ptx_type type) {
    uint32_t magnitude = f32_bits(value) & ~F32_SIGN, field = magnitude >> 23;
    uint32_t lowest = type_in(type, TYPE(F32) | TYPE(TF32) | TYPE(BF16)) ? 1 : F32_BIAS - 14;
    uint32_t exponent = NUMBER_EXPONENT + (field < lowest ? lowest : field);
    return !magnitude ? 0 : magnitude >= F32_INFINITY ? WILD_EXPONENT : exponent;
}

/* As exponent_of(), for both of each lane's halves. */
OPS_INLINE words exponents_of_halves(words pairs, enum ptx_type type) {
    const short shift = type == PTX_F16 ? 10 : 7, bias = type == PTX_F16 ? 15 : F32_BIAS;
    const short base = (short)(NUMBER_EXPONENT + F32_BIAS - bias), wild = (short)(2 * bias + 1);
    shorts magnitudes = (shorts)pairs & 0x7fff, fields = magnitudes >> shift;
    shorts exponents = (shorts)MAX_OF_SHORTS(fields, (shorts){0} + 1) + base;
    return (words)((exponents & (magnitudes != 0)) | ((fields == wild) & (short)WILD_EXPONENT));
}

OPS_INLINE void read_halves(struct strip *restrict strip, const uint32_t *const *registers,
                            unsigned count, enum ptx_type type) {
    for (unsigned step = 0; step < count / 2; step++)
        for (unsigned vector = 0; vector < WARP_VECTORS; vector++) {
            words pairs = ((const words *)registers[step])[vector];
            floats low = (floats)(pairs << 16), high = (floats)(pairs & 0xffff0000);
            if (type == PTX_F16)
                split_halves(pairs, &low, &high);
            strip->parts[2 * step].vectors[vector] = (words)low;
            strip->parts[2 * step + 1].vectors[vector] = (words)high;
            strip->exponents[step].vectors[vector] = exponents_of_halves(pairs, type);
        }
}

OPS_INLINE void read_parts(struct strip *restrict strip, const uint32_t *const *registers,
                           const struct factor_part *parts, unsigned count, enum ptx_type type) {
    if (type_in(type, TYPES_HALF)) {
        read_halves(strip, registers, count, type);
        return;
    }
    for (unsigned n = 0; n < count; n += 2) {
        struct factor_part even = parts[n], odd = parts[n + 1 < count ? n + 1 : n];
        const uint32_t *first = registers[even.step], *second = registers[odd.step];
        INDEPENDENT_LANES for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            float x = factor_value(first[lane] >> even.shift, type);
            float y = factor_value(second[lane] >> odd.shift, type);
            strip->parts[n].values[lane] = x;
            strip->parts[n + 1].values[lane] = y;
            if (!type_in(type, TYPES_INTEGER_8))
                strip->exponents[n / 2].bits[lane] = exponent_of(x, type) | exponent_of(y, type) << 16;
        }
    }
}

static void read_strip(struct strip *strip, const uint32_t *const *registers,
                       const struct factor_part *parts, unsigned count, enum ptx_type type) {
    switch (type) {
#define READ_AS(constant)                                     \
    case constant:                                            \
        read_parts(strip, registers, parts, count, constant); \
        break;
        FACTOR_TYPES(READ_AS)
    default:
        break;
    }
}

static void read_factors(const struct lane_plan *plan, const uint32_t *const *sources, size_t first,
                         unsigned pass, struct strip *left, struct strip *right) {
    const uint32_t *registers[MOST_STEPS];
    union warp_words turned[MOST_STEPS];
    for (unsigned i = 0; i < plan->right.strips; i++) {
        for (unsigned step = 0; step < plan->steps; step++) {
            lay_out_for_quads(&turned[step], sources[plan->right.sources[i][step]] + first);
            registers[step] = turned[step].bits;
        }
        read_strip(&right[i], registers, plan->parts[pass], plan->part_count, plan->right.type);
    }
    for (unsigned i = 0; i < plan->left.strips; i++) {
        for (unsigned step = 0; step < plan->steps; step++)
            registers[step] = sources[plan->left.sources[i][step]] + first;
        read_strip(&left[i], registers, plan->parts[pass], plan->part_count, plan->left.type);
    }
}

/* The biased exponent of each sum's largest term. */
OPS_INLINE void find_tops(const struct strip *left, const struct strip *right, unsigned count,
                             unsigned vector, words tops[2]) {
    for (unsigned n = 0; n < (count + 1) / 2; n++)
        UNROLLED for (unsigned k = 0; k < 4; k++) {
            words row = (words)PICK(left->exponents[n].vectors[vector], k);
            for (unsigned odd = 0; odd < 2; odd++)
                tops[odd] = MAX_OF_SHORTS(tops[odd],
                                          row + (words)REPEAT(right->exponents[n].columns[k][odd]));
        }
    for (unsigned odd = 0; odd < 2; odd++)
        tops[odd] = (MAX_OF_SHORTS(tops[odd], tops[odd] << 16) >> 16) - (2 * NUMBER_EXPONENT + F32_BIAS);
}

/* Rounds towards zero; or to odd, for a result that is then rounded to f16. */
static inline floats cut_to_float(integers sum, bool to_odd) {
    floats nearest = __builtin_convertvector(sum, floats);
    integers excess = __builtin_convertvector(nearest, integers) - sum, sign = sum >> 31;
    integers bits = (integers)nearest + ((excess ^ sign) - sign > 0);
    return (floats)(bits | ((excess != 0) & (int32_t)to_odd));
}

/* As fused_dot() in product.c, for an 8x8 tile. Returns the lanes for which floats do not suffice. */
OPS_INLINE integers add_reals(const struct strip *left, const struct strip *right,
                                 unsigned count, union warp_words sums[2], enum ptx_type sum_type,
                                 bool to_odd) {
    integers lost = {0};
    union warp_words own[2];
    for (unsigned odd = 0; odd < 2; odd++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            uint32_t exponent = exponent_of(sums[odd].values[lane], sum_type);
            own[odd].bits[lane] = exponent ? exponent + NUMBER_EXPONENT + F32_BIAS : 0;
        }
    for (unsigned vector = 0; vector < WARP_VECTORS; vector++) {
        words tops[2] = {own[0].vectors[vector], own[1].vectors[vector]};
        find_tops(left, right, count, vector, tops);
        floats scales[2];
        /* Sixteen terms could overflow one total. */
        integers totals[2][2] = {0};
        for (unsigned odd = 0; odd < 2; odd++) {
            integers is_empty = (integers)tops[odd] < NO_TOP;
            integers is_wild = tops[odd] - LOWEST_TOP > HIGHEST_TOP - LOWEST_TOP;
            lost |= is_wild & ~is_empty;
            tops[odd] = (tops[odd] & ~(words)is_wild) | ((words)is_wild & F32_BIAS);
            scales[odd] = (floats)((2 * F32_BIAS + KEPT_BITS - tops[odd]) << 23);
            totals[odd][0] =
                __builtin_convertvector((floats)sums[odd].vectors[vector] * scales[odd], integers);
        }
        for (unsigned n = 0; n < count; n++)
            UNROLLED for (unsigned k = 0; k < 4; k++) {
                floats row = PICK(left->parts[n].vectors[vector], k);
                for (unsigned odd = 0; odd < 2; odd++) {
                    floats term = row * REPEAT(right->parts[n].columns[k][odd]) * scales[odd];
                    totals[odd][k % 2] = (integers)((words)totals[odd][k % 2] +
                                                    (words) __builtin_convertvector(term, integers));
                }
            }
        for (unsigned odd = 0; odd < 2; odd++) {
            enum { LARGEST_HALF = (1 << 30) - 256 };
            words half = (words)((totals[odd][0] >> 1) + (totals[odd][1] >> 1));
            integers overflows = half + LARGEST_HALF > 2u * LARGEST_HALF;
            integers total = (integers)((words)totals[odd][0] + (words)totals[odd][1]) & ~overflows;
            floats unit = (floats)((tops[odd] - KEPT_BITS) << 23);
            lost |= overflows;
            sums[odd].vectors[vector] = (words)(cut_to_float(total, to_odd) * unit);
        }
    }
    return lost;
}

/* A float holds one instruction's sum of products of bytes exactly. */
static void add_bytes(const struct lane_plan *plan, const struct strip *left,
                      const struct strip *right, union warp_words sums[2]) {
    union warp_words totals[2];
    for (unsigned vector = 0; vector < WARP_VECTORS; vector++) {
        floats even = {0}, odd = {0};
        for (unsigned n = 0; n < plan->part_count; n++)
            UNROLLED for (unsigned k = 0; k < 4; k++) {
                floats row = PICK(left->parts[n].vectors[vector], k);
                even += row * REPEAT(right->parts[n].columns[k][0]);
                odd += row * REPEAT(right->parts[n].columns[k][1]);
            }
        totals[0].vectors[vector] = (words)even;
        totals[1].vectors[vector] = (words)odd;
    }
    for (unsigned odd = 0; odd < 2; odd++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            int64_t sum = (int64_t)(int32_t)totals[odd].values[lane] + (int32_t)sums[odd].bits[lane];
            sums[odd].bits[lane] = plan->saturates ? integer_saturate(sum) : (uint32_t)sum;
        }
}

static void read_sums(const struct lane_plan *plan, const uint32_t *const *given, size_t first,
                      unsigned count, union warp_words *restrict sums) {
    for (unsigned i = 0; i < count; i++)
        if (plan->adds_last)
            sums[i] = (union warp_words){0};
        else if (plan->given_type == PTX_F16)
            for (unsigned lane = 0; lane < WARP_LANES; lane++)
                sums[i].values[lane] = f16_value(given[i / 2][first + lane] >> i % 2 * 16);
        else
            for (unsigned vector = 0; vector < WARP_VECTORS; vector++)
                sums[i].vectors[vector] = ((const words *)(given[i] + first))[vector];
}

OPS_INLINE uint32_t half_sum(float value) {
    uint32_t bits = f16_nearest(value);
    return bits == 0x8000 ? 0 : bits;
}

static void write_sums(const struct lane_plan *plan, const union warp_words *restrict sums,
                       unsigned count, uint32_t *const *results, size_t first) {
    if (plan->sum_type == PTX_F16)
        for (unsigned i = 0; i < count; i += 2)
            for (unsigned lane = 0; lane < WARP_LANES; lane++)
                results[i / 2][first + lane] =
                    half_sum(sums[i].values[lane]) | half_sum(sums[i + 1].values[lane]) << 16;
    else
        for (unsigned i = 0; i < count; i++)
            for (unsigned vector = 0; vector < WARP_VECTORS; vector++)
                ((words *)(results[i] + first))[vector] = sums[i].vectors[vector];
}

static bool multiply_lanes(const struct lane_plan *plan, const uint32_t *const *sources,
                           uint32_t *const *results, size_t first) {
    struct strip left[MOST_STRIPS], right[MOST_STRIPS];
    union warp_words sums[2 * MOST_STRIPS];
    const uint32_t *const *given = sources + plan->first_sum;
    unsigned count = 2 * plan->left.strips * plan->right.strips;
    bool is_usual = plan->part_count == 4 && plan->given_type == PTX_F32 && plan->sum_type == PTX_F32;
    integers lost = {0};
    read_sums(plan, given, first, count, sums);
    for (unsigned pass = 0; pass < plan->passes; pass++) {
        read_factors(plan, sources, first, pass, left, right);
        union warp_words *tile = sums;
        for (unsigned across = 0; across < plan->right.strips; across++)
            for (unsigned down = 0; down < plan->left.strips; down++, tile += 2)
                if (plan->sum_type == PTX_S32)
                    add_bytes(plan, &left[down], &right[across], tile);
                else if (is_usual)
                    lost |= add_reals(&left[down], &right[across], 4, tile, PTX_F32, false);
                else
                    lost |= add_reals(&left[down], &right[across], plan->part_count, tile,
                                      plan->given_type, plan->sum_type == PTX_F16);
    }
    uint32_t any_lost = 0;
    for (unsigned lane = 0; lane < VECTOR_LANES; lane++)
        any_lost |= lost[lane];
    if (any_lost)
        return false;
    for (unsigned i = 0; i < count && plan->adds_last; i++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            sums[i].bits[lane] =
                f32_write(sums[i].values[lane] + f32_value(given[i][first + lane]), MODE_NONE);
    write_sums(plan, sums, count, results, first);
    return true;
}
