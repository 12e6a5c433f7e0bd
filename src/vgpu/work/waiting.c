#include "vgpu/work/waiting.h"

#include "host/threads.h"
#include "vgpu/code/launch.h"
#include "vgpu/graph/graph.h"

#include <math.h>

/* A turn keeps the program's calls out, so it is short unless the program only waits. */
static const double SHORT_TURN_SECONDS = 0.0005, LONG_TURN_SECONDS = 0.01;
/* How long nothing must change while the host waits: if a thread that is not waiting, or a loop of
 * queries, could still help; and if only a signal handler or another process could. */
static const double THREAD_PATIENCE_SECONDS = 10, PROCESS_PATIENCE_SECONDS = 2;
static const double QUERY_GAP_SECONDS = 1, EXIT_PATIENCE_SECONDS = 3;

static struct {
    struct range_tree items;
    size_t count;
    uint64_t changes;
    double last_change, last_pause;

    unsigned blocked_threads;
    int own_waits;
    uint64_t blocked_at; /* The changes that a thread had seen when it last went back to waiting. */
    double first_query, last_query;
    double exit_began; /* Or 0. */
} waiting;

static struct pending_item *item_after(uint64_t number) {
    return RANGE_ITEM(range_after(&waiting.items, number), struct pending_item, place);
}

void waiting_add(struct pending_item *item) {
    range_insert(&waiting.items, &item->place);
    waiting.count++;
    waiting_note_change();
}

bool waiting_is_empty(void) {
    return !waiting.count;
}

/* ---- The host ---- */

void waiting_note_change(void) {
    waiting.changes++;
    if (waiting.count)
        waiting.last_change = vgpu_now();
}

void waiting_note_query(void) {
    double now = vgpu_now();
    if (now - waiting.last_query > QUERY_GAP_SECONDS)
        waiting.first_query = now;
    waiting.last_query = now;
}

void waiting_block_host(void) {
    waiting.blocked_threads++;
    waiting.blocked_at = waiting.changes;
    vgpu_wait(0);
    waiting.blocked_threads--;
}

bool waiting_host_is_blocked(void) {
    return waiting.blocked_threads;
}

void waiting_count_own_waits(int change) {
    waiting.own_waits += change;
}

static CUresult end_waiting_kernels(void) {
    ENTER(NEEDS_INIT);
    if (!waiting.count || vgpu_has_turn())
        return CUDA_SUCCESS;
    waiting.exit_began = vgpu_now();
    /* A callback that never returns keeps the worker from them. */
    while (waiting.count && vgpu_now() - waiting.exit_began < 2 * EXIT_PATIENCE_SECONDS) {
        vgpu_hurry();
        waiting.blocked_threads++;
        vgpu_wait(LONG_TURN_SECONDS);
        waiting.blocked_threads--;
    }
    waiting.exit_began = 0;
    return CUDA_SUCCESS;
}

void vgpu_process_ends(void) {
    end_waiting_kernels();
}

/* ---- Evidence ---- */

static bool is_given(const struct vgpu_launch *launch, const struct vgpu_allocation *allocation) {
    for (uint32_t at = 0; at + sizeof(uint64_t) <= launch->kernel->parameter_size;
         at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, launch->arguments + at, sizeof word);
        if (word - allocation->node.start < allocation->size)
            return true;
    }
    return false;
}

static bool may_write(const struct pending_item *item, const struct pending_item *waiter,
                      uint64_t address) {
    const struct operation *operation = &item->operation;
    const struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    switch (operation->kind) {
    case OPERATION_LAUNCH:
        return allocation && operation->launch->kernel != waiter->operation.launch->kernel &&
               is_given(operation->launch, allocation);
    case OPERATION_COPY:
        return address - operation->copy.prepared.to.address < operation->copy.prepared.width;
    case OPERATION_FILL:
        return address - operation->fill.dst < operation->fill.width * operation->fill.elementSize;
    case OPERATION_WRITE_VALUE:
        return address - operation->value.address < operation->value.size;
    default:
        return false;
    }
}

/* Looks among the work that cannot start before the waiter ends. */
static void find_writer_behind(const struct pending_item *waiter,
                               struct fault_standstill *standstill) {
    pending_list found = {0};
    struct map seen = {0};
    const struct pending_item *item = waiter;
    for (size_t next = 0; item && !standstill->behind;
         item = next < found.count ? found.items[next++] : NULL) {
        if (item != waiter && may_write(item, waiter, standstill->address))
            standstill->behind =
                item->operation.kind == OPERATION_LAUNCH ? FAULT_KERNEL_BEHIND : FAULT_COPY_BEHIND;
        for (size_t i = 0; i < item->followers.count; i++) {
            if (!map_get(&seen, (uintptr_t)item->followers.items[i]))
                VECTOR_PUSH(&found, item->followers.items[i]);
            map_put(&seen, (uintptr_t)item->followers.items[i], &seen);
        }
    }
    map_free(&seen);
    VECTOR_FREE(&found);
}

/* Null unless a card might have gone on. */
static const char *find_obstacle(const struct pending_item *item, bool host_reaches) {
    CUgraphExec graph = item->operation.executable;
    if (graph && item->followers.count && item->followers.items[0]->operation.executable == graph &&
        vgpu_graph_has_branches(graph))
        return "runs the branches of a graph one after another";
    if (waiting.own_waits && (host_reaches || vgpu.has_own_streams))
        return "makes the program wait at an operator or a library call that is queued behind it";
    return NULL;
}

static struct fault_standstill describe(const struct pending_item *item) {
    struct fault_standstill standstill = {.other_kernels = (uint32_t)waiting.count - 1,
                                          .seconds = (uint32_t)(vgpu_now() - waiting.last_change)};
    standstill.address = vgpu_run_polled_address(item->run, &standstill.host_reaches);
    standstill.obstacle = find_obstacle(item, standstill.host_reaches);
    standstill.cause = standstill.obstacle      ? FAULT_CUWHY_BLOCKS
                       : waiting.exit_began > 0 ? FAULT_PROGRAM_ENDS
                                                : FAULT_HOST_WAITS;
    if (standstill.address)
        find_writer_behind(item, &standstill);
    return standstill;
}

/* ---- Turns ---- */

/* Of a host whose threads wait in calls. A loop that shows no sign of polling rarely is a wait. */
static double patience_with_blocked_host(void) {
    bool polls = false, polls_host = false;
    for (const struct pending_item *item = item_after(0); item;
         item = item_after(item->place.start)) {
        bool host_reaches;
        polls |= vgpu_run_polled_address(item->run, &host_reaches) != 0;
        polls_host |= host_reaches;
    }
    if (threads_of_program() > waiting.blocked_threads)
        return polls ? THREAD_PATIENCE_SECONDS : PROCESS_PATIENCE_SECONDS;
    return polls_host ? PROCESS_PATIENCE_SECONDS : 0;
}

/* All the kernels have been stuck for a whole round. */
static bool is_hopeless(bool was_blocked) {
    static double last_look;
    double now = vgpu_now(), quiet = now - waiting.last_change;
    if (waiting.exit_began > 0)
        return true;
    if (!was_blocked)
        return fmin(quiet, waiting.last_query - waiting.first_query) > THREAD_PATIENCE_SECONDS &&
               now - waiting.last_query < QUERY_GAP_SECONDS;
    /* Counting threads is slow. */
    if (now - last_look < 2 * LONG_TURN_SECONDS)
        return false;
    last_look = now;
    return quiet >= patience_with_blocked_host();
}

static void finish(struct pending_item *item, const struct fault_standstill *standstill,
                   void (*end)(struct pending_item *item)) {
    CUresult error = vgpu_run_end(item->run, standstill, waiting.blocked_threads);
    if (error && !item->queue.context->sticky_error)
        item->queue.context->sticky_error = error;
    range_remove(&waiting.items, &item->place);
    waiting.count--;
    end(item);
}

bool waiting_take_turns(void (*end)(struct pending_item *item), bool more_may_come) {
    uint64_t changes = waiting.changes;
    bool was_blocked = waiting.blocked_threads && waiting.blocked_at == changes;
    double turn = was_blocked && waiting.count == 1 ? LONG_TURN_SECONDS : SHORT_TURN_SECONDS;
    bool has_moved = false;
    uint64_t number = 0;
    for (struct pending_item *item; (item = item_after(number));) {
        number = item->place.start;
        enum exec_state state = vgpu_run_step(item->run, turn);
        has_moved |= state != EXEC_STUCK;
        if (state == EXEC_ENDED)
            finish(item, NULL, end);
    }
    if (!waiting.count)
        return has_moved;
    double now = vgpu_now();
    if (has_moved || more_may_come)
        waiting.last_change = now;
    if ((!has_moved && !more_may_come && waiting.changes == changes && is_hopeless(was_blocked)) ||
        (waiting.exit_began > 0 && now - waiting.exit_began > EXIT_PATIENCE_SECONDS)) {
        struct fault_standstill standstill = describe(item_after(0));
        finish(item_after(0), &standstill, end);
        return true;
    }
    if (has_moved && now - waiting.last_pause < SHORT_TURN_SECONDS)
        return true;
    waiting.last_pause = now;
    return false;
}
