#include "checks/kernel/update.h"

#include "ptx/mnemonic.h"
#include "ptx/walk.h"

enum { LOOK_BACK = 200 };

/* Some compilers put even one register in braces. Takes null. */
static const struct ptx_operand *unbraced(const struct ptx_operand *operand) {
    return operand && operand->kind == PTX_VECTOR && operand->count == 1 ? operand->elements
                                                                         : operand;
}

/* The instruction that last wrote the operand before `user` in the text, looking through moves and
 * conversions; else null. */
static const struct ptx_instruction *source_of(const struct ptx_function *function,
                                               const struct ptx_instruction *user,
                                               const struct ptx_operand *operand) {
    for (const struct ptx_instruction *at = user;
         operand->kind == PTX_REGISTER && at-- > function->instructions;) {
        const struct ptx_operand *result = unbraced(ptx_result_of(at));
        if (!result || result->kind != PTX_REGISTER || result->index != operand->index)
            continue;
        bool is_copy = at->mnemonic->opcode == PTX_OP_MOV || at->mnemonic->opcode == PTX_OP_CVT;
        if (!is_copy || at->guard || at->operands[1].kind != PTX_REGISTER)
            return at;
        operand = &at->operands[1];
    }
    return NULL;
}

static const struct ptx_instruction *input(const struct fault_access *store,
                                           const struct ptx_instruction *user, uint32_t operand) {
    return operand < user->operand_count
               ? source_of(store->function, user, unbraced(&user->operands[operand]))
               : NULL;
}

static bool is_old_value(const struct fault_access *store, const struct ptx_instruction *load) {
    return load && load->mnemonic->opcode == PTX_OP_LD &&
           ptx_is_same_address(&load->operands[1], &store->instruction->operands[0]);
}

static struct update update(enum update_kind kind, const struct ptx_instruction *operation) {
    return (struct update){kind, ptx_type_is_float(operation->mnemonic->types[0])};
}

static bool has_any(const struct ptx_mnemonic *mnemonic, const char *const *words) {
    while (*words && !ptx_has(mnemonic, *words))
        words++;
    return *words;
}

/* `value` replaces the old one where the predicate that `user` reads is `when`. */
static struct update of_choice(const struct fault_access *store, const struct ptx_instruction *user,
                               const struct ptx_operand *predicate, bool when,
                               const struct ptx_instruction *value) {
    static const char *const greater[] = {"gt", "ge", "gtu", "geu", "hi", "hs", NULL};
    static const char *const less[] = {"lt", "le", "ltu", "leu", "lo", "ls", NULL};
    const struct ptx_instruction *test = source_of(store->function, user, predicate);
    if (!value || !test || test->mnemonic->opcode != PTX_OP_SETP || test->operand_count != 3)
        return (struct update){0};
    const struct ptx_instruction *left = input(store, test, 1), *right = input(store, test, 2);
    bool new_is_left = left == value && is_old_value(store, right);
    bool is_greater = has_any(test->mnemonic, greater);
    if ((!new_is_left && !(right == value && is_old_value(store, left))) ||
        (!is_greater && !has_any(test->mnemonic, less)))
        return (struct update){0};
    bool holds = when != predicate->negated;
    return update((is_greater == new_is_left) == holds ? UPDATE_MAX : UPDATE_MIN, test);
}

/* A store that only happens after a comparison, as in `if (x > *best) *best = x`. */
static struct update of_conditional(const struct fault_access *store,
                                    const struct ptx_instruction *value) {
    const struct ptx_function *function = store->function;
    for (const struct ptx_instruction *at = store->instruction;
         at > function->instructions && store->instruction - at < LOOK_BACK; at--) {
        if (at == store->instruction && at->guard)
            return of_choice(store, at, at->guard, true, value);
        if (at->mnemonic->opcode != PTX_OP_BRA || !at->guard)
            continue;
        const struct ptx_instruction *target =
            function->instructions + function->labels[at->operands[0].index].instruction;
        bool leads_to_store = target > at && target <= store->instruction;
        bool else_leaves = at[1].mnemonic->opcode == PTX_OP_BRA && !at[1].guard;
        struct update found = leads_to_store == else_leaves
                                  ? of_choice(store, at, at->guard, leads_to_store, value)
                                  : (struct update){0};
        if (found.kind)
            return found;
    }
    return (struct update){0};
}

/* Whether the value is the old one with terms added, as in an unrolled sum. */
static bool adds_to_old(const struct fault_access *store, const struct ptx_instruction *value,
                        unsigned depth) {
    if (!value || !depth)
        return false;
    switch (value->mnemonic->opcode) {
    case PTX_OP_ADD:
        return adds_to_old(store, input(store, value, 1), depth - 1) !=
               adds_to_old(store, input(store, value, 2), depth - 1);
    case PTX_OP_SUB:
        return adds_to_old(store, input(store, value, 1), depth - 1);
    case PTX_OP_FMA:
    case PTX_OP_MAD:
        return adds_to_old(store, input(store, value, 3), depth - 1) &&
               !is_old_value(store, input(store, value, 1)) &&
               !is_old_value(store, input(store, value, 2));
    default:
        return is_old_value(store, value);
    }
}

struct update update_of(const struct fault_access *store) {
    enum { MOST_TERMS = 8 };
    static const enum update_kind kinds[PTX_OPCODE_COUNT] = {[PTX_OP_MAX] = UPDATE_MAX,
                                                             [PTX_OP_MIN] = UPDATE_MIN,
                                                             [PTX_OP_AND] = UPDATE_AND,
                                                             [PTX_OP_OR] = UPDATE_OR,
                                                             [PTX_OP_XOR] = UPDATE_XOR};
    const struct ptx_instruction *value =
        store->instruction && store->instruction->mnemonic->opcode == PTX_OP_ST
            ? input(store, store->instruction, 1)
            : NULL;
    if (!value || is_old_value(store, value))
        return (struct update){0};
    if (adds_to_old(store, value, MOST_TERMS))
        return update(UPDATE_ADD, value);
    const struct ptx_instruction *first = input(store, value, 1), *second = input(store, value, 2);
    bool first_is_old = is_old_value(store, first);
    if (first_is_old == is_old_value(store, second))
        return of_conditional(store, value);
    if (value->mnemonic->opcode == PTX_OP_SELP)
        return of_choice(store, value, &value->operands[3], !first_is_old,
                         first_is_old ? second : first);
    return update(kinds[value->mnemonic->opcode], value);
}
