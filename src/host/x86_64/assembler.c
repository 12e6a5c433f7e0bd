#include "host/assembler.h"

#include <string.h>
#include <sys/mman.h>

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R12 = 12, R13, R14, R15 };
enum { NARROW = 0x40, WIDE = 0x48 };
enum { WITH_OFFSET = 2, BETWEEN_REGISTERS = 3 };

/* R12 as a base would need an index byte. */
static const uint8_t numbers[] = {RBX, RBP, R12, R13, R14, R15, RAX, RCX, RDX};

static void add(struct assembler *assembler, uint64_t bytes, unsigned count) {
    for (; count--; bytes >>= 8)
        VECTOR_PUSH(&assembler->bytes, (uint8_t)bytes);
}

/* An opcode above 0xff has two bytes, the high one first. */
static void encode(struct assembler *assembler, unsigned prefix, unsigned opcode, unsigned mode,
                   unsigned first, unsigned second) {
    add(assembler, prefix | first / 8 << 2 | second / 8, 1);
    add(assembler, opcode >> 8, opcode > 0xff);
    add(assembler, opcode, 1);
    add(assembler, mode << 6 | first % 8 << 3 | second % 8, 1);
}

static void move(struct assembler *assembler, unsigned to, unsigned from) {
    encode(assembler, WIDE, 0x8b, BETWEEN_REGISTERS, to, from);
}

static void set(struct assembler *assembler, unsigned to, uint64_t bits) {
    bool is_wide = bits > UINT32_MAX;
    add(assembler, (is_wide ? WIDE : NARROW) | to / 8 | (0xb8 + to % 8) << 8, 2);
    add(assembler, bits, is_wide ? 8 : 4);
}

static void test_zero(struct assembler *assembler, enum asm_register test) {
    encode(assembler, WIDE, 0x85, BETWEEN_REGISTERS, numbers[test], numbers[test]);
}

/* With the return address, seven pushes leave the stack aligned for calls. */
void asm_begin(struct assembler *assembler, uint32_t label_count) {
    *assembler = (struct assembler){0};
    for (uint32_t i = 0; i < label_count; i++)
        asm_new_label(assembler);
    add(assembler, 0xfa1e0ff3, 4); /* endbr64 */
    for (unsigned i = 0; i <= ASM_X; i++)
        add(assembler, NARROW | numbers[i] / 8 | (0x50 + numbers[i] % 8) << 8, 2);
    move(assembler, numbers[ASM_FIRST_ARGUMENT], RDI);
    move(assembler, numbers[ASM_SECOND_ARGUMENT], RSI);
}

void asm_return(struct assembler *assembler, const void *result) {
    for (unsigned i = ASM_X + 1; i-- > 0;)
        add(assembler, NARROW | numbers[i] / 8 | (0x58 + numbers[i] % 8) << 8, 2);
    set(assembler, RAX, (uintptr_t)result);
    add(assembler, 0xc3, 1);
}

struct machine_code asm_finish(struct assembler *assembler) {
    uint8_t *bytes = assembler->bytes.items;
    size_t size = assembler->bytes.count;
    for (size_t i = 0; i < assembler->jumps.count; i++) {
        struct asm_jump jump = assembler->jumps.items[i];
        uint32_t distance = assembler->labels.items[jump.label] - jump.end;
        memcpy(bytes + jump.end - sizeof distance, &distance, sizeof distance);
    }
    struct machine_code code = {0};
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED) {
        memcpy(pages, bytes, size);
        if (mprotect(pages, size, PROT_READ | PROT_EXEC) == 0)
            code = (struct machine_code){(const void *(*)(void *, void *))pages, size};
        else
            munmap(pages, size);
    }
    VECTOR_FREE(&assembler->bytes);
    VECTOR_FREE(&assembler->labels);
    VECTOR_FREE(&assembler->jumps);
    return code;
}

void machine_code_free(struct machine_code code) {
    if (code.function)
        munmap((void *)code.function, code.size);
}

void asm_set(struct assembler *assembler, enum asm_register to, uint64_t bits) {
    set(assembler, numbers[to], bits);
}

void asm_load(struct assembler *assembler, enum asm_register to, enum asm_register base,
              int32_t offset, unsigned size) {
    unsigned opcode = size == 1 ? 0x0fb6 : size == 2 ? 0x0fb7 : 0x8b;
    encode(assembler, size == 8 ? WIDE : NARROW, opcode, WITH_OFFSET, numbers[to], numbers[base]);
    add(assembler, (uint32_t)offset, 4);
}

void asm_store(struct assembler *assembler, enum asm_register from, enum asm_register base,
               int32_t offset, unsigned size) {
    encode(assembler, size == 8 ? WIDE : NARROW, 0x89, WITH_OFFSET, numbers[from], numbers[base]);
    add(assembler, (uint32_t)offset, 4);
}

void asm_compute(struct assembler *assembler, enum asm_operation operation, enum asm_register to,
                 enum asm_register from) {
    static const uint16_t opcodes[] = {
        [ASM_MOVE] = 0x8b, [ASM_ZERO_EXTEND] = 0x8b, [ASM_SIGN_EXTEND] = 0x63,
        [ASM_ADD] = 0x03,  [ASM_SUBTRACT] = 0x2b,    [ASM_MULTIPLY] = 0x0faf,
        [ASM_AND] = 0x23,  [ASM_OR] = 0x0b,          [ASM_XOR] = 0x33,
    };
    encode(assembler, operation == ASM_ZERO_EXTEND ? NARROW : WIDE, opcodes[operation],
           BETWEEN_REGISTERS, numbers[to], numbers[from]);
}

void asm_shift(struct assembler *assembler, enum asm_shift shift, enum asm_register to,
               unsigned amount) {
    static const uint8_t kinds[] = {
        [ASM_SHIFT_LEFT] = 4, [ASM_SHIFT_RIGHT] = 5, [ASM_SHIFT_RIGHT_SIGNED] = 7};
    encode(assembler, WIDE, 0xc1, BETWEEN_REGISTERS, kinds[shift], numbers[to]);
    add(assembler, amount, 1);
}

void asm_compare(struct assembler *assembler, unsigned comparison, bool is_signed,
                 enum asm_register to, enum asm_register from) {
    /* The condition codes of <, ==, <=, >, != and >=, unsigned and then signed. */
    static const uint8_t conditions[2][7] = {{0, 0x2, 0x4, 0x6, 0x7, 0x5, 0x3},
                                             {0, 0xc, 0x4, 0xe, 0xf, 0x5, 0xd}};
    encode(assembler, WIDE, 0x3b, BETWEEN_REGISTERS, numbers[to], numbers[from]);
    encode(assembler, NARROW, 0x0f90 + conditions[is_signed][comparison], BETWEEN_REGISTERS, 0,
           numbers[to]);
    encode(assembler, NARROW, 0x0fb6, BETWEEN_REGISTERS, numbers[to], numbers[to]);
}

void asm_move_if_zero(struct assembler *assembler, enum asm_register test, enum asm_register to,
                      enum asm_register from) {
    test_zero(assembler, test);
    encode(assembler, WIDE, 0x0f44, BETWEEN_REGISTERS, numbers[to], numbers[from]);
}

uint32_t asm_new_label(struct assembler *assembler) {
    VECTOR_PUSH(&assembler->labels, 0);
    return assembler->labels.count - 1;
}

void asm_place(struct assembler *assembler, uint32_t label) {
    assembler->labels.items[label] = assembler->bytes.count;
}

static void add_distance(struct assembler *assembler, uint32_t label) {
    add(assembler, 0, 4);
    VECTOR_PUSH(&assembler->jumps, (struct asm_jump){assembler->bytes.count, label});
}

void asm_jump(struct assembler *assembler, uint32_t label) {
    add(assembler, 0xe9, 1);
    add_distance(assembler, label);
}

void asm_jump_if(struct assembler *assembler, enum asm_register test, bool is_zero,
                 uint32_t label) {
    test_zero(assembler, test);
    add(assembler, is_zero ? 0x840f : 0x850f, 2);
    add_distance(assembler, label);
}

void asm_jump_if_below(struct assembler *assembler, enum asm_register first,
                       enum asm_register second, uint32_t label) {
    encode(assembler, WIDE, 0x3b, BETWEEN_REGISTERS, numbers[first], numbers[second]);
    add(assembler, 0x820f, 2);
    add_distance(assembler, label);
}

void asm_call(struct assembler *assembler, void (*function)(void), const void *pointer) {
    move(assembler, RDI, numbers[ASM_FIRST_ARGUMENT]);
    set(assembler, RSI, (uintptr_t)pointer);
    set(assembler, RAX, (uintptr_t)function);
    encode(assembler, NARROW, 0xff, BETWEEN_REGISTERS, 2, RAX);
    encode(assembler, NARROW, 0x0fb6, BETWEEN_REGISTERS, RAX, RAX);
}
