/* A graph's launch: each node becomes a piece of work, whose parent is the launch as a whole. */
#include "base/heap.h"
#include "driver/callbacks.h"
#include "driver/graphs/locals.h"
#include "driver/graphs/plan.h"
#include "driver/intercept.h"
#include "driver/work.h"
#include "ledger/probe.h"

/* ---- What nodes do to the ledger ---- */

static void allocate(struct call *call, const struct plan_node *node) {
    allocation_add(&(struct allocation){.node.start = node->address,
                                        .size = node->size,
                                        .kind = ALLOCATION_STREAM_ORDERED,
                                        .allocated_at = node->note.site,
                                        .in_graph = true,
                                        .from_runtime = call_is_from_runtime(call)});
}

static void free_memory(struct plan_node *node) {
    struct allocation *allocation = allocation_at(node->address);
    if (allocation && allocation->node.start == node->address) {
        node->size = allocation->size;
        allocation_retire(allocation, node->note.site);
    }
}

static void rebind(struct graph_plan *plan, struct plan_node *node) {
    struct launch *rebound = launch_rebind(node->note.launch);
    if (rebound) {
        launch_release(node->note.launch);
        node->note.launch = rebound;
        plan->version++;
    }
}

static void update_ledger(struct call *call, struct graph_plan *plan, struct plan_node *node) {
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        allocate(call, node);
    else if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        free_memory(node);
    else if (node->note.launch)
        rebind(plan, node);
    else if (plan_check_copy(call, node))
        plan->allocation_changes = 0; /* Its finding may no longer stand at the next launch. */
}

/* ---- Nodes as work ---- */

static struct work *work_of_bytes(const struct plan_node *node, enum work_kind kind,
                                  const char *name) {
    struct work *work = work_create(kind, name, NULL);
    if (kind == WORK_COPY)
        copy_add_spans(&node->copy, work);
    else
        VECTOR_PUSH(&work->spans, span_of(node->address, node->size, true));
    return work;
}

static struct work *work_of_unknown(void) {
    allocation_note_unseen_writes();
    struct work *work = work_create(WORK_TURN, NULL, NULL);
    work->precision = SPANS_UNKNOWN;
    return work;
}

/* The node before one that meets the outside has no handle, and stands for reaching it. */
static struct work *work_of_meeting(const struct plan_node *node) {
    if (node->handle ? node->callback : node[1].callback) {
        struct work *work = node->handle ? work_create(WORK_CALLBACK, NULL, NULL) : NULL;
        if (work)
            callback_expect(node->callback, work);
        return work;
    }
    return work_create(node->handle ? WORK_WAIT_FOR_SIGNAL : WORK_SIGNAL, NULL, NULL);
}

static struct work *work_of_node(const struct plan_node *node) {
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
        if (node->note.library)
            return work_of_library(node->note.library, order_wants_spans());
        return node->note.op ? work_of_operator(node->note.op, order_wants_spans()) : NULL;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return NULL;
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return node->note.launch ? work_of_launch(node->note.launch) : work_of_unknown();
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return work_of_bytes(node, WORK_COPY, plan_copy_name(node));
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return work_of_bytes(node, WORK_ALLOCATE, "a graph's node");
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return work_of_bytes(node, WORK_FREE, "a graph's node");
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return work_of_event(WORK_RECORD_EVENT, node->event);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return work_of_event(WORK_WAIT_FOR_EVENT, node->event);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
        return work_create(WORK_WAIT_FOR_SIGNAL, NULL, NULL);
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
        return work_of_meeting(node);
    default:
        return work_of_unknown();
    }
}

static void adopt(struct work *work, struct work *whole, const struct plan_node *node) {
    work->parent = work_retain(whole);
    work->stream = whole->stream;
    if (work->kind != WORK_LAUNCH) {
        work->site = node->note.site;
        work->framework = whole->framework;
        work->from_runtime = whole->from_runtime;
    }
}

/* `works` is null if none are wanted. */
static void walk_nodes(struct call *call, struct graph_plan *plan, struct work *whole,
                       struct work **works) {
    bool has_changed =
        plan->has_side_effects || plan->allocation_changes != allocation_changes() + 1;
    plan->allocation_changes = allocation_changes() + 1;
    for (size_t i = 0; (works || has_changed) && i < plan->nodes.count; i++) {
        struct plan_node *node = &plan->nodes.items[plan->sequence[i]];
        if (node->is_disabled)
            continue;
        if (has_changed)
            update_ledger(call, plan, node);
        if (works && (works[i] = work_of_node(node)))
            adopt(works[i], whole, node);
    }
}

/* Where races are not looked for, only its events matter, and they follow all of it. */
static void submit_as_one(struct call *call, const struct graph_plan *plan, struct work *whole) {
    work_submit(call, whole->stream.handle, work_retain(whole));
    for (size_t i = 0; plan->has_side_effects && i < plan->nodes.count; i++)
        if (plan->nodes.items[i].type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
            work_submit(call, whole->stream.handle,
                        work_of_event(WORK_RECORD_EVENT, plan->nodes.items[i].event));
}

static void list_unseen_kernels(struct graph_plan *plan) {
    for (size_t i = 0; plan->listed_version != plan->version && i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.items[i];
        if (node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
            channel_send_unchecked("a graph's kernel", "it is inside a conditional node");
        else if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->note.launch)
            channel_send_unchecked("a graph's kernel", "cuwhy did not see its node made");
    }
    plan->listed_version = plan->version;
}

static void launch(struct call *call, struct graph_plan *plan, struct work *whole) {
    size_t count = plan->nodes.count;
    bool wants_works = plan->order || backend->is_virtual;
    struct work **works = wants_works ? HEAP_ARRAY(struct work *, count + 1) : NULL;
    locals_check(call, plan);
    walk_nodes(call, plan, whole, works);
    /* A node may call the host before the launch returns, so the order has them all first. */
    if (plan->order)
        order_submit_graph(plan->order, whole, works);
    backend->launch_graph(call, plan, whole->stream.handle, works);
    for (size_t i = 0; works && i < count; i++) {
        if (call->result != CUDA_SUCCESS && works[i] && works[i]->kind == WORK_CALLBACK)
            callback_cancel(plan->nodes.items[plan->sequence[i]].callback);
        work_release(works[i]);
    }
    free((void *)works);
    if (call->result != CUDA_SUCCESS)
        return;
    probe_note_recovery();
    list_unseen_kernels(plan);
    call_note_work(call, whole->stream.number, whole->name);
    if (!plan->order)
        submit_as_one(call, plan, whole);
}

CUresult plan_launch(struct call *call, CUgraphExec handle, CUstream stream) {
    struct graph_plan *plan = plan_find(handle);
    struct work *whole = work_create(WORK_GRAPH, "a graph", call);
    stream = call_stream(call, stream);
    if (plan && !plan->is_lost && !stream_is_capturing(stream) &&
        stream_identify(stream, &whole->stream)) {
        struct launch_mark mark = {.stream = &whole->stream, .site = whole->site, .graph = plan};
        call->described = true;
        work_before_launch(&mark);
        launch(call, plan, whole);
        work_after_launch(&mark, call->result == CUDA_SUCCESS ? whole : NULL);
    } else if (FORWARD(call, cuGraphLaunch, handle, stream) == CUDA_SUCCESS) {
        channel_send_unchecked("a graph's kernel", "cuwhy could not read its graph");
        work_submit(call, stream, work_retain(whole));
        call->described = false;
    }
    work_release(whole);
    return call->result;
}
