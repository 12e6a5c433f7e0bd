/* Gathers what a run's processes send into one report, and prints it at the right time. */
#pragma once

#include "cli/answers.h"
#include "cli/deposited.h"
#include "cli/guard.h"
#include "cli/mailbox.h"
#include "cli/outputs.h"
#include "cli/take.h"
#include "cli/unfinished.h"

struct collector {
    struct collector_mailbox mailbox;
    struct outputs *outputs;
    struct report *report;         /* That of the outputs. */
    const struct options *options; /* Likewise. */
    pid_t program;                 /* What `--halt` ends besides the process at fault, or 0. */
    uint64_t start;
    char host[HOST_NAME_MAX + 1];

    struct unfinished unfinished;
    deposit_list deposits;
    struct takers takers;
    struct answers answers;
    struct exit_guard guard;
    uint64_t last_release;
    size_t held;               /* At most this many findings wait to be printed. */
    bool has_stopped;          /* For `--break`, which stops once. */
    const char *stop_function; /* The user's native function there, or null. */
    pid_t debugger;
    bool concluded;                            /* And no finding has come since. */
    size_t concluded_gaps, concluded_failures; /* How many of each it had then. */
};

/* The mailbox is the caller's to open. */
void collector_begin(struct collector *collector, struct outputs *outputs);
/* Serves for a moment. Returns whether `wake`, which may be -1, is readable. */
bool collector_serve(struct collector *collector, int wake);
/* After the program has ended: gives its other processes a little time to end too, unless `wake`
 * becomes readable, and notes what is left unfinished. */
void collector_wind_down(struct collector *collector, int wake);
/* Brings the report's coverage up to date. */
void collector_read_counters(struct collector *collector);
/* Writes the files, and unless `--quiet` prints the rest. Returns the exit status. */
int collector_conclude(struct collector *collector);
/* The mailbox is the caller's to destroy. */
void collector_free(struct collector *collector);

/* Decides when a finding that has just been added is printed, and whether the run stops for it.
 * Returns the answer for the sender. */
const char *collector_react(struct collector *collector, struct report_finding *finding,
                            pid_t sender);
