/* Checks what the interpreter takes on trust. Builds without NDEBUG run this after each pass. */
#include "ptx/analysis/verify.h"
#include "base/bitset.h"
#include "base/heap.h"
#include "exec/lower/lowering.h"

#include <string.h>

/* An op's operands are below `operand_count`, and its jumps below `target_count`. */
static const char *verify_op(const struct op *op, size_t operand_count, size_t target_count) {
    VERIFY(op->code <= OP_UNSUPPORTED && op->rule < RULE_COUNT);
    VERIFY(op->slots || (op->result_count <= 1 && op->source_count <= OPS_MAX_SOURCES));
    VERIFY(op->code > OP_CONFINE || (op->result_count == 1 && !op->slots));
    VERIFY(op->code != OP_COMPUTE || op->compute.scalar);
    VERIFY(op->code != OP_COMPUTE || op->rule == RULE_NONE ||
           op->source_count <= (op->rule == RULE_MULTIPLY || op->rule == RULE_MULTIPLY_WIDE ||
                                        op->rule == RULE_SELECT
                                    ? 3
                                    : 2));
    VERIFY(op->code < OP_LOAD || op->code > OP_ASYNC_COPY ||
           (op->source_count && op->memory.size && op->memory.size <= LARGEST_ACCESS));
    for (unsigned i = 0; i < op->result_count; i++)
        VERIFY(op_results(op)[i] != ZERO_VALUE && op_results(op)[i] < operand_count);
    for (unsigned i = 0; i < op->source_count; i++)
        VERIFY(op_sources(op)[i] < operand_count);
    for (unsigned i = op->source_count; i < OPS_MAX_SOURCES && !op->slots; i++)
        VERIFY(op->source[i] == ZERO_VALUE);
    for (uint32_t i = 0; i < op_jump_count(op); i++)
        VERIFY(op_jumps(op)[i] < target_count);
    return NULL;
}

const char *lower_verify(const struct lowering *lowering) {
    size_t count = lowering->ops.count;
    VERIFY(count && op_ends_path(&VECTOR_LAST(&lowering->ops)));
    for (size_t i = 0; i < lowering->marks.count; i++) {
        VERIFY(lowering->marks.items[i] < count);
        VERIFY(i == 0 || i > lowering->flow.block_count ||
               lowering->marks.items[i - 1] <= lowering->marks.items[i]);
    }
    for (const struct op *op = lowering->ops.items; op < lowering->ops.items + count; op++) {
        VERIFY_PART(verify_op(op, lowering->values.count, lowering->marks.count));
        for (unsigned i = 0; i < op->result_count; i++)
            VERIFY(!lowering->values.items[op_results(op)[i]].pinned);
    }
    for (size_t at = 0; at < lowering->prologue.count; at++) {
        const struct op *op = &lowering->prologue.items[at];
        VERIFY_PART(verify_op(op, lowering->values.count, 0));
        VERIFY(op->code <= OP_CONFINE && lowering->values.items[op->result].pinned);
        for (unsigned i = 0; i < op->source_count; i++)
            VERIFY(lowering->values.items[op->source[i]].pinned);
    }
    return NULL;
}

/* By op: the slots that are read from there on before they are written. This is worked out afresh,
 * in the plainest way, to judge the sets that lowering has left. */
static uint64_t *find_needed(const struct exec_program *program, size_t words) {
    uint64_t *needed = HEAP_ARRAY(uint64_t, (program->op_count + 1) * words),
             *now = needed + program->op_count * words;
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t at = program->op_count; at-- > 0;) {
            const struct op *op = &program->ops[at];
            memset(now, 0, words * sizeof *now);
            if (!op_ends_path(op))
                bitset_merge(now, needed + (at + 1) * words, words);
            for (uint32_t i = 0; i < op_jump_count(op); i++)
                bitset_merge(now, needed + op_jumps(op)[i] * words, words);
            for (unsigned i = 0; i < op->result_count; i++)
                bitset_remove(now, op_results(op)[i]);
            for (unsigned i = 0; i < op->source_count; i++)
                bitset_add(now, op_sources(op)[i]);
            grew |= bitset_merge(needed + at * words, now, words);
        }
    }
    return needed;
}

/* `given` has the slots that the prologue sets, and is used up. */
static const char *verify_liveness(const struct exec_program *program, const uint64_t *needed,
                                   uint64_t *given, size_t words) {
    for (uint32_t at = 0; at < program->op_count; at++) {
        const struct op *op = &program->ops[at];
        for (unsigned i = 0; i < op->result_count; i++)
            VERIFY(!bitset_has(given, op_results(op)[i]));
        for (size_t i = 0; i < words && op->live; i++)
            VERIFY(!(needed[at * words + i] & ~given[i] &
                     ~(i < program->live_words ? op->live[i] : 0)));
        VERIFY(!op->source_dies || op->source[0] == op->result ||
               !bitset_has(needed + (at + 1) * words, op->source[0]));
    }
    for (uint32_t i = 0; i < program->parameter_count; i++)
        bitset_add(given, program->parameters[i]);
    for (uint32_t i = 0; i < program->undefined_count; i++)
        bitset_add(given, program->undefined[i]);
    for (size_t i = 0; i < words; i++)
        VERIFY(!(needed[i] & ~given[i]));
    return NULL;
}

const char *program_verify(const struct exec_program *program) {
    VERIFY(program->op_count && op_ends_path(&program->ops[program->op_count - 1]));
    for (const struct op *op = program->ops; op < program->ops + program->op_count; op++) {
        VERIFY_PART(verify_op(op, program->slot_count, program->op_count));
        VERIFY(op->cache < program->cache_count || !op->cache);
        /* Threads wait where they have jumped to, and on either side of an op at which they meet.
         */
        for (uint32_t i = 0; i < op_jump_count(op); i++)
            VERIFY(program->ops[op_jumps(op)[i]].live);
        VERIFY(!op_may_wait(op) || (op->live && op[1].live));
        VERIFY(op->code != OP_BRANCH || op[1].live);
    }
    size_t words = bitset_words(program->slot_count);
    uint64_t *needed = find_needed(program, words), *given = HEAP_ARRAY(uint64_t, words);
    bitset_add(given, ZERO_VALUE);
    for (uint32_t i = 0; i < program->prologue_count; i++)
        bitset_add(given, program->prologue[i].result);
    const char *problem = verify_liveness(program, needed, given, words);
    free(given);
    free(needed);
    return problem;
}
