/* The loop over ops. */
#include "exec/loops/hot_loop.h"
#include "exec/run/access.h"
#include "exec/run/branch.h"
#include "exec/run/compute.h"

static inline void set_uniform(struct value *value, uint64_t bits, uint64_t state) {
    value->base = bits;
    value->state = state;
}

static inline bool comparison_holds(const struct op *op, uint64_t a, uint64_t b) {
    a ^= op->sign_bit;
    b ^= op->sign_bit;
    return op->true_outcomes >> ((a > b) + (a >= b)) & 1;
}

/* clang-format off */
#define SOURCE(index) value_at(values, op->source_at[index])
#define RESULT value_at(values, op->result_at)
#define A (SOURCE(0)->base)
#define B (SOURCE(1)->base)
#define C (SOURCE(2)->base)
#define SIGNED(bits) (((bits) ^ op->sign_bit) - op->sign_bit)
#define TWO_STATES (SOURCE(0)->state | SOURCE(1)->state)
#define THREE_STATES (TWO_STATES | SOURCE(2)->state)
#define HAS_ORIGIN(states) ((states) >> STATE_ORIGIN_SHIFT)
#define GO_TO(next) goto *labels[(op = (next))->dispatch]

/* The two ways into an op's code. */
#define ENTER(name)                                                              \
    name##_IN_COMPANY:                                                           \
        if (op >= block->meeting)                                                \
            goto meet;                                                           \
        if (DISPATCH_##name < DISPATCH_LOAD && slot_is_kept(frame, op->result))  \
            goto generally;                                                      \
    name

/* Finishes a computation unless its sources, whose states these are, are all uniform. */
#define UNLESS_UNIFORM(sources, rule, by_vectors)                                              \
    if (__builtin_expect((states = (sources)) & STATE_IRREGULAR, false)) {                     \
        (states_are_affine(states) ? compute_affine_ways[rule] : (by_vectors))(block, op, states); \
        GO_TO(op + 1);                                                                         \
    }

/* Finishes it in line, with the origin of the state `carried`, unless the case is odd. */
#define FINISH(is_odd, carried, expression)                                           \
    if (__builtin_expect((is_odd) != 0, false))                                       \
        goto uniformly;                                                               \
    set_uniform(RESULT, (expression) & op->result_mask, (carried) & STATE_MEANING);   \
    GO_TO(op + 1)

#define LOAD_DIRECTLY(type)                                            \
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

meet:
    if (!path_meet(block, op))
        return;
    labels = LABELS;
    GO_TO(op);
slowly:
    if (block->paths.count && op >= block->meeting)
        goto meet;
    NOTIFY(op_begins, block, op);
    if (op->dispatch >= DISPATCH_LOAD && op->code != OP_BARRIER)
        goto *alone[op->dispatch];
generally:
    if (op->code == OP_LOAD)
        goto LOAD;
    goto OTHER;
uniformly:
    compute_uniform(values, op, states);
    GO_TO(op + 1);

ENTER(ADD):
    UNLESS_UNIFORM(TWO_STATES, RULE_ADD, compute_sum);
    FINISH(SOURCE(0)->origin && SOURCE(1)->origin, states, A + B);
ENTER(SUBTRACT):
    UNLESS_UNIFORM(TWO_STATES, RULE_SUBTRACT, compute_with_two);
    FINISH(SOURCE(1)->origin, states, A - B);
ENTER(AND):
    UNLESS_UNIFORM(TWO_STATES, RULE_AND, compute_with_two);
    FINISH(HAS_ORIGIN(states), 0, A & B);
ENTER(OR):
    UNLESS_UNIFORM(TWO_STATES, RULE_OR, compute_with_two);
    FINISH(HAS_ORIGIN(states), 0, A | B);
ENTER(XOR):
    UNLESS_UNIFORM(TWO_STATES, RULE_XOR, compute_with_two);
    FINISH(HAS_ORIGIN(states), 0, A ^ B);
ENTER(SHIFT_LEFT):
    UNLESS_UNIFORM(TWO_STATES, RULE_SHIFT_LEFT, compute_with_two);
    FINISH(HAS_ORIGIN(states) || B > 63, 0, A << B);
ENTER(SHIFT_RIGHT):
    UNLESS_UNIFORM(TWO_STATES, RULE_SHIFT_RIGHT, compute_with_two);
    FINISH(HAS_ORIGIN(states) || B > 63, 0, A >> B);
ENTER(MULTIPLY):
    UNLESS_UNIFORM(THREE_STATES, RULE_MULTIPLY, compute_product);
    FINISH(HAS_ORIGIN(TWO_STATES), states, A * B + C);
ENTER(MULTIPLY_WIDE):
    UNLESS_UNIFORM(THREE_STATES, RULE_MULTIPLY_WIDE, compute_product);
    FINISH(HAS_ORIGIN(TWO_STATES), states, SIGNED(A) * SIGNED(B) + C);
ENTER(RESIZE):
    UNLESS_UNIFORM(SOURCE(0)->state, RULE_RESIZE, compute_with_two);
    FINISH(false, states, SIGNED(A));
ENTER(WRAP):
    UNLESS_UNIFORM(TWO_STATES, RULE_WRAP, compute_with_two);
    FINISH(HAS_ORIGIN(states), 0, simd_wrap_one(A, B, 0, 0, 0));
ENTER(COMPARE):
    UNLESS_UNIFORM(TWO_STATES, RULE_COMPARE, compute_with_two);
    FINISH(false, 0, comparison_holds(op, A, B));
ENTER(SELECT):
    UNLESS_UNIFORM(THREE_STATES, RULE_SELECT, compute_selection);
    FINISH(HAS_ORIGIN(states), 0, C ? A : B);
ENTER(COMPUTE_2):
    UNLESS_UNIFORM(TWO_STATES, op->rule, compute_with_two);
    goto uniformly;
ENTER(COMPUTE_3):
    UNLESS_UNIFORM(THREE_STATES, RULE_NONE, compute_with_three);
    goto uniformly;
ENTER(MOVE):
    if (SOURCE(0)->state & STATE_IRREGULAR)
        goto OTHER;
    set_uniform(RESULT, A & op->result_mask, value_meaning(SOURCE(0)));
    GO_TO(op + 1);
ENTER(BLOCK_INDEX):
    set_uniform(RESULT, block->index[op->special.part], 0);
    GO_TO(op + 1);
ENTER(LOAD_4):
    LOAD_DIRECTLY(uint32_t);
ENTER(LOAD_8):
    LOAD_DIRECTLY(uint64_t);
ENTER(LOAD):
    if (!access_load(block, op))
        return;
    GO_TO(op + 1);
ENTER(STORE):
    if (!access_store(block, op))
        return;
    GO_TO(op + 1);
ENTER(BRANCH):
    if (SOURCE(0)->state & STATE_IRREGULAR) {
        if (!(next = branch_by_lanes(block, op)))
            return;
        labels = LABELS;
        GO_TO(next);
    }
    if ((A != 0) == op->negated)
        GO_TO(op + 1);
    goto JUMP;
ENTER(JUMP):
    if (!(next = branch_jump(block, op)) ||
        (op->jump.loop && op->jump.loop->function && !(next = hot_loop_run(block, op))))
        return;
    GO_TO(next);
ENTER(BARRIER):
    if (block->active.count != block->alive_count || block->barriers_in_use)
        goto OTHER;
    NOTIFY(block_synchronizes, block);
    GO_TO(op + 1);
ENTER(OTHER):
    if (!op_run(block, op))
        return;
    GO_TO(op + 1);
}
/* clang-format on */

void interpret_prologue(struct block *block) {
    const struct exec_program *program = block->frame->program;
    for (uint32_t i = 0; i < program->prologue_count; i++)
        op_run(block, &program->prologue[i]);
}
