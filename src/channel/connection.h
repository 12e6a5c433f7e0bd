/* This process's collector, and exchanging a message with it. */
#pragma once

#include "channel/wire.h"

enum { CONNECTION_REMEMBERED = 1 << 13 };

/* Never freed, so that other threads may go on using one that has been replaced. */
struct connection {
    struct wire_shared *shared; /* The process's own memory, if it has no collector. */
    /* The numbers that this collector has given to messages, each under the message's hash. */
    _Atomic uint64_t numbers[CONNECTION_REMEMBERED];
};

/* Never null. The first call starts a collector if the process has none. */
struct connection *connection_get(void);

/* Returns false if no collector could be reached or started. `answer` may be null. It is no
 * cancellation point. */
bool connection_exchange(const struct text *message, struct text *answer);
