/* The latest launches, and what their code does with an array that they were given. A finding
 * about an array's contents uses these to name the kernel and the line. Thread-safe. */
#pragma once

#include "ledger/launch.h"
#include "ptx/analysis/dependence.h"

/* Call for each launch that the back end has accepted, while `init` is checked. */
void recent_add(struct launch *launch, CUfunction function);

/* A launch whose kernel accesses an array through one of its arguments. */
struct array_user {
    struct arena arena;
    struct launch *launch; /* Retained. */
    uint32_t pointer;      /* Among the launch's. */
    struct ptx_dependences dependences;
    /* The first of each through that argument, or null. An atomic is both. */
    const struct ptx_instruction *load, *store;
    uint32_t store_traits; /* Of the addresses of all its stores. */
};

/* False if the kernel has no PTX. Otherwise release the user. */
bool recent_describe(struct launch *launch, CUfunction function, uint32_t pointer,
                     struct array_user *user);
/* The latest launch, other than `reader`, with a store through an argument that reaches the
 * address. False if there is none. */
bool recent_find_writer(uint64_t address, const struct launch *reader, struct array_user *writer);
/* Whether any launch that is remembered was given the address. */
bool recent_has_user(uint64_t address);
/* Takes one that is zeroed. */
void recent_release(struct array_user *user);

/* The parameter that the array is passed for, or null. */
const struct parameter *recent_parameter(const struct array_user *user);
/* Adds one of the kernel's instructions as a place, and gives its marker; null if it has no line of
 * the user's. */
const char *recent_place(struct finding *finding, const char *role, const struct array_user *user,
                         const struct ptx_instruction *instruction);
