/* What one thread did, as plain facts. Each step links to those that gave it its operands, so a
 * backward slice is a walk. The executor makes these, and checks/ words them. */
#pragma once

#include "ptx/fault.h"

enum trace_operation {
    TRACE_LITERAL,
    TRACE_THREAD_INDEX, /* These four have their axis in `detail`. */
    TRACE_BLOCK_INDEX,
    TRACE_BLOCK_SIZE,
    TRACE_GRID_SIZE,
    TRACE_ARGUMENT, /* `detail` is its offset in the argument buffer. */
    TRACE_GIVEN,    /* A variable's address, or another special register. */

    /* Computed from the operands alone. */
    TRACE_ADD,
    TRACE_SUBTRACT,
    TRACE_MULTIPLY,
    TRACE_MULTIPLY_ADD, /* `detail` is a set of the two TRACE_NEGATES_ flags. */
    TRACE_DIVIDE,
    TRACE_REMAINDER,
    TRACE_SHIFT_LEFT,
    TRACE_SHIFT_RIGHT,
    TRACE_AND,
    TRACE_OR,
    TRACE_XOR,
    TRACE_NEGATE,
    TRACE_MINIMUM,
    TRACE_MAXIMUM,
    TRACE_COMPARE,  /* `detail` has the TRACE_IF_ outcomes for which it is true; 0 if unknown. */
    TRACE_CONVERT,  /* Between integers, only where the number changes. */
    TRACE_FUNCTION, /* Any other: see its instruction. */

    /* The first source is the address. The second is the value that is stored, or for a load the
     * one that this thread had stored there. */
    TRACE_LOAD,
    TRACE_STORE,
    TRACE_ATOMIC,   /* Its value is the old one. */
    TRACE_SHUFFLE,  /* `detail` is the lane that it came from. */
    TRACE_TOGETHER, /* Any other result that a warp or the system gives. */
    TRACE_BRANCH,
    TRACE_BARRIER,
    TRACE_INDEX, /* A call of FAULT_INDEX_FUNCTION. Its value and its source are the index. */
};

enum { TRACE_NEGATES_PRODUCT = 1, TRACE_NEGATES_ADDEND = 2 };
enum { TRACE_IF_LESS = 1, TRACE_IF_EQUAL = 2, TRACE_IF_GREATER = 4, TRACE_IF_ANY = 7 };
enum { TRACE_MOST_SOURCES = 3 };

struct trace_access {
    uint64_t address;
    uint32_t size;
    bool is_valid;
    bool is_lost; /* The memory could not be read again, so a load's value means nothing. */
    struct fault_object object;
    const struct fault_access *writer; /* Of what was loaded, if that was in this block. */
};

struct trace_step {
    uint8_t operation;          /* enum trace_operation */
    uint8_t type, operand_type; /* enum ptx_type */
    uint8_t source_count;
    bool is_pointer;
    bool is_unsigned; /* It, or a step that takes it, depends on having no sign. */
    uint32_t detail;
    uint32_t number;               /* Counts the thread's steps. */
    const struct fault_access *at; /* Null for a literal. */
    uint64_t value, operands[TRACE_MOST_SOURCES];
    const struct trace_step *sources[TRACE_MOST_SOURCES]; /* Null where unknown. */
    const struct trace_step *previous;
    const struct trace_access *access;
};

static inline bool trace_is_computed(const struct trace_step *step) {
    return step->operation >= TRACE_ADD && step->operation <= TRACE_FUNCTION;
}

static inline bool trace_is_literal(const struct trace_step *step) {
    return step && step->operation == TRACE_LITERAL;
}

/* The formats of real numbers that may lie side by side in a register. */
enum trace_format { TRACE_F16 = 1, TRACE_BF16 = 2, TRACE_F32 = 4, TRACE_F64 = 8 };

/* 0 for a type that is none of them. */
unsigned trace_format_of(enum ptx_type type);
/* Whether any number of those formats in the low `size` bytes is a NaN, or is infinite. */
bool trace_has_nan(uint64_t bits, unsigned formats, unsigned size);
bool trace_has_infinity(uint64_t bits, unsigned formats, unsigned size);
/* Of a pair, the half that is not finite, or else the first. */
double trace_real(uint64_t bits, enum ptx_type type);
/* Extends the sign, whatever the type says: compilers add and multiply unsigned numbers as signed.
 */
int64_t trace_integer(uint64_t bits, enum ptx_type type);
