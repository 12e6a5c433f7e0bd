#include "vgpu/work/pending.h"

/* The legacy stream takes turns with a context's blocking streams. */
struct context_items {
    size_t count;
    struct pending_item *legacy; /* Its last item, */
    struct map unjoined;         /* and that of each blocking stream that has had one since. */
};

static struct range_tree items;
static struct map contexts;
/* The last item of each queue; and the latest record of each event, or node of each graph. */
static struct map last_by_queue, last_by_handle;

static struct context_items *items_of(const struct vgpu_context *context) {
    return map_get(&contexts, (uintptr_t)context);
}

static struct pending_item *first_item(void) {
    return RANGE_ITEM(range_after(&items, 0), struct pending_item, node);
}

static uintptr_t event_of(const struct operation *operation, enum operation_kind kind) {
    return operation->kind == kind ? (uintptr_t)operation->event : 0;
}

enum { SINGLE_HOLDERS = 4 };

/* Any may be null, and some may be the same. Gives the other streams that the legacy one joins. */
static const struct map *find_holders(struct stream_queue queue, const struct operation *operation,
                                      struct pending_item *holders[SINGLE_HOLDERS]) {
    const struct context_items *all = items_of(queue.context);
    holders[0] = map_get(&last_by_queue, queue.id);
    holders[1] = all && queue.blocking ? all->legacy : NULL;
    holders[2] = map_get(&last_by_handle, event_of(operation, OPERATION_WAIT));
    holders[3] = map_get(&last_by_handle, (uintptr_t)operation->executable);
    return all && queue.legacy && all->unjoined.count ? &all->unjoined : NULL;
}

bool pending_holds(struct stream_queue queue, const struct operation *operation) {
    struct pending_item *holders[SINGLE_HOLDERS];
    return items.root && (find_holders(queue, operation, holders) || holders[0] || holders[1] ||
                          holders[2] || holders[3]);
}

void pending_list_holders(struct stream_queue queue, const struct operation *operation,
                          pending_list *holders) {
    struct pending_item *single[SINGLE_HOLDERS];
    const struct map *unjoined = find_holders(queue, operation, single);
    for (size_t i = 0; i < SINGLE_HOLDERS; i++)
        if (single[i])
            VECTOR_PUSH(holders, single[i]);
    for (size_t i = 0; unjoined && i < unjoined->capacity; i++)
        if (unjoined->slots[i].value)
            VECTOR_PUSH(holders, unjoined->slots[i].value);
}

static void take_turn(struct pending_item *item) {
    struct stream_queue queue = item->queue;
    struct context_items *all = items_of(queue.context);
    if (!all)
        map_put(&contexts, (uintptr_t)queue.context, all = HEAP_NEW(struct context_items));
    all->count++;
    map_put(&last_by_queue, queue.id, item);
    if (queue.legacy) {
        all->legacy = item;
        map_free(&all->unjoined);
    } else if (queue.blocking) {
        map_put(&all->unjoined, queue.id, item);
    }
    if (item->operation.kind == OPERATION_RECORD)
        map_put(&last_by_handle, (uintptr_t)item->operation.event, item);
    if (item->operation.executable)
        map_put(&last_by_handle, (uintptr_t)item->operation.executable, item);
}

struct pending_item *pending_add(struct stream_queue queue, const struct operation *operation,
                                 uint64_t number) {
    struct pending_item *item = HEAP_NEW(struct pending_item);
    item->node.start = item->place.start = number;
    item->queue = queue;
    item->operation = *operation;
    if (queue.context) {
        pending_list holders = {0};
        pending_list_holders(queue, operation, &holders);
        for (size_t i = 0; i < holders.count; i++)
            VECTOR_PUSH(&holders.items[i]->followers, item);
        item->waiting = holders.count;
        VECTOR_FREE(&holders);
        take_turn(item);
    } else {
        item->waiting = items.root != NULL;
    }
    range_insert(&items, &item->node);
    return item;
}

void pending_note_bypass(const struct operation *operation) {
    if (operation->kind == OPERATION_RECORD)
        map_remove(&last_by_handle, (uintptr_t)operation->event);
}

static void forget(struct map *map, uint64_t key, const struct pending_item *item) {
    if (map_get(map, key) == item)
        map_remove(map, key);
}

static void end_turn(const struct pending_item *item) {
    struct context_items *all = items_of(item->queue.context);
    forget(&last_by_queue, item->queue.id, item);
    forget(&last_by_handle, event_of(&item->operation, OPERATION_RECORD), item);
    forget(&last_by_handle, (uintptr_t)item->operation.executable, item);
    forget(&all->unjoined, item->queue.id, item);
    if (all->legacy == item)
        all->legacy = NULL;
    if (!all->unjoined.count)
        map_free(&all->unjoined);
    if (!--all->count)
        free(map_remove(&contexts, (uintptr_t)item->queue.context));
}

void pending_end(struct pending_item *item, void (*release)(struct pending_item *item)) {
    if (item->queue.context)
        end_turn(item);
    range_remove(&items, &item->node);
    for (size_t i = 0; i < item->followers.count; i++)
        if (!--item->followers.items[i]->waiting)
            release(item->followers.items[i]);
    struct pending_item *first = first_item();
    if (first && !first->queue.context && first->waiting) {
        first->waiting = 0;
        release(first);
    }
    VECTOR_FREE(&item->followers);
    free(item);
}

bool pending_is_empty(void) {
    return !items.root;
}

bool pending_has_number(uint64_t number) {
    const struct range_node *found = range_at_or_before(&items, number);
    return found && found->start == number;
}

bool pending_has_context(const struct vgpu_context *context) {
    return items_of(context);
}

const struct pending_item *pending_record_of(CUevent event) {
    return map_get(&last_by_handle, (uintptr_t)event);
}
