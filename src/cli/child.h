/* The user's program as a child that behaves as if the shell had started it: the same descriptors,
 * process group, signal mask and ignored signals, and each signal delivered once. */
#pragma once

#include "cli/environment.h"

#include <signal.h>

struct child {
    pid_t pid;
    int signals; /* Readable when child_attend() has something to do. */
    sigset_t original_mask;
    bool ignored_children;
    pid_t watcher;
    int watcher_line;

    bool was_told_to_stop, is_stopped;
    bool ended;
    int status, signal; /* As in struct report. */
};

/* From here on, the signals meant for the program no longer end this process. */
void child_prepare(struct child *child);
/* Returns 0, or the errno of a failed exec. */
int child_start(struct child *child, char **arguments, const struct environment *environment);
/* Passes signals on, and notices the program's end. */
void child_attend(struct child *child);
/* Once the program has ended. `signals` is then readable only after a signal to give up. */
void child_stop_forwarding(struct child *child);
void child_release(struct child *child);
/* A shell leaves a loop or a script after Ctrl-C only if its command died of the signal. */
void child_die_if_interrupted(const struct child *child);
