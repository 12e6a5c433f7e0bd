#include "exec/tensor_map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* What an H200's driver made of these. */
static const struct {
    struct tensor_map map;
    uint32_t words[TENSOR_MAP_USED / 4];
} recorded[] = {
    {{0x7f2187e00000, TENSOR_TF32_FTZ, 2, .sizes = {128, 32}, .strides = {256}, .box = {16, 8},
      .steps = {1, 1}},
     {0x87e00000, 0x7f21, 0x10410, 0x10, 0, 0, 0, 0, 0x7f, 0x1f, 0, 0, 0, 0xf000000, 7}},
    {{0x7f2187e00000, TENSOR_F32, 3, .interleave = 2, .swizzle = 3, .sizes = {8, 8, 8},
      .strides = {32, 256}, .box = {8, 2, 2}, .steps = {1, 1, 1}},
     {0x87e00000, 0x7f21, 0x73a0, 2, 0x10, 0, 0, 0, 7, 7, 7, 0, 0, 0x7000000, 0x101}},
    {{0x7f2187e00000, TENSOR_F32, 5, .sizes = {0x111, 0x222, 0x333, 0x444, 0x100000000},
      .strides = {0x1234567890, 0x2345678910, 0x3456789120, 0xf567891230}, .box = {4, 2, 3, 5, 6},
      .steps = {2, 3, 4, 5, 8}},
     {0x87e00000, 0x7f21, 0x3c0, 0x23456789, 0x34567891, 0x45678912, 0x56789123, 0xf321, 0x110,
      0x221, 0x332, 0x443, 0xffffffff, 0x30078d1, 0x5040201}},
};

static void test_layout_is_a_cards(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof recorded / sizeof *recorded; i++) {
        uint32_t words[TENSOR_MAP_USED / 4];
        struct tensor_map read;
        tensor_map_encode(&recorded[i].map, words);
        assert_memory_equal(words, recorded[i].words, sizeof words);
        assert_true(tensor_map_decode(words, &read));
        assert_int_equal(tensor_map_check(&read, &(unsigned){0}), TENSOR_MAP_IS_VALID);
        assert_int_equal(tensor_map_reach(&read), tensor_map_reach(&recorded[i].map));
        tensor_map_encode(&read, words);
        assert_memory_equal(words, recorded[i].words, sizeof words);
    }
}

static void test_blank_bytes_are_no_map(void **state) {
    (void)state;
    uint32_t words[TENSOR_MAP_USED / 4] = {0};
    struct tensor_map read;
    assert_true(tensor_map_decode(words, &read));
    assert_int_equal(tensor_map_check(&read, &(unsigned){0}), TENSOR_MAP_BOX_UNIT);
    tensor_map_replace(words, TENSOR_FIELD_TYPE, 0, 99);
    assert_true(tensor_map_decode(words, &read));
    assert_int_equal(tensor_map_check(&read, &(unsigned){0}), TENSOR_MAP_TYPE);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_layout_is_a_cards),
                                       cmocka_unit_test(test_blank_bytes_are_no_map)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
