#include "exec/run/hot_loop.h"

#include "exec/run/value.h"

#include <stdatomic.h>

enum { LONGEST_LOOP = 2048 };

/* The slots still show what the latest pass made. A few may be stale, from a branch not taken. */
static bool is_mostly_uniform(const struct value *values, const struct op *first,
                              const struct op *last) {
    ptrdiff_t allowed = (last - first) / 8;
    for (const struct op *op = first; op < last && allowed >= 0; op++)
        allowed -= op->result_count && values[op_results(op)[0]].state & STATE_IRREGULAR;
    return allowed >= 0;
}

static void compile(struct exec_module *module, const struct exec_program *program,
                    const struct op *back_edge) {
    struct op_loop *loop = back_edge->jump.loop;
    struct machine_code code = loop_code_compile(program, back_edge);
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
    if (!loop || loop->is_claimed || block->goes_slowly)
        return;
    const struct op *first = frame->program->ops + back_edge->jump.target;
    if (back_edge - first < LONGEST_LOOP && is_mostly_uniform(frame->values, first, back_edge) &&
        !atomic_exchange(&loop->is_claimed, true))
        compile(block->run->launch->module, frame->program, back_edge);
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
