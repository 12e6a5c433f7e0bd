/* tex and tld4. */
#include "exec/ops/warp/texel.h"

#include "exec/ops/lanes/formats.h"
#include "exec/ops/lanes/integer.h"
#include "exec/ops/warp/filter.h"

#include <math.h>
#include <string.h>

enum { CHANNELS = 4, NO_GATHER = -1 };

struct texture_form {
    struct texel_geometry geometry;
    enum ptx_type result_type;
    bool integer_coordinates, has_predicate;
    unsigned offset_count; /* They are the last sources. */
    int gathered_channel;
};

/* Where one lane samples: the lower texel on each axis, and the weight of the one after it. */
struct sample {
    const struct texture_object *image;
    unsigned dimensions;
    int64_t texel[3];
    unsigned weight[3];
    enum texture_addressing addressing[3];
    bool filters;
    bool has_no_border; /* Integer coordinates give zeros out of range. */
};

static bool gives_floats(const struct texture_object *image) {
    return image->format == TEXEL_F16 || image->format == TEXEL_F32 ||
           (!image->read_as_integer && texel_channel_size(image) < 4);
}

static enum ptx_type channel_type(const struct texture_object *image) {
    static const enum ptx_type types[] = {
        [TEXEL_U8] = PTX_U8,   [TEXEL_U16] = PTX_U16, [TEXEL_U32] = PTX_U32, [TEXEL_S8] = PTX_S8,
        [TEXEL_S16] = PTX_S16, [TEXEL_S32] = PTX_S32, [TEXEL_F16] = PTX_F16, [TEXEL_F32] = PTX_F32,
    };
    return types[image->format];
}

static uint32_t widen_channel(const struct texture_object *image, uint32_t bits, unsigned channel,
                              bool filters) {
    enum ptx_type type = channel_type(image);
    if (ptx_type_is_float(type))
        return type == PTX_F16 ? f32_bits(f16_value(bits)) : bits;
    if (!gives_floats(image))
        return integer_read(bits, type);
    double value = (double)integer_read(bits, type) / (double)integer_highest(type);
    /* The lowest signed value is just under -1, and is clamped only after filtering. */
    value = value < -1 && !filters ? -1 : value;
    if (image->srgb && type == PTX_U8 && channel < 3)
        value = value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4);
    return f32_bits((float)value);
}

/* The border's colour is cut to a texel of the image's own format. */
static uint32_t border_channel(const struct texture_object *image, unsigned channel) {
    enum ptx_type type = channel_type(image);
    float colour = image->border[channel];
    if (type == PTX_F16)
        return ops_small_write(colour, PTX_F16 | MODE_RZ);
    if (type == PTX_F32 || !gives_floats(image))
        return f32_bits(colour);
    double fraction = fmin(fmax(colour, type_is_signed(type) ? -1 : 0), 1);
    return (int32_t)(fraction * (double)integer_highest(type));
}

/* -1 for the border. */
static int64_t address_texel(int64_t index, int64_t extent, enum texture_addressing addressing) {
    if (index >= 0 && index < extent)
        return index;
    if (addressing == TEXTURE_CLAMP)
        return index < 0 ? 0 : extent - 1;
    if (addressing == TEXTURE_BORDER)
        return -1;
    int64_t period = addressing == TEXTURE_MIRROR ? 2 * extent : extent;
    index = (index % period + period) % period;
    return index < extent ? index : period - 1 - index;
}

/* `corner` has a bit for each axis on which the later texel is meant. */
static void fetch(const struct sample *sample, unsigned corner, uint32_t channels[CHANNELS]) {
    const struct texture_object *image = sample->image;
    int64_t at[3];
    bool is_border = false;
    for (unsigned axis = 0; axis < 3; axis++) {
        at[axis] = address_texel(sample->texel[axis] + (corner >> axis & 1),
                                 texel_extent(image, axis), sample->addressing[axis]);
        is_border |= at[axis] < 0;
    }
    unsigned size = texel_channel_size(image);
    memset(channels, 0, CHANNELS * sizeof *channels);
    for (unsigned i = 0; i < image->channels; i++) {
        if (is_border)
            channels[i] = sample->has_no_border ? 0 : border_channel(image, i);
        else
            memcpy(&channels[i],
                   texel_row(image, at[1], at[2]) + (at[0] * image->channels + i) * size, size);
        channels[i] = widen_channel(image, channels[i], i, sample->filters);
    }
}

static void filter(const struct sample *sample, uint32_t channels[CHANNELS]) {
    struct filter_input inputs[CHANNELS] = {0};
    for (unsigned corner = 0; corner < 1U << sample->dimensions; corner++) {
        unsigned weight = filter_weight(sample->weight, corner);
        if (weight == 0)
            continue;
        fetch(sample, corner, channels);
        for (unsigned i = 0; i < CHANNELS; i++) {
            inputs[i].weights[corner] = weight;
            inputs[i].texels[corner] = f32_value(channels[i]);
        }
    }
    const struct texture_object *image = sample->image;
    bool is_decoded = image->srgb && image->format == TEXEL_U8;
    for (unsigned i = 0; i < image->channels; i++)
        channels[i] = filter_blend(&inputs[i], is_decoded ? PTX_F16 : channel_type(image));
}

/* A normalised coordinate keeps 21 bits of fraction, or enough for the weights of a longer axis. */
static double to_texels(double coordinate, int64_t extent, enum texture_addressing addressing) {
    if (addressing == TEXTURE_WRAP || addressing == TEXTURE_MIRROR)
        coordinate = isfinite(coordinate) ? fmod(coordinate, 2) : 0;
    double steps = 0x1p21;
    while (steps < (double)extent * FILTER_ONE)
        steps *= 2;
    return floor(coordinate * steps) / steps * (double)extent;
}

static void place_on_axis(struct sample *sample, unsigned axis, double coordinate, bool between) {
    double position = isnan(coordinate) ? 0 : fmin(fmax(coordinate, -0x1p40), 0x1p40);
    if (!between) {
        sample->texel[axis] = (int64_t)floor(position);
        return;
    }
    int64_t fixed = (int64_t)floor((position - 0.5) * FILTER_ONE + 0.5);
    if (sample->addressing[axis] == TEXTURE_CLAMP && sample->filters)
        fixed = integer_clamp(fixed, 0, (texel_extent(sample->image, axis) - 1) * FILTER_ONE);
    sample->texel[axis] = fixed >> 8;
    sample->weight[axis] = fixed & (FILTER_ONE - 1);
}

/* Turns a direction into normalised coordinates on a face, and returns the face. */
static unsigned project_on_cube(float at[3]) {
    float x = at[0], y = at[1], z = at[2];
    unsigned axis = fabsf(z) >= fmaxf(fabsf(x), fabsf(y)) ? 2 : fabsf(y) >= fabsf(x) ? 1 : 0;
    float major = at[axis], sign = major < 0 ? -1 : 1;
    float s = axis == 0 ? -z * sign : axis == 1 ? x : x * sign, t = axis == 1 ? z * sign : -y;
    at[0] = (s / fabsf(major) + 1) / 2;
    at[1] = (t / fabsf(major) + 1) / 2;
    return 2 * axis + (major < 0);
}

static void place(const struct texture_form *form, const uint64_t (*sources)[WARP_LANES],
                  unsigned lane, bool between, struct sample *sample) {
    const struct texture_object *image = sample->image;
    struct texel_geometry geometry = form->geometry;
    const uint64_t(*given)[WARP_LANES] = sources + 1 + geometry.layered;
    float at[3] = {0};
    for (unsigned axis = 0; axis < geometry.dimensions; axis++)
        at[axis] = f32_read(given[axis][lane], MODE_FTZ);
    int64_t layer = geometry.layered ? (uint16_t)sources[1][lane] : 0;
    if (geometry.cube)
        layer = 6 * integer_clamp(layer, 0, image->depth / 6 - 1) + project_on_cube(at);
    sample->texel[2] = layer;
    /* A card samples a plain 1d image as a 2d one at y = 0, where a border shows. */
    sample->dimensions = geometry.cube ? 2 : geometry.dimensions;
    sample->dimensions += sample->dimensions == 1 && !geometry.layered && sample->filters;
    sample->has_no_border = image->is_buffer || form->integer_coordinates;
    bool normalized = image->normalized_coordinates || geometry.cube;
    for (unsigned axis = 0; axis < 3; axis++) {
        enum texture_addressing addressing = image->addressing[axis];
        if (axis >= sample->dimensions || (!normalized && addressing != TEXTURE_BORDER))
            addressing = TEXTURE_CLAMP;
        if (sample->has_no_border)
            addressing = TEXTURE_BORDER;
        sample->addressing[axis] = addressing;
    }
    for (unsigned axis = 0; axis < sample->dimensions; axis++) {
        double position =
            normalized ? to_texels(at[axis], texel_extent(image, axis), sample->addressing[axis])
                       : at[axis];
        if (form->integer_coordinates)
            sample->texel[axis] = (int32_t)given[axis][lane];
        else
            place_on_axis(sample, axis, position, between);
        if (axis < form->offset_count)
            sample->texel[axis] += (int32_t)(given[geometry.dimensions + axis][lane] << 28) >> 28;
    }
}

static void gather(const struct sample *sample, unsigned channel, uint32_t gathered[CHANNELS]) {
    static const unsigned corners[] = {2, 3, 1, 0};
    for (unsigned i = 0; i < CHANNELS; i++) {
        uint32_t channels[CHANNELS];
        fetch(sample, corners[i], channels);
        gathered[i] = channels[channel];
    }
}

/* Names a pairing of instruction and texture whose result on a card is not known here, or null. */
static const char *unsupported_use(const struct texture_form *form, const struct sample *sample) {
    const struct texture_object *image = sample->image;
    struct texel_geometry geometry = form->geometry;
    bool fetches_element = form->integer_coordinates && geometry.dimensions == 1;
    if (geometry.cube != image->cubemap)
        return "a texture fetch where only one of the fetch and the texture is for a cubemap";
    if (geometry.layered != image->layered)
        return "a texture fetch where only one of the fetch and the texture is layered";
    if (fetches_element && !image->is_buffer)
        return "tex1Dfetch on a texture that is not over linear memory";
    if (!fetches_element && image->is_buffer)
        return "a fetch other than tex1Dfetch on a texture over linear memory";
    return geometry.cube && image->seamless && sample->filters ? "seamless filtering of a cubemap"
                                                               : NULL;
}

static void run_texture(WARP_PARAMETERS) {
    const struct texture_form *form = untyped_form;
    FOR_EACH_LANE(lane, active) {
        struct sample sample = {.image = services->find_texture(services, lane, sources[0][lane])};
        if (!sample.image)
            return;
        bool gathers = form->gathered_channel != NO_GATHER;
        sample.filters = sample.image->linear_filter && !sample.image->is_buffer &&
                         !form->integer_coordinates && gives_floats(sample.image);
        const char *unsupported = unsupported_use(form, &sample);
        if (unsupported) {
            services->unsupported(services, lane, unsupported);
            return;
        }
        place(form, sources, lane, gathers || sample.filters, &sample);
        uint32_t channels[CHANNELS];
        if (gathers)
            gather(&sample, form->gathered_channel, channels);
        else if (sample.filters)
            filter(&sample, channels);
        else
            fetch(&sample, 0, channels);
        bool halves = form->result_type == PTX_F16 || form->result_type == PTX_F16X2;
        for (unsigned i = 0; halves && i < CHANNELS; i++)
            channels[i] = f16_nearest(f32_value(channels[i]));
        unsigned count = form->result_type == PTX_F16X2 ? 2 : CHANNELS;
        for (unsigned i = 0; i < count; i++)
            results[i][lane] =
                count == 2 ? channels[2 * i] | channels[2 * i + 1] << 16 : channels[i];
        /* Every texel is resident. */
        if (form->has_predicate)
            results[count][lane] = 1;
    }
}

static bool decode_results(const struct ptx_operand *operand, struct texture_form *form,
                           struct ops_warp_operation *operation) {
    form->has_predicate = operand->kind == PTX_PAIR;
    unsigned count = ops_add_results(operation, form->has_predicate ? operand->elements : operand,
                                     form->result_type);
    return count == (form->result_type == PTX_F16X2 ? 2 : CHANNELS) &&
           (!form->has_predicate || ops_add_results(operation, &operand->elements[1], PTX_PRED));
}

bool ops_decode_texture(struct arena *arena, const struct ptx_instruction *instruction,
                        struct ops_warp_operation *operation) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    const struct ptx_operand *operands = instruction->operands;
    struct texture_form *form = ARENA_NEW(arena, struct texture_form);
    form->result_type = mnemonic->types[0];
    form->integer_coordinates = mnemonic->types[1] != PTX_F32;
    form->gathered_channel = NO_GATHER;
    static const char *const channel_words[] = {"r", "g", "b", "a"};
    for (int i = 0; i < CHANNELS; i++)
        if (ptx_has(mnemonic, channel_words[i]))
            form->gathered_channel = i;
    operation->form = form;
    operation->run = run_texture;
    if (!decode_results(&operands[0], form, operation) ||
        !texel_decode_place(mnemonic, &operands[1], mnemonic->types[1], &form->geometry,
                            operation) ||
        (form->geometry.cube && form->gathered_channel != NO_GATHER))
        return false;
    /* With one level only, a level or gradients change nothing. */
    unsigned next = 2 + ptx_has(mnemonic, "level") + 2 * ptx_has(mnemonic, "grad");
    if (next < instruction->operand_count && operands[next].kind == PTX_VECTOR)
        form->offset_count = ops_add_sources(operation, &operands[next++], PTX_S32);
    return next == instruction->operand_count;
}
