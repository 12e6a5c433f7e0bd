/* What a process has yet to report, made known to the collector in case the process is killed or
 * leaves by _exit(). Thread-safe. */
#pragma once

#include "base/finding.h"
#include "base/text.h"

typedef VECTOR(struct text) deposit_messages;

/* Prepares to leave a copy of a finding that its holder may still drop. The collector reports it if
 * the process ends before the same holder, an address, deposits another or null. This sends
 * nothing, so call it under the lock that guards the finding. */
void deposits_prepare(deposit_messages *messages, const void *holder,
                      const struct finding *finding);
/* Sends and frees them. Send a finding itself before the message that clears its copy. */
void deposits_send(deposit_messages *messages);

/* Checks whose findings are not known until the process does something more. */
enum pending_check { PENDING_LAUNCHES, PENDING_SURVEYS, PENDING_LEAKS, PENDING_CHECK_COUNT };

/* One that is pending when its process ends is a gap in coverage. This sends no message. */
void deposits_set_pending(enum pending_check check, bool is_pending);
