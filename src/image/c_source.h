/* Reads declarations out of CUDA C without compiling it. What is doubtful is left unknown. */
#pragma once

#include "base/arena.h"
#include "image/value_type.h"

#include <stdbool.h>

struct c_declaration {
    const char *name; /* Null if it has none. */
    const char *text; /* The type, tidied: "const float *". */
    bool is_pointer;
    const struct value_type *type; /* Its own, or what it points to; null if not a built-in one. */
};

/* One declaration, such as "const float *__restrict__ x" or "unsigned long". `source`, which may be
 * null, is searched for typedefs. */
struct c_declaration c_parse_declaration(struct arena *arena, const char *text, size_t length,
                                         const char *source);
/* The parameters of the one kernel of this name that has `count` of them; else null. */
struct c_declaration *c_find_kernel(struct arena *arena, const char *source, const char *name,
                                    uint32_t count);

enum { C_MOST_AXES = 4 };

struct c_array {
    const struct value_type *type; /* Null if not a built-in one. */
    uint32_t rank;
    int64_t shape[C_MOST_AXES]; /* 0 where the extent is not a literal. */
};

/* The last __shared__, __constant__ or __device__ array of this name. */
bool c_find_array(struct arena *arena, const char *source, const char *name, struct c_array *array);
