/* Which rank of a job failed first. The others then time out or are killed, and say little. */
#pragma once

#include "report/report.h"

/* Once the program has ended: notes when this rank's report had its first sign of failure. */
void first_failure_note(struct report *report);
/* Puts the findings of ranks that failed earlier first, and each finding's ranks in order. */
void first_failure_sort(struct report *report);
