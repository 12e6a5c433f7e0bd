/* The history, which forgets what it can, against a list of every access and each of its bytes. */
#include "checks/order/history.h"
#include "ledger/work.h"
#include "rig.h"

#include <string.h>

enum { BYTES = 1024, BASE = 4096, WORDS = BYTES / 64, SLOTS = 6, ACCESSES = 150, ROUNDS = 400 };

struct access {
    struct span span;
    uint64_t mask[WORDS], bytes[WORDS];
    uint32_t slot; /* Its tick is its index plus one. */
    struct work *work;
};

struct round {
    struct history history;
    struct access accesses[ACCESSES];
    size_t count;
    struct clock *clocks[SLOTS], *finished;
    unsigned reported;
};

static void draw_span(struct access *access, uint64_t stride) {
    uint64_t size = 1 + below(below(8) ? 4 : 100), way = below(8);
    struct span *span = &access->span;
    *span = span_of(BASE + below(BYTES / 4), size, below(3) == 0);
    span->is_atomic = span->written && below(2);
    stride *= way == 1 ? 2 : 1;
    if (way < 5 && size < stride) {
        span->stride = way == 2 ? stride + 1 : stride;
        span->count = 2 + below(4);
    } else if (way == 5) {
        span->mask = access->mask;
        for (uint64_t i = 0; i < size; i++)
            access->mask[i / 64] |= (uint64_t)(i == 0 || below(3) == 0) << i % 64;
    }
    for (uint64_t run = 0; run < span->count; run++) {
        for (uint64_t i = 0; i < size; i++) {
            uint64_t at = span->address - BASE + run * span->stride + i;
            if (!span->mask || span->mask[i / 64] >> i % 64 & 1)
                access->bytes[at / 64] |= UINT64_C(1) << at % 64;
        }
    }
}

static bool share_bytes(const struct access *a, const struct access *b) {
    uint64_t common = 0;
    for (size_t i = 0; i < WORDS; i++)
        common |= a->bytes[i] & b->bytes[i];
    return common;
}

static bool races(const struct round *round, size_t index) {
    const struct access *earlier = &round->accesses[index], *later = &round->accesses[round->count];
    return (earlier->span.written || later->span.written) &&
           !(earlier->span.is_atomic && later->span.is_atomic) && earlier->slot != later->slot &&
           index + 1 > clock_get(round->clocks[later->slot], earlier->slot) &&
           index + 1 > clock_get(round->finished, earlier->slot) && share_bytes(earlier, later);
}

static void check_conflict(void *data, const struct history_conflict *conflict) {
    struct round *round = data;
    const struct access *earlier = &round->accesses[conflict->earlier.tick - 1];
    assert_true(races(round, conflict->earlier.tick - 1));
    assert_ptr_equal(conflict->earlier.work, earlier->work);
    assert_true(conflict->start < conflict->end);
    for (uint64_t at = conflict->start - BASE; at < conflict->end - BASE; at++)
        assert_true((earlier->bytes[at / 64] & round->accesses[round->count].bytes[at / 64]) >>
                        at % 64 &
                    1);
    round->reported++;
}

static void follow(const struct round *round, struct clock **clock, uint32_t slot) {
    clock_join(clock, round->clocks[slot]);
    for (size_t i = 0; i < round->count; i++)
        if (round->accesses[i].slot == slot)
            clock_raise(clock, slot, i + 1);
}

/* Gives whether the new access has a race. Unless it may have one, it waits for what it must. */
static bool add_access(struct round *round, uint32_t slots, uint64_t stride, bool may_race) {
    struct access *access = &round->accesses[round->count];
    access->slot = below(slots);
    access->work = work_create(WORK_COPY, NULL, NULL);
    draw_span(access, stride);
    if (!below(40))
        follow(round, &round->finished, below(slots));
    bool has_race = false, has_writer = false;
    for (size_t i = round->count; i--;) {
        const struct access *earlier = &round->accesses[i];
        if (!may_race && races(round, i))
            follow(round, &round->clocks[access->slot], earlier->slot);
        has_race |= races(round, i);
        has_writer |= earlier->span.written && share_bytes(earlier, access) &&
                      i + 1 > clock_get(round->finished, earlier->slot);
    }
    assert_int_equal(history_has_writer(&round->history, &access->span, round->finished),
                     has_writer);
    struct history_update update = {{access->work, access->slot, round->count + 1},
                                    round->clocks[access->slot],
                                    round->finished,
                                    check_conflict,
                                    round};
    history_add(&round->history, &update, &access->span);
    round->count++;
    return has_race;
}

static void end_round(struct round *round) {
    history_clear(&round->history);
    assert_int_equal(round->history.count, 0);
    for (size_t i = 0; i < round->count; i++) {
        assert_int_equal(round->accesses[i].work->references, 1);
        work_release(round->accesses[i].work);
    }
    for (size_t i = 0; i < SLOTS; i++)
        clock_free(&round->clocks[i]);
    clock_free(&round->finished);
    memset(round, 0, sizeof *round);
}

static void the_first_race_is_found_and_no_other(void **state) {
    (void)state;
    static struct round round;
    unsigned found = 0;
    for (unsigned each = 0; each < ROUNDS; each++) {
        uint32_t slots = 2 + below(SLOTS - 1);
        uint64_t stride = 8 << below(4), correct = below(ACCESSES);
        bool has_race = false;
        while (round.count < ACCESSES && !has_race)
            has_race = add_access(&round, slots, stride, round.count >= correct);
        assert_int_equal(round.reported != 0, has_race);
        found += has_race;
        end_round(&round);
    }
    assert_true(found > ROUNDS / 2);
}

static void a_loop_over_the_same_bytes_keeps_little(void **state) {
    (void)state;
    struct history history = {0};
    struct work *work = work_create(WORK_COPY, NULL, NULL);
    struct span spans[] = {span_of(BASE, 64, true),
                           span_of(BASE + 32, 64, false),
                           {.address = BASE, .size = 4, .count = 9, .stride = 16, .written = true}};
    for (uint64_t tick = 1; tick < 1000; tick++)
        history_add(&history, &(struct history_update){.author = {work, 0, tick}},
                    &spans[tick % 3]);
    assert_in_range(history.count, 1, 4);
    history_clear(&history);
    work_release(work);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_race_is_found_and_no_other),
        cmocka_unit_test(a_loop_over_the_same_bytes_keeps_little),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
