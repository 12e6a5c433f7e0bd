#include "checks/order/early_time.h"

#include "checks/order/order.h"

#include <sys/resource.h>

/* The clock on the wall would make the answer hang on the machine's load. */
struct thread_progress {
    long sleeps, microseconds;
};

static _Thread_local struct thread_progress at_recording;
static _Thread_local bool has_recorded;

static struct thread_progress progress(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return (struct thread_progress){usage.ru_nvcsw,
                                    (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
                                        usage.ru_utime.tv_usec + usage.ru_stime.tv_usec};
}

void early_time_note_recording(void) {
    has_recorded = backend->is_virtual && order_wants_spans();
    if (has_recorded)
        at_recording = progress();
}

static bool is_behind_launch(CUevent handle) {
    const struct event *event = event_find(handle);
    struct order_launch launch;
    return event && !order_has_seen_event(event) && order_latest_launch(event->context, &launch);
}

bool early_time_is_refused(CUevent start, CUevent end) {
    enum { MOMENT_MICROSECONDS = 10000 };
    if (!has_recorded || !(is_behind_launch(start) || is_behind_launch(end)))
        return false;
    has_recorded = false;
    struct thread_progress now = progress();
    return now.sleeps == at_recording.sleeps &&
           now.microseconds - at_recording.microseconds < MOMENT_MICROSECONDS;
}
