/* Follows a load's value along every path of its function, to the first op that has to wait for it.
 * A compiler may put arithmetic off, so only a store, a branch, a call or the like counts. The
 * question is whether that comes before the writes that are to follow the load. */
#include "base/bitset.h"
#include "exec/checks/race/signals.h"
#include "ptx/uses.h"

#include <string.h>

/* How far a path has come. */
enum stage {
    LOADED,
    /* Other threads now take the load for done, so its use needs another barrier after it. */
    PAST_BARRIER,
    USED_PAST_BARRIER,
    PAST_WRITE,
    STAGE_COUNT,
    SETTLED = STAGE_COUNT,
    TOO_LATE,
};

struct path_start {
    uint32_t at;
    enum stage stage;
};

struct use_search {
    const struct exec_program *program;
    bool is_poll;
    size_t words;
    struct arena arena;
    struct map arriving; /* By op and stage: the slots that may hold the value there. */
    VECTOR(struct path_start) pending;
};

static bool may_be_global(const struct ptx_instruction *instruction) {
    return instruction->mnemonic->space == PTX_GLOBAL ||
           instruction->mnemonic->space == PTX_GENERIC;
}

bool instruction_polls(const struct ptx_instruction *instruction) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    if (!may_be_global(instruction))
        return false;
    if (mnemonic->opcode == PTX_OP_LD)
        return program_scope_of(mnemonic) == SCOPE_DEVICE;
    return mnemonic->opcode == PTX_OP_ATOM && instruction->operand_count == 3 &&
           instruction->operands[2].kind == PTX_INTEGER && !instruction->operands[2].value &&
           (ptx_has(mnemonic, "add") || ptx_has(mnemonic, "or"));
}

static bool must_follow(const struct use_search *search, const struct op *op) {
    if ((op->code != OP_STORE && op->code != OP_ATOMIC) || op->memory.window ||
        instruction_polls(op->instruction))
        return false;
    return search->is_poll ? !op->memory.scope : op->memory.scope == SCOPE_DEVICE;
}

static bool releases(const struct op *op) {
    bool is_write = op->code == OP_STORE || op->code == OP_ATOMIC;
    return (op->code == OP_FENCE || (is_write && op->memory.releases)) &&
           op->memory.scope == SCOPE_DEVICE;
}

/* A poll's value has to decide a branch. One that goes where it cannot be followed, as all values
 * do in code built for debugging, is taken to. */
static bool is_use(const struct use_search *search, const struct op *op) {
    if (!search->is_poll)
        return op->code > OP_CONFINE;
    return op->code == OP_BRANCH || op->code == OP_SWITCH || op->code == OP_CALL ||
           op->code == OP_RETURN ||
           (op->code == OP_STORE && op->instruction->mnemonic->space != PTX_GLOBAL);
}

static enum stage step(const struct use_search *search, const struct op *op, enum stage stage,
                       uint64_t *holders) {
    bool takes_value = false;
    for (unsigned i = 0; i < op->source_count; i++)
        takes_value |= bitset_has(holders, op_sources(op)[i]);
    for (unsigned i = 0; i < op->result_count; i++)
        (takes_value ? bitset_add : bitset_remove)(holders, op_results(op)[i]);
    if (!search->is_poll && stage != PAST_WRITE && releases(op))
        return SETTLED;
    bool is_barrier = op->code == OP_BARRIER, is_write = must_follow(search, op);
    if (stage == USED_PAST_BARRIER)
        return is_write ? TOO_LATE : is_barrier ? SETTLED : stage;
    if (takes_value && is_use(search, op)) {
        if (stage == PAST_WRITE)
            return TOO_LATE;
        memset(holders, 0, search->words * sizeof *holders);
        return stage == LOADED || is_write || is_barrier ? SETTLED : USED_PAST_BARRIER;
    }
    if (is_write)
        return search->is_poll ? TOO_LATE : PAST_WRITE;
    return is_barrier && stage == LOADED ? PAST_BARRIER : stage;
}

static uint64_t key_of(struct path_start start) {
    return (uint64_t)start.at * STAGE_COUNT + start.stage + 1;
}

static void flow_to(struct use_search *search, struct path_start start, const uint64_t *holders) {
    uint64_t *known = map_get(&search->arriving, key_of(start));
    bool is_new = !known;
    if (is_new) {
        known = ARENA_ARRAY(&search->arena, uint64_t, search->words);
        map_put(&search->arriving, key_of(start), known);
    }
    if (bitset_merge(known, holders, search->words) || is_new)
        VECTOR_PUSH(&search->pending, start);
}

/* Goes as far as the next jump. False if a write is too early. */
static bool follow(struct use_search *search, struct path_start start, uint64_t *holders) {
    memcpy(holders, map_get(&search->arriving, key_of(start)), search->words * sizeof *holders);
    enum stage stage = start.stage;
    for (uint32_t at = start.at;; at++) {
        const struct op *op = &search->program->ops[at];
        stage = step(search, op, stage, holders);
        if (stage >= SETTLED)
            return stage == SETTLED;
        for (uint32_t i = 0; i < op_jump_count(op); i++)
            flow_to(search, (struct path_start){op_jumps(op)[i], stage}, holders);
        if (op->code == OP_BRANCH)
            flow_to(search, (struct path_start){at + 1, stage}, holders);
        if (op->code == OP_BRANCH || op_ends_path(op))
            return true;
    }
}

static bool is_awaited(const struct exec_run *run, const struct op *load, bool as_poll) {
    const struct exec_program *program =
        exec_module_program(run->launch->module, load->function, run->watches_ops);
    struct use_search search = {
        .program = program, .is_poll = as_poll, .words = bitset_words(program->slot_count)};
    uint64_t *holders = ARENA_ARRAY(&search.arena, uint64_t, search.words);
    for (unsigned i = 0; i < load->result_count; i++)
        bitset_add(holders, op_results(load)[i]);
    flow_to(&search, (struct path_start){load - program->ops + 1, LOADED}, holders);
    bool is_in_time = true;
    while (is_in_time && search.pending.count)
        is_in_time = follow(&search, search.pending.items[--search.pending.count], holders);
    VECTOR_FREE(&search.pending);
    map_free(&search.arriving);
    arena_free(&search.arena);
    return is_in_time;
}

/* The worker's `awaited` keeps the answers for the launch: by an op's address for a load, by one
 * more for a poll, and by the kernel's address for whether it polls. */
static const bool *recall(const struct block *block, uintptr_t key) {
    return map_get(&race_block_of(block)->worker->awaited, key);
}

static bool remember(const struct block *block, uintptr_t key, bool answer) {
    static const bool answers[] = {false, true};
    map_put(&race_block_of(block)->worker->awaited, key, (void *)&answers[answer]);
    return answer;
}

bool load_is_awaited_by_signals(struct block *block, const struct op *load) {
    const bool *known = recall(block, (uintptr_t)load);
    return known ? *known
                 : remember(block, (uintptr_t)load,
                            load->code == OP_LOAD && is_awaited(block->run, load, false));
}

bool poll_is_awaited_by_stores(struct block *block, const struct op *op) {
    const bool *known = recall(block, (uintptr_t)op + 1);
    return known ? *known
                 : remember(block, (uintptr_t)op + 1,
                            instruction_polls(op->instruction) && is_awaited(block->run, op, true));
}

static bool has_poll(const struct exec_launch *launch) {
    struct arena scratch = {0};
    struct ptx_uses uses = ptx_uses_of(&scratch, launch->module->ptx, launch->kernel);
    bool found = false;
    for (uint32_t which = 0; which < uses.function_count; which++)
        for (uint32_t i = 0; i < uses.functions[which]->instruction_count && !found; i++)
            found = instruction_polls(&uses.functions[which]->instructions[i]);
    arena_free(&scratch);
    return found;
}

bool kernel_polls(struct block *block) {
    const struct exec_kernel *kernel = block->run->kernel;
    if (!kernel->may_wait)
        return false;
    const bool *known = recall(block, (uintptr_t)kernel);
    return known ? *known : remember(block, (uintptr_t)kernel, has_poll(block->run->launch));
}
