/* Writes a function of two pointers in the processor's own code. It has what integer arithmetic on
 * memory needs, and leaves all else to calls. Registers hold 64 bits. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

enum { ASM_KEPT_COUNT = 4 };

/* The arguments and the kept registers survive a call. */
enum asm_register {
    ASM_FIRST_ARGUMENT,
    ASM_SECOND_ARGUMENT,
    ASM_KEPT,
    ASM_X = ASM_KEPT + ASM_KEPT_COUNT,
    ASM_Y,
    ASM_Z,
};

enum asm_operation {
    ASM_MOVE,
    ASM_ZERO_EXTEND, /* These two take the low half. */
    ASM_SIGN_EXTEND,
    ASM_ADD,
    ASM_SUBTRACT,
    ASM_MULTIPLY,
    ASM_AND,
    ASM_OR,
    ASM_XOR,
};

enum asm_shift { ASM_SHIFT_LEFT, ASM_SHIFT_RIGHT, ASM_SHIFT_RIGHT_SIGNED };

/* A comparison is a set of these, but not none or all. */
enum { ASM_LESS = 1, ASM_EQUAL = 2, ASM_GREATER = 4 };

struct asm_jump {
    uint32_t end, label;
};

struct assembler {
    VECTOR(uint8_t) bytes;
    VECTOR(uint32_t) labels; /* Where each is. */
    VECTOR(struct asm_jump) jumps;
};

struct machine_code {
    const void *(*function)(void *first, void *second);
    size_t size;
};

/* Labels are numbered from 0. Each that is jumped to must be placed. */
void asm_begin(struct assembler *assembler, uint32_t label_count);
/* Frees the assembler. The function is null if the host allows no new code. */
struct machine_code asm_finish(struct assembler *assembler);
void machine_code_free(struct machine_code code);

void asm_set(struct assembler *assembler, enum asm_register to, uint64_t bits);
/* Of 1, 2, 4 or 8 bytes, with zeros above them. A base is not a kept register. */
void asm_load(struct assembler *assembler, enum asm_register to, enum asm_register base,
              int32_t offset, unsigned size);
/* Of 4 or 8 bytes. */
void asm_store(struct assembler *assembler, enum asm_register from, enum asm_register base,
               int32_t offset, unsigned size);
/* Combines `to` with `from`, in that order. */
void asm_compute(struct assembler *assembler, enum asm_operation operation, enum asm_register to,
                 enum asm_register from);
/* By less than 64. */
void asm_shift(struct assembler *assembler, enum asm_shift shift, enum asm_register to,
               unsigned amount);
/* Makes `to` 1 or 0. */
void asm_compare(struct assembler *assembler, unsigned comparison, bool is_signed,
                 enum asm_register to, enum asm_register from);
void asm_move_if_zero(struct assembler *assembler, enum asm_register test, enum asm_register to,
                      enum asm_register from);

uint32_t asm_new_label(struct assembler *assembler);
void asm_place(struct assembler *assembler, uint32_t label);
void asm_jump(struct assembler *assembler, uint32_t label);
void asm_jump_if(struct assembler *assembler, enum asm_register test, bool is_zero, uint32_t label);
/* Unsigned. */
void asm_jump_if_below(struct assembler *assembler, enum asm_register first,
                       enum asm_register second, uint32_t label);
/* Calls a bool function(first argument, `pointer`), and leaves its result in ASM_X. */
void asm_call(struct assembler *assembler, void (*function)(void), const void *pointer);
void asm_return(struct assembler *assembler, const void *result);
