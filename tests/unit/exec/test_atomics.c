/* Atomics on several host threads, where adds may be held back and updates of one place joined. */
#include "rig.h"

#include <string.h>

enum { BLOCKS = 2000, THREADS = 64, BINS = 16, SECOND_HALF = RIG_WORDS / 2 };

static struct rig *crowded(void **state) {
    struct rig *rig = *state;
    rig->launch.grid[0] = BLOCKS;
    rig->launch.threads = 4;
    return rig;
}

static void every_add_arrives_at_either_width(void **state) {
    struct rig *rig = crowded(state);
    rig_run(rig, "",
            "and.b32 %r1, %i, 15; mad.wide.u32 %d1, %r1, 4, %a; atom.global.add.u32 %r2, [%d1], 3;"
            "mad.wide.u32 %d2, %r1, 8, %b; red.global.add.u64 [%d2], 0x80000000;");
    rig_assert_silent(rig);
    for (unsigned bin = 0; bin < BINS; bin++) {
        assert_int_equal(rig->words[bin], 3 * BLOCKS * THREADS / BINS);
        assert_int_equal(rig->words[SECOND_HALF + 2 * bin + 1], BLOCKS * THREADS / BINS / 2);
    }
}

/* Only the last block goes on from its adds, to `ending`, with %d1 at a word that is its own. */
static void run_with_ending(struct rig *rig, const char *ending) {
    struct text body = {0};
    text_format(&body,
                "red.global.add.u32 [%%a], 1; setp.ne.u32 %%p0, %%c, %d; @%%p0 ret;"
                "mad.wide.u32 %%d1, %%t, 4, %%a; add.u64 %%d1, %%d1, 4;"
                "red.global.add.u32 [%%d1], 7; mad.wide.u32 %%d2, %%t, 4, %%b; %s",
                BLOCKS - 1, ending);
    memset(rig->words, 0, sizeof rig->words);
    rig_run(rig, "", body.bytes);
    text_free(&body);
    rig_assert_silent(rig);
    assert_int_equal(rig->words[0], BLOCKS * THREADS);
}

static void a_thread_sees_its_own_adds(void **state) {
    struct rig *rig = crowded(state);
    run_with_ending(rig, "ld.global.u32 %r1, [%d1]; st.global.u32 [%d2], %r1;");
    assert_int_equal(rig->words[SECOND_HALF + 9], 7);
    run_with_ending(rig, "st.global.u32 [%d1], 5;");
    assert_int_equal(rig->words[9], 5);
    run_with_ending(rig, "red.global.max.u32 [%d1], 6;");
    assert_int_equal(rig->words[9], 7);
    /* Through a pointer whose origin is lost. */
    run_with_ending(rig,
                    "xor.b64 %d3, %d1, 0; ld.global.u32 %r1, [%d3]; st.global.u32 [%d2], %r1;");
    assert_int_equal(rig->words[SECOND_HALF + 9], 7);
    rig->pointers[1].base = RIG_ADDRESS + 4;
    run_with_ending(rig, "ld.global.u32 %r1, [%d2]; st.global.u32 [%d2+1024], %r1;");
    assert_int_equal(rig->words[256 + 9], 7);
}

static void a_shared_counter_gives_each_thread_its_own_number(void **state) {
    struct rig *rig = crowded(state);
    rig_run(rig, "",
            "atom.global.add.u32 %r1, [%a], 1; cvt.u64.u32 %d1, %r1; red.global.add.u64 [%b], %d1;"
            "red.global.add.f32 [%a+4], 0f3f800000;");
    rig_assert_silent(rig);
    uint64_t count = (uint64_t)BLOCKS * THREADS, sum;
    float total;
    memcpy(&sum, &rig->words[SECOND_HALF], sizeof sum);
    memcpy(&total, &rig->words[1], sizeof total);
    assert_int_equal(rig->words[0], count);
    assert_int_equal(sum, count * (count - 1) / 2);
    assert_true(total == (float)count);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_add_arrives_at_either_width),
        RIG_TEST(a_thread_sees_its_own_adds),
        RIG_TEST(a_shared_counter_gives_each_thread_its_own_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
