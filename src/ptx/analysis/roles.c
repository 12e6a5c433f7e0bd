#include "ptx/analysis/roles.h"

#include "base/vector.h"
#include "ptx/analysis/dependence.h"
#include "ptx/flow.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

/* What a register's value goes on to. */
enum { DECIDES = 1 << 0, ENDS_LOOP = 1 << 1, IS_EQUATED = 1 << 2 };

struct role_search {
    const struct ptx_function *function;
    struct ptx_flow flow;
    struct ptx_dependences dependences;
    uint8_t *uses, *roles;
    const struct ptx_instruction **definitions; /* The latest so far in the text, by register. */
    uint32_t steps_left;
    VECTOR(const struct ptx_instruction *) polls;
    unsigned mark;
    bool grows;
};

static bool is_volatile(const struct ptx_instruction *instruction, enum ptx_opcode opcode) {
    return instruction->mnemonic->opcode == opcode && instruction->mnemonic->space != PTX_LOCAL &&
           ptx_has(instruction->mnemonic, "volatile") && ptx_address_of(instruction);
}

static bool reads_strongly(const struct ptx_instruction *instruction) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    return ptx_address_of(instruction) &&
           (mnemonic->opcode == PTX_OP_ATOM || is_volatile(instruction, PTX_OP_LD) ||
            (mnemonic->opcode == PTX_OP_LD &&
             (ptx_has(mnemonic, "acquire") || ptx_has(mnemonic, "relaxed"))));
}

static bool same_place(const struct ptx_instruction *a, const struct ptx_instruction *b) {
    return ptx_is_same_address(ptx_address_of(a), ptx_address_of(b));
}

/* ---- Where values go ---- */

static void add_use(const struct ptx_operand *operand, void *context) {
    struct role_search *search = context;
    if (operand->kind != PTX_REGISTER)
        return;
    search->grows |= search->mark & ~search->uses[operand->index];
    search->uses[operand->index] |= search->mark;
}

static void gather_use(const struct ptx_operand *operand, void *context) {
    struct role_search *search = context;
    if (operand->kind == PTX_REGISTER)
        search->mark |= search->uses[operand->index];
}

static unsigned uses_of_result(struct role_search *search, const struct ptx_instruction *from) {
    search->mark = 0;
    ptx_walk_operand(ptx_result_of(from), gather_use, search);
    return search->mark;
}

static uint32_t depth_at(const struct role_search *search, uint32_t index) {
    uint32_t block = search->flow.block_of[index];
    return block == PTX_NO_BLOCK ? 0 : search->flow.blocks[block].loop_depth;
}

static bool leaves_loop(const struct role_search *search, uint32_t index) {
    if (!depth_at(search, index))
        return false;
    const struct ptx_block *block = &search->flow.blocks[search->flow.block_of[index]];
    bool leaves = block->successor_count < 2;
    for (uint32_t i = 0; i < block->successor_count; i++)
        leaves |= search->flow.blocks[block->successors[i]].loop_depth < block->loop_depth;
    return leaves && index + 1 == block->end;
}

static void pass_uses_back(struct role_search *search, uint32_t index) {
    const struct ptx_instruction *instruction = &search->function->instructions[index];
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    search->mark = DECIDES | (instruction->guard && leaves_loop(search, index) ? ENDS_LOOP : 0);
    ptx_walk_operand(instruction->guard, add_use, search);
    uint32_t first = 1;
    if (ptx_opcode_is(mnemonic->opcode, PTX_PURE) ||
        ptx_opcode_is(mnemonic->opcode, PTX_COLLECTIVE)) {
        uses_of_result(search, instruction);
        if (mnemonic->opcode == PTX_OP_SETP)
            search->mark = (search->mark & ~IS_EQUATED) |
                           (ptx_has(mnemonic, "eq") || ptx_has(mnemonic, "ne") ? IS_EQUATED : 0);
    } else if (mnemonic->opcode == PTX_OP_BRX || mnemonic->opcode == PTX_OP_CALL ||
               (mnemonic->opcode == PTX_OP_ST &&
                (mnemonic->space == PTX_PARAM || mnemonic->space == PTX_LOCAL))) {
        /* What cannot be followed may decide anything. */
        search->mark = DECIDES;
        first = mnemonic->opcode != PTX_OP_BRX;
    } else {
        return;
    }
    for (uint32_t i = first; i < instruction->operand_count; i++)
        ptx_walk_operand(&instruction->operands[i], add_use, search);
}

/* ---- Waits ---- */

static bool defines(const struct ptx_instruction *instruction, const struct ptx_operand *base) {
    const struct ptx_operand *result = ptx_result_of(instruction);
    return result && result->kind == PTX_REGISTER && base->kind == PTX_REGISTER &&
           result->index == base->index;
}

static bool stays_in_place(const struct role_search *search, uint32_t index) {
    const struct ptx_flow *flow = &search->flow;
    const struct ptx_operand *base =
        ptx_address_of(&search->function->instructions[index])->elements;
    uint32_t depth = depth_at(search, index), block = flow->block_of[index];
    while (block && flow->blocks[block - 1].loop_depth >= depth)
        block--;
    for (; block < flow->block_count && flow->blocks[block].loop_depth >= depth; block++)
        for (uint32_t at = flow->blocks[block].first; at < flow->blocks[block].end; at++) {
            const struct ptx_instruction *each = &search->function->instructions[at];
            /* The compiler may form a variable's address anew on each pass. */
            if (defines(each, base) &&
                (each->mnemonic->opcode != PTX_OP_MOV || each->operands[1].kind != PTX_VARIABLE))
                return false;
        }
    return true;
}

static bool is_wait(struct role_search *search, uint32_t index) {
    const struct ptx_instruction *instruction = &search->function->instructions[index];
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    unsigned uses = uses_of_result(search, instruction);
    bool is_polled = uses & ENDS_LOOP && depth_at(search, index);
    if (is_polled)
        VECTOR_PUSH(&search->polls, instruction);
    if (mnemonic->opcode == PTX_OP_ATOM &&
        (ptx_has(mnemonic, "cas") || ptx_has(mnemonic, "exch"))) {
        struct ptx_dependence put = ptx_dependence_of(
            &search->dependences, &instruction->operands[instruction->operand_count - 1]);
        return uses & DECIDES && !(put.traits & PTX_FROM_DATA);
    }
    bool is_ticket = mnemonic->opcode == PTX_OP_ATOM && uses & IS_EQUATED &&
                     (ptx_has(mnemonic, "add") || ptx_has(mnemonic, "inc"));
    return is_ticket || (is_polled && stays_in_place(search, index));
}

/* ---- Updates ---- */

/* Setting or clearing the same bits gives the same in any order. */
static bool is_idempotent(const struct ptx_instruction *instruction) {
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    return (opcode == PTX_OP_OR || opcode == PTX_OP_AND || opcode == PTX_OP_MIN ||
            opcode == PTX_OP_MAX) &&
           instruction->operand_count == 3 && instruction->operands[2].kind != PTX_REGISTER;
}

static const struct ptx_instruction *find_old_value(struct role_search *search,
                                                    const struct ptx_instruction *store,
                                                    const struct ptx_operand *value,
                                                    bool is_changed) {
    const struct ptx_instruction *source =
        value->kind == PTX_REGISTER ? search->definitions[value->index] : NULL;
    if (!source || !search->steps_left)
        return NULL;
    search->steps_left--;
    if (is_volatile(source, PTX_OP_LD))
        return is_changed && same_place(source, store) ? source : NULL;
    enum ptx_opcode opcode = source->mnemonic->opcode;
    is_changed |= opcode != PTX_OP_MOV && opcode != PTX_OP_CVT && !is_idempotent(source);
    const struct ptx_instruction *found = NULL;
    for (uint32_t i = 1; ptx_opcode_is(opcode, PTX_PURE) && i < source->operand_count && !found;
         i++)
        found = find_old_value(search, store, &source->operands[i], is_changed);
    return found;
}

static void mark_update(struct role_search *search, const struct ptx_instruction *store) {
    enum { MOST_STEPS = 64 };
    for (size_t i = 0; i < search->polls.count; i++)
        if (same_place(search->polls.items[i], store))
            return;
    search->steps_left = MOST_STEPS;
    const struct ptx_instruction *load =
        store->operand_count > 1 ? find_old_value(search, store, &store->operands[1], false) : NULL;
    if (load) {
        search->roles[load - search->function->instructions] |= PTX_UPDATES;
        search->roles[store - search->function->instructions] |= PTX_UPDATES;
    }
}

static void assign_roles(struct role_search *search) {
    const struct ptx_function *function = search->function;
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *each = &function->instructions[i];
        if (!reads_strongly(each))
            continue;
        if (is_wait(search, i))
            search->roles[i] |= PTX_WAITS;
        if (ptx_has(each->mnemonic, "acquire") || ptx_has(each->mnemonic, "acq_rel"))
            search->roles[i] |= PTX_ACQUIRES;
        if (is_volatile(each, PTX_OP_LD) && !(uses_of_result(search, each) & DECIDES))
            search->roles[i] |= PTX_MOVES_DATA;
    }
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *each = &function->instructions[i];
        const struct ptx_operand *result = ptx_result_of(each);
        if (is_volatile(each, PTX_OP_ST)) {
            search->roles[i] |= PTX_MOVES_DATA;
            mark_update(search, each);
        }
        /* A loop's first pass may have been peeled off. */
        for (size_t k = 0; k < search->polls.count && reads_strongly(each); k++)
            if (search->polls.items[k]->mnemonic == each->mnemonic &&
                same_place(search->polls.items[k], each) && uses_of_result(search, each) & DECIDES)
                search->roles[i] |=
                    search->roles[search->polls.items[k] - function->instructions] & PTX_WAITS;
        if (result && result->kind == PTX_REGISTER)
            search->definitions[result->index] = each;
    }
}

const uint8_t *ptx_roles_find(struct arena *arena, const struct ptx_function *function) {
    bool has_any = false;
    for (uint32_t i = 0; i < function->instruction_count && !has_any; i++)
        has_any = reads_strongly(&function->instructions[i]) ||
                  is_volatile(&function->instructions[i], PTX_OP_ST);
    if (!has_any)
        return NULL;
    struct role_search search = {
        .function = function,
        .flow = ptx_flow_build(arena, function),
        .dependences = ptx_dependences_find(arena, function),
        .uses = ARENA_ARRAY(arena, uint8_t, function->register_count),
        .roles = ARENA_ARRAY(arena, uint8_t, function->instruction_count),
        .definitions = ARENA_ARRAY(arena, const struct ptx_instruction *, function->register_count),
        .grows = true};
    while (search.grows) {
        search.grows = false;
        for (uint32_t i = function->instruction_count; i--;)
            pass_uses_back(&search, i);
    }
    assign_roles(&search);
    VECTOR_FREE(&search.polls);
    return search.roles;
}
