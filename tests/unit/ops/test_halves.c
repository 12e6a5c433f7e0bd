/* The short ways to f16 and bf16 results agree with the general rounding of the exact value. */
#include "exec/ops/lanes/real.h"
#include "exec/ops/lanes/table.h"

#include <setjmp.h>

#include <cmocka.h>

static const enum ptx_type types[] = {PTX_F16, PTX_BF16};

static uint32_t rounded_sum(double x, double y, enum ptx_type type) {
    double sum = x + y, part = sum - x;
    return ops_small_write(f64_round_to_odd(sum, (x - (sum - part)) + (y - part)), type);
}

static void check(uint16_t a, uint16_t b, uint16_t c, enum ptx_type type) {
    double x = ops_small_read(a, type), y = ops_small_read(b, type), z = ops_small_read(c, type);
    const struct {
        enum ops_function function;
        uint32_t expected;
    } cases[] = {
        {OPS_real_add, rounded_sum(x, y, type)},
        {OPS_real_multiply, ops_small_write(x * y, type)},
        {OPS_real_fuse, rounded_sum(x * y, z, type)},
        {OPS_real_negate, ops_small_write(-x, type)},
        {OPS_real_maximum, ops_small_write(f64_value(f64_extreme(x, y, true)), type)},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t result = ops_functions[cases[i].function](a, b, c, 0, type);
        if (result != cases[i].expected)
            fail_msg("case %zu, type %d, of %#x, %#x, %#x: %#lx, and not %#x", i, type, a, b, c,
                     result, cases[i].expected);
    }
}

static void arithmetic_rounds_once(void **state) {
    (void)state;
    uint64_t random = 1;
    for (unsigned i = 0; i < 1 << 18; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        /* Short fractions make ties, which a tiny addend then breaks. */
        uint16_t kept = i & 2 ? 0xffff : i & 1 ? 0xfff8 : 0xffe0;
        check(i >> 2, random >> 48 & kept, random >> 32, types[i & 1]);
    }
}

static void doubles_beside_ties_round_once(void **state) {
    (void)state;
    for (unsigned i = 0; i < 1 << 17; i++) {
        enum ptx_type type = types[i & 1];
        double tie = (ops_small_read(i >> 1, type) + ops_small_read((i >> 1) + 1, type)) / 2;
        const double values[] = {tie, tie * (1 + 0x1p-50), tie * (1 - 0x1p-50), tie * 0x1p300,
                                 tie * 0x1p-300};
        for (size_t k = 0; k < sizeof values / sizeof *values; k++)
            assert_int_equal(real_write(values[k], type), ops_small_write(values[k], type));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_rounds_once),
        cmocka_unit_test(doubles_beside_ties_round_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
