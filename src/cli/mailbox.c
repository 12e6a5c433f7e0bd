#include "cli/mailbox.h"

#include "base/heap.h"
#include "channel/ancestry.h"
#include "report/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_CLIENTS = 256, MOST_JOURNAL_BYTES = 16 << 20 };

struct mailbox_client {
    int connection;
    struct text message, answer;
    bool answering;
    size_t answered;
};

static int open_in_folder(const struct collector_mailbox *mailbox, const char *name, int flags) {
    return openat(mailbox->folder_descriptor, name, flags | O_CREAT | O_CLOEXEC, 0600);
}

/* The space is reserved, or a full disk would kill the program with SIGBUS. */
static bool fill_shared_file(int file, const struct text *variables) {
    errno = posix_fallocate(file, 0, (off_t)(sizeof(struct wire_shared) + variables->length + 1));
    if (errno == EFBIG)
        return ftruncate(file, WIRE_SHARED_LEAST) == 0;
    return !errno && pwrite(file, text_string(variables), variables->length,
                            offsetof(struct wire_shared, variables)) == (ssize_t)variables->length;
}

/* `variables` is null for a file that is already set up. */
static bool map_shared(struct collector_mailbox *mailbox, const struct text *variables) {
    int file = open_in_folder(mailbox, WIRE_SHARED, O_RDWR);
    if (file < 0)
        return false;
    if (!variables || fill_shared_file(file, variables))
        mailbox->shared = wire_map(file, &mailbox->shared_size);
    close(file);
    if (mailbox->shared && variables) {
        relay_set_up(&mailbox->shared->relay);
        memcpy(mailbox->shared->folder, mailbox->folder, WIRE_FOLDER_SIZE - 1);
    }
    return mailbox->shared;
}

static bool start_listening(struct collector_mailbox *mailbox) {
    if (strlen(mailbox->folder) >= WIRE_FOLDER_SIZE) {
        errno = ENAMETOOLONG;
        return false;
    }
    struct sockaddr_un address = wire_address(mailbox->folder);
    unlink(address.sun_path);
    mailbox->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return mailbox->listener >= 0 &&
           bind(mailbox->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(mailbox->listener, SOMAXCONN) == 0;
}

static void open_folder(struct collector_mailbox *mailbox, const char *folder) {
    *mailbox = (struct collector_mailbox){.listener = -1, .journal = -1, .ancestry_listener = -1};
    snprintf(mailbox->folder, sizeof mailbox->folder, "%s", folder);
    mailbox->folder_descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool make_files(struct collector_mailbox *mailbox, const struct text *variables) {
    mailbox->journal = open_in_folder(mailbox, MAILBOX_JOURNAL, O_WRONLY | O_APPEND);
    if (mailbox->journal >= 0 && map_shared(mailbox, variables) && start_listening(mailbox))
        return true;
    int error = errno;
    mailbox_destroy(mailbox);
    errno = error;
    return false;
}

bool mailbox_create(struct collector_mailbox *mailbox, const struct text *variables) {
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        char folder[PATH_MAX];
        if (!parents[i] || parents[i][0] != '/' || strpbrk(parents[i], ":;"))
            continue;
        snprintf(folder, sizeof folder, "%s/cuwhy-XXXXXX", parents[i]);
        if (!mkdtemp(folder))
            continue;
        open_folder(mailbox, folder);
        flock(mailbox->folder_descriptor, LOCK_EX | LOCK_NB);
        if (make_files(mailbox, variables))
            return true;
    }
    return false;
}

/* A collector holds the lock a moment before it listens. */
static bool wait_until_listening(const char *folder) {
    enum { MOST_TRIES = 100, PAUSE_MICROSECONDS = 5000 };
    struct sockaddr_un address = wire_address(folder);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool listening = false;
    for (int i = 0; i < MOST_TRIES && !listening; i++) {
        listening = connect(probe, (struct sockaddr *)&address, sizeof address) == 0;
        if (!listening)
            usleep(PAUSE_MICROSECONDS);
    }
    close(probe);
    return listening;
}

enum mailbox_takeover mailbox_take_over(struct collector_mailbox *mailbox, const char *folder) {
    struct stat status;
    open_folder(mailbox, folder);
    int descriptor = mailbox->folder_descriptor;
    if (descriptor < 0)
        return MAILBOX_ABSENT;
    bool is_ours = fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
                   !(status.st_mode & (S_IRWXG | S_IRWXO)) &&
                   faccessat(descriptor, WIRE_SHARED, F_OK, 0) == 0;
    if (is_ours && flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return make_files(mailbox, NULL) ? MAILBOX_TAKEN : MAILBOX_ABSENT;
    close(descriptor);
    return is_ours && wait_until_listening(folder) ? MAILBOX_IN_USE : MAILBOX_ABSENT;
}

void mailbox_open(struct collector_mailbox *mailbox, pid_t root) {
    mailbox->root = root;
    mailbox->ancestry_listener = ancestry_listen(root);
    relay_open(&mailbox->shared->relay);
}

static void hand_out_shared_file(const struct collector_mailbox *mailbox) {
    int file = openat(mailbox->folder_descriptor, WIRE_SHARED, O_RDWR | O_CLOEXEC);
    ancestry_answer(mailbox->ancestry_listener, mailbox->root, file);
    close(file);
}

/* Returns how many milliseconds may pass before the relay is looked at again. */
static int serve_relay(struct collector_mailbox *mailbox, mailbox_handler *handler, void *context) {
    enum { BUSY_MILLISECONDS = 1, IDLE_MILLISECONDS = 50, BUSY_NANOSECONDS = 1000000000 };
    struct text *message = &mailbox->relayed, answer = {0};
    if (relay_receive(&mailbox->shared->relay, message)) {
        if (message->length && message->bytes[message->length - 1] == '\n')
            handler(context, message, 0, &answer);
        else if (message->length > WIRE_MOST_MESSAGE_BYTES)
            text_clear(message); /* What is left of it does not parse. */
        relay_answer(&mailbox->shared->relay, &answer);
        text_free(&answer);
        mailbox->last_relayed = channel_clock();
    }
    return channel_clock() - mailbox->last_relayed < BUSY_NANOSECONDS ? BUSY_MILLISECONDS
                                                                      : IDLE_MILLISECONDS;
}

static void drop_client(struct mailbox_client *client) {
    close(client->connection);
    text_free(&client->message);
    text_free(&client->answer);
}

static pid_t sender_of(const struct mailbox_client *client) {
    struct ucred peer = {0};
    getsockopt(client->connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

/* Goes as far as it can without waiting. Returns whether the client is done with. */
static bool serve_client(struct mailbox_client *client, mailbox_handler *handler, void *context) {
    while (!client->answering) {
        char buffer[1 << 14];
        ssize_t size = read(client->connection, buffer, sizeof buffer);
        if (size <= 0)
            return size == 0 || errno != EAGAIN;
        /* An oversized message is read to its end, and what was kept of it does not parse. */
        if (client->message.length < WIRE_MOST_MESSAGE_BYTES)
            text_add_bytes(&client->message, buffer, (size_t)size);
        client->answering = buffer[size - 1] == '\n';
        if (client->answering)
            handler(context, &client->message, sender_of(client), &client->answer);
    }
    while (client->answered < client->answer.length) {
        ssize_t size = send(client->connection, client->answer.bytes + client->answered,
                            client->answer.length - client->answered, MSG_NOSIGNAL);
        if (size < 0)
            return errno != EAGAIN;
        client->answered += (size_t)size;
    }
    return true;
}

bool mailbox_serve(struct collector_mailbox *mailbox, int wake, mailbox_handler *handler,
                   void *context) {
    enum { WAKE, LISTENER, ANCESTRY, CLIENTS };
    int milliseconds = serve_relay(mailbox, handler, context);
    struct pollfd watched[CLIENTS + MOST_CLIENTS];
    size_t count = mailbox->clients.count;
    struct mailbox_client *clients = mailbox->clients.items;
    watched[WAKE] = (struct pollfd){wake, POLLIN, 0};
    watched[LISTENER] = (struct pollfd){count < MOST_CLIENTS ? mailbox->listener : -1, POLLIN, 0};
    watched[ANCESTRY] = (struct pollfd){mailbox->ancestry_listener, POLLIN, 0};
    for (size_t i = 0; i < count; i++)
        watched[CLIENTS + i] =
            (struct pollfd){clients[i].connection, clients[i].answering ? POLLOUT : POLLIN, 0};
    if (poll(watched, CLIENTS + count, milliseconds) <= 0)
        return false;

    mailbox->clients.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (watched[CLIENTS + i].revents && serve_client(&clients[i], handler, context))
            drop_client(&clients[i]);
        else
            clients[mailbox->clients.count++] = clients[i];
    }
    if (watched[LISTENER].revents) {
        int connection = accept4(mailbox->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (connection >= 0)
            VECTOR_PUSH(&mailbox->clients, (struct mailbox_client){.connection = connection});
    }
    if (watched[ANCESTRY].revents)
        hand_out_shared_file(mailbox);
    return watched[WAKE].revents;
}

bool mailbox_journal_is_full(const struct collector_mailbox *mailbox) {
    return mailbox->journal_size > MOST_JOURNAL_BYTES;
}

void mailbox_journal(struct collector_mailbox *mailbox, const char *message) {
    if (dprintf(mailbox->journal, "%s\n", message) > 0)
        mailbox->journal_size += strlen(message);
}

void mailbox_destroy(struct collector_mailbox *mailbox) {
    static const char *const names[] = {WIRE_SHARED, WIRE_SOCKET, MAILBOX_JOURNAL,
                                        MAILBOX_HANDOVER};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        unlinkat(mailbox->folder_descriptor, names[i], 0);
    rmdir(mailbox->folder);
    for (size_t i = 0; i < mailbox->clients.count; i++)
        drop_client(&mailbox->clients.items[i]);
    VECTOR_FREE(&mailbox->clients);
    text_free(&mailbox->relayed);
    if (mailbox->root)
        relay_close(&mailbox->shared->relay);
    if (mailbox->shared)
        munmap(mailbox->shared, mailbox->shared_size);
    close(mailbox->ancestry_listener);
    close(mailbox->listener);
    close(mailbox->journal);
    close(mailbox->folder_descriptor);
}
