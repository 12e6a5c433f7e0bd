/* A compiler may load for every thread what only some of them go on to use: nvcc moves a load above
 * the && that guards it, and Triton repeats loads in spare threads. Such a read races with nothing.
 *
 * Once a read has met a conflict, its function is evaluated for that one thread, with all that its
 * place in the grid and the launch's arguments decide, to see whether the value can reach a branch,
 * an address, a call or memory. */
#include "base/heap.h"
#include "exec/checks/race/race.h"
#include "exec/run/faults.h"

#include <string.h>

/* What is known of a slot. Where paths meet, the later in this list wins. */
enum certainty {
    CONSTANT,
    /* Whether the thread's own number equals some unknown one. All threads but one fail such a
     * test, so it is taken to fail where it only masks the value; `bits` has that outcome. */
    OWNER_TEST,
    UNKNOWN,
    FROM_THE_READ,
};

struct abstract_value {
    uint8_t certainty;
    bool differs_by_thread;
    uint64_t bits;
};

struct read_search {
    const struct exec_run *run;
    const struct exec_program *program;
    const struct op *read;
    uint64_t block; /* Or EARLIER_BLOCK, for any. */
    unsigned lane;
    struct arena arena;
    struct abstract_value **arriving; /* By op: the slots with which jumps come to it, or null. */
    bool *is_pending;
    bool reaches_read, is_used, crosses_lanes;
};

static const struct abstract_value unknown = {.certainty = UNKNOWN};

static bool masks_other_operand(const struct op *op, struct abstract_value value) {
    uint64_t all_ones = op->instruction->mnemonic->types[0] == PTX_PRED ? 1 : op->result_mask;
    return value.certainty <= OWNER_TEST && ((op->rule == RULE_AND && !value.bits) ||
                                             (op->rule == RULE_OR && value.bits == all_ones));
}

static struct abstract_value compare_unknown(const struct op *op, struct abstract_value a,
                                             struct abstract_value b) {
    bool is_equality =
        op->true_outcomes == OUTCOME_EQUAL || op->true_outcomes == (OUTCOME_LESS | OUTCOME_GREATER);
    bool has_own_number = (a.certainty == CONSTANT && a.differs_by_thread) ||
                          (b.certainty == CONSTANT && b.differs_by_thread);
    return is_equality && has_own_number
               ? (struct abstract_value){OWNER_TEST, true, op->true_outcomes != OUTCOME_EQUAL}
               : unknown;
}

static struct abstract_value compute(const struct op *op, const struct abstract_value *slots) {
    struct abstract_value in[OPS_MAX_SOURCES], result = {0};
    for (unsigned i = 0; i < OPS_MAX_SOURCES; i++) {
        in[i] = slots[op->source[i]];
        result.certainty = max_u64(result.certainty, in[i].certainty);
        result.differs_by_thread |= in[i].differs_by_thread;
    }
    if (result.certainty <= OWNER_TEST) {
        result.bits =
            op->compute.scalar(in[0].bits, in[1].bits, in[2].bits, in[3].bits, op->compute.mode);
        return result;
    }
    if (op->rule == RULE_SELECT && in[2].certainty <= OWNER_TEST) {
        struct abstract_value chosen = in[!in[2].bits];
        chosen.certainty = max_u64(chosen.certainty, in[2].certainty);
        return chosen;
    }
    for (unsigned i = 0; i < 2; i++)
        if (masks_other_operand(op, in[i]))
            return in[i];
    if (op->rule == RULE_COMPARE && result.certainty == UNKNOWN)
        return compare_unknown(op, in[0], in[1]);
    return result;
}

static struct abstract_value read_special(const struct read_search *search, const struct op *op) {
    enum special_register kind = op->special.kind;
    struct abstract_value value = {.differs_by_thread = kind == SPECIAL_THREAD_INDEX ||
                                                        kind == SPECIAL_LANE ||
                                                        kind == SPECIAL_WARP};
    if (kind >= SPECIAL_BLOCK_INDEX && search->block == EARLIER_BLOCK)
        return unknown;
    return special_value(search->run, op, search->block, search->lane, &value.bits) ? value
                                                                                    : unknown;
}

static struct abstract_value result_of(struct read_search *search, const struct op *op,
                                       const struct abstract_value *slots) {
    uint64_t bits = 0;
    switch (op->code) {
    case OP_COMPUTE:
        return compute(op, slots);
    case OP_MOVE:
        return slots[op->source[0]];
    case OP_LITERAL:
        return (struct abstract_value){.bits = op->literal};
    case OP_SPECIAL:
        return read_special(search, op);
    case OP_ARGUMENT:
        memcpy(&bits, (const char *)search->run->launch->arguments + op->place.offset,
               op->place.size);
        return (struct abstract_value){.bits = element_read(&bits, op->place.size, op->is_signed)};
    default:
        break;
    }
    bool takes_value = false;
    for (unsigned i = 0; i < op->source_count; i++)
        takes_value |= slots[op_sources(op)[i]].certainty == FROM_THE_READ;
    search->reaches_read |= op == search->read;
    search->crosses_lanes |= takes_value && op->code == OP_WARP;
    search->is_used |= takes_value && op->code != OP_WARP;
    return takes_value || op == search->read ? (struct abstract_value){.certainty = FROM_THE_READ}
                                             : unknown;
}

static void step(struct read_search *search, const struct op *op, struct abstract_value *slots) {
    struct abstract_value result = result_of(search, op, slots);
    for (unsigned i = 0; i < op->result_count; i++) {
        uint32_t slot = op_results(op)[i];
        slots[slot] = result;
        slots[slot].bits &= search->program->slot_is_wide[slot] ? UINT64_MAX : UINT32_MAX;
    }
}

static void flow_to(struct read_search *search, uint32_t target,
                    const struct abstract_value *slots) {
    uint32_t count = search->program->slot_count;
    struct abstract_value *known = search->arriving[target];
    if (!known) {
        search->arriving[target] = arena_copy(&search->arena, slots, count * sizeof *slots);
        search->is_pending[target] = true;
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint8_t joined = max_u64(known[i].certainty, slots[i].certainty);
        if (joined < UNKNOWN && known[i].bits != slots[i].bits)
            joined = UNKNOWN;
        search->is_pending[target] |= joined != known[i].certainty;
        known[i].certainty = joined;
    }
}

/* Passes the slots on to where the op jumps. False if the thread cannot go on to the next op. */
static bool follow_jumps(struct read_search *search, const struct op *op,
                         const struct abstract_value *slots) {
    struct abstract_value condition = op->code == OP_BRANCH ? slots[op_sources(op)[0]] : unknown;
    bool is_decided = condition.certainty == CONSTANT,
         is_taken = (condition.bits != 0) != op->negated;
    for (uint32_t i = 0; i < op_jump_count(op) && (!is_decided || is_taken); i++)
        flow_to(search, op_jumps(op)[i], slots);
    return !op_ends_path(op) && !(is_decided && is_taken);
}

static void evaluate(struct read_search *search) {
    const struct exec_program *program = search->program;
    struct abstract_value *slots =
        ARENA_ARRAY(&search->arena, struct abstract_value, program->slot_count);
    search->arriving = ARENA_ARRAY(&search->arena, struct abstract_value *, program->op_count);
    search->is_pending = ARENA_ARRAY(&search->arena, bool, program->op_count);
    for (uint32_t i = 1; i < program->slot_count; i++)
        slots[i] = unknown;
    for (uint32_t i = 0; i < program->prologue_count; i++)
        step(search, &program->prologue[i], slots);
    flow_to(search, 0, slots);
    for (const bool *pending;
         !search->is_used && (pending = memchr(search->is_pending, true, program->op_count));) {
        uint32_t at = pending - search->is_pending;
        search->is_pending[at] = false;
        memcpy(slots, search->arriving[at], program->slot_count * sizeof *slots);
        for (bool goes_on = true; goes_on; at++) {
            step(search, &program->ops[at], slots);
            goes_on = follow_jumps(search, &program->ops[at], slots);
            if (goes_on && search->arriving[at + 1]) {
                flow_to(search, at + 1, slots);
                goes_on = false;
            }
        }
    }
    arena_free(&search->arena);
}

static bool is_dropped(const struct exec_run *run, const struct op *read, uint64_t block,
                       unsigned lane) {
    const struct read_search start = {
        .run = run,
        .program = exec_module_program(run->launch->module, read->function, run->watches_ops),
        .read = read,
        .block = block,
        .lane = lane};
    struct read_search own = start;
    evaluate(&own);
    if (!own.reaches_read || own.is_used)
        return false;
    /* A shuffle hands the value to the rest of the warp, which must then all drop it. */
    unsigned first = lane / WARP_SIZE * WARP_SIZE,
             end = min_u64(first + WARP_SIZE, run->shape.count);
    for (unsigned other = first; own.crosses_lanes && other < end; other++) {
        struct read_search search = start;
        search.lane = other;
        evaluate(&search);
        if (search.is_used || !search.reaches_read)
            return false;
    }
    return true;
}

/* The block's `judged_reads` has, by op and lane, whether the read is dropped in every block. Once
 * one of an op's reads has counted, all do: the race is real, and each answer takes an evaluation.
 */
bool race_read_is_dropped(struct block *block, const struct op *op, uint64_t block_number,
                          unsigned lane) {
    static const bool answers[] = {false, true};
    struct map *judged = &race_block_of(block)->judged_reads;
    uint64_t op_key = (uintptr_t)op * (MOST_LANES + 1), lane_key = op_key + 1 + lane;
    if (op->code != OP_LOAD || op->memory.scope || map_get(judged, op_key))
        return false;
    const bool *in_every_block = map_get(judged, lane_key);
    if (!in_every_block) {
        in_every_block = &answers[is_dropped(block->run, op, EARLIER_BLOCK, lane)];
        map_put(judged, lane_key, (void *)in_every_block);
    }
    if (*in_every_block || is_dropped(block->run, op, block_number, lane))
        return true;
    map_put(judged, op_key, judged);
    return false;
}
