/* Steps that are completed in any order, against the transitive closure of their edges. */
#include "checks/order/host_race.h"
#include "checks/order/steps.h"
#include "rig.h"

#include <string.h>

enum { STEPS = 60, SLOTS = 5, ROUNDS = 500, CELLS = 40, CELL = 64, BASE = 4096, FLAG = 64 };

void host_race_note_work(const struct history_author *author) {
    (void)author;
}

static struct {
    uint32_t slots[SLOTS];
    struct order_step *steps[STEPS];
    struct work *works[STEPS];
    uint64_t before[STEPS], last_bit[SLOTS]; /* A bit for each step. */
    unsigned count;
} trial;

static void begin_round(void) {
    memset(&trial, 0, sizeof trial);
    for (unsigned i = 0; i < SLOTS; i++)
        trial.slots[i] = slot_create();
}

static void follow(unsigned index) {
    step_follow(trial.steps[trial.count], trial.steps[index]);
    trial.before[trial.count] |= trial.before[index] | UINT64_C(1) << index;
}

/* It follows its slot's last step, and `other` unless that is negative. */
static unsigned add_step(unsigned slot, struct work *work, int other) {
    trial.works[trial.count] = work;
    trial.steps[trial.count] = step_create(trial.slots[slot], work);
    if (trial.last_bit[slot])
        follow((unsigned)__builtin_ctzll(trial.last_bit[slot]));
    if (other >= 0)
        follow((unsigned)other);
    trial.last_bit[slot] = UINT64_C(1) << trial.count;
    step_start(trial.steps[trial.count]);
    return trial.count++;
}

static struct work *writing(enum work_kind kind, unsigned cell) {
    struct work *work = work_create(kind, NULL, NULL);
    VECTOR_PUSH(&work->spans, span_of(BASE + cell * CELL, CELL, true));
    return work;
}

static void complete(unsigned index) {
    trial.works[index]->is_complete = true;
    if (trial.works[index]->step)
        step_note_complete(trial.works[index]->step);
}

static uint64_t bit_of(const struct work *work) {
    unsigned index = 0;
    while (trial.works[index] != work)
        index++;
    return UINT64_C(1) << index;
}

/* Gives how many races there were, each of which must be between steps with no order. */
static size_t end_round(void) {
    for (unsigned i = 0; i < trial.count; i++)
        assert_int_equal(trial.steps[i]->state, STEP_PASSED);
    assert_false(steps_are_held());
    assert_false(step_findings.gave_up);
    size_t count = step_findings.races.count;
    for (size_t i = 0; i < count; i++) {
        const struct step_race *race = &step_findings.races.items[i];
        uint64_t a = bit_of(race->later.work), b = bit_of(race->conflict.earlier.work);
        assert_false(trial.before[__builtin_ctzll(a)] & b || trial.before[__builtin_ctzll(b)] & a);
        work_release(race->later.work);
        work_release(race->conflict.earlier.work);
    }
    VECTOR_FREE(&step_findings.races);
    host_sees_everything();
    steps_forget();
    for (unsigned i = 0; i < trial.count; i++) {
        step_hold(&trial.steps[i], NULL);
        assert_int_equal(trial.works[i]->references, 1);
        work_release(trial.works[i]);
    }
    for (unsigned i = 0; i < SLOTS; i++)
        slot_retire(trial.slots[i]);
    return count;
}

static void a_step_passes_once_all_before_it_are_complete(void **state) {
    (void)state;
    unsigned racy_rounds = 0;
    for (unsigned each = 0; each < ROUNDS; each++) {
        unsigned cells[STEPS], length = 1 + below(STEPS);
        uint64_t incomplete = 0;
        bool has_race = false;
        begin_round();
        while (trial.count < length || incomplete) {
            unsigned index = below(trial.count + 1);
            if (incomplete >> index & 1) {
                complete(index);
                incomplete &= ~(UINT64_C(1) << index);
            } else if (trial.count < length) {
                bool is_late = below(3) == 0;
                int other = index < trial.count ? (int)(trial.count - 1 - below(index + 1)) : -1;
                cells[trial.count] = below(CELLS);
                index = add_step(below(SLOTS),
                                 writing(is_late ? WORK_CALLBACK : WORK_COPY, cells[trial.count]),
                                 other);
                incomplete |= (uint64_t)is_late << index;
                for (unsigned i = 0; i < index; i++)
                    has_race |= cells[i] == cells[index] && !(trial.before[index] >> i & 1);
            }
            for (unsigned i = 0; i < trial.count; i++)
                assert_int_equal(trial.steps[i]->state == STEP_PASSED,
                                 !((trial.before[i] | UINT64_C(1) << i) & incomplete));
        }
        assert_int_equal(end_round() != 0, has_race);
        racy_rounds += has_race;
    }
    assert_in_range(racy_rounds, ROUNDS / 10, ROUNDS * 9 / 10);
}

static void the_host_sees_all_before_a_step_and_no_more(void **state) {
    (void)state;
    for (unsigned each = 0; each < ROUNDS; each++) {
        begin_round();
        while (trial.count < STEPS / 2)
            add_step(below(SLOTS), work_create(below(4) ? WORK_TURN : WORK_CALLBACK, NULL, NULL),
                     trial.count && below(2) ? (int)below(trial.count) : -1);
        unsigned awaited = below(trial.count);
        host_sees(trial.steps[awaited]);
        for (unsigned i = 0; i < trial.count; i++)
            assert_int_equal(host_has_seen(trial.steps[i]->slot, trial.steps[i]->tick),
                             i == awaited || trial.before[awaited] >> i & 1);
        steps_pass_all();
        end_round();
    }
}

static struct work *value_work(enum work_kind kind, unsigned flag) {
    struct work *work = work_create(kind, NULL, NULL);
    work->value = (struct work_value){FLAG + 8 * flag, 1, 4, CU_STREAM_WAIT_VALUE_EQ};
    return work;
}

/* Slot 0 waits for the host, and each later slot for the one before. They are submitted in any
 * order, and the host waits only for the last. */
static void a_relay_of_values_orders_its_streams(void **state) {
    (void)state;
    for (unsigned each = 0; each < ROUNDS; each++) {
        unsigned submitted = 0, last = 0;
        begin_round();
        while (submitted != (1U << SLOTS) - 1) {
            unsigned slot = below(SLOTS);
            if (submitted >> slot & 1)
                continue;
            submitted |= 1U << slot;
            add_step(slot, value_work(WORK_WAIT_FOR_VALUE, slot), -1);
            add_step(slot, writing(WORK_COPY, 0), -1);
            unsigned end = add_step(slot, value_work(WORK_WRITE_VALUE, slot + 1), -1);
            last = slot == SLOTS - 1 ? end : last;
        }
        host_sees(trial.steps[last]);
        assert_int_equal(end_round(), 0);
    }
}

/* The host may have polled the value before it submitted the last write, but not the first. */
static void a_held_signal_to_the_host_excuses_only_later_work(void **state) {
    (void)state;
    for (unsigned is_early = 0; is_early < 2; is_early++) {
        begin_round();
        struct work *signal = value_work(WORK_WRITE_VALUE, 1);
        signal->signals_host = true;
        add_step(0, value_work(WORK_WAIT_FOR_VALUE, 0), -1);
        add_step(0, writing(WORK_COPY, 0), -1);
        if (is_early)
            add_step(1, writing(WORK_COPY, 0), -1);
        unsigned end = add_step(0, signal, -1);
        if (!is_early)
            add_step(1, writing(WORK_COPY, 0), -1);
        host_sees(trial.steps[end]);
        assert_int_equal(end_round(), is_early);
    }
}

/* Only a step that may have waited for the host gains from what that has seen since. */
static void a_late_step_knows_what_the_host_knew_when_it_was_made(void **state) {
    (void)state;
    for (unsigned is_callback = 0; is_callback < 2; is_callback++) {
        begin_round();
        unsigned first = add_step(0, writing(WORK_COPY, 0), -1);
        unsigned late =
            add_step(1, work_create(is_callback ? WORK_CALLBACK : WORK_LAUNCH, NULL, NULL), -1);
        add_step(1, writing(WORK_COPY, 0), -1);
        host_sees(trial.steps[first]);
        complete(late);
        assert_int_equal(end_round(), !is_callback);
    }
}

static void a_late_step_follows_a_kernel_that_the_host_may_have_polled(void **state) {
    (void)state;
    begin_round();
    unsigned first = add_step(0, writing(WORK_LAUNCH, 0), -1);
    unsigned second = add_step(1, writing(WORK_LAUNCH, 0), -1);
    trial.works[first]->signals_host = true;
    complete(first);
    complete(second);
    assert_int_equal(end_round(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_passes_once_all_before_it_are_complete),
        cmocka_unit_test(the_host_sees_all_before_a_step_and_no_more),
        cmocka_unit_test(a_relay_of_values_orders_its_streams),
        cmocka_unit_test(a_held_signal_to_the_host_excuses_only_later_work),
        cmocka_unit_test(a_late_step_knows_what_the_host_knew_when_it_was_made),
        cmocka_unit_test(a_late_step_follows_a_kernel_that_the_host_may_have_polled),
    };
    PINNED;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
