/* The collector's private folder: its socket, the shared memory and the journal. */
#pragma once

#include "channel/wire.h"

#include <limits.h>
#include <poll.h>
#include <sys/types.h>

#define MAILBOX_JOURNAL "journal"
#define MAILBOX_HANDOVER "handover"

/* Called for each whole message. What it adds to `answer` goes back to the sender, which is 0
 * for a message that came through the relay. */
typedef void mailbox_handler(void *context, const struct text *message, pid_t sender,
                             struct text *answer);

struct collector_mailbox {
    char folder[PATH_MAX];
    int folder_descriptor; /* Locked for as long as a collector lives. */
    int listener, journal;
    size_t journal_size;
    struct wire_shared *shared;
    size_t shared_size;
    pid_t root;            /* The process whose descendants may ask for the shared file. */
    int ancestry_listener; /* Where they ask. */
    struct text relayed;   /* The parts so far of a message in the relay. */
    uint64_t last_relayed; /* When the last part came. */
    VECTOR(struct mailbox_client) clients;
};

/* In a new folder, with the `variables` of struct wire_shared. Returns false with errno set. */
bool mailbox_create(struct collector_mailbox *mailbox, const struct text *variables);

enum mailbox_takeover { MAILBOX_TAKEN, MAILBOX_IN_USE, MAILBOX_ABSENT };
/* In the folder of a collector that died, keeping its counters and its journal. */
enum mailbox_takeover mailbox_take_over(struct collector_mailbox *mailbox, const char *folder);

/* Called once, by the process that will serve. */
void mailbox_open(struct collector_mailbox *mailbox, pid_t root);
/* Handles what has arrived, waiting a moment for something to. Returns true as soon as `wake` is
 * readable. No client can hold it up. */
bool mailbox_serve(struct collector_mailbox *mailbox, int wake, mailbox_handler *handler,
                   void *context);
/* Whether the journal has room only for what is essential. */
bool mailbox_journal_is_full(const struct collector_mailbox *mailbox);
/* Adds a line. A full disk loses the journal only. */
void mailbox_journal(struct collector_mailbox *mailbox, const char *message);
/* Removes the folder. A client that still waits goes on to start its own collector. */
void mailbox_destroy(struct collector_mailbox *mailbox);
