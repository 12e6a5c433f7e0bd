/* Follows one thread, and records each of its ops as a step of ptx/trace.h. */
#include "base/heap.h"
#include "exec/checks/trace/trace.h"
#include "exec/run/warp.h"

enum { MOST_STEPS = 1 << 19 };

/* The latest store to an address, by any of the block's threads. */
struct stored_value {
    const struct op *op;
    const struct call_chain *chain;
    unsigned lane, size;
    const struct trace_step *step; /* Only the followed thread's. */
};

struct tracer {
    struct exec_trace *trace;
    struct block *block;
    struct map frames; /* The step behind each slot. */
    struct map places, stores;
    uint64_t op_number;
    bool is_calling;
    /* The op that is running, and its steps, whose values are known only afterwards. */
    const struct op *op;
    struct exec_frame *frame;
    struct trace_step *pending[LARGEST_ACCESS];
    unsigned pending_count;
};

/* Null for other blocks, and once the trace is over. */
static struct tracer *tracer_of(struct block *block) {
    struct tracer *self = block->run->states[OBSERVER_TRACER];
    struct exec_trace *trace = block->run->launch->questions->follow;
    if (block->number != trace->block || trace->is_cut_short)
        return NULL;
    self->trace = trace;
    self->block = block;
    return self;
}

static const struct fault_access *place_of(struct tracer *self, const struct op *op,
                                           const struct call_chain *chain, unsigned lane) {
    uint64_t key = hash_integer(hash_integer((uintptr_t)op) + (uintptr_t)chain) + lane;
    struct fault_access *place = map_get(&self->places, key);
    if (!place && op->instruction) {
        place = ARENA_NEW(self->trace->arena, struct fault_access);
        *place = step_place(self->trace->arena, self->block, lane, op, chain);
        map_put(&self->places, key, place);
    }
    return place;
}

static struct trace_step *add_step(struct tracer *self, const struct exec_frame *frame,
                                   const struct op *op, const struct trace_step *like) {
    struct exec_trace *trace = self->trace;
    struct trace_step *step = arena_copy(trace->arena, like, sizeof *like);
    step->at = place_of(self, op, frame->chain, trace->lane);
    step->previous = trace->last;
    step->number = trace->last ? trace->last->number + 1 : 0;
    trace->last = step;
    trace->is_cut_short = step->number >= MOST_STEPS;
    return step;
}

static uint64_t slot_value(const struct tracer *self, const struct exec_frame *frame,
                           uint32_t slot) {
    return value_get(self->block, &frame->values[slot], self->trace->lane);
}

static enum ptx_type type_of_slot(const struct exec_frame *frame, uint32_t slot) {
    return frame->values[slot].wide ? PTX_S64 : PTX_S32;
}

/* For an op that takes no operand. */
static struct trace_step describe_given(const struct op *op) {
    static const uint8_t specials[] = {[SPECIAL_THREAD_INDEX] = TRACE_THREAD_INDEX,
                                       [SPECIAL_BLOCK_SIZE] = TRACE_BLOCK_SIZE,
                                       [SPECIAL_GRID_SIZE] = TRACE_GRID_SIZE,
                                       [SPECIAL_BLOCK_INDEX] = TRACE_BLOCK_INDEX};
    if (op->code == OP_LITERAL)
        return (struct trace_step){.operation = TRACE_LITERAL};
    if (op->code == OP_ARGUMENT)
        return (struct trace_step){TRACE_ARGUMENT, op->instruction->mnemonic->types[0],
                                   .detail = op->place.offset};
    if (op->code == OP_SPECIAL && op->special.kind < COUNT_OF(specials) &&
        specials[op->special.kind])
        return (struct trace_step){specials[op->special.kind], .detail = op->special.part};
    return (struct trace_step){op->code <= OP_CONFINE ? TRACE_GIVEN : TRACE_TOGETHER,
                               .is_pointer = op->code == OP_VARIABLE || op->code == OP_STACK};
}

static void take_value(const struct tracer *self, struct trace_step *step,
                       const struct exec_frame *frame, uint32_t slot) {
    step->value = slot_value(self, frame, slot);
    step->type = step->type ? step->type : type_of_slot(frame, slot);
    bool is_word = !trace_format_of(step->type) && frame->values[slot].wide;
    if (step->operation == TRACE_ARGUMENT || step->operation == TRACE_LOAD)
        step->is_pointer = frame->values[slot].origin >= FIRST_ORIGIN ||
                           (is_word && step->value >> 40 && !(step->value >> 59));
}

static const struct trace_step **steps_of(struct tracer *self, const struct exec_frame *frame) {
    static const struct trace_step zero = {TRACE_LITERAL, .type = PTX_S32};
    const struct trace_step **steps = map_get(&self->frames, (uintptr_t)frame);
    if (steps)
        return steps;
    const struct exec_program *program = frame->program;
    steps = worker_allocate_zeroed(self->block->worker, program->slot_count * sizeof *steps);
    map_put(&self->frames, (uintptr_t)frame, steps);
    steps[0] = &zero;
    for (const struct op *op = program->prologue; op < program->prologue + program->prologue_count;
         op++) {
        struct trace_step like = describe_given(op);
        take_value(self, &like, frame, op->result);
        steps[op->result] =
            op->source_count ? steps[op->source[0]] : add_step(self, frame, op, &like);
    }
    return steps;
}

/* A load or an argument may be of plain bits, until arithmetic shows that it is a real number. */
static void learn_type(const struct trace_step *source, enum ptx_type type) {
    if (source && trace_format_of(type) && !trace_is_computed(source) && source->at &&
        ptx_type_size(source->type) == ptx_type_size(type))
        ((struct trace_step *)source)->type = type;
}

static void take_source(struct tracer *self, struct trace_step *step, uint32_t slot) {
    const struct exec_frame *frame = self->block->frame;
    step->operands[step->source_count] = slot_value(self, frame, slot);
    step->sources[step->source_count++] = steps_of(self, frame)[slot];
}

static const struct trace_step *trace_computation(struct tracer *self, const struct op *op) {
    const struct exec_frame *frame = self->block->frame;
    struct trace_step like = {0};
    for (unsigned i = 0; i < op->source_count && i < TRACE_MOST_SOURCES; i++)
        take_source(self, &like, op->source[i]);
    like.value = op->compute.scalar(like.operands[0], like.operands[1], like.operands[2],
                                    slot_value(self, frame, op->source[3]), op->compute.mode);
    const struct trace_step *same = step_describe(&like, op);
    if (same != &like)
        return same;
    for (unsigned i = 0; i < like.source_count; i++)
        learn_type(like.sources[i], like.operand_type);
    return add_step(self, frame, op, &like);
}

/* ---- Memory ---- */

static bool is_faults_access(const struct fault *fault, const struct trace_access *access) {
    /* A card lays variables out in its own way. */
    if (fault->object.variable || fault->object.kind == FAULT_DYNAMIC_SHARED)
        return (uint32_t)(access->address - access->object.base) ==
               (uint32_t)(fault->access.address - fault->object.base);
    return access->address == fault->access.address;
}

static void consider(struct tracer *self, const struct trace_step *step) {
    struct exec_trace *trace = self->trace;
    const struct fault *fault = trace->fault;
    const struct trace_access *access = step->access;
    if (trace->watch && access && step->operation != TRACE_LOAD &&
        trace->watch->address - access->address < access->size)
        trace->found = step;
    if (!fault || trace->found || fault->access.instruction != step->at->instruction)
        return;
    trace->attempt = trace->attempt ? trace->attempt : step;
    if (access ? is_faults_access(fault, access) : (int64_t)step->value == fault->index.index) {
        trace->found = step;
        self->block->run->stopped = true;
    }
}

static void trace_access(struct tracer *self, const struct op *op) {
    struct block *block = self->block;
    struct lane_access request = lane_access_of(block, op, self->trace->lane, FAULT_READ);
    const struct exec_object *object = object_for(block, op, request.origin, request.address);
    unsigned size = op->memory.element_size;
    for (unsigned i = 0; i * size < op->memory.size; i++) {
        struct trace_access *access = ARENA_NEW(self->trace->arena, struct trace_access);
        *access = (struct trace_access){request.address + i * size, .size = size};
        if (object)
            access->object = object->whole ? object->whole->description : object->description;
        struct trace_step like = {op->code == OP_LOAD    ? TRACE_LOAD
                                  : op->code == OP_STORE ? TRACE_STORE
                                                         : TRACE_ATOMIC,
                                  op->instruction->mnemonic->types[0], .access = access};
        take_source(self, &like, op_sources(op)[0]);
        if (i + 1 < op->source_count)
            take_source(self, &like, op_sources(op)[i + 1]);
        like.value = op->code == OP_STORE ? like.operands[1] : 0;
        if (op->code == OP_STORE && like.sources[1] && trace_format_of(like.sources[1]->type) &&
            ptx_type_size(like.sources[1]->type) == size)
            like.type = like.sources[1]->type;
        self->pending[self->pending_count++] = add_step(self, block->frame, op, &like);
        consider(self, self->trace->last);
    }
}

static bool is_own_access(const struct tracer *self, const struct exec_access *access) {
    return access->op == self->op && self->pending_count && self->pending[0]->access &&
           (!access_is_alone(access) || access->lane == self->trace->lane);
}

static void note_valid(struct tracer *self, const struct exec_access *access) {
    const struct exec_rerun *rerun = self->block->run->launch->rerun;
    unsigned lane = self->trace->lane;
    for (unsigned i = 0; i < self->pending_count; i++) {
        struct trace_step *step = self->pending[i];
        struct trace_access *own = (struct trace_access *)step->access;
        const struct stored_value *stored =
            map_get(&self->stores, step_memory_key(own->address, lane));
        own->is_valid = true;
        if (step->operation == TRACE_STORE)
            continue;
        if (stored && stored->size == own->size)
            own->writer = place_of(self, stored->op, stored->chain, stored->lane);
        if (own->writer && step->operation == TRACE_LOAD)
            step->sources[1] = stored->step;
        own->is_lost =
            !own->writer && rerun &&
            !rerun_knows(rerun, access->object->backing, access_offset(self->block, access, lane));
    }
}

static void on_read(struct block *block, const struct exec_access *access) {
    struct tracer *self = tracer_of(block);
    if (self && is_own_access(self, access))
        note_valid(self, access);
}

static void on_update(struct block *block, const struct exec_access *access) {
    struct tracer *self = tracer_of(block);
    if (!self)
        return;
    on_read(block, access);
    const struct op *op = access->op;
    unsigned size = op->code <= OP_ATOMIC ? op->memory.element_size : min_u64(access->size, 4);
    FOR_ACCESSORS (lane, block, access)
        for (unsigned i = 0; i * size < access->size; i++) {
            uint64_t key = step_memory_key(access_address(block, access, lane) + i * size, lane);
            struct stored_value *stored = map_get(&self->stores, key);
            if (!stored)
                map_put(&self->stores, key,
                        stored = worker_allocate(block->worker, sizeof *stored));
            bool is_own =
                lane == self->trace->lane && op->code == OP_STORE && i < self->pending_count;
            *stored = (struct stored_value){op, block->frame->chain, lane, size,
                                            is_own ? self->pending[i]->sources[1] : NULL};
        }
}

static bool on_write(struct block *block, const struct exec_access *access) {
    on_update(block, access);
    return false;
}

/* ---- Ops ---- */

/* A variable that the compiler keeps on the stack is no step of its own. */
static void finish_pending(struct tracer *self) {
    for (unsigned i = 0; i < self->pending_count && i < self->op->result_count; i++) {
        struct trace_step *step = self->pending[i];
        uint32_t slot = op_results(self->op)[i];
        take_value(self, step, self->frame, slot);
        bool is_spill = step->operation == TRACE_LOAD && step->sources[1] &&
                        step->access->object.space == PTX_LOCAL;
        steps_of(self, self->frame)[slot] = is_spill ? step->sources[1] : step;
    }
    self->pending_count = 0;
}

static void pass_words(struct tracer *self, const struct exec_frame *to, const uint32_t *to_slots,
                       const struct exec_frame *from, const uint32_t *from_slots, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        steps_of(self, to)[to_slots[i]] = steps_of(self, from)[from_slots[i]];
}

static void trace_call(struct tracer *self, const struct op *op) {
    const struct ptx_operand *callee = &op->instruction->operands[1];
    self->is_calling = true;
    for (unsigned i = 0; i < op->result_count; i++)
        steps_of(self, self->block->frame)[op_results(op)[i]] = NULL;
    if (callee->kind != PTX_FUNCTION || op->source_count < 3 ||
        !string_equals(callee->function->name, FAULT_INDEX_FUNCTION))
        return;
    struct trace_step like = {TRACE_INDEX, .type = PTX_S64};
    take_source(self, &like, op_sources(op)[2]);
    like.value = like.operands[0];
    consider(self, add_step(self, self->block->frame, op, &like));
}

static void trace_op(struct tracer *self, struct exec_frame *frame, const struct op *op) {
    const struct trace_step **steps = steps_of(self, frame);
    struct trace_step like = {0};
    if (op->code == OP_COMPUTE) {
        steps[op->result] = trace_computation(self, op);
    } else if (op->code == OP_MOVE || op->code == OP_CONFINE) {
        steps[op->result] = steps[op->source[0]];
    } else if (op->code == OP_LOAD || op->code == OP_STORE || op->code == OP_ATOMIC) {
        trace_access(self, op);
    } else if (op->code == OP_CALL) {
        trace_call(self, op);
    } else if (op->code == OP_RETURN && frame->caller) {
        pass_words(self, frame->caller, op_results(frame->call), frame, op_sources(op),
                   min_u64(op->source_count, frame->call->result_count));
    } else if (op->code == OP_BRANCH || (op->code == OP_BARRIER && !op->result_count)) {
        like.operation = op->code == OP_BRANCH ? TRACE_BRANCH : TRACE_BARRIER;
        take_source(self, &like, op_sources(op)[0]);
        add_step(self, frame, op, &like);
    } else if (op->code <= OP_CONFINE) {
        like = describe_given(op);
        self->pending[self->pending_count++] = add_step(self, frame, op, &like);
    } else {
        for (unsigned i = 0; i < op->result_count; i++)
            steps[op_results(op)[i]] = NULL;
    }
}

static void on_op(struct block *block, const struct op *op) {
    struct tracer *self = tracer_of(block);
    if (!self)
        return;
    struct exec_trace *trace = self->trace;
    struct exec_frame *frame = block->frame;
    finish_pending(self);
    self->op_number++;
    self->op = NULL;
    if (!mask_has(&block->active.mask, trace->lane) || (trace->found && !trace->watch))
        return;
    if (self->is_calling && frame->caller && op == frame->program->ops)
        pass_words(self, frame, frame->program->parameters, frame->caller,
                   op_sources(frame->call) + 1,
                   min_u64(frame->program->parameter_count, frame->call->source_count - 1));
    self->is_calling = false;
    self->op = op;
    self->frame = frame;
    const struct trace_step *before = trace->last;
    trace_op(self, frame, op);
    if (self->op_number == trace->op_number) {
        struct trace_step stand_in = {.operation = TRACE_TOGETHER};
        trace->found = trace->last != before && trace_is_computed(trace->last)
                           ? trace->last
                           : add_step(self, frame, op, &stand_in);
    }
    if (block->run->launch->rerun && (trace->is_cut_short || (trace->found && !trace->watch)))
        block->run->stopped = true;
}

static void on_warp(struct block *block, const struct warp_meeting *meeting) {
    struct tracer *self = tracer_of(block);
    unsigned lane = self ? self->trace->lane - meeting->first_lane : WARP_SIZE;
    if (lane >= WARP_SIZE || !(meeting->group >> lane & 1))
        return;
    const struct op *op = meeting->ops[lane];
    const struct exec_frame *frame = meeting->frames[lane];
    for (unsigned i = 0; i < op->result_count; i++) {
        uint32_t slot = op_results(op)[i];
        struct trace_step like = {TRACE_TOGETHER, type_of_slot(frame, slot),
                                  .value = meeting->results[i][lane]};
        bool in_range;
        if (warp_op_shuffles(op) && !i) {
            like.operation = TRACE_SHUFFLE;
            like.detail = warp_shuffle_source(meeting, lane, &in_range);
        }
        steps_of(self, frame)[slot] = add_step(self, frame, op, &like);
    }
}

static void on_end(struct exec_run *run, struct exec_result *result) {
    struct tracer *self = run->states[OBSERVER_TRACER];
    (void)result;
    map_free(&self->frames);
    map_free(&self->places);
    map_free(&self->stores);
}

const struct exec_observer tracer_observer = {
    .launch_state_size = sizeof(struct tracer),
    .launch_ends = on_end,
    .op_begins = on_op,
    .read = on_read,
    .write = on_write,
    .update = on_update,
    .warp_parts = on_warp,
};
