#include "driver/callbacks.h"

#include "base/heap.h"
#include "checks/order/host_race.h"
#include "checks/order/order.h"
#include "driver/work.h"

struct callback {
    atomic_uint references;
    CUhostFn function;
    CUstreamCallback with_status;
    void *data;
    /* Under LOCK_GRAPHS: the runs from `next` on are expected. */
    VECTOR(struct work *) runs;
    size_t next;
};

struct callback *callback_create(CUhostFn function, CUstreamCallback with_status, void *data) {
    struct callback *callback = HEAP_NEW(struct callback);
    *callback = (struct callback){1, function, with_status, data, {0}, 0};
    return callback;
}

void callback_release(struct callback *callback) {
    if (callback && !--callback->references) {
        VECTOR_FREE(&callback->runs);
        free(callback);
    }
}

void callback_expect(struct callback *callback, struct work *work) {
    callback->references++;
    LOCKED(LOCK_GRAPHS);
    VECTOR_PUSH(&callback->runs, work_retain(work));
}

static struct work *take_run(struct callback *callback, bool takes_last) {
    LOCKED(LOCK_GRAPHS);
    if (callback->next == callback->runs.count)
        return NULL;
    struct work *work =
        callback->runs.items[takes_last ? --callback->runs.count : callback->next++];
    if (callback->next == callback->runs.count)
        callback->next = callback->runs.count = 0;
    return work;
}

static void end_run(struct callback *callback, struct work *work) {
    if (!work)
        return;
    PINNED;
    order_complete(work, false);
    work_release(work);
    callback_release(callback);
}

void callback_cancel(struct callback *callback) {
    end_run(callback, take_run(callback, true));
}

static void begin_run(struct work *work) {
    PINNED;
    /* A card's driver may not be called from a callback. */
    if (backend->is_virtual)
        work_collect(BACKEND_NOT_WAITED);
    if (work)
        order_callback_begins(work);
}

/* It counts as a call for the watch on pages, so that no page is protected for the work that the
 * back end goes on to. */
void callback_run_with_status(CUstream stream, CUresult status, void *data) {
    struct callback *callback = data;
    host_race_call_begins();
    struct work *work = take_run(callback, false);
    begin_run(work);
    if (callback->function)
        callback->function(callback->data);
    else
        callback->with_status(stream, status, callback->data);
    end_run(callback, work);
    host_race_call_ends();
}

void callback_run(void *callback) {
    callback_run_with_status(NULL, CUDA_SUCCESS, callback);
}
