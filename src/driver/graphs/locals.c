#include "driver/graphs/locals.h"

#include "base/heap.h"
#include "checks/wording/wording.h"
#include "host/frames.h"

#include <unistd.h>

struct local_use {
    pid_t thread;
    struct activation owner;
    cause_mark reported;
};

/* By address, of the latest node that was given it; under LOCK_GRAPHS. None is ever freed. */
static struct map uses;
static atomic_bool has_uses;

static void note_side(const struct copy_side *side) {
    struct activation owner;
    if (side->space == COPY_NOWHERE || side->space == COPY_DEVICE ||
        !activation_holding(side->address, &owner))
        return;
    LOCKED(LOCK_GRAPHS);
    struct local_use *use = map_get(&uses, side->address);
    if (!use)
        map_put(&uses, side->address, use = HEAP_NEW(struct local_use));
    use->thread = gettid();
    use->owner = owner;
    has_uses = true;
}

void locals_note_copy(const CUDA_MEMCPY3D *parameters) {
    struct copy copy = copy_from_3d(parameters);
    note_side(&copy.from);
    note_side(&copy.to);
}

void locals_note_node(CUgraphNode node) {
    CUgraphNodeType type;
    CUDA_MEMCPY3D parameters;
    if (BACKEND(cuGraphNodeGetType)(node, &type) == CUDA_SUCCESS &&
        type == CU_GRAPH_NODE_TYPE_MEMCPY &&
        BACKEND(cuGraphMemcpyNodeGetParams)(node, &parameters) == CUDA_SUCCESS)
        locals_note_copy(&parameters);
}

static void check_side(struct call *call, const struct plan_node *node,
                       const struct copy_side *side, const char *verb) {
    lock_take(LOCK_GRAPHS);
    struct local_use *use = side->space == COPY_NOWHERE ? NULL : map_get(&uses, side->address);
    struct activation owner = use && use->thread == gettid() ? use->owner : (struct activation){0};
    lock_release(LOCK_GRAPHS);
    if (!owner.top || cause_stands(use->reported) || !activation_has_returned(owner))
        return;
    struct finding *finding = finding_create(FINDING_USE_AFTER_FREE, FINDING_ERROR);
    use->reported = cause_of(finding);
    finding_place(finding, "use", node->note.site);
    finding_title(finding, "a graph's copy %s a local variable of a function that has returned",
                  verb);
    finding_note(finding,
                 "the graph keeps only the host address, and copies when it is launched, at %s",
                 finding_place(finding, "launch", call_site(call)));
    finding_fix(finding, "give the copy host memory that lasts as long as the graph is launched: "
                         "a static array, or pinned memory");
    finding_send(finding);
}

void locals_check(struct call *call, const struct graph_plan *plan) {
    for (size_t i = 0; has_uses && i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.items[i];
        if (node->type != CU_GRAPH_NODE_TYPE_MEMCPY || node->is_disabled)
            continue;
        check_side(call, node, &node->copy.from, "reads");
        check_side(call, node, &node->copy.to, "writes");
    }
}
