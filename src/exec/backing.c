#include "exec/backing.h"

#include "base/numbers.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALLEST_MAPPING = 128 << 10 };

void *sparse_allocate(size_t size) {
    if (size < SMALLEST_MAPPING)
        return calloc(1, size ? size : 1);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void sparse_free(void *memory, size_t size) {
    if (size < SMALLEST_MAPPING)
        free(memory);
    else if (memory)
        munmap(memory, size);
}

static size_t bitmap_size(const struct backing *backing) {
    return (backing->size / 64 + 2) * sizeof(uint64_t);
}

void backing_init(struct backing *backing, enum ptx_space space, void *host, uint64_t size,
                  bool tracked) {
    *backing = (struct backing){.host = host, .size = size, .space = space};
    if (tracked)
        backing->written = sparse_allocate(bitmap_size(backing));
    backing->lacks_bits = tracked && !backing->written;
    backing->written_prefix = backing->written ? 0 : size;
}

void backing_release(struct backing *backing) {
    if (backing->written)
        sparse_free((void *)backing->written, bitmap_size(backing));
    backing->written = NULL;
    backing->written_prefix = backing->size;
    observers_free_shadows(backing);
}

uint64_t backing_find(const struct backing *backing, uint64_t offset, uint64_t end, bool written) {
    uint64_t prefix = backing->written_prefix;
    if (offset < prefix && written)
        return min_u64(offset, end);
    for (offset = max_u64(offset, prefix); offset < end; offset = (offset | 63) + 1) {
        uint64_t word = backing->written[offset / 64];
        uint64_t matches = (written ? word : ~word) >> (offset % 64);
        if (matches)
            return min_u64(offset + (uint64_t)__builtin_ctzll(matches), end);
    }
    return end;
}

bool backing_check_written(struct backing *backing, uint64_t offset, uint64_t size) {
    uint64_t prefix = backing->written_prefix;
    uint64_t longer = backing_find(backing, prefix, backing->size, false);
    if (longer > prefix)
        atomic_compare_exchange_strong(&backing->written_prefix, &prefix, longer);
    return backing_find(backing, offset, offset + size, false) == offset + size;
}

uint32_t backing_unwritten_bytes(const struct backing *backing, uint64_t offset, unsigned size) {
    uint32_t bytes = 0;
    for (uint64_t at = max_u64(offset, backing->written_prefix); at < offset + size; at++)
        bytes |= (uint32_t)(~backing->written[at / 64] >> (at % 64) & 1) << (at - offset);
    return bytes;
}

/* Whether one host thread has it to itself. */
static bool is_private(const struct backing *backing) {
    return backing->space == PTX_SHARED || backing->space == PTX_LOCAL;
}

static void set_bits(struct backing *backing, uint64_t offset, uint64_t end, bool written) {
    /* Only global memory has neighbours that another host thread may be marking. */
    bool contended = backing->space == PTX_GLOBAL;
    if (written && backing->space == PTX_SHARED && offset < end)
        backing->has_bits = true;
    while (offset < end) {
        enum { MANY_BITS = 1 << 15 };
        if (offset % 64 == 0 && end - offset >= MANY_BITS && (written || backing->has_long_runs)) {
            memset((char *)backing->written + offset / 8, written ? 0xff : 0,
                   (end - offset) / 64 * 8);
            offset = end - end % 64;
            backing->has_long_runs = true;
            continue;
        }
        uint64_t count = min_u64(end - offset, 64 - offset % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << (offset % 64);
        _Atomic uint64_t *word = &backing->written[offset / 64];
        uint64_t old = atomic_load_explicit(word, memory_order_relaxed);
        uint64_t wanted = written ? old | bits : old & ~bits;
        offset += count;
        if (wanted == old)
            continue;
        if (count == 64 || !contended)
            atomic_store_explicit(word, wanted, memory_order_release);
        else if (written)
            atomic_fetch_or(word, bits);
        else
            atomic_fetch_and(word, ~bits);
    }
}

void backing_mark_written(struct backing *backing, uint64_t offset, uint64_t size) {
    enum { WORTH_A_SWAP = 4096 };
    uint64_t prefix = backing->written_prefix, end = offset + size;
    if (end <= prefix)
        return;
    if (offset <= prefix && is_private(backing)) {
        atomic_store_explicit(&backing->written_prefix, end, memory_order_relaxed);
        return;
    }
    if (offset <= prefix && size >= WORTH_A_SWAP &&
        atomic_compare_exchange_strong(&backing->written_prefix, &prefix, end))
        return;
    set_bits(backing, offset, end, true);
}

/* The whole pages of a long stretch go back to the host, and then read as zeros. */
static void clear_bits(struct backing *backing, uint64_t offset, uint64_t end) {
    enum { WORTH_A_CALL = 256 << 20 };
    uint64_t bytes_a_page = 8 * (uint64_t)getpagesize();
    uint64_t first = round_up(offset, bytes_a_page), last = end - end % bytes_a_page;
    if (end - offset >= WORTH_A_CALL &&
        madvise((char *)backing->written + first / 8, (last - first) / 8, MADV_DONTNEED) == 0) {
        set_bits(backing, offset, first, false);
        offset = last;
    }
    set_bits(backing, offset, end, false);
}

void backing_mark_unwritten(struct backing *backing, uint64_t offset, uint64_t size) {
    if (!backing->written)
        return;
    if (backing->space == PTX_SHARED && size == backing->size) {
        if (backing->has_bits)
            memset((void *)backing->written, 0, bitmap_size(backing));
        backing->has_bits = false;
        atomic_store_explicit(&backing->written_prefix, 0, memory_order_relaxed);
        return;
    }
    uint64_t prefix = backing->written_prefix;
    do {
        set_bits(backing, offset + size, prefix, true);
        clear_bits(backing, offset, offset + size);
    } while (prefix > offset &&
             !atomic_compare_exchange_strong(&backing->written_prefix, &prefix, offset));
}
