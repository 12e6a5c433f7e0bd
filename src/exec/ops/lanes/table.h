/* The tables that the decoder matches instructions against. */
#pragma once

#include "exec/ops/lanes/mode.h"

enum ops_function {
#define OPERATION(function, ...) OPS_##function,
#define ALIAS(...)
#include "exec/ops/lanes/operations.def"
    OPS_FUNCTION_COUNT
};

/* A row of operations.def. */
struct ops_operation {
    enum ops_function function;
    enum ptx_opcode opcode;
    const char *word;
    uint64_t types, source_types;
    uint32_t groups; /* Of the modifiers that it may have. */
    const char *results, *sources;
};

/* The group of the modifiers that are not PTX's, which ptx_contract writes. */
enum { OPS_INTERNAL_GROUP = 1 << 30 };

struct ops_modifier {
    const char *word;
    uint32_t group, mode;
};

/* A row of hot.def. */
struct ops_hot_form {
    enum ops_function function;
    uint32_t mode;
    ops_scalar scalar;
    ops_vector vector;
};

/* Each of these lists ends with a zeroed entry. */
extern const struct ops_operation ops_operations[];
extern const struct ops_modifier ops_modifiers[];
extern const struct ops_hot_form ops_hot_baseline[], ops_hot_avx2[], ops_hot_avx512[];

/* For any mode. */
extern const ops_scalar ops_functions[OPS_FUNCTION_COUNT];

/* The fastest functions for a form; `vector` is null unless it is hot. */
struct ops_hot_form ops_find_form(enum ops_function function, uint32_t mode, enum ops_isa isa);

/* As ops_decode, for vadd and its kin. */
unsigned ops_decode_video(const struct ptx_instruction *instruction, struct ops_step *step);
