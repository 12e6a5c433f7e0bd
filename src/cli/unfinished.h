/* What a run leaves unfinished when its program ends: processes and kernels that still run, and
 * ranks that were never heard from. Each becomes a gap in the report's coverage. */
#pragma once

#include "channel/wire.h"
#include "cli/leftovers.h"
#include "report/report.h"

#include <jansson.h>

struct unfinished {
    struct leftovers processes;
    VECTOR(json_t *) kernels; /* The "kernel" messages, each at its number less one. */
    struct report_job peers;  /* The ranks that made a call, of a launcher inside the run. */
    int first_peer, end_of_peers;
};

/* Notes a process that has begun to use CUDA, from its "device" message. */
void unfinished_note_process(struct unfinished *unfinished, pid_t id, const json_t *message);
/* Keeps a "kernel" message, and returns its number. */
uint32_t unfinished_note_kernel(struct unfinished *unfinished, json_t *message);

void unfinished_report(struct unfinished *unfinished, const struct wire_shared *shared,
                       struct report *report);
void unfinished_free(struct unfinished *unfinished);
