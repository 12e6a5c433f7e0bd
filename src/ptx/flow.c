#include "ptx/flow.h"

#include "base/vector.h"
#include "ptx/mnemonic.h"

#include <string.h>

/* Loops nested deeper than this are ordered as part of the enclosing one. */
enum { MAX_LOOP_DEPTH = 64 };

/* A block, numbered in the order of the text. */
struct flow_node {
    uint32_t first, end;
    uint32_t *successors, successor_count;
    uint32_t position; /* In the final order. */
    uint32_t loop_depth;
    /* For the search of one region. */
    uint32_t region, number, lowest, next_successor;
    bool on_stack;
};

struct flow_graph {
    struct arena arena;
    struct flow_node *nodes;
    uint32_t count, region_count;
    uint32_t *order, ordered; /* Filled from the last block to the first. */
};

typedef VECTOR(uint32_t) node_list;

static void add_successor(struct flow_node *node, uint32_t successor, uint32_t *seen_from) {
    if (successor == PTX_NO_BLOCK || seen_from[successor] == node->end)
        return;
    seen_from[successor] = node->end;
    node->successors[node->successor_count++] = successor;
}

static void connect(struct flow_graph *graph, const struct ptx_function *function,
                    const uint32_t *node_of) {
    uint32_t *seen_from = ARENA_ARRAY(&graph->arena, uint32_t, graph->count);
    for (struct flow_node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        const struct ptx_instruction *last = &function->instructions[node->end - 1];
        enum ptx_opcode opcode = last->mnemonic->opcode;
        const uint32_t *labels = NULL;
        uint32_t count = 0;
        if (opcode == PTX_OP_BRA) {
            labels = &last->operands[0].index;
            count = 1;
        } else if (opcode == PTX_OP_BRX) {
            labels = function->labels[last->operands[1].index].targets;
            count = function->labels[last->operands[1].index].target_count;
        }
        node->successors = ARENA_ARRAY(&graph->arena, uint32_t, count + 1);
        for (uint32_t i = 0; i < count; i++)
            add_successor(node, node_of[function->labels[labels[i]].instruction], seen_from);
        if (last->guard || !ptx_opcode_is(opcode, PTX_ENDS_BLOCK))
            add_successor(node, node_of[node->end], seen_from);
    }
}

static void split(struct flow_graph *graph, const struct ptx_function *function) {
    uint32_t count = function->instruction_count;
    bool *starts = ARENA_ARRAY(&graph->arena, bool, count + 1);
    starts[0] = true;
    for (uint32_t i = 0; i < function->label_count; i++) {
        for (uint32_t j = 0; j < function->labels[i].target_count; j++)
            starts[function->labels[function->labels[i].targets[j]].instruction] = true;
    }
    uint32_t *node_of = ARENA_ARRAY(&graph->arena, uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        const struct ptx_instruction *instruction = &function->instructions[i];
        starts[i + 1] |= ptx_opcode_is(instruction->mnemonic->opcode, PTX_ENDS_BLOCK);
        if (instruction->mnemonic->opcode == PTX_OP_BRA)
            starts[function->labels[instruction->operands[0].index].instruction] = true;
    }
    for (uint32_t i = 0; i < count; i++) {
        graph->count += starts[i];
        node_of[i] = graph->count - 1;
    }
    node_of[count] = PTX_NO_BLOCK;
    graph->nodes = ARENA_ARRAY(&graph->arena, struct flow_node, graph->count);
    for (uint32_t i = 0; i < count; i++) {
        if (starts[i])
            graph->nodes[node_of[i]].first = i;
        graph->nodes[node_of[i]].end = i + 1;
    }
    connect(graph, function, node_of);
}

static void order_region(struct flow_graph *graph, uint32_t entry, uint32_t region, uint32_t depth);

/* A strongly connected set of blocks is a loop, and the first one reached is its header. */
static void order_component(struct flow_graph *graph, const uint32_t *members, size_t count,
                            uint32_t depth) {
    struct flow_node *header = &graph->nodes[members[0]];
    bool is_loop = count > 1;
    for (uint32_t i = 0; i < header->successor_count; i++)
        is_loop |= header->successors[i] == members[0];
    uint32_t region = ++graph->region_count;
    for (size_t i = 0; i < count; i++) {
        struct flow_node *member = &graph->nodes[members[i]];
        member->on_stack = false;
        member->loop_depth = depth + is_loop;
        member->region = region;
        member->number = member->next_successor = 0;
    }
    if (count > 1 && depth < MAX_LOOP_DEPTH) {
        /* Without its header, the loop falls apart into its body's own components. */
        header->region = ++graph->region_count;
        for (uint32_t i = 0; i < header->successor_count; i++)
            order_region(graph, header->successors[i], region, depth + 1);
        count = 1;
    }
    while (count--)
        graph->order[graph->ordered++] = members[count];
}

/* Tarjan's search, which finishes components from the last to the first. */
static void order_region(struct flow_graph *graph, uint32_t entry, uint32_t region,
                         uint32_t depth) {
    if (graph->nodes[entry].region != region)
        return;
    node_list path = {0}, stack = {0};
    uint32_t visited = 0;
    VECTOR_PUSH(&path, entry);
    while (path.count) {
        uint32_t index = VECTOR_LAST(&path);
        struct flow_node *node = &graph->nodes[index];
        if (!node->number) {
            node->number = node->lowest = ++visited;
            node->on_stack = true;
            VECTOR_PUSH(&stack, index);
        }
        if (node->next_successor < node->successor_count) {
            uint32_t successor = node->successors[node->next_successor];
            const struct flow_node *next = &graph->nodes[successor];
            if (next->region == region && !next->number) {
                VECTOR_PUSH(&path, successor);
                continue;
            }
            if (next->region == region && next->on_stack && next->lowest < node->lowest)
                node->lowest = next->lowest;
            node->next_successor++;
            continue;
        }
        path.count--;
        if (node->lowest == node->number) {
            size_t end = stack.count;
            while (stack.items[--stack.count] != index) {
            }
            order_component(graph, stack.items + stack.count, end - stack.count, depth);
        }
    }
    VECTOR_FREE(&path);
    VECTOR_FREE(&stack);
}

static void add_predecessors(struct arena *arena, struct ptx_block *blocks, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < blocks[i].successor_count; j++)
            blocks[blocks[i].successors[j]].predecessor_count++;
    }
    for (uint32_t i = 0; i < count; i++) {
        blocks[i].predecessors = ARENA_ARRAY(arena, uint32_t, blocks[i].predecessor_count);
        blocks[i].predecessor_count = 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < blocks[i].successor_count; j++) {
            struct ptx_block *successor = &blocks[blocks[i].successors[j]];
            ((uint32_t *)successor->predecessors)[successor->predecessor_count++] = i;
        }
    }
}

struct ptx_flow ptx_flow_build(struct arena *arena, const struct ptx_function *function) {
    struct flow_graph graph = {0};
    split(&graph, function);
    graph.order = ARENA_ARRAY(&graph.arena, uint32_t, graph.count);
    if (graph.count)
        order_region(&graph, 0, 0, 0);

    uint32_t count = graph.ordered;
    for (uint32_t i = 0; i < count; i++)
        graph.nodes[graph.order[i]].position = count - 1 - i;
    struct ptx_block *blocks = ARENA_ARRAY(arena, struct ptx_block, count);
    uint32_t *block_of = ARENA_ARRAY(arena, uint32_t, function->instruction_count + 1);
    memset(block_of, 0xff, (function->instruction_count + 1) * sizeof *block_of);
    for (uint32_t i = 0; i < count; i++) {
        const struct flow_node *node = &graph.nodes[graph.order[i]];
        uint32_t *successors = ARENA_ARRAY(arena, uint32_t, node->successor_count);
        for (uint32_t j = 0; j < node->successor_count; j++)
            successors[j] = graph.nodes[node->successors[j]].position;
        blocks[node->position] = (struct ptx_block){.first = node->first,
                                                    .end = node->end,
                                                    .successors = successors,
                                                    .successor_count = node->successor_count,
                                                    .loop_depth = node->loop_depth};
        for (uint32_t j = node->first; j < node->end; j++)
            block_of[j] = node->position;
    }
    add_predecessors(arena, blocks, count);
    arena_free(&graph.arena);
    return (struct ptx_flow){blocks, count, block_of};
}
