/* How a running kernel reports faults, and what its reports mean.
 *
 * The first thread to fault at a point claims the point's slot, writes its record into the host's
 * memory, where it outlives the context, and rings a bell there. All threads add to the slot's
 * tally in the device's memory. The host frees the slot by zeroing both. Each thread then makes
 * its access, and the card decides whether the launch fails. Slot 0 takes the faults that are sure
 * to fail it. */
#pragma once

#include "instrument/launch.h"

struct check_record {
    uint32_t point_plus_one; /* Written last. */
    uint32_t launch;
    uint32_t object; /* An object's index, or CHECK_FROM_TABLE. An index fault's axis. */
    uint32_t shape;  /* enum check_shape */
    /* For an index fault these are the index, the array's address and the axis's extent. */
    uint64_t address;
    struct check_bounds bounds;
    uint64_t thread; /* Its block's place in the grid times 1024, plus its place in the block. */
    uint64_t bell;   /* In slot 0, set by the host: the device's address of a uint32_t. */
    uint64_t unused;
};

/* The addresses and the first thread are kept as maxima, so that zero is where they start. */
struct check_tally {
    uint64_t owner; /* launch << 32 | object */
    uint64_t threads;
    uint64_t not_lowest, highest; /* Of the addresses, with the top bit flipped. */
    uint64_t not_first;           /* thread << CHECK_ADDRESS_BITS | the low bits of its address */
    uint64_t is_published;        /* The record has reached the host. */
    uint64_t unused[2];
};

enum { CHECK_ADDRESS_BITS = 24 };

/* An object that was found in the check parameter's table. The low bits are where. */
#define CHECK_FROM_TABLE 0x80000000u
#define CHECK_IS_LIVE 0x40000000u
#define CHECK_IS_INTERIOR 0x20000000u /* The pointer was not at its start. */
#define CHECK_IS_COMPUTED 0x10000000u /* The pointer came of arithmetic that was not traced. */

enum check_shape {
    SHAPE_ALIGNMENT_MASK = 0xff,
    SHAPE_COUNTED = 1 << 8, /* This thread has faulted here before. */
    SHAPE_INDEX = 1 << 9,
    SHAPE_INDEX_WRITE = 1 << 10,
    SHAPE_LENGTH_SHIFT = 11, /* The rest is the size of an access that has no fixed one. */
};

/* `tally` is null if it could not be read. `is_fatal` says that the record is slot 0's, or
 * that the card ended the launch with an address error. The fault points into the plan's module. */
struct fault check_fault_of(const struct check_plan *plan, const struct check_launch *launch,
                            const struct check_record *record, const struct check_tally *tally,
                            bool is_fatal);
