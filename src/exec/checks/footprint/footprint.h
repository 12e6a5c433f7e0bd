/* Records which bytes of global memory a launch reads and writes, and whether it synchronises with
 * other work through memory. */
#pragma once

#include "exec/checks/footprint/byte_set.h"
#include "exec/events.h"

enum footprint_way { FOOTPRINT_READ, FOOTPRINT_WRITTEN, FOOTPRINT_UPDATED, FOOTPRINT_WAYS };

/* What the launch has done in one region. It is the region's shadow until the launch ends. */
struct region_use {
    struct exec_region *region;
    struct byte_set bytes[FOOTPRINT_WAYS];
    /* Volatile and atomic accesses, as struct byte_range gives them. `low` is kept inverted. */
    struct shared_range {
        _Atomic uint64_t not_low, high;
    } awaited, signalled, released;
};

struct footprint_run {
    VECTOR(struct region_use *) uses; /* Under the run's lock. */
    _Atomic bool involves_host;
};

struct region_use *footprint_use_of(struct block *block, struct exec_region *region);

/* ---- signals.c ---- */

/* For volatile and atomic accesses to global memory. */
void signals_note_write(struct block *block, const struct exec_access *access);
void signals_note_read(struct block *block, const struct exec_access *access);
/* Whether the atomic may be how a thread waits for a store, a copy or a fill by other work. */
bool signals_may_be_awaited(const struct block *block, const struct exec_access *access);
/* At the launch's end: whether its signals in this region lead to or from other work. */
bool signals_leave_launch(const struct exec_run *run, struct region_use *use);
