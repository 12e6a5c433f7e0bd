/* The memory that Hopper's asynchronous instructions touch. */
#include "ptx/analysis/access.h"
#include "ptx/mnemonic.h"

#include <string.h>

enum {
    BARRIER_SIZE = 8,
    MAP_ALIGNMENT = 64,
    TILE_ALIGNMENT = 128,
};

/* Through an operand, in the mnemonic's first or second space. */
static struct ptx_access access_in(const struct ptx_mnemonic *mnemonic, unsigned which_space,
                                   uint8_t operand, enum fault_access_kind kind, uint32_t size,
                                   uint32_t alignment) {
    struct ptx_access access = {
        .operand = operand, .kind = kind, .size = size, .alignment = alignment};
    for (unsigned i = 0; i < mnemonic->word_count; i++) {
        const char *word = mnemonic->words[i];
        enum ptx_space space = ptx_space_named(word, strlen(word));
        if (space && !which_space--) {
            access.space = space;
            access.may_be_remote = string_equals(word, "shared::cluster");
        }
    }
    return access;
}

static bool take_length(const struct ptx_instruction *instruction, uint8_t operand,
                        struct ptx_access *access) {
    if (operand >= instruction->operand_count)
        return false;
    const struct ptx_operand *length = &instruction->operands[operand];
    if (length->kind == PTX_REGISTER)
        access->length_operand = operand;
    else if (length->kind == PTX_INTEGER && length->value > 0 && length->value <= INT32_MAX)
        access->size = (uint32_t)length->value;
    return access->length_operand || access->size;
}

/* The barrier that is told of the end lies where the destination does. Gives the new count. */
static int add_barrier(const struct ptx_instruction *instruction, uint8_t operand,
                       struct ptx_access *accesses, int count) {
    if (operand < instruction->operand_count && instruction->operands[operand].kind == PTX_ADDRESS)
        accesses[count++] =
            access_in(instruction->mnemonic, 0, operand, FAULT_ATOMIC, BARRIER_SIZE, BARRIER_SIZE);
    return count;
}

static int describe_tensor_copy(const struct ptx_instruction *instruction,
                                enum fault_access_kind kind, struct ptx_access *accesses) {
    uint8_t map = instruction->mnemonic->space == PTX_GLOBAL ? 0 : 1, tile = 1 - map;
    accesses[tile] = access_in(instruction->mnemonic, tile, tile, tile ? FAULT_READ : kind,
                               PTX_BULK_UNIT, TILE_ALIGNMENT);
    const char *spelling = instruction->mnemonic->spelling;
    if (!strstr(spelling, "im2col") && !strstr(spelling, "tile::"))
        accesses[tile].map_operand_plus_one = map + 1;
    accesses[map] = (struct ptx_access){
        .operand = map, .size = PTX_TENSOR_MAP_SIZE, .alignment = MAP_ALIGNMENT};
    return add_barrier(instruction, 2, accesses, 2);
}

static int describe_copy(const struct ptx_instruction *instruction, struct ptx_access *accesses) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    enum fault_access_kind kind = ptx_has(mnemonic, "reduce") ? FAULT_ATOMIC : FAULT_WRITE;
    if (ptx_has(mnemonic, "prefetch"))
        return 0;
    if (instruction->operand_count < 2 || ptx_has(mnemonic, "ignore_oob"))
        return -1;
    if (ptx_has(mnemonic, "tensor"))
        return describe_tensor_copy(instruction, kind, accesses);
    for (uint8_t side = 0; side < 2; side++) {
        accesses[side] =
            access_in(mnemonic, side, side, side ? FAULT_READ : kind, 0, PTX_BULK_UNIT);
        if (!take_length(instruction, 2, &accesses[side]))
            return -1;
    }
    return add_barrier(instruction, 3, accesses, 2);
}

static int describe_map_change(const struct ptx_instruction *instruction,
                               struct ptx_access *accesses) {
    uint8_t count = ptx_has(instruction->mnemonic, "replace") ? 1 : 2;
    for (uint8_t side = 0; side < count; side++)
        accesses[side] =
            access_in(instruction->mnemonic, side, side, side ? FAULT_READ : FAULT_WRITE,
                      PTX_TENSOR_MAP_SIZE, MAP_ALIGNMENT);
    return count;
}

static int describe_store(const struct ptx_instruction *instruction, struct ptx_access *accesses) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    if (ptx_has(mnemonic, "bulk")) {
        accesses[0] = access_in(mnemonic, 0, 0, FAULT_WRITE, 0, sizeof(uint64_t));
        return take_length(instruction, 1, accesses) ? 1 : -1;
    }
    uint32_t size = ptx_type_size(mnemonic->types[0]) * mnemonic->vector_size;
    accesses[0] = access_in(mnemonic, 0, 0,
                            mnemonic->opcode == PTX_OP_ST ? FAULT_WRITE : FAULT_ATOMIC, size, size);
    return size ? add_barrier(instruction, 2, accesses, 1) : -1;
}

int ptx_async_accesses_of(const struct ptx_instruction *instruction,
                          struct ptx_access accesses[PTX_MAX_ACCESSES]) {
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    int count = opcode == PTX_OP_CP          ? describe_copy(instruction, accesses)
                : opcode == PTX_OP_TENSORMAP ? describe_map_change(instruction, accesses)
                                             : describe_store(instruction, accesses);
    for (int i = 0; i < count; i++)
        if (accesses[i].operand >= instruction->operand_count ||
            instruction->operands[accesses[i].operand].kind != PTX_ADDRESS)
            return -1;
    return count;
}
