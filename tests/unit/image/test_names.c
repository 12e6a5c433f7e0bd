#include "base/heap.h"
#include "base/text.h"
#include "image/names.h"

#include <setjmp.h>
#include <stdint.h>

#include <cmocka.h>

static const struct {
    const char *symbol;
    enum name_language language;
    const char *base, *signature, *last_type;
    size_t parameter_count;
} examples[] = {
    {"saxpy", NAME_PLAIN, "saxpy", "saxpy", NULL, 0},
    {"_Z99short", NAME_PLAIN, "_Z99short", "_Z99short", NULL, 0},
    {"_Z4noopv", NAME_CXX, "noop", "noop()", NULL, 0},
    {"_ZN5maths5tableE", NAME_CXX, "table", "maths::table", NULL, 0},
    {"_ZN5maths5scaleIfLi4EEEvPKT_4PairIiiE", NAME_CXX, "scale",
     "maths::scale<float, 4>(float const*, Pair<int, int>)", "Pair<int, int>", 2},
    {"_Z5applyPFfffEPA4_i", NAME_CXX, "apply", "apply(float (*)(float, float), int (*) [4])",
     "int (*) [4]", 2},
    {"_ZN12_GLOBAL__N_14fillEPi", NAME_CXX, "fill", "fill(int*)", "int*", 1},
    {"__nv_static_27__5a1b_4_a_cu_9f__Z4fillPi", NAME_CXX, "fill", "fill(int*)", "int*", 1},
    {"_ZN8__main__"
     "8classifyB2v1B6cw51cXE5ArrayIiLi1E1C7mutable7alignedE5ArrayIdLi2E1F8readonly7alignedEx",
     NAME_NUMBA, "classify", "classify(int32[::1], float64[::1, :], int64)", "int64", 3},
    {"_ZN1m4make12_3clocals_3e14conv_2d__ce_b1B3v12E8UniTupleIDhLi2EE", NAME_NUMBA, "conv_2d_α",
     "conv_2d_α(UniTuple(float16, 2))", "UniTuple(float16, 2)", 1},
};

static void test_examples(void **state) {
    (void)state;
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct readable_name name = name_decode(&arena, examples[i].symbol);
        assert_string_equal(name.signature, examples[i].signature);
        assert_string_equal(name.base, examples[i].base);
        assert_int_equal(name.language, examples[i].language);
        assert_int_equal(name.parameter_count, examples[i].parameter_count);
        if (name.parameter_count)
            assert_string_equal(name.parameter_types[name.parameter_count - 1],
                                examples[i].last_type);
    }
    arena_free(&arena);
}

static void test_every_prefix_has_a_name(void **state) {
    (void)state;
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        for (size_t length = 1; examples[i].symbol[length]; length++)
            assert_true(
                *name_decode(&arena, arena_substring(&arena, examples[i].symbol, length)).base);
    arena_free(&arena);
}

static void test_name_too_long_for_the_demangler(void **state) {
    (void)state;
    struct arena arena = {0};
    const char *symbol = "_ZN4some6kernelI";
    for (int i = 0; i < 300; i++)
        symbol = arena_format(&arena, "%sLi128E", symbol);
    symbol = arena_format(&arena, "%sEEvv", symbol);
    assert_true(string_starts_with(name_decode(&arena, symbol).qualified, "some::kernel<"));
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_examples),
                                       cmocka_unit_test(test_name_too_long_for_the_demangler),
                                       cmocka_unit_test(test_every_prefix_has_a_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
