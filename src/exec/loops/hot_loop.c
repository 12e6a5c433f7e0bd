#include "exec/loops/hot_loop.h"

#include "base/heap.h"
#include "exec/loops/writer.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { LONGEST_LOOP = 2048 };

/* Guesses from the slots, as they are at the loop's end, which of its ops will have uniform
 * sources. Returns how many those are. */
static size_t foresee_uniform(const struct exec_frame *frame, const struct op *first,
                              const struct op *last, bool *is_uniform) {
    const struct exec_program *program = frame->program;
    bool *slots = HEAP_ARRAY(bool, program->slot_count);
    size_t count = 0;
    for (uint32_t slot = 0; slot < program->slot_count; slot++)
        slots[slot] = frame->values[slot].form == UNIFORM;
    for (const struct op *op = first; op <= last; op++, is_uniform++) {
        *is_uniform = true;
        for (unsigned i = 0; i < op->source_count; i++)
            *is_uniform &= slots[op_sources(op)[i]];
        for (unsigned i = 0; i < op->result_count; i++)
            slots[op_results(op)[i]] = *is_uniform && op->code <= OP_LOAD;
        count += *is_uniform;
    }
    free(slots);
    return count;
}

static void compile(struct exec_module *module, const struct exec_program *program,
                    const struct op *back_edge, const bool *is_uniform) {
    struct op_loop *loop = back_edge->jump.loop;
    struct machine_code code = loop_compile(program, back_edge, is_uniform);
    pthread_mutex_lock(&module->lock);
    loop->written = ARENA_ARRAY(&module->arena, uint64_t, program->live_words);
    VECTOR_PUSH(&module->compiled_loops, code);
    pthread_mutex_unlock(&module->lock);
    for (const struct op *op = program->ops + back_edge->jump.target; op < back_edge; op++)
        for (unsigned i = 0; i < op->result_count; i++)
            bitset_add(loop->written, op_results(op)[i]);
    loop->function = code.function;
}

void hot_loop_consider(struct block *block, const struct op *back_edge) {
    const struct exec_frame *frame = block->frame;
    struct op_loop *loop = back_edge->jump.loop;
    if (!loop || block->goes_slowly || loop->is_claimed || atomic_exchange(&loop->is_claimed, true))
        return;
    const struct op *first = frame->program->ops + back_edge->jump.target;
    size_t length = back_edge - first + 1;
    bool *is_uniform = HEAP_ARRAY(bool, length);
    if (length <= LONGEST_LOOP &&
        2 * foresee_uniform(frame, first, back_edge, is_uniform) >= length)
        compile(block->run->launch->module, frame->program, back_edge, is_uniform);
    free(is_uniform);
}

const struct op *hot_loop_run(struct block *block, const struct op *back_edge) {
    const struct exec_frame *frame = block->frame;
    const struct op_loop *loop = back_edge->jump.loop;
    bool disturbs_others = block->paths.count && block->meeting <= back_edge;
    for (size_t i = 0; block->paths.count && i < frame->program->live_words; i++)
        disturbs_others |= (frame->kept[i] & loop->written[i]) != 0;
    return disturbs_others || block->goes_slowly ? frame->program->ops + back_edge->jump.target
                                                 : loop->function(block, frame->values);
}
