#include "exec/ops/warp/fragment.h"

#include <stdlib.h>

static bool read_dimension(const char **cursor, char letter, unsigned lowest, unsigned highest,
                           unsigned *size) {
    if (**cursor != letter)
        return false;
    char *end;
    unsigned long value = strtoul(*cursor + 1, &end, 10);
    *cursor = end;
    *size = value;
    return value >= lowest && value <= highest && (value & (value - 1)) == 0;
}

bool matrix_shape_read(const struct ptx_mnemonic *mnemonic, struct matrix_shape *shape) {
    for (unsigned i = 0; i < mnemonic->word_count; i++) {
        const char *cursor = mnemonic->words[i];
        if (read_dimension(&cursor, 'm', 8, 32, &shape->m) &&
            read_dimension(&cursor, 'n', 8, 32, &shape->n) &&
            read_dimension(&cursor, 'k', 4, 256, &shape->k))
            return shape->m * shape->n <= 256;
    }
    return false;
}

/* A register holds a tile of 8 rows, with 4 lanes along each. The tiles of the factor that the card
 * takes as A come in vertical pairs. */
static unsigned factor_cell(const struct fragment *fragment, bool in_pairs, unsigned lane,
                            unsigned element) {
    unsigned tile = element / fragment->per_register, width = 4 * fragment->per_register;
    unsigned across = fragment->columns / width, height = in_pairs && fragment->rows > 8 ? 2 : 1;
    unsigned row = 8 * (tile % height + tile / height / across * height) + lane / 4;
    unsigned column = tile / height % across * width + lane % 4 * fragment->per_register +
                      element % fragment->per_register;
    return row * fragment->columns + column;
}

/* Two elements hold an 8x8 tile. Tiles go down, then across. */
static unsigned sum_cell(const struct fragment *fragment, bool swapped, unsigned lane,
                         unsigned element) {
    unsigned tile = element / 2, down = (swapped ? fragment->columns : fragment->rows) / 8;
    unsigned row = tile % down * 8 + lane / 4,
             column = tile / down * 8 + lane % 4 * 2 + element % 2;
    return swapped ? column * fragment->columns + row : row * fragment->columns + column;
}

bool fragment_make(struct arena *arena, struct matrix_shape shape, enum fragment_role role,
                   enum ptx_type type, struct fragment *fragment) {
    unsigned bits = type == PTX_B1                     ? 1
                    : type == PTX_U4 || type == PTX_S4 ? 4
                                                       : 8 * ptx_type_size(type);
    if (bits == 0 || bits > 64)
        return false;
    *fragment = (struct fragment){
        .type = type,
        .register_type = bits >= 32 && type != PTX_TF32 ? type : PTX_B32,
        .rows = role == FRAGMENT_B ? shape.n : shape.m,
        .columns = role == FRAGMENT_SUM ? shape.n : shape.k,
        .bits = bits,
        .per_register = bits < 32 ? 32 / bits : 1,
    };
    unsigned count = fragment->rows * fragment->columns;
    if (count > FRAGMENT_MAX_CELLS || fragment->columns < 4 * fragment->per_register)
        return false;
    fragment->registers = count / WARP_LANES / fragment->per_register;
    uint16_t *cells = ARENA_ARRAY(arena, uint16_t, count);
    bool swapped = matrix_shape_is_swapped(shape);
    for (unsigned i = 0; i < count; i++) {
        unsigned lane = i % WARP_LANES, element = i / WARP_LANES;
        cells[i] = role == FRAGMENT_SUM
                       ? sum_cell(fragment, swapped, lane, element)
                       : factor_cell(fragment, (role == FRAGMENT_A) != swapped, lane, element);
    }
    fragment->cells = cells;
    return true;
}

void fragment_gather(const struct fragment *fragment, const uint64_t (*registers)[WARP_LANES],
                     uint64_t *matrix) {
    const uint16_t *cell = fragment->cells;
    uint64_t mask = UINT64_MAX >> (64 - fragment->bits);
    for (unsigned i = 0; i < fragment->registers; i++)
        for (unsigned part = 0; part < fragment->per_register; part++)
            for (unsigned lane = 0; lane < WARP_LANES; lane++)
                matrix[*cell++] = registers[i][lane] >> part * fragment->bits & mask;
}

void fragment_scatter(const struct fragment *fragment, const uint64_t *matrix,
                      uint64_t (*registers)[WARP_LANES]) {
    const uint16_t *cell = fragment->cells;
    for (unsigned i = 0; i < fragment->registers; i++)
        for (unsigned part = 0; part < fragment->per_register; part++)
            for (unsigned lane = 0; lane < WARP_LANES; lane++)
                registers[i][lane] = (part ? registers[i][lane] : 0) | matrix[*cell++]
                                                                           << part * fragment->bits;
}
