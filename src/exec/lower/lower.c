/* Lowers a function: its instructions in control-flow order, then the passes over the ops. */
#include "base/heap.h"
#include "exec/lower/lowering.h"
#include "ptx/analysis/contract.h"
#include "ptx/analysis/verify.h"

enum { MOST_CALL_WORDS = 8192 };

static uint32_t new_mark(struct lowering *lowering) {
    VECTOR_PUSH(&lowering->marks, 0);
    return lowering->marks.count - 1;
}

static uint32_t block_at_label(struct lowering *lowering, uint32_t label) {
    return lowering->flow.block_of[lowering->function->labels[label].instruction];
}

static void emit_branch(struct lowering *lowering, bool if_guard_holds, uint32_t mark) {
    const struct ptx_operand *guard = lowering->instruction->guard;
    uint32_t predicate = lowering->register_values[guard->index];
    struct op *op = lower_emit_list(lowering, OP_BRANCH, NULL, 0, &predicate, 1);
    op->negated = guard->negated == if_guard_holds;
    op->jump.target = mark;
}

static void lower_exit(struct lowering *lowering) {
    lower_emit(lowering, OP_EXIT);
}

static void lower_trap(struct lowering *lowering) {
    lower_emit(lowering, OP_TRAP);
}

static void lower_pause(struct lowering *lowering) {
    lower_emit(lowering, OP_PAUSE);
}

static void lower_other_launch(struct lowering *lowering) {
    lower_emit(lowering, OP_OTHER_LAUNCH)->literal = ptx_has(lowering->mnemonic, "wait");
}

static void lower_hint(struct lowering *lowering) {
    (void)lowering;
}

/* Room for the words of all the operands, after `spare` others. Null if there are too many. */
static uint32_t *words_of(struct lowering *lowering, const struct ptx_operand *operands,
                          unsigned count, bool are_results, unsigned *word_count) {
    size_t total = *word_count;
    for (unsigned i = 0; i < count; i++)
        total += lower_word_count(&operands[i]);
    if (total > MOST_CALL_WORDS) {
        lower_refuse(lowering);
        total = *word_count;
        count = 0;
    }
    uint32_t *words = ARENA_ARRAY(&lowering->scratch, uint32_t, total);
    for (unsigned i = 0; i < count; i++)
        *word_count = lower_words(lowering, &operands[i], are_results, words, *word_count);
    return words;
}

static void lower_return(struct lowering *lowering) {
    const struct ptx_function *function = lowering->function;
    if (function->is_kernel) {
        lower_exit(lowering);
        return;
    }
    struct ptx_operand *results =
        ARENA_ARRAY(&lowering->scratch, struct ptx_operand, function->result_count);
    for (uint32_t i = 0; i < function->result_count; i++)
        results[i] = (struct ptx_operand){.kind = PTX_VARIABLE, .variable = function->results[i]};
    unsigned count = 0;
    uint32_t *words = words_of(lowering, results, function->result_count, false, &count);
    lower_emit_list(lowering, OP_RETURN, NULL, 0, words, count);
}

static void lower_call(struct lowering *lowering) {
    if (!lower_expect(lowering, 3, 4))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    unsigned result_count = 0, source_count = 1;
    uint32_t *sources =
        words_of(lowering, operands[2].elements, operands[2].count, false, &source_count);
    sources[0] = lower_source(lowering, &operands[1], PTX_U64);
    uint32_t *results =
        words_of(lowering, operands[0].elements, operands[0].count, true, &result_count);
    lower_emit_list(lowering, OP_CALL, results, result_count, sources, source_count);
}

static void emit_jump(struct lowering *lowering, uint32_t block) {
    if (block == PTX_NO_BLOCK)
        lower_return(lowering);
    else
        lower_emit(lowering, OP_JUMP)->jump.target = block;
}

static void lower_branch(struct lowering *lowering) {
    const struct ptx_operand *label = lowering->instruction->operands;
    if (lower_expect(lowering, 1, 1) && label->kind == PTX_LABEL)
        emit_jump(lowering, block_at_label(lowering, label->index));
    else
        lower_refuse(lowering);
}

static void lower_switch(struct lowering *lowering) {
    const struct ptx_operand *operands = lowering->instruction->operands;
    if (!lower_expect(lowering, 2, 2) || operands[1].kind != PTX_LABEL) {
        lower_refuse(lowering);
        return;
    }
    const struct ptx_label *table = &lowering->function->labels[operands[1].index];
    uint32_t index = lower_source(lowering, &operands[0], PTX_U32);
    struct op *op = lower_emit_list(lowering, OP_SWITCH, NULL, 0, &index, 1);
    op->jump.target_count = table->target_count;
    op->jump.targets = ARENA_ARRAY(lowering->arena, uint32_t, table->target_count);
    /* A label at the function's end leads to a return that follows the switch. */
    uint32_t *targets = op->jump.targets, to_return = new_mark(lowering);
    for (uint32_t i = 0; i < table->target_count; i++)
        if ((targets[i] = block_at_label(lowering, table->targets[i])) == PTX_NO_BLOCK)
            targets[i] = to_return;
    lowering->marks.items[to_return] = lowering->ops.count;
    lower_return(lowering);
}

static void lower_unguarded(struct lowering *lowering) {
    static void (*const own[PTX_OPCODE_COUNT])(struct lowering *) = {
#define EXEC_INSTRUCTION(opcode, function, covered) [PTX_OP_##opcode] = function,
#include "exec/lower/instructions.def"
#undef EXEC_INSTRUCTION
    };
    size_t start = lowering->ops.count;
    if (lowering->followed)
        lower_note_sums(lowering);
    if (own[lowering->mnemonic->opcode])
        own[lowering->mnemonic->opcode](lowering);
    else if (lower_computation(lowering))
        lower_confine(lowering);
    else if (!lower_warp_unit(lowering))
        lower_refuse(lowering);
    lower_deliver(lowering);
    if (lowering->unsupported) {
        lowering->ops.count = start;
        lower_emit(lowering, OP_UNSUPPORTED)->unsupported = lowering->unsupported;
        lowering->unsupported = NULL;
    }
}

/* The block that a guarded branch goes to, or PTX_NO_BLOCK for any other instruction. */
static uint32_t conditional_target(struct lowering *lowering) {
    const struct ptx_instruction *instruction = lowering->instruction;
    bool branches = instruction->guard && instruction->mnemonic->opcode == PTX_OP_BRA &&
                    instruction->operand_count == 1 && instruction->operands[0].kind == PTX_LABEL;
    return branches ? block_at_label(lowering, instruction->operands[0].index) : PTX_NO_BLOCK;
}

static bool falls_through(const struct lowering *lowering) {
    enum ptx_opcode opcode = lowering->mnemonic->opcode;
    return lowering->instruction->guard ||
           !(opcode == PTX_OP_BRA || opcode == PTX_OP_BRX || opcode == PTX_OP_RET ||
             opcode == PTX_OP_EXIT || opcode == PTX_OP_TRAP);
}

static void lower_block(struct lowering *lowering, uint32_t index) {
    const struct ptx_block *block = &lowering->flow.blocks[index];
    uint32_t next = lowering->flow.block_of[block->end];
    for (uint32_t i = block->first; i < block->end; i++) {
        const struct ptx_instruction *instruction =
            lowering->fused ? lowering->fused[i] : &lowering->function->instructions[i];
        if (!instruction)
            continue;
        lowering->instruction = instruction;
        lowering->mnemonic = lowering->instruction->mnemonic;
        uint32_t target = conditional_target(lowering);
        if (target == index + 1 && next != PTX_NO_BLOCK) {
            emit_branch(lowering, false, next);
            return;
        }
        if (target != PTX_NO_BLOCK) {
            emit_branch(lowering, true, target);
        } else if (lowering->instruction->guard) {
            /* A guard is a branch around the instruction, so no other op need know of guards. */
            uint32_t after = new_mark(lowering);
            emit_branch(lowering, false, after);
            lower_unguarded(lowering);
            lowering->marks.items[after] = lowering->ops.count;
        } else {
            lower_unguarded(lowering);
        }
    }
    if (block->first == block->end || falls_through(lowering)) {
        if (next != index + 1)
            emit_jump(lowering, next);
    } else if (VECTOR_LAST(&lowering->ops).code == OP_JUMP &&
               VECTOR_LAST(&lowering->ops).jump.target == index + 1) {
        lowering->ops.count--;
    }
}

static void declare_registers(struct lowering *lowering) {
    const struct ptx_function *function = lowering->function;
    VECTOR_PUSH(&lowering->values, (struct lowered_value){.pinned = true});
    lowering->carry = lower_new_value(lowering, false);
    lowering->register_values = ARENA_ARRAY(&lowering->scratch, uint32_t, function->register_count);
    for (uint32_t i = 0; i < function->register_count; i++) {
        lowering->register_values[i] =
            lower_new_value(lowering, type_is_wide(function->registers[i].type));
        if (function->registers[i].type == PTX_B128)
            lower_new_value(lowering, true);
    }
    lowering->first_temporary = lowering->values.count;
}

static void lower_body(struct lowering *lowering) {
    uint32_t count = lowering->flow.block_count;
    for (uint32_t i = 0; i <= count; i++)
        new_mark(lowering);
    lower_lay_out(lowering);
    for (uint32_t i = 0; i < count; i++) {
        lowering->marks.items[i] = lowering->ops.count;
        lower_block(lowering, i);
    }
    /* Each block has its own return, so only an empty function comes to this one. */
    lowering->marks.items[count] = lowering->ops.count;
    lower_emit_list(lowering, lowering->function->is_kernel ? OP_EXIT : OP_RETURN, NULL, 0, NULL,
                    0);
}

const struct exec_program *program_lower(struct arena *arena, const struct ptx_module *module,
                                         const struct ptx_function *function, bool is_watched) {
    struct exec_program *program = ARENA_NEW(arena, struct exec_program);
    struct lowering lowering = {.arena = arena,
                                .function = function,
                                .program = program,
                                .isa = ops_best_isa(),
                                .is_watched = is_watched};
    lowering.flow = ptx_flow_build(&lowering.scratch, function);
    assert(ptx_is_sound(ptx_verify_flow(function, &lowering.flow)));
    if (!module->debug)
        lowering.fused = ptx_contract(arena, function, &lowering.flow);
    lowering.maps_ranks = lower_function_has(&lowering, PTX_OP_MAPA);
    declare_registers(&lowering);
    if (!module->debug)
        lower_follow_sums(&lowering);
    static void (*const passes[])(struct lowering *) = {
        lower_body,         lower_mark_first_guesses, lower_mark_roles,
        lower_simplify,     lower_find_targets,       lower_find_formats,
        lower_hoist,        lower_mark_literal_swaps, lower_choose_dispatch,
        lower_find_lenders,
    };
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        passes[i](&lowering);
        assert(ptx_is_sound(lower_verify(&lowering)));
    }
    lower_assign_slots(&lowering);

    program->function = function;
    program->op_count = lowering.ops.count;
    program->ops = arena_copy(arena, lowering.ops.items, lowering.ops.count * sizeof(struct op));
    program->prologue_count = lowering.prologue.count;
    program->prologue =
        arena_copy(arena, lowering.prologue.items, lowering.prologue.count * sizeof(struct op));

    assert(ptx_is_sound(program_verify(program)));

    VECTOR_FREE(&lowering.ops);
    VECTOR_FREE(&lowering.prologue);
    VECTOR_FREE(&lowering.values);
    VECTOR_FREE(&lowering.marks);
    VECTOR_FREE(&lowering.deliveries);
    map_free(&lowering.literals[0]);
    map_free(&lowering.literals[1]);
    map_free(&lowering.variables);
    arena_free(&lowering.scratch);
    return program;
}
