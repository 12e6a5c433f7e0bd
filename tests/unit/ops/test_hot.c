/* Each hot function, on each instruction set, agrees with the general one. What the general ones
 * should give is in tests/differential. */
#include "exec/ops/lanes/table.h"

#include "base/heap.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

enum { LANES = 4096 };

union lanes {
    _Alignas(64) uint32_t narrow[LANES];
    uint64_t wide[LANES];
};

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state ^ *state >> 29;
}

static uint64_t make_operand(enum ptx_type type, uint64_t *state) {
    static const uint64_t tops[] = {0,      0x0010, 0x0080, 0x3f80, 0x3ff0, 0x41e0, 0x43e0,
                                    0x4f00, 0x5f00, 0x7f80, 0x7fc0, 0x7ff0, 0x7ff8};
    uint64_t choice = next_random(state), value = next_random(state);
    if (type == PTX_PRED)
        return choice & 1;
    if (choice % 4 == 0)
        return value % 70;
    if (choice % 4 == 1)
        return type_bits(type) == 64 ? value : (uint32_t)value;
    /* Beside a limit, an infinity or a NaN of either width and sign. */
    uint64_t top = tops[value % COUNT_OF(tops)] | (choice & 0x8000), step = (choice >> 32) % 3 - 1;
    return type_bits(type) == 64 ? (top << 48) + step : (uint32_t)((top << 16) + step);
}

/* Between 1/2 and 2 in size. */
static uint64_t make_tame(uint64_t bits, enum ptx_type type) {
    return type == PTX_F64 ? (bits & 0x801fffffffffffff) | 0x3fe0000000000000
                           : (bits & 0x80ffffff) | 0x3f000000;
}

static const struct ops_operation *operation_of(enum ops_function function) {
    const struct ops_operation *operation = ops_operations;
    while (operation->function != function)
        operation++;
    return operation;
}

static void check_form(const struct ops_hot_form *form, const bool *repeats) {
    static union lanes sources[OPS_MAX_SOURCES], result;
    static uint64_t operands[LANES][OPS_MAX_SOURCES];
    const struct ops_operation *operation = operation_of(form->function);
    uint64_t state = form->mode;
    ptrdiff_t steps[OPS_MAX_SOURCES] = {0};
    memset(operands, 0, sizeof operands);
    for (unsigned i = 0; operation->sources[i]; i++) {
        enum ptx_type type = type_of_letter(operation->sources[i], form->mode);
        steps[i] = repeats[i] ? 0 : OPS_LANE_UNIT * (type_bits(type) == 64 ? 8 : 4);
        for (unsigned lane = 0; lane < LANES; lane++) {
            /* Later units have fewer odd values, so that some have none. */
            bool is_tame = next_random(&state) % LANES < 2 * lane && type_in(type, TYPES_FLOAT);
            operands[lane][i] = make_operand(type, &state);
            if (is_tame)
                operands[lane][i] = make_tame(operands[lane][i], type);
            if (type_bits(type) == 64)
                sources[i].wide[lane] = operands[lane][i];
            else
                sources[i].narrow[lane] = operands[lane][i];
            if (repeats[i])
                operands[lane][i] = operands[lane % OPS_LANE_UNIT][i];
        }
    }
    const void *arrays[] = {&sources[0], &sources[1], &sources[2], &sources[3]};
    bool wide = type_bits(type_of_letter(operation->results[0], form->mode)) == 64;
    bool in_place = wide == (type_bits(type_of_letter(operation->sources[0], form->mode)) == 64);
    union lanes *out = in_place ? &sources[0] : &result;
    form->vector(out, arrays, steps, LANES, form->mode);
    for (unsigned lane = 0; lane < LANES; lane++) {
        const uint64_t *x = operands[lane];
        uint64_t expected = ops_functions[form->function](x[0], x[1], x[2], x[3], form->mode);
        uint64_t scalar = form->scalar(x[0], x[1], x[2], x[3], form->mode);
        uint64_t vector = wide ? out->wide[lane] : out->narrow[lane];
        if (scalar != expected || vector != expected)
            fail_msg("function %d, mode %#x, of %#lx, %#lx, %#lx: %#lx, but %#lx alone and %#lx "
                     "in a vector",
                     form->function, form->mode, x[0], x[1], x[2], expected, scalar, vector);
    }
}

static void check_table(const struct ops_hot_form *table, enum ops_isa isa) {
    if (ops_best_isa() < isa)
        skip();
    for (const struct ops_hot_form *form = table; form->scalar; form++) {
        check_form(form, (bool[]){false, false, false, false});
        check_form(form, (bool[]){false, true, false, true});
    }
}

static void baseline_agrees(void **state) {
    (void)state;
    check_table(ops_hot_baseline, OPS_BASELINE);
}

static void avx2_agrees(void **state) {
    (void)state;
    check_table(ops_hot_avx2, OPS_AVX2);
}

static void avx512_agrees(void **state) {
    (void)state;
    check_table(ops_hot_avx512, OPS_AVX512);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(baseline_agrees),
        cmocka_unit_test(avx2_agrees),
        cmocka_unit_test(avx512_agrees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
