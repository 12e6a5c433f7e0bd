#include "channel/relay.h"

#include "base/numbers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Takes the result of a locking call. Neither lock guards state that a death could leave broken. */
static bool is_taken(pthread_mutex_t *lock, int result) {
    return result == 0 || (result == EOWNERDEAD && pthread_mutex_consistent(lock) == 0);
}

static bool is_served(struct relay *relay) {
    if (!is_taken(&relay->collector, pthread_mutex_trylock(&relay->collector)))
        return true;
    pthread_mutex_unlock(&relay->collector);
    return false;
}

static bool wait_for_answer(struct relay *relay) {
    enum { PAUSE_MICROSECONDS = 200 };
    while (relay->is_posted && is_served(relay))
        usleep(PAUSE_MICROSECONDS);
    return !relay->is_posted;
}

static void fill(struct relay *relay, const char *bytes, size_t size) {
    relay->length = (uint32_t)min_u64(size, sizeof relay->bytes);
    memcpy(relay->bytes, bytes, relay->length);
}

static void add_content(const struct relay *relay, struct text *text) {
    text_add_bytes(text, relay->bytes, min_u64(relay->length, sizeof relay->bytes));
}

bool relay_send(struct relay *relay, const struct text *message, struct text *answer) {
    if (!is_served(relay) || !is_taken(&relay->turn, pthread_mutex_lock(&relay->turn)))
        return false;
    /* A sender that was killed may have left a part posted. */
    bool is_answered = wait_for_answer(relay);
    for (size_t sent = 0; is_answered && sent < message->length; sent += sizeof relay->bytes) {
        fill(relay, message->bytes + sent, message->length - sent);
        relay->is_first_part = !sent;
        relay->is_posted = true;
        is_answered = wait_for_answer(relay);
    }
    if (is_answered && answer)
        add_content(relay, answer);
    pthread_mutex_unlock(&relay->turn);
    return is_answered;
}

void relay_set_up(struct relay *relay) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    /* A signal handler that sends in the middle of a message then fails, and does not hang. */
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&relay->collector, &attributes);
    pthread_mutex_init(&relay->turn, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

void relay_open(struct relay *relay) {
    is_taken(&relay->collector, pthread_mutex_lock(&relay->collector));
}

void relay_close(struct relay *relay) {
    pthread_mutex_unlock(&relay->collector);
}

bool relay_receive(struct relay *relay, struct text *message) {
    if (!relay->is_posted)
        return false;
    if (relay->is_first_part)
        text_clear(message);
    add_content(relay, message);
    return true;
}

void relay_answer(struct relay *relay, const struct text *answer) {
    fill(relay, text_string(answer), answer->length);
    relay->is_posted = false;
}
