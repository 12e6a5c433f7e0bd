#include "checks/order/footprint.h"

#include "base/map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { BYTES = 96, STEPS = 20000 };

static uint64_t random_below(uint64_t *seed, uint64_t limit) {
    return hash_integer(++*seed) % limit;
}

static void agrees_with_a_tick_for_each_byte(void **state) {
    (void)state;
    struct footprint footprint = {0};
    uint64_t ticks[BYTES] = {0}, seed = 0;
    for (uint64_t tick = 1; tick <= STEPS; tick++) {
        uint64_t start = random_below(&seed, BYTES);
        uint64_t end = start + random_below(&seed, BYTES - start + 1);
        uint64_t after = tick - 1 - random_below(&seed, tick < 8 ? tick : 8);

        uint64_t first = start;
        while (first < end && ticks[first] <= after)
            first++;
        const struct footprint_range *found = footprint_find(&footprint, start, end, after);
        assert_int_equal(found ? found->work.tick : 0, first < end ? ticks[first] : 0);

        bool adds = random_below(&seed, 4);
        if (adds)
            footprint_add(&footprint, start, end, &(struct footprint_work){.tick = tick});
        else
            footprint_remove(&footprint, start, end);
        for (uint64_t byte = start; byte < end; byte++)
            ticks[byte] = adds ? tick : 0;
    }
    footprint_clear(&footprint);
    assert_int_equal(footprint.count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_a_tick_for_each_byte)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
