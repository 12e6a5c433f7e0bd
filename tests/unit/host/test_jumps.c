/* Functions that are replaced with jumps, with and without a debugger's breakpoints on them. */
#include "base/heap.h"
#include "host/processor.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { SPACING = 512, TRAP = 0xcc };

static const struct function {
    const char *start;
    size_t size;
    size_t prologue; /* Where a debugger would stop. */
} functions[] = {
    {"\x55\x48\x89\xe5\x41\x57", SPACING, 4},
    {"\x55\x48\x89\xe5\x41\x57\x41\x56\x48\x83\xec\x68", 60, 12},
    {"\x55\x48\x89\xe5\x5d\xe9", 10, 4},
    {"\xf3\x0f\x1e\xfa\x55\x48\x89\xe5", 34, 8},
    {"\x41\x57", 200, 0},
    {"\x53", 21, 0},
    {"\x48\x83\xec\x08", 21, 0},
    {"\xe9", 5, 0},
};

static uint8_t original[COUNT_OF(functions) * SPACING];

static long subtract(long a, long b) {
    return a - b;
}

static uint8_t *load(struct processor_patch *patches) {
    uint8_t *code = mmap(NULL, sizeof original, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(original, 0xf4, sizeof original); /* hlt */
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        memcpy(original + i * SPACING, functions[i].start, strlen(functions[i].start));
        patches[i] = (struct processor_patch){code + i * SPACING, original + i * SPACING,
                                              functions[i].size, (void (*)(void))subtract};
    }
    return memcpy(code, original, sizeof original);
}

/* UBSan would look for a signature before the function. */
__attribute__((no_sanitize("undefined"))) static long call(const struct processor_patch *patch) {
    return ((long (*)(long, long))patch->code)(50, 8);
}

static void each_reaches_its_target_and_keeps_to_its_own_bytes(void **state) {
    (void)state;
    struct processor_patch patches[COUNT_OF(functions)];
    load(patches);
    assert_true(processor_write_jumps(patches, COUNT_OF(patches)));
    for (const struct processor_patch *patch = patches; patch < patches + COUNT_OF(patches);
         patch++) {
        assert_int_equal(call(patch), 42);
        assert_memory_equal(patch->code + patch->size, patch->original + patch->size,
                            SPACING - patch->size);
    }
}

static void breakpoints_stay_and_can_be_taken_out(void **state) {
    (void)state;
    struct processor_patch patches[COUNT_OF(functions)];
    load(patches);
    for (size_t i = 0; i < COUNT_OF(patches); i++)
        patches[i].code[0] = patches[i].code[functions[i].prologue] = TRAP;
    assert_true(processor_write_jumps(patches, COUNT_OF(patches)));
    for (size_t i = 0; i < COUNT_OF(patches); i++) {
        size_t prologue = functions[i].prologue;
        assert_int_equal(patches[i].code[0], TRAP);
        assert_int_equal(patches[i].code[prologue], TRAP);
        patches[i].code[0] = patches[i].original[0];
        patches[i].code[prologue] = patches[i].original[prologue];
        assert_int_equal(call(&patches[i]), 42);
    }
}

static void nothing_changes_without_room(void **state) {
    (void)state;
    struct processor_patch patches[COUNT_OF(functions)];
    const uint8_t *code = load(patches);
    assert_false(processor_write_jumps(patches + 1, 3));
    assert_memory_equal(code, original, sizeof original);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_reaches_its_target_and_keeps_to_its_own_bytes),
        cmocka_unit_test(breakpoints_stay_and_can_be_taken_out),
        cmocka_unit_test(nothing_changes_without_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
