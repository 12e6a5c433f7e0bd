/* A clock is a radix tree over slots, whose nodes are counted and copied on writing. */
#include "checks/order/clock.h"

#include "base/heap.h"
#include "base/numbers.h"

#include <stdbool.h>
#include <stdlib.h>

enum { BITS = 3, WIDTH = 1 << BITS };

struct clock {
    unsigned references, height; /* A leaf's height is 0. */
    /* `version` names the content, and `covers` another content that is nowhere later than this
     * one. That lets a join skip what an earlier join took in. */
    uint64_t version, covers;
    union {
        uint64_t ticks[WIDTH];
        struct clock *children[WIDTH];
    };
};

static uint64_t last_version;

static struct clock *share(struct clock *clock) {
    if (clock)
        clock->references++;
    return clock;
}

void clock_free(struct clock **clock) {
    struct clock *node = *clock;
    *clock = NULL;
    if (!node || --node->references)
        return;
    for (unsigned i = 0; node->height && i < WIDTH; i++)
        clock_free(&node->children[i]);
    free(node);
}

static struct clock *create(unsigned height) {
    struct clock *node = heap_resize(NULL, sizeof *node);
    *node = (struct clock){.references = 1, .height = height, .version = ++last_version};
    return node;
}

/* Makes the node the caller's alone, to be changed. */
static struct clock *own(struct clock **link, unsigned height) {
    struct clock *node = *link;
    if (!node)
        return *link = create(height);
    if (node->references > 1) {
        node->references--;
        node = *link = heap_copy(node, sizeof *node);
        node->references = 1;
        node->covers = node->version;
        for (unsigned i = 0; node->height && i < WIDTH; i++)
            share(node->children[i]);
    }
    node->version = ++last_version;
    return node;
}

static void grow(struct clock **clock, unsigned height) {
    while (*clock && (*clock)->height < height) {
        struct clock *parent = create((*clock)->height + 1);
        parent->children[0] = *clock;
        *clock = parent;
    }
}

static unsigned height_for(uint32_t slot) {
    unsigned height = 0;
    while (slot >>= BITS)
        height++;
    return height;
}

static unsigned index_at(uint32_t slot, unsigned height) {
    return slot >> height * BITS & (WIDTH - 1);
}

uint64_t clock_get(const struct clock *clock, uint32_t slot) {
    if (clock && clock->height < height_for(slot))
        return 0;
    while (clock && clock->height)
        clock = clock->children[index_at(slot, clock->height)];
    return clock ? clock->ticks[index_at(slot, 0)] : 0;
}

void clock_raise(struct clock **clock, uint32_t slot, uint64_t tick) {
    if (clock_get(*clock, slot) >= tick)
        return;
    grow(clock, height_for(slot));
    for (unsigned height = *clock ? (*clock)->height : height_for(slot); height; height--)
        clock = &own(clock, height)->children[index_at(slot, height)];
    own(clock, 0)->ticks[index_at(slot, 0)] = tick;
}

static bool is_covered(const struct clock *clock, const struct clock *by) {
    return !clock || (by && (clock == by || by->covers == clock->version));
}

/* `*link` is null or at least as high as `other`, and stands at `height`. */
static void join(struct clock **link, unsigned height, struct clock *other) {
    if (is_covered(other, *link))
        return;
    if (height > other->height) {
        join(&own(link, height)->children[0], height - 1, other);
        return;
    }
    if (is_covered(*link, other)) {
        clock_free(link);
        *link = share(other);
        return;
    }
    struct clock *node = own(link, height);
    for (unsigned i = 0; i < WIDTH; i++) {
        if (height)
            join(&node->children[i], height - 1, other->children[i]);
        else
            node->ticks[i] = max_u64(node->ticks[i], other->ticks[i]);
    }
    node->covers = other->version;
}

void clock_join(struct clock **clock, struct clock *other) {
    if (!other)
        return;
    grow(clock, other->height);
    join(clock, *clock ? (*clock)->height : other->height, other);
}
