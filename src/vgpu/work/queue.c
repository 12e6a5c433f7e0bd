/* Runs operations: at once, unless a host callback or a wait on a value is in their way. Those, and
 * what is behind them, are queued for a worker thread. */
#include "vgpu/work/work.h"

#include "vgpu/code/launch.h"
#include "vgpu/graph/graph.h"

#include <pthread.h>

/* How long a call waits for callbacks to clear its way. Running inside the call keeps findings and
 * errors with the call, but a callback may be waiting for this very thread. */
#define PATIENCE_SECONDS 0.1
#define POLL_SECONDS 0.0002

struct item {
    struct item *next;
    struct stream_queue queue; /* Zeroed for a call that follows everything before it. */
    struct operation operation;
};

static struct {
    struct item *first, *last;
    size_t deferred; /* Items that are there only because others are. */
    bool has_worker;
} backlog;

static _Thread_local bool is_worker;

static bool queues_are_ordered(struct stream_queue a, struct stream_queue b) {
    return a.id == b.id ||
           (a.context == b.context && ((a.legacy && b.blocking) || (b.legacy && a.blocking)));
}

static bool records(const struct item *item, CUevent event) {
    return item->operation.kind == OPERATION_RECORD && item->operation.event == event;
}

/* Whether it must follow one of the items before `end`. */
static bool is_held(struct stream_queue queue, const struct operation *operation,
                    const struct item *end) {
    for (const struct item *item = backlog.first; item != end; item = item->next)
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
    bool narrow = operation->value.size == sizeof(uint32_t);
    uint64_t wanted = operation->value.value;
    uint64_t seen = narrow ? __atomic_load_n((const uint32_t *)bytes, __ATOMIC_ACQUIRE)
                           : __atomic_load_n((const uint64_t *)bytes, __ATOMIC_ACQUIRE);
    switch (operation->value.flags & ~CU_STREAM_WAIT_VALUE_FLUSH) {
    case CU_STREAM_WAIT_VALUE_EQ:
        return seen != wanted;
    case CU_STREAM_WAIT_VALUE_AND:
        return !(seen & wanted);
    case CU_STREAM_WAIT_VALUE_NOR:
        return (seen | wanted) == (narrow ? UINT32_MAX : UINT64_MAX);
    default:
        return narrow ? (int32_t)(seen - wanted) < 0 : (int64_t)(seen - wanted) < 0;
    }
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

static CUresult run_on_device(struct vgpu_context *context, const struct operation *operation) {
    switch (operation->kind) {
    case OPERATION_LAUNCH:
        return vgpu_launch_run(operation->launch, context);
    case OPERATION_COPY:
        return vgpu_copy_run(&operation->copy.prepared);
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
    if (context->sticky_error)
        return CUDA_SUCCESS;
    CUresult error = run_on_device(context, operation);
    if (error == CUDA_ERROR_NOT_SUPPORTED && !is_worker)
        return error;
    if (error)
        context->sticky_error = error;
    return CUDA_SUCCESS;
}

static bool is_deferred(const struct operation *operation) {
    return operation->kind != OPERATION_HOST;
}

static void remove_item(struct item *item) {
    struct item **link = &backlog.first, *previous = NULL;
    for (; *link != item; link = &previous->next)
        previous = *link;
    *link = item->next;
    if (backlog.last == item)
        backlog.last = previous;
    backlog.deferred -= is_deferred(&item->operation);
    if (item->operation.kind == OPERATION_LAUNCH)
        vgpu_launch_release(item->operation.launch);
    free(item);
    vgpu_notify();
}

/* Runs one item, or waits a little for one to be ready. Fails when the queue is empty. */
static CUresult work_once(void) {
    ENTER(NEEDS_TURN);
    backlog.has_worker = backlog.first;
    REQUIRE(backlog.has_worker);
    struct item *item = backlog.first;
    while (item && (is_held(item->queue, &item->operation, item) || awaits_value(&item->operation)))
        item = item->next;
    if (item) {
        run(item->queue.context, &item->operation);
        remove_item(item);
    } else {
        vgpu_wait(POLL_SECONDS);
    }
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
    struct item *item = HEAP_NEW(struct item);
    *item = (struct item){.queue = queue, .operation = *operation};
    if (operation->kind == OPERATION_LAUNCH)
        vgpu_launch_retain(operation->launch);
    *(backlog.last ? &backlog.last->next : &backlog.first) = item;
    backlog.last = item;
    backlog.deferred += is_deferred(operation);
    return CUDA_SUCCESS;
}

void vgpu_call_after_queued_work(CUDA_HOST_NODE_PARAMS call) {
    add_item((struct stream_queue){0}, &(struct operation){OPERATION_HOST, .host.call = call});
}

/* Calls made by a hook or a callback are part of the operation that is running. */
static bool is_inside_operation(void) {
    return is_worker || vgpu_has_turn();
}

static bool stays_held(struct stream_queue queue, const struct operation *operation) {
    if (!backlog.first || is_inside_operation())
        return false;
    double end = vgpu_now() + PATIENCE_SECONDS;
    while (is_held(queue, operation, NULL)) {
        double left = end - vgpu_now();
        if (backlog.deferred || left <= 0)
            return true;
        vgpu_wait(left);
    }
    return false;
}

CUresult vgpu_enqueue(struct stream_queue queue, const struct operation *operation) {
    if (operation->kind == OPERATION_HOST || stays_held(queue, operation) ||
        awaits_value(operation))
        return add_item(queue, operation);
    return run(queue.context, operation);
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

bool vgpu_has_queued_work(void) {
    CUresult entered = vgpu_enter(NEEDS_INIT);
    bool has_work = entered != CUDA_SUCCESS || backlog.first;
    vgpu_leave(&entered);
    return has_work;
}

bool vgpu_event_is_pending(CUevent event) {
    const struct item *item = backlog.first;
    while (item && !records(item, event))
        item = item->next;
    return item;
}

static bool context_is_busy(const struct vgpu_context *context) {
    const struct item *item = backlog.first;
    while (item && item->queue.context != context)
        item = item->next;
    return item;
}

void vgpu_drain_queue(struct stream_queue queue) {
    while (!is_inside_operation() && vgpu_queue_is_busy(queue))
        vgpu_wait(0);
    if (!is_inside_operation())
        vgpu_flush_output(queue.context);
}

void vgpu_drain_context(struct vgpu_context *context) {
    while (!is_inside_operation() && context_is_busy(context))
        vgpu_wait(0);
    vgpu_flush_output(context);
}

void vgpu_drain_event(CUevent event) {
    struct vgpu_context *context = vgpu_event(event)->object.context;
    while (!is_inside_operation() && vgpu_event_is_pending(event))
        vgpu_wait(0);
    vgpu_flush_output(context);
}
