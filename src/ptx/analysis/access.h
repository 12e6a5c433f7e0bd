/* The memory that an instruction touches. */
#pragma once

#include "ptx/fault.h"

struct ptx_access {
    uint8_t operand; /* Which one is the address. */
    enum ptx_space space;
    enum fault_access_kind kind;
    uint32_t size, alignment;
    /* If not 0, the operand that says how many of the bytes are really read; maybe none. */
    uint8_t size_operand;
    /* If not 0, the operand that says how many bytes it has; `size` is then 0. */
    uint8_t length_operand;
    /* If it is a tile, the operand of the tensor map that gives its size, plus one. */
    uint8_t map_operand_plus_one;
    bool may_be_remote; /* It names the shared memory of the whole cluster. */
    /* If not 0, the access lies further on by this operand times `stride_bytes`. */
    uint8_t stride_operand;
    uint32_t stride_bytes;
    uint8_t lanes; /* If not 0, only so many of a warp's first lanes give an address. */
};

enum { PTX_MAX_ACCESSES = 3, PTX_BULK_UNIT = 16, PTX_TENSOR_MAP_SIZE = 128 };

/* Returns how many accesses it filled in, or -1 if the instruction touches memory in a way that
 * they cannot describe. Textures, prefetches and parameters by name count as none. */
int ptx_accesses_of(const struct ptx_instruction *instruction,
                    struct ptx_access accesses[PTX_MAX_ACCESSES]);

/* The part of that for bulk and tensor copies, tensor maps, st.async and red.async. A tensor copy
 * counts as reading its map and touching the first bytes of its tile in shared memory. */
int ptx_async_accesses_of(const struct ptx_instruction *instruction,
                          struct ptx_access accesses[PTX_MAX_ACCESSES]);

/* The parameter that an ld.param or st.param names, else null. */
const struct ptx_variable *ptx_parameter_accessed(const struct ptx_instruction *instruction);
/* Whether a load or store takes part in synchronisation: volatile, relaxed, acquire or release. */
bool ptx_is_ordered_access(const struct ptx_mnemonic *mnemonic);
