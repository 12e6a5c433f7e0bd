/* In a rerun, follows every NaN and infinity of a block from the op that made it, through
 * registers, warps and memory. One that was in memory already has no birth, and so is never
 * reported. A birth that is noted for a register counts only while the register does hold such a
 * number. */
#include "base/heap.h"
#include "exec/checks/trace/trace.h"
#include "exec/run/warp.h"

typedef const struct number_birth *birth;

struct slot_births {
    birth *lanes; /* Null until one of them has a birth. */
    bool is_literal;
};

struct nan_flow {
    struct map frames; /* Arrays of struct slot_births. */
    struct map words;  /* Births in memory, by the address of four bytes. */
    struct map stored; /* The nan_fault of each NaN that is still in global memory, by address. */
    struct mask calling;
    uint64_t op_number;
    birth in_warp; /* What the warp's present operation has taken in. */
};

static struct nan_flow *flow_of(const struct block *block) {
    return block->run->states[OBSERVER_NAN_FLOW];
}

/* The rest of its cluster runs too. */
static bool is_followed(const struct block *block) {
    return block->number == block->run->launch->rerun->block;
}

static struct slot_births *slots_of(struct block *block, const struct exec_frame *frame) {
    struct slot_births *slots = map_get(&flow_of(block)->frames, (uintptr_t)frame);
    const struct exec_program *program = frame->program;
    if (slots)
        return slots;
    slots = worker_allocate_zeroed(block->worker, program->slot_count * sizeof *slots);
    map_put(&flow_of(block)->frames, (uintptr_t)frame, slots);
    slots[0].is_literal = true; /* It holds 0. */
    for (const struct op *op = program->prologue; op < program->prologue + program->prologue_count;
         op++)
        slots[op->result].is_literal =
            op->code == OP_LITERAL || (op->code == OP_MOVE && slots[op->source[0]].is_literal);
    return slots;
}

static birth get(const struct slot_births *slot, unsigned lane) {
    return slot->lanes ? slot->lanes[lane] : NULL;
}

static void put(struct block *block, struct slot_births *slot, unsigned lane, birth new) {
    if (new && !slot->lanes)
        slot->lanes = worker_allocate_zeroed(block->worker, block->shape->width * sizeof(birth));
    if (slot->lanes)
        slot->lanes[lane] = new;
}

static birth worse(birth a, birth b) {
    return !a || (b && b->is_nan && !a->is_nan) ? b : a;
}

static struct number_birth *give_birth(struct block *block, const struct op *op, unsigned lane,
                                       bool is_nan) {
    struct number_birth *new = worker_allocate(block->worker, sizeof *new);
    *new = (struct number_birth){op, block->frame->chain, flow_of(block)->op_number, lane,
                                 .is_nan = is_nan};
    return new;
}

/* ---- Where a NaN ends up ---- */

static void reach(struct block *block, const struct op *op, unsigned lane, birth nan,
                  const struct exec_access *store, unsigned skip) {
    struct nan_search *search = block->run->launch->rerun->search;
    struct nan_fault *found = search->found;
    uint32_t text_line = nan->op->instruction->text_line;
    while (found < search->found + search->count &&
           found->fault.other.instruction->text_line != text_line)
        found++;
    if (found == search->found + MOST_NAN_FAULTS)
        return;
    if (found == search->found + search->count) {
        search->count++;
        *found = (struct nan_fault){
            .fault = {FAULT_INVALID_NUMBER,
                      .access = step_place(search->arena, block, lane, op, block->frame->chain),
                      .other = step_place(search->arena, block, nan->lane, nan->op, nan->chain),
                      .number = {.is_constant = nan->is_constant, .is_integer = nan->conversion}},
            .op_numbers = {nan->op_number, nan->infinity ? nan->infinity->op_number : 0},
            .lanes = {nan->lane, nan->infinity ? nan->infinity->lane : 0}};
        if (store) {
            const struct exec_object *object = store->object;
            found->fault.object = object->whole ? object->whole->description : object->description;
            found->fault.access.kind = op->code == OP_ATOMIC ? FAULT_ATOMIC : FAULT_WRITE;
            found->fault.access.address = access_address(block, store, lane) + skip;
            found->fault.access.size = store->size;
        }
    }
    if (store)
        map_put(&flow_of(block)->stored, access_address(block, store, lane) + skip, found);
    found->remaining++;
    mask_add(&found->threads, nan->lane);
    found->fault.thread_count = mask_count(&found->threads);
}

/* libdevice's sine looks its coefficients up by a quadrant, whatever it was given. */
static void check_index(struct block *block, const struct op *op, uint32_t slot) {
    const struct slot_births *address = &slots_of(block, block->frame)[slot];
    const struct exec_object *object = block->objects.items[block->frame->values[slot].origin];
    const struct ptx_variable *table = object ? object->description.variable : NULL;
    if (!address->lanes || (table && string_starts_with(table->name, "__cudart")))
        return;
    FOR_ACTIVE (lane, block)
        if (address->lanes[lane] && address->lanes[lane]->conversion)
            reach(block, op, lane, address->lanes[lane], NULL, 0);
}

/* ---- Registers ---- */

static bool has_line(const struct op *op) {
    return op->instruction && op->instruction->location && op->instruction->location->line;
}

/* libdevice gives some of its NaNs and infinities as constants, so those have births too. */
static birth copy_of(struct block *block, const struct op *op, unsigned lane, uint32_t slot) {
    const struct slot_births *source = &slots_of(block, block->frame)[slot];
    const struct value *value = &block->frame->values[slot];
    unsigned format = value->wide ? TRACE_F64 : TRACE_F32;
    if (!source->is_literal)
        return get(source, lane);
    bool is_nan = value->base == 0x7fffffff || value->base == 0xfff8000000000000;
    if (!is_nan && !trace_has_infinity(value->base, format, value->wide ? 8 : 4))
        return NULL;
    /* The compiler gives no line to a constant that one side of a branch sets. */
    if (is_nan && op > block->frame->program->ops && !has_line(op) && has_line(op - 1))
        op--;
    struct number_birth *new = give_birth(block, op, lane, is_nan);
    new->is_constant = true;
    return new;
}

static birth convert(struct block *block, const struct op *op, unsigned lane, uint64_t bits) {
    struct nan_search *search = block->run->launch->rerun->search;
    birth nan = get(&slots_of(block, block->frame)[op->source[0]], lane);
    if (!trace_has_nan(bits, op->formats, op->source_sizes[0]))
        return NULL;
    search->is_repeated |= op->instruction == search->sighted;
    if (!nan || !nan->is_nan)
        return NULL;
    struct number_birth *new = worker_allocate(block->worker, sizeof *new);
    *new = *nan;
    new->conversion = op;
    return new;
}

static birth compute_real(struct block *block, const struct op *op, unsigned lane,
                          const uint64_t *x) {
    const struct ptx_mnemonic *mnemonic = op->instruction->mnemonic;
    const struct slot_births *slots = slots_of(block, block->frame);
    unsigned format = trace_format_of(mnemonic->types[0]), size = ptx_type_size(mnemonic->types[0]);
    unsigned from = trace_format_of(mnemonic->types[mnemonic->opcode == PTX_OP_CVT]);
    uint64_t result = op->compute.scalar(x[0], x[1], x[2], x[3], op->compute.mode);
    bool is_nan = trace_has_nan(result, format, size), has_nan = false, has_infinity = false;
    if (!is_nan && !trace_has_infinity(result, format, size))
        return NULL;
    birth nan = NULL, infinity = NULL;
    bool is_constant = true;
    for (unsigned i = 0; i < op->source_count; i++) {
        birth own = get(&slots[op->source[i]], lane);
        is_constant &= slots[op->source[i]].is_literal;
        if (trace_has_nan(x[i], from, op->source_sizes[i])) {
            has_nan = true;
            nan = nan || !own || !own->is_nan ? nan : own;
        } else if (trace_has_infinity(x[i], from, op->source_sizes[i]) &&
                   !slots[op->source[i]].is_literal) {
            has_infinity = true;
            infinity = infinity || !own || own->is_nan ? infinity : own;
        }
    }
    if (is_nan ? has_nan : has_infinity || has_nan)
        return is_nan ? nan : infinity;
    /* 0.0f / 0.0f is a way to write a NaN. A conversion only passes one on, as from 8 bits. */
    if (is_nan && (is_constant || mnemonic->opcode == PTX_OP_CVT))
        return NULL;
    struct number_birth *new = give_birth(block, op, lane, is_nan);
    new->infinity = infinity;
    return new;
}

static birth compute(struct block *block, const struct op *op, unsigned lane, bool is_real) {
    uint64_t x[OPS_MAX_SOURCES];
    for (unsigned i = 0; i < OPS_MAX_SOURCES; i++)
        x[i] = value_get(block, &block->frame->values[op->source[i]], lane);
    if (op->code == OP_MOVE || op->rule == RULE_SELECT)
        return copy_of(block, op, lane, op->source[op->code != OP_MOVE && !x[2]]);
    if (op->formats)
        return convert(block, op, lane, x[0]);
    if (is_real)
        return compute_real(block, op, lane, x);
    birth found = NULL;
    for (unsigned i = 0; i < op->source_count; i++)
        found = worse(found, get(&slots_of(block, block->frame)[op->source[i]], lane));
    return found;
}

static void follow_computation(struct block *block, const struct op *op) {
    struct slot_births *slots = slots_of(block, block->frame);
    enum ptx_opcode opcode = op->instruction->mnemonic->opcode;
    bool is_test = opcode == PTX_OP_SETP || opcode == PTX_OP_SET || opcode == PTX_OP_TESTP;
    bool is_real = op_computes_real(op);
    bool matters = is_real || op->formats || slots[op->result].lanes;
    for (unsigned i = 0; i < op->source_count; i++)
        matters |= slots[op->source[i]].lanes || (slots[op->source[i]].is_literal &&
                                                  (op->code == OP_MOVE || op->rule == RULE_SELECT));
    if (matters)
        FOR_ACTIVE (lane, block)
            put(block, &slots[op->result], lane,
                is_test ? NULL : compute(block, op, lane, is_real));
}

static void pass_words(struct block *block, unsigned lane, const struct exec_frame *to,
                       const uint32_t *to_slots, const struct exec_frame *from,
                       const uint32_t *from_slots, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        put(block, &slots_of(block, to)[to_slots[i]], lane,
            get(&slots_of(block, from)[from_slots[i]], lane));
}

static void follow_calls(struct block *block, const struct op *op) {
    const struct exec_frame *frame = block->frame;
    struct mask *calling = &flow_of(block)->calling;
    if (frame->caller && op == frame->program->ops)
        FOR_ACTIVE (lane, block)
            if (mask_has(calling, lane))
                pass_words(block, lane, frame, frame->program->parameters, frame->caller,
                           op_sources(frame->call) + 1,
                           min_u64(frame->program->parameter_count, frame->call->source_count - 1));
    mask_exclude(calling, &block->active.mask);
    if (op->code == OP_CALL)
        mask_include(calling, &block->active.mask);
    if (frame->caller && op->code == OP_RETURN)
        FOR_ACTIVE (lane, block)
            pass_words(block, lane, frame->caller, op_results(frame->call), frame, op_sources(op),
                       min_u64(op->source_count, frame->call->result_count));
}

static void on_op(struct block *block, const struct op *op) {
    if (!is_followed(block))
        return;
    flow_of(block)->op_number++;
    follow_calls(block, op);
    if (op->code == OP_COMPUTE || op->code == OP_MOVE) {
        follow_computation(block, op);
        return;
    }
    if (op->code == OP_LOAD || op->code == OP_STORE || op->code == OP_ATOMIC)
        check_index(block, op, op_sources(op)[0]);
    struct slot_births *slots = slots_of(block, block->frame);
    for (unsigned i = 0; i < op->result_count && op->code != OP_WARP && op->code != OP_WARP_UNIT;
         i++)
        if (slots[op_results(op)[i]].lanes)
            FOR_ACTIVE (lane, block)
                slots[op_results(op)[i]].lanes[lane] = NULL;
}

/* ---- Memory ---- */

static birth birth_at(const struct block *block, uint64_t address, unsigned size, unsigned lane) {
    birth found = NULL;
    for (uint64_t at = address & ~3ull; at < address + size; at += 4)
        found = worse(found, map_get(&flow_of(block)->words, step_memory_key(at, lane)));
    return found;
}

static void on_read(struct block *block, const struct exec_access *access) {
    struct nan_flow *flow = flow_of(block);
    const struct op *op = access->op;
    if (!flow->words.count || !is_followed(block))
        return;
    FOR_ACCESSORS (lane, block, access) {
        uint64_t address = access_address(block, access, lane);
        unsigned size = op->memory.element_size;
        if (op->code == OP_WARP_UNIT)
            flow->in_warp = worse(flow->in_warp, birth_at(block, address, access->size, lane));
        for (unsigned i = 0; op->code == OP_LOAD && i < op->result_count; i++)
            put(block, &slots_of(block, block->frame)[op_results(op)[i]], lane,
                birth_at(block, address + i * size, size, lane));
    }
}

static void store_element(struct block *block, const struct exec_access *access, unsigned lane,
                          unsigned element, unsigned size) {
    struct nan_search *search = block->run->launch->rerun->search;
    struct nan_flow *flow = flow_of(block);
    const struct op *op = access->op;
    bool has_source = op->code == OP_STORE || op->code == OP_ATOMIC;
    unsigned source = element + (op->code == OP_ATOMIC && op->memory.atomic->swaps ? 2 : 1);
    birth stored = has_source ? get(&slots_of(block, block->frame)[op_sources(op)[source]], lane)
                   : op->code == OP_WARP_UNIT ? flow->in_warp
                                              : NULL;
    uint64_t address = access_address(block, access, lane) + element * size;
    if (access->object->description.space == PTX_GLOBAL) {
        bool is_nan = op->formats && sightings_stores_nan(block, access, lane, source);
        search->is_repeated |= is_nan && op->instruction == search->sighted;
        struct nan_fault *replaced = map_get(&flow->stored, address);
        if (replaced && op->code == OP_STORE && !is_nan) {
            replaced->remaining--;
            map_remove(&flow->stored, address);
        }
        if (stored && stored->is_nan && (is_nan || stored->conversion))
            reach(block, op, lane, stored, access, element * size);
    }
    for (uint64_t at = address & ~3ull; at < address + size; at += 4)
        if (stored)
            map_put(&flow->words, step_memory_key(at, lane), (void *)stored);
        else if (size >= 4 && op->code != OP_ATOMIC && flow->words.count)
            map_remove(&flow->words, step_memory_key(at, lane));
}

static void on_update(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    unsigned size = op->code <= OP_ATOMIC ? op->memory.element_size : access->size;
    if (!is_followed(block))
        return;
    FOR_ACCESSORS (lane, block, access)
        for (unsigned i = 0; i * size < access->size; i++)
            store_element(block, access, lane, i, size);
}

static bool on_write(struct block *block, const struct exec_access *access) {
    on_update(block, access);
    return false;
}

/* ---- Warps ---- */

static birth source_in(const struct warp_meeting *meeting, unsigned lane, unsigned source) {
    return get(
        &slots_of(meeting->block, meeting->frames[lane])[op_sources(meeting->ops[lane])[source]],
        meeting->first_lane + lane);
}

static void on_meeting(struct block *block, const struct warp_meeting *meeting) {
    birth *taken = &flow_of(block)->in_warp;
    *taken = NULL;
    FOR_BITS (lane, meeting->op->code == OP_WARP_UNIT ? meeting->group : 0)
        for (unsigned i = 0; i < meeting->op->source_count; i++)
            *taken = worse(*taken, source_in(meeting, lane, i));
}

static bool has_nan(const struct warp_meeting *meeting, const uint64_t (*values)[WARP_SIZE],
                    unsigned count, unsigned formats) {
    FOR_BITS (lane, meeting->group)
        for (unsigned i = 0; i < count; i++)
            if (trace_has_nan(values[i][lane], formats, formats & TRACE_F64 ? 8 : 4))
                return true;
    return false;
}

/* Which element of a product came from which of its factors' is not worked out. */
static birth birth_in_unit(struct block *block, const struct warp_meeting *meeting) {
    const struct op *op = meeting->op;
    const struct ptx_mnemonic *mnemonic = op->instruction->mnemonic;
    birth taken = flow_of(block)->in_warp;
    unsigned format = trace_format_of(mnemonic->types[0]);
    bool multiplies = mnemonic->opcode == PTX_OP_MMA || ptx_has(mnemonic, "mma");
    unsigned factors = mnemonic->type_count > 2 ? trace_format_of(mnemonic->types[1]) : TRACE_F16;
    if (!multiplies || !taken || taken->is_nan ||
        !has_nan(meeting, meeting->results, op->result_count, format) ||
        has_nan(meeting, meeting->sources, op->source_count, format | factors))
        return taken;
    struct number_birth *new =
        give_birth(block, op, meeting->first_lane + __builtin_ctz(meeting->group), true);
    new->infinity = taken;
    return new;
}

static void on_parting(struct block *block, const struct warp_meeting *meeting) {
    birth births[WARP_SIZE];
    birth common = meeting->op->code == OP_WARP_UNIT ? birth_in_unit(block, meeting) : NULL;
    FOR_BITS (lane, meeting->group) {
        bool in_range, shuffles = warp_op_shuffles(meeting->op);
        unsigned from = shuffles ? warp_shuffle_source(meeting, lane, &in_range) : lane;
        births[lane] =
            shuffles && meeting->group >> from & 1 ? source_in(meeting, from, 1) : common;
    }
    FOR_BITS (lane, meeting->group)
        for (unsigned i = 0; i < meeting->ops[lane]->result_count; i++)
            put(block, &slots_of(block, meeting->frames[lane])[op_results(meeting->ops[lane])[i]],
                meeting->first_lane + lane, i ? common : births[lane]);
}

static void on_end(struct exec_run *run, struct exec_result *result) {
    struct nan_flow *flow = run->states[OBSERVER_NAN_FLOW];
    (void)result;
    map_free(&flow->frames);
    map_free(&flow->words);
    map_free(&flow->stored);
}

const struct exec_observer nan_flow_observer = {
    .launch_state_size = sizeof(struct nan_flow),
    .launch_ends = on_end,
    .op_begins = on_op,
    .read = on_read,
    .write = on_write,
    .update = on_update,
    .warp_meets = on_meeting,
    .warp_parts = on_parting,
};
