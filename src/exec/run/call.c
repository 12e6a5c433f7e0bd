/* Frames: calls, returns and exits. */
#include "base/numbers.h"
#include "exec/addresses.h"
#include "exec/events.h"
#include "exec/run/cluster.h"
#include "exec/run/faults.h"
#include "exec/run/objects.h"
#include "exec/run/stack.h"
#include "exec/run/taint.h"
#include "exec/run/value.h"

enum { CACHE_LINE = 64 };

static struct exec_frame *create_frame(struct block *block, const struct exec_program *program,
                                       uint32_t stack_base) {
    struct worker *worker = block->worker;
    struct exec_frame *frame = worker_allocate_zeroed(worker, sizeof *frame);
    frame->program = program;
    frame->stack_base = stack_base;
    frame->values = worker_allocate_zeroed(worker, program->slot_count * sizeof(struct value));
    frame->last_objects =
        worker_allocate_zeroed(worker, program->cache_count * sizeof *frame->last_objects);
    frame->regular_accesses =
        worker_allocate_zeroed(worker, program->cache_count * sizeof *frame->regular_accesses);
    frame->splits =
        worker_allocate_zeroed(worker, (program->split_count + 1) * sizeof *frame->splits);
    observers_add_frame(block, frame);
    frame->kept =
        worker_allocate_zeroed(worker, bitset_words(program->slot_count) * sizeof(uint64_t));
    for (uint32_t slot = 0; slot < program->slot_count; slot++) {
        bool wide = frame->values[slot].wide = program->slot_is_wide[slot];
        frame->values[slot].warp_size = WARP_SIZE << (2 + wide);
        /* The spare line keeps the arrays from all starting in the same cache set. */
        frame->values[slot].lanes =
            worker_allocate(worker, (block->shape->width << (2 + wide)) + CACHE_LINE);
    }
    /* Slot 0 stands for every unused source. */
    value_spread(block, frame->values, 0, WARP_SIZE);

    struct exec_frame *running = block->frame;
    struct active active = block->active;
    block->frame = frame;
    block->active = block->everyone;
    interpret_prologue(block);
    block->frame = running;
    block->active = active;
    return frame;
}

/* A frame's prologue has fixed its locals' addresses, so it is only reused at the same place. */
static struct exec_frame *obtain_frame(struct block *block, const struct exec_program *program,
                                       uint32_t stack_base) {
    uint64_t key = program->function->id | (uint64_t)(program->local_size ? stack_base : 0) << 32;
    struct exec_frame *list = map_get(&block->spare_frames, key);
    if (!list) {
        list = worker_allocate_zeroed(block->worker, sizeof *list);
        map_put(&block->spare_frames, key, list);
    }
    struct exec_frame *frame = list->next_spare;
    if (frame)
        list->next_spare = frame->next_spare;
    else
        frame = create_frame(block, program, stack_base);
    /* While it is in use, it remembers the list to go back to. */
    frame->next_spare = list;
    return frame;
}

static void leave_frame(struct exec_frame *frame, unsigned thread_count) {
    frame->thread_count -= thread_count;
    if (frame->thread_count || !frame->caller)
        return;
    struct exec_frame *list = frame->next_spare;
    frame->next_spare = list->next_spare;
    list->next_spare = frame;
}

static void begin_frame(struct block *block, struct exec_frame *frame) {
    const struct exec_program *program = frame->program;
    frame->thread_count = block->active.count;
    for (uint32_t i = 0; i < program->undefined_count; i++)
        frame->values[program->undefined[i]].base = frame->values[program->undefined[i]].state = 0;
    stack_begin_frame(block, frame);
    path_enter_frame(block, frame);
    block->op = program->ops;
    if (program->unset_count)
        NOTIFY(variables_appear, block, frame);
}

void call_enter_kernel(struct block *block) {
    const struct exec_program *program = block->run->program;
    if (!block->root) {
        block->root = block->frame = create_frame(block, program, 0);
        block->root->chain = &block->root_chain;

        if (!stack_reserve(block, program->ops, program->local_size, 0))
            return;
    }
    begin_frame(block, block->root);
}

static struct call_chain *extend_chain(struct block *block, const struct exec_frame *caller,
                                       const struct op *call) {
    struct call_chain *chain = caller->chain;
    if (caller->depth >= FAULT_MAX_CALLERS)
        return chain;
    uint64_t key = hash_integer((uintptr_t)chain) + (uintptr_t)call;
    struct call_chain *longer = map_get(&block->chains, key);
    if (!longer) {
        longer = worker_allocate(block->worker, sizeof *longer);
        *longer = (struct call_chain){.call = call, .caller = chain};
        map_put(&block->chains, key, longer);
    }
    return longer;
}

static void copy_words(struct block *block, const uint32_t *to, unsigned to_count,
                       struct exec_frame *from_frame, const uint32_t *from, unsigned from_count) {
    for (unsigned i = 0; i < to_count; i++)
        value_copy(block, to[i], &from_frame->values[i < from_count ? from[i] : 0]);
}

/* Leaves the active threads parked at the function's start. */
static void enter(struct block *block, const struct op *op, const struct ptx_function *function) {
    struct exec_frame *caller = block->frame;
    const struct exec_program *program =
        exec_module_program(block->run->launch->module, function, block->run->watches_ops);
    uint64_t base = round_up(caller->stack_top, program->local_alignment),
             top = base + program->local_size;
    if (!stack_allows_call(block, op, function) ||
        !stack_reserve(block, op, top, caller->depth + 1))
        return;
    struct exec_frame *frame = obtain_frame(block, program, base);
    frame->caller = caller;
    frame->call = op;
    frame->chain = extend_chain(block, caller, op);
    frame->depth = caller->depth + 1;
    frame->stack_base = base;

    begin_frame(block, frame);
    copy_words(block, program->parameters, program->parameter_count, caller, op_sources(op) + 1,
               op->source_count - 1);
    /* Recursion can go on as long as any loop. */
    if (block->ticks > 1)
        block->ticks--;
    else if (frame->depth % 4 == 0)
        worker_poll(block, op);
    path_park(block, &block->active.mask, frame, program->ops, PATH_READY);
    block->frame = caller;
}

static void refuse_call(struct block *block, const struct op *op, uint64_t address) {
    unsigned lane = block->active.first;
    bool is_foreign = address >> 56 == FUNCTION_WINDOW >> 56 &&
                      address >> 32 != block->run->launch->module->function_base >> 32;
    if (is_foreign)
        fault_stop(block, FAULT_UNSUPPORTED, op, lane, "a call to a function of another module");
    else
        fault_raise(block, &(struct fault_event){
                               .kind = FAULT_BAD_CALL, .op = op, .lane = lane, .address = address});
}

bool call_run(struct block *block, const struct op *op) {
    struct value *callee = block_source(block, op, 0);
    if (callee->tainted)
        taint_report_use(block, op, callee, FAULT_USE_ADDRESS);
    for (struct mask rest = block->active.mask;
         !mask_is_empty(&rest) && !block_has_failed(block);) {
        struct mask same;
        uint64_t address = value_take_equal_lanes(block, callee, &rest, &same);
        const struct ptx_function *function = exec_function_at(block->run->launch->module, address);
        if (callee->form != UNIFORM)
            active_set(&block->active, block->shape, &same);
        if (!function || function->is_kernel) {
            refuse_call(block, op, address);
        } else if (function->is_defined) {
            enter(block, op, function);
        } else {
            builtin_run(block, op, function, &same);
            path_park(block, &same, block->frame, op + 1, PATH_READY);
        }
    }
    return false;
}

void call_return(struct block *block, const struct op *op) {
    struct exec_frame *frame = block->frame;
    const struct op *call = frame->call;
    path_enter_frame(block, frame->caller);
    copy_words(block, op_results(call), call->result_count, frame, op_sources(op),
               op->source_count);
    path_park(block, &block->active.mask, frame->caller, call + 1, PATH_READY);
    leave_frame(frame, block->active.count);
}

void call_exit(struct block *block, const struct op *op) {
    NOTIFY(threads_exit, block, op);
    for (struct exec_frame *frame = block->frame; frame; frame = frame->caller)
        leave_frame(frame, block->active.count);
    block->alive_count -= block->active.count;
    if (!block->alive_count && !block->cluster)
        return;
    mask_exclude(&block->alive, &block->active.mask);
    if (block->cluster || block->run->kernel->waits_in_cluster)
        cluster_barrier_update(block);
    if (!block->alive_count)
        return;
    barriers_update(block);
    paths_wake(block, PATH_AT_WARP);
}
