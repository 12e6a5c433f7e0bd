/* tex and tld4. */
#include "exec/ops/lanes/formats.h"
#include "exec/ops/warp/loops.h"

/* Names a pairing of instruction and texture whose result on a card is not known here, or null. */
static const char *unsupported_use(const struct texture_form *form,
                                   const struct texture_object *image) {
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
    return geometry.cube && image->seamless && texture_filters(form, image)
               ? "seamless filtering of a cubemap"
               : NULL;
}

static void give_results(const struct texture_form *form, uint32_t (*channels)[WARP_LANES],
                         uint32_t lanes, uint64_t (*results)[WARP_LANES]) {
    bool in_pairs = form->result_type == PTX_F16X2;
    unsigned count = in_pairs ? 2 : CHANNELS;
    for (unsigned i = 0; i < CHANNELS && (in_pairs || form->result_type == PTX_F16); i++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            uint32_t half = f16_nearest(f32_value(channels[i][lane]));
            uint32_t *to = &channels[in_pairs ? i / 2 : i][lane];
            *to = in_pairs && i % 2 ? *to | half << 16 : half;
        }
    for (unsigned i = 0; i < count; i++)
        if (lanes == UINT32_MAX)
            for (unsigned lane = 0; lane < WARP_LANES; lane++)
                results[i][lane] = channels[i][lane];
        else
            FOR_EACH_LANE (lane, lanes) {
                results[i][lane] = channels[i][lane];
            }
    /* Every texel is resident. */
    for (unsigned lane = 0; lane < WARP_LANES && form->has_predicate; lane++)
        results[count][lane] = 1;
}

static uint32_t lanes_with_handle(const uint64_t *handles, uint64_t handle) {
    uint64_t differences = 0;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        differences |= handles[lane] ^ handle;
    uint32_t lanes = UINT32_MAX;
    for (unsigned lane = 0; lane < WARP_LANES && differences; lane++)
        lanes ^= (uint32_t)(handles[lane] != handle) << lane;
    return lanes;
}

static void run_texture(WARP_PARAMETERS) {
    const struct texture_form *form = untyped_form;
    while (active) {
        unsigned lane = __builtin_ctz(active);
        const struct texture_object *image =
            services->find_texture(services, lane, sources[0][lane]);
        if (!image)
            return;
        const char *unsupported = unsupported_use(form, image);
        if (unsupported) {
            services->unsupported(services, lane, unsupported);
            return;
        }
        _Alignas(64) uint32_t channels[CHANNELS][WARP_LANES];
        uint32_t lanes = active & lanes_with_handle(sources[0], sources[0][lane]);
        form->sample(form, image, sources, channels);
        give_results(form, channels, lanes, results);
        active &= ~lanes;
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
    form->sample = warp_loops_for(ops_best_isa())->sample_texture;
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
