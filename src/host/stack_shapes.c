#include "host/stack_shapes.h"

#include "base/heap.h"
#include "base/map.h"

#include <stdatomic.h>

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

/* Its numbers count words. It has no lock: one that is read while it is written gives a digest that
 * no walk has had. */
struct stack_shape {
    _Alignas(64) _Atomic uint32_t depth;
    _Atomic uint16_t count;
    _Atomic uint16_t places[SITE_MOST_STEPS]; /* From the bottom. */
};

static struct stack_shape stack_shapes[64][STACK_SHAPE_CHOICES];

static struct stack_shape *shapes_at(uint32_t depth) {
    return stack_shapes[hash_step(0, depth) % COUNT_OF(stack_shapes)];
}

static uint64_t add_address(uint64_t digest, uintptr_t address, uint64_t place) {
    digest = (digest ^ address) * 0x9e3779b97f4a7c15U;
    return (digest << 32 | digest >> 32) + place;
}

__attribute__((no_sanitize("address"))) uint64_t stack_shape_digest(struct stack_extent stack,
                                                                    unsigned choice) {
    const uintptr_t *bottom = stack.bottom;
    uint32_t depth = stack.depth;
    struct stack_shape *shape = &shapes_at(depth)[choice];
    if (!depth || LOAD(shape->depth) != depth)
        return 0;
    uint64_t digest = (uint64_t)depth << 48;
    for (size_t i = 0, count = LOAD(shape->count); i < count; i++) {
        uint32_t place = LOAD(shape->places[i]);
        if (place >= depth)
            return 0;
        digest = add_address(digest, bottom[place], place);
    }
    return digest;
}

__attribute__((no_sanitize("address"))) uint64_t
stack_shape_learn(struct stack_extent stack, const struct site_stack *walked) {
    static atomic_uint last_choice;
    const uintptr_t *bottom = stack.bottom;
    uint32_t depth = stack.depth;
    uint16_t places[SITE_MOST_STEPS], count = 0;
    uint64_t digest = (uint64_t)depth << 48;
    for (size_t i = 0; i < walked->slot_count; i++) {
        const uintptr_t *slot = walked->slots[i];
        if (!slot || slot - bottom > UINT16_MAX || slot - bottom >= (ptrdiff_t)depth)
            return 0;
        if (slot >= bottom)
            digest = add_address(digest, *slot, places[count++] = (uint16_t)(slot - bottom));
    }
    if (!count)
        return 0;
    struct stack_shape *shapes = shapes_at(depth), *shape = NULL;
    for (unsigned choice = STACK_SHAPE_CHOICES; choice--;) {
        if (stack_shape_digest(stack, choice) == digest)
            return digest;
        shape = LOAD(shapes[choice].depth) ? shape : &shapes[choice];
    }
    shape = shape ? shape : &shapes[++last_choice % STACK_SHAPE_CHOICES];
    for (size_t i = 0; i < count; i++)
        STORE(shape->places[i], places[i]);
    STORE(shape->count, count);
    STORE(shape->depth, depth);
    return digest;
}
