#include "checks/order/doubts.h"

#include "base/heap.h"
#include "base/numbers.h"

/* The races whose later work has one tick. */
struct doubtful_races {
    struct range_node node;
    VECTOR(struct step_race) races;
};

static struct range_tree signals, doubtful; /* Both by tick. */
static struct clock *signalled;             /* What came before the signals that have passed. */

static bool is_in_doubt(uint64_t tick) {
    return range_at_or_before(&signals, tick - 1);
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
    if (!is_in_doubt(tick)) {
        VECTOR_PUSH(&step_findings.races, *race);
        return;
    }
    struct doubtful_races *group =
        RANGE_ITEM(range_at_or_before(&doubtful, tick), struct doubtful_races, node);
    if (!group || group->node.start != tick) {
        group = HEAP_NEW(struct doubtful_races);
        group->node.start = tick;
        range_insert(&doubtful, &group->node);
    }
    VECTOR_PUSH(&group->races, *race);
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
    if (has_signalled) {
        clock_join(&signalled, step->clock);
        clock_raise(&signalled, step->slot, step->tick);
    }
    struct doubtful_races *group;
    while ((group = RANGE_ITEM(range_after(&doubtful, 0), struct doubtful_races, node)) &&
           !is_in_doubt(group->node.start)) {
        range_remove(&doubtful, &group->node);
        for (size_t i = 0; i < group->races.count; i++)
            decide(&group->races.items[i]);
        VECTOR_FREE(&group->races);
        free(group);
    }
    if (!signals.root)
        clock_free(&signalled);
}
