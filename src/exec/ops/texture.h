/* What a texture or surface handle stands for. Whoever makes the handle fills this in, from what
 * the program gave, and keeps it and its memory alive while kernels run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of one channel. */
enum texel_format {
    TEXEL_U8,
    TEXEL_U16,
    TEXEL_U32,
    TEXEL_S8,
    TEXEL_S16,
    TEXEL_S32,
    TEXEL_F16,
    TEXEL_F32,
};

/* With the values of CUaddress_mode. */
enum texture_addressing { TEXTURE_WRAP, TEXTURE_CLAMP, TEXTURE_MIRROR, TEXTURE_BORDER };

/* Texel (x, y, z) is at data + z * slice_pitch + y * row_pitch + x * its size. A layer of a layered
 * array is a slice, also where the array is one-dimensional. */
struct texture_object {
    void *data; /* A host address. */
    uint64_t row_pitch, slice_pitch;
    uint32_t width, height, depth; /* In texels, and 0 for an absent dimension. */
    bool layered;                  /* `depth` then counts layers. */
    bool cubemap;                  /* `depth` then counts faces. */
    enum texel_format format;
    unsigned channels; /* 1, 2 or 4 */

    /* The rest concerns textures only. */
    bool is_buffer; /* Over CU_RESOURCE_TYPE_LINEAR: no filtering, and zeros out of range. */
    enum texture_addressing addressing[3];
    bool linear_filter;
    bool normalized_coordinates;
    bool read_as_integer; /* CU_TRSF_READ_AS_INTEGER */
    bool srgb;
    bool seamless; /* CU_TRSF_SEAMLESS_CUBEMAP */
    float border[4];
};
