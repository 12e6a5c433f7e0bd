#include "exec/checks/race/signals.h"

#include "exec/checks/race/order.h"

#include <string.h>

/* Between two barriers of a block. A loop that makes more is updating data, and each signal would
 * use up stamps. */
enum { MOST_SIGNALS = 256 };

void signals_begin_block(struct block *block) {
    struct block_signals *signals = &race_block_of(block)->signals;
    if (signals->has_heard)
        memset(signals->heard, 0, block->shape->width * sizeof *signals->heard);
    *signals = (struct block_signals){.heard = signals->heard};
}

static uintptr_t place_of(const struct block *block, const struct exec_access *access,
                          unsigned lane) {
    return (uintptr_t)access->object->backing->host + access_offset(block, access, lane);
}

void signals_send(struct block *block, const struct exec_access *access) {
    struct race_run *races = race_run_of(block->run);
    struct block_signals *signals = &race_block_of(block)->signals;
    bool is_few = (block->active.count - 1u) * WARP_SIZE < block->shape->count;
    if (!is_few || access->object->backing->space != PTX_GLOBAL ||
        access_scope(access) != SCOPE_DEVICE || !kernel_polls(block) ||
        instruction_polls(access->op->instruction))
        return;
    signals->has_sent = true;
    if (!signals->has_news || access->op->memory.releases || signals->count >= MOST_SIGNALS)
        return;
    signals->count++;
    FOR_ACCESSORS (lane, block, access) {
        const struct happens_before *signal =
            order_as_signal(block, order_snapshot(block, lane / WARP_SIZE, 1u << lane % WARP_SIZE));
        uintptr_t place = place_of(block, access, lane);
        pthread_mutex_lock(&block->run->lock);
        map_put(&races->signals, place,
                (void *)order_join(block, map_get(&races->signals, place), signal));
        pthread_mutex_unlock(&block->run->lock);
    }
    if (!races->has_signals)
        races->has_signals = true;
}

static void hear(struct block *block, unsigned lane, struct heard_facts facts) {
    struct block_signals *signals = &race_block_of(block)->signals;
    if (!signals->heard)
        signals->heard =
            worker_allocate_zeroed(block->worker, block->shape->width * sizeof *signals->heard);
    signals->has_heard = signals->has_news = true;
    if (facts.signalled != signals->heard[lane].signalled)
        order_learn(block, lane, facts.signalled);
    if (facts.released != signals->heard[lane].released)
        order_learn(block, lane, order_as_signal(block, facts.released));
    signals->heard[lane] = facts;
}

void signals_receive(struct block *block, const struct exec_access *access) {
    struct race_run *races = race_run_of(block->run);
    /* A relaxed poll acquires nothing from a release, which is then only a signal to it. */
    bool hears_releases = races->has_releases && access->op->memory.is_relaxed;
    if (!(races->has_signals || hears_releases) || access->object->backing->space != PTX_GLOBAL ||
        access_scope(access) != SCOPE_DEVICE || !poll_is_awaited_by_stores(block, access->op))
        return;
    FOR_ACCESSORS (lane, block, access) {
        uintptr_t place = place_of(block, access, lane);
        pthread_mutex_lock(&block->run->lock);
        struct heard_facts facts = {map_get(&races->signals, place),
                                    hears_releases ? map_get(&races->releases, place) : NULL};
        pthread_mutex_unlock(&block->run->lock);
        if (facts.signalled || facts.released)
            hear(block, lane, facts);
    }
}
