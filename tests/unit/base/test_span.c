/* Spans, with strides and masks, against a byte at a time. */
#include "base/bitset.h"
#include "base/map.h"
#include "base/span.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { MASK_WORDS = 4, LAST_ADDRESS = 1000 };

static uint64_t below(uint64_t limit) {
    static uint64_t counter;
    return hash_integer(++counter) % limit;
}

static struct span random_span(uint64_t *mask) {
    uint64_t size = 1 + below(20);
    if (!mask)
        return (struct span){.address = below(300),
                             .size = size,
                             .count = 1 + below(8),
                             .stride = size + 1 + below(40)};
    struct span span = span_of(below(2) ? 100 : below(300), 200, false);
    for (unsigned i = 0; i < MASK_WORDS; i++)
        mask[i] = 0;
    for (uint64_t i = below(60); i > 0; i--)
        bitset_add(mask, below(span.size));
    span.mask = mask;
    return span;
}

static bool has_byte(const struct span *span, uint64_t address) {
    uint64_t offset = address - span->address;
    if (address < span->address || address >= span_end(span))
        return false;
    return span->mask ? bitset_has(span->mask, offset) : offset % span->stride < span->size;
}

static void overlap_and_subtraction_follow_the_bytes(void **state) {
    (void)state;
    for (unsigned trial = 0; trial < 6000; trial++) {
        uint64_t masks[2][MASK_WORDS], start = 0, end = 0, first = 0;
        struct span a = random_span(trial & 1 ? masks[0] : NULL),
                    b = random_span(trial & 2 ? masks[1] : NULL);
        while (first < LAST_ADDRESS && !(has_byte(&a, first) && has_byte(&b, first)))
            first++;
        assert_int_equal(span_overlap(&a, &b, &start, &end), first < LAST_ADDRESS);
        if (first < LAST_ADDRESS)
            assert_true(start == first && has_byte(&a, end - 1) && has_byte(&b, end - 1));
        if (!a.mask)
            continue;
        struct span rest = span_copy(&a);
        bool has_any = span_subtract(&rest, &b), found = false;
        for (uint64_t at = 0; at < LAST_ADDRESS; at++) {
            assert_int_equal(has_byte(&rest, at), has_byte(&a, at) && !has_byte(&b, at));
            found |= has_byte(&rest, at);
        }
        assert_int_equal(has_any, found);
        free(rest.mask);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(overlap_and_subtraction_follow_the_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
