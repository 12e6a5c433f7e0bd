/* Gathers what a run's processes send into one report, and prints it at the right time. */
#pragma once

#include "cli/mailbox.h"
#include "cli/outputs.h"

struct collector {
    struct mailbox mailbox;
    struct outputs *outputs;
    struct report *report;         /* That of the outputs. */
    const struct options *options; /* Likewise. */
    pid_t program;                 /* What `--halt` ends besides the process at fault, or 0. */
    uint64_t start;
    char host[HOST_NAME_MAX + 1];

    size_t held;               /* At most this many findings wait to be printed. */
    struct text untaken_lines; /* With `--quiet`; each ends with a null. */
    bool has_stopped;          /* For `--break`, which stops once. */
    const char *stop_function; /* The user's native function there, or null. */
    pid_t debugger;
    bool concluded; /* And no finding has come since. */
};

/* The mailbox is the caller's to open. */
void collector_begin(struct collector *collector, struct outputs *outputs);
/* Serves until `wake` is readable, or for about `milliseconds` if that is not -1. */
bool collector_serve(struct collector *collector, int wake, int milliseconds);
/* Writes the files, and unless `--quiet` prints the rest. Returns the exit status. */
int collector_conclude(struct collector *collector);
void collector_end(struct collector *collector);

/* Decides when a finding that has just been added is printed, and whether the run stops for it.
 * Returns true if the sender is to stop for a debugger. */
bool collector_react(struct collector *collector, struct report_finding *finding, pid_t sender);
