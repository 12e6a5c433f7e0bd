/* Every small strided span against a model of its bytes, and spans too long for any model. */
#include "base/span.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* The model: a bit for each byte. */
static uint64_t bytes_of(const struct span *span) {
    uint64_t bytes = 0;
    for (uint64_t run = 0; run < span->count; run++)
        for (uint64_t i = 0; i < span->size; i++)
            bytes |= UINT64_C(1) << (span->address + run * span->stride + i);
    return bytes;
}

static void compare_with_model(const struct span *a, const struct span *b, uint64_t shared) {
    uint64_t start, end;
    assert_int_equal(span_overlap(a, b, &start, &end), shared != 0);
    if (shared) {
        assert_int_equal(start, __builtin_ctzll(shared));
        assert_int_equal(end, start + __builtin_ctzll(~(shared >> start)));
    }
}

static void all_small_spans_overlap_as_their_bytes_do(void **state) {
    (void)state;
    static struct span spans[2000];
    static uint64_t bytes[2000];
    size_t total = 0;
    for (uint64_t address = 0; address < 12; address++) {
        for (uint64_t size = 0; size <= 4; size++) {
            spans[total++] = span_of(address, size, false);
            for (uint64_t stride = size + 1; stride <= 7; stride++)
                for (uint64_t count = 2; count <= 7; count++)
                    spans[total++] =
                        (struct span){address, size, count, stride, false, false, NULL};
        }
    }
    for (size_t i = 0; i < total; i++) {
        bytes[i] = bytes_of(&spans[i]);
        if (bytes[i])
            assert_int_equal(span_end(&spans[i]), 64 - __builtin_clzll(bytes[i]));
    }
    for (size_t i = 0; i < total; i++)
        for (size_t j = 0; j < total; j++)
            compare_with_model(&spans[i], &spans[j], bytes[i] & bytes[j]);
}

/* A walk over their runs would never end. */
static void long_spans_are_compared_by_their_period(void **state) {
    (void)state;
    uint64_t runs = UINT64_C(1) << 44, start, end;
    struct span left = {0, 8, runs, 16, true, false, NULL},
                right = {8, 8, runs, 48, true, false, NULL};
    assert_false(span_overlap(&left, &right, &start, &end));
    right.address = span_end(&left) - 1;
    assert_true(span_overlap(&left, &right, &start, &end));
    assert_int_equal(start, right.address);
    assert_int_equal(end, right.address + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_small_spans_overlap_as_their_bytes_do),
        cmocka_unit_test(long_spans_are_compared_by_their_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
