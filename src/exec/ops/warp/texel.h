/* What textures and surfaces share: an operand [handle, {coordinates}] that picks a texel. */
#pragma once

#include "exec/ops/texture.h"
#include "exec/ops/warp/warp.h"

/* The sources are the handle, then the layer if there is one, then the other coordinates. */
struct texel_geometry {
    unsigned dimensions;
    bool layered, cube;
};

/* Appends those sources. */
bool texel_decode_place(const struct ptx_mnemonic *mnemonic, const struct ptx_operand *operand,
                        enum ptx_type coordinate_type, struct texel_geometry *geometry,
                        struct ops_warp_operation *operation);

/* At least 1. */
int64_t texel_extent(const struct texture_object *image, unsigned axis);
unsigned texel_channel_size(const struct texture_object *image);
uint8_t *texel_row(const struct texture_object *image, int64_t y, int64_t z);
