/* Chooses how a kernel runs on a card. A launch whose accesses are all proved safe runs the
 * program's own kernel; any other runs a checked kernel, which checks the rest. These functions
 * need a pin. */
#pragma once

#include "base/span.h"
#include "instrument/prover.h"
#include "ledger/launch.h"

struct checked_launch {
    /* What to launch in the program's place, or null. */
    CUfunction function;
    void **parameters;
    void *heap_memory;         /* To free() once the parameters have been used. */
    const char *why_unchecked; /* Null if it is proved safe or has a function. */
    size_t sample_count;
    uint64_t room[128]; /* For the parameters, if they are few. */
    /* Bytes that it surely touches, if the race check is on. */
    struct span sample[CHECK_MAX_TOUCHES];
};

/* `handle` is the program's. With no stream the launch is a graph's. `why_fixed` is null, or says
 * why no other function can take the kernel's place. */
void checked_launch_choose(struct checked_launch *choice, struct launch *launch, CUfunction handle,
                           CUstream stream, const char *why_fixed);

/* For struct backend. */
void checked_launch_end_module(struct module *module);
