/* Replacing functions with jumps, in a way that survives a debugger's breakpoints.
 *
 * A debugger may have set one before we write, and then later puts the old byte back. It sets one
 * on a function's first byte, or at the end of its prologue. So the new code starts with the same
 * byte as the old, and at once hops over the prologue to the real jump. */
#include "host/processor.h"

#include "base/heap.h"
#include "base/numbers.h"

#include <string.h>

enum {
    HOP = 0xeb,
    HOP_SIZE = 2,
    NEAR_JUMP = 0xe9,
    NEAR_JUMP_SIZE = 5,
    FAR_JUMP_SIZE = 12,
    SHORTEST_PROLOGUE = 4,
    LONGEST_PROLOGUE = 40,
    MOST_REWRITTEN = 128, /* A hop reaches no further. */
};

/* Code that does nothing that matters at a function's entry, by its first byte. */
static const struct opening {
    uint8_t bytes[4], size;
} openings[] = {
    {{0x55, 0x5d}, 2},             /* push %rbp; pop %rbp */
    {{0x53, 0x5b}, 2},             /* push %rbx; pop %rbx */
    {{0x41, 0x89, 0xdb}, 3},       /* mov %ebx, %r11d */
    {{0x48, 0x89, 0xc0}, 3},       /* mov %rax, %rax */
    {{0xf3, 0x0f, 0x1e, 0xfa}, 4}, /* endbr64 */
};

struct jump_plan {
    const struct opening *opening; /* Null if the jump is the first instruction. */
    size_t offset;
    bool is_far;
};

static struct jump_plan plan_for(const struct processor_patch *patch) {
    size_t end = min_u64(patch->size, MOST_REWRITTEN);
    for (const struct opening *row = openings; row < openings + COUNT_OF(openings); row++) {
        size_t earliest = max_u64(row->size + HOP_SIZE, SHORTEST_PROLOGUE + 1);
        if (row->bytes[0] != patch->original[0] || earliest + NEAR_JUMP_SIZE > end)
            continue;
        bool is_far = end >= LONGEST_PROLOGUE + FAR_JUMP_SIZE;
        return (struct jump_plan){row, end - (is_far ? FAR_JUMP_SIZE : NEAR_JUMP_SIZE), is_far};
    }
    return (struct jump_plan){0};
}

/* movabs $target, %rax; jmp *%rax. Only a variadic function takes anything in %rax. */
static void write_far_jump(uint8_t *code, void (*target)(void)) {
    uint8_t jump[FAR_JUMP_SIZE] = {0x48, 0xb8, [10] = 0xff, 0xe0};
    memcpy(jump + 2, &target, sizeof target);
    memcpy(code, jump, sizeof jump);
}

static void write_near_jump(const struct processor_patch *patch, size_t offset,
                            const uint8_t *target) {
    uint8_t *code = patch->code + offset;
    int32_t distance = (int32_t)(target - (code + NEAR_JUMP_SIZE));
    if (patch->original[offset] != NEAR_JUMP) /* Or a breakpoint there would be lost. */
        code[0] = NEAR_JUMP;
    memcpy(code + 1, &distance, sizeof distance);
}

static void write_opening(uint8_t *code, struct jump_plan plan) {
    size_t size = plan.opening->size;
    memcpy(code + 1, plan.opening->bytes + 1, size - 1);
    code[size] = HOP;
    code[size + 1] = plan.offset - (size + HOP_SIZE);
}

/* A short function goes by way of a far jump that is kept in the dead body of the longest. */
bool processor_write_jumps(const struct processor_patch *patches, size_t count) {
    const struct processor_patch *longest = patches, *end = patches + count;
    size_t needed = MOST_REWRITTEN;
    for (const struct processor_patch *patch = patches; patch < end; patch++) {
        longest = patch->size > longest->size ? patch : longest;
        needed += plan_for(patch).is_far ? 0 : FAR_JUMP_SIZE;
    }
    if (longest->size < needed)
        return false;
    uint8_t *spare = longest->code + MOST_REWRITTEN;
    for (const struct processor_patch *patch = patches; patch < end; patch++) {
        struct jump_plan plan = plan_for(patch);
        if (plan.opening)
            write_opening(patch->code, plan);
        if (plan.is_far) {
            write_far_jump(patch->code + plan.offset, patch->target);
        } else if (patch->size >= NEAR_JUMP_SIZE) {
            write_far_jump(spare, patch->target);
            write_near_jump(patch, plan.offset, spare);
            spare += FAR_JUMP_SIZE;
        }
    }
    return true;
}
