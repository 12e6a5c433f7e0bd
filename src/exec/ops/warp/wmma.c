/* wmma.load, wmma.store and wmma.mma. */
#include "exec/ops/warp/product.h"

struct transfer_form {
    struct ops_fragment_load layout; /* A store's is the same. */
    unsigned piece_size;
    unsigned registers; /* With the copies. */
    bool has_stride;
};

/* The sources are the address, a store's registers, and the stride if there is one. */
static void transfer(const struct transfer_form *form, uint32_t active,
                     const uint64_t (*sources)[WARP_LANES], uint64_t (*results)[WARP_LANES],
                     struct ops_services *services) {
    const struct ops_fragment_load *layout = &form->layout;
    FOR_EACH_LANE (lane, active) {
        uint64_t stride = form->has_stride
                              ? (uint32_t)sources[results ? 1 : 1 + form->registers][lane]
                              : layout->stride;
        for (unsigned i = 0; i < layout->piece_count; i++) {
            const struct ops_piece *piece = &layout->pieces[i];
            uint64_t index = piece->lines[lane] * stride + piece->places[lane];
            uint64_t address = sources[0][lane] + index * layout->element_bits / 8;
            uint64_t value = results ? 0 : sources[1 + piece->result][lane] >> piece->shift;
            if (results) {
                services->read(services, lane, address, &value, form->piece_size);
                uint64_t *result = &results[piece->result][lane];
                *result = (piece->shift ? *result : 0) | value << piece->shift;
            } else {
                services->write(services, lane, address, &value, form->piece_size);
            }
        }
        for (unsigned i = layout->distinct_results; results && i < form->registers; i++)
            results[i][lane] = results[i - layout->distinct_results][lane];
    }
}

static void run_load(WARP_PARAMETERS) {
    transfer(untyped_form, active, sources, results, services);
}

static void run_store(WARP_PARAMETERS) {
    transfer(untyped_form, active, sources, NULL, services);
}

/* `by_rows` says whether the fragment's rows are contiguous in memory. */
static void lay_out(struct arena *arena, const struct fragment *fragment, bool by_rows,
                    struct transfer_form *form) {
    /* A register's elements move together where they are neighbours in memory. */
    bool together = by_rows && fragment->cells[WARP_LANES] == fragment->cells[0] + 1;
    unsigned step = together ? fragment->per_register : 1;
    unsigned count = fragment->registers * fragment->per_register / step;
    struct ops_piece *pieces = ARENA_ARRAY(arena, struct ops_piece, count);
    for (unsigned i = 0; i < count; i++) {
        pieces[i].result = i * step / fragment->per_register;
        pieces[i].shift = i * step % fragment->per_register * fragment->bits;
        for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            unsigned cell = fragment->cells[i * step * WARP_LANES + lane];
            unsigned row = cell / fragment->columns, column = cell % fragment->columns;
            pieces[i].lines[lane] = by_rows ? row : column;
            pieces[i].places[lane] = by_rows ? column : row;
        }
    }
    form->piece_size = step * fragment->bits / 8;
    form->layout = (struct ops_fragment_load){pieces, count, fragment->bits, fragment->registers,
                                              by_rows ? fragment->columns : fragment->rows};
}

static bool decode_transfer(struct arena *arena, const struct ptx_instruction *instruction,
                            struct ops_warp_operation *operation) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    const struct ptx_operand *operands = instruction->operands;
    enum fragment_role role = ptx_has(mnemonic, "a")   ? FRAGMENT_A
                              : ptx_has(mnemonic, "b") ? FRAGMENT_B
                                                       : FRAGMENT_SUM;
    struct transfer_form *form = ARENA_NEW(arena, struct transfer_form);
    struct matrix_shape shape;
    struct fragment fragment;
    if (!matrix_shape_read(mnemonic, &shape) ||
        !fragment_make(arena, shape, role, mnemonic->types[0], &fragment))
        return false;
    bool by_rows = ptx_has(mnemonic, "row") != (role == FRAGMENT_B);
    lay_out(arena, &fragment, by_rows, form);
    form->has_stride = instruction->operand_count > 2;
    bool loads = ptx_has(mnemonic, "load");
    enum ptx_type type = fragment.register_type;
    operation->form = form;
    operation->run = loads ? run_load : run_store;
    operation->collective = true;
    operation->fragment_load = loads ? &form->layout : NULL;
    operation->access_size = loads ? form->piece_size : 0;
    if (ops_add_sources(operation, &operands[loads], PTX_U64) != 1)
        return false;
    form->registers = loads ? ops_add_results(operation, &operands[0], type)
                            : ops_add_sources(operation, &operands[1], type);
    return form->registers >= fragment.registers && (by_rows || fragment.bits >= 8) &&
           (!form->has_stride || ops_add_sources(operation, &operands[2], PTX_U32) == 1);
}

bool ops_decode_wmma(struct arena *arena, const struct ptx_instruction *instruction,
                     struct ops_warp_operation *operation) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    if (!ptx_has(mnemonic, "mma"))
        return decode_transfer(arena, instruction, operation);
    /* With f16 factors, only the types of d and c are written. */
    const enum ptx_type implied[] = {mnemonic->types[0], PTX_F16, PTX_F16, mnemonic->types[1]};
    return product_decode(arena, instruction, mnemonic->type_count == 2 ? implied : mnemonic->types,
                          operation);
}
