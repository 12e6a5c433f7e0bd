/* Launches that share steps, against the transitive closure of what the streams wait for. */
#include "checks/order/host_race.h"
#include "checks/order/timelines.h"
#include "rig.h"

enum { STREAMS = 4, LEGACY = 0, NON_BLOCKING = 3, LAUNCHES = 64, ROUNDS = 2000 };

void host_race_note_work(const struct history_author *author) {
    (void)author;
}

static struct trial {
    struct context context;
    struct stream_identity streams[STREAMS];
    struct order_step *event;
    struct order_place places[LAUNCHES];
    unsigned count;
    /* A bit for each launch: those that come before a stream's end, the event, all later work and
     * the host. */
    uint64_t of_stream[STREAMS], of_event, of_barrier, seen;
} trial;
static unsigned shared_count;

static void take_turn(unsigned stream) {
    trial.of_stream[stream] |= trial.of_barrier;
    for (unsigned other = 0; stream != NON_BLOCKING && other < NON_BLOCKING; other++)
        if (stream == LEGACY || other == LEGACY)
            trial.of_stream[stream] |= trial.of_stream[other];
}

static struct order_step *add_step(unsigned stream, struct order_step *after) {
    struct order_step *step = timeline_add_step(timeline_of(&trial.streams[stream]), NULL);
    step_follow(step, after);
    step_start(step);
    take_turn(stream);
    return step;
}

static void launch(unsigned stream) {
    struct timeline *timeline = timeline_of(&trial.streams[stream]);
    if (timeline_can_share_step(timeline))
        shared_count++;
    else
        add_step(stream, NULL);
    timeline_note_launch(timeline, &(struct work){.kind = WORK_LAUNCH}, trial.count + 1);
    take_turn(stream);
    trial.places[trial.count] = (struct order_place){timeline->slot, timeline->last->tick};
    trial.of_stream[stream] |= UINT64_C(1) << trial.count++;
}

static void act(unsigned stream) {
    switch (below(24)) {
    case 0:
        step_hold(&trial.event, add_step(stream, NULL));
        trial.of_event = trial.of_stream[stream];
        break;
    case 1:
        add_step(stream, trial.event);
        trial.of_stream[stream] |= trial.of_event;
        break;
    case 2:
        host_sees(add_step(stream, NULL));
        timeline_done(timeline_of(&trial.streams[stream]));
        trial.seen |= trial.of_stream[stream];
        break;
    case 3:
        if (trial.event)
            host_sees(trial.event);
        trial.seen |= trial.of_event;
        break;
    case 4:
        timelines_wait(&trial.context, trial.event);
        trial.of_barrier |= trial.of_event;
        break;
    case 5:
        step_hold(&trial.event, timelines_join(&trial.context));
        trial.of_event = (UINT64_C(1) << trial.count) - 1;
        break;
    case 6:
        host_sees_everything();
        trial.seen = (UINT64_C(1) << trial.count) - 1;
        break;
    default:
        launch(stream);
    }
}

static void the_host_sees_the_launches_that_it_waits_for_and_no_more(void **state) {
    (void)state;
    for (uint64_t round = 0, serial = 0; round < ROUNDS; round++) {
        trial = (struct trial){0};
        for (unsigned i = 0; i < STREAMS; i++)
            trial.streams[i] = (struct stream_identity){.handle = i ? NULL : CU_STREAM_LEGACY,
                                                        .serial = ++serial,
                                                        .non_blocking = i == NON_BLOCKING,
                                                        .context = &trial.context};
        while (trial.count < LAUNCHES - 1) {
            act((unsigned)below(STREAMS));
            for (unsigned i = 0; i < trial.count; i++)
                assert_int_equal(host_has_seen(trial.places[i].slot, trial.places[i].tick),
                                 trial.seen >> i & 1);
        }
        step_hold(&trial.event, NULL);
        host_sees_everything();
        timelines_end(&trial.context);
    }
    assert_true(shared_count > ROUNDS * LAUNCHES / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_host_sees_the_launches_that_it_waits_for_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
