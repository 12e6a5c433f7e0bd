/* ldmatrix, stmatrix and movmatrix. Of an 8x8 matrix, a lane holds two neighbours in row lane / 4,
 * and lane 8 * i + r names the address of row r of matrix i. */
#include "exec/ops/warp/warp.h"

#include <emmintrin.h>
#include <string.h>

struct move_form {
    unsigned count;
    bool transposes;
};

struct tile {
    uint32_t pairs[8][4];
};

void ops_transpose_matrix(void *to, const void *from) {
    __m128i rows[8], mixed[8];
    for (unsigned i = 0; i < 8; i++)
        rows[i] = _mm_loadu_si128((const __m128i *)from + i);
        /* Interleaving the upper rows with the lower turns an element's six-bit index by one bit.
         */
#pragma GCC unroll 3
    for (unsigned round = 0; round < 3; round++) {
#pragma GCC unroll 4
        for (unsigned i = 0; i < 4; i++) {
            mixed[2 * i] = _mm_unpacklo_epi16(rows[i], rows[i + 4]);
            mixed[2 * i + 1] = _mm_unpackhi_epi16(rows[i], rows[i + 4]);
        }
        memcpy(rows, mixed, sizeof rows);
    }
    memcpy(to, rows, sizeof rows);
}

static void to_lanes(struct tile *tile, uint64_t *lanes, bool transposed) {
    if (transposed)
        ops_transpose_matrix(tile, tile);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        lanes[lane] = tile->pairs[lane / 4][lane % 4];
}

static void from_lanes(struct tile *tile, const uint64_t *lanes, bool transposed) {
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        tile->pairs[lane / 4][lane % 4] = lanes[lane];
    if (transposed)
        ops_transpose_matrix(tile, tile);
}

static void run_load(WARP_PARAMETERS) {
    const struct move_form *form = untyped_form;
    for (unsigned i = 0; i < form->count; i++) {
        struct tile tile = {0};
        for (unsigned row = 0, lane = 8 * i; row < 8; row++, lane++)
            if (active >> lane & 1)
                services->read(services, lane, sources[0][lane], tile.pairs[row],
                               sizeof tile.pairs[row]);
        to_lanes(&tile, results[i], form->transposes);
    }
}

static void run_store(WARP_PARAMETERS) {
    const struct move_form *form = untyped_form;
    for (unsigned i = 0; i < form->count; i++) {
        struct tile tile;
        from_lanes(&tile, sources[1 + i], form->transposes);
        for (unsigned row = 0, lane = 8 * i; row < 8; row++, lane++)
            if (active >> lane & 1)
                services->write(services, lane, sources[0][lane], tile.pairs[row],
                                sizeof tile.pairs[row]);
    }
}

static void run_move(WARP_PARAMETERS) {
    const struct move_form *form = untyped_form;
    struct tile tile;
    from_lanes(&tile, sources[0], false);
    to_lanes(&tile, results[0], form->transposes);
}

bool ops_decode_matrix_move(struct arena *arena, const struct ptx_instruction *instruction,
                            struct ops_warp_operation *operation) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    const struct ptx_operand *operands = instruction->operands;
    if (!ptx_has(mnemonic, "m8n8") || mnemonic->types[0] != PTX_B16)
        return false;
    struct move_form *form = ARENA_NEW(arena, struct move_form);
    form->count = ptx_has(mnemonic, "x4") ? 4 : ptx_has(mnemonic, "x2") ? 2 : 1;
    form->transposes = ptx_has(mnemonic, "trans");
    operation->form = form;
    operation->collective = true;
    operation->matrix_count = mnemonic->opcode == PTX_OP_MOVMATRIX ? 0 : form->count;
    operation->access_size = OPS_MATRIX_ROW_SIZE;
    operation->transposes = form->transposes;
    if (mnemonic->opcode == PTX_OP_STMATRIX) {
        operation->run = run_store;
        return ops_add_sources(operation, &operands[0], PTX_U64) == 1 &&
               ops_add_sources(operation, &operands[1], PTX_B32) == form->count;
    }
    bool loads = mnemonic->opcode == PTX_OP_LDMATRIX;
    operation->run = loads ? run_load : run_move;
    return ops_add_results(operation, &operands[0], PTX_B32) == form->count &&
           ops_add_sources(operation, &operands[1], loads ? PTX_U64 : PTX_B32) == 1;
}
