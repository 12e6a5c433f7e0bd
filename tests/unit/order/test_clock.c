/* Clocks that share their parts, against plain arrays. */
#include "checks/order/clock.h"
#include "rig.h"

#include <string.h>

enum { CLOCKS = 6, SLOTS = 24, STEPS = 20000 };

/* Few slots, far apart, so that trees of every height meet. */
static uint32_t slot_at(unsigned index) {
    static const uint32_t bases[] = {0, 6, 62, 510, 70000, UINT32_MAX - 3};
    return bases[index / 4] + index % 4;
}

static void clocks_agree_with_arrays(void **state) {
    (void)state;
    struct clock *clocks[CLOCKS] = {0};
    uint64_t arrays[CLOCKS][SLOTS] = {0};
    for (unsigned step = 0; step < STEPS; step++) {
        unsigned one = below(CLOCKS), other = below(CLOCKS), way = below(10);
        if (way == 0) {
            clock_free(&clocks[one]);
            memset(arrays[one], 0, sizeof arrays[one]);
        } else if (way < 5) {
            unsigned index = below(1 + below(SLOTS));
            uint64_t tick = step - below(step / 8 + 1);
            clock_raise(&clocks[one], slot_at(index), tick);
            arrays[one][index] = tick > arrays[one][index] ? tick : arrays[one][index];
        } else {
            clock_join(&clocks[one], clocks[other]);
            for (unsigned i = 0; i < SLOTS; i++)
                if (arrays[other][i] > arrays[one][i])
                    arrays[one][i] = arrays[other][i];
        }
        for (unsigned each = 0; each < CLOCKS; each++)
            for (unsigned i = 0; i < SLOTS; i++)
                assert_int_equal(clock_get(clocks[each], slot_at(i)), arrays[each][i]);
    }
    for (unsigned each = 0; each < CLOCKS; each++)
        clock_free(&clocks[each]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(clocks_agree_with_arrays)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
