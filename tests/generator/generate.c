/* Draws actions. Before each piece of work, it adds orderings until the model shows that all
 * earlier work that conflicts with it comes first.
 *
 * Nothing can hang: no kernel loops, no callback blocks, and a stream waits only for a write that
 * was submitted earlier, or for a timer. */
#include "generate.h"

#include <assert.h>

enum { STEPS = 60, FIRST_BUFFERS = 6 };

/* ---- Actions ---- */

static int draw_thread(struct generator *generator) {
    return has(generator, WITH_THREADS) ? below(generator, THREADS) : 0;
}

static bool is_per_thread(int stream) {
    return stream >= FIRST_PER_THREAD && stream < FIRST_BLOCKING;
}

static int draw_stream(struct generator *generator, bool may_be_legacy) {
    for (;;) {
        int kind = below(generator, 6);
        if (kind == 0 && may_be_legacy && has(generator, WITH_LEGACY))
            return LEGACY;
        if (kind == 1 && has(generator, WITH_PER_THREAD))
            return FIRST_PER_THREAD + draw_thread(generator);
        if (kind == 2 && has(generator, WITH_BLOCKING))
            return FIRST_BLOCKING + below(generator, FIRST_NON_BLOCKING - FIRST_BLOCKING);
        if (kind > 2)
            return FIRST_NON_BLOCKING + below(generator, STREAMS - FIRST_NON_BLOCKING);
    }
}

static struct action draw_action(struct generator *generator, enum action_kind kind, int stream,
                                 int subject, uint64_t uses) {
    struct action action = {kind, draw_thread(generator), stream, subject};
    if (is_per_thread(stream))
        action.thread = stream - FIRST_PER_THREAD;
    action.variant = (unsigned)below(generator, 1 << 16);
    action.uses = uses | USES_THREAD(action.thread);
    if (stream == LEGACY)
        action.uses |= USES_STREAM(FIRST_NON_BLOCKING) - USES_STREAM(LEGACY);
    else if (stream != NO_STREAM)
        action.uses |= USES_STREAM(stream);
    return action;
}

static int append(struct generator *generator, struct action action) {
    struct program *program = generator->program;
    assert(program->action_count < MOST_ACTIONS);
    program->actions[program->action_count] = action;
    model_step(&generator->model, program->action_count);
    return program->action_count++;
}

static int add(struct generator *generator, enum action_kind kind, int stream, int subject,
               uint64_t uses) {
    return append(generator, draw_action(generator, kind, stream, subject, uses));
}

/* ---- Orderings ---- */

/* One of the sets that hold the vertex, or -1. */
static int draw_holder(struct generator *generator, const struct set *sets, int count, int vertex) {
    int chosen = -1;
    for (int i = 0, holders = 0; i < count; i++)
        if (set_has(&sets[i], vertex) && one_in(generator, ++holders))
            chosen = i;
    return chosen;
}

static int record(struct generator *generator, int stream) {
    int event = below(generator, PLAIN_EVENTS);
    add(generator, RECORD, stream, event, USES_EVENT(event));
    return event;
}

static void make_host_wait(struct generator *generator, int source, int event, uint64_t waiter) {
    int way = below(generator, 12);
    if (event >= 0 && way < 4)
        add(generator, HOST_WAITS_FOR_EVENT, NO_STREAM, event, USES_EVENT(event) | waiter);
    else if (source < 0 || way == 4)
        add(generator, HOST_WAITS_FOR_CONTEXT, NO_STREAM, 0, USES_ALL);
    else if (way < 7 && source < FIRST_NON_BLOCKING && has(generator, WITH_LEGACY))
        add(generator, HOST_WAITS_FOR_COPY, LEGACY, 0, waiter);
    else if (way == 7 && has(generator, WITH_CALLBACKS))
        add(generator, HOST_WAITS_FOR_CALLBACK, source, 0, waiter);
    else if (way == 8 && has(generator, WITH_VALUES))
        add(generator, HOST_WAITS_FOR_VALUE, source, 0, waiter);
    else
        add(generator, HOST_WAITS_FOR_STREAM, source, 0, waiter);
}

/* Takes a step towards putting the vertex before the action. */
static void add_ordering(struct generator *generator, int vertex, const struct action *later) {
    const struct model *model = &generator->model;
    int source = draw_holder(generator, model->streams, STREAMS, vertex);
    int event = draw_holder(generator, model->events, EVENTS, vertex);
    int knower = draw_holder(generator, model->known, THREADS, vertex);
    int target = later->stream;
    uint64_t waiter = USES_THREAD(later->thread);
    bool both_block = source >= 0 && source < FIRST_NON_BLOCKING && target < FIRST_NON_BLOCKING;
    if (knower >= 0) {
        add(generator, HAND_OVER, NO_STREAM, 0, USES_THREAD(knower) | waiter);
    } else if (source >= 0 && event < 0 && one_in(generator, 4)) {
        record(generator, source);
    } else if (target == NO_STREAM || (source < 0 && event < 0) ||
               (has(generator, WITH_HOST_WAITS) && one_in(generator, 4))) {
        make_host_wait(generator, source, event, waiter);
    } else if (source >= 0 && has(generator, WITH_VALUES) && one_in(generator, 3)) {
        int write = add(generator, WRITE_VALUE, source, 0, USES_FLAGS);
        add(generator, WAIT_FOR_VALUE, target, write, USES_FLAGS);
    } else if (both_block && has(generator, WITH_LEGACY) && one_in(generator, 3)) {
        record(generator, LEGACY);
    } else {
        event = event < 0 ? record(generator, source) : event;
        add(generator, WAIT_FOR_EVENT, target, event, USES_EVENT(event));
    }
}

/* The latest earlier vertex that conflicts with one of the action's, and has no order with it. */
static int find_unordered(const struct generator *generator, const struct action *action) {
    static struct model tried;
    struct program *program = generator->program;
    tried = generator->model;
    program->actions[program->action_count] = *action;
    model_step(&tried, program->action_count);
    for (int first = generator->model.vertex_count; first--;) {
        for (int second = generator->model.vertex_count; second < tried.vertex_count; second++) {
            const struct vertex *a = &tried.vertices[first], *b = &tried.vertices[second];
            if (a->work >= 0 && !set_has(&b->before, first) &&
                works_conflict(&program->works[a->work], &program->works[b->work]))
                return first;
        }
    }
    return -1;
}

static void submit(struct generator *generator, struct action action) {
    for (int vertex; (vertex = find_unordered(generator, &action)) >= 0;)
        add_ordering(generator, vertex, &action);
    append(generator, action);
}

/* ---- Work ---- */

static void submit_work(struct generator *generator, int stream, int work) {
    submit(generator, draw_action(generator, WORK, stream, work, 0));
}

static bool copies_from_pinned(const struct program *program, int number) {
    const struct work *work = &program->works[number];
    for (int i = 0; i < work->part_count && (work->kind == COPY || work->kind == BATCH); i++) {
        enum memory source = program->buffers[work->parts[i].from.buffer].memory;
        if (source == PINNED || source == REGISTERED)
            return true;
    }
    return false;
}

static void add_device_work(struct generator *generator) {
    static const enum work_kind kinds[] = {KERNEL, KERNEL, KERNEL, COPY, COPY, FILL, BATCH};
    enum work_kind kind = kinds[below(generator, sizeof kinds / sizeof *kinds)];
    int stream = draw_stream(generator, kind != BATCH), work = draw_work(generator, kind, false);
    /* A card reads the source of a small copy from pinned memory at once if the copy's own stream
     * is idle, and so breaks the order between the legacy stream and those that take turns with it.
     */
    while (stream < FIRST_NON_BLOCKING && copies_from_pinned(generator->program, work))
        stream = draw_stream(generator, false);
    generator->program->works[work].is_plain =
        stream == LEGACY && kind != KERNEL && one_in(generator, 2);
    submit_work(generator, stream, work);
}

static void use_pool(struct generator *generator) {
    int stream = draw_stream(generator, false), buffer = draw_buffer(generator, MEMORIES(POOLED));
    if (buffer >= 0 && one_in(generator, 2)) {
        submit_work(generator, stream, add_whole_work(generator, FREE, buffer));
        generator->program->buffers[buffer].is_freed = true;
        return;
    }
    buffer = add_buffer(generator, POOLED);
    submit_work(generator, stream, add_whole_work(generator, ALLOCATE, buffer));
    submit_work(generator, draw_stream(generator, true), add_whole_work(generator, FILL, buffer));
}

static void grow_mapping(struct generator *generator) {
    const struct program *program = generator->program;
    int granules = 0;
    for (int i = 0; i < program->buffer_count; i++)
        granules += program->buffers[i].memory == MAPPED;
    if (granules == MOST_GRANULES)
        return;
    int buffer = add_buffer(generator, MAPPED);
    add(generator, WORK, NO_STREAM, add_whole_work(generator, MAP, buffer), USES_ALL);
    submit_work(generator, draw_stream(generator, true), add_whole_work(generator, FILL, buffer));
}

/* ---- Graphs ---- */

static int latest_version(const struct program *program, int executable) {
    int version = program->graph_count - 1;
    while (version >= 0 && program->graphs[version].executable != executable)
        version--;
    return version;
}

static void change_graph(struct generator *generator, int version) {
    struct program *program = generator->program;
    struct graph *graph = &program->graphs[program->graph_count];
    *graph = program->graphs[version];
    struct action action =
        draw_action(generator, UPDATE_GRAPH, NO_STREAM, program->graph_count, USES_GRAPHS);
    if ((action.node = draw_change(generator, graph)) < 0)
        return;
    struct node *node = &graph->nodes[action.node];
    int way = below(generator, 3);
    if (way == 0 && program->works[node->subject].kind != CALLBACK &&
        !(graph->child >> action.node & 1)) {
        *node = program->graphs[version].nodes[action.node];
        node->is_disabled = !node->is_disabled;
        action.kind = ENABLE_NODE;
    } else if (way == 1) {
        action.kind = UPDATE_NODE;
    }
    program->graph_count++;
    append(generator, action);
}

static void use_graph(struct generator *generator) {
    struct program *program = generator->program;
    int executable = below(generator, 1 + below(generator, EXECUTABLES));
    int version = latest_version(program, executable);
    uint64_t uses = USES_GRAPHS | (USES_EVENT(EVENTS) - USES_EVENT(0));
    if (version < 0) {
        draw_graph(generator, &program->graphs[program->graph_count], executable);
        add(generator, INSTANTIATE, NO_STREAM, program->graph_count++, USES_ALL);
    } else if (program->graph_count < MOST_GRAPHS - EXECUTABLES && !one_in(generator, 3)) {
        change_graph(generator, version);
    }
    version = latest_version(program, executable);
    submit(generator,
           draw_action(generator, LAUNCH_GRAPH, draw_stream(generator, true), version, uses));
}

/* ---- The whole program ---- */

static void renew(struct generator *generator) {
    int stream = draw_stream(generator, false), event = below(generator, PLAIN_EVENTS);
    int way = below(generator, 6);
    /* A graph may wait for any of the events, so they must outlast it. */
    if (way == 0 && !has(generator, WITH_GRAPHS))
        add(generator, RENEW_EVENT, NO_STREAM, event, USES_EVENT(event));
    else if (way == 1)
        add(generator, FREE_SPARE, NO_STREAM, 0, USES_ALL);
    else if (way == 2)
        add(generator, PREFETCH, stream, 0, 0);
    else if (!is_per_thread(stream))
        add(generator, RENEW_STREAM, stream, 0, 0);
}

static void add_step(struct generator *generator) {
    int way = below(generator, 24);
    if (way < 4 && has(generator, WITH_GRAPHS))
        use_graph(generator);
    else if (way >= 4 && way < 7 && has(generator, WITH_POOLS))
        use_pool(generator);
    else if (way == 7 && has(generator, WITH_MAPPINGS))
        grow_mapping(generator);
    else if (way >= 8 && way < 10 && has(generator, WITH_HOST_CODE))
        submit_work(generator, NO_STREAM, draw_work(generator, HOST_CODE, false));
    else if (way == 10 && has(generator, WITH_CALLBACKS))
        submit_work(generator, draw_stream(generator, true), draw_work(generator, CALLBACK, false));
    else if (way == 11 && has(generator, WITH_GATES))
        add(generator, GATE, draw_stream(generator, false), 0, 0);
    else if (way >= 12 && way < 14 && has(generator, WITH_RENEWALS))
        renew(generator);
    else if (way == 14)
        record(generator, draw_stream(generator, true));
    else
        add_device_work(generator);
}

void generate(struct program *program, uint64_t seed) {
    static const enum memory first[FIRST_BUFFERS] = {DEVICE,  DEVICE, DEVICE,
                                                     MANAGED, PINNED, REGISTERED};
    static struct generator generator;
    generator.random = seed;
    generator.program = program;
    generator.features = (unsigned)below(&generator, 1 << FEATURES);
    model_start(&generator.model, program, PROMISED);
    for (int i = 0; i < FIRST_BUFFERS; i++)
        add_buffer(&generator, first[i]);
    for (int step = 0; step < STEPS && program->action_count < MOST_ACTIONS / 2; step++)
        add_step(&generator);
}
