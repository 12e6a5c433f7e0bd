/* A compare-and-swap loop starts from a plain read of the place that others are swapping. A stale
 * value only costs a retry, so that read is no race, and is treated as atomic. Such a loop, and
 * what a swap stores, also tell an update from the taking of a lock or a flag. */
#include "base/bitset.h"
#include "exec/lower/lowering.h"

/* Code built for debugging reaches atom.cas through a few wrappers. */
enum { DEEPEST_WRAPPER = 3, LONGEST_WRAPPER = 64 };

static bool swaps(const struct ptx_instruction *instruction, unsigned depth) {
    if (instruction->mnemonic->opcode == PTX_OP_ATOM)
        return ptx_has(instruction->mnemonic, "cas");
    if (instruction->mnemonic->opcode != PTX_OP_CALL ||
        instruction->operands[1].kind != PTX_FUNCTION || depth == DEEPEST_WRAPPER)
        return false;
    const struct ptx_function *callee = instruction->operands[1].function;
    for (uint32_t i = 0;
         i < callee->instruction_count && callee->instruction_count <= LONGEST_WRAPPER; i++)
        if (swaps(&callee->instructions[i], depth + 1))
            return true;
    return false;
}

static bool is_swap(const struct op *op) {
    return (op->code == OP_ATOMIC || op->code == OP_CALL) && swaps(op->instruction, 0);
}

static bool gives_guess(const struct op *op, const uint64_t *guesses) {
    return op->result_count == 1 && bitset_has(guesses, op_results(op)[0]);
}

/* Adds the values that swaps compare with, of those swaps that can be tried again. */
static bool add_compared(const struct lowering *lowering, uint64_t *guesses) {
    bool found = false;
    for (uint32_t block = 0; block < lowering->flow.block_count; block++) {
        uint32_t end =
            lowering->flow.blocks[block].loop_depth ? lowering->marks.items[block + 1] : 0;
        for (uint32_t at = lowering->marks.items[block]; at < end; at++) {
            const struct op *op = &lowering->ops.items[at];
            /* The place comes first, after the callee if there is one. */
            unsigned compared = op->code == OP_CALL ? 2 : 1;
            if (compared < op->source_count && is_swap(op)) {
                bitset_add(guesses, op_sources(op)[compared]);
                found = true;
            }
        }
    }
    return found;
}

static void add_their_sources(const struct lowering *lowering, uint64_t *guesses) {
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t at = lowering->ops.count; at-- > 0;) {
            const struct op *op = &lowering->ops.items[at];
            bool passes_on = op->code == OP_MOVE || op->moves_bits ||
                             (op->code == OP_CALL && op->source_count == 2);
            for (unsigned i = 0; i < op->source_count && passes_on && gives_guess(op, guesses);
                 i++) {
                grew |= !bitset_has(guesses, op_sources(op)[i]);
                bitset_add(guesses, op_sources(op)[i]);
            }
        }
    }
}

void lower_mark_first_guesses(struct lowering *lowering) {
    uint64_t *guesses =
        ARENA_ARRAY(&lowering->scratch, uint64_t, bitset_words(lowering->values.count));
    if (!add_compared(lowering, guesses))
        return;
    add_their_sources(lowering, guesses);
    for (struct op *op = lowering->ops.items; op < lowering->ops.items + lowering->ops.count; op++)
        if (op->code == OP_LOAD && !op->memory.scope && gives_guess(op, guesses))
            op->memory.scope = SCOPE_DEVICE;
        else if (op->code == OP_ATOMIC && is_swap(op) && gives_guess(op, guesses))
            op->memory.retries = true;
}

/* Call after hoisting. In a called function, as in code built for debugging, any operand may be. */
static bool may_be_literal(const struct lowering *lowering, uint32_t value) {
    for (size_t at = lowering->prologue.count; at-- > 0;) {
        const struct op *op = &lowering->prologue.items[at];
        if (op->result == value && op->code == OP_LITERAL)
            return true;
        if (op->result == value && op->code == OP_MOVE)
            value = op->source[0];
    }
    return value == ZERO_VALUE || !lowering->function->is_kernel;
}

void lower_mark_literal_swaps(struct lowering *lowering) {
    for (struct op *op = lowering->ops.items; op < lowering->ops.items + lowering->ops.count; op++)
        if (op->code == OP_ATOMIC && (op->memory.atomic->swaps || op->memory.atomic->replaces))
            op->memory.puts_literal =
                may_be_literal(lowering, op_sources(op)[op->source_count - 1]);
}
