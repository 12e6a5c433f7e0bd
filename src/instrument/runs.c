/* Places the checks.
 *
 * A branch at every access would keep the assembler from issuing loads together. So instructions
 * are taken in runs, each with one branch. Up to the branch a run only loads and computes, each
 * load guarded by its own check, and overwrites nothing that the run began with. If any check
 * fails, the branch leads to a copy of the run that starts over, checks each access exactly, and
 * makes it whatever the check found. */
#include "instrument/emitter.h"

#include "base/numbers.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

#include <assert.h>

/* A run keeps its inputs alive, which costs registers, so it does not span much arithmetic. */
enum { MAX_RUN = 256, MAX_GAP = 48 };

/* Instructions [first, end), with the branch before `branch`. */
struct check_run {
    uint32_t first, branch, end;
    uint32_t checked_end; /* Past `end` if the last access cannot be copied. */
    struct check_group groups[EMIT_MAX_GROUPS];
    uint32_t group_count;
};

struct probe {
    struct emitter *emitter;
    bool found;
};

static const struct ptx_instruction *at(const struct emitter *emitter, uint32_t index) {
    return &emitter->function->instructions[index];
}

static bool needs_point(const struct emitter *emitter, uint32_t point, bool is_access) {
    return emitter->options->needs[point] &&
           (emitter->plan->points[point].kind == POINT_ACCESS) == is_access;
}

static bool needs_any(const struct emitter *emitter, uint32_t instruction, bool is_access) {
    for (uint32_t i = emitter->plan->first_point[instruction];
         i < emitter->plan->first_point[instruction + 1]; i++) {
        if (needs_point(emitter, i, is_access))
            return true;
    }
    return false;
}

static bool is_checked(const struct emitter *emitter, uint32_t instruction) {
    return needs_any(emitter, instruction, true);
}

/* Whether two copies of it, in the two arms of a branch, act as one does. */
static bool can_copy(const struct emitter *emitter, uint32_t index) {
    const struct ptx_instruction *instruction = at(emitter, index);
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    const struct ptx_variable *parameter = ptx_parameter_accessed(instruction);
    if (parameter)
        return emitter->plan->flat.originals[parameter->id] == parameter;
    if (opcode == PTX_OP_CP)
        return emitter->plan->has_point[index] && !ptx_has(instruction->mnemonic, "bulk");
    if (opcode == PTX_OP_ADDC || opcode == PTX_OP_SUBC || opcode == PTX_OP_MADC ||
        ptx_has(instruction->mnemonic, "cc"))
        return false;
    return ptx_opcode_is(opcode, PTX_PURE) || opcode == PTX_OP_LD || opcode == PTX_OP_LDU ||
           opcode == PTX_OP_ST || opcode == PTX_OP_ATOM || opcode == PTX_OP_RED;
}

static bool is_plain_load(const struct ptx_instruction *instruction) {
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    return (opcode == PTX_OP_LD || opcode == PTX_OP_LDU) &&
           !ptx_is_ordered_access(instruction->mnemonic);
}

static void note_read(const struct ptx_operand *operand, void *context) {
    struct emitter *emitter = context;
    if (operand->kind == PTX_REGISTER && emitter->written_in[operand->index] != emitter->stamp)
        emitter->read_in[operand->index] = emitter->stamp;
}

static void note_write(const struct ptx_operand *operand, void *context) {
    struct probe *probe = context;
    if (operand->kind != PTX_REGISTER)
        return;
    probe->found |= probe->emitter->read_in[operand->index] == probe->emitter->stamp;
    probe->emitter->written_in[operand->index] = probe->emitter->stamp;
}

/* Adds the instruction to those seen since the stamp changed. Returns whether it overwrites a
 * register that they read from before. */
static bool overwrites_input(struct emitter *emitter, const struct ptx_instruction *instruction) {
    const struct ptx_operand *result = ptx_result_of(instruction);
    ptx_walk_operand(instruction->guard, note_read, emitter);
    for (uint32_t i = result && !instruction->guard; i < instruction->operand_count; i++)
        ptx_walk_operand(&instruction->operands[i], note_read, emitter);
    struct probe probe = {emitter, false};
    ptx_walk_operand(result, note_write, &probe);
    return probe.found;
}

static void place_branch(struct emitter *emitter, struct check_run *run, uint32_t limit) {
    emitter->stamp++;
    run->branch = run->first;
    uint32_t checked = 0;
    for (uint32_t i = run->first; i < limit && i - run->branch < MAX_GAP; i++) {
        const struct ptx_instruction *instruction = at(emitter, i);
        checked += is_checked(emitter, i);
        bool is_load = is_plain_load(instruction) && instruction->mnemonic->space != PTX_PARAM;
        if (is_checked(emitter, i) || (is_load && instruction->mnemonic->space != PTX_SHARED))
            run->branch = i;
        bool can_repeat =
            is_plain_load(instruction) || ptx_opcode_is(instruction->mnemonic->opcode, PTX_PURE);
        if (!can_repeat || !can_copy(emitter, i) || bounds_looks_up(emitter, i) ||
            overwrites_input(emitter, instruction) || checked == EMIT_MAX_GROUPS / 2)
            break;
        if (run->branch == i && i > run->first)
            run->branch = i + 1;
    }
}

static void note_changed(const struct ptx_operand *operand, void *context) {
    struct probe *probe = context;
    probe->found |= operand->kind == PTX_REGISTER &&
                    probe->emitter->written_in[operand->index] == probe->emitter->stamp;
}

static bool has_changed_since_branch(struct emitter *emitter, const struct check_point *point) {
    const struct ptx_instruction *instruction = at(emitter, point->instruction);
    struct probe probe = {emitter, false};
    ptx_walk_operand(instruction->guard, note_changed, &probe);
    ptx_walk_operand(&instruction->operands[point->access.operand], note_changed, &probe);
    if (point->access.size_operand)
        ptx_walk_operand(&instruction->operands[point->access.size_operand], note_changed, &probe);
    if (point->access.length_operand)
        ptx_walk_operand(&instruction->operands[point->access.length_operand], note_changed,
                         &probe);
    if (point->access.stride_operand)
        ptx_walk_operand(&instruction->operands[point->access.stride_operand], note_changed,
                         &probe);
    return probe.found;
}

/* Later accesses join the run for as long as they can be checked before its branch. */
static void find_end(struct emitter *emitter, struct check_run *run, uint32_t limit) {
    const struct check_plan *plan = emitter->plan;
    emitter->stamp++;
    run->end = run->checked_end = run->branch;
    uint32_t points = 0;
    for (uint32_t i = run->branch; i < limit && i - run->end < MAX_GAP; i++) {
        for (uint32_t j = plan->first_point[i]; j < plan->first_point[i + 1]; j++) {
            if (needs_point(emitter, j, true) &&
                (has_changed_since_branch(emitter, &plan->points[j]) ||
                 ++points > EMIT_MAX_GROUPS / 2))
                return;
        }
        if (is_checked(emitter, i)) {
            run->checked_end = i + 1;
            run->end = i + can_copy(emitter, i);
        }
        if (!can_copy(emitter, i) || bounds_looks_up(emitter, i))
            return;
        overwrites_input(emitter, at(emitter, i));
    }
}

static bool same_operand(const struct emitter *emitter, const struct check_point *a, uint32_t of_a,
                         const struct check_point *b, uint32_t of_b) {
    const struct ptx_operand *x = &at(emitter, a->instruction)->operands[of_a];
    const struct ptx_operand *y = &at(emitter, b->instruction)->operands[of_b];
    uint32_t value = emitter->plan->ssa.steps[a->instruction].reads[of_a];
    if (x->kind == PTX_INTEGER && y->kind == PTX_INTEGER)
        return x->value == y->value;
    return value && value == emitter->plan->ssa.steps[b->instruction].reads[of_b] &&
           x->negated == y->negated;
}

static int64_t offset_of(const struct emitter *emitter, const struct check_point *point) {
    return at(emitter, point->instruction)->operands[point->access.operand].value;
}

static bool belong_together(const struct emitter *emitter, const struct check_point *a,
                            const struct check_point *b) {
    const struct ptx_operand *guard = at(emitter, a->instruction)->guard,
                             *other = at(emitter, b->instruction)->guard;
    const struct ptx_step *steps = emitter->plan->ssa.steps;
    return a == b ||
           (same_operand(emitter, a, a->access.operand, b, b->access.operand) && !guard == !other &&
            steps[a->instruction].guard == steps[b->instruction].guard &&
            (!guard || guard->negated == other->negated) && a->access.space == b->access.space &&
            a->access.lanes == b->access.lanes && !check_point_has_length(a) &&
            !check_point_has_length(b) && a->access.may_be_remote == b->access.may_be_remote &&
            !a->access.stride_operand && !b->access.stride_operand &&
            a->access.size_operand == b->access.size_operand &&
            (!a->access.size_operand ||
             same_operand(emitter, a, a->access.size_operand, b, b->access.size_operand)) &&
            a->access.alignment == b->access.alignment &&
            ((uint64_t)offset_of(emitter, a) - (uint64_t)offset_of(emitter, b)) %
                    a->access.alignment ==
                0);
}

static uint32_t group_of(const struct emitter *emitter, const struct check_run *run,
                         const struct check_point *point) {
    uint32_t i = 0;
    while (i < run->group_count && !belong_together(emitter, run->groups[i].first, point))
        i++;
    return i;
}

static void form_groups(const struct emitter *emitter, struct check_run *run) {
    const struct check_plan *plan = emitter->plan;
    for (uint32_t i = plan->first_point[run->first]; i < plan->first_point[run->checked_end]; i++) {
        if (!needs_point(emitter, i, true))
            continue;
        const struct check_point *point = &plan->points[i];
        int64_t low = offset_of(emitter, point), end = low + point->access.size;
        struct check_group *group = &run->groups[group_of(emitter, run, point)];
        if (group == &run->groups[run->group_count])
            run->groups[run->group_count++] = (struct check_group){point, low, end, 0};
        group->low = low < group->low ? low : group->low;
        group->end = end > group->end ? end : group->end;
        group->needs |= emitter->options->needs[i];
    }
}

static void emit_guarded_load(struct emitter *emitter, const struct check_run *run,
                              uint32_t index) {
    const struct ptx_instruction *instruction = at(emitter, index);
    uint32_t group =
        group_of(emitter, run, &emitter->plan->points[emitter->plan->first_point[index]]);
    if (instruction->guard) {
        emit(emitter, "setp.eq.and.u32 %%$p, 0, 0, %s;\nand.pred %%$p, %%$p, %%$pass%u;",
             emit_operand_text(emitter, instruction->guard), group);
    } else {
        emit_zero_results(emitter, instruction);
        emit(emitter, "mov.pred %%$p, %%$pass%u;", group);
    }
    emit_original(emitter, index, "@%$p ");
}

static void emit_quick_arm(struct emitter *emitter, const struct check_run *run,
                           const char *exact) {
    uint32_t group = 0;
    emit(emitter, "setp.eq.u32 %%$ok, 0, 0;");
    for (uint32_t i = run->first; i <= run->end; i++) {
        for (; group < run->group_count &&
               (i == run->branch || run->groups[group].first->instruction == i);
             group++)
            emit_quick_check(emitter, &run->groups[group], group);
        if (i == run->branch)
            emit(emitter, "@!%%$ok bra %s;", exact);
        if (i == run->end)
            break;
        bounds_pass_on(emitter, i);
        if (i < run->branch && is_checked(emitter, i))
            emit_guarded_load(emitter, run, i);
        else
            emit_original(emitter, i, NULL);
    }
}

static void emit_exactly(struct emitter *emitter, uint32_t index, bool is_copied) {
    for (uint32_t i = emitter->plan->first_point[index]; i < emitter->plan->first_point[index + 1];
         i++) {
        if (needs_point(emitter, i, true))
            emit_exact_check(emitter, i);
    }
    if (!is_copied)
        return;
    bounds_pass_on(emitter, index);
    emit_original(emitter, index, NULL);
}

static void emit_run(struct emitter *emitter, const struct check_run *run) {
    const char *exact = emit_new_label(emitter), *join = emit_new_label(emitter);
    emit_quick_arm(emitter, run, exact);
    emit(emitter, "%s:", join);
    emitter->out = &emitter->cold;
    emit(emitter, "%s:", exact);
    for (uint32_t i = run->first; i < run->checked_end; i++)
        emit_exactly(emitter, i, i < run->end);
    emit(emitter, "bra %s;", join);
    emitter->out = &emitter->hot;
    if (run->end == run->checked_end)
        bounds_look_up(emitter, run->end - 1);
}

/* Whether it starts a block that reports an index which the analysis has shown to be in range. */
static bool is_disproved(const struct emitter *emitter, uint32_t instruction) {
    const struct check_plan *plan = emitter->plan;
    if (plan->ssa.flow.block_of[instruction] == PTX_NO_BLOCK)
        return false;
    const struct ptx_instruction *first = at(emitter, instruction);
    if (first->mnemonic->opcode == PTX_OP_BRA && !first->guard)
        instruction = emitter->function->labels[first->operands[0].index].instruction;
    uint32_t block = plan->ssa.flow.block_of[instruction];
    if (block == PTX_NO_BLOCK)
        return false;
    for (uint32_t i = plan->first_point[instruction];
         i < plan->first_point[plan->ssa.flow.blocks[block].end]; i++) {
        if (plan->points[i].kind == POINT_INDEX && !at(emitter, plan->points[i].instruction)->guard)
            return !emitter->options->needs[i];
    }
    return false;
}

static void emit_unchecked(struct emitter *emitter, uint32_t index) {
    const struct ptx_instruction *instruction = at(emitter, index);
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    for (uint32_t i = emitter->plan->first_point[index]; i < emitter->plan->first_point[index + 1];
         i++) {
        if (needs_point(emitter, i, false))
            emit_failure_check(emitter, i);
    }
    if (opcode == PTX_OP_CALL &&
        string_equals(instruction->operands[1].function->name, FAULT_INDEX_FUNCTION))
        return;
    bool is_choice = opcode == PTX_OP_BRA && instruction->guard;
    if (is_choice &&
        is_disproved(emitter,
                     emitter->function->labels[instruction->operands[0].index].instruction))
        return;
    bounds_pass_on(emitter, index);
    emit_original(emitter, index, is_choice && is_disproved(emitter, index + 1) ? "" : NULL);
    bounds_look_up(emitter, index);
}

/* A run starts with the constants that its first, guarded, load may leave in place. */
static uint32_t skip_constants(const struct emitter *emitter, uint32_t index, uint32_t end) {
    while (index + 1 < end && at(emitter, index)->mnemonic->opcode == PTX_OP_MOV &&
           at(emitter, index)->operands[1].kind == PTX_INTEGER && !at(emitter, index)->guard)
        index++;
    return index;
}

void runs_emit_block(struct emitter *emitter, uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end;) {
        ptx_print_labels(emitter->out, emitter->function, i, &emitter->position);
        uint32_t access = skip_constants(emitter, i, min_u64(end, i + MAX_GAP / 2));
        if (!is_checked(emitter, access)) {
            emit_unchecked(emitter, i++);
            continue;
        }
        struct check_run run = {.first = i};
        uint32_t limit = min_u64(end, i + MAX_RUN);
        place_branch(emitter, &run, limit);
        find_end(emitter, &run, limit);
        form_groups(emitter, &run);
        emit_run(emitter, &run);
        assert(run.checked_end > i && run.group_count <= EMIT_MAX_GROUPS);
        i = run.end;
        if (run.checked_end > run.end)
            emit_unchecked(emitter, i++);
    }
}
