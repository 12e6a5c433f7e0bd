#include "exec/run/stack.h"

#include "base/numbers.h"
#include "exec/addresses.h"
#include "exec/events.h"
#include "exec/run/faults.h"
#include "exec/run/objects.h"
#include "exec/run/value.h"

#include <string.h>

enum { DEEPEST_CALL = 4096 };

static bool grow_stacks(struct block *block, uint32_t size) {
    struct backing old = block->local;
    uint64_t old_stride = block->local_stride;
    uint64_t stride = round_up(max_u64(size, 2 * old_stride), 32),
             total = stride * block->shape->width;
    void *host = sparse_allocate(total);
    if (!host)
        return false;
    backing_init(&block->local, PTX_LOCAL, host, total, block->run->launch->checks & CHECK_INIT);
    block->local_stride = stride;
    for (uint64_t lane = 0; lane < block->shape->width && old_stride; lane++) {
        uint64_t start = lane * old_stride, end = start + old_stride;
        memcpy(block->local.host + lane * stride, old.host + start, old_stride);
        for (uint64_t at = backing_find(&old, start, end, true); at < end;) {
            uint64_t gap = backing_find(&old, at, end, false);
            backing_mark_written(&block->local, lane * stride + at - start, gap - at);
            at = backing_find(&old, gap, end, true);
        }
    }
    backing_release(&old);
    sparse_free(old.host, old.size);
    return true;
}

bool stack_reserve(struct block *block, const struct op *op, uint64_t top, uint32_t depth) {
    if (depth <= DEEPEST_CALL && top <= LARGEST_STACK &&
        (top <= block->local_stride || grow_stacks(block, top)))
        return true;
    fault_stop(block, FAULT_STACK_OVERFLOW, op, block->active.first, NULL);
    return false;
}

bool stack_allows_call(struct block *block, const struct op *op,
                       const struct ptx_function *function) {
    enum { RETURN_ADDRESS = 8 };
    const struct exec_frame *frame = block->frame;
    uint64_t limit = block->run->launch->stack_size;
    uint64_t used = frame->stack_top + (uint64_t)frame->depth * RETURN_ADDRESS;
    if (!limit || used <= limit)
        return true;
    while (frame && frame->program->function != function)
        frame = frame->caller;
    if (!frame)
        return true;
    struct fault *fault = fault_raise(
        block,
        &(struct fault_event){.kind = FAULT_STACK_OVERFLOW, .op = op, .lane = block->active.first});
    if (fault) {
        fault->stack.depth = block->frame->depth;
        fault->stack.used = used;
        fault->stack.limit = limit;
    }
    return false;
}

static void claim(struct block *block, struct exec_frame *frame, uint32_t start, uint32_t top) {
    frame->stack_top = top;
    if (top == start)
        return;
    frame->locals =
        objects_on_stack(block, frame, frame->locals, frame->stack_base, top - frame->stack_base);
    NOTIFY(stack_grows, block, start, top);
}

void stack_begin_frame(struct block *block, struct exec_frame *frame) {
    if (!frame->program->local_size)
        frame->locals = NULL;
    claim(block, frame, frame->stack_base, frame->stack_base + frame->program->local_size);
}

static bool allocate(struct block *block, const struct op *op) {
    struct exec_frame *frame = block->frame;
    uint64_t start = round_up(frame->stack_top, op->literal), size = 0;
    FOR_ACTIVE (lane, block)
        size = max_u64(
            size, min_u64(value_get(block, block_source(block, op, 0), lane), LARGEST_STACK + 1));
    if (!stack_reserve(block, op, start + size, frame->depth))
        return false;
    claim(block, frame, start, start + size);
    const struct exec_object **object = &frame->last_objects[op->cache];
    *object = objects_on_stack(block, frame, *object, start, size);
    value_set_uniform(block, op->result, LOCAL_START + start, (*object)->origin);
    return true;
}

bool stack_run(struct block *block, const struct op *op) {
    struct exec_frame *frame = block->frame;
    if (op->result_count && op->source_count)
        return allocate(block, op);
    const struct value *saved = block_source(block, op, 0);
    if (op->result_count)
        value_set_uniform(block, op->result, frame->stack_top, ORIGIN_NONE);
    /* The threads share the top of the stack, so it only goes down when all of them agree. */
    else if (block->active.count == frame->thread_count && saved->form == UNIFORM &&
             saved->base <= frame->stack_top)
        frame->stack_top = max_u64(saved->base, frame->stack_base + frame->program->local_size);
    return true;
}
