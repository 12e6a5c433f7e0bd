/* A PTX module in memory. Everything in it lives in the module's arena, names are resolved, and
 * nested scopes are flattened. Nothing changes after parsing, so threads may share a module. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum ptx_type {
    PTX_NO_TYPE,
    PTX_PRED,
    PTX_B8,
    PTX_B16,
    PTX_B32,
    PTX_B64,
    PTX_B128,
    PTX_U8,
    PTX_U16,
    PTX_U32,
    PTX_U64,
    PTX_S8,
    PTX_S16,
    PTX_S32,
    PTX_S64,
    PTX_F16,
    PTX_F16X2,
    PTX_BF16,
    PTX_BF16X2,
    PTX_TF32,
    PTX_F32,
    PTX_F64,
    PTX_U16X2,
    PTX_S16X2,
    PTX_E4M3,
    PTX_E5M2,
    PTX_E4M3X2,
    PTX_E5M2X2,
    PTX_E2M1X2,
    PTX_E2M3X2,
    PTX_E3M2X2,
    PTX_UE8M0X2,
    PTX_F32X2,
    PTX_B1,
    PTX_U4,
    PTX_S4,
    PTX_OPAQUE, /* .texref, .samplerref and .surfref */
    PTX_TYPE_COUNT
};

/* In bytes; 0 for a predicate and for types narrower than a byte. */
unsigned ptx_type_size(enum ptx_type type);
bool ptx_type_is_signed(enum ptx_type type);
bool ptx_type_is_float(enum ptx_type type);
/* Without the dot. */
const char *ptx_type_name(enum ptx_type type);

enum ptx_space { PTX_GENERIC, PTX_GLOBAL, PTX_SHARED, PTX_LOCAL, PTX_CONST, PTX_PARAM };

/* PTX_OP_ADD and so on: an instruction's first word, in capitals. */
enum ptx_opcode {
    PTX_OP_UNKNOWN,
#define PTX_OPCODE(constant, ...) PTX_OP_##constant,
#include "ptx/opcodes.def"
#undef PTX_OPCODE
    PTX_OPCODE_COUNT
};

/* An instruction's dotted name, taken apart once and shared by all that spell it alike. */
struct ptx_mnemonic {
    const char *spelling; /* "ld.global.nc.v2.f32" */
    enum ptx_opcode opcode;
    enum ptx_space space;   /* The first one named; "shared::cta" is PTX_SHARED. */
    enum ptx_type types[4]; /* In the order written. */
    uint8_t type_count;
    uint8_t vector_size; /* 1 without .v2, .v4 or .v8 */
    uint8_t word_count;
    const char **words; /* Every word after the first, without dots. */
};

/* Whether a word after the first is `word`, such as "ftz". */
bool ptx_has(const struct ptx_mnemonic *mnemonic, const char *word);

enum ptx_operand_kind {
    PTX_SINK,     /* _ */
    PTX_REGISTER, /* `index` into the function's registers; may be `negated` */
    PTX_SPECIAL,  /* `name`, such as "%tid.x" or "%envreg1" */
    PTX_INTEGER,  /* `value`; WARP_SZ is 32 */
    PTX_FLOAT32,  /* `value` holds the bits of a 0f literal */
    PTX_FLOAT64,  /* `value` holds the bits of a 0d or decimal literal */
    PTX_VARIABLE, /* the address of `variable`, plus `value` */
    PTX_FUNCTION, /* `function` */
    PTX_LABEL,    /* `index` into the function's labels */
    PTX_ADDRESS,  /* [elements[0] + value]: a register, variable or integer. A texture's or
                     surface's further operands, inside the brackets, are the later elements. */
    PTX_VECTOR,   /* {elements}; also a whole register that was declared as a vector */
    PTX_LIST,     /* (elements), in a call */
    PTX_PAIR,     /* elements[0]|elements[1] */
};

/* `value` has a 1 and then the selector's digits, in hexadecimal: .b3210 is 0x13210. */
enum { PTX_SELECT_BYTES = 7, PTX_SELECT_HALVES };

struct ptx_operand {
    uint8_t kind; /* enum ptx_operand_kind */
    bool negated;
    uint8_t selector; /* Of a video instruction's register: 1 to 4 for .b0 to .b3, 5 and 6 for .h0,
                         .h1; PTX_SELECT_BYTES or PTX_SELECT_HALVES for several. */
    uint32_t count;   /* Of elements. */
    union {
        uint32_t index;
        const char *name;
        const struct ptx_variable *variable;
        const struct ptx_function *function;
        const struct ptx_operand *elements;
    };
    int64_t value;
};

/* A place in the source, from .loc. */
struct ptx_location {
    const char *file;
    uint32_t line, column;
    const struct ptx_location *inlined_at; /* The call that this code was inlined into, or null. */
};

/* A call always has the operands (results), callee, (arguments), with empty lists where the text
 * has none. An indirect call has a fourth, the label of its prototype or target list. */
struct ptx_instruction {
    const struct ptx_mnemonic *mnemonic;
    const struct ptx_operand *guard; /* The @p register, or null. */
    const struct ptx_operand *operands;
    uint32_t operand_count;
    uint32_t text_line;                  /* In the PTX text, from 1. */
    const struct ptx_location *location; /* Null where unknown. */
};

struct ptx_register {
    const char *name;
    enum ptx_type type;
};

struct ptx_label {
    const char *name;
    uint32_t instruction;    /* The index of the one that follows; may be `instruction_count`. */
    const uint32_t *targets; /* The labels of a .branchtargets list, for brx.idx. */
    uint32_t target_count;
    const char *declaration; /* The text of a .callprototype or .calltargets, else null. */
};

struct ptx_pragma {
    const char *text;     /* With its quotes. */
    uint32_t instruction; /* The index of the one that follows. */
};

enum ptx_linkage { PTX_INTERNAL, PTX_VISIBLE, PTX_WEAK, PTX_COMMON, PTX_EXTERN };

/* Part of an initial value that is an address: (address + addend) >> shift, in `size` bytes. */
struct ptx_relocation {
    uint64_t offset;
    uint8_t size, shift;
    bool generic;
    const struct ptx_variable *variable; /* One of the two is set. */
    const struct ptx_function *function;
    int64_t addend;
};

struct ptx_variable {
    const char *name;
    uint32_t id; /* Its index in the module's `variables`. */
    enum ptx_space space;
    enum ptx_linkage linkage;
    enum ptx_type type; /* Of an element. */
    bool is_array, managed;
    uint32_t alignment, text_line;
    uint64_t size;                    /* 0 for an unsized array, as dynamic shared memory is. */
    const struct ptx_function *owner; /* Null at module scope. */
    uint32_t offset;                  /* Of a kernel's parameter, in its argument buffer. */
    /* A device function's parameter or result that is declared .reg: the register, else null. */
    const struct ptx_operand *in_register;
    const uint8_t *initial; /* `size` bytes, or null for none. */
    const struct ptx_relocation *relocations;
    uint32_t relocation_count;
    /* Text kept only for printing, or null: a parameter's ".ptr .global .align 16", or a texture's,
     * sampler's or surface's type word and initial value. */
    const char *pointer_attributes, *opaque_type, *opaque_value;
};

struct ptx_function {
    const char *name;
    uint32_t id; /* Its index in the module's `functions`. */
    enum ptx_linkage linkage;
    bool is_kernel, is_defined;
    uint32_t text_line;
    const struct ptx_variable **parameters, **results;
    uint32_t parameter_count, result_count;
    uint32_t parameter_size; /* Of a kernel's argument buffer, to the end of its last parameter. */
    const struct ptx_variable **variables; /* Declared in the body: local, shared, calls' .param */
    uint32_t variable_count;
    const struct ptx_register *registers;
    uint32_t register_count;
    const struct ptx_label *labels;
    uint32_t label_count;
    const struct ptx_instruction *instructions;
    uint32_t instruction_count;
    /* From .maxntid, .reqntid, .reqnctapercluster and .maxnreg; 0 where not given. */
    uint32_t max_threads[3], required_threads[3], cluster[3], max_registers;
    uint32_t max_cluster_rank; /* Likewise. */
    bool needs_cluster;        /* .explicitcluster */
    const char *directives;    /* The text of those and any others between signature and body. */
    const struct ptx_pragma *pragmas;
    uint32_t pragma_count;
    const struct ptx_function *alias_of; /* References to an alias are made to this instead. */
};

struct ptx_module {
    struct arena arena;
    unsigned version;   /* 8.5 is 85 */
    unsigned target;    /* sm_90a is 90 */
    char target_suffix; /* 'a', 'f' or 0 */
    bool debug;
    unsigned address_size;
    const struct ptx_function **functions; /* Each once, however often it is declared. */
    uint32_t function_count;
    const struct ptx_variable **variables; /* Of every scope and space, parameters included. */
    uint32_t variable_count;
    bool independent_textures;
    const char *pragmas; /* The text of those at module scope, or null. */
    struct name_map function_names, variable_names;
};

struct ptx_error {
    enum { PTX_INVALID, PTX_UNRESOLVED, PTX_TOO_LARGE } kind;
    uint32_t line;
    char message[256];
};

/* Returns null and fills `error` for text that is not PTX. An unknown instruction is no error. */
struct ptx_module *ptx_parse(const char *text, size_t length, struct ptx_error *error);
/* Parses several texts as one module, resolving each one's externs against the others. An
 * internal name that collides gains a suffix. Fails with PTX_UNRESOLVED if ptx_find_unresolved()
 * finds a name, and with PTX_INVALID for limits, targets and operands that ptxas would refuse. */
struct ptx_module *ptx_link(const char *const *texts, const size_t *lengths, size_t count,
                            struct ptx_error *error);
/* Gives kernels' parameters the offsets that they have on a card of this compute capability (90 for
 * 9.0), which differ from the parser's where one is aligned to 32 bytes or more. Call it before the
 * module is shared. */
void ptx_lay_out_for(struct ptx_module *module, unsigned capability);
void ptx_module_free(struct ptx_module *module);

const struct ptx_function *ptx_find_function(const struct ptx_module *module, const char *name);
/* At module scope. */
const struct ptx_variable *ptx_find_variable(const struct ptx_module *module, const char *name);

/* The name of something that is used, but that neither the module nor the system defines, or null.
 */
const char *ptx_find_unresolved(const struct ptx_module *module);

/* Text that parses to the same module, and that ptxas accepts if it accepted the original. */
void ptx_print(struct text *out, const struct ptx_module *module);
void ptx_print_instruction(struct text *out, const struct ptx_function *function,
                           const struct ptx_instruction *instruction);
