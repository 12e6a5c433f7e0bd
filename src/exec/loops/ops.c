#include "exec/loops/writer.h"
#include "exec/run/access.h"
#include "exec/run/compute.h"

_Static_assert((int)OUTCOME_LESS == ASM_LESS && (int)OUTCOME_EQUAL == ASM_EQUAL &&
                   (int)OUTCOME_GREATER == ASM_GREATER,
               "a comparison's outcomes are passed on as they are");

static void forget(struct loop_writer *writer, uint32_t slot) {
    writer->known[slot] = SLOT_UNKNOWN;
    for (unsigned i = 0; i < ASM_KEPT_COUNT; i++)
        if (writer->held[i] == slot)
            writer->held[i] = 0;
}

static bool is_plain(const struct loop_writer *writer, uint32_t slot) {
    return !slot || writer->literals[slot] || writer->known[slot] == SLOT_PLAIN;
}

static void require(struct loop_writer *writer, unsigned source, enum slot_state needed) {
    uint32_t slot = writer->op->source[source];
    if (is_plain(writer, slot) || writer->known[slot] >= needed)
        return;
    if (writer->known[slot] == SLOT_UNKNOWN) {
        asm_load(&writer->code, ASM_X, FIELD(slot, state), 2);
        leave_unless_zero(writer, ASM_X);
    }
    if (needed == SLOT_PLAIN) {
        asm_load(&writer->code, ASM_X, FIELD(slot, origin), 4);
        leave_unless_zero(writer, ASM_X);
    }
    writer->known[slot] = needed;
}

/* ASM_KEPT_COUNT if there is none. */
static unsigned holder_of(const struct loop_writer *writer, uint32_t slot) {
    unsigned held = 0;
    while (held < ASM_KEPT_COUNT && writer->held[held] != slot)
        held++;
    return held;
}

/* Puts a source's bits in the register. A signed op's narrow source is extended. */
static void fetch(struct loop_writer *writer, enum asm_register to, unsigned source,
                  bool is_signed) {
    uint32_t slot = writer->op->source[source];
    unsigned held = holder_of(writer, slot);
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
    unsigned held = holder_of(writer, slot);
    held = held < ASM_KEPT_COUNT ? held : writer->next_held++ % ASM_KEPT_COUNT;
    writer->held[held] = slot;
    writer->known[slot] = has_origin ? SLOT_UNIFORM : SLOT_PLAIN;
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

static bool write_shift(struct loop_writer *writer) {
    enum asm_shift shift = writer->op->rule == RULE_SHIFT_LEFT ? ASM_SHIFT_LEFT
                           : writer->op->is_signed             ? ASM_SHIFT_RIGHT_SIGNED
                                                               : ASM_SHIFT_RIGHT;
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
    /* By rule: how the first two sources combine, and a bit for each that may be a pointer. */
    static const struct {
        bool is_known;
        enum asm_operation operation;
        unsigned carriers;
    } arithmetic[RULE_COUNT] = {
        [RULE_RESIZE] = {true, ASM_MOVE, 1},
        [RULE_ADD] = {true, ASM_ADD, 1 | 2},
        [RULE_SUBTRACT] = {true, ASM_SUBTRACT, 1},
        [RULE_MULTIPLY] = {true, ASM_MULTIPLY, 4},
        [RULE_MULTIPLY_WIDE] = {true, ASM_MULTIPLY, 4},
        [RULE_AND] = {true, ASM_AND, 0},
        [RULE_OR] = {true, ASM_OR, 0},
        [RULE_XOR] = {true, ASM_XOR, 0},
    };
    const struct op *op = writer->op;
    enum op_rule rule = op->code == OP_COMPUTE ? op->rule
                        : op->code == OP_MOVE  ? RULE_RESIZE
                                               : RULE_NONE;
    if (op->code == OP_LOAD && op->memory.is_word)
        write_load(writer);
    else if (arithmetic[rule].is_known)
        write_arithmetic(writer, arithmetic[rule].operation, arithmetic[rule].carriers);
    else if (rule == RULE_COMPARE)
        write_comparison(writer);
    else if (rule == RULE_SELECT)
        write_selection(writer);
    else
        return (rule == RULE_SHIFT_LEFT || rule == RULE_SHIFT_RIGHT) && write_shift(writer);
    return true;
}

void loop_write_op(struct loop_writer *writer, bool is_uniform) {
    if (!is_uniform || !write_in_line(writer))
        write_call(writer);
}

void loop_write_test(struct loop_writer *writer, uint32_t label_if_not_taken) {
    require(writer, 0, SLOT_UNIFORM);
    fetch(writer, ASM_X, 0, false);
    asm_jump_if(&writer->code, ASM_X, !writer->op->negated, label_if_not_taken);
}
