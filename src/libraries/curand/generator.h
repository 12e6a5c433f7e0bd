/* cuRAND's generators as the program has set them, and where the virtual GPU gets their numbers. */
#pragma once

#include "libraries/curand/lanes.h"
#include "libraries/library.h"

enum {
    CURAND_NOT_INITIALIZED = 101,
    CURAND_ALLOCATION_FAILED,
    CURAND_TYPE_ERROR,
    CURAND_OUT_OF_RANGE,
    CURAND_LENGTH_NOT_MULTIPLE,
    CURAND_LAUNCH_FAILURE = 201,
    CURAND_ARCH_MISMATCH = 204,
};

enum ordering {
    ORDERING_BEST = 100,
    ORDERING_DEFAULT,
    ORDERING_SEEDED,
    ORDERING_LEGACY,
    ORDERING_DYNAMIC,
    ORDERING_QUASI = 201,
};

struct generator_type {
    const char *name;
    int value;
    enum engine_kind engine;
    /* For each pseudorandom ordering, its count of lanes; any but 0 if the generator is borrowed.
     */
    uint32_t lanes[ORDERING_DYNAMIC - ORDERING_BEST + 1];
    /* It needs tables that only NVIDIA's library has, so that library's host generator is used. */
    bool is_borrowed;
    bool is_quasi, is_wide, has_no_offset;
    bool starts_once;      /* Its host generator starts again in another way than a card does. */
    bool is_best_for_card; /* Only a card has its best ordering. */
};

/* Null for an unknown value. */
const struct generator_type *generator_type_of(int64_t value);

struct generator {
    struct library_handle handle;
    const struct generator_type *type;
    bool is_on_host;
    enum ordering ordering;
    uint32_t dimensions;
    uint64_t seed;
    uint64_t offset;       /* Where it starts again after a change. It grows by each turn. */
    uint64_t item;         /* The next of `supply`. */
    struct supply *supply; /* Null after a change. */
};

extern const struct library_kind generator_kind;
extern const struct library_row curand_distribution_rows[];

/* A function of NVIDIA's own cuRAND, or null if that is not installed. */
void *generator_borrow(const struct library_call *call, const char *symbol);
/* Has the next numbers come from the generator's present settings. */
void generator_restart(struct generator *generator);

/* Gives the call the generator's next `count` values. Uses the call's state. */
void generator_reserve(struct library_call *call, const struct draw *draw, uint64_t count);
/* Computes those values. If a graph runs the call again, it gets new ones. */
void generator_fill(struct library_call *call, void *values);

/* Refuses a mean that cuRAND's Poisson distribution cannot have. */
void curand_require_lambda(struct library_call *call, double lambda);
