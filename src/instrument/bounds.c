/* Brings each pointer's object to its accesses: from the check parameter, from the register that it
 * was computed from, or from the table if it was loaded. */
#include "instrument/emitter.h"

#include "ptx/mnemonic.h"

#include <inttypes.h>

/* The object that an instruction's result has by itself, or 0. */
static uint32_t own_object(const struct ptx_origins *origins, uint32_t value) {
    if (ptx_origin_is_fixed(origins->of[value]))
        return origins->of[value].object;
    return origins->introduced[value];
}

void bounds_find_carriers(struct emitter *emitter) {
    const struct check_plan *plan = emitter->plan;
    const struct ptx_ssa *ssa = &plan->ssa;
    VECTOR(uint32_t) pending = {0};
    for (uint32_t i = 0; i < plan->point_count; i++) {
        const struct check_point *point = &plan->points[i];
        if (point->object == PTX_VARYING_OBJECT && emitter->options->needs[i])
            VECTOR_PUSH(&pending, ssa->steps[point->instruction].reads[point->access.operand]);
    }
    while (pending.count) {
        uint32_t index = pending.items[--pending.count];
        const struct ptx_value *value = &ssa->values[index];
        if (!index || emitter->carries_bounds[index])
            continue;
        emitter->carries_bounds[index] = emitter->has_bounds[value->register_index] = true;
        VECTOR_PUSH(&pending, value->previous);
        if (!value->instruction) {
            for (uint32_t i = 0; i < ssa->flow.blocks[value->block].predecessor_count; i++)
                VECTOR_PUSH(&pending, value->inputs[i]);
            continue;
        }
        uint32_t source =
            own_object(&plan->origins, index) ? 0 : ptx_origin_source(&plan->origins, index);
        uint32_t last = value->instruction->mnemonic->opcode == PTX_OP_SELP ? 2 : source;
        for (uint32_t i = source; source && i <= last; i++) {
            if (!ptx_origin_is_fixed(ptx_origin_of_operand(&plan->origins, value->instruction, i)))
                VECTOR_PUSH(&pending, ptx_step_of(ssa, value->instruction)->reads[i]);
        }
    }
    VECTOR_FREE(&pending);
}

static void make_wild(struct emitter *emitter) {
    emit(emitter,
         "mov.u64 %%$base, %" PRIu64 ";\nmov.u64 %%$size, %" PRId64 ";\nmov.u32 %%$object, 0;",
         CHECK_WILD_BASE, CHECK_WILD_SIZE);
}

static void keep_for(struct emitter *emitter, const char *guard, uint32_t index) {
    emit(emitter, "%smov.u64 %%$base%u, %%$base;", guard, index);
    emit(emitter, "%smov.u64 %%$size%u, %%$size;", guard, index);
    emit(emitter, "%smov.u32 %%$object%u, %%$object;", guard, index);
}

static bool needs_lookup(const struct emitter *emitter, uint32_t value) {
    const struct check_plan *plan = emitter->plan;
    return emitter->carries_bounds[value] && !own_object(&plan->origins, value) &&
           !ptx_origin_source(&plan->origins, value) && ptx_value_width(&plan->ssa, value) == 64;
}

/* In a loop, the next pointer mostly lies where the last one did, so the last answer is kept, as if
 * for one more register. Loads from the same array or the same field share it. Gives its number,
 * or 0 outside loops. */
static uint32_t cache_for(struct emitter *emitter, const struct ptx_value *value) {
    if (!emitter->plan->ssa.flow.blocks[value->block].loop_depth)
        return 0;
    uint64_t key = 0;
    if (value->instruction->mnemonic->opcode == PTX_OP_LD) {
        struct ptx_origin from =
            ptx_origin_of_operand(&emitter->plan->origins, value->instruction, 1);
        uint32_t field = (uint32_t)value->instruction->operands[1].value + value->element;
        key = (uint64_t)from.object << 32 | (ptx_origin_is_fixed(from) ? 0 : field);
    }
    if (!map_get(&emitter->caches, key))
        map_put(&emitter->caches, key,
                (void *)(emitter->function->register_count + emitter->caches.count));
    return (uint32_t)(uintptr_t)map_get(&emitter->caches, key);
}

void bounds_declare(struct emitter *emitter) {
    for (uint32_t i = 1; i < emitter->plan->ssa.value_count; i++) {
        if (emitter->plan->ssa.values[i].instruction && needs_lookup(emitter, i))
            cache_for(emitter, &emitter->plan->ssa.values[i]);
    }
    make_wild(emitter);
    uint32_t count = emitter->function->register_count;
    for (uint32_t i = 0; i < count + emitter->caches.count; i++) {
        if (i < count && !emitter->has_bounds[i])
            continue;
        emit(emitter, ".reg .b64 %%$base%u, %%$size%u;\n.reg .b32 %%$object%u;", i, i, i);
        keep_for(emitter, "", i);
    }
}

void bounds_of_object(struct emitter *emitter, uint32_t index, bool is_generic) {
    const struct ptx_object *object = &emitter->plan->origins.objects[index];
    const struct ptx_variable *variable = object->variable;
    if (!index || (variable && !variable->size && variable->space != PTX_SHARED)) {
        make_wild(emitter);
        return;
    }
    emit(emitter, "mov.u32 %%$object, %u;", index);
    if (!variable) {
        emit_word(emitter, "%$base",
                  (struct check_word){.kind = WORD_BASE, .subject = object->offset});
        emit_word(emitter, "%$size",
                  (struct check_word){.kind = WORD_SIZE, .subject = object->offset});
        return;
    }
    emit_variable_address(emitter, "%$base", variable, is_generic);
    if (object->offset)
        emit(emitter, "add.u64 %%$base, %%$base, %u;", object->offset);
    if (object->size)
        emit(emitter, "mov.u64 %%$size, %" PRIu64 ";", object->size);
    else
        emit(emitter, "mov.u32 %%$i, %%dynamic_smem_size;\ncvt.u64.u32 %%$size, %%$i;");
}

void bounds_of_register(struct emitter *emitter, uint32_t index) {
    if (index < emitter->function->register_count && !emitter->has_bounds[index]) {
        make_wild(emitter);
        return;
    }
    emit(emitter, "mov.u64 %%$base, %%$base%u;\nmov.u64 %%$size, %%$size%u;", index, index);
    emit(emitter, "mov.u32 %%$object, %%$object%u;", index);
}

/* Not every target has a generic address for a parameter. */
static void load_carried_object(struct emitter *emitter, uint32_t object) {
    const struct ptx_variable *variable = emitter->plan->origins.objects[object].variable;
    bounds_of_object(emitter, variable && variable->space == PTX_PARAM ? 0 : object, true);
}

static void load_operand(struct emitter *emitter, const struct ptx_instruction *instruction,
                         uint32_t operand) {
    struct ptx_origin origin = ptx_origin_of_operand(&emitter->plan->origins, instruction, operand);
    if (ptx_origin_is_fixed(origin))
        load_carried_object(emitter, origin.object);
    else if (instruction->operands[operand].kind == PTX_REGISTER)
        bounds_of_register(emitter, instruction->operands[operand].index);
    else
        make_wild(emitter);
}

static void load_choice(struct emitter *emitter, const struct ptx_instruction *instruction) {
    const char *condition = emit_operand_text(emitter, &instruction->operands[3]);
    load_operand(emitter, instruction, 2);
    emit(emitter, "mov.u64 %%$a, %%$base;\nmov.u64 %%$b, %%$size;\nmov.u32 %%$j, %%$object;");
    load_operand(emitter, instruction, 1);
    emit(emitter, "selp.u64 %%$base, %%$base, %%$a, %s;", condition);
    emit(emitter, "selp.u64 %%$size, %%$size, %%$b, %s;", condition);
    emit(emitter, "selp.u32 %%$object, %%$object, %%$j, %s;", condition);
}

void bounds_pass_on(struct emitter *emitter, uint32_t index) {
    const struct check_plan *plan = emitter->plan;
    const struct ptx_instruction *instruction = &emitter->function->instructions[index];
    const struct ptx_step *step = &plan->ssa.steps[index];
    for (uint32_t value = step->first_result; value < step->first_result + step->result_count;
         value++) {
        if (!emitter->carries_bounds[value] || needs_lookup(emitter, value))
            continue;
        uint32_t object = own_object(&plan->origins, value),
                 source = ptx_origin_source(&plan->origins, value);
        if (object || !source)
            load_carried_object(emitter, object);
        else if (instruction->mnemonic->opcode == PTX_OP_SELP)
            load_choice(emitter, instruction);
        else
            load_operand(emitter, instruction, source);
        keep_for(emitter, emit_guard_text(emitter, instruction, false),
                 plan->ssa.values[value].register_index);
    }
}

bool bounds_looks_up(const struct emitter *emitter, uint32_t instruction) {
    const struct ptx_step *step = &emitter->plan->ssa.steps[instruction];
    for (uint32_t i = 0; i < step->result_count; i++) {
        if (needs_lookup(emitter, step->first_result + i))
            return true;
    }
    return false;
}

void bounds_search(struct emitter *emitter, const char *address) {
    const char *loop = emit_new_label(emitter);
    emit(emitter,
         "mov.u32 %%$found, 0;\n"
         "ld.param.u32 %%$i, [$cuwhy_checks+%zu];\n"
         "%s:\n"
         ".pragma \"nounroll\";\n"
         "add.u32 %%$j, %%$found, %%$i;\n"
         "mad.wide.u32 %%$a, %%$j, 1, %%$table;\n"
         "ld.param.u64 %%$a, [%%$a];\n"
         "setp.le.u64 %%$p, %%$a, %s;\n"
         "selp.u32 %%$found, %%$j, %%$found, %%$p;\n"
         "shr.u32 %%$i, %%$i, 1;\n"
         "setp.ge.u32 %%$p, %%$i, %zu;\n"
         "@%%$p bra %s;\n"
         "mad.wide.u32 %%$a, %%$found, 1, %%$table;\n"
         "ld.param.u64 %%$found_base, [%%$a];\n"
         "ld.param.u64 %%$found_size, [%%$a+8];",
         offsetof(struct check_head, table_step), loop, address, sizeof(struct check_bounds), loop);
}

static void look_up_value(struct emitter *emitter, uint32_t index) {
    const struct ptx_ssa *ssa = &emitter->plan->ssa;
    const struct ptx_value *value = &ssa->values[index];
    const char *pointer = emitter->function->registers[value->register_index].name;
    const char *found = emit_new_label(emitter), *done = emit_new_label(emitter);
    uint32_t cache = cache_for(emitter, value), number = cache ? cache : value->register_index;
    if (value->instruction->guard)
        emit(emitter, "%sbra %s;", emit_guard_text(emitter, value->instruction, true), done);
    if (cache)
        emit(emitter,
             "sub.u64 %%$a, %s, %%$base%u;\n"
             "setp.lt.u64 %%$p, %%$a, %%$size%u;\n"
             "setp.ge.and.u32 %%$p, %%$object%u, %u, %%$p;\n"
             "@%%$p bra %s;",
             pointer, number, number, number, CHECK_FROM_TABLE | CHECK_IS_LIVE, found);
    bounds_search(emitter, pointer);
    bool is_computed = ptx_opcode_is(value->instruction->mnemonic->opcode, PTX_PURE);
    uint32_t flags = CHECK_FROM_TABLE | (is_computed ? CHECK_IS_COMPUTED : 0);
    emit(emitter,
         "sub.u64 %%$a, %s, %%$found_base;\n"
         "setp.eq.u64 %%$p, %%$a, 0;\n"
         "selp.u32 %%$i, %u, %u, %%$p;\n"
         "setp.gt.s64 %%$p, %%$found_size, 0;\n"
         "selp.u32 %%$j, %u, 0, %%$p;\n"
         "or.b32 %%$i, %%$i, %%$j;\n"
         "or.b32 %%$i, %%$i, %%$found;\n"
         "abs.s64 %%$b, %%$found_size;\n"
         "setp.lt.u64 %%$p, %%$a, %%$b;",
         pointer, flags, flags | CHECK_IS_INTERIOR, CHECK_IS_LIVE);
    emit(emitter, "selp.u64 %%$base%u, %%$found_base, %" PRIu64 ", %%$p;", number, CHECK_WILD_BASE);
    emit(emitter, "selp.u64 %%$size%u, %%$found_size, %" PRId64 ", %%$p;", number, CHECK_WILD_SIZE);
    emit(emitter, "selp.u32 %%$object%u, %%$i, 0, %%$p;\n%s:", number, found);
    bounds_of_register(emitter, number);
    keep_for(emitter, "", value->register_index);
    emit(emitter, "%s:", done);
}

void bounds_look_up(struct emitter *emitter, uint32_t instruction) {
    const struct ptx_step *step = &emitter->plan->ssa.steps[instruction];
    for (uint32_t i = 0; i < step->result_count; i++) {
        if (needs_lookup(emitter, step->first_result + i))
            look_up_value(emitter, step->first_result + i);
    }
}
