/* atom and red. Threads take their turns in lane order. */
#include "exec/run/partial_sums.h"
#include "exec/run/taint.h"

#define SWAP(type) __sync_bool_compare_and_swap((type *)memory, (type)old, (type)updated)

#define LOAD(type) __atomic_load_n((const type *)memory, __ATOMIC_RELAXED)

static uint64_t load(const void *memory, unsigned size) {
    return size == 4   ? LOAD(uint32_t)
           : size == 8 ? LOAD(uint64_t)
           : size == 2 ? LOAD(uint16_t)
                       : LOAD(uint8_t);
}

static bool swap(void *memory, unsigned size, uint64_t old, uint64_t updated) {
    return size == 4   ? SWAP(uint32_t)
           : size == 8 ? SWAP(uint64_t)
           : size == 2 ? SWAP(uint16_t)
                       : SWAP(uint8_t);
}

uint64_t atomic_update_element(struct block *block, const struct op_atomic *atomic, unsigned size,
                               const struct backing *backing, uint64_t offset, uint64_t b,
                               uint64_t c) {
    bool is_private = backing->space != PTX_GLOBAL;
    uint8_t *memory = backing->host + offset;
    for (;;) {
        uint64_t old = load(memory, size);
        uint64_t updated = atomic->update[is_private](old, b, c, 0, atomic->mode[is_private]);
        if ((old ^ updated) << (64 - 8 * size) == 0)
            return old;
        block->has_advanced = true;
        if (is_private || block->run->worker_count == 1) {
            element_write(memory, size, updated);
            return old;
        }
        if (swap(memory, size, old, updated))
            return old;
    }
}

static unsigned element_count(const struct op *op) {
    return (op->source_count - 1) >> op->memory.atomic->swaps;
}

static unsigned __int128 operand_128(const struct block *block, const struct op *op, unsigned lane,
                                     unsigned first) {
    return value_get(block, block_source(block, op, first), lane) |
           (unsigned __int128)value_get(block, block_source(block, op, first + 1), lane) << 64;
}

__attribute__((target("cx16"), noinline)) static void
swap_128(struct block *block, const struct op *op, unsigned lane, unsigned __int128 *memory) {
    bool compares = op->memory.atomic->swaps;
    unsigned __int128 wanted = operand_128(block, op, lane, compares ? 3 : 1), guess,
                      old = operand_128(block, op, lane, 1);
    do {
        guess = old;
        old = __sync_val_compare_and_swap(memory, guess, wanted);
    } while (old != guess && !compares);
    block->has_advanced |= old == guess && old != wanted;
    block->worker->scratch[0][lane] = (uint64_t)old;
    block->worker->scratch[1][lane] = (uint64_t)(old >> 64);
}

/* Leaves the old elements in the scratch lanes. */
static inline void update_place(struct block *block, const struct op *op, unsigned lane,
                                const struct backing *backing, uint64_t offset) {
    unsigned size = op->memory.element_size;
    if (op->memory.atomic->is_128_bits) {
        swap_128(block, op, lane, (unsigned __int128 *)(backing->host + offset));
        return;
    }
    uint64_t other =
        op->memory.atomic->swaps ? value_get(block, block_source(block, op, 2), lane) : 0;
    for (unsigned i = 0; i < element_count(op); i++) {
        uint64_t operand = value_get(block, block_source(block, op, 1 + i), lane);
        lanes_put(block->worker->scratch[i], size == 8, lane,
                  atomic_update_element(block, op->memory.atomic, size, backing, offset + i * size,
                                        operand, other));
    }
}

static void update_lane(struct block *block, const struct op *op, unsigned lane) {
    struct lane_access request = lane_access_of(block, op, lane, FAULT_ATOMIC);
    struct exec_access access;
    if (!lane_access_check(block, &request, &access)) {
        for (unsigned i = 0; i < element_count(op); i++)
            lanes_put(block->worker->scratch[i], op->memory.element_size == 8, lane, 0);
        return;
    }
    partial_sums_settle(block, access.object);
    NOTIFY_SOME(access.object->write_watchers, update, block, &access);
    update_place(block, op, lane, access.object->backing, access.offset);
    if (op->result_count)
        access_acquire(block, &access);
}

/* All the threads' updates of one global counter, total or maximum, in a single exchange. */
static void update_one_place(struct block *block, const struct exec_access *access) {
    const struct op_atomic *atomic = access->op->memory.atomic;
    unsigned size = access->op->memory.size;
    const void *operands = value_lanes(block, block_source(block, access->op, 1));
    uint8_t *memory =
        access->object->backing->host + access_offset(block, access, block->active.first);
    uint64_t first, last;
    do {
        first = last = load(memory, size);
        FOR_ACTIVE (lane, block) {
            lanes_put(block->worker->scratch[0], size == 8, lane, last);
            last = atomic->update[0](last, lanes_get(operands, size == 8, lane), 0, 0,
                                     atomic->mode[0]);
        }
    } while (last != first && !swap(memory, size, first, last));
    block->has_advanced |= last != first;
}

static void add_words(struct block *block, const struct exec_access *access, bool is_contended) {
    const uint32_t *addends = value_lanes(block, block_source(block, access->op, 1));
    uint32_t *olds = (uint32_t *)block->worker->scratch[0], any = 0;
    const struct exec_access places = *access;
    uint8_t *host = access->object->backing->host;
    FOR_ACTIVE (lane, block) {
        uint32_t *word = (uint32_t *)(host + access_offset(block, &places, lane)),
                 addend = addends[lane];
        olds[lane] = is_contended ? __atomic_fetch_add(word, addend, __ATOMIC_SEQ_CST)
                                  : (*word += addend) - addend;
        any |= addend;
    }
    block->has_advanced |= any != 0;
}

static void update_places(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    const struct backing *backing = access->object->backing;
    bool is_contended = backing->space == PTX_GLOBAL && block->run->worker_count > 1;
    bool is_plain = op->source_count == 2 && op->memory.size >= 4;
    if (is_contended && partial_sums_add(block, access))
        return;
    if (!is_contended && op->memory.atomic->adds_integers && !op->result_count)
        partial_sums_add_into(block, access, backing->host);
    else if (is_plain && is_contended && access_is_one_place(block, access))
        update_one_place(block, access);
    else if (op->memory.atomic->adds_integers && op->memory.size == 4)
        add_words(block, access, is_contended);
    else
        FOR_ACTIVE (lane, block)
            update_place(block, op, lane, backing, access_offset(block, access, lane));
}

/* Observers hear one by one of updates that may publish earlier writes, so that each thread learns
 * only of those before its own. */
static bool update_together(struct block *block, const struct op *op) {
    struct exec_access access;
    if ((block->observers && (block->has_fenced || op->memory.releases)) ||
        !access_plan(block, op, FAULT_ATOMIC, &access))
        return false;
    NOTIFY_SOME(access.object->write_watchers, update, block, &access);
    update_places(block, &access);
    if (op->result_count)
        access_acquire(block, &access);
    return true;
}

bool atomic_run(struct block *block, const struct op *op) {
    if (block_source(block, op, 0)->tainted)
        taint_report_use(block, op, block_source(block, op, 0), FAULT_USE_ADDRESS);
    if (!update_together(block, op))
        FOR_ACTIVE (lane, block)
            update_lane(block, op, lane);
    for (unsigned i = 0; i < op->result_count; i++)
        value_set_lanes(block, op_results(op)[i], block->worker->scratch[i], ORIGIN_NONE);
    if (block->staged_taints.count)
        taint_commit(block);
    return !block_has_failed(block);
}
