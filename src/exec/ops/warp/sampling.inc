/* Finds and reads the texels of a warp's lanes. Each stage is a loop over all the lanes. */
#include "exec/ops/warp/filter.inc"

#include <string.h>

enum { BORDER = -1 };

/* Where the lanes sample: the lower texel on each axis, and the weight of the one after it. */
struct samples {
    const struct texture_object *image;
    enum ptx_type type; /* Of a channel. */
    unsigned dimensions;
    int32_t texels[3][WARP_LANES], weights[3][WARP_LANES];
    enum texture_addressing addressing[3];
    bool filters;
    bool has_no_border; /* Integer coordinates give zeros out of range. */
};

static enum ptx_type channel_type(const struct texture_object *image) {
    static const enum ptx_type types[] = {
        [TEXEL_U8] = PTX_U8,   [TEXEL_U16] = PTX_U16, [TEXEL_U32] = PTX_U32, [TEXEL_S8] = PTX_S8,
        [TEXEL_S16] = PTX_S16, [TEXEL_S32] = PTX_S32, [TEXEL_F16] = PTX_F16, [TEXEL_F32] = PTX_F32,
    };
    return types[image->format];
}

/* ---- From coordinates to texels ---- */

static bool repeats(enum texture_addressing addressing) {
    return addressing == TEXTURE_WRAP || addressing == TEXTURE_MIRROR;
}

/* A normalised coordinate keeps 21 bits of fraction, or enough for the weights of a longer axis. */
static void scale_to_texels(double *positions, int64_t extent, enum texture_addressing addressing) {
    double steps = 0x1p21;
    while (steps < (double)extent * FILTER_ONE)
        steps *= 2;
    /* This makes a NaN of an infinity, and so 0. */
    if (repeats(addressing))
        FOR_ALL_LANES (lane)
            positions[lane] -= 2 * __builtin_trunc(positions[lane] / 2);
    double step = (double)extent / steps;
    FOR_ALL_LANES (lane)
        positions[lane] = __builtin_floor(positions[lane] * steps) * step;
}

static void place_on_axis(struct samples *restrict samples, unsigned axis, const float *coordinates,
                          bool normalized, bool between) {
    const double far = 0x1p30;
    int64_t extent = texel_extent(samples->image, axis);
    double positions[WARP_LANES];
    FOR_ALL_LANES (lane)
        positions[lane] = coordinates[lane];
    if (normalized)
        scale_to_texels(positions, extent, samples->addressing[axis]);
    bool clamps = samples->addressing[axis] == TEXTURE_CLAMP && samples->filters;
    double lowest = (clamps ? 0 : -far) * FILTER_ONE,
           highest = (clamps ? (double)extent - 1 : far) * FILTER_ONE, half = between ? 0.5 : 0;
    FOR_ALL_LANES (lane) {
        double position = is_nan(positions[lane]) ? 0 : positions[lane];
        double fixed = __builtin_floor((position - half) * FILTER_ONE + half);
        fixed = fixed < lowest ? lowest : fixed;
        fixed = fixed > highest ? highest : fixed;
        double texel = __builtin_floor(fixed / FILTER_ONE);
        samples->texels[axis][lane] = (int32_t)texel;
        samples->weights[axis][lane] = (int32_t)(fixed - texel * FILTER_ONE);
    }
}

/* Turns a direction into normalised coordinates on a face, and returns the face. */
static int32_t project_on_cube(float (*at)[WARP_LANES], unsigned lane) {
    float x = at[0][lane], y = at[1][lane], z = at[2][lane];
    int32_t axis = fabsf(z) >= fmaxf(fabsf(x), fabsf(y)) ? 2 : fabsf(y) >= fabsf(x) ? 1 : 0;
    float major = at[axis][lane], sign = major < 0 ? -1 : 1;
    float s = axis == 0 ? -z * sign : axis == 1 ? x : x * sign, t = axis == 1 ? z * sign : -y;
    at[0][lane] = (s / fabsf(major) + 1) / 2;
    at[1][lane] = (t / fabsf(major) + 1) / 2;
    return 2 * axis + (major < 0);
}

static void choose_addressing(struct samples *samples, bool normalized) {
    for (unsigned axis = 0; axis < 3; axis++) {
        enum texture_addressing addressing = samples->image->addressing[axis];
        if (axis >= samples->dimensions || (!normalized && addressing != TEXTURE_BORDER))
            addressing = TEXTURE_CLAMP;
        samples->addressing[axis] = samples->has_no_border ? TEXTURE_BORDER : addressing;
    }
}

static void place(const struct texture_form *form, const uint64_t (*sources)[WARP_LANES],
                  struct samples *restrict samples) {
    const struct texture_object *image = samples->image;
    struct texel_geometry geometry = form->geometry;
    const uint64_t(*given)[WARP_LANES] = sources + 1 + geometry.layered;
    float at[3][WARP_LANES];
    for (unsigned axis = 0; axis < 3; axis++)
        FOR_ALL_LANES (lane) {
            at[axis][lane] = axis < geometry.dimensions ? f32_read(given[axis][lane], MODE_FTZ) : 0;
            samples->texels[axis][lane] = samples->weights[axis][lane] = 0;
        }
    int32_t *layers = samples->texels[2];
    if (geometry.layered)
        FOR_ALL_LANES (lane)
            layers[lane] = (uint16_t)sources[1][lane];
    if (geometry.cube)
        FOR_ALL_LANES (lane)
            layers[lane] = 6 * (int32_t)integer_clamp(layers[lane], 0, image->depth / 6 - 1) +
                           project_on_cube(at, lane);
    /* A card samples a plain 1d image as a 2d one at y = 0, where a border shows. */
    samples->dimensions = geometry.cube ? 2 : geometry.dimensions;
    samples->dimensions += samples->dimensions == 1 && !geometry.layered && samples->filters;
    samples->has_no_border = image->is_buffer || form->integer_coordinates;
    bool normalized = image->normalized_coordinates || geometry.cube;
    choose_addressing(samples, normalized);
    for (unsigned axis = 0; axis < samples->dimensions; axis++) {
        uint32_t *texels = (uint32_t *)samples->texels[axis];
        if (form->integer_coordinates)
            FOR_ALL_LANES (lane)
                texels[lane] = given[axis][lane];
        else
            place_on_axis(samples, axis, at[axis], normalized,
                          samples->filters || form->gathered_channel != NO_GATHER);
        if (axis < form->offset_count)
            FOR_ALL_LANES (lane)
                texels[lane] += (int32_t)((uint32_t)given[geometry.dimensions + axis][lane] << 28) >> 28;
    }
}

/* ---- From texels to bytes ---- */

/* The bytes that the lower or the later texel on an axis adds to an offset; negative for the border. */
static void address_axis(const struct samples *samples, unsigned axis, unsigned later,
                         int64_t *restrict offsets) {
    const struct texture_object *image = samples->image;
    enum texture_addressing addressing = samples->addressing[axis];
    int32_t extent = (int32_t)texel_extent(image, axis), indices[WARP_LANES];
    FOR_ALL_LANES (lane)
        indices[lane] = (int32_t)((uint32_t)samples->texels[axis][lane] + later);
    if (repeats(addressing)) {
        int32_t period = addressing == TEXTURE_MIRROR ? 2 * extent : extent;
        FOR_ALL_LANES (lane) {
            int32_t index =
                indices[lane] - period * (int32_t)__builtin_floor((double)indices[lane] / period);
            indices[lane] = index < extent ? index : period - 1 - index;
        }
    } else if (addressing == TEXTURE_CLAMP) {
        FOR_ALL_LANES (lane) {
            int32_t index = indices[lane] < 0 ? 0 : indices[lane];
            indices[lane] = index < extent ? index : extent - 1;
        }
    }
    uint64_t pitch = axis == 2   ? image->slice_pitch
                     : axis == 1 ? image->row_pitch
                                 : image->channels * texel_channel_size(image);
    FOR_ALL_LANES (lane)
        offsets[lane] = (uint32_t)indices[lane] < (uint32_t)extent
                            ? (int64_t)((uint32_t)indices[lane] * pitch)
                            : BORDER;
}

/* Each corner's offset in the image, or BORDER. */
static void address_corners(const struct samples *samples, unsigned count,
                            int64_t (*restrict corners)[WARP_LANES]) {
    int64_t axes[3][2][WARP_LANES];
    for (unsigned axis = 0; axis < 3; axis++)
        for (unsigned later = 0; later <= (count > 1u << axis); later++)
            address_axis(samples, axis, later, axes[axis][later]);
    for (unsigned corner = 0; corner < count; corner++) {
        const int64_t *x = axes[0][corner & 1], *y = axes[1][corner >> 1 & 1], *z = axes[2][corner >> 2];
        FOR_ALL_LANES (lane)
            corners[corner][lane] =
                (x[lane] | y[lane] | z[lane]) < 0 ? BORDER : x[lane] + y[lane] + z[lane];
    }
}

/* ---- From bytes to channels ---- */

/* The border's colour is cut to a texel of the image's own format. */
static uint32_t border_channel(const struct samples *samples, unsigned channel) {
    enum ptx_type type = samples->type;
    float colour = samples->image->border[channel];
    if (samples->has_no_border || f32_bits(colour) == 0)
        return 0;
    if (type == PTX_F16)
        return ops_small_write(colour, PTX_F16 | MODE_RZ);
    if (type == PTX_F32 || !texture_gives_floats(samples->image))
        return f32_bits(colour);
    double fraction = fmin(fmax(colour, type_is_signed(type) ? -1 : 0), 1);
    return (int32_t)(fraction * (double)integer_highest(type));
}

static void widen_integers(const struct samples *samples, unsigned channel, uint32_t *restrict bits) {
    enum ptx_type type = samples->type;
    unsigned unused = 32 - type_bits(type);
    uint32_t kept = type_is_signed(type) ? UINT32_MAX : UINT32_MAX >> unused;
    FOR_ALL_LANES (lane)
        bits[lane] = (uint32_t)((int32_t)(bits[lane] << unused) >> unused) & kept;
    if (!texture_gives_floats(samples->image))
        return;
    /* The lowest signed value is just under -1, and is clamped only after filtering. */
    float highest = (float)integer_highest(type), lowest = samples->filters ? -2 : -1;
    if (samples->image->srgb && type == PTX_U8 && channel < 3)
        FOR_ALL_LANES (lane) {
            double value = bits[lane] / (double)highest;
            bits[lane] =
                f32_bits((float)(value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4)));
        }
    else
        FOR_ALL_LANES (lane) {
            float value = (float)(int32_t)bits[lane] / highest;
            bits[lane] = f32_bits(value < lowest ? lowest : value);
        }
}

OPS_INLINE void read_texels(const uint8_t *data, const int64_t *offsets, unsigned size,
                            uint32_t border, uint32_t *restrict bits) {
    FOR_ALL_LANES (lane) {
        uint32_t texel = 0;
        if (offsets[lane] == BORDER)
            texel = border;
        else
            memcpy(&texel, data + offsets[lane], size);
        bits[lane] = texel;
    }
}

static void fetch(const struct samples *samples, const int64_t *offsets, unsigned channel,
                  uint32_t *restrict bits) {
    unsigned size = type_bits(samples->type) / 8;
    const uint8_t *data = (const uint8_t *)samples->image->data + channel * size;
    uint32_t border = border_channel(samples, channel);
    if (size == 4)
        read_texels(data, offsets, 4, border, bits);
    else if (size == 2)
        read_texels(data, offsets, 2, border, bits);
    else
        read_texels(data, offsets, 1, border, bits);
    if (samples->type == PTX_F16)
        FOR_ALL_LANES (lane)
            bits[lane] = f32_bits(f16_value(bits[lane]));
    else if (size < 4)
        widen_integers(samples, channel, bits);
}

static void filter(const struct samples *samples, uint32_t (*channels)[WARP_LANES]) {
    const struct texture_object *image = samples->image;
    struct filter_input input;
    int64_t offsets[FILTER_CORNERS][WARP_LANES];
    input.corners = samples->dimensions == 3 ? FILTER_CORNERS : SLICE_CORNERS;
    filter_weigh(&input, samples->weights);
    address_corners(samples, input.corners, offsets);
    for (unsigned channel = 0; channel < image->channels; channel++) {
        for (unsigned corner = 0; corner < input.corners; corner++) {
            fetch(samples, offsets[corner], channel, input.texels[corner]);
            FOR_ALL_LANES (lane)
                input.texels[corner][lane] &= input.weights[corner][lane] ? UINT32_MAX : 0;
        }
        bool is_decoded = image->srgb && samples->type == PTX_U8;
        filter_blend(&input, is_decoded ? PTX_F16 : samples->type, channels[channel]);
    }
}

static void sample_texture(const struct texture_form *form, const struct texture_object *image,
                           const uint64_t (*sources)[WARP_LANES], uint32_t (*channels)[WARP_LANES]) {
    static const unsigned gathered_corners[] = {2, 3, 1, 0};
    struct samples samples;
    int64_t offsets[SLICE_CORNERS][WARP_LANES];
    samples.image = image;
    samples.type = channel_type(image);
    samples.filters = texture_filters(form, image);
    place(form, sources, &samples);
    memset(channels, 0, CHANNELS * sizeof *channels);
    if (form->gathered_channel != NO_GATHER) {
        address_corners(&samples, SLICE_CORNERS, offsets);
        for (unsigned i = 0; i < CHANNELS && form->gathered_channel < (int)image->channels; i++)
            fetch(&samples, offsets[gathered_corners[i]], form->gathered_channel, channels[i]);
    } else if (samples.filters) {
        filter(&samples, channels);
    } else {
        address_corners(&samples, 1, offsets);
        for (unsigned i = 0; i < image->channels; i++)
            fetch(&samples, offsets[0], i, channels[i]);
    }
}
