/* What the functions that the driver provides to device code share. */
#pragma once

#include "exec/run/value.h"

/* One thread's call. */
struct invocation {
    struct block *block;
    const struct op *op;
    unsigned lane;
};

struct builtin {
    const char *name;
    uint64_t (*run)(const struct invocation *call);
};

/* Arguments are counted in words: a struct has one for each 8 bytes. */
static inline uint64_t builtin_argument(const struct invocation *call, unsigned index) {
    bool is_given = index + 1 < call->op->source_count;
    return is_given
               ? value_get(call->block, block_source(call->block, call->op, index + 1), call->lane)
               : 0;
}

static inline const struct builtin *builtin_find(const struct builtin *list, size_t count,
                                                 const char *name) {
    for (size_t i = 0; i < count; i++)
        if (string_equals(list[i].name, name))
            return &list[i];
    return NULL;
}

/* As the device's malloc() and free(). */
uint64_t builtin_allocate(const struct invocation *call, uint64_t size);
uint64_t builtin_free(const struct invocation *call);

/* ---- device_runtime.c: launches from a kernel ---- */

/* Null for a function that it lacks. */
const struct builtin *device_runtime_find(const char *name);
bool device_runtime_has_children(const struct exec_run *run);
/* Gives the result its children. */
void device_runtime_end(struct exec_run *run, struct exec_result *result);
