/* See tile_product.h. */
#include "exec/ops/lanes/integer.h"
#include "exec/ops/warp/factors.h"
#include "exec/ops/warp/vectors.h"

/* As many vectors of each of the four sums as the processor has registers for. */
enum { VECTORS = VECTOR_LANES == 16 ? 4 : 2 };

OPS_INLINE void decode_as(enum ptx_type type, const void *bytes, size_t size, float *restrict values) {
    unsigned width = type_bits(type) / 8;
    for (size_t i = 0; i < size / width; i++)
        values[i] = factor_value(width == 4   ? ((const uint32_t *)bytes)[i]
                                 : width == 2 ? ((const uint16_t *)bytes)[i]
                                              : ((const uint8_t *)bytes)[i],
                                 type);
}

static void decode(enum ptx_type type, const void *bytes, size_t size, float *values) {
    switch (type) {
#define DECODE_AS(constant)                       \
    case constant:                                \
        decode_as(constant, bytes, size, values); \
        break;
        FACTOR_TYPES(DECODE_AS)
    default:
        break;
    }
}

/* Within eight rows or columns: how far it is to the next one, and to its next element. */
struct steps {
    unsigned across, along;
};

static struct steps steps_of(struct tile_factor factor, unsigned depth) {
    return factor.is_transposed ? (struct steps){1, 8} : (struct steps){depth, 1};
}

static void lay_out_rows(const struct tile_form *form, struct tile_workspace *workspace,
                         unsigned depth) {
    struct steps steps = steps_of(form->a, depth);
    float sign = form->negates ? -1 : 1;
    decode(form->a.type, workspace->a, sizeof workspace->a, workspace->values);
    for (unsigned half = 0; half < 2; half++)
        for (unsigned lane = 0; lane < TILE_LANES; lane += 4) {
            unsigned row = tile_row(lane, 2 * half);
            const float *values = workspace->values + row / 8 * 8 * depth + row % 8 * steps.across;
            for (unsigned k = 0; k < depth; k++)
                _mm_store_ps(&workspace->rows[half][k][lane],
                             _mm_set1_ps(sign * values[k * steps.along]));
        }
}

/* Eight columns of B, as the lanes' even ones and then their odd ones. */
struct columns {
    __m128 quads[TILE_DEPTH_BYTES][2];
};

static inline void lay_out_columns(struct columns *columns, const float *values,
                                   struct tile_factor factor, unsigned depth) {
    for (unsigned k = 0; k < depth && factor.is_transposed; k++) {
        __m128 low = _mm_load_ps(values + 8 * k), high = _mm_load_ps(values + 8 * k + 4);
        columns->quads[k][0] = _mm_shuffle_ps(low, high, _MM_SHUFFLE(2, 0, 2, 0));
        columns->quads[k][1] = _mm_shuffle_ps(low, high, _MM_SHUFFLE(3, 1, 3, 1));
    }
    for (unsigned k = 0; k < depth && !factor.is_transposed; k += 4)
        for (unsigned odd = 0; odd < 2; odd++) {
            __m128 four[4];
            for (unsigned i = 0; i < 4; i++)
                four[i] = _mm_load_ps(values + (2 * i + odd) * depth + k);
            _MM_TRANSPOSE4_PS(four[0], four[1], four[2], four[3]);
            for (unsigned i = 0; i < 4; i++)
                columns->quads[k + i][odd] = four[i];
        }
}

static inline floats with_plain_nans(floats sum) {
    words is_nan = (words)(sum != sum); // NOLINT(misc-redundant-expression)
    return (floats)(((words)sum & ~is_nan) | (is_nan & F32_NAN));
}

static inline void accumulate(float *const *sums, const struct tile_workspace *workspace,
                              const struct columns *columns, unsigned depth, bool keeps_sums) {
    for (unsigned first = 0; first < TILE_LANES / VECTOR_LANES; first += VECTORS) {
        floats totals[4][VECTORS];
        for (unsigned part = 0; part < 4; part++)
            for (unsigned i = 0; i < VECTORS; i++)
                totals[part][i] = keeps_sums ? ((floats *)sums[part])[first + i] : (floats){0};
        for (unsigned k = 0; k < depth; k++)
            for (unsigned part = 0; part < 4; part++)
                for (unsigned i = 0; i < VECTORS; i++)
                    totals[part][i] += ((const floats *)workspace->rows[part / 2][k])[first + i] *
                                       REPEAT(columns->quads[k][part % 2]);
        for (unsigned part = 0; part < 4; part++)
            for (unsigned i = 0; i < VECTORS; i++)
                ((floats *)sums[part])[first + i] = with_plain_nans(totals[part][i]);
    }
}

static void unpack_halves(float (*parts)[TILE_LANES], uint32_t *const *sums) {
    for (unsigned part = 0; part < 4; part++)
        for (unsigned lane = 0; lane < TILE_LANES; lane++)
            parts[part][lane] = f16_value(sums[part / 2][lane] >> part % 2 * 16);
}

static void pack_halves(uint32_t *const *sums, float (*parts)[TILE_LANES]) {
    for (unsigned half = 0; half < 2; half++)
        for (unsigned lane = 0; lane < TILE_LANES; lane++)
            sums[half][lane] =
                f16_nearest(parts[2 * half][lane]) | f16_nearest(parts[2 * half + 1][lane]) << 16;
}

/* A float holds one instruction's sum of products of bytes exactly. */
static void add_integers(const struct tile_form *form, uint32_t *const *sums,
                         float (*parts)[TILE_LANES], bool keeps_sums) {
    for (unsigned part = 0; part < 4; part++)
        for (unsigned lane = 0; lane < TILE_LANES; lane++) {
            int64_t sum = (int32_t)parts[part][lane];
            sum += keeps_sums ? (int32_t)sums[part][lane] : 0;
            sums[part][lane] = form->saturates ? integer_saturate(sum) : (uint32_t)sum;
        }
}

static void count_common_bits(const struct tile_form *form, const struct tile_workspace *workspace,
                              uint32_t *const *sums, bool keeps_sums) {
    for (unsigned sum = 0; sum < form->columns / 2; sum++)
        for (unsigned lane = 0; lane < TILE_LANES; lane++) {
            unsigned row = tile_row(lane, sum % 4), column = sum / 4 * 8 + tile_column(lane, sum);
            uint32_t count = keeps_sums ? sums[sum][lane] : 0;
            for (unsigned at = 0; at < TILE_DEPTH_BYTES; at++)
                count += __builtin_popcount(workspace->a[row * TILE_DEPTH_BYTES + at] &
                                            workspace->b[column * TILE_DEPTH_BYTES + at]);
            sums[sum][lane] = count;
        }
}

static void multiply_tile(const struct tile_form *form, struct tile_workspace *workspace,
                          uint32_t *const *sums, bool keeps_sums) {
    if (form->a.type == PTX_B1) {
        count_common_bits(form, workspace, sums, keeps_sums);
        return;
    }
    unsigned depth = TILE_DEPTH_BYTES / ptx_type_size(form->a.type);
    lay_out_rows(form, workspace, depth);
    decode(form->b.type, workspace->b, form->columns * TILE_DEPTH_BYTES, workspace->values);
    for (unsigned eight = 0; eight < form->columns / 8; eight++) {
        struct columns columns;
        float *parts[4];
        lay_out_columns(&columns, workspace->values + 8 * eight * depth, form->b, depth);
        for (unsigned part = 0; part < 4; part++)
            parts[part] =
                form->sum_type == PTX_F32 ? (float *)sums[4 * eight + part] : workspace->sums[part];
        if (form->sum_type == PTX_F16)
            unpack_halves(workspace->sums, sums + 2 * eight);
        accumulate(parts, workspace, &columns, depth, keeps_sums && form->sum_type != PTX_S32);
        if (form->sum_type == PTX_F16)
            pack_halves(sums + 2 * eight, workspace->sums);
        else if (form->sum_type == PTX_S32)
            add_integers(form, sums + 4 * eight, workspace->sums, keeps_sums);
    }
}
