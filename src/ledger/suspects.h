/* The launches that may have caused an error which ended a context, and what else is known of it.
 */
#pragma once

#include "host/assert_text.h"
#include "host/callers.h"
#include "ledger/operator.h"

/* The words among a launch's arguments that may be pointers. Large structs are left out, since
 * their unused parts hold old values. */
struct pointer_words {
    uint8_t count;
    uint8_t slots[10];
    uint64_t values[10];
};

/* `parameters` is the launch's list, which the driver has read without harm; or null. */
void pointer_words_from_list(struct pointer_words *words, const struct signature *signature,
                             void *const *parameters);
void pointer_words_from_launch(struct pointer_words *words, const struct launch *launch);

struct suspect {
    const char *name;
    const struct kernel *kernel; /* May be null. */
    const struct site *site;
    const struct site *graph_site; /* Where the graph that it is a node of was launched, or null. */
    const struct callers *callers; /* May be null. */
    uint64_t last_allocation;      /* The serial number of the latest one at its launch. */
    struct pointer_words pointers;
};

struct violation {
    uint64_t count;   /* Of the elements, or rows, that break a guard. */
    uint64_t element; /* The first of them, row by row, */
    uint64_t bits;    /* and what it holds. */
    int64_t highest;  /* Of all the values that break it, if they are integers. */
};

struct suspects {
    VECTOR(struct suspect) all;
    bool has_older; /* Others came before them, and have been forgotten. */
    /* The last guard that was broken, or null. Its operator is retained. */
    const struct guard *guard;
    struct operator_call *op;
    struct violation violation;
    bool has_text;
    struct assert_text text;
};
