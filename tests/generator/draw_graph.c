/* Draws graphs, with an edge wherever two nodes conflict and have no order yet. */
#include "generate.h"

static bool lacks_edge(const struct generator *generator, const struct graph *graph, int from,
                       int to) {
    const struct node *a = &graph->nodes[from], *b = &graph->nodes[to];
    const struct work *works = generator->program->works;
    return a->type == NODE_WORK && b->type == NODE_WORK &&
           !(graph_ancestors(graph, to) >> from & 1) &&
           works_conflict(&works[a->subject], &works[b->subject]);
}

static void add_node(struct generator *generator, struct graph *graph, struct node node) {
    int added = graph->node_count++;
    if (added && (node.type != NODE_WORK || one_in(generator, 4)))
        node.dependencies = 1U << below(generator, added);
    graph->nodes[added] = node;
    for (int i = added; i--;)
        if (lacks_edge(generator, graph, i, added))
            graph->nodes[added].dependencies |= 1U << i;
}

static void add_work_node(struct generator *generator, struct graph *graph, int work) {
    add_node(generator, graph, (struct node){NODE_WORK, work});
}

void draw_graph(struct generator *generator, struct graph *graph, int executable) {
    static const enum work_kind kinds[] = {KERNEL, KERNEL, KERNEL, COPY, COPY, FILL, CALLBACK};
    *graph = (struct graph){executable, one_in(generator, 2)};
    int own =
        has(generator, WITH_POOLS) && one_in(generator, 2) ? add_buffer(generator, IN_GRAPH) : -1;
    if (own >= 0) {
        add_work_node(generator, graph, add_whole_work(generator, ALLOCATE, own));
        add_work_node(generator, graph, add_whole_work(generator, FILL, own));
    }
    if (one_in(generator, 4))
        add_node(generator, graph, (struct node){NODE_WAIT, below(generator, PLAIN_EVENTS)});
    bool has_child = !graph->is_captured && one_in(generator, 2);
    for (int count = 2 + below(generator, 4), i = 0; i < count; i++) {
        if (has_child && i > 0 && i < 4)
            graph->child |= 1U << graph->node_count;
        enum work_kind kind = kinds[below(generator, 6 + has(generator, WITH_CALLBACKS))];
        if (!graph->is_captured && one_in(generator, 10))
            add_node(generator, graph, (struct node){NODE_EMPTY});
        else
            add_work_node(generator, graph, draw_work(generator, kind, true));
    }
    if (one_in(generator, 3))
        add_node(generator, graph, (struct node){NODE_RECORD, PLAIN_EVENTS + executable});
    if (own >= 0) {
        add_work_node(generator, graph, add_whole_work(generator, FREE, own));
        generator->program->buffers[own].is_freed = true;
    }
}

int draw_change(struct generator *generator, struct graph *graph) {
    int changed = below(generator, graph->node_count);
    struct node *node = &graph->nodes[changed];
    const struct node *first = graph->nodes;
    bool allocates =
        first->type == NODE_WORK && generator->program->works[first->subject].kind == ALLOCATE;
    if (allocates || node->type != NODE_WORK ||
        (node->subject = draw_moved_work(generator, node->subject)) < 0)
        return -1;
    for (int to = 0; to < graph->node_count; to++)
        for (int from = 0; from < to; from++)
            if (lacks_edge(generator, graph, from, to))
                return -1;
    return changed;
}
