/* Knows a native stack again without walking it. A shape says where a stack's return addresses lie.
 * If those places hold the addresses that they held at an earlier walk, it is the same stack: each
 * address tells its function, and so where the next one lies. These functions are thread-safe. */
#pragma once

#include "host/peek.h"
#include "host/stack.h"

enum { STACK_SHAPE_CHOICES = 4 };

/* The calling thread's stack, from a word that holds a return address up to its end. */
struct stack_extent {
    const uintptr_t *bottom;
    uint32_t depth; /* In words; 0 on a stack that is not the thread's own. */
};

static inline struct stack_extent stack_extent_from(const uintptr_t *bottom) {
    uintptr_t top = peek_stack_top();
    return (struct stack_extent){bottom,
                                 top ? (uint32_t)((top - (uintptr_t)bottom) / sizeof *bottom) : 0};
}

/* Stands for what the stack holds in one of the shapes that stacks of its depth have had. 0 if
 * there is no such shape. */
uint64_t stack_shape_digest(struct stack_extent stack, unsigned choice);
/* Learns the stack's shape from a walk of it. Gives its digest, or 0 if it has none. */
uint64_t stack_shape_learn(struct stack_extent stack, const struct site_stack *walked);
