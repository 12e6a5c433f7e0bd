/* What the executor tells its checks. A check is an observer: one struct of handlers in
 * exec/checks/, with a row in ptx/faults.def. The executor calls no check by name.
 *
 * Handlers run on any of the launch's host threads. A block belongs to one thread, so its state
 * needs no lock. The launch's state is shared; `run->lock` is there for it. A handler raises a
 * fault with fault_raise() of run/faults.h, and calls run_give_up() where it cannot do its work.
 *
 * An observer that is switched off costs nothing. */
#pragma once

#include "exec/run/block.h"

struct async_access;
struct exec_access;
struct mbarrier;
struct mbarrier_use;
struct taint;
struct warp_meeting;

/* These switch observers on as check families do, for the launch's flags of the same names. */
enum { EXEC_WANTS_FOOTPRINT = 1 << 30, EXEC_RECORDS_WRITES = 1 << 29, EXEC_MAY_OVERLAP = 1 << 28 };
/* As CHECK_RACE, for a kernel that has asynchronous operations or reaches other blocks. */
enum { EXEC_RACES_ASYNCHRONOUSLY = 1 << 24 };

/* And these for what explain_choose_observers() finds. */
enum {
    EXEC_RERUNS = 1 << 20,
    EXEC_FOLLOWS_NANS = 1 << 21,
    EXEC_TRACES = 1 << 22,
    EXEC_WATCHES = 1 << 23
};

/* Any handler may be null. */
struct exec_observer {
    /* Zeroed memory that the executor provides. */
    size_t launch_state_size; /* At run->states[OBSERVER_NAME]. */
    /* At block->states[OBSERVER_NAME]. One struct block runs many of the grid's blocks in turn, and
     * this is not cleared between them. */
    size_t block_state_size;
    size_t op_state_size; /* For each op that accesses memory: see observer_op_state(). */
    /* For what the observer has put in backing->shadows[] and in memory->lasting_states[]. */
    void (*free_shadow)(void *shadow);
    void (*free_lasting_state)(void *state);
    /* Those two serve one launch at a time, so a launch that is set aside takes them with it. */
    bool is_exclusive;

    /* ---- No block is running during these ---- */

    void (*launch_begins)(struct exec_run *run);
    /* Follows a handler's setting of `run->wants_pause`, once the blocks under way have ended. */
    void (*launch_pauses)(struct exec_run *run);
    void (*block_is_freed)(struct block *block);
    void (*launch_ends)(struct exec_run *run, struct exec_result *result);
    void (*launch_is_explained)(struct exec_run *run); /* The last of all. */

    /* ---- Blocks and ops ---- */

    void (*block_begins)(struct block *block);
    /* It had been set aside, while other blocks ran on its host thread. */
    void (*block_resumes)(struct block *block);
    /* The active threads, which still count as alive. */
    void (*threads_exit)(struct block *block, const struct op *op);
    /* The active threads are about to run the op. Having this handler slows every op down. */
    void (*op_begins)(struct block *block, const struct op *op);
    void (*real_becomes_integer)(struct block *block, const struct op *op);
    /* The active threads enter a function whose program has an `unset_count`. */
    void (*variables_appear)(struct block *block, struct exec_frame *frame);
    /* A thread uses a value that has undefined bits. */
    void (*taint_is_used)(struct block *block, const struct op *op, unsigned lane,
                          const struct taint *taint, enum fault_use use);

    /* ---- Memory. Only valid accesses are told, before they are made. ---- */

    /* The block is about to use the object for the first time. Here, or at any access, an observer
     * that has no need of its reads or writes should say so with observer_ignore_reads() or
     * observer_ignore_writes(): loads that nobody watches are much quicker. */
    void (*object_appears)(struct block *block, struct exec_object *object);
    void (*read)(struct block *block, const struct exec_access *access);
    /* Returns false, unless it has made the store itself with access_carry_out_store(). */
    bool (*write)(struct block *block, const struct exec_access *access);
    void (*update)(struct block *block, const struct exec_access *access); /* An atomic. */
    /* After a volatile or atomic read, or a wait at an mbarrier that succeeded. */
    void (*acquires)(struct block *block, const struct exec_access *access);
    void (*mbarrier_arrives)(struct block *block, const struct exec_access *access);
    /* The active threads have new local memory, at these offsets in each one's stack. */
    void (*stack_grows)(struct block *block, uint32_t start, uint32_t end);
    /* After a cp.async's own read and write. `from` is null if it read nothing. Left out where
     * threads copy together, which they do only with bytes that have all been written. */
    void (*copy_starts)(struct block *block, const struct exec_access *to,
                        const struct exec_access *from);
    void (*copies_are_committed)(struct block *block, const struct mask *lanes);
    /* The threads wait for all but their newest `pending` groups. */
    void (*copies_are_awaited)(struct block *block, const struct mask *lanes, uint64_t pending);

    /* ---- Bulk copies and products. Only their accesses to global memory are told above. ---- */

    void (*async_access)(struct block *block, const struct async_access *access);
    /* After a bulk copy has moved a few bytes, of which some may never have been written. */
    void (*bytes_move)(struct block *block, const struct exec_access *to,
                       const struct exec_access *from);
    /* Before its accesses, for the warpgroup that starts at that lane. */
    void (*product_begins)(struct block *block, const struct op *op, unsigned first_lane);
    /* The active threads run an OP_SUMS, an OP_GROUP_COMMIT or OP_GROUP_WAIT, or a proxy fence. */
    void (*sums_are_handled)(struct block *block, const struct op *op);
    void (*group_is_handled)(struct block *block, const struct op *op);
    void (*proxy_fence)(struct block *block);

    /* ---- Synchronisation ---- */

    void (*mbarrier_is_used)(struct block *block, const struct mbarrier_use *use);
    void (*mbarrier_phase_ends)(struct block *block, const struct mbarrier *barrier);
    /* The first and the last are by the active threads. Any of the cluster's blocks opens it. */
    void (*cluster_barrier_arrives)(struct block *block);
    void (*cluster_barrier_opens)(struct block *block);
    void (*cluster_barrier_is_passed)(struct block *block);

    void (*fence)(struct block *block, enum op_scope scope);
    /* They wait for the launch before this one; or else let the next one begin. */
    void (*meets_other_launch)(struct block *block, bool waits);
    /* Every live thread has passed one barrier. */
    void (*block_synchronizes)(struct block *block);
    /* These two are left out where all the threads come to a barrier together. The barrier's
     * `arrived` does not yet have the lanes, and the `waiters` are still parked in their paths. */
    void (*barrier_arrives)(struct block *block, unsigned number, unsigned warp, uint32_t lanes);
    void (*barrier_opens)(struct block *block, unsigned number, const struct mask *waiters);
    /* Before and after a shuffle, a vote, a matrix instruction or the like. */
    void (*warp_meets)(struct block *block, const struct warp_meeting *meeting);
    void (*warp_parts)(struct block *block, const struct warp_meeting *meeting);
    /* In place of those two, where each active warp is whole and its mask says so. Never while an
     * observer has `op_begins`. */
    void (*warps_meet)(struct block *block, const struct op *op);
    void (*warps_part)(struct block *block, const struct op *op);
};

#define OBSERVER(name, observer, families) extern const struct exec_observer observer;
#include "ptx/faults.def"

/* ---- For observers ---- */

static inline void *observer_op_state(const struct block *block, const struct op *op,
                                      enum observer_id id, size_t size) {
    return (char *)block->frame->op_states[id] + op->cache * size;
}

static inline void observer_ignore_reads(struct block *block, const struct exec_object *object,
                                         enum observer_id id) {
    block->objects.items[object->origin]->read_watchers &= ~(1u << id);
}

static inline void observer_ignore_writes(struct block *block, const struct exec_object *object,
                                          enum observer_id id) {
    block->objects.items[object->origin]->write_watchers &= ~(1u << id);
}

/* Notes that a check has left part of the launch unchecked. `give_up` must be a constant. */
void run_give_up(struct exec_run *run, const struct exec_give_up *give_up);

/* ---- For the executor ---- */

extern const struct exec_observer *const exec_observers[OBSERVER_COUNT];

/* `ids` has a bit for each observer to tell. */
#define NOTIFY_SOME(ids, event, ...)   \
    FOR_BITS (id, ids)                 \
        if (exec_observers[id]->event) \
    exec_observers[id]->event(__VA_ARGS__)

/* By a handler's place in struct exec_observer: a bit for each observer that has it. */
extern uint32_t exec_listeners[sizeof(struct exec_observer) / sizeof(void *)];

#define NOTIFY(event, block, ...)                                                             \
    FOR_BITS (id, (block)->observers &                                                        \
                      exec_listeners[offsetof(struct exec_observer, event) / sizeof(void *)]) \
    exec_observers[id]->event(block, ##__VA_ARGS__)

/* These choose the launch's observers, and give them their states. */
void observers_choose(struct exec_run *run);
void observers_end_launch(struct exec_run *run, struct exec_result *result);
void observers_add_block(struct block *block);
void observers_add_frame(struct block *block, struct exec_frame *frame);
void observers_add_object(struct block *block, struct exec_object *object);
