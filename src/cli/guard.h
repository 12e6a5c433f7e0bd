/* Findings that come after a pytest process's last take: from exit handlers and destructors, or
 * from a test that crashed. The process can no longer ask for them, so they are brought to it. */
#pragma once

#include "base/text.h"

#include <sys/types.h>

struct collector;

/* Zeroed, it guards no process. */
struct exit_guard {
    pid_t process;
    const char *file; /* Where an xdist worker's controller looks for them, or null. */
};

/* Called as the guarded process exits, or with no `answer` once it has gone. Adds what it has not
 * taken to the file, as a line of JSON with `text` and `fails`, or else to the answer. */
void guard_deliver(struct collector *collector, struct text *answer);
