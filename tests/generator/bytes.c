/* Conflicting work is ordered as it is listed, so the list gives the only possible result. */
#include "program.h"

void bytes_at_start(const struct program *program, buffer_words *buffers) {
    for (int buffer = 0; buffer < program->buffer_count; buffer++)
        for (int i = 0; i < WORDS; i++)
            buffers[buffer][i] = (uint32_t)(buffer * WORDS + i) * 2654435761U;
}

static uint32_t *word_at(uint32_t *const *buffers, const struct region *region, int x, int y) {
    return &buffers[region->buffer][region->first + y * region->pitch + x * region->step];
}

void bytes_apply(const struct work *work, uint32_t *const *buffers) {
    if (work->kind >= ALLOCATE)
        return;
    for (const struct part *part = work->parts; part < work->parts + work->part_count; part++) {
        for (int i = 0; i < part->to.width * part->to.rows; i++) {
            int x = i % part->to.width, y = i / part->to.width;
            uint32_t *to = word_at(buffers, &part->to, x, y);
            uint32_t from = part->from.buffer < 0 ? 0 : *word_at(buffers, &part->from, x, y);
            if (work->kind == COPY || work->kind == BATCH)
                *to = from;
            else
                *to = from * 3 + work->value + (work->accumulates ? *to : 0);
        }
    }
}

void bytes_at_end(const struct program *program, buffer_words *buffers) {
    uint32_t *starts[MOST_BUFFERS];
    for (int i = 0; i < program->buffer_count; i++)
        starts[i] = buffers[i];
    bytes_at_start(program, buffers);
    for (int i = 0; i < program->action_count; i++) {
        const struct action *action = &program->actions[i];
        if (action->kind == WORK)
            bytes_apply(&program->works[action->subject], starts);
        if (action->kind != LAUNCH_GRAPH)
            continue;
        const struct graph *graph = &program->graphs[action->subject];
        for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count;
             node++)
            if (node->type == NODE_WORK && !node->is_disabled)
                bytes_apply(&program->works[node->subject], starts);
    }
}
