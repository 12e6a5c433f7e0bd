/* What tex and tld4 give a warp's lanes from one texture. */
#pragma once

#include "exec/ops/warp/texel.h"

enum { CHANNELS = 4, NO_GATHER = -1 };

struct texture_form;

/* Samples for every lane: any coordinates are safe. A channel that the texture lacks gives 0. */
typedef void texture_sampler(const struct texture_form *form, const struct texture_object *image,
                             const uint64_t (*sources)[WARP_LANES],
                             uint32_t (*channels)[WARP_LANES]);

struct texture_form {
    texture_sampler *sample;
    struct texel_geometry geometry;
    enum ptx_type result_type;
    bool integer_coordinates, has_predicate;
    unsigned offset_count; /* They are the last sources. */
    int gathered_channel;
};

static inline bool texture_gives_floats(const struct texture_object *image) {
    return image->format == TEXEL_F16 || image->format == TEXEL_F32 ||
           (!image->read_as_integer && texel_channel_size(image) < 4);
}

static inline bool texture_filters(const struct texture_form *form,
                                   const struct texture_object *image) {
    return image->linear_filter && !image->is_buffer && !form->integer_coordinates &&
           texture_gives_floats(image);
}
