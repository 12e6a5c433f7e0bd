#include "ptx/analysis/ssa.h"

#include "base/vector.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

/* A set of blocks or registers, as a list in the scratch arena. */
struct ssa_link {
    uint32_t item;
    struct ssa_link *next;
};

struct replaced {
    uint32_t register_index, value;
};

struct builder {
    struct arena *arena, scratch;
    struct ptx_ssa ssa;
    VECTOR(struct ptx_value) values;
    struct ssa_link **frontiers, **merged;   /* By block. */
    struct ssa_link **written_in;            /* By register. */
    bool *crosses_blocks, *may_be_unwritten; /* Where it is read. */
    uint32_t block;
    const struct ptx_instruction *instruction;
    uint32_t *current; /* By register. */
    VECTOR(struct replaced) log;
};

/* False if it was the last to be added. */
static bool add_once(struct builder *builder, struct ssa_link **list, uint32_t item) {
    if (*list && (*list)->item == item)
        return false;
    struct ssa_link link = {item, *list};
    *list = arena_copy(&builder->scratch, &link, sizeof link);
    return true;
}

static uint32_t common_dominator(const struct ptx_ssa_block *blocks, uint32_t a, uint32_t b) {
    while (a != b) {
        if (a > b)
            a = blocks[a].dominator;
        else
            b = blocks[b].dominator;
    }
    return a;
}

/* Cooper, Harvey and Kennedy's iteration. In flow order every block follows its dominator. */
static void find_dominators(struct ptx_ssa *ssa) {
    for (uint32_t i = 1; i < ssa->flow.block_count; i++)
        ssa->blocks[i].dominator = PTX_NO_BLOCK;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = 1; i < ssa->flow.block_count; i++) {
            const struct ptx_block *block = &ssa->flow.blocks[i];
            uint32_t found = PTX_NO_BLOCK;
            /* From the last, so that a chain of early exits is climbed only once. */
            for (uint32_t j = block->predecessor_count; j--;) {
                uint32_t from = block->predecessors[j];
                if (ssa->blocks[from].dominator != PTX_NO_BLOCK)
                    found =
                        found == PTX_NO_BLOCK ? from : common_dominator(ssa->blocks, found, from);
            }
            changed |= found != ssa->blocks[i].dominator;
            ssa->blocks[i].dominator = found;
        }
    }
}

static void order_tree(struct builder *builder) {
    struct ptx_ssa *ssa = &builder->ssa;
    uint32_t count = ssa->flow.block_count;
    uint32_t *placed = ARENA_ARRAY(&builder->scratch, uint32_t, count);
    for (uint32_t i = count; i-- > 1;)
        ssa->blocks[ssa->blocks[i].dominator].descendants += ssa->blocks[i].descendants + 1;
    for (uint32_t i = 1; i < count; i++) {
        struct ptx_ssa_block *block = &ssa->blocks[i];
        block->depth = ssa->blocks[block->dominator].depth + 1;
        block->position = ssa->blocks[block->dominator].position + 1 + placed[block->dominator];
        placed[block->dominator] += block->descendants + 1;
        ssa->order[block->position] = i;
    }
}

static void find_frontiers(struct builder *builder) {
    struct ptx_ssa *ssa = &builder->ssa;
    for (uint32_t i = 0; i < ssa->flow.block_count; i++) {
        const struct ptx_block *block = &ssa->flow.blocks[i];
        for (uint32_t j = 0; j < block->predecessor_count; j++) {
            ssa->is_irreducible |=
                ssa->blocks[block->predecessors[j]].position >= ssa->blocks[i].position &&
                !ptx_dominates(ssa, i, block->predecessors[j]);
            uint32_t above = block->predecessors[j];
            while (above != ssa->blocks[i].dominator &&
                   add_once(builder, &builder->frontiers[above], i))
                above = ssa->blocks[above].dominator;
        }
    }
}

static void note_read(const struct ptx_operand *operand, void *context) {
    struct builder *builder = context;
    if (operand->kind != PTX_REGISTER)
        return;
    const struct ssa_link *latest = builder->written_in[operand->index];
    builder->crosses_blocks[operand->index] |= !latest || latest->item != builder->block;
    builder->may_be_unwritten[operand->index] |=
        !latest || !ptx_dominates(&builder->ssa, latest->item, builder->block);
}

static void note_write(const struct ptx_operand *operand, void *context) {
    struct builder *builder = context;
    if (operand->kind == PTX_REGISTER)
        add_once(builder, &builder->written_in[operand->index], builder->block);
}

static void survey(struct builder *builder, const struct ptx_instruction *instruction) {
    const struct ptx_operand *result = ptx_result_of(instruction);
    ptx_walk_operand(instruction->guard, note_read, builder);
    for (uint32_t i = result && !instruction->guard; i < instruction->operand_count; i++)
        ptx_walk_operand(&instruction->operands[i], note_read, builder);
    ptx_walk_operand(result, note_write, builder);
}

/* Most registers are written in one block, which is on every way to their readers. */
static bool needs_merges(const struct builder *builder, uint32_t index) {
    const struct ssa_link *writers = builder->written_in[index];
    return builder->crosses_blocks[index] && writers &&
           (writers->next || builder->may_be_unwritten[index]);
}

static void place_merges(struct builder *builder) {
    struct ptx_ssa *ssa = &builder->ssa;
    for (uint32_t index = 0; index < ssa->function->register_count; index++) {
        struct ssa_link *pending = needs_merges(builder, index) ? builder->written_in[index] : NULL;
        while (pending) {
            const struct ssa_link *edge = builder->frontiers[pending->item];
            for (pending = pending->next; edge; edge = edge->next) {
                struct ssa_link **merged = &builder->merged[edge->item];
                if (!*merged || (*merged)->item != index)
                    add_once(builder, &pending, edge->item);
                add_once(builder, merged, index);
            }
        }
    }
    for (uint32_t i = 0; i < ssa->flow.block_count; i++) {
        ssa->blocks[i].first_merge = (uint32_t)builder->values.count;
        for (const struct ssa_link *link = builder->merged[i]; link; link = link->next) {
            uint32_t *inputs =
                ARENA_ARRAY(builder->arena, uint32_t, ssa->flow.blocks[i].predecessor_count);
            VECTOR_PUSH(
                &builder->values,
                (struct ptx_value){.register_index = link->item, .block = i, .inputs = inputs});
            ssa->blocks[i].merge_count++;
        }
    }
}

static void make_current(struct builder *builder, uint32_t value) {
    uint32_t index = builder->values.items[value].register_index;
    VECTOR_PUSH(&builder->log, (struct replaced){index, builder->current[index]});
    builder->current[index] = value;
}

static void define(const struct ptx_operand *operand, void *context) {
    struct builder *builder = context;
    if (operand->kind != PTX_REGISTER)
        return;
    const struct ptx_instruction *instruction = builder->instruction;
    const struct ptx_operand *result = &instruction->operands[0];
    VECTOR_PUSH(&builder->values,
                (struct ptx_value){
                    .register_index = operand->index,
                    .block = builder->block,
                    .instruction = instruction,
                    .element = operand == result ? 0 : (uint32_t)(operand - result->elements),
                    .previous = instruction->guard ? builder->current[operand->index] : 0});
    make_current(builder, (uint32_t)builder->values.count - 1);
}

static void rename_instruction(struct builder *builder, uint32_t index) {
    const struct ptx_instruction *instruction = &builder->ssa.function->instructions[index];
    const struct ptx_operand *result = ptx_result_of(instruction);
    struct ptx_step *step = &builder->ssa.steps[index];
    step->guard = instruction->guard ? builder->current[instruction->guard->index] : 0;
    step->reads = ARENA_ARRAY(builder->arena, uint32_t, instruction->operand_count);
    for (uint32_t i = result != NULL; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        if (operand->kind == PTX_ADDRESS)
            operand = operand->elements;
        if (operand->kind == PTX_REGISTER)
            step->reads[i] = builder->current[operand->index];
    }
    builder->instruction = instruction;
    step->first_result = (uint32_t)builder->values.count;
    ptx_walk_operand(result, define, builder);
    step->result_count = (uint32_t)builder->values.count - step->first_result;
}

static void feed_merges(struct builder *builder, uint32_t successor) {
    const struct ptx_ssa_block *block = &builder->ssa.blocks[successor];
    uint32_t edge = ptx_edge_of(&builder->ssa, builder->block, successor);
    for (uint32_t i = 0; i < block->merge_count; i++) {
        struct ptx_value *merge = &builder->values.items[block->first_merge + i];
        merge->inputs[edge] = builder->current[merge->register_index];
    }
}

static void rename_all(struct builder *builder) {
    struct ptx_ssa *ssa = &builder->ssa;
    size_t *marks = ARENA_ARRAY(&builder->scratch, size_t, ssa->flow.block_count + 1);
    for (uint32_t position = 0; position < ssa->flow.block_count; position++) {
        builder->block = ssa->order[position];
        const struct ptx_ssa_block *node = &ssa->blocks[builder->block];
        const struct ptx_block *block = &ssa->flow.blocks[builder->block];
        while (builder->log.count > marks[node->depth]) {
            struct replaced replaced = builder->log.items[--builder->log.count];
            builder->current[replaced.register_index] = replaced.value;
        }
        for (uint32_t i = 0; i < node->merge_count; i++)
            make_current(builder, node->first_merge + i);
        for (uint32_t i = block->first; i < block->end; i++)
            rename_instruction(builder, i);
        for (uint32_t i = 0; i < block->successor_count; i++)
            feed_merges(builder, block->successors[i]);
        marks[node->depth + 1] = builder->log.count;
    }
}

struct ptx_ssa ptx_ssa_build(struct arena *arena, const struct ptx_function *function) {
    struct builder builder = {
        .arena = arena, .ssa = {.function = function, .flow = ptx_flow_build(arena, function)}};
    struct ptx_ssa *ssa = &builder.ssa;
    uint32_t count = ssa->flow.block_count;
    ssa->blocks = ARENA_ARRAY(arena, struct ptx_ssa_block, count);
    ssa->order = ARENA_ARRAY(arena, uint32_t, count);
    ssa->steps = ARENA_ARRAY(arena, struct ptx_step, function->instruction_count);
    builder.frontiers = ARENA_ARRAY(&builder.scratch, struct ssa_link *, count);
    builder.merged = ARENA_ARRAY(&builder.scratch, struct ssa_link *, count);
    builder.written_in = ARENA_ARRAY(&builder.scratch, struct ssa_link *, function->register_count);
    builder.crosses_blocks = ARENA_ARRAY(&builder.scratch, bool, function->register_count);
    builder.may_be_unwritten = ARENA_ARRAY(&builder.scratch, bool, function->register_count);
    builder.current = ARENA_ARRAY(&builder.scratch, uint32_t, function->register_count);
    VECTOR_PUSH(&builder.values, (struct ptx_value){0});

    find_dominators(ssa);
    order_tree(&builder);
    find_frontiers(&builder);
    for (builder.block = 0; builder.block < count; builder.block++) {
        const struct ptx_block *block = &ssa->flow.blocks[builder.block];
        for (uint32_t i = block->first; i < block->end; i++)
            survey(&builder, &function->instructions[i]);
    }
    place_merges(&builder);
    rename_all(&builder);

    ssa->value_count = (uint32_t)builder.values.count;
    ssa->values = arena_copy(arena, builder.values.items, ssa->value_count * sizeof *ssa->values);
    VECTOR_FREE(&builder.values);
    VECTOR_FREE(&builder.log);
    arena_free(&builder.scratch);
    return *ssa;
}

static int compare_blocks(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

uint32_t ptx_edge_of(const struct ptx_ssa *ssa, uint32_t from, uint32_t to) {
    const struct ptx_block *block = &ssa->flow.blocks[to];
    const uint32_t *found =
        bsearch(&from, block->predecessors, block->predecessor_count, sizeof from, compare_blocks);
    return (uint32_t)(found - block->predecessors);
}

unsigned ptx_value_width(const struct ptx_ssa *ssa, uint32_t value) {
    if (!value)
        return 64;
    unsigned size = ptx_type_size(ssa->function->registers[ssa->values[value].register_index].type);
    return size ? size * 8 : 1;
}

const struct ptx_instruction *ptx_sole_definition(const struct ptx_ssa *ssa, uint32_t value) {
    const struct ptx_instruction *instruction = ssa->values[value].instruction;
    return instruction && !instruction->guard && instruction->operands[0].kind == PTX_REGISTER
               ? instruction
               : NULL;
}
