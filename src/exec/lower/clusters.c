/* Lowers a cluster's barrier, and the instructions that ask whose shared memory an address is in.
 */
#include "exec/lower/lowering.h"

void lower_cluster_barrier(struct lowering *lowering) {
    if (lower_expect(lowering, 0, 0))
        lower_emit(lowering, OP_CLUSTER_BARRIER)->sync.operation =
            ptx_has(lowering->mnemonic, "arrive") ? BARRIER_ARRIVE : BARRIER_SYNC;
}

void lower_cluster_address(struct lowering *lowering) {
    enum ptx_opcode opcode = lowering->mnemonic->opcode;
    bool maps = opcode == PTX_OP_MAPA;
    if (!lower_expect(lowering, 2 + maps, 2 + maps))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    enum ptx_type type = opcode == PTX_OP_ISSPACEP ? PTX_U64 : lowering->mnemonic->types[0];
    uint32_t sources[] = {lower_source(lowering, &operands[1], type),
                          maps ? lower_source(lowering, &operands[2], PTX_U32) : ZERO_VALUE};
    uint32_t result = lower_result(lowering, operands, maps ? type : PTX_U32, false);
    lower_emit_list(lowering, OP_CLUSTER_ADDRESS, &result, 1, sources, 2)->sync.operation =
        maps                        ? CLUSTER_MAP
        : opcode == PTX_OP_ISSPACEP ? CLUSTER_IS_OWN
                                    : CLUSTER_RANK_OF;
}
