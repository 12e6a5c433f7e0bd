/* Runs operations: at once, unless a host callback, a wait on a value or a kernel that waits is in
 * their way. Those, and what is behind them, are queued for a worker thread. */
#include "vgpu/work/waiting.h"

#include "host/threads.h"
#include "profile/wait_value.h"
#include "vgpu/code/launch.h"
#include "vgpu/graph/graph.h"

#include <math.h>
#include <pthread.h>

#define POLL_SECONDS 0.0002
/* A kernel that has only polled for this long goes on beside the program. */
#define FIRST_PATIENCE_SECONDS 0.02
/* A callback begins once the host has submitted nothing for a while. That while shrinks each time
 * that it passes, since the host is then likely to be asleep until its callbacks wake it. */
#define LONGEST_QUIET_SECONDS 0.05
#define SHORTEST_QUIET_SECONDS 0.0002
/* Or once this much more has been submitted. */
enum { MOST_SUBMISSIONS_AHEAD = 1000 };

static struct {
    /* The items that wait for no other, by number: callbacks, waits on values, and the rest. */
    struct range_tree callbacks, polled, ready;
    size_t value_waits;
    uint64_t submissions, hurried; /* Callbacks up to the second number begin without delay. */
    double last_submitted, quiet_seconds;
    bool has_worker;
    bool is_asleep; /* The worker has found nothing to run, since it last ran something. */
} backlog = {.quiet_seconds = LONGEST_QUIET_SECONDS};

static _Thread_local bool is_worker;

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

static CUresult run_launch(struct vgpu_context *context, const struct operation *operation,
                           struct vgpu_run **unfinished) {
    struct vgpu_run *launch = vgpu_run_create(operation->launch, context, operation->job);
    if (vgpu_run_step(launch, FIRST_PATIENCE_SECONDS) == EXEC_ENDED)
        return vgpu_run_end(launch, NULL, !is_worker || waiting_host_is_blocked());
    *unfinished = launch;
    return CUDA_SUCCESS;
}

static CUresult run_on_device(struct vgpu_context *context, const struct operation *operation,
                              struct vgpu_run **unfinished) {
    switch (operation->kind) {
    case OPERATION_LAUNCH:
        return run_launch(context, operation, unfinished);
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
 * there is still a call to tell it to. A launch may be left `unfinished`. */
static CUresult run(struct vgpu_context *context, const struct operation *operation,
                    struct vgpu_run **unfinished) {
    if (operation->kind == OPERATION_HOST) {
        call_host(context, operation);
        return CUDA_SUCCESS;
    }
    if (context->sticky_error) {
        if (operation->kind == OPERATION_LAUNCH)
            vgpu_launch_skip(operation->launch, operation->job);
        return CUDA_SUCCESS;
    }
    CUresult error = run_on_device(context, operation, unfinished);
    if (error == CUDA_ERROR_NOT_SUPPORTED && !is_worker)
        return error;
    if (error)
        context->sticky_error = error;
    return CUDA_SUCCESS;
}

static void release_item(struct pending_item *item) {
    if (item->operation.kind == OPERATION_HOST && item->queue.context)
        range_insert(&backlog.callbacks, &item->place);
    else
        range_insert(awaits_value(&item->operation) ? &backlog.polled : &backlog.ready,
                     &item->place);
}

static struct pending_item *item_after(const struct range_tree *tree, uint64_t number) {
    return RANGE_ITEM(range_after(tree, number), struct pending_item, place);
}

static void make_ready(struct range_tree *tree, struct pending_item *item) {
    range_remove(tree, &item->place);
    range_insert(&backlog.ready, &item->place);
}

static void end_item(struct pending_item *item) {
    waiting_note_change();
    backlog.value_waits -= item->operation.kind == OPERATION_WAIT_VALUE;
    if (item->operation.kind == OPERATION_LAUNCH)
        vgpu_launch_release(item->operation.launch);
    pending_end(item, release_item);
    vgpu_notify();
}

static void run_item(struct pending_item *item) {
    range_remove(&backlog.ready, &item->place);
    run(item->queue.context, &item->operation, &item->run);
    if (item->run)
        waiting_add(item);
    else
        end_item(item);
}

static void hurry(void) {
    if (backlog.hurried != backlog.submissions) {
        backlog.hurried = backlog.submissions;
        vgpu_notify();
    }
}

CUresult vgpu_hurry(void) {
    hurry();
    waiting_note_query();
    return CUDA_ERROR_NOT_READY;
}

static bool is_delayed(const struct pending_item *callback) {
    uint64_t number = callback->place.start;
    return number > backlog.hurried && backlog.submissions - number < MOST_SUBMISSIONS_AHEAD;
}

static void poll_values(void) {
    for (struct pending_item *item = item_after(&backlog.polled, 0); item;
         item = item_after(&backlog.polled, item->place.start))
        if (!awaits_value(&item->operation))
            make_ready(&backlog.polled, item);
}

/* Until something may have become ready. `is_delaying` says that a callback waits for quiet. */
static void sleep_a_little(bool is_delaying) {
    double left = backlog.last_submitted + backlog.quiet_seconds - vgpu_now();
    if (is_delaying && left <= 0) {
        backlog.quiet_seconds = fmax(backlog.quiet_seconds / 2, SHORTEST_QUIET_SECONDS);
        hurry();
        return;
    }
    backlog.is_asleep = true;
    vgpu_wait(is_delaying && !backlog.value_waits && waiting_is_empty() ? left : POLL_SECONDS);
}

/* Runs one item, or waits a little for one to be ready. Fails when the backlog is empty. */
static CUresult work_once(void) {
    ENTER(NEEDS_TURN);
    backlog.has_worker = !pending_is_empty();
    REQUIRE(backlog.has_worker);
    struct pending_item *callback = item_after(&backlog.callbacks, 0);
    if (callback && !is_delayed(callback))
        make_ready(&backlog.callbacks, callback);
    if (!backlog.ready.root)
        poll_values();
    if (backlog.ready.root) {
        backlog.is_asleep = false;
        run_item(item_after(&backlog.ready, 0));
    } else if (!waiting_take_turns(end_item, callback != NULL)) {
        sleep_a_little(callback != NULL);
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
    if (backlog.has_worker) {
        pthread_setname_np(thread, OWN_THREAD_NAME);
        pthread_detach(thread);
    }
    return backlog.has_worker;
}

/* `under_way` is the operation's run if that has begun, and else null. */
static CUresult add_item(struct stream_queue queue, const struct operation *operation,
                         struct vgpu_run *under_way) {
    REQUIRE_OR(CUDA_ERROR_OPERATING_SYSTEM, backlog.has_worker || start_worker());
    if (pending_is_empty())
        backlog.is_asleep = true;
    struct pending_item *item = pending_add(queue, operation, backlog.submissions);
    if (operation->kind == OPERATION_LAUNCH)
        vgpu_launch_retain(operation->launch);
    backlog.value_waits += operation->kind == OPERATION_WAIT_VALUE;
    item->run = under_way;
    if (under_way)
        waiting_add(item);
    else if (!item->waiting)
        release_item(item);
    return CUDA_SUCCESS;
}

void vgpu_call_after_queued_work(CUDA_HOST_NODE_PARAMS call) {
    backlog.submissions++;
    add_item((struct stream_queue){0}, &(struct operation){OPERATION_HOST, .host.call = call},
             NULL);
}

/* Calls made by a callback, or to explain a crash, are part of the operation that is running. */
static bool is_inside_operation(void) {
    return is_worker || vgpu_has_turn();
}

static CUresult run_now(struct stream_queue queue, const struct operation *operation) {
    struct vgpu_run *unfinished = NULL;
    waiting_note_change();
    TRY(run(queue.context, operation, &unfinished));
    backlog.submissions += unfinished != NULL;
    if (!unfinished ||
        (!pending_holds(queue, operation) && !add_item(queue, operation, unfinished)))
        return CUDA_SUCCESS;
    while (vgpu_run_step(unfinished, 0) == EXEC_GOES_ON)
        continue;
    CUresult error = vgpu_run_end(unfinished, &(struct fault_standstill){0}, true);
    if (error)
        queue.context->sticky_error = error;
    return CUDA_SUCCESS;
}

CUresult vgpu_enqueue(struct stream_queue queue, const struct operation *operation) {
    backlog.submissions++;
    bool is_deferred = operation->kind == OPERATION_HOST || awaits_value(operation) ||
                       (!is_inside_operation() && pending_holds(queue, operation));
    if (is_deferred)
        TRY(add_item(queue, operation, NULL));
    else
        pending_note_bypass(operation);
    if (operation->job)
        *operation->is_accepted = true;
    CUresult error = is_deferred ? CUDA_SUCCESS : run_now(queue, operation);
    if (!pending_is_empty())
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
    TRY(vgpu_capture_forbid(stream));
    struct stream_queue queue = stream->queue;
    vgpu_drain_queue(queue);
    TRY(run_now(queue, operation));
    return queue.context->sticky_error;
}

static const struct operation nothing;

bool vgpu_queue_is_busy(struct stream_queue queue) {
    return pending_holds(queue, &nothing);
}

bool vgpu_has_backlog(void) {
    return !pending_is_empty();
}

bool vgpu_is_idle(void) {
    CUresult entered = vgpu_enter(NEEDS_INIT);
    bool is_idle = !entered && (pending_is_empty() ||
                                (backlog.is_asleep && !backlog.value_waits && waiting_is_empty()));
    vgpu_leave(&entered);
    return is_idle;
}

bool vgpu_event_is_pending(CUevent event) {
    return pending_record_of(event);
}

static void wait_for_progress(void) {
    hurry();
    waiting_block_host();
}

static void wait_for_item(uint64_t number) {
    while (pending_has_number(number))
        wait_for_progress();
}

/* What another thread queues meanwhile is not waited for, since it may be waiting for this one. */
void vgpu_drain_queue(struct stream_queue queue) {
    if (is_inside_operation())
        return;
    pending_list holders = {0};
    VECTOR(uint64_t) numbers = {0};
    pending_list_holders(queue, &nothing, &holders);
    for (size_t i = 0; i < holders.count; i++)
        VECTOR_PUSH(&numbers, holders.items[i]->node.start);
    for (size_t i = 0; i < numbers.count; i++)
        wait_for_item(numbers.items[i]);
    VECTOR_FREE(&holders);
    VECTOR_FREE(&numbers);
    vgpu_flush_output(queue.context);
}

void vgpu_drain_context(struct vgpu_context *context) {
    while (!is_inside_operation() && pending_has_context(context))
        wait_for_progress();
    vgpu_flush_output(context);
}

void vgpu_drain_event(CUevent event) {
    struct vgpu_context *context = vgpu_event(event)->object.context;
    const struct pending_item *latest = pending_record_of(event);
    if (latest && !is_inside_operation())
        wait_for_item(latest->node.start);
    vgpu_flush_output(context);
}
