/* Passes a message through shared memory, for a process that cannot use the collector's socket: it
 * has no free descriptor, has changed its user, or no longer sees the folder. Nothing can wake the
 * collector then, so both sides poll. */
#pragma once

#include "base/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct relay {
    pthread_mutex_t
        collector;         /* Held while a collector serves. The kernel frees it if that dies. */
    pthread_mutex_t turn;  /* Held by the sender for a whole message. */
    atomic_bool is_posted; /* The bytes are a part of a message, and otherwise the answer. */
    bool is_first_part;
    uint32_t length;
    char bytes[8 << 10];
};

/* Returns false if no collector serves the relay. `answer` may be null. */
bool relay_send(struct relay *relay, const struct text *message, struct text *answer);

/* The collector's side. The memory is set up once, and opened by each collector in turn. */
void relay_set_up(struct relay *relay);
void relay_open(struct relay *relay);
void relay_close(struct relay *relay);
/* Adds a posted part to `message`, or returns false. The sender then waits for relay_answer(). */
bool relay_receive(struct relay *relay, struct text *message);
void relay_answer(struct relay *relay, const struct text *answer);
