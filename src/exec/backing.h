/* A stretch of host memory that stands for device memory, and which of its bytes have been written.
 * Threads may share one. */
#pragma once

#include "exec/observers.h"
#include "ptx/ptx.h"

struct backing {
    uint8_t *host;
    uint64_t size;
    enum ptx_space space;
    /* Bytes before the prefix are written, whatever their bits say. So a buffer that is filled from
     * its start costs no bits and no checks. */
    _Atomic uint64_t written_prefix;
    _Atomic uint64_t *written; /* A bit for each byte. Null if all always count as written. */
    bool has_bits;             /* Of shared memory: some may be set. */
    bool lacks_bits;           /* It should have them, but the host had no room. */
    _Atomic bool
        has_long_runs; /* Of set bits. Until then, clearing them must not touch their pages. */
    void *_Atomic shadows[OBSERVER_COUNT]; /* What each observer keeps about the bytes. */
};

/* Zeroed memory that costs nothing until it is touched. Null if the host refuses. */
void *sparse_allocate(size_t size);
void sparse_free(void *memory, size_t size);

void backing_init(struct backing *backing, enum ptx_space space, void *host, uint64_t size,
                  bool tracked);
/* Frees the shadow state. The host memory is the caller's. */
void backing_release(struct backing *backing);

bool backing_check_written(struct backing *backing, uint64_t offset, uint64_t size);

/* True only if the bytes are written, and then mostly, where there are at most 32. */
static inline bool backing_has_element(const struct backing *backing, uint64_t offset,
                                       unsigned size) {
    if (offset + size <= backing->written_prefix)
        return true;
    uint64_t wanted = ((uint64_t)1 << size % 64) - 1;
    return size <= 32 && (backing->written[offset / 64] >> offset % 64 & wanted) == wanted;
}

static inline bool backing_is_written(struct backing *backing, uint64_t offset, uint64_t size) {
    return offset + size <= backing->written_prefix || backing_check_written(backing, offset, size);
}

/* A bit for each unwritten byte of at most 32. */
uint32_t backing_unwritten_bytes(const struct backing *backing, uint64_t offset, unsigned size);
void backing_mark_written(struct backing *backing, uint64_t offset, uint64_t size);
/* The same, and quicker for a few bytes that mostly are already. */
static inline void backing_mark_element_written(struct backing *backing, uint64_t offset,
                                                unsigned size) {
    if (!backing_has_element(backing, offset, size))
        backing_mark_written(backing, offset, size);
}

void backing_mark_unwritten(struct backing *backing, uint64_t offset, uint64_t size);
/* The first offset in [offset, end) whose state is `written`, or `end`. */
uint64_t backing_find(const struct backing *backing, uint64_t offset, uint64_t end, bool written);
