/* What the collector does with each type of message. channel/wire.h has their form. */
#pragma once

#include "cli/collector.h"

void message_handle(struct collector *collector, const struct text *message, pid_t sender,
                    struct text *answer);
/* Adds the messages of a journal to the report, and does nothing else about them. A last line that
 * was cut short is passed over. */
void message_replay_journal(struct collector *collector, const char *lines);
/* Adds the findings that processes still held back when they ended. */
void message_report_deposits(struct collector *collector, bool has_run_ended);
