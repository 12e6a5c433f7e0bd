#include "checks/order/doubts.h"

#include "base/heap.h"
#include "base/numbers.h"

/* What has a tick after that of a signal that has not passed. */
struct doubt {
    struct range_node node;
    VECTOR(struct step_race) races; /* Whose later work has this tick. */
    struct clock *signalled;        /* Up to the signal with this tick, which has passed. */
};

static struct range_tree signals, doubts; /* Both by tick. */
static struct clock *signalled;           /* By the signals before all of those. */

static bool is_in_doubt(uint64_t tick) {
    return range_at_or_before(&signals, tick - 1);
}

static struct doubt *doubt_at(uint64_t tick) {
    struct doubt *doubt = RANGE_ITEM(range_at_or_before(&doubts, tick), struct doubt, node);
    if (!doubt || doubt->node.start != tick) {
        doubt = HEAP_NEW(struct doubt);
        doubt->node.start = tick;
        range_insert(&doubts, &doubt->node);
    }
    return doubt;
}

void doubts_add_signal(struct order_step *step) {
    step->signal.start = step->tick;
    range_insert(&signals, &step->signal);
}

bool doubts_have_signals(void) {
    return signals.root;
}

void doubts_add_race(const struct step_race *race) {
    uint64_t tick = max_u64(race->later.tick, race->conflict.earlier.tick);
    struct doubt *doubt = is_in_doubt(tick) ? doubt_at(tick) : NULL;
    if (doubt)
        VECTOR_PUSH(&doubt->races, *race);
    else
        VECTOR_PUSH(&step_findings.races, *race);
}

static void decide(const struct step_race *race) {
    const struct history_author *first = &race->conflict.earlier;
    if (race->later.tick < first->tick)
        first = &race->later;
    if (first->tick > clock_get(signalled, first->slot)) {
        VECTOR_PUSH(&step_findings.races, *race);
        return;
    }
    work_release(race->conflict.earlier.work);
    work_release(race->later.work);
}

void doubts_end_signal(struct order_step *step, bool has_signalled) {
    range_remove(&signals, &step->signal);
    struct doubt *doubt = has_signalled ? doubt_at(step->tick) : NULL;
    if (doubt) {
        clock_join(&doubt->signalled, step->clock);
        clock_raise(&doubt->signalled, step->slot, step->tick);
    }
    while ((doubt = RANGE_ITEM(range_after(&doubts, 0), struct doubt, node)) &&
           !is_in_doubt(doubt->node.start)) {
        range_remove(&doubts, &doubt->node);
        for (size_t i = 0; i < doubt->races.count; i++)
            decide(&doubt->races.items[i]);
        clock_join(&signalled, doubt->signalled);
        clock_free(&doubt->signalled);
        VECTOR_FREE(&doubt->races);
        free(doubt);
    }
    if (!signals.root)
        clock_free(&signalled);
}
