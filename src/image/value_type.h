/* The type of an array's elements, or of a scalar. */
#pragma once

#include <stdint.h>

struct value_type {
    const char *name;
    char kind;      /* NumPy's letter; V for a record and for whatever is unknown. */
    uint32_t size;  /* 0 if unknown. */
    uint32_t lanes; /* 4 for float4, whose `kind` is that of one lane; else 1. */
};
