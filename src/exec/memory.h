/* The inside of an exec_memory: its regions, and the device heap. */
#pragma once

#include "base/numbers.h"
#include "base/ranges.h"
#include "base/vector.h"
#include "exec/backing.h"
#include "exec/exec.h"

#include <pthread.h>

/* Offsets from `low` to before `high`. It is empty if `high` is 0. */
struct byte_range {
    uint64_t low, high;
};

static inline struct byte_range byte_range_join(struct byte_range a, struct byte_range b) {
    if (!a.high || !b.high)
        return a.high ? a : b;
    return (struct byte_range){min_u64(a.low, b.low), max_u64(a.high, b.high)};
}

static inline bool byte_ranges_overlap(struct byte_range a, struct byte_range b) {
    return a.low < b.high && b.low < a.high;
}

struct exec_region {
    struct range_node node; /* Its start is the region's address. */
    struct backing backing;
    unsigned flags;
    _Atomic bool freed;
    struct exec_region *older, *newer; /* Among the freed. */
    uint64_t used_by;                  /* The number of the last launch that looked it up. */
    unsigned holders;                  /* The launches that have done so and are set aside. */
    /* Where earlier launches have published to other work, as by releasing a lock. A plain write of
     * all those bytes ends that. */
    struct byte_range released;
};

struct exec_regions {
    struct range_tree tree;
    struct exec_region *oldest_freed, *newest_freed;
    size_t freed_count;
};

/* The addresses from `first` to `last`, which have one nearest region for as long as the memory's
 * `layout` is this one. */
struct exec_vicinity {
    struct exec_region *region; /* May be null. */
    uint64_t first, last, layout;
};

struct worker;

typedef VECTOR(struct exec_region *) exec_region_list;
typedef VECTOR(struct worker *) worker_list;

struct exec_memory {
    pthread_mutex_t lock; /* For all down to `heap`. No other lock is taken under it. */
    pthread_cond_t launch_ended;
    uint64_t running; /* The number of the launch that is, or 0. */
    uint64_t launch_count;
    _Atomic uint64_t layout; /* Rises whenever a region comes or goes. Read with no lock. */
    struct exec_regions regions;
    exec_region_list used;    /* By the running launch. */
    exec_region_list dropped; /* Out of the tree, but a launch may still use them. */
    struct {
        struct exec_regions regions;
        struct exec_region *oldest_backed; /* Of the freed, the first that still has host memory. */
        uint64_t next_address, used, quarantined;
    } heap;

    /* Only the running launch uses these. They are kept between launches for their buffers. */
    worker_list workers;
    void *lasting_states[OBSERVER_COUNT];
};

/* A launch runs between these two calls. The first waits for its turn, and gives it a number. */
uint64_t exec_memory_begin_launch(struct exec_memory *memory);
void exec_memory_end_launch(struct exec_memory *memory);

/* ---- For the running launch ---- */

/* The region that holds the address, or else the nearest, or null. It may be a freed one. It stays
 * as it is until the launch ends, unless it is of the heap. */
struct exec_vicinity exec_memory_nearest(struct exec_memory *memory, uint64_t address);
/* Frees one observer's shadow of every region. */
void exec_memory_free_shadows(struct exec_memory *memory, enum observer_id id);
/* The bytes were written plainly, and so no longer hold a signal. */
void exec_memory_overwrite(struct exec_memory *memory, struct exec_region *region,
                           struct byte_range bytes);
/* Adds to the region's `released` bytes, and returns them as they were. */
struct byte_range exec_memory_release(struct exec_memory *memory, struct exec_region *region,
                                      struct byte_range bytes);

/* Returns 0 if the heap would grow past `limit`. */
uint64_t exec_heap_allocate(struct exec_memory *memory, uint64_t size, uint64_t limit);
/* False unless the address is the start of a live block. */
bool exec_heap_free(struct exec_memory *memory, uint64_t address);
