/* A growing array of any type, on the heap. A zeroed vector is empty. The macros take a pointer to
 * the vector and evaluate it more than once. Growing moves the items. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define VECTOR(type)            \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define VECTOR_RESERVE(vector, wanted)                                                          \
    ((vector)->capacity >= (wanted)                                                             \
         ? (void)0                                                                              \
         : (void)((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (wanted), \
                                                sizeof *(vector)->items)))

/* Takes a value or a compound literal, which must not read the vector. */
#define VECTOR_PUSH(vector, ...)                          \
    do {                                                  \
        VECTOR_RESERVE(vector, (vector)->count + 1);      \
        (vector)->items[(vector)->count] = (__VA_ARGS__); \
        (vector)->count++;                                \
    } while (0)

#define VECTOR_LAST(vector) ((vector)->items[(vector)->count - 1])

#define VECTOR_FREE(vector)                                 \
    (free((void *)(vector)->items), (vector)->items = NULL, \
     (vector)->count = (vector)->capacity = 0)

/* For the macros: gives room for at least `wanted` items, and updates the capacity. */
void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
