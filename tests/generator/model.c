#include "model.h"

#include <assert.h>
#include <limits.h>
#include <string.h>

static bool regions_meet(const struct region *a, const struct region *b) {
    return a->buffer >= 0 && a->buffer == b->buffer && sets_meet(&a->words, &b->words);
}

bool works_conflict(const struct work *a, const struct work *b) {
    for (const struct part *x = a->parts; x < a->parts + a->part_count; x++)
        for (const struct part *y = b->parts; y < b->parts + b->part_count; y++)
            if (regions_meet(&x->to, &y->to) || regions_meet(&x->to, &y->from) ||
                regions_meet(&x->from, &y->to))
                return true;
    return false;
}

/* A child graph begins and ends as a whole. */
unsigned graph_ancestors(const struct graph *graph, int node) {
    unsigned parents = graph->nodes[node].dependencies;
    if (graph->child >> node & 1) {
        for (int i = 0; i < graph->node_count; i++)
            if (graph->child >> i & 1)
                parents |= graph->nodes[i].dependencies & ~graph->child;
    } else if (parents & graph->child) {
        parents |= graph->child;
    }
    for (int i = 0; i < node; i++)
        if (parents >> i & 1)
            parents |= graph_ancestors(graph, i);
    return parents;
}

void model_start(struct model *model, const struct program *program, enum reading reading) {
    memset(model, 0, sizeof *model);
    model->program = program;
    model->reading = reading;
}

/* cuwhy counts all host threads as one. */
static uint64_t uses_of(const struct model *model, const struct action *action) {
    return model->reading == PRESUMED ? 1 : action->uses;
}

static struct set known_to(const struct model *model, const struct action *action) {
    struct set known = {0};
    for (uint64_t uses = uses_of(model, action); uses; uses &= uses - 1)
        set_join(&known, &model->known[__builtin_ctzll(uses)]);
    return known;
}

struct set model_before(const struct model *model, const struct action *action) {
    struct set before = known_to(model, action);
    int stream = action->stream;
    if (stream == NO_STREAM)
        return before;
    set_join(&before, &model->streams[stream]);
    if (stream < FIRST_NON_BLOCKING)
        set_join(&before, &model->streams[LEGACY]);
    for (int other = 0; stream == LEGACY && other < FIRST_NON_BLOCKING; other++)
        set_join(&before, &model->streams[other]);
    if (stream == LEGACY && model->reading == PRESUMED)
        set_join(&before, &model->destroyed_blocking);
    return before;
}

/* One action on its way through the model. */
struct turn {
    struct model *model;
    int index;
    bool presumes;
    struct set known; /* To its thread. */
};

/* Adds it to `before` too. */
static struct vertex *add_vertex(struct turn *turn, int work, struct set *before) {
    struct model *model = turn->model;
    assert(model->vertex_count < WORDS);
    struct vertex *vertex = &model->vertices[model->vertex_count];
    *vertex = (struct vertex){work, turn->index, INT_MAX, .before = *before};
    vertex->calls_host = work >= 0 && model->program->works[work].kind == CALLBACK;
    if (vertex->calls_host && turn->presumes)
        set_join(&turn->known, before);
    set_add(before, model->vertex_count++);
    return vertex;
}

static bool host_waits_for(const struct turn *turn, const struct work *work) {
    if (work->kind == HOST_CODE || work->kind == MAP)
        return true;
    const struct buffer *buffers = turn->model->program->buffers;
    const struct part *part = work->parts;
    enum memory to = buffers[part->to.buffer].memory;
    enum memory from = part->from.buffer < 0 ? DEVICE : buffers[part->from.buffer].memory;
    if (turn->presumes)
        return work->is_plain ? to >= MANAGED || from >= MANAGED
                              : work->kind == COPY && (to == PAGEABLE || from == PAGEABLE);
    return work->is_plain && work->kind == COPY && from < MANAGED && to > MANAGED;
}

static void launch_graph(struct turn *turn, const struct graph *graph, struct set *end) {
    struct model *model = turn->model;
    struct set after[MOST_NODES];
    set_join(end, &model->executables[graph->executable]);
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        after[i] = *end;
        for (unsigned each = graph_ancestors(graph, i); each; each &= each - 1)
            set_join(&after[i], &after[__builtin_ctz(each)]);
        if (node->type == NODE_WAIT)
            set_join(&after[i], &model->events[node->subject]);
        else if (node->type == NODE_RECORD)
            model->events[node->subject] = after[i];
        else if (node->type == NODE_WORK && !node->is_disabled)
            add_vertex(turn, node->subject, &after[i]);
    }
    for (int i = 0; i < graph->node_count; i++)
        set_join(end, &after[i]);
    model->executables[graph->executable] = *end;
}

static void see_everything(struct turn *turn) {
    for (int i = 0; i < turn->model->vertex_count; i++)
        set_add(&turn->known, i);
}

/* A value that the host may have seen written is one that it may have changed since. */
static void wait_for_value(struct turn *turn, const struct action *action, struct set *before) {
    struct model *model = turn->model;
    if (action->kind == GATE) {
        add_vertex(turn, -1, before)->awaits_unknown = true;
        return;
    }
    struct set unseen = model->flags[action->subject];
    set_join(before, &unseen);
    bool is_late = false;
    for (int i = 0; i < model->vertex_count; i++)
        is_late |= set_has(before, i) &&
                   (model->vertices[i].calls_host || model->vertices[i].awaits_unknown);
    bool is_seen = false;
    for (int i = 0; i < model->vertex_count; i++)
        is_seen |= model->vertices[i].action == action->subject && set_has(&turn->known, i);
    add_vertex(turn, -1, before)->awaits_unknown = is_late || is_seen;
}

/* Gives false if the action takes no place in its stream. */
static bool act(struct turn *turn, const struct action *action, struct set *before) {
    struct model *model = turn->model;
    const struct program *program = model->program;
    switch (action->kind) {
    case WORK:
        add_vertex(turn, action->subject, before);
        if (host_waits_for(turn, &program->works[action->subject]))
            set_join(&turn->known, before);
        return action->stream != NO_STREAM;
    case LAUNCH_GRAPH:
        launch_graph(turn, &program->graphs[action->subject], before);
        return true;
    case RECORD:
        model->events[action->subject] = *before;
        return true;
    case WAIT_FOR_EVENT:
        set_join(before, &model->events[action->subject]);
        return true;
    case WRITE_VALUE:
        add_vertex(turn, -1, before);
        model->flags[turn->index] = *before;
        if (turn->presumes && flag_is_on_host(action))
            set_join(&turn->known, before);
        return true;
    case WAIT_FOR_VALUE:
    case GATE:
        wait_for_value(turn, action, before);
        return true;
    case PREFETCH:
        return turn->presumes;
    case HOST_WAITS_FOR_EVENT:
        set_join(&turn->known, &model->events[action->subject]);
        return false;
    case HOST_WAITS_FOR_STREAM:
        set_join(&turn->known, turn->presumes ? before : &model->streams[action->stream]);
        return turn->presumes;
    case HOST_WAITS_FOR_COPY:
    case HOST_WAITS_FOR_CALLBACK:
    case HOST_WAITS_FOR_VALUE:
        if (action->kind != HOST_WAITS_FOR_VALUE || model->reading != OBSERVED)
            set_join(&turn->known, before);
        return true;
    case FREE_SPARE:
    case HOST_WAITS_FOR_CONTEXT:
        if (action->kind != FREE_SPARE || turn->presumes)
            see_everything(turn);
        return false;
    case RENEW_STREAM:
        if (action->stream < FIRST_NON_BLOCKING)
            set_join(&model->destroyed_blocking, &model->streams[action->stream]);
        model->streams[action->stream] = (struct set){0};
        return false;
    case RENEW_EVENT:
        model->events[action->subject] = (struct set){0};
        return false;
    default:
        return false;
    }
}

void model_step(struct model *model, int index) {
    const struct action *action = &model->program->actions[index];
    struct turn turn = {model, index, model->reading == PRESUMED, known_to(model, action)};
    struct set before = model_before(model, action);
    if (act(&turn, action, &before))
        model->streams[action->stream] = before;
    for (uint64_t uses = uses_of(model, action); uses; uses &= uses - 1)
        model->known[__builtin_ctzll(uses)] = turn.known;
    for (int i = 0; i < model->vertex_count; i++)
        if (model->vertices[i].seen_at == INT_MAX && set_has(&turn.known, i))
            model->vertices[i].seen_at = index;
}
