#include "ptx/analysis/access.h"

#include "base/heap.h"

const struct ptx_variable *ptx_parameter_accessed(const struct ptx_instruction *instruction) {
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    if (instruction->mnemonic->space != PTX_PARAM || (opcode != PTX_OP_LD && opcode != PTX_OP_ST))
        return NULL;
    const struct ptx_operand *base = instruction->operands[opcode == PTX_OP_LD].elements;
    return base->kind == PTX_VARIABLE ? base->variable : NULL;
}

static int describe_async_copy(const struct ptx_instruction *instruction,
                               struct ptx_access accesses[PTX_MAX_ACCESSES]) {
    const struct ptx_operand *operands = instruction->operands;
    if (ptx_has(instruction->mnemonic, "mbarrier"))
        return 0;
    if (ptx_has(instruction->mnemonic, "bulk"))
        return ptx_async_accesses_of(instruction, accesses);
    if (instruction->operand_count < 3 || operands[0].kind != PTX_ADDRESS ||
        operands[1].kind != PTX_ADDRESS || operands[2].kind != PTX_INTEGER)
        return -1;
    uint32_t size = (uint32_t)operands[2].value;
    if (size != 4 && size != 8 && size != 16)
        return -1;
    uint32_t plain_count = 3 + ptx_has(instruction->mnemonic, "L2::cache_hint");
    accesses[0] = (struct ptx_access){
        .operand = 0, .space = PTX_SHARED, .kind = FAULT_WRITE, .size = size, .alignment = size};
    accesses[1] =
        (struct ptx_access){.operand = 1,
                            .space = PTX_GLOBAL,
                            .size = size,
                            .alignment = size,
                            .size_operand = instruction->operand_count > plain_count ? 3 : 0};
    return 2;
}

/* A tile is inside its object if its first and last lines are. */
static int describe_tile(const struct ptx_instruction *instruction, struct ptx_access access,
                         struct ptx_access accesses[PTX_MAX_ACCESSES]) {
    static const struct {
        const char *name;
        uint32_t m, n, k;
    } shapes[] = {{"m16n16k16", 16, 16, 16},
                  {"m32n8k16", 32, 8, 16},
                  {"m8n32k16", 8, 32, 16},
                  {"m16n16k8", 16, 16, 8},
                  {"m8n8k4", 8, 8, 4}};
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    size_t i = 0;
    while (i < COUNT_OF(shapes) && !ptx_has(mnemonic, shapes[i].name))
        i++;
    if (i == COUNT_OF(shapes) || !access.size)
        return -1;
    uint32_t rows = ptx_has(mnemonic, "b") ? shapes[i].k : shapes[i].m;
    uint32_t columns = ptx_has(mnemonic, "a") ? shapes[i].k : shapes[i].n;
    uint32_t lines = ptx_has(mnemonic, "row") ? rows : columns;
    access.kind = ptx_has(mnemonic, "store") ? FAULT_WRITE : FAULT_READ;
    access.alignment = access.size;
    access.size *= rows * columns / (instruction->operand_count == 3 ? lines : 1);
    accesses[0] = access;
    if (instruction->operand_count != 3)
        return 1;
    access.stride_operand = 2;
    access.stride_bytes = (lines - 1) * access.alignment;
    accesses[1] = access;
    return 2;
}

int ptx_accesses_of(const struct ptx_instruction *instruction,
                    struct ptx_access accesses[PTX_MAX_ACCESSES]) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    uint8_t operand = 0;
    while (operand < instruction->operand_count && operand < UINT8_MAX &&
           instruction->operands[operand].kind != PTX_ADDRESS)
        operand++;
    if (operand == instruction->operand_count || ptx_parameter_accessed(instruction))
        return 0;
    struct ptx_access access = {.operand = operand,
                                .space = mnemonic->space,
                                .may_be_remote = ptx_has(mnemonic, "shared::cluster"),
                                .size = ptx_type_size(mnemonic->types[0]) * mnemonic->vector_size};
    switch (mnemonic->opcode) {
    case PTX_OP_LD:
    case PTX_OP_LDU:
        break;
    case PTX_OP_ST:
    case PTX_OP_RED:
    case PTX_OP_ATOM:
        if (ptx_has(mnemonic, "async") || ptx_has(mnemonic, "bulk"))
            return ptx_async_accesses_of(instruction, accesses);
        access.kind = mnemonic->opcode == PTX_OP_ST ? FAULT_WRITE : FAULT_ATOMIC;
        break;
    case PTX_OP_LDMATRIX:
    case PTX_OP_STMATRIX:
        if (!ptx_has(mnemonic, "m8n8"))
            return -1;
        access.kind = mnemonic->opcode == PTX_OP_LDMATRIX ? FAULT_READ : FAULT_WRITE;
        access.size = 16;
        access.lanes = ptx_has(mnemonic, "x1") ? 8 : ptx_has(mnemonic, "x2") ? 16 : 0;
        break;
    case PTX_OP_MBARRIER:
        access.kind = FAULT_ATOMIC;
        break;
    case PTX_OP_CP:
        return describe_async_copy(instruction, accesses);
    case PTX_OP_TENSORMAP:
        return ptx_async_accesses_of(instruction, accesses);
    case PTX_OP_WMMA:
        return describe_tile(instruction, access, accesses);
    case PTX_OP_APPLYPRIORITY:
    case PTX_OP_CREATEPOLICY:
    case PTX_OP_DISCARD:
    case PTX_OP_FENCE:
    case PTX_OP_PREFETCH:
    case PTX_OP_PREFETCHU:
    case PTX_OP_SULD:
    case PTX_OP_SUQ:
    case PTX_OP_SURED:
    case PTX_OP_SUST:
    case PTX_OP_TEX:
    case PTX_OP_TLD4:
    case PTX_OP_TXQ:
        return 0;
    default:
        return -1;
    }
    access.alignment = access.size;
    accesses[0] = access;
    return access.size ? 1 : -1;
}

bool ptx_is_ordered_access(const struct ptx_mnemonic *mnemonic) {
    return ptx_has(mnemonic, "volatile") || ptx_has(mnemonic, "relaxed") ||
           ptx_has(mnemonic, "acquire") || ptx_has(mnemonic, "release");
}
