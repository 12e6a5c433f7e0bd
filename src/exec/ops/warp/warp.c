#include "exec/ops/warp/warp.h"

const struct ops_warp_family ops_warp_families[] = {
    {PTX_OP_MMA, ops_decode_mma,
     "dense m16n8 and m8n8 shapes of f16, bf16, tf32, f64, e4m3, e5m2, 8-bit, 4-bit and 1-bit "
     "integers; not `.sp`, nor m8n8k4 of f16"},
    {PTX_OP_WMMA, ops_decode_wmma, "load, store and mma, of every shape and type"},
    {PTX_OP_LDMATRIX, ops_decode_matrix_move, "m8n8 of b16, with `.trans`"},
    {PTX_OP_STMATRIX, ops_decode_matrix_move, "m8n8 of b16, with `.trans`"},
    {PTX_OP_MOVMATRIX, ops_decode_matrix_move, "m8n8 of b16"},
    {PTX_OP_TEX, ops_decode_texture,
     "texture objects: 1d, 2d, 3d, layered and cube, each on its own kind of texture; integer "
     "coordinates in 1d on linear memory only; no mipmaps, multisampling, depth comparison or "
     "seamless cubemaps"},
    {PTX_OP_TLD4, ops_decode_texture, "2d and layered 2d"},
    {PTX_OP_TXQ, ops_decode_query, "width, height, depth"},
    {PTX_OP_SULD, ops_decode_surface, "surface objects, `.b`: 1d, 2d, 3d and layered"},
    {PTX_OP_SUST, ops_decode_surface, "surface objects, `.b`: 1d, 2d, 3d and layered"},
    {PTX_OP_SURED, ops_decode_surface, "surface objects, `.b`: 1d, 2d and 3d"},
    {PTX_OP_SUQ, ops_decode_query, "width, height, depth"},
    {0},
};

static unsigned add_values(struct ops_value *values, unsigned *count,
                           const struct ptx_operand *operand, enum ptx_type type) {
    bool is_vector = operand->kind == PTX_VECTOR;
    unsigned added = is_vector ? operand->count : 1;
    if (added > OPS_MAX_WARP_VALUES - *count)
        return 0;
    for (unsigned i = 0; i < added; i++)
        values[(*count)++] = (struct ops_value){is_vector ? &operand->elements[i] : operand, type};
    return added;
}

unsigned ops_add_results(struct ops_warp_operation *operation, const struct ptx_operand *operand,
                         enum ptx_type type) {
    return add_values(operation->results, &operation->result_count, operand, type);
}

unsigned ops_add_sources(struct ops_warp_operation *operation, const struct ptx_operand *operand,
                         enum ptx_type type) {
    return add_values(operation->sources, &operation->source_count, operand, type);
}

bool ops_decode_warp(struct arena *arena, const struct ptx_instruction *instruction,
                     struct ops_warp_operation *operation) {
    for (const struct ops_warp_family *family = ops_warp_families; family->decode; family++) {
        if (family->opcode == instruction->mnemonic->opcode && instruction->operand_count >= 2) {
            *operation = (struct ops_warp_operation){0};
            return family->decode(arena, instruction, operation);
        }
    }
    return false;
}
