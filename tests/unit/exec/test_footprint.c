#include "rig.h"

#include "base/bitset.h"
#include "base/heap.h"
#include "exec/checks/footprint/byte_set.h"

#include <string.h>

static void assert_span(const struct span *span, uint64_t offset, uint64_t size, uint64_t count,
                        uint64_t stride, bool written) {
    assert_int_equal(span->address - RIG_ADDRESS, offset);
    assert_int_equal(span->size, size);
    assert_int_equal(span->count, count);
    assert_int_equal(span->stride, stride);
    assert_int_equal(span->written, written);
}

/* Checks that the spans cover exactly the model's bytes. */
static void assert_spans_match(const struct span *spans, size_t count, uint64_t base,
                               const bool *model, size_t size) {
    bool *covered = HEAP_ARRAY(bool, size);
    for (const struct span *span = spans; span < spans + count; span++) {
        assert_true(span->count == 1 || span->stride > span->size);
        for (uint64_t i = 0; i < span->count * span->size; i++)
            covered[span->address - base + i / span->size * span->stride + i % span->size] |=
                !span->mask || bitset_has(span->mask, i);
    }
    assert_memory_equal(covered, model, size);
    free(covered);
}

static void a_byte_set_follows_a_plain_model(void **state) {
    (void)state;
    enum { SIZE = 5 * BYTE_SET_PAGE + 77 };
    static bool model[SIZE];
    for (uint64_t trial = 0, seed = 0; trial < 60; trial++) {
        struct byte_set set;
        byte_set_init(&set, SIZE, trial % 2);
        memset(model, false, sizeof model);
        for (uint64_t round = 0; round < trial * 5; round++) {
            uint64_t random = hash_integer(++seed), size = 1 + random % (random >> 60 ? 90 : 9000);
            struct span span = {(random >> 16) % SIZE,
                                size,
                                1 + (random >> 40) % 4,
                                size + 1 + (random >> 44) % 200,
                                false,
                                false,
                                NULL};
            if (span_end(&span) > SIZE)
                continue;
            byte_set_add(&set, &span);
            for (uint64_t i = 0; i < span.count; i++)
                memset(model + span.address + i * span.stride, true, span.size);
            uint64_t end = min_u64(span.address + size + random % 3 * 40, SIZE);
            assert_int_equal(byte_set_covers(&set, (struct byte_range){span.address, end}),
                             !memchr(model + span.address, false, end - span.address));
        }
        span_list spans = {0};
        struct arena masks = {0};
        byte_set_list(&set, 0, false, trial % 3 ? &masks : NULL, &spans);
        assert_spans_match(spans.items, spans.count, 0, model, SIZE);
        VECTOR_FREE(&spans);
        arena_free(&masks);
        byte_set_free(&set);
    }
}

static void a_column_is_one_span_and_atomics_have_their_own(void **state) {
    struct rig *rig = *state;
    rig->launch.wants_footprint = true;
    rig->launch.checks = CHECK_BOUNDS;
    rig->launch.grid[0] = 8;
    rig_run(rig, "",
            "ld.global.u32 %r1, [%bi]; mad.wide.u32 %d0, %i, 16, %a; st.global.u32 [%d0], %r1; "
            "red.global.add.u32 [%a+4], 1;");
    assert_int_equal(rig->result.span_count, 3);
    assert_span(&rig->result.footprint[0], 4, 4, 1, 0, true);
    assert_span(&rig->result.footprint[1], 0, 4, 512, 16, true);
    assert_span(&rig->result.footprint[2], sizeof rig->words / 2, 2048, 1, 0, false);
    assert_true(rig->result.footprint[0].is_atomic && !rig->result.footprint[1].is_atomic);
}

static bool has_atomic_span(struct rig *rig, const char *atomic) {
    struct text body = {0};
    text_format(&body, "%s st.global.u32 [%%bi], %%r1;", atomic);
    rig->launch.wants_footprint = true;
    rig_run(rig, "", body.bytes);
    text_free(&body);
    rig_assert_silent(rig);
    return rig->result.footprint[0].is_atomic;
}

static void atomics_that_may_wait_for_a_flag_are_left_out(void **state) {
    assert_false(has_atomic_span(*state, "atom.global.add.u32 %r1, [%a], 0;"));
    assert_false(has_atomic_span(*state, "atom.global.and.b32 %r1, [%a], -1;"));
    assert_false(has_atomic_span(*state, "atom.global.exch.b32 %r1, [%ai], 0;"));
    assert_false(has_atomic_span(*state, "atom.global.cas.b32 %r1, [%a], 0, %i;"));
    assert_true(has_atomic_span(*state, "atom.global.add.u32 %r1, [%a], %i;"));
    assert_true(has_atomic_span(*state, "atom.global.cas.b32 %r1, [%ai], 0, %i;"));
    assert_true(has_atomic_span(*state, "atom.global.exch.b32 %r2, [%a], 1; mov.u32 %r1, 0;"));
    assert_true(has_atomic_span(*state,
                                "ld.global.u32 %r1, [%a]; again: mov.u32 %r2, %r1; "
                                "add.u32 %r3, %r2, 1; atom.global.cas.b32 %r1, [%a], %r2, %r3; "
                                "setp.ne.u32 %p0, %r1, %r2; @%p0 bra again;"));
}

static void scattered_reads_are_one_span_with_a_mask(void **state) {
    struct rig *rig = *state;
    bool model[sizeof rig->words] = {0};
    rig->launch.wants_footprint = true;
    rig->launch.grid[0] = 8;
    for (uint32_t i = 0; i < 512; i++)
        memset(model + 4 * (i * i % 2039), true, 4);
    rig_run(rig, "",
            "mul.lo.u32 %r1, %i, %i; rem.u32 %r1, %r1, 2039; mad.wide.u32 %d0, %r1, 4, %a; "
            "ld.global.u32 %r1, [%d0];");
    assert_int_equal(rig->result.span_count, 1);
    assert_spans_match(rig->result.footprint, 1, RIG_ADDRESS, model, sizeof model);
}

/* Boxes, rows, parts of rows and scattered lanes, with steps of either sign, in a loop. */
static void reads_of_any_shape_are_exact(void **state) {
    struct rig *rig = *state;
    rig->launch.wants_footprint = true;
    for (uint64_t trial = 1; trial <= 600; trial++) {
        static const int choices[] = {0, 1, 1, -1, 2, 4, -4, 5, 8, 16, 20, -20};
        int steps[5];
        for (unsigned i = 0; i < 5; i++)
            steps[i] = choices[hash_integer(trial * 8 + i) % COUNT_OF(choices)];
        unsigned first = trial % 3 ? 0 : trial % 4, modulus = trial % 5 ? 2048 : 1021;
        memcpy(rig->launch.block, (uint32_t[]){4 + trial % 2 * 4, 1 + trial % 4, 1 + trial % 7 / 5},
               sizeof rig->launch.block);
        rig->launch.grid[0] = 3;
        struct text body = {0};
        text_format(
            &body,
            "setp.lt.u32 %%p0, %%t, %u; @%%p0 exit; mov.u32 %%r1, %%tid.y; mov.u32 %%r2, %%tid.z;"
            "mad.lo.s32 %%r3, %%t, %d, 1000; mad.lo.s32 %%r3, %%r1, %d, %%r3; mad.lo.s32 %%r3, "
            "%%r2, %d, %%r3;"
            "mad.lo.s32 %%r3, %%c, %d, %%r3; mov.u32 %%r4, 0;"
            "loop: mad.lo.s32 %%r5, %%r4, %d, %%r3; %s mad.wide.s32 %%d0, %%r5, 4, %%a;"
            "ld.global.u32 %%r6, [%%d0]; add.u32 %%r4, %%r4, 1; setp.lt.u32 %%p0, %%r4, 3; @%%p0 "
            "bra loop;",
            first, steps[0], steps[1], steps[2], steps[3], steps[4],
            modulus == 1021 ? "rem.u32 %r5, %r5, 1021;" : "");
        rig_run(rig, "", body.bytes);
        text_free(&body);
        bool model[sizeof rig->words] = {0};
        const uint32_t *size = rig->launch.block;
        for (int n = 0; n < (int)(9 * size[0] * size[1] * size[2]); n++) {
            int thread = n / 9, x = thread % (int)size[0], y = thread / (int)size[0] % (int)size[1],
                z = thread / (int)(size[0] * size[1]);
            int index = 1000 + x * steps[0] + y * steps[1] + z * steps[2] + n % 3 * steps[3] +
                        n / 3 % 3 * steps[4];
            if (x >= (int)first)
                memset(model + 4 * (index % modulus), true, 4);
        }
        assert_spans_match(rig->result.footprint, rig->result.span_count, RIG_ADDRESS, model,
                           sizeof model);
    }
}

#define POLL "wait: ld.volatile.global.u32 %r1, [%a]; setp.ne.u32 %p0, %r1, 0; @%p0 bra wait;"
#define LOCKED_UPDATE                                                                     \
    "wait: atom.global.cas.b32 %r1, [%a], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra wait; " \
    "membar.gl;"                                                                          \
    "ld.global.u32 %r2, [%b]; add.u32 %r2, %r2, 1; st.global.u32 [%b], %r2; membar.gl; "  \
    "atom.global.exch.b32 %r1, [%a], 0;"

static bool synchronizes(struct rig *rig, const char *body) {
    rig->launch.wants_footprint = true;
    rig->launch.block[0] = 1;
    rig->launch.grid[0] = 4;
    rig_run(rig, "", body);
    rig_assert_silent(rig);
    return rig->result.synchronizes;
}

static void a_lock_leads_to_other_work_once_a_launch_has_released_it(void **state) {
    struct rig *rig = *state;
    assert_false(synchronizes(rig, LOCKED_UPDATE));
    assert_true(synchronizes(rig, LOCKED_UPDATE));
    exec_memory_mark_written(rig->launch.memory, RIG_ADDRESS, 4);
    assert_false(synchronizes(rig, LOCKED_UPDATE));
    assert_false(synchronizes(rig, "st.global.u32 [%ai], 0;"));
    assert_false(synchronizes(rig, LOCKED_UPDATE));
    exec_memory_mark_written(rig->launch.memory, RIG_ADDRESS, 4);
    rig->launch.is_replay = true;
    assert_true(synchronizes(rig, LOCKED_UPDATE));
}

static void a_flag_with_only_one_end_in_the_launch_leads_to_other_work(void **state) {
    assert_false(
        synchronizes(*state, "atom.global.add.u32 %r1, [%a+4], 1; st.global.u32 [%bi], %r1;"));
    assert_true(synchronizes(*state, POLL "st.global.u32 [%bi], 1;"));
    assert_true(
        synchronizes(*state, "st.global.u32 [%bi], 1; membar.gl; st.volatile.global.u32 [%a], 1;"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_byte_set_follows_a_plain_model),
        RIG_TEST(a_column_is_one_span_and_atomics_have_their_own),
        RIG_TEST(atomics_that_may_wait_for_a_flag_are_left_out),
        RIG_TEST(scattered_reads_are_one_span_with_a_mask),
        RIG_TEST(reads_of_any_shape_are_exact),
        RIG_TEST(a_lock_leads_to_other_work_once_a_launch_has_released_it),
        RIG_TEST(a_flag_with_only_one_end_in_the_launch_leads_to_other_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
