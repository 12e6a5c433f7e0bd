/* Graphs on a card. A kernel's checked form goes into the executable graph alone. */
#include "base/heap.h"
#include "checks/launch/unchecked.h"
#include "driver/card/checked_launch.h"
#include "driver/card/launch.h"
#include "driver/card/private_graph.h"
#include "driver/intercept.h"

static const char *put_in_graph(struct graph_plan *plan, const struct plan_node *node,
                                const struct checked_launch *choice) {
    const struct launch *launch = node->note.launch;
    const uint32_t *grid = launch->grid, *block = launch->block;
    CUDA_KERNEL_NODE_PARAMS parameters = {choice->function,
                                          grid[0],
                                          grid[1],
                                          grid[2],
                                          block[0],
                                          block[1],
                                          block[2],
                                          launch->dynamic_shared_size,
                                          .kernelParams = choice->parameters};
    if (plan_replace_kernel(plan, node, &parameters) != CUDA_SUCCESS)
        return "its graph does not take the checked kernel";
    private_graph_set_kernel(plan, node, &parameters);
    return NULL;
}

void card_prepare_node(struct graph_plan *plan, struct plan_node *node) {
    if (node->is_updated_by_device) {
        node->why_unchecked = "kernels may change its node's arguments";
        return;
    }
    /* The copy is this graph's own, and can be outdated apart from another's. */
    node->checked_launch = launch_copy(node->note.launch);
    node->checked_for = launch_retain(node->note.launch);
    struct checked_launch choice;
    checked_launch_choose(&choice, node->checked_launch, node->note.function, NULL, NULL);
    node->why_unchecked =
        choice.function ? put_in_graph(plan, node, &choice) : choice.why_unchecked;
    free(choice.heap_memory);
    node->sample_count = choice.sample_count;
    if (choice.sample_count)
        node->sample = heap_copy(choice.sample, choice.sample_count * sizeof *choice.sample);
}

/* Whether the node's checks still have its launch's bounds. A graph's own memory comes back where
 * it was. */
static bool is_up_to_date(const struct plan_node *node) {
    const struct launch *now = node->note.launch, *then = node->checked_for;
    for (size_t i = 0; then && i < now->pointers.count; i++) {
        const struct kernel_pointer *a = &now->pointers.items[i], *b = &then->pointers.items[i];
        if (a->base != b->base || a->size != b->size || a->freed != b->freed)
            return false;
    }
    return true;
}

static void count_kernels(struct graph_plan *plan) {
    plan->counted_version = plan->version;
    plan->launch_count = plan->checked_count = 0;
    for (size_t i = 0; i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.items[i];
        struct launch *launch = node->note.launch;
        if (node->type != CU_GRAPH_NODE_TYPE_KERNEL || node->is_disabled)
            continue;
        plan->launch_count++;
        if (!launch)
            continue;
        const char *why_unchecked = node->why_unchecked;
        if (!why_unchecked) {
            bool is_outdated = !is_up_to_date(node);
            node->checked_launch->is_outdated = is_outdated;
            if (is_outdated)
                why_unchecked = "its memory has changed since its graph was instantiated";
        }
        plan->checked_count += !why_unchecked;
        if (why_unchecked)
            kernel_list_unchecked(launch->kernel, why_unchecked);
        if (why_unchecked && !node->is_updated_by_device)
            unchecked_report_freed_arguments(launch);
    }
}

void card_launch_graph(struct call *call, struct graph_plan *plan, CUstream stream,
                       struct work *const *works) {
    if (plan->counted_version != plan->version)
        count_kernels(plan);
    bool is_made = FORWARD(call, cuGraphLaunch, private_graph_choose(plan), stream) == CUDA_SUCCESS;
    if (is_made) {
        channel_count_many(CHANNEL_LAUNCHES, plan->launch_count);
        channel_count_many(CHANNEL_CHECKED, plan->checked_count);
        allocation_note_unseen_writes();
    }
    for (size_t i = 0; works && i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.items[plan->sequence[i]];
        if (!works[i] || works[i]->kind != WORK_LAUNCH)
            continue;
        work_add_spans(works[i], node->sample, is_made ? node->sample_count : 0);
        works[i]->precision = SPANS_SAMPLED;
        order_complete(works[i], false);
    }
}
