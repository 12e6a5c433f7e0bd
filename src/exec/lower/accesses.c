/* Lowers the instructions that touch or order memory. */
#include "base/heap.h"
#include "exec/addresses.h"
#include "exec/lower/lowering.h"

enum { MOST_ELEMENTS = 8 };

enum op_scope program_scope_of(const struct ptx_mnemonic *mnemonic) {
    static const char *const strong[] = {"volatile", "relaxed", "acquire", "release", "mmio", "cv"};
    if (ptx_has(mnemonic, "cta"))
        return SCOPE_BLOCK;
    if (mnemonic->opcode != PTX_OP_LD && mnemonic->opcode != PTX_OP_LDU &&
        mnemonic->opcode != PTX_OP_ST)
        return SCOPE_DEVICE;
    for (size_t i = 0; i < COUNT_OF(strong); i++)
        if (ptx_has(mnemonic, strong[i]))
            return SCOPE_DEVICE;
    return SCOPE_NONE;
}

static uint64_t window_of(const struct lowering *lowering, const struct ptx_operand *address) {
    enum ptx_space space = lowering->mnemonic->space;
    if (space == PTX_GENERIC && address->kind == PTX_ADDRESS &&
        address->elements[0].kind == PTX_VARIABLE)
        space = address->elements[0].variable->space;
    if (ptx_has(lowering->mnemonic, "shared::cluster"))
        space = PTX_SHARED;
    /* A kernel's parameter has a generic address, and a function's is in local memory. */
    return address_window(space == PTX_PARAM && !lowering->function->is_kernel ? PTX_LOCAL : space);
}

static struct op_memory describe(const struct lowering *lowering, const struct ptx_operand *address,
                                 unsigned element_size, unsigned count) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    return (struct op_memory){
        .offset = address->value,
        .window = window_of(lowering, address),
        .element_size = element_size,
        .size = element_size * count,
        .scope = program_scope_of(mnemonic),
        .releases = ptx_has(mnemonic, "release") || ptx_has(mnemonic, "acq_rel"),
        .is_relaxed = ptx_has(mnemonic, "relaxed"),
    };
}

static unsigned element_size_of(const struct lowering *lowering) {
    unsigned size = ptx_type_size(lowering->mnemonic->types[0]);
    return size > 8 ? 8 : size;
}

/* Gives the values of an access's data, and returns how many there are. */
static unsigned data_values(struct lowering *lowering, const struct ptx_operand *operand,
                            bool is_result, uint32_t *values) {
    enum ptx_type type = lowering->mnemonic->types[0];
    unsigned count, size = ptx_type_size(type);
    const struct ptx_operand *elements = lower_elements(operand, &count);
    if (type == PTX_B128 && operand->kind == PTX_REGISTER &&
        lowering->function->registers[operand->index].type == PTX_B128) {
        values[0] = lowering->register_values[operand->index];
        values[1] = values[0] + 1;
        return 2;
    }
    if (!size || size > 8 || count != lowering->mnemonic->vector_size || count > MOST_ELEMENTS ||
        count * size > LARGEST_ACCESS) {
        lower_refuse(lowering);
        return 0;
    }
    for (unsigned i = 0; i < count; i++)
        values[i] = is_result ? lower_result(lowering, &elements[i], type, false)
                              : lower_source(lowering, &elements[i], type);
    return count;
}

/* A vector's elements that are _ are not written. False if it has none. */
static bool lower_partial_store(struct lowering *lowering, const uint32_t *values, unsigned count,
                                unsigned size) {
    const struct ptx_operand *address = lowering->instruction->operands, *data = address + 1;
    bool has_sink = false;
    for (unsigned i = 0; data->kind == PTX_VECTOR && i < count; i++)
        has_sink |= data->elements[i].kind == PTX_SINK;
    for (unsigned i = 0; has_sink && i < count; i++) {
        if (data->elements[i].kind == PTX_SINK)
            continue;
        const uint32_t sources[] = {values[0], values[1 + i]};
        struct op *op = lower_emit_list(lowering, OP_STORE, NULL, 0, sources, 2);
        op->memory = describe(lowering, address, size, 1);
        op->memory.offset += i * size;
    }
    return has_sink;
}

static void lower_transfer(struct lowering *lowering, bool is_store) {
    if (ptx_has(lowering->mnemonic, "bulk"))
        lower_refuse(lowering);
    if (!lower_expect(lowering, 2, 3))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands,
                             *address = &operands[!is_store];
    uint32_t values[1 + MOST_ELEMENTS], *data = values + 1;
    unsigned count = data_values(lowering, &operands[is_store], !is_store, data);
    unsigned size = element_size_of(lowering);
    if (!count || (lowering->mnemonic->space == PTX_PARAM &&
                   lower_parameter_access(lowering, address, data, count, size, is_store)))
        return;
    values[0] = lower_address(lowering, address);
    if (is_store && lower_partial_store(lowering, values, count, size))
        return;
    struct op *op = is_store ? lower_emit_list(lowering, OP_STORE, NULL, 0, values, 1 + count)
                             : lower_emit_list(lowering, OP_LOAD, data, count, values, 1);
    op->memory = describe(lowering, address, size, count);
    op->is_signed = ptx_type_is_signed(lowering->mnemonic->types[0]);
}

void lower_load(struct lowering *lowering) {
    lower_transfer(lowering, false);
}

void lower_store(struct lowering *lowering) {
    if (ptx_has(lowering->mnemonic, "async"))
        lower_signalling_store(lowering);
    else
        lower_transfer(lowering, true);
}

void lower_atomic(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    if (ptx_has(mnemonic, "async")) {
        lower_signalling_store(lowering);
        return;
    }
    unsigned has_result = mnemonic->opcode == PTX_OP_ATOM, swaps = ptx_has(mnemonic, "cas");
    struct op_atomic *atomic = ARENA_NEW(lowering->arena, struct op_atomic);
    for (int shared = 0; shared < 2; shared++)
        atomic->update[shared] =
            ops_decode_atomic(mnemonic, shared ? PTX_SHARED : PTX_GLOBAL, &atomic->mode[shared]);
    atomic->is_128_bits = mnemonic->types[0] == PTX_B128;
    if (!(atomic->is_128_bits || (atomic->update[0] && atomic->update[1])))
        lower_refuse(lowering);
    if (!lower_expect(lowering, has_result + swaps + 2, has_result + swaps + 3))
        return;
    atomic->swaps = swaps;
    atomic->adds_integers = ptx_has(mnemonic, "add") && !ptx_type_is_float(mnemonic->types[0]);
    atomic->replaces = ptx_has(mnemonic, "exch");
    const struct ptx_operand *operands = lowering->instruction->operands,
                             *address = &operands[has_result];
    uint32_t results[MOST_ELEMENTS],
        sources[1 + 2 * MOST_ELEMENTS] = {lower_address(lowering, address)};
    unsigned count = data_values(lowering, address + 1, false, sources + 1), result_count = 0;
    if (swaps)
        data_values(lowering, address + 2, false, sources + 1 + count);
    if (has_result && operands[0].kind != PTX_SINK)
        result_count = data_values(lowering, &operands[0], true, results);
    struct op *op = lower_emit_list(lowering, OP_ATOMIC, results, result_count, sources,
                                    1 + count + swaps * count);
    op->memory = describe(lowering, address, element_size_of(lowering), count);
    op->memory.atomic = atomic;
}

void lower_fence(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    if (!ptx_has(mnemonic, "proxy"))
        lower_emit(lowering, OP_FENCE)->memory.scope = program_scope_of(mnemonic);
    else if (ptx_has(mnemonic, "async::generic") ||
             (ptx_has(mnemonic, "async") && mnemonic->space != PTX_GLOBAL))
        lower_emit(lowering, OP_PROXY_FENCE);
}

static struct op *emit_mbarrier(struct lowering *lowering, enum mbarrier_operation operation,
                                const struct ptx_operand *result, const struct ptx_operand *address,
                                uint32_t first, uint32_t second) {
    bool tests = operation == MBARRIER_TEST || operation == MBARRIER_TEST_PARITY;
    uint32_t sources[] = {lower_address(lowering, address), first, second};
    uint32_t value = result ? lower_result(lowering, result, tests ? PTX_PRED : PTX_B64, false) : 0;
    struct op *op = lower_emit_list(lowering, OP_MBARRIER, &value, result != NULL, sources, 3);
    op->memory = describe(lowering, address, 8, 1);
    op->memory.operation = operation;
    return op;
}

static void lower_async_copy(struct lowering *lowering) {
    if (!lower_expect(lowering, 3, 5))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands, *limit = &operands[3];
    int64_t size = operands[2].value;
    if (operands[2].kind != PTX_INTEGER || (size != 4 && size != 8 && size != 16)) {
        lower_refuse(lowering);
        return;
    }
    bool limited =
        lowering->instruction->operand_count > 3u + ptx_has(lowering->mnemonic, "L2::cache_hint");
    bool by_predicate = limited && limit->kind == PTX_REGISTER &&
                        lowering->function->registers[limit->index].type == PTX_PRED;
    uint32_t sources[] = {
        lower_address(lowering, &operands[0]),
        lower_address(lowering, &operands[1]),
        limited && !by_predicate ? lower_source(lowering, limit, PTX_U32)
                                 : lower_literal(lowering, size, false),
        by_predicate ? lower_source(lowering, limit, PTX_PRED) : ZERO_VALUE,
    };
    lower_emit_list(lowering, OP_ASYNC_COPY, NULL, 0, sources, 4)->memory =
        (struct op_memory){.offset = operands[0].value,
                           .window = SHARED_WINDOW,
                           .element_size = size > 4 ? 8 : 4,
                           .size = size};
}

void lower_copy(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    const struct ptx_operand *operands = lowering->instruction->operands;
    if (!ptx_has(mnemonic, "async")) {
        lower_refuse(lowering);
    } else if (ptx_has(mnemonic, "bulk")) {
        lower_bulk_copy(lowering);
    } else if (ptx_has(mnemonic, "commit_group")) {
        lower_emit(lowering, OP_ASYNC_COMMIT);
    } else if (ptx_has(mnemonic, "wait_all")) {
        lower_emit(lowering, OP_ASYNC_COMMIT);
        lower_emit(lowering, OP_ASYNC_WAIT);
    } else if (ptx_has(mnemonic, "wait_group")) {
        if (lower_expect(lowering, 1, 1))
            lower_emit(lowering, OP_ASYNC_WAIT)->literal = operands[0].value;
    } else if (ptx_has(mnemonic, "mbarrier")) {
        if (lower_expect(lowering, 1, 1))
            emit_mbarrier(lowering, MBARRIER_AFTER_COPIES, NULL, operands,
                          lower_literal(lowering, ptx_has(mnemonic, "noinc"), false), ZERO_VALUE);
    } else {
        lower_async_copy(lowering);
    }
}

static void lower_arrival(struct lowering *lowering, enum mbarrier_operation operation) {
    if (!lower_expect(lowering, 2, 3))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    uint32_t one = lower_literal(lowering, 1, false);
    uint32_t given = lowering->instruction->operand_count == 3
                         ? lower_source(lowering, &operands[2], PTX_U32)
                         : one;
    bool expects = ptx_has(lowering->mnemonic, "expect_tx");
    emit_mbarrier(lowering, operation, &operands[0], &operands[1], expects ? one : given,
                  expects ? given : ZERO_VALUE);
}

void lower_mbarrier(struct lowering *lowering) {
    const struct ptx_mnemonic *mnemonic = lowering->mnemonic;
    const struct ptx_operand *operands = lowering->instruction->operands;
    const char *verb = mnemonic->word_count ? mnemonic->words[0] : "";
    bool initializes = string_equals(verb, "init"), expects = string_equals(verb, "expect_tx");
    if (string_starts_with(verb, "arrive")) {
        lower_arrival(lowering, string_equals(verb, "arrive") ? MBARRIER_ARRIVE : MBARRIER_DROP);
    } else if (string_ends_with(verb, "_wait") && lower_expect(lowering, 3, 4)) {
        bool parity = ptx_has(mnemonic, "parity");
        emit_mbarrier(lowering, parity ? MBARRIER_TEST_PARITY : MBARRIER_TEST, &operands[0],
                      &operands[1],
                      lower_source(lowering, &operands[2], parity ? PTX_U32 : PTX_B64), ZERO_VALUE);
    } else if (string_equals(verb, "pending_count") && lower_expect(lowering, 2, 2)) {
        uint32_t state = lower_source(lowering, &operands[1], PTX_B64);
        lower_helper(lowering, HELPER_EXTRACT, lower_result(lowering, operands, PTX_B32, false),
                     state, ZERO_VALUE, 32 | MBARRIER_PENDING_SHIFT << 16);
    } else if (string_equals(verb, "inval") && lower_expect(lowering, 1, 1)) {
        emit_mbarrier(lowering, MBARRIER_INVALIDATE, NULL, operands, ZERO_VALUE, ZERO_VALUE);
    } else if ((initializes || expects || string_equals(verb, "complete_tx")) &&
               lower_expect(lowering, 2, 2)) {
        emit_mbarrier(lowering,
                      initializes ? MBARRIER_INIT
                      : expects   ? MBARRIER_EXPECT
                                  : MBARRIER_COMPLETE,
                      NULL, operands, lower_source(lowering, &operands[1], PTX_U32), ZERO_VALUE);
    } else {
        lower_refuse(lowering);
    }
}
