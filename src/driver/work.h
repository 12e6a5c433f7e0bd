/* Submitting work, and completing it with the back end's results. These functions need a pin. */
#pragma once

#include "ledger/work.h"

/* Call when CUDA has started; later calls do nothing. */
void work_start(void);

/* Puts work that the back end has accepted on the call's stream, or notes the node that a capture
 * has made of it. Takes over the reference. */
void work_submit(struct call *call, CUstream stream, struct work *work);
/* Around a launch or a graph's. The work has then been submitted, or is null if it was refused. */
static inline void work_before_launch(struct launch_mark *mark) {
    if (backend->before_launch && mark->stream->context)
        backend->before_launch(mark);
}

static inline void work_after_launch(const struct launch_mark *mark, const struct work *work) {
    if (mark->log)
        backend->after_launch(mark, work);
}

/* The call has made the host wait for the stream. */
void work_note_stream_wait(struct call *call, CUstream stream);
/* The host is about to wait. Names the kernel that it may be waiting for, in case the process is
 * stopped meanwhile. */
struct channel_running work_note_wait(void);

/* Gives the work what the executor learned of it, and says where a check gave up. */
void work_take_execution(struct work *work, const struct exec_result *result, bool has_footprint);
/* Reports the results that have come to light, and completes their work. */
void work_collect(enum backend_wait wait);
/* Reports what is left of a module's kernels, and then retires it. */
void work_end_module(struct module *module, const struct site *site);
