/* The loop over ops. */
#include "exec/run/access.h"
#include "exec/run/branch.h"
#include "exec/run/compute.h"
#include "exec/run/hot_loop.h"

static inline void set_uniform(struct value *value, uint64_t bits, uint64_t state) {
    value->base = bits;
    value->state = state;
}

static inline bool comparison_holds(const struct op *op, uint64_t a, uint64_t b) {
    a ^= op->sign_bit;
    b ^= op->sign_bit;
    return op->true_outcomes >> ((a > b) + (a >= b)) & 1;
}

#define SOURCE(index) ((struct value *)((char *)values + op->source_at[index]))
#define RESULT ((struct value *)((char *)values + op->result_at))
#define A (SOURCE(0)->base)
#define B (SOURCE(1)->base)
#define C (SOURCE(2)->base)
#define STATES(first, second) (SOURCE(first)->state | SOURCE(second)->state)
#define GO_TO(next) goto *labels[(op = (next))->dispatch]

/* The two ways into an op's code. */
#define ENTER(name)                                                         \
    name##_IN_COMPANY : if (op >= block->meeting) goto meet;                \
    if (DISPATCH_##name < DISPATCH_LOAD && slot_is_kept(frame, op->result)) \
        goto *(op->code == OP_LOAD ? &&LOAD : &&OTHER);                     \
    name

/* Leaves a computation whose sources, with these states, are not all uniform to others. */
#define IF_UNIFORM(any, rule)                                                                    \
    if (__builtin_expect((states = (any)) & STATE_IRREGULAR, false)) {                           \
        (states_are_affine(states) ? compute_affine_ways : compute_vector_ways)[rule](block, op, \
                                                                                      states);   \
        GO_TO(op + 1);                                                                           \
    }

/* Finishes it in line, unless its origin needs thought. The result has the state `carried`. */
#define UNLESS(is_odd, carried, expression)                                     \
    if (__builtin_expect((is_odd) != 0, false))                                 \
        goto uniform;                                                           \
    set_uniform(RESULT, (expression)&op->result_mask, (carried)&STATE_MEANING); \
    GO_TO(op + 1)

#define ORIGINS (states >> STATE_ORIGIN_SHIFT)

#define QUICKLY_LOAD(type)                                             \
    if (!(memory = access_direct(block, op, SOURCE(0), sizeof(type)))) \
        goto LOAD;                                                     \
    set_uniform(RESULT, *(const type *)memory, 0);                     \
    GO_TO(op + 1)

#define LABELS (block->goes_slowly ? slow : block->paths.count ? accompanied : alone)
#define OWN_LABEL(name) &&name,
#define COMPANY_LABEL(name) &&name##_IN_COMPANY,
#define SLOW_LABEL(name) &&slowly,

/* Each op jumps straight to the next one's code. Where other threads wait, it first looks whether
 * they are met, or need its result's old value. */
void interpret(struct block *block) {
    static const void *const alone[] = {OP_DISPATCHES(OWN_LABEL)};
    static const void *const accompanied[] = {OP_DISPATCHES(COMPANY_LABEL)};
    static const void *const slow[] = {OP_DISPATCHES(SLOW_LABEL)};
    const void *const *labels = LABELS;
    const struct exec_frame *frame = block->frame;
    struct value *values = frame->values;
    const struct op *op, *next;
    const void *memory;
    uint64_t states;
    GO_TO(block->op);

slowly:
    if (block->paths.count && op >= block->meeting)
        goto meet;
    NOTIFY(op_begins, block, op);
    goto *(op->code == OP_LOAD            ? &&LOAD
           : op->dispatch < DISPATCH_LOAD ? &&OTHER
                                          : alone[op->dispatch]);
meet:
    if (!path_meet(block, op))
        return;
    labels = LABELS;
    GO_TO(op);
uniform:
    compute_uniform(values, op, states);
    GO_TO(op + 1);

    ENTER(ADD) : IF_UNIFORM(STATES(0, 1), RULE_ADD);
    UNLESS(SOURCE(0)->origin && SOURCE(1)->origin, states, A + B);
    ENTER(SUBTRACT) : IF_UNIFORM(STATES(0, 1), RULE_SUBTRACT);
    UNLESS(SOURCE(1)->origin, states, A - B);
    ENTER(AND) : IF_UNIFORM(STATES(0, 1), RULE_AND);
    UNLESS(ORIGINS, 0, A & B);
    ENTER(OR) : IF_UNIFORM(STATES(0, 1), RULE_OR);
    UNLESS(ORIGINS, 0, A | B);
    ENTER(XOR) : IF_UNIFORM(STATES(0, 1), RULE_XOR);
    UNLESS(ORIGINS, 0, A ^ B);
    ENTER(SHIFT_LEFT) : IF_UNIFORM(STATES(0, 1), RULE_SHIFT_LEFT);
    UNLESS(ORIGINS | B >> 6, 0, A << B);
    ENTER(SHIFT_RIGHT) : IF_UNIFORM(STATES(0, 1), RULE_SHIFT_RIGHT);
    UNLESS(ORIGINS | B >> 6, 0, A >> B);
    ENTER(MULTIPLY) : IF_UNIFORM(STATES(0, 1) | SOURCE(2)->state, RULE_MULTIPLY);
    UNLESS(STATES(0, 1) >> STATE_ORIGIN_SHIFT, states, A * B + C);
    ENTER(MULTIPLY_WIDE) : IF_UNIFORM(STATES(0, 1) | SOURCE(2)->state, RULE_MULTIPLY_WIDE);
    UNLESS(STATES(0, 1) >> STATE_ORIGIN_SHIFT, states,
           ((A ^ op->sign_bit) - op->sign_bit) * ((B ^ op->sign_bit) - op->sign_bit) + C);
    ENTER(RESIZE) : IF_UNIFORM(SOURCE(0)->state, RULE_RESIZE);
    UNLESS(false, states, (A ^ op->sign_bit) - op->sign_bit);
    ENTER(WRAP) : IF_UNIFORM(STATES(0, 1), RULE_WRAP);
    UNLESS(ORIGINS, 0, simd_wrap_one(A, B, 0, 0, 0));
    ENTER(COMPARE) : IF_UNIFORM(STATES(0, 1), RULE_COMPARE);
    UNLESS(false, 0, comparison_holds(op, A, B));
    ENTER(SELECT) : IF_UNIFORM(STATES(0, 1) | SOURCE(2)->state, RULE_SELECT);
    UNLESS(ORIGINS, 0, C ? A : B);
    ENTER(COMPUTE) : IF_UNIFORM(compute_states(values, op), op->rule);
    goto uniform;
    ENTER(MOVE) : if (SOURCE(0)->state & STATE_IRREGULAR) goto OTHER;
    set_uniform(RESULT, A & op->result_mask, value_meaning(SOURCE(0)));
    GO_TO(op + 1);
    ENTER(BLOCK_INDEX) : set_uniform(RESULT, block->index[op->special.part], 0);
    GO_TO(op + 1);
    ENTER(LOAD_4) : QUICKLY_LOAD(uint32_t);
    ENTER(LOAD_8) : QUICKLY_LOAD(uint64_t);
    ENTER(LOAD) : if (!access_load(block, op)) return;
    GO_TO(op + 1);
    ENTER(STORE) : if (!access_store(block, op)) return;
    GO_TO(op + 1);
    ENTER(BRANCH) : if (SOURCE(0)->state & STATE_IRREGULAR) {
        if (!(next = branch_by_lanes(block, op)))
            return;
        labels = LABELS;
        GO_TO(next);
    }
    if ((A != 0) == op->negated)
        GO_TO(op + 1);
    goto JUMP;
    ENTER(JUMP)
        : if (!(next = branch_jump(block, op)) || (op->jump.loop && op->jump.loop->function &&
                                                   !(next = hot_loop_run(block, op)))) return;
    GO_TO(next);
    ENTER(BARRIER) : if (!barrier_run(block, op)) return;
    GO_TO(op + 1);
    ENTER(OTHER) : if (!op_run(block, op)) return;
    GO_TO(op + 1);
}

void interpret_prologue(struct block *block) {
    const struct exec_program *program = block->frame->program;
    for (uint32_t i = 0; i < program->prologue_count; i++)
        op_run(block, &program->prologue[i]);
}
