/* How each framework behaves, where that changes what a check concludes. */
#pragma once

#include "ledger/allocations.h"
#include "ledger/call.h"

struct traits {
    bool raises_failures;     /* Its user cannot overlook a failed call. */
    bool hides_calls;         /* Its user does not know which CUDA calls it makes. */
    bool frees_by_reference;  /* Its objects free what they own once nothing refers to them. */
    bool frees_only_blocks;   /* Outside its pool it gives raw pointers, which no object frees. */
    bool explains_full_pool;  /* Its adapter says when its pool has given up asking the driver. */
    bool indexes_by_tile;     /* A block's share of an array has no tie to its count of threads. */
    bool fetches_only_to_use; /* Its copies to ordinary host memory are of whole, typed arrays. */
    /* A block of its "pool" is a whole allocation, whose free it has put off. */
    bool defers_frees;
    /* Part of the path of a frame that allocates for its pool; "" if it allocates for nothing else;
     * null if it has no pool that keeps memory on purpose. */
    const char *pool_file;
    enum {
        ARGUMENTS_UNCHECKED,
        ARGUMENTS_CONVERTED, /* It converts scalars, but may pass the wrong sort of array. */
        ARGUMENTS_INFERRED,  /* It compiles the kernel for the arguments, so they always fit. */
    } arguments;
    const char *parameter_prefix; /* What it may put before the user's name for one, or null. */
    const char *array_class;      /* Its C++ class that begins with an array's pointer, or null. */
    const char *symbol_prefix;    /* Of the variables whose names it makes up, or null. */
    const char *library_prefix;   /* Of its libraries, which its user cannot rebuild, or null. */
};

const struct traits *traits_of(enum cuwhy_framework framework);

static inline const struct traits *traits_of_call(struct call *call) {
    return traits_of(call_framework(call));
}

/* Of the framework that made the allocation. */
const struct traits *traits_of_allocation(const struct allocation *allocation);
/* Whether a framework made the allocation for its pool. */
bool traits_is_for_pool(const struct allocation *allocation);

/* Whether any framework's `array_class`, `symbol_prefix` or `library_prefix` matches. */
bool traits_is_array_class(const char *declaration);
bool traits_is_made_up_symbol(const char *symbol);
bool traits_is_framework_library(const char *file_name);
