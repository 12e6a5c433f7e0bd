#include "exec/ops/warp/texel.h"

#include "base/heap.h"

static const struct {
    const char *word;
    struct texel_geometry geometry;
} geometries[] = {
    {"1d", {1, false, false}},  {"2d", {2, false, false}}, {"3d", {3, false, false}},
    {"a1d", {1, true, false}},  {"a2d", {2, true, false}}, {"cube", {3, false, true}},
    {"acube", {3, true, true}},
};

/* A handle is in a register. A variable would be a texture reference, which CUDA 12 dropped. */
static bool add_handle(const struct ptx_operand *operand, struct ops_warp_operation *operation) {
    return operand->kind == PTX_ADDRESS && operand->elements[0].kind == PTX_REGISTER &&
           ops_add_sources(operation, &operand->elements[0], PTX_U64);
}

bool texel_decode_place(const struct ptx_mnemonic *mnemonic, const struct ptx_operand *operand,
                        enum ptx_type coordinate_type, struct texel_geometry *geometry,
                        struct ops_warp_operation *operation) {
    size_t found = 0;
    while (found < COUNT_OF(geometries) && !ptx_has(mnemonic, geometries[found].word))
        found++;
    if (found == COUNT_OF(geometries) || !add_handle(operand, operation) || operand->count != 2)
        return false;
    *geometry = geometries[found].geometry;
    unsigned needed = geometry->layered + geometry->dimensions;
    if (ops_add_sources(operation, &operand->elements[1], coordinate_type) < needed)
        return false;
    /* A vector of three is padded to four. */
    operation->source_count = 1 + needed;
    if (geometry->layered)
        operation->sources[1].type = PTX_U32;
    return true;
}

static uint32_t stated_extent(const struct texture_object *image, unsigned axis) {
    return axis == 0 ? image->width : axis == 1 ? image->height : image->depth;
}

int64_t texel_extent(const struct texture_object *image, unsigned axis) {
    uint32_t extent = stated_extent(image, axis);
    return extent ? extent : 1;
}

unsigned texel_channel_size(const struct texture_object *image) {
    static const uint8_t sizes[] = {
        [TEXEL_U8] = 1,  [TEXEL_S8] = 1,  [TEXEL_U16] = 2, [TEXEL_S16] = 2,
        [TEXEL_F16] = 2, [TEXEL_U32] = 4, [TEXEL_S32] = 4, [TEXEL_F32] = 4,
    };
    return sizes[image->format];
}

uint8_t *texel_row(const struct texture_object *image, int64_t y, int64_t z) {
    return (uint8_t *)image->data + z * image->slice_pitch + y * image->row_pitch;
}

struct query_form {
    unsigned axis;
    uint32_t if_absent;
};

static void run_query(WARP_PARAMETERS) {
    const struct query_form *form = untyped_form;
    FOR_EACH_LANE (lane, active) {
        const struct texture_object *image =
            services->find_texture(services, lane, sources[0][lane]);
        if (!image)
            return;
        uint32_t extent = stated_extent(image, form->axis);
        results[0][lane] = extent ? extent : form->if_absent;
    }
}

bool ops_decode_query(struct arena *arena, const struct ptx_instruction *instruction,
                      struct ops_warp_operation *operation) {
    static const char *const words[] = {"width", "height", "depth"};
    for (unsigned axis = 0; axis < COUNT_OF(words); axis++) {
        struct query_form form = {axis, axis == 1 && instruction->mnemonic->opcode == PTX_OP_TXQ};
        if (ptx_has(instruction->mnemonic, words[axis]))
            operation->form = arena_copy(arena, &form, sizeof form);
    }
    operation->run = run_query;
    return operation->form && instruction->operand_count == 2 &&
           ops_add_results(operation, &instruction->operands[0], PTX_U32) == 1 &&
           add_handle(&instruction->operands[1], operation);
}
