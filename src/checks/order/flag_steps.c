#include "checks/order/flag_steps.h"

#include "base/heap.h"
#include "checks/order/signals.h"

enum { WORD = 4 }; /* A flag is aligned to this. */

struct flag_step {
    struct range_node node; /* Its start is the step's tick. */
    struct order_step *step;
};

/* A tree of steps for each word. */
static struct map waiters, writers;

static struct flag_step *entry_after(const struct map *flags, uint64_t address, uint64_t tick) {
    const struct range_tree *tree = map_get(flags, address / WORD);
    return tree ? RANGE_ITEM(range_after(tree, tick), struct flag_step, node) : NULL;
}

/* A step may come to one word by two of its spans. */
static void list(struct map *flags, uint64_t address, struct order_step *step, bool is_listed) {
    struct flag_step *entry = entry_after(flags, address, step->tick - 1);
    struct range_tree *tree = map_get(flags, address / WORD);
    if (is_listed == (entry && entry->step == step))
        return;
    if (is_listed) {
        if (!tree)
            map_put(flags, address / WORD, tree = HEAP_NEW(struct range_tree));
        entry = HEAP_NEW(struct flag_step);
        entry->node.start = step->tick;
        entry->step = step;
        range_insert(tree, &entry->node);
        return;
    }
    range_remove(tree, &entry->node);
    free(entry);
    if (!tree->root)
        free(map_remove(flags, address / WORD));
}

static void list_waiter(struct order_step *step, bool is_listed) {
    if (step->work->kind == WORK_WAIT_FOR_VALUE)
        list(&waiters, step->work->value.address, step, is_listed);
}

static void list_writer(struct order_step *step, bool is_listed) {
    const struct work *work = step->work;
    if (work->kind == WORK_WRITE_VALUE)
        list(&writers, work->value.address, step, is_listed);
    for (size_t i = 0; !signals_anywhere(work) && i < work->spans.count; i++) {
        const struct span *span = &work->spans.items[i];
        if (!span->written || span->size > SIGNALS_LARGEST_FLAG)
            continue;
        for (uint64_t at = span->address / WORD * WORD; at < span->address + span->size; at += WORD)
            list(&writers, at, step, is_listed);
    }
}

void flag_steps_add_waiter(struct order_step *step) {
    list_waiter(step, true);
}

void flag_steps_remove_waiter(struct order_step *step) {
    list_waiter(step, false);
}

void flag_steps_add_writer(struct order_step *step) {
    list_writer(step, true);
}

void flag_steps_remove_writer(struct order_step *step) {
    list_writer(step, false);
}

struct order_step *flag_steps_next_waiter(uint64_t address, uint64_t tick) {
    const struct flag_step *entry = entry_after(&waiters, address, tick);
    return entry ? entry->step : NULL;
}

struct order_step *flag_steps_next_writer(uint64_t address, uint64_t tick) {
    const struct flag_step *entry = entry_after(&writers, address, tick);
    return entry ? entry->step : NULL;
}
