/* Turns a loop's ops into a function of the block and its frame's values. Every result is stored in
 * its slot at once, so the interpreter can take over before any op. */
#include "base/heap.h"
#include "exec/run/access.h"
#include "exec/run/compute.h"
#include "exec/run/hot_loop.h"

#include <stdlib.h>
#include <string.h>

_Static_assert((int)OUTCOME_LESS == ASM_LESS && (int)OUTCOME_EQUAL == ASM_EQUAL &&
                   (int)OUTCOME_GREATER == ASM_GREATER,
               "a comparison's outcomes are passed on as they are");

#define BLOCK ASM_FIRST_ARGUMENT
#define VALUES ASM_SECOND_ARGUMENT
#define FIELD(slot, name) VALUES, (int32_t)((slot)*SLOT_SIZE + offsetof(struct value, name))

/* What the code before has shown of a slot. A plain number is uniform and has no origin. */
enum slot_knowledge { SLOT_UNKNOWN, SLOT_UNIFORM, SLOT_PLAIN };

struct loop_writer {
    struct assembler code;
    const struct exec_program *program;
    const struct op *op;
    const struct op **literals;    /* By slot: the prologue's op, or null. */
    uint8_t *knowledge;            /* By slot. */
    bool *is_left;                 /* By op: whether the code may hand back there. */
    uint32_t held[ASM_KEPT_COUNT]; /* The slot whose bits each register has, or 0. */
    unsigned next_held;
};

/* Each op has two labels: its own code, and the way back to the interpreter. The last is for
 * threads that are parked. */
static uint32_t label_of(const struct loop_writer *writer, const struct op *op) {
    return 2 * (op - writer->program->ops);
}

static uint32_t exit_to(struct loop_writer *writer, const struct op *op) {
    writer->is_left[op - writer->program->ops] = true;
    return label_of(writer, op) + 1;
}

static uint32_t parked_label(const struct loop_writer *writer) {
    return 2 * writer->program->op_count;
}

static void forget(struct loop_writer *writer, uint32_t slot) {
    writer->knowledge[slot] = SLOT_UNKNOWN;
    for (unsigned i = 0; i < ASM_KEPT_COUNT; i++)
        if (writer->held[i] == slot)
            writer->held[i] = 0;
}

static bool is_plain(const struct loop_writer *writer, uint32_t slot) {
    return !slot || writer->literals[slot] || writer->knowledge[slot] == SLOT_PLAIN;
}

static void leave_unless_zero(struct loop_writer *writer, enum asm_register test) {
    asm_jump_if(&writer->code, test, false, exit_to(writer, writer->op));
}

static void require(struct loop_writer *writer, unsigned source, enum slot_knowledge needed) {
    uint32_t slot = writer->op->source[source];
    if (is_plain(writer, slot) || writer->knowledge[slot] >= needed)
        return;
    if (writer->knowledge[slot] == SLOT_UNKNOWN) {
        asm_load(&writer->code, ASM_X, FIELD(slot, state), 2);
        leave_unless_zero(writer, ASM_X);
    }
    if (needed == SLOT_PLAIN) {
        asm_load(&writer->code, ASM_X, FIELD(slot, origin), 4);
        leave_unless_zero(writer, ASM_X);
    }
    writer->knowledge[slot] = needed;
}

/* Puts a source's bits in the register. A signed op's narrow source is extended. */
static void fetch(struct loop_writer *writer, enum asm_register to, unsigned source,
                  bool is_signed) {
    uint32_t slot = writer->op->source[source];
    unsigned held = 0;
    while (held < ASM_KEPT_COUNT && writer->held[held] != slot)
        held++;
    if (!slot || writer->literals[slot])
        asm_set(&writer->code, to, slot ? writer->literals[slot]->literal : 0);
    else if (held < ASM_KEPT_COUNT)
        asm_compute(&writer->code, ASM_MOVE, to, ASM_KEPT + held);
    else
        asm_load(&writer->code, to, FIELD(slot, base), 8);
    if (is_signed && !writer->program->slot_is_wide[slot])
        asm_compute(&writer->code, ASM_SIGN_EXTEND, to, to);
}

/* Leaves the result's origin in ASM_Z: that of whichever of these sources has one. Returns false,
 * with no code, if neither can. */
static bool carry_origin(struct loop_writer *writer, uint32_t slot, uint32_t other_slot) {
    bool first = !is_plain(writer, slot), second = !is_plain(writer, other_slot);
    if (first || second)
        asm_load(&writer->code, ASM_Z, FIELD(first ? slot : other_slot, origin), 4);
    if (first && second) {
        asm_load(&writer->code, ASM_Y, FIELD(other_slot, origin), 4);
        asm_compute(&writer->code, ASM_MOVE, ASM_X, ASM_Y);
        asm_compute(&writer->code, ASM_MULTIPLY, ASM_X, ASM_Z);
        leave_unless_zero(writer, ASM_X);
        asm_compute(&writer->code, ASM_OR, ASM_Z, ASM_Y);
    }
    return first || second;
}

/* The result's bits are in ASM_X. */
static void deliver(struct loop_writer *writer, bool has_origin) {
    uint32_t slot = writer->op->result;
    unsigned held = 0;
    while (held < ASM_KEPT_COUNT && writer->held[held] != slot)
        held++;
    held = held < ASM_KEPT_COUNT ? held : writer->next_held++ % ASM_KEPT_COUNT;
    writer->held[held] = slot;
    writer->knowledge[slot] = has_origin ? SLOT_UNIFORM : SLOT_PLAIN;
    asm_compute(&writer->code, writer->program->slot_is_wide[slot] ? ASM_MOVE : ASM_ZERO_EXTEND,
                ASM_KEPT + held, ASM_X);
    asm_store(&writer->code, ASM_KEPT + held, FIELD(slot, base), 8);
    if (has_origin)
        asm_shift(&writer->code, ASM_SHIFT_LEFT, ASM_Z, STATE_ORIGIN_SHIFT);
    else
        asm_set(&writer->code, ASM_Z, 0);
    asm_store(&writer->code, ASM_Z, FIELD(slot, state), 8);
}

/* `carriers` has a bit for each source that may be a pointer, which the result then is too. */
static bool check_sources(struct loop_writer *writer, unsigned carriers) {
    uint32_t slots[2] = {0};
    for (unsigned i = 0, count = 0; i < writer->op->source_count; i++) {
        require(writer, i, carriers >> i & 1 ? SLOT_UNIFORM : SLOT_PLAIN);
        if (carriers >> i & 1)
            slots[count++] = writer->op->source[i];
    }
    return carry_origin(writer, slots[0], slots[1]);
}

static void combine(struct loop_writer *writer, enum asm_operation operation, unsigned source,
                    bool is_signed) {
    fetch(writer, ASM_Y, source, is_signed);
    asm_compute(&writer->code, operation, ASM_X, ASM_Y);
}

static void write_arithmetic(struct loop_writer *writer, enum asm_operation operation,
                             unsigned carriers) {
    const struct op *op = writer->op;
    bool has_origin = check_sources(writer, carriers),
         extends = op->is_signed && (op->rule == RULE_MULTIPLY_WIDE || op->rule == RULE_RESIZE);
    fetch(writer, ASM_X, 0, extends);
    if (op->source_count > 1)
        combine(writer, operation, 1, extends);
    if (op->source_count > 2)
        combine(writer, ASM_ADD, 2, false);
    deliver(writer, has_origin);
}

static bool write_shift(struct loop_writer *writer, enum asm_shift shift) {
    const struct op *amount = writer->literals[writer->op->source[1]];
    if (!amount || amount->literal > 63)
        return false;
    check_sources(writer, 0);
    fetch(writer, ASM_X, 0, shift == ASM_SHIFT_RIGHT_SIGNED);
    asm_shift(&writer->code, shift, ASM_X, amount->literal);
    deliver(writer, false);
    return true;
}

static void write_comparison(struct loop_writer *writer) {
    const struct op *op = writer->op;
    for (unsigned i = 0; i < 2; i++)
        require(writer, i, SLOT_UNIFORM);
    fetch(writer, ASM_X, 0, op->is_signed);
    fetch(writer, ASM_Y, 1, op->is_signed);
    asm_compare(&writer->code, op->true_outcomes, op->is_signed, ASM_X, ASM_Y);
    deliver(writer, false);
}

static void write_selection(struct loop_writer *writer) {
    check_sources(writer, 0);
    for (unsigned i = 0; i < 3; i++)
        fetch(writer, ASM_X + i, i, false);
    asm_move_if_zero(&writer->code, ASM_Z, ASM_X, ASM_Y);
    deliver(writer, false);
}

static bool compute(struct block *block, const struct op *op) {
    struct value *values = block->frame->values;
    uint64_t states = compute_states(values, op);
    if (!(states & STATE_IRREGULAR))
        compute_uniform(values, op, states);
    else if (states_are_affine(states))
        compute_affine_ways[op->rule](block, op, states);
    else if (op->rule == RULE_ADD)
        compute_sum(block, op, states);
    else if (op->rule == RULE_MULTIPLY || op->rule == RULE_MULTIPLY_WIDE)
        compute_product(block, op, states);
    else if (op->rule == RULE_SELECT)
        compute_selection(block, op, states);
    else
        compute_with_three(block, op, states);
    return true;
}

static void write_call(struct loop_writer *writer) {
    const struct op *op = writer->op;
    bool (*function)(struct block *, const struct op *) =
        op->code == OP_LOAD                                        ? access_load
        : op->code == OP_STORE                                     ? access_store
        : op->code == OP_COMPUTE && op->dispatch != DISPATCH_OTHER ? compute
                                                                   : op_run;
    /* An op that synchronises may wake threads which the rest of the loop would have to meet. */
    if (op->code > OP_ATOMIC) {
        asm_load(&writer->code, ASM_X, BLOCK, offsetof(struct block, paths.count), 8);
        leave_unless_zero(writer, ASM_X);
    }
    asm_call(&writer->code, (void (*)(void))function, op);
    asm_jump_if(&writer->code, ASM_X, true, parked_label(writer));
    for (unsigned i = 0; i < op->result_count; i++)
        forget(writer, op_results(op)[i]);
    /* It may take its source's place. */
    if (op->code == OP_MOVE)
        forget(writer, op->source[0]);
}

static void combine_with(struct loop_writer *writer, enum asm_operation operation, uint64_t bits) {
    asm_set(&writer->code, ASM_Y, bits);
    asm_compute(&writer->code, operation, ASM_X, ASM_Y);
}

/* As access_direct(), with a call where that finds nothing. */
static void write_load(struct loop_writer *writer) {
    const struct op *op = writer->op;
    struct assembler *code = &writer->code;
    uint32_t direct = asm_new_label(code), slow = asm_new_label(code), loaded = asm_new_label(code);
    unsigned size = op->memory.size;
    require(writer, 0, SLOT_UNIFORM);
    asm_load(code, ASM_X, FIELD(op->source[0], origin), 4);
    asm_shift(code, ASM_SHIFT_LEFT, ASM_X, __builtin_ctz(sizeof(void *)));
    asm_load(code, ASM_Z, BLOCK, offsetof(struct block, objects.items), 8);
    asm_compute(code, ASM_ADD, ASM_Z, ASM_X);
    asm_load(code, ASM_Z, ASM_Z, 0, 8);
    asm_jump_if(code, ASM_Z, true, slow);
    fetch(writer, ASM_X, 0, false);
    combine_with(writer, ASM_ADD, op->memory.offset);
    if (op->memory.window) {
        asm_compute(code, ASM_ZERO_EXTEND, ASM_X, ASM_X);
        combine_with(writer, ASM_ADD, op->memory.window);
    }
    asm_set(code, ASM_Y, size - 1);
    asm_compute(code, ASM_AND, ASM_Y, ASM_X);
    asm_jump_if(code, ASM_Y, false, slow);
    asm_load(code, ASM_Y, ASM_Z, offsetof(struct exec_object, description.base), 8);
    asm_compute(code, ASM_SUBTRACT, ASM_X, ASM_Y);
    asm_load(code, ASM_Y, ASM_Z, offsetof(struct exec_object, direct_ends) + size / 8 * 8, 8);
    asm_jump_if_below(code, ASM_X, ASM_Y, direct);

    asm_place(code, slow);
    write_call(writer);
    asm_load(code, ASM_X, FIELD(op->result, state), 8);
    asm_jump_if(code, ASM_X, false, exit_to(writer, op + 1));
    asm_load(code, ASM_X, FIELD(op->result, base), 8);
    asm_jump(code, loaded);

    asm_place(code, direct);
    asm_load(code, ASM_Y, ASM_Z, offsetof(struct exec_object, direct), 8);
    asm_compute(code, ASM_ADD, ASM_X, ASM_Y);
    asm_load(code, ASM_X, ASM_X, 0, size);
    asm_place(code, loaded);
    deliver(writer, false);
}

/* False if it takes a call. */
static bool write_in_line(struct loop_writer *writer) {
    const struct op *op = writer->op;
    if (op->code == OP_LOAD && op->memory.is_word) {
        write_load(writer);
        return true;
    }
    if (op->code == OP_MOVE) {
        write_arithmetic(writer, ASM_MOVE, 1);
        return true;
    }
    switch (op->code == OP_COMPUTE ? op->rule : RULE_NONE) {
    case RULE_RESIZE:
        write_arithmetic(writer, ASM_MOVE, 1);
        return true;
    case RULE_ADD:
        write_arithmetic(writer, ASM_ADD, 1 | 2);
        return true;
    case RULE_SUBTRACT:
        write_arithmetic(writer, ASM_SUBTRACT, 1);
        return true;
    case RULE_MULTIPLY:
    case RULE_MULTIPLY_WIDE:
        write_arithmetic(writer, ASM_MULTIPLY, 4);
        return true;
    case RULE_AND:
    case RULE_OR:
    case RULE_XOR:
        write_arithmetic(writer,
                         op->rule == RULE_AND  ? ASM_AND
                         : op->rule == RULE_OR ? ASM_OR
                                               : ASM_XOR,
                         0);
        return true;
    case RULE_SHIFT_LEFT:
        return write_shift(writer, ASM_SHIFT_LEFT);
    case RULE_SHIFT_RIGHT:
        return write_shift(writer, op->is_signed ? ASM_SHIFT_RIGHT_SIGNED : ASM_SHIFT_RIGHT);
    case RULE_COMPARE:
        write_comparison(writer);
        return true;
    case RULE_SELECT:
        write_selection(writer);
        return true;
    default:
        return false;
    }
}

static void write_test(struct loop_writer *writer, uint32_t label_if_not_taken) {
    require(writer, 0, SLOT_UNIFORM);
    fetch(writer, ASM_X, 0, false);
    asm_jump_if(&writer->code, ASM_X, !writer->op->negated, label_if_not_taken);
}

/* A back edge that has to poll or to yield is left to the interpreter. */
static void write_jump(struct loop_writer *writer, const struct op *first, const struct op *last) {
    const struct op *op = writer->op, *target = writer->program->ops + op->jump.target;
    struct assembler *code = &writer->code;
    if (op->code == OP_BRANCH)
        write_test(writer, label_of(writer, op + 1));
    if (target <= op) {
        asm_load(code, ASM_X, BLOCK, offsetof(struct block, polled), 1);
        leave_unless_zero(writer, ASM_X);
        asm_load(code, ASM_X, BLOCK, offsetof(struct block, ticks), 4);
        asm_set(code, ASM_Y, 1);
        asm_compute(code, ASM_SUBTRACT, ASM_X, ASM_Y);
        asm_jump_if(code, ASM_X, true, exit_to(writer, op));
        asm_store(code, ASM_X, BLOCK, offsetof(struct block, ticks), 4);
    }
    asm_jump(code, first <= target && target <= last ? label_of(writer, target)
                                                     : exit_to(writer, target));
}

static bool is_jump(const struct op *op) {
    return op->code == OP_JUMP || op->code == OP_BRANCH;
}

/* Whether a branch only goes around a call or an exit, as that of a check which seldom fails.
 * What is known before it then still holds at its target. */
static bool skips_exit(const struct loop_writer *writer, const uint32_t *joins,
                       const struct op *last) {
    const struct op *op = writer->op, *ops = writer->program->ops;
    if (op->code != OP_BRANCH)
        return false;
    const struct op *target = ops + op->jump.target;
    if (target <= op + 1 || target > last || joins[op->jump.target] > 1)
        return false;
    while (++op < target)
        if (joins[op - ops])
            return false;
    return target[-1].code == OP_CALL || (op_ends_path(target - 1) && !is_jump(target - 1));
}

static void write_ops(struct loop_writer *writer, const struct op *first, const struct op *last,
                      const bool *is_uniform) {
    const struct exec_program *program = writer->program;
    uint32_t *joins = HEAP_ARRAY(uint32_t, program->op_count);
    for (const struct op *op = first; op <= last; op++)
        if (is_jump(op))
            joins[op->jump.target]++;
    for (const struct op *op = first; op <= last; op++) {
        writer->op = op;
        asm_place(&writer->code, label_of(writer, op));
        if (joins[op - program->ops]) {
            memset(writer->knowledge, SLOT_UNKNOWN, program->slot_count);
            memset(writer->held, 0, sizeof writer->held);
        }
        if (skips_exit(writer, joins, last)) {
            write_test(writer, exit_to(writer, op + 1));
            joins[op->jump.target] = 0;
            op = program->ops + op->jump.target - 1;
        } else if (is_jump(op)) {
            write_jump(writer, first, last);
        } else if (!is_uniform[op - first] || !write_in_line(writer)) {
            write_call(writer);
        }
    }
    asm_place(&writer->code, label_of(writer, last + 1));
    asm_return(&writer->code, last + 1);
    free(joins);
}

struct machine_code loop_code_compile(const struct exec_program *program,
                                      const struct op *back_edge, const bool *is_uniform) {
    struct loop_writer writer = {.program = program,
                                 .literals = HEAP_ARRAY(const struct op *, program->slot_count),
                                 .knowledge = HEAP_ARRAY(uint8_t, program->slot_count),
                                 .is_left = HEAP_ARRAY(bool, program->op_count)};
    for (const struct op *op = program->prologue; op < program->prologue + program->prologue_count;
         op++)
        if (op->code == OP_LITERAL)
            writer.literals[op->result] = op;
    asm_begin(&writer.code, parked_label(&writer) + 1);
    write_ops(&writer, program->ops + back_edge->jump.target, back_edge, is_uniform);
    for (uint32_t at = 0; at < program->op_count; at++)
        if (writer.is_left[at]) {
            asm_place(&writer.code, exit_to(&writer, program->ops + at));
            asm_return(&writer.code, program->ops + at);
        }
    asm_place(&writer.code, parked_label(&writer));
    asm_return(&writer.code, NULL);
    free(writer.literals);
    free(writer.knowledge);
    free(writer.is_left);
    return asm_finish(&writer.code);
}
