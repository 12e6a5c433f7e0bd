#include "checks/order/steps.h"

#include "base/heap.h"
#include "checks/order/conflicts.h"
#include "checks/order/doubts.h"
#include "checks/order/flag_steps.h"
#include "checks/order/host_race.h"
#include "checks/order/overlap.h"
#include "checks/order/signals.h"

struct step_findings step_findings;

static struct clock *seen;   /* By the host. */
static struct clock *passed; /* Every step that has. */
static uint64_t last_tick, last_search;
static VECTOR(uint64_t) last_ticks; /* By slot. */

static struct order_step *oldest, *newest; /* Of those that have not passed. */
/* Signals to the host that passed only after newer steps were made, which may follow them. */
static struct clock *late_signals;
static uint64_t first_late_signal;

static step_list reached;   /* Those that cannot pass yet, in no order. */
static size_t closed_count; /* Those of them that wait for a signal. */
/* Complete work that has not passed: all that may signal, and that which may do so anywhere. */
static size_t waiting_signallers, waiting_anywhere;

static struct {
    VECTOR(uint32_t) free;
    VECTOR(uint32_t) retired;
    size_t retired_after_sweep;
} slots;

/* ---- Slots ---- */

uint32_t slot_create(void) {
    if (!slots.free.count && slots.retired.count > 2 * slots.retired_after_sweep) {
        size_t kept = 0;
        for (size_t i = 0; i < slots.retired.count; i++) {
            uint32_t slot = slots.retired.items[i];
            uint64_t last = last_ticks.items[slot];
            if (host_has_seen(slot, last) && last <= clock_get(passed, slot))
                VECTOR_PUSH(&slots.free, slot);
            else
                slots.retired.items[kept++] = slot;
        }
        slots.retired.count = slots.retired_after_sweep = kept;
    }
    if (slots.free.count)
        return slots.free.items[--slots.free.count];
    VECTOR_PUSH(&last_ticks, 0);
    return (uint32_t)last_ticks.count - 1;
}

void slot_retire(uint32_t slot) {
    VECTOR_PUSH(&slots.retired, slot);
}

/* ---- Steps ---- */

static struct order_step *retain(struct order_step *step) {
    step->references++;
    return step;
}

/* One that has not passed is held by `reached` or by a step before it. */
static void release(struct order_step *step) {
    if (--step->references)
        return;
    assert(step->state == STEP_PASSED);
    clock_free(&step->clock);
    free(step);
}

void step_hold(struct order_step **holder, struct order_step *step) {
    struct order_step *old = *holder;
    *holder = step ? retain(step) : NULL;
    if (old)
        release(old);
}

static void add_to_clock(struct clock **clock, const struct order_step *step) {
    clock_join(clock, step->clock);
    clock_raise(clock, step->slot, step->tick);
}

static void inherit(struct order_step *step, const struct order_step *before) {
    if (before->slot == step->slot)
        clock_join(&step->clock, before->clock);
    else
        add_to_clock(&step->clock, before);
}

struct order_step *step_create(uint32_t slot, struct work *work) {
    struct order_step *step = heap_resize(NULL, sizeof *step);
    *step = (struct order_step){
        .references = 1, .slot = slot, .tick = ++last_tick, .work = work_retain(work)};
    last_ticks.items[slot] = step->tick;
    clock_join(&step->known, seen);
    step->older = newest;
    *(newest ? &newest->newer : &oldest) = step;
    newest = step;
    if (work)
        work->step = step;
    return step;
}

void step_follow(struct order_step *step, struct order_step *before) {
    if (!before)
        return;
    before->is_followed = true;
    if (before->state == STEP_PASSED) {
        inherit(step, before);
    } else {
        VECTOR_PUSH(&step->before, retain(before));
        VECTOR_PUSH(&before->after, retain(step));
        step->waiting++;
    }
}

void step_assume_wait(struct order_step *step, uint32_t slot) {
    clock_raise(&step->clock, slot, clock_get(passed, slot));
}

/* ---- Passing ---- */

/* The history forgets only what the oldest step knows to have ended. */
static void check(struct order_step *step) {
    if (step->known != oldest->known)
        clock_join(&step->clock, step->known);
    if (step->tick > first_late_signal)
        clock_join(&step->clock, late_signals);
    conflicts_check(step, oldest->known);
}

static void signal_host(const struct order_step *step) {
    add_to_clock(&seen, step);
    if (!step->newer)
        return;
    if (!late_signals || step->tick < first_late_signal)
        first_late_signal = step->tick;
    add_to_clock(&late_signals, step);
}

static void leave_unpassed(struct order_step *step) {
    *(step->older ? &step->older->newer : &oldest) = step->newer;
    *(step->newer ? &step->newer->older : &newest) = step->older;
    clock_free(&step->known);
    if (!oldest)
        clock_free(&late_signals);
}

static void do_work(struct order_step *step) {
    struct work *work = step->work;
    if (work->kind == WORK_WAIT_FOR_VALUE && !signals_satisfy(work, seen)) {
        struct span flag = span_of(work->value.address, work->value.size, false);
        if (conflicts_have_writer(&flag, seen))
            clock_join(&step->clock, passed);
    }
    signals_acquire(work, seen, &step->clock);
    /* It may have waited for the host, or for work that was submitted after it. */
    if (work->kind == WORK_CALLBACK || work->synchronizes || signals_are_awaited_by(work))
        clock_join(&step->clock, seen);
    if (!host_has_seen(step->slot, step->tick)) {
        check(step);
        host_race_note_work(&(struct history_author){work, step->slot, step->tick});
    }
    signals_release(work, step->clock, step->slot, step->tick);
    if (signals_reach_host(work))
        signal_host(step);
    if (step->signal.start)
        doubts_end_signal(step, signals_reach_host(work));
    work->step = NULL;
    work_free_spans(work);
    work_release(work);
    step->work = NULL;
}

static bool is_signaller(const struct order_step *step) {
    return step->work && step->work->is_complete && signals_may_be_sent_by(step->work);
}

static bool can_pass(const struct order_step *step) {
    const struct work *work = step->work;
    return !work || (work->is_complete && (step->is_open || !signals_are_awaited_by(work) ||
                                           signals_satisfy(work, seen)));
}

static bool is_closed(const struct order_step *step) {
    return step->state == STEP_REACHED && step->work->is_complete &&
           signals_are_awaited_by(step->work);
}

static void note_closed(struct order_step *step) {
    if (step->is_closed || !is_closed(step))
        return;
    step->is_closed = true;
    closed_count++;
    flag_steps_add_waiter(step);
}

static void enter_reached(struct order_step *step) {
    step->state = STEP_REACHED;
    step->place = reached.count;
    VECTOR_PUSH(&reached, step);
    note_closed(step);
}

static void leave_reached(struct order_step *step) {
    struct order_step *last = reached.items[--reached.count];
    reached.items[step->place] = last;
    last->place = step->place;
    step->state = STEP_WAITING;
    if (step->is_closed) {
        step->is_closed = false;
        closed_count--;
        flag_steps_remove_waiter(step);
    }
}

static void count_signaller(struct order_step *step) {
    if (step->state == STEP_PASSED || step->is_counted || !is_signaller(step))
        return;
    step->is_counted = true;
    waiting_signallers++;
    waiting_anywhere += signals_anywhere(step->work);
    flag_steps_add_writer(step);
}

static void uncount_signaller(struct order_step *step) {
    if (!step->is_counted)
        return;
    waiting_signallers--;
    waiting_anywhere -= signals_anywhere(step->work);
    flag_steps_remove_writer(step);
}

static void free_waiters(uint64_t address, step_list *ready) {
    for (struct order_step *waiter = flag_steps_next_waiter(address, 0); waiter;
         waiter = flag_steps_next_waiter(address, waiter->tick)) {
        if (can_pass(waiter)) {
            waiter->is_open = true;
            leave_reached(waiter);
            VECTOR_PUSH(ready, waiter);
        }
    }
}

/* Adds the steps that it frees to `ready`, and drops a reference. */
static void pass(struct order_step *step, step_list *ready) {
    const struct work *work = step->work;
    uint64_t flag = work && work->kind == WORK_WRITE_VALUE ? work->value.address : 0;
    uncount_signaller(step);
    overlap_check(step);
    if (work)
        do_work(step);
    step->state = STEP_PASSED;
    leave_unpassed(step);
    clock_raise(&passed, step->slot, step->tick);
    if (flag)
        free_waiters(flag, ready);
    for (size_t i = 0; i < step->after.count; i++) {
        struct order_step *follower = step->after.items[i];
        inherit(follower, step);
        if (--follower->waiting)
            release(follower);
        else
            VECTOR_PUSH(ready, follower);
    }
    for (size_t i = 0; i < step->before.count; i++)
        release(step->before.items[i]);
    VECTOR_FREE(&step->before);
    VECTOR_FREE(&step->after);
    release(step);
}

/* Takes over a reference. Passes the step if it can, and then those that this frees. */
static void advance(struct order_step *step) {
    step_list ready = {0};
    for (size_t next = 0; step; step = next < ready.count ? ready.items[next++] : NULL) {
        if (can_pass(step))
            pass(step, &ready);
        else
            enter_reached(step);
    }
    VECTOR_FREE(&ready);
}

static void retry(struct order_step *step) {
    if (step->state == STEP_REACHED && can_pass(step)) {
        leave_reached(step);
        advance(step);
    }
}

/* What a kernel does is known only once it is complete. */
static bool may_signal_host(const struct order_step *step) {
    const struct work *work = step->work;
    if (work->is_complete)
        return signals_reach_host(work);
    return step->waiting && work->kind == WORK_LAUNCH && work->launch &&
           launch_reaches_host(work->launch);
}

void step_start(struct order_step *step) {
    if (!step->waiting)
        advance(retain(step));
    if (step->work && may_signal_host(step))
        doubts_add_signal(step);
    count_signaller(step);
}

void step_note_complete(struct order_step *step) {
    retain(step);
    retry(step);
    note_closed(step);
    count_signaller(step);
    release(step);
}

/* ---- Learning that steps have ended ---- */

static int earliest_first(const void *a, const void *b) {
    uint64_t first = (*(struct order_step *const *)a)->tick;
    uint64_t second = (*(struct order_step *const *)b)->tick;
    return (first > second) - (first < second);
}

static void add_unpassed(step_list *list, const step_list *steps) {
    for (size_t i = 0; i < steps->count; i++) {
        struct order_step *step = steps->items[i];
        if (step->state != STEP_PASSED && step->search != last_search) {
            step->search = last_search;
            VECTOR_PUSH(list, retain(step));
        }
    }
}

/* The steps that have not passed, among these and all before or after them, in order. Retained. */
static step_list find_unpassed(const step_list *from, bool forwards) {
    step_list found = {0};
    last_search++;
    add_unpassed(&found, from);
    for (size_t i = 0; i < found.count; i++)
        add_unpassed(&found, forwards ? &found.items[i]->after : &found.items[i]->before);
    if (found.count)
        qsort((void *)found.items, found.count, sizeof *found.items, earliest_first);
    return found;
}

static void release_all(step_list *steps) {
    for (size_t i = 0; i < steps->count; i++)
        release(steps->items[i]);
    VECTOR_FREE(steps);
}

/* The step's signal may have come from work that is itself behind another wait. */
static bool is_ambiguous(const struct order_step *step) {
    const struct work *work = step->work;
    if (closed_count < 2)
        return false;
    if (work->kind != WORK_WAIT_FOR_VALUE)
        return waiting_signallers > step->is_counted;
    return waiting_anywhere && !signals_were_met(work);
}

static void open_all(step_list *steps) {
    for (size_t i = 0; i < steps->count; i++) {
        steps->items[i]->is_open = true;
        retry(steps->items[i]);
    }
    release_all(steps);
}

static bool has_unchecked_spans(const struct work *work) {
    return work && (work->is_complete ? work->spans.count && !work->synchronizes
                                      : work->kind == WORK_LAUNCH);
}

/* `exception` needs no check, and may be null. */
static void give_up_waiting(const struct order_step *exception) {
    step_list left = find_unpassed(&reached, true);
    clock_join(&seen, passed);
    for (size_t i = 0; i < left.count; i++) {
        const struct order_step *step = left.items[i];
        clock_raise(&seen, step->slot, step->tick);
        step_findings.gave_up |= step != exception && has_unchecked_spans(step->work);
    }
    open_all(&left);
}

static void open_in_turn(const step_list *steps, const struct order_step *exception);

/* The first step that has not passed and may write what the wait is for, or null. */
static struct order_step *find_sender(const struct work *wait) {
    struct order_step *writer = NULL;
    if (wait->kind != WORK_WAIT_FOR_VALUE || signals_were_met(wait))
        return NULL;
    do
        writer = flag_steps_next_writer(wait->value.address, writer ? writer->tick : 0);
    while (writer && !signals_may_meet(wait, writer->work));
    return writer;
}

/* The wait has ended. If another stream has yet to write its value, that has happened too, and so
 * has all before it. A copy's value is not known, so it only may have happened. */
static void open_sender(struct order_step *wait, const struct order_step *exception) {
    struct order_step *sender = find_sender(wait->work);
    if (!sender)
        return;
    step_list before = find_unpassed(&(step_list){&sender, 1, 1}, false);
    bool follows_wait = wait->search == last_search;
    if (!follows_wait && sender->work->kind == WORK_WRITE_VALUE) {
        open_in_turn(&before, exception);
        /* Another thread may have yet to complete work before the sender. */
        if (wait->is_closed && sender->state != STEP_PASSED) {
            leave_reached(wait);
            step_follow(wait, sender);
            release(wait);
        }
    } else if (!follows_wait && closed_count > 1) {
        give_up_waiting(exception);
    }
    release_all(&before);
}

/* These steps have ended, so what they waited for has happened. Passes them where it can. */
static void open_in_turn(const step_list *steps, const struct order_step *exception) {
    for (size_t i = 0; i < steps->count; i++) {
        struct order_step *step = steps->items[i];
        if (step->is_closed && !step->is_sought) {
            step->is_sought = true;
            open_sender(step, exception);
        }
        if (step->is_closed && is_ambiguous(step))
            give_up_waiting(exception);
        step->is_open = true;
        retry(step);
    }
}

void step_note_begun(struct order_step *step) {
    step_list ended = find_unpassed(&step->before, false);
    open_in_turn(&ended, NULL);
    release_all(&ended);
}

static void see(const step_list *steps) {
    step_list ended = find_unpassed(steps, false);
    open_in_turn(&ended, steps->count == 1 ? steps->items[0] : NULL);
    release_all(&ended);
    /* Another thread may have yet to complete some of them. */
    ended = find_unpassed(steps, false);
    for (size_t i = 0; i < ended.count; i++)
        add_to_clock(&seen, ended.items[i]);
    release_all(&ended);
}

void host_sees(struct order_step *step) {
    if (step->state != STEP_PASSED)
        see(&(step_list){&step, 1, 1});
    add_to_clock(&seen, step);
}

void host_sees_before(struct order_step *step) {
    see(&step->before);
    add_to_clock(&seen, step);
}

void host_sees_signals(void) {
    signals_add_shared(&seen);
}

void host_sees_everything(void) {
    give_up_waiting(NULL);
}

bool host_has_seen(uint32_t slot, uint64_t tick) {
    return tick <= clock_get(seen, slot);
}

void steps_pass_all(void) {
    step_list left = find_unpassed(&reached, true);
    for (size_t i = 0; i < left.count; i++)
        if (left.items[i]->work)
            left.items[i]->work->is_complete = true;
    open_in_turn(&left, NULL);
    release_all(&left);
}

bool steps_are_held(void) {
    return reached.count != 0;
}

void steps_forget(void) {
    conflicts_forget();
    signals_forget();
}
