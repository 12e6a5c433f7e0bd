/* Lowers bulk and tensor copies, stores that signal an mbarrier, and changes to tensor maps. */
#include "base/heap.h"
#include "exec/addresses.h"
#include "exec/async_ops.h"
#include "exec/lower/lowering.h"
#include "ptx/mnemonic.h"

#include <string.h>

enum { MOST_SOURCES = BULK_REST + TENSOR_MAP_AXES };

/* An OP_BULK_COPY in the making. */
struct draft {
    struct op_bulk *bulk;
    uint32_t sources[MOST_SOURCES];
    unsigned count;
};

static struct draft begin(struct lowering *lowering) {
    static const char *const reductions[] = {"add", "min", "max", "inc", "dec", "and", "or", "xor"};
    struct draft draft = {ARENA_NEW(lowering->arena, struct op_bulk), .count = BULK_REST};
    for (size_t i = 0; i < COUNT_OF(reductions); i++)
        if (ptx_has(lowering->mnemonic, reductions[i]))
            draft.bulk->reduction = reductions[i];
    return draft;
}

static void take_address(struct lowering *lowering, struct draft *draft, unsigned source,
                         const struct ptx_operand *address) {
    draft->sources[source] = lower_address(lowering, address);
    draft->bulk->offsets[source] = address->value;
}

static void take_rest(struct lowering *lowering, struct draft *draft,
                      const struct ptx_operand *operand, enum ptx_type type) {
    unsigned count;
    const struct ptx_operand *elements = lower_elements(operand, &count);
    if (!count || draft->count + count > MOST_SOURCES)
        lower_refuse(lowering);
    for (unsigned i = 0; i < count && !lowering->unsupported; i++)
        draft->sources[draft->count++] = lower_source(lowering, &elements[i], type);
}

/* It computes what the like atomic does. In shared memory that flushes no subnormal number. */
static struct op_reducer find_reducer(struct lowering *lowering, const char *reduction,
                                      const char *type, bool flushes) {
    const char *spelling = arena_format(&lowering->scratch, "red.%s.%s", reduction, type);
    struct op_reducer reducer = {0};
    reducer.update =
        ops_decode_atomic(ptx_mnemonic_parse(&lowering->scratch, spelling, strlen(spelling)),
                          flushes ? PTX_GLOBAL : PTX_SHARED, &reducer.mode);
    return reducer;
}

static void find_reducers(struct lowering *lowering, struct op_bulk *bulk) {
    static const char *const numbers[TENSOR_TYPE_COUNT] = {
        "", "", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32", "f32", "f32"};
    static const char *const bits[TENSOR_TYPE_COUNT] = {"", "", "b32", "b32", "b64", "b64", "",
                                                        "", "", "",    "",    "",    ""};
    const char *name = bulk->reduction;
    if (bulk->form != BULK_OF_TENSOR) {
        bulk->item_size = ptx_type_size(lowering->mnemonic->types[0]);
        bulk->reducers[0] =
            find_reducer(lowering, name, ptx_type_name(lowering->mnemonic->types[0]), false);
        if (!bulk->reducers[0].update || bulk->item_size > 8)
            lower_refuse(lowering);
        return;
    }
    bool is_bitwise = string_equals(name, "and") || string_ends_with(name, "or");
    for (unsigned type = 0; type < TENSOR_TYPE_COUNT; type++)
        bulk->reducers[type] = find_reducer(lowering, name, (is_bitwise ? bits : numbers)[type],
                                            type == TENSOR_F32_FTZ || type == TENSOR_TF32_FTZ);
}

static void emit(struct lowering *lowering, struct draft *draft) {
    struct op_bulk *bulk = draft->bulk;
    if (bulk->reduction)
        find_reducers(lowering, bulk);
    lower_emit_list(lowering, OP_BULK_COPY, NULL, 0, draft->sources, draft->count)->memory =
        (struct op_memory){.window = bulk->to_global ? 0 : SHARED_WINDOW,
                           .element_size = 8,
                           .size = TENSOR_MAP_UNIT,
                           .scope = bulk->reduction && bulk->to_global ? SCOPE_DEVICE : SCOPE_NONE,
                           .bulk = bulk};
}

static bool has_other_mode(const struct ptx_mnemonic *mnemonic) {
    static const char *const starts[] = {"im2col", "tile::", "cta_group::2", "cp_mask"};
    for (unsigned word = 0; word < mnemonic->word_count; word++)
        for (size_t i = 0; i < COUNT_OF(starts); i++)
            if (string_starts_with(mnemonic->words[word], starts[i]))
                return true;
    return false;
}

static void lower_transfer(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    struct draft draft = begin(lowering);
    struct op_bulk *bulk = draft.bulk;
    bulk->form = ptx_has(mnemonic, "tensor") ? BULK_OF_TENSOR : BULK_OF_BYTES;
    bulk->to_global = mnemonic->space == PTX_GLOBAL;
    bulk->from_global = !bulk->to_global && ptx_has(mnemonic, "global");
    bulk->multicasts = ptx_has(mnemonic, "multicast::cluster");
    unsigned count = 2 + (bulk->form == BULK_OF_BYTES) + !bulk->to_global + bulk->multicasts;
    if (has_other_mode(mnemonic) || (bulk->multicasts && !bulk->from_global))
        lower_refuse(lowering);
    if (!lower_expect(lowering, count, count + 1))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands, *next = operands + 2,
                             *tensor = &operands[bulk->to_global ? BULK_TO : BULK_FROM];
    take_address(lowering, &draft, BULK_TO, &operands[BULK_TO]);
    take_address(lowering, &draft, BULK_FROM, &operands[BULK_FROM]);
    if (bulk->form == BULK_OF_BYTES)
        draft.sources[BULK_SIZE] = lower_source(lowering, next++, PTX_U32);
    else if (tensor->count == 2 && bulk->to_global != bulk->from_global && !lowering->unsupported)
        take_rest(lowering, &draft, &tensor->elements[1], PTX_S32);
    else
        lower_refuse(lowering);
    if (!bulk->to_global)
        take_address(lowering, &draft, BULK_BARRIER, next++);
    if (bulk->multicasts)
        draft.sources[BULK_BLOCKS] = lower_source(lowering, next, PTX_U32);
    emit(lowering, &draft);
}

void lower_group(struct lowering *lowering, enum group_kind kind) {
    bool waits = ptx_has(lowering->mnemonic, "wait_group");
    if (!lower_expect(lowering, waits, waits))
        return;
    struct op *op = lower_emit(lowering, waits ? OP_GROUP_WAIT : OP_GROUP_COMMIT);
    op->group.kind = kind;
    op->group.pending = waits ? lowering->instruction->operands[0].value : 0;
}

void lower_bulk_copy(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    if (ptx_has(mnemonic, "commit_group") || ptx_has(mnemonic, "wait_group"))
        lower_group(lowering, GROUP_OF_BULK_COPIES);
    else if (!ptx_has(mnemonic, "prefetch"))
        lower_transfer(lowering);
}

void lower_signalling_store(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    struct draft draft = begin(lowering);
    unsigned size = ptx_type_size(mnemonic->types[0]);
    if (!ptx_has(mnemonic, "mbarrier::complete_tx::bytes") || (size != 4 && size != 8))
        lower_refuse(lowering);
    if (!lower_expect(lowering, 3, 3))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    draft.bulk->form = BULK_OF_VALUES;
    draft.bulk->item_size = size;
    take_address(lowering, &draft, BULK_TO, &operands[0]);
    take_rest(lowering, &draft, &operands[1], mnemonic->types[0]);
    take_address(lowering, &draft, BULK_BARRIER, &operands[2]);
    size *= draft.count - BULK_REST;
    if (size > TENSOR_MAP_UNIT || size & (size - 1))
        lower_refuse(lowering);
    emit(lowering, &draft);
}

static uint32_t whole_address(struct lowering *lowering, const struct ptx_operand *address) {
    uint32_t base = lower_address(lowering, address), wide = lower_new_value(lowering, true),
             sum = lower_new_value(lowering, true);
    lower_move(lowering, wide, base, false);
    lower_helper(lowering, HELPER_ADD, sum, wide, lower_literal(lowering, address->value, true), 0);
    return sum;
}

void lower_tensor_map(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    const struct ptx_operand *operands = lowering->instruction->operands;
    unsigned field = 0;
    while (field < TENSOR_FIELD_COUNT && !ptx_has(mnemonic, tensor_map_field_names[field]))
        field++;
    bool copies = field == TENSOR_FIELD_COUNT, has_index = !copies && field >= TENSOR_FIELD_BOX;
    unsigned count = 2 + (copies || has_index);
    if (copies && !ptx_has(mnemonic, "cp_fenceproxy"))
        lower_refuse(lowering);
    if (!lower_expect(lowering, count, count))
        return;
    uint32_t sources[] = {
        lower_address(lowering, operands),
        copies ? whole_address(lowering, &operands[1])
               : lower_source(lowering, &operands[count - 1], mnemonic->types[0]),
        has_index ? lower_source(lowering, &operands[1], PTX_U32) : ZERO_VALUE,
    };
    lower_emit_list(lowering, OP_MAP_UPDATE, NULL, 0, sources, 3)->memory =
        (struct op_memory){.offset = operands[0].value,
                           .window = address_window(mnemonic->space),
                           .element_size = 4,
                           .size = TENSOR_MAP_UNIT,
                           .operation = field};
}
