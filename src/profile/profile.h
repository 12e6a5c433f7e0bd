/* What a card is: its limits, and the arithmetic that decides what runs on it. Pure functions, for
 * virtual and real cards alike. The CMake target is `profile`, which needs only base/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Compute capabilities are written as in sm_86. */
enum {
    PROFILE_OLDEST_COMPILABLE = 75, /* By CUDA 13. */
    PROFILE_DRIVER_VERSION = 13000, /* Of the virtual GPU, */
    PROFILE_PTX_VERSION = 99,       /* which takes the PTX of any CUDA 13: up to 9.9. */
    PROFILE_ATTRIBUTE_COUNT = 192,
};

struct profile {
    const char *id; /* "h200"; null for a real card. */
    char name[256]; /* "NVIDIA H200" */
    bool recorded;  /* From a card, and not taken from published limits. */
    uint64_t memory;
    unsigned capability; /* The true one. */
    /* What a running program is told: a card too old for the toolkit poses as the oldest that the
     * toolkit compiles for, and keeps its own limits. Its images are judged by this too. */
    unsigned reported_capability;

    uint32_t max_grid[3], max_block[3], max_threads;
    uint32_t multiprocessors, threads_per_multiprocessor, blocks_per_multiprocessor;
    uint32_t registers_per_thread, registers_per_block, registers_per_multiprocessor;
    uint32_t register_unit;       /* A warp's registers are rounded up to this, */
    uint32_t register_partitions; /* and lie in one of this many equal parts of the file. */
    uint32_t shared_per_block, shared_per_block_opt_in, shared_per_multiprocessor;
    uint32_t shared_reserved; /* Taken by the driver from each block. */
    uint32_t shared_unit;

    int attributes[PROFILE_ATTRIBUTE_COUNT]; /* By CUdevice_attribute, with the true capability. */
};

size_t profile_count(void);
/* The first is the default. */
const struct profile *profile_at(size_t index);
/* By id, in any letter case; null if there is none. */
const struct profile *profile_find(const char *id);
/* For a real card: works out the other fields from `attributes`, leaving `name` and `memory`. */
void profile_derive(struct profile *profile);

/* ---- Launches ---- */

/* What a kernel asks of the card. */
struct profile_kernel {
    uint32_t registers;          /* A thread's; 0 if unknown. */
    uint32_t static_shared;      /* Without the driver's reserve. */
    uint32_t max_dynamic_shared; /* CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES */
    uint32_t max_threads;        /* From launch bounds; 0 for none. */
    uint32_t required_block[3];  /* From .reqntid; zeros for none. */
    bool has_carve_out;
    uint32_t carve_out; /* The percentage of the cache that it wants as shared memory. */
};

/* The first limit that a launch breaks. */
enum profile_misfit {
    PROFILE_FITS,
    PROFILE_GRID_AXIS,  /* Zero or too large, along `axis`. */
    PROFILE_BLOCK_AXIS, /* Likewise. */
    PROFILE_BLOCK_THREADS,
    PROFILE_LAUNCH_BOUNDS,
    PROFILE_REQUIRED_BLOCK,
    PROFILE_SHARED,
    PROFILE_REGISTERS,
};

/* `axis` may be null. */
enum profile_misfit profile_check_launch(const struct profile *profile,
                                         const struct profile_kernel *kernel,
                                         const uint32_t grid[3], const uint32_t block[3],
                                         uint64_t dynamic_shared, unsigned *axis);
/* The registers that the card sets aside for a block, to compare with `registers_per_block`. */
uint64_t profile_block_registers(const struct profile *profile, uint32_t registers,
                                 uint32_t threads);
/* The most threads a block that the kernel's registers and launch bounds allow. */
uint32_t profile_largest_block(const struct profile *profile, const struct profile_kernel *kernel);
/* The most registers a thread with which a block of this size fits. */
uint32_t profile_most_registers(const struct profile *profile, uint32_t threads);
/* How many blocks one multiprocessor holds at once. */
uint32_t profile_occupancy(const struct profile *profile, const struct profile_kernel *kernel,
                           uint32_t threads, uint64_t dynamic_shared);
