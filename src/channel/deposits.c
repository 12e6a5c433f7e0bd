#include "channel/deposits.h"

#include "channel/connection.h"

#include <errno.h>
#include <unistd.h>

void deposits_prepare(deposit_messages *messages, const void *holder,
                      const struct finding *finding) {
    struct text message = {0};
    wire_begin(&message, "deposit");
    wire_integer(&message, "holder", (int64_t)(uintptr_t)holder);
    /* Two threads may send theirs in the other order. */
    wire_integer(&message, "time", (int64_t)channel_clock());
    if (finding)
        wire_finding(&message, finding);
    wire_end(&message);
    VECTOR_PUSH(messages, message);
}

void deposits_send(deposit_messages *messages) {
    int saved_errno = errno;
    for (size_t i = 0; i < messages->count; i++) {
        connection_exchange(&messages->items[i], NULL);
        text_free(&messages->items[i]);
    }
    VECTOR_FREE(messages);
    errno = saved_errno;
}

void deposits_set_pending(enum pending_check check, bool is_pending) {
    /* A forked child must not clear its parent's. */
    static _Atomic pid_t owners[PENDING_CHECK_COUNT];
    if ((owners[check] != 0) == is_pending)
        return;
    pid_t own = getpid();
    if (atomic_exchange(&owners[check], is_pending ? own : 0) == (is_pending ? 0 : own))
        connection_get()->shared->pending[check] += is_pending ? 1 : -1;
}
