#include "channel/channel.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/settings.h"
#include "channel/connection.h"
#include "channel/launcher.h"
#include "channel/python.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static _Atomic(void (*)(void)) break_hook;

/* Ends, sends and frees the message. */
static bool send_message(struct text *message, struct text *answer) {
    int saved_errno = errno;
    wire_end(message);
    bool sent = connection_exchange(message, answer);
    text_free(message);
    errno = saved_errno;
    return sent;
}

static bool debugger_is_attached(void) {
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return false;
    static const char label[] = "TracerPid:";
    char line[256];
    long tracer = 0;
    while (fgets(line, sizeof line, status))
        if (string_starts_with(line, label))
            tracer = strtol(line + strlen(label), NULL, 10);
    fclose(status);
    return tracer != 0;
}

/* The collector answers with the process id of the gdb that it started, or with nothing. */
static bool summon_debugger(void) {
    enum { PAUSE_MICROSECONDS = 20000, MOST_PAUSES = 1500 };
    struct text message = {0}, answer = {0};
    /* Yama lets only ancestors attach, and gdb will be a sibling. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    wire_begin(&message, "debug");
    send_message(&message, &answer);
    pid_t debugger = (pid_t)strtol(text_string(&answer), NULL, 10);
    text_free(&answer);
    for (int i = 0; i < MOST_PAUSES && debugger > 0 && kill(debugger, 0) == 0; i++) {
        if (debugger_is_attached())
            break;
        usleep(PAUSE_MICROSECONDS);
    }
    prctl(PR_SET_PTRACER, 0);
    return debugger_is_attached();
}

static void stop_for_debugger(void) {
    void (*hook)(void) = break_hook;
    if (hook)
        hook();
    else if (debugger_is_attached() || summon_debugger())
        raise(SIGTRAP);
}

/* What the program has printed would be lost if the collector ended it now. */
static void flush_output(void) {
    if (ftrylockfile(stdout) == 0) {
        fflush_unlocked(stdout);
        funlockfile(stdout);
    }
}

bool channel_send_finding(struct finding *finding) {
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (settings_get()->halt || settings_get()->break_at_finding)
        flush_output();
    struct text message = {0}, answer = {0};
    wire_begin(&message, "finding");
    wire_finding(&message, finding);
    if (!send_message(&message, &answer))
        dprintf(STDERR_FILENO, "cuwhy: cannot reach the collector to report [%s]: %s\n",
                finding_kind_name(finding->kind), finding->title ? finding->title : "");
    finding_free(finding);
    if (string_equals(text_string(&answer), WIRE_ANSWER_BREAK))
        stop_for_debugger();
    if (string_equals(text_string(&answer), WIRE_ANSWER_HALT))
        raise(SIGKILL);
    bool stands = !string_equals(text_string(&answer), WIRE_ANSWER_SUPPRESSED);
    text_free(&answer);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return stands;
}

static void revise(const char *how, enum finding_kind kind, const char *key) {
    struct text message = {0};
    wire_begin(&message, how);
    wire_string(&message, "kind", finding_kind_name(kind));
    wire_string(&message, "key", key);
    send_message(&message, NULL);
}

void channel_withdraw(enum finding_kind kind, const char *key) {
    revise("withdraw", kind, key);
}

void channel_soften(enum finding_kind kind, const char *key) {
    revise("soften", kind, key);
}

/* An entry of a connection's table is the high bits of a hash, and a number in the rest. */
enum { NUMBER_MASK = (1 << 24) - 1, MOST_PROBES = 8 };

/* The entry that holds the hash, or else the one to put it in. */
static _Atomic uint64_t *find_entry(struct connection *connection, uint64_t hash) {
    _Atomic uint64_t *entry = NULL;
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        entry = &connection->numbers[(hash + probe) % CONNECTION_REMEMBERED];
        uint64_t held = *entry;
        if (!held || (held ^ hash) <= NUMBER_MASK)
            break;
    }
    return entry;
}

/* The number that the collector gave to the message with this hash, or 0. */
static uint32_t recall_number(struct connection *connection, uint64_t hash) {
    uint64_t held = *find_entry(connection, hash);
    return (held ^ hash) <= NUMBER_MASK ? held & NUMBER_MASK : 0;
}

/* Ends, sends and frees the message, and remembers the number that it gets. */
static uint32_t ask_for_number(struct text *message, uint64_t hash) {
    struct text answer = {0};
    send_message(message, &answer);
    uint32_t number = answer.length ? strtoul(answer.bytes, NULL, 10) & NUMBER_MASK : 0;
    text_free(&answer);
    *find_entry(connection_get(), hash) = (hash & ~(uint64_t)NUMBER_MASK) | number;
    return number;
}

void channel_give_up(const char *check, const char *reason) {
    struct connection *connection = connection_get();
    uint64_t hash = hash_bytes(reason, strlen(reason), hash_bytes(check, strlen(check), 0));
    uint32_t number = recall_number(connection, hash);
    if (!number) {
        struct text message = {0};
        wire_begin(&message, "give-up");
        wire_string(&message, "check", check);
        wire_string(&message, "reason", reason);
        ask_for_number(&message, hash);
    } else if (number <= COUNT_OF(connection->shared->give_ups)) {
        connection->shared->give_ups[number - 1]++;
    }
}

uint32_t channel_epoch(void) {
    return connection_get()->shared->epoch;
}

struct channel_running channel_kernel_started(const char *name, const struct site *site) {
    uint64_t hash = hash_bytes(name, strlen(name), (uintptr_t)site);
    uint32_t number = recall_number(connection_get(), hash);
    if (!number) {
        struct text message = {0};
        wire_begin(&message, "kernel");
        wire_string(&message, "kernel", name);
        wire_site(&message, site);
        number = ask_for_number(&message, hash);
    }
    struct wire_shared *shared = connection_get()->shared;
    for (size_t i = 0; number && i < COUNT_OF(shared->running_kernels); i++) {
        _Atomic uint32_t *slot =
            &shared->running_kernels[(hash + i) % COUNT_OF(shared->running_kernels)];
        if (atomic_compare_exchange_strong(slot, &(uint32_t){0}, number))
            return (struct channel_running){slot};
    }
    return (struct channel_running){0};
}

void channel_kernel_ended(struct channel_running running) {
    if (running.slot)
        atomic_store_explicit(running.slot, 0, memory_order_release);
}

void channel_send_device(const char *name, bool is_virtual) {
    struct text message = {0};
    wire_begin(&message, "device");
    wire_string(&message, "name", name);
    wire_boolean(&message, "virtual", is_virtual);
    struct launcher_place place = launcher_place();
    wire_integer(&message, "first_peer", place.first_peer);
    wire_integer(&message, "peer_count", place.peer_count);
    send_message(&message, NULL);
    python_check_adapters();
}

void channel_count_many(enum channel_counter counter, uint64_t count) {
    atomic_fetch_add_explicit(&connection_get()->shared->counts[counter], count,
                              memory_order_relaxed);
}

void channel_send_unchecked(const char *kernel, const char *reason) {
    struct text message = {0};
    wire_begin(&message, "unchecked");
    wire_string(&message, "kernel", kernel);
    wire_string(&message, "reason", reason);
    send_message(&message, NULL);
}

void channel_send_line(const char *text, const struct site *site) {
    struct text message = {0};
    wire_begin(&message, "line");
    wire_string(&message, "text", text);
    wire_site(&message, site);
    send_message(&message, NULL);
}

void channel_send_answer(struct finding *words, bool is_problem) {
    struct text message = {0};
    wire_begin(&message, "answer");
    wire_finding(&message, words);
    wire_boolean(&message, "is_problem", is_problem);
    send_message(&message, NULL);
    finding_free(words);
}

void channel_send_failure(const char *text) {
    struct text message = {0};
    wire_begin(&message, "failure");
    wire_string(&message, "text", text);
    send_message(&message, NULL);
}

void channel_send_event(const struct channel_event *event) {
    if (connection_get()->shared->events++ >= WIRE_MOST_EVENTS)
        return;
    struct text message = {0};
    wire_begin(&message, "event");
    wire_string(&message, "call", event->call);
    wire_string(&message, "detail", event->detail);
    if (event->on_stream)
        wire_integer(&message, "stream", event->stream);
    wire_integer(&message, "start", (int64_t)event->start);
    wire_integer(&message, "end", (int64_t)event->end);
    wire_integer(&message, "device_bytes", (int64_t)event->device_bytes);
    wire_site(&message, event->site);
    send_message(&message, NULL);
}

void channel_send_progress(const char *kernel, uint64_t blocks_done, uint64_t block_count,
                           double seconds) {
    struct text message = {0};
    wire_begin(&message, "progress");
    wire_string(&message, "kernel", kernel);
    wire_integer(&message, "blocks_done", (int64_t)blocks_done);
    wire_integer(&message, "block_count", (int64_t)block_count);
    wire_integer(&message, "seconds", (int64_t)seconds);
    send_message(&message, NULL);
}

void channel_end_progress(void) {
    channel_send_progress(NULL, 0, 0, 0);
}

void channel_set_break_hook(void (*hook)(void)) {
    break_hook = hook;
}
