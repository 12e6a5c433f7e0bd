/* Runs operations: at once, unless a host callback or a wait on a value is in their way. Those, and
 * what is behind them, are queued for a worker thread. */
#include "vgpu/work/work.h"

#include "profile/wait_value.h"
#include "vgpu/code/launch.h"
#include "vgpu/graph/graph.h"

#include <math.h>
#include <pthread.h>

#define POLL_SECONDS 0.0002
/* A callback begins once the host has submitted nothing for a while. That while shrinks each time
 * that it passes, since the host is then likely to be asleep until its callbacks wake it. */
#define LONGEST_QUIET_SECONDS 0.05
#define SHORTEST_QUIET_SECONDS 0.0002
/* Or once this much more has been submitted. */
enum { MOST_SUBMISSIONS_AHEAD = 1000 };

struct backlog_item {
    struct backlog_item *next;
    struct stream_queue queue; /* Zeroed for a call that follows everything before it. */
    struct operation operation;
    uint64_t number; /* Among all submissions. */
};

static struct {
    struct backlog_item *first, *last;
    size_t value_waits;
    uint64_t submissions, hurried; /* Callbacks up to the second number begin without delay. */
    double last_submitted, quiet_seconds;
    bool has_worker;
    bool is_asleep; /* The worker has found nothing to run, since it last ran something. */
} backlog = {.quiet_seconds = LONGEST_QUIET_SECONDS};

static _Thread_local bool is_worker;

static bool queues_are_ordered(struct stream_queue a, struct stream_queue b) {
    return a.id == b.id ||
           (a.context == b.context && ((a.legacy && b.blocking) || (b.legacy && a.blocking)));
}

static bool records(const struct backlog_item *item, CUevent event) {
    return item->operation.kind == OPERATION_RECORD && item->operation.event == event;
}

/* Whether it must follow one of the items before `end`. */
static bool is_held(struct stream_queue queue, const struct operation *operation,
                    const struct backlog_item *end) {
    for (const struct backlog_item *item = backlog.first; item != end; item = item->next)
        if (!queue.context || queues_are_ordered(item->queue, queue) ||
            (operation->kind == OPERATION_WAIT && records(item, operation->event)))
            return true;
    return false;
}

static bool awaits_value(const struct operation *operation) {
    if (operation->kind != OPERATION_WAIT_VALUE)
        return false;
    const void *bytes = vgpu_bytes(operation->value.address, operation->value.size);
    if (!bytes)
        return false;
    uint64_t seen = operation->value.size == sizeof(uint32_t)
                        ? __atomic_load_n((const uint32_t *)bytes, __ATOMIC_ACQUIRE)
                        : __atomic_load_n((const uint64_t *)bytes, __ATOMIC_ACQUIRE);
    return !wait_value_is_met(operation->value.flags, operation->value.size, operation->value.value,
                              seen);
}

static void call_host(struct vgpu_context *context, const struct operation *operation) {
    CUresult status = context ? context->sticky_error : CUDA_SUCCESS;
    if (context)
        vgpu_flush_output(context);
    unsigned depth = vgpu_suspend();
    if (operation->host.callback)
        operation->host.callback(operation->host.stream, status, operation->host.call.userData);
    else if (!status)
        operation->host.call.fn(operation->host.call.userData);
    vgpu_resume(depth);
}

static CUresult write_value(const struct operation *operation) {
    void *bytes = vgpu_bytes(operation->value.address, operation->value.size);
    REQUIRE_OR(CUDA_ERROR_ILLEGAL_ADDRESS, bytes);
    memcpy(bytes, &operation->value.value, operation->value.size);
    exec_memory_mark_written(vgpu.memory, operation->value.address, operation->value.size);
    return CUDA_SUCCESS;
}

static void record(struct vgpu_event *event) {
    if (event) {
        event->recorded = true;
        event->time = vgpu_now();
    }
}

static void change_memory(const struct operation *operation) {
    struct vgpu_allocation *allocation = vgpu_allocation_starting(operation->memory.address);
    if (allocation && operation->kind == OPERATION_FREE) {
        vgpu_allocation_free(allocation);
    } else if (allocation) {
        vgpu_allocation_wake(allocation);
    }
}

/* It may fault on the program's memory, which is then explained with no lock held. */
static CUresult run_copy(const struct vgpu_copy *copy) {
    vgpu_take_turn();
    unsigned depth = vgpu_suspend();
    CUresult error = vgpu_copy_run(copy);
    vgpu_resume(depth);
    vgpu_end_turn();
    return error;
}

static CUresult run_on_device(struct vgpu_context *context, const struct operation *operation) {
    switch (operation->kind) {
    case OPERATION_LAUNCH:
        return vgpu_launch_run(operation->launch, context, operation->job, !is_worker);
    case OPERATION_COPY:
        return run_copy(&operation->copy.prepared);
    case OPERATION_FILL:
        return vgpu_fill_run(&operation->fill);
    case OPERATION_WRITE_VALUE:
        return write_value(operation);
    case OPERATION_RECORD:
        record(vgpu_event(operation->event));
        return CUDA_SUCCESS;
    case OPERATION_ALLOCATE:
    case OPERATION_FREE:
        change_memory(operation);
        return CUDA_SUCCESS;
    default:
        return CUDA_SUCCESS;
    }
}

/* A failure becomes the context's sticky error, except that what we cannot do is told at once if
 * there is still a call to tell it to. */
static CUresult run(struct vgpu_context *context, const struct operation *operation) {
    if (operation->kind == OPERATION_HOST) {
        call_host(context, operation);
        return CUDA_SUCCESS;
    }
    if (context->sticky_error) {
        if (operation->kind == OPERATION_LAUNCH)
            vgpu_launch_skip(operation->launch, operation->job);
        return CUDA_SUCCESS;
    }
    CUresult error = run_on_device(context, operation);
    if (error == CUDA_ERROR_NOT_SUPPORTED && !is_worker)
        return error;
    if (error)
        context->sticky_error = error;
    return CUDA_SUCCESS;
}

static void remove_item(struct backlog_item *item) {
    struct backlog_item **link = &backlog.first, *previous = NULL;
    for (; *link != item; link = &previous->next)
        previous = *link;
    *link = item->next;
    if (backlog.last == item)
        backlog.last = previous;
    backlog.value_waits -= item->operation.kind == OPERATION_WAIT_VALUE;
    if (item->operation.kind == OPERATION_LAUNCH)
        vgpu_launch_release(item->operation.launch);
    free(item);
    vgpu_notify();
}

CUresult vgpu_hurry(void) {
    if (backlog.hurried != backlog.submissions) {
        backlog.hurried = backlog.submissions;
        vgpu_notify();
    }
    return CUDA_ERROR_NOT_READY;
}

static bool is_delayed(const struct backlog_item *item) {
    return item->operation.kind == OPERATION_HOST && item->number > backlog.hurried &&
           backlog.submissions - item->number < MOST_SUBMISSIONS_AHEAD;
}

/* Until something may have become ready. `is_delaying` says that a callback waits for quiet. */
static void sleep_a_little(bool is_delaying) {
    double left = backlog.last_submitted + backlog.quiet_seconds - vgpu_now();
    if (is_delaying && left <= 0) {
        backlog.quiet_seconds = fmax(backlog.quiet_seconds / 2, SHORTEST_QUIET_SECONDS);
        vgpu_hurry();
        return;
    }
    backlog.is_asleep = true;
    vgpu_wait(is_delaying && !backlog.value_waits ? left : POLL_SECONDS);
}

/* Runs one item, or waits a little for one to be ready. Fails when the backlog is empty. */
static CUresult work_once(void) {
    ENTER(NEEDS_TURN);
    backlog.has_worker = backlog.first;
    REQUIRE(backlog.has_worker);
    bool is_delaying = false;
    for (struct backlog_item *item = backlog.first; item; item = item->next) {
        if (is_held(item->queue, &item->operation, item) || awaits_value(&item->operation))
            continue;
        if (is_delayed(item)) {
            is_delaying = true;
            continue;
        }
        backlog.is_asleep = false;
        run(item->queue.context, &item->operation);
        remove_item(item);
        return CUDA_SUCCESS;
    }
    sleep_a_little(is_delaying);
    return CUDA_SUCCESS;
}

static void *work(void *unused) {
    is_worker = true;
    while (work_once() == CUDA_SUCCESS)
        continue;
    return unused;
}

/* The worker takes none of the program's signals but those that its own faults raise. */
static bool start_worker(void) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    backlog.has_worker = pthread_create(&thread, NULL, work, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (backlog.has_worker)
        pthread_detach(thread);
    return backlog.has_worker;
}

static CUresult add_item(struct stream_queue queue, const struct operation *operation) {
    REQUIRE_OR(CUDA_ERROR_OPERATING_SYSTEM, backlog.has_worker || start_worker());
    if (!backlog.first)
        backlog.is_asleep = true;
    struct backlog_item *item = HEAP_NEW(struct backlog_item);
    *item = (struct backlog_item){
        .queue = queue, .operation = *operation, .number = backlog.submissions};
    if (operation->kind == OPERATION_LAUNCH)
        vgpu_launch_retain(operation->launch);
    *(backlog.last ? &backlog.last->next : &backlog.first) = item;
    backlog.last = item;
    backlog.value_waits += operation->kind == OPERATION_WAIT_VALUE;
    return CUDA_SUCCESS;
}

void vgpu_call_after_queued_work(CUDA_HOST_NODE_PARAMS call) {
    add_item((struct stream_queue){0}, &(struct operation){OPERATION_HOST, .host.call = call});
    if (backlog.last)
        backlog.last->number = 0;
}

/* Calls made by a callback, or to explain a crash, are part of the operation that is running. */
static bool is_inside_operation(void) {
    return is_worker || vgpu_has_turn();
}

CUresult vgpu_enqueue(struct stream_queue queue, const struct operation *operation) {
    backlog.submissions++;
    bool is_deferred = operation->kind == OPERATION_HOST || awaits_value(operation) ||
                       (!is_inside_operation() && is_held(queue, operation, NULL));
    if (is_deferred)
        TRY(add_item(queue, operation));
    if (operation->job)
        *operation->is_accepted = true;
    CUresult error = is_deferred ? CUDA_SUCCESS : run(queue.context, operation);
    if (backlog.first)
        backlog.last_submitted = vgpu_now();
    return error;
}

CUresult vgpu_submit(struct vgpu_stream *stream, const struct operation *operation) {
    if (stream->capture)
        return vgpu_capture_add(stream, operation);
    TRY(vgpu_capture_forbid_legacy(stream));
    return vgpu_enqueue(stream->queue, operation);
}

CUresult vgpu_submit_and_wait(struct vgpu_stream *stream, const struct operation *operation) {
    TRY(vgpu_capture_forbid_legacy(stream));
    struct stream_queue queue = stream->queue;
    vgpu_drain_queue(queue);
    TRY(run(queue.context, operation));
    return queue.context->sticky_error;
}

bool vgpu_queue_is_busy(struct stream_queue queue) {
    static const struct operation nothing;
    return is_held(queue, &nothing, NULL);
}

bool vgpu_has_backlog(void) {
    return backlog.first;
}

bool vgpu_is_idle(void) {
    CUresult entered = vgpu_enter(NEEDS_INIT);
    bool is_idle = !entered && (!backlog.first || (backlog.is_asleep && !backlog.value_waits));
    vgpu_leave(&entered);
    return is_idle;
}

bool vgpu_event_is_pending(CUevent event) {
    const struct backlog_item *item = backlog.first;
    while (item && !records(item, event))
        item = item->next;
    return item;
}

static bool context_is_busy(const struct vgpu_context *context) {
    const struct backlog_item *item = backlog.first;
    while (item && item->queue.context != context)
        item = item->next;
    return item;
}

static void wait_for_progress(void) {
    vgpu_hurry();
    vgpu_wait(0);
}

void vgpu_drain_queue(struct stream_queue queue) {
    while (!is_inside_operation() && vgpu_queue_is_busy(queue))
        wait_for_progress();
    if (!is_inside_operation())
        vgpu_flush_output(queue.context);
}

void vgpu_drain_context(struct vgpu_context *context) {
    while (!is_inside_operation() && context_is_busy(context))
        wait_for_progress();
    vgpu_flush_output(context);
}

void vgpu_drain_event(CUevent event) {
    struct vgpu_context *context = vgpu_event(event)->object.context;
    while (!is_inside_operation() && vgpu_event_is_pending(event))
        wait_for_progress();
    vgpu_flush_output(context);
}
