/* suld, sust and sured. Their x counts bytes. */
#include "exec/ops/warp/texel.h"

#include <string.h>

struct surface_form {
    struct texel_geometry geometry;
    enum { OUTSIDE_TRAPS, OUTSIDE_CLAMPS, OUTSIDE_IS_ZERO } outside;
    enum ptx_opcode opcode;
    unsigned size, count; /* Of elements. */
    ops_scalar reduce;
    uint32_t reduce_mode;
};

/* Null if the access is out of range. */
static uint8_t *locate(const struct surface_form *form, const struct texture_object *image,
                       int64_t at[3]) {
    int64_t size = form->size * form->count;
    int64_t row_size = texel_extent(image, 0) * image->channels * texel_channel_size(image);
    int64_t last[] = {row_size / size * size - size, texel_extent(image, 1) - 1,
                      texel_extent(image, 2) - 1};
    for (unsigned axis = 0; axis < 3; axis++) {
        if (at[axis] >= 0 && at[axis] <= last[axis])
            continue;
        if (form->outside != OUTSIDE_CLAMPS || last[axis] < 0)
            return NULL;
        at[axis] = at[axis] < 0 ? 0 : last[axis];
    }
    return texel_row(image, at[1], at[2]) + at[0];
}

#define REDUCE(type, place, form, value)                                                           \
    for (type old = __atomic_load_n((type *)(place), __ATOMIC_RELAXED);                            \
         !__atomic_compare_exchange_n((type *)(place), &old,                                       \
                                      (form)->reduce(old, value, 0, 0, (form)->reduce_mode), true, \
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {                      \
    }

static void store(const struct surface_form *form, void *place, uint64_t value) {
    if (!form->reduce) {
        memcpy(place, &value, form->size);
    } else if (form->size == 4) {
        REDUCE(uint32_t, place, form, value)
    } else {
        REDUCE(uint64_t, place, form, value)
    }
}

static void run_surface(WARP_PARAMETERS) {
    const struct surface_form *form = untyped_form;
    unsigned first = 1 + form->geometry.layered, first_value = first + form->geometry.dimensions;
    FOR_EACH_LANE (lane, active) {
        const struct texture_object *image =
            services->find_texture(services, lane, sources[0][lane]);
        if (!image)
            return;
        int64_t at[3] = {0, 0, form->geometry.layered ? (uint16_t)sources[1][lane] : 0};
        for (unsigned axis = 0; axis < form->geometry.dimensions; axis++)
            at[axis] = (int32_t)sources[first + axis][lane];
        bool aligned = at[0] % (form->size * form->count) == 0;
        uint8_t *place = locate(form, image, at);
        if (!aligned || (!place && form->outside == OUTSIDE_TRAPS)) {
            services->trap(services, lane,
                           aligned ? "a surface access out of range"
                                   : "a surface access whose x, in bytes, is not a multiple of "
                                     "its size");
            return;
        }
        for (unsigned i = 0; i < form->count; i++) {
            if (form->opcode == PTX_OP_SULD) {
                results[i][lane] = 0;
                if (place)
                    memcpy(&results[i][lane], place + i * form->size, form->size);
            } else if (place) {
                store(form, place + i * form->size, sources[first_value + i][lane]);
            }
        }
    }
}

bool ops_decode_surface(struct arena *arena, const struct ptx_instruction *instruction,
                        struct ops_warp_operation *operation) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    const struct ptx_operand *operands = instruction->operands;
    enum ptx_type type = mnemonic->types[0];
    struct surface_form *form = ARENA_NEW(arena, struct surface_form);
    form->opcode = mnemonic->opcode;
    form->size = ptx_type_size(type);
    form->count = mnemonic->vector_size;
    form->outside = ptx_has(mnemonic, "clamp")  ? OUTSIDE_CLAMPS
                    : ptx_has(mnemonic, "zero") ? OUTSIDE_IS_ZERO
                                                : OUTSIDE_TRAPS;
    if (form->opcode == PTX_OP_SURED) {
        form->reduce = ops_decode_atomic(mnemonic, PTX_GLOBAL, &form->reduce_mode);
        if (!form->reduce || form->size < 4)
            return false;
    }
    operation->form = form;
    operation->run = run_surface;
    bool loads = form->opcode == PTX_OP_SULD;
    return ptx_has(mnemonic, "b") && form->size > 0 && form->size <= 8 &&
           texel_decode_place(mnemonic, &operands[loads], PTX_S32, &form->geometry, operation) &&
           !form->geometry.cube &&
           form->count == (loads ? ops_add_results(operation, &operands[0], type)
                                 : ops_add_sources(operation, &operands[1], type));
}
