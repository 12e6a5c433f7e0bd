/* The state that the parser's files share. */
#pragma once

#include "base/vector.h"
#include "ptx/mnemonic.h"
#include "ptx/parse/scanner.h"

#define PARSE_MAX_BYTES ((size_t)1 << 30) /* Of a text, and of all initial values. */
#define PARSE_MAX_VARIABLE ((uint64_t)1 << 44)
enum { PARSE_MAX_REGISTERS = 1 << 24, PARSE_MAX_MNEMONIC = 250 };

/* What a name means in a scope. */
struct ptx_symbol {
    enum symbol_kind {
        SYMBOL_REGISTERS,
        SYMBOL_VARIABLE,
        SYMBOL_FUNCTION,
        SYMBOL_LABEL,
        SYMBOL_ENDED, /* Its scope has closed, and it hid nothing. */
    } kind;
    struct word name;
    unsigned depth; /* 0 at module scope, 1 for a function's parameters and body. */
    uint32_t scope;
    struct name_map *table;
    struct ptx_symbol *hidden;
    union {
        /* Most declared registers are never used, so each gets an index when it first is. */
        struct {
            enum ptx_type type;
            uint32_t count; /* N for "name<N>", else 0. */
            uint8_t width;
            uint32_t *indices; /* Plus one; 0 until used. */
        } registers;
        struct ptx_variable *variable;
        struct ptx_function *function;
        uint32_t label;
    };
};

/* A use of a label, which waits for the end of its scope. */
struct label_use {
    struct word name;
    uint32_t *index;
    uint32_t line;
};

/* The function being read. */
struct body {
    struct ptx_function *function;
    struct arena scratch;
    struct name_map names, register_ranges, label_names, locations;
    VECTOR(struct ptx_symbol *) symbols;
    VECTOR(struct label_use) label_uses;
    VECTOR(const struct ptx_variable *) variables;
    VECTOR(struct ptx_register) registers;
    VECTOR(struct ptx_label) labels;
    VECTOR(struct ptx_instruction) instructions;
    VECTOR(struct ptx_pragma) pragmas;
    VECTOR(struct ptx_operand) operands; /* A stack of the lists being read. */
    const struct ptx_location *location;
    unsigned depth;
    uint32_t scope, scope_count;
    size_t declared_registers;
};

struct file_use {
    struct ptx_location *location;
    uint32_t file;
};

struct ptx_parser {
    struct scanner scanner;
    struct ptx_module *module;
    struct arena *arena;
    struct arena scratch;
    struct name_map mnemonics;
    struct name_map exports; /* Symbols that all texts share. */
    VECTOR(struct ptx_function *) functions;
    VECTOR(struct ptx_variable *) variables;
    size_t initial_bytes;
    /* Of the text being read. Its .file directives may come after their uses. */
    struct name_map names;
    struct map files;
    VECTOR(struct file_use) file_uses;
    struct body body;
};

#define PARSE_KEEP(parser, vector)                             \
    arena_copy((parser)->arena, (const void *)(vector)->items, \
               (vector)->count * sizeof *(vector)->items)

static inline char *parse_keep_word(struct ptx_parser *parser, struct word word) {
    return arena_substring(parser->arena, word.start, word.length);
}

/* ---- scopes.c ---- */

struct scope_mark {
    size_t symbols, label_uses;
    uint32_t scope;
};

struct scope_mark scope_open(struct ptx_parser *parser);
void scope_close(struct ptx_parser *parser, struct scope_mark mark);
/* In the function's innermost scope. `table` is one of the body's. */
struct ptx_symbol *scope_declare(struct ptx_parser *parser, struct name_map *table,
                                 struct word name, enum symbol_kind kind);
void scope_declare_registers(struct ptx_parser *parser, struct word name, enum ptx_type type,
                             uint8_t width, uint32_t count);
/* The name that a symbol has once scopes are flattened. */
const char *scope_flat_name(struct ptx_parser *parser, const struct ptx_symbol *symbol,
                            struct word name);
/* Null if there is none. Sets `number` to a register's number in its range. */
struct ptx_symbol *scope_find(struct ptx_parser *parser, struct word name, uint32_t *number);
/* The index of a register, or of one element of a vector register. */
uint32_t scope_use_register(struct ptx_parser *parser, struct ptx_symbol *symbol, struct word name,
                            uint32_t number, unsigned element);
/* What earlier declarations made of a name at module scope, or else a new symbol with no value. */
struct ptx_symbol *scope_declare_global(struct ptx_parser *parser, struct word name,
                                        enum symbol_kind kind, enum ptx_linkage linkage);

/* ---- declarations.c ---- */

/* Whether the directive starts a declaration of variables or registers. */
bool parse_is_declaration(struct word directive);
/* Reads through the semicolon. */
void parse_declaration(struct ptx_parser *parser, struct word directive, enum ptx_linkage linkage);
struct ptx_variable *parse_parameter(struct ptx_parser *parser);

/* ---- operands.c ---- */

void parse_instruction(struct ptx_parser *parser, struct word first_word,
                       const struct ptx_operand *guard);
const struct ptx_operand *parse_guard(struct ptx_parser *parser);

/* ---- functions.c ---- */

void parse_function(struct ptx_parser *parser, bool is_kernel, enum ptx_linkage linkage);

/* ---- module.c ---- */

void parse_file_directive(struct ptx_parser *parser);

/* ---- link.c ---- */

/* Fills the module's tables once all texts are read. */
void parse_finish_module(struct ptx_parser *parser);
