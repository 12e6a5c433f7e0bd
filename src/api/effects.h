/* What a call that succeeds does to memory and to the order of work. effects.def has each call's.
 */
#pragma once

#include "api/table.h"

enum api_effect {
    /* It may write any memory and order any work. So may a call that has no row. */
    EFFECT_UNKNOWN,
    EFFECT_NONE,

    /* Its handler says which bytes and which work. One that does not counts as unknown. */
    EFFECT_LAUNCHES,
    EFFECT_COPIES, /* Or fills. */
    EFFECT_ALLOCATES,
    EFFECT_FREES,
    EFFECT_CALLS_HOST,
    EFFECT_USES_VALUES, /* Its stream writes or waits for values in memory. */
    EFFECT_ENDS_CONTEXT,
    EFFECT_SETS_EXECUTABLE, /* It makes or changes an executable graph. */

    /* These follow from the stream, events, context or node among its arguments. */
    EFFECT_TAKES_TURN,       /* On its stream, touching nothing that cuwhy follows. */
    EFFECT_WAITS_FOR_STREAM, /* The host waits, or learns that the work has ended. */
    EFFECT_WAITS_FOR_EVENTS,
    EFFECT_WAITS_FOR_CONTEXT,
    EFFECT_RECORDS_EVENT,
    EFFECT_STREAM_WAITS,    /* For an event. */
    EFFECT_CONTEXT_RECORDS, /* An event, after all its work so far. */
    EFFECT_CONTEXT_WAITS,   /* All its later work, for an event. */
    EFFECT_SIGNALS,         /* Its stream signals another API or process. */
    EFFECT_AWAITS_SIGNAL,   /* Its stream waits for another API or process. */
    EFFECT_MAY_WAIT,        /* A card may wait for its work here, but does not promise to. */
    EFFECT_SHARES_MEMORY,   /* Another process or device may write memory from now on. */
    EFFECT_WRITES_UNSEEN,   /* It takes a turn, and writes memory that cuwhy does not work out. */
    EFFECT_ADDS_NODE,
    EFFECT_SETS_NODE,
};

extern uint8_t api_effects[API_COUNT];

/* Call once, before api_effect_of(). */
void api_effects_start(void);

static inline enum api_effect api_effect_of(enum api_id id) {
    return api_effects[id];
}

static inline bool api_effect_is_wait(enum api_effect effect) {
    return effect >= EFFECT_WAITS_FOR_STREAM && effect <= EFFECT_WAITS_FOR_CONTEXT;
}
