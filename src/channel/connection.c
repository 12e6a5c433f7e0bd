#include "channel/connection.h"

#include "base/heap.h"
#include "base/settings.h"
#include "channel/discovery.h"
#include "channel/python.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MOST_STARTS = 3 };

static struct wire_shared *found_at_load;
static _Atomic(struct connection *) current;
static pthread_mutex_t replacing = PTHREAD_MUTEX_INITIALIZER;

static void unlock_in_child(void) {
    pthread_mutex_init(&replacing, NULL);
}

/* By its first CUDA call the program may have cleared its environment, changed its user or used up
 * its descriptors. */
__attribute__((constructor(101))) static void find_collector_early(void) {
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_atfork(NULL, NULL, unlock_in_child);
    found_at_load = discovery_find();
    if (found_at_load) {
        settings_inherit(found_at_load->variables);
        python_restore_environment(found_at_load);
    }
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}

/* A pytest worker names a collector of its own after this library has been loaded. */
static struct wire_shared *first_collector(void) {
    const char *named = getenv(WIRE_FOLDER_VARIABLE);
    bool is_found = found_at_load && string_equals(named, found_at_load->folder);
    struct wire_shared *shared = is_found ? NULL : discovery_open(named);
    return shared ? shared : found_at_load;
}

/* Replaces `stale`, which is null at first use, unless another thread already has. If no collector
 * can be started, a stale one stays. */
static struct connection *replace_collector(struct connection *stale) {
    static struct wire_shared private_memory;
    static int starts;
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&replacing);
    if (current == stale) {
        struct wire_shared *shared = stale ? NULL : first_collector();
        if (!shared && starts < MOST_STARTS) {
            starts++;
            shared = discovery_start(stale ? stale->shared->folder : "");
        }
        if (shared || !stale) {
            struct connection *fresh = HEAP_NEW(struct connection);
            fresh->shared = shared ? shared : &private_memory;
            current = fresh;
        }
    }
    pthread_mutex_unlock(&replacing);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return current;
}

struct connection *connection_get(void) {
    struct connection *connection = current;
    return connection ? connection : replace_collector(NULL);
}

static bool send_all(int line, const struct text *message) {
    for (size_t sent = 0; sent < message->length;) {
        ssize_t size = send(line, message->bytes + sent, message->length - sent, MSG_NOSIGNAL);
        if (size < 0 && errno != EINTR)
            return false;
        sent += size > 0 ? (size_t)size : 0;
    }
    return true;
}

static bool deliver(struct wire_shared *shared, const struct text *message, struct text *answer) {
    if (!shared->folder[0])
        return false;
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (line < 0)
        return relay_send(&shared->relay, message, answer);
    struct sockaddr_un address = wire_address(shared->folder);
    bool is_connected =
        TEMP_FAILURE_RETRY(connect(line, (struct sockaddr *)&address, sizeof address)) == 0;
    bool is_delivered = is_connected && send_all(line, message) && wire_read_to_end(line, answer);
    close(line);
    return is_connected ? is_delivered : relay_send(&shared->relay, message, answer);
}

bool connection_exchange(const struct text *message, struct text *answer) {
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    struct connection *connection = connection_get(), *tried = NULL;
    while (connection != tried && !deliver(connection->shared, message, answer)) {
        tried = connection;
        connection = replace_collector(connection);
    }
    if (connection == tried)
        connection->shared->lost_messages++;
    pthread_setcancelstate(cancellation, NULL);
    return connection != tried;
}

/* In a handler, glibc's exit() goes on with the remaining ones and flushes the streams. */
static void fail_unless_failing(int status, void *unused) {
    (void)unused;
    if (status == 0)
        exit(EXIT_FAILURE);
}

/* A collector that was killed leaves its socket behind, and findings that it had not yet printed.
 * Reaching for it once more starts its successor. A live one answers `pytest --cuwhy` with the
 * findings since its session ended, so this is the library's last destructor. */
__attribute__((destructor(101))) static void check_on_collector(void) {
    const struct connection *connection = current;
    const struct wire_shared *shared = connection ? connection->shared : first_collector();
    if (!shared || (!connection && shared->guarded != getpid()) ||
        access(wire_address(shared->folder).sun_path, F_OK) != 0)
        return;
    struct text message = {0}, answer = {0};
    wire_begin(&message, "exit");
    wire_end(&message);
    connection_exchange(&message, &answer);
    bool fails = string_starts_with(text_string(&answer), WIRE_ANSWER_FAIL);
    if (answer.length)
        dprintf(STDERR_FILENO, "%s", answer.bytes + (fails ? strlen(WIRE_ANSWER_FAIL) : 0));
    if (fails)
        on_exit(fail_unless_failing, NULL);
    text_free(&message);
    text_free(&answer);
}
