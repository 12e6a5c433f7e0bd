/* The happens-before relation, as a graph of steps. A step has a slot and a tick, and the steps of
 * one slot follow each other. It passes once those before it have, its work is complete, and what
 * it waits for is known. Its spans are checked then, so what is behind a callback or a wait on a
 * value is checked late, against what the host knew when it was submitted. All host threads count
 * as one, since we cannot see how they wait for each other.
 *
 * All of this needs LOCK_ORDER. */
#pragma once

#include "checks/order/atomics.h"
#include "checks/order/history.h"
#include "ledger/work.h"

typedef VECTOR(struct order_step *) step_list;

struct order_step {
    unsigned references;
    uint32_t slot;
    uint64_t tick;       /* Ticks rise across all slots. */
    struct clock *clock; /* What comes before it in other slots. */
    struct clock *known; /* What the host had seen when it was made, until it passes. */
    struct work *work;   /* Until it passes. May be null. */

    enum { STEP_WAITING, STEP_REACHED, STEP_PASSED } state;
    bool is_open;                     /* What it waits for is known to have happened. */
    bool is_closed;                   /* It has been reached, and waits for a signal. */
    bool is_followed;                 /* By some other step. */
    bool is_sought;                   /* Its signal's sender has been looked for. */
    unsigned waiting;                 /* For so many of `before`. */
    struct order_step *older, *newer; /* Among those that have not passed. */
    step_list before, after;          /* Until it passes. */
    size_t place;                     /* Among those that have been reached. */
    bool is_counted;                  /* Among the waiting ones that may signal. */
    struct range_node signal;         /* For doubts.h; its start is 0 if it is not there. */
    uint64_t search;                  /* The last one that came by. */
};

/* Two pieces of work with no order between them. Both are retained. */
struct step_race {
    struct history_conflict conflict;
    struct history_author later;
    enum atomic_verdict verdict; /* Any but ATOMIC_RACES makes it a warning. */
};

/* A dependent launch's access before its wait, and a launch that may still be running then. Both
 * are retained. */
struct overlap_race {
    struct work *earlier, *later;
    const struct work_early_access *access;
    uint64_t start, end; /* Bytes that both touch. */
    bool earlier_writes, later_writes;
};

/* What steps have found as they passed, for the caller to report once it has released the lock. */
struct step_findings {
    VECTOR(struct step_race) races;
    VECTOR(struct overlap_race) overlaps;
    bool gave_up;
};

extern struct step_findings step_findings;

uint32_t slot_create(void);
/* The slot is used again once the host has seen its last step. */
void slot_retire(uint32_t slot);

/* A step is created, told what it follows, and then started. */
struct order_step *step_create(uint32_t slot, struct work *work);
/* Takes null. */
void step_follow(struct order_step *step, struct order_step *before);
void step_start(struct order_step *step);
/* Makes `*holder` refer to the step, or to null, in place of what it did. */
void step_hold(struct order_step **holder, struct order_step *step);

/* The step's work has begun, so all that comes before it has ended. */
void step_note_begun(struct order_step *step);
/* Its work has become complete. */
void step_note_complete(struct order_step *step);
/* Goes on as if the step had waited for all that has passed in another slot. */
void step_assume_wait(struct order_step *step, uint32_t slot);

/* The host has seen this end: a step; what comes before a callback's step; what may have been
 * signalled to another process; all that has been submitted. */
void host_sees(struct order_step *step);
void host_sees_before(struct order_step *step);
void host_sees_signals(void);
void host_sees_everything(void);
bool host_has_seen(uint32_t slot, uint64_t tick);

/* Passes every step that is left, as when the process ends. */
void steps_pass_all(void);
/* Whether some step waits for the host, or for a signal that has not been seen. */
bool steps_are_held(void);
/* Call when the host has seen every step. */
void steps_forget(void);
