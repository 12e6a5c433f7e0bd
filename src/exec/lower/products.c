/* Lowers wgmma, and marks what other instructions do with its sums. */
#include "base/heap.h"
#include "exec/addresses.h"
#include "exec/async_ops.h"
#include "exec/lower/lowering.h"
#include "ptx/mnemonic.h"

#include <string.h>

/* ---- The product ---- */

static bool types_fit(const struct tile_form *form) {
    enum ptx_type a = form->a.type, b = form->b.type, sum = form->sum_type;
    bool is_real = sum == PTX_F32 || sum == PTX_F16;
    if (a == PTX_E4M3 || a == PTX_E5M2)
        return is_real && (b == PTX_E4M3 || b == PTX_E5M2);
    if (a == PTX_S8 || a == PTX_U8)
        return sum == PTX_S32 && (b == PTX_S8 || b == PTX_U8);
    return a == b && (a == PTX_B1 ? sum == PTX_S32
                                  : is_real && (a == PTX_F16 || a == PTX_BF16 || a == PTX_TF32));
}

static bool read_form(const struct ptx_mnemonic *mnemonic, struct tile_form *form) {
    *form = (struct tile_form){.sum_type = mnemonic->types[0],
                               .a.type = mnemonic->types[1],
                               .b.type = mnemonic->types[2],
                               .saturates = ptx_has(mnemonic, "satfinite")};
    for (unsigned i = 0; i < mnemonic->word_count; i++)
        if (string_starts_with(mnemonic->words[i], "m64n"))
            form->columns = strtoul(mnemonic->words[i] + strlen("m64n"), NULL, 10);
    return !ptx_has(mnemonic, "sp") && form->columns && form->columns % 8 == 0 &&
           form->columns <= TILE_MOST_COLUMNS && types_fit(form);
}

/* After the two signs, an operand in shared memory says whether it is transposed. */
static void read_flags(struct lowering *lowering, struct op_product *product) {
    struct tile_form *form = &product->tile;
    bool has_signs = form->sum_type != PTX_S32, transposes = ptx_type_size(form->a.type) == 2;
    unsigned count = 4 + 2 * has_signs + transposes * (2 - product->a_in_registers);
    if (!lower_expect(lowering, count, count))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    form->negates = has_signs && (operands[4].value < 0) != (operands[5].value < 0);
    form->a.is_transposed = transposes && !product->a_in_registers && operands[6].value;
    form->b.is_transposed = transposes && operands[count - 1].value;
}

static void lower_multiply(struct lowering *lowering) {
    struct op_product *product = ARENA_NEW(lowering->arena, struct op_product);
    if (!read_form(lowering->mnemonic, &product->tile))
        lower_refuse(lowering);
    if (!lower_expect(lowering, 4, 8))
        return;
    const struct ptx_operand *operands = lowering->instruction->operands;
    unsigned sum_count, a_count, count = PRODUCT_A;
    const struct ptx_operand *sums = lower_elements(&operands[0], &sum_count),
                             *a = lower_elements(&operands[1], &a_count);
    product->a_in_registers = a_count == 4;
    read_flags(lowering, product);
    if (sum_count != product->tile.columns / (product->tile.sum_type == PTX_F16 ? 4 : 2) ||
        (a_count != 1 && a_count != 4))
        lower_refuse(lowering);
    if (lowering->unsupported)
        return;
    uint32_t sources[PRODUCT_A + 4 + TILE_MOST_COLUMNS / 2];
    sources[PRODUCT_B] = lower_source(lowering, &operands[2], PTX_B64);
    sources[PRODUCT_KEEPS_SUMS] = lower_source(lowering, &operands[3], PTX_PRED);
    for (unsigned i = 0; i < a_count; i++)
        sources[count++] = lower_source(lowering, &a[i], a_count == 1 ? PTX_B64 : PTX_B32);
    uint32_t *followed =
        lowering->followed ? ARENA_ARRAY(lowering->arena, uint32_t, sum_count) : NULL;
    for (unsigned i = 0; i < sum_count; i++) {
        if (sums[i].kind != PTX_REGISTER ||
            lower_is_wide(lowering, lowering->register_values[sums[i].index])) {
            lower_refuse(lowering);
            return;
        }
        sources[count + i] = lowering->register_values[sums[i].index];
        if (followed)
            followed[i] = lowering->followed[sums[i].index];
    }
    product->followed = followed;
    lower_emit_list(lowering, OP_TILE_PRODUCT, sources + count, sum_count, sources,
                    count + sum_count)
        ->memory = (struct op_memory){
        .window = SHARED_WINDOW, .element_size = 8, .size = TENSOR_MAP_UNIT, .product = product};
}

void lower_product(struct lowering *lowering) {
    if (ptx_has(lowering->mnemonic, "mma_async"))
        lower_multiply(lowering);
    else if (!ptx_has(lowering->mnemonic, "fence"))
        lower_group(lowering, GROUP_OF_PRODUCTS);
}

/* ---- Its sums. Compilers copy them about while they are under way, which is no use of them. ----
 */

static uint32_t number_of(const struct lowering *lowering, const struct ptx_operand *operand) {
    return operand->kind == PTX_REGISTER ? lowering->followed[operand->index] : 0;
}

static bool has_followed(const struct lowering *lowering, const struct ptx_operand *operand) {
    unsigned count;
    const struct ptx_operand *elements = lower_elements(operand, &count);
    for (unsigned i = 0; i < count; i++)
        if (number_of(lowering, &elements[i]))
            return true;
    return false;
}

static bool is_copy(const struct ptx_instruction *instruction) {
    return instruction->mnemonic->opcode == PTX_OP_MOV && instruction->operand_count == 2;
}

/* Whether that adds any. */
static bool follow_results(struct lowering *lowering, const struct ptx_instruction *instruction) {
    const struct ptx_operand *result = ptx_result_of(instruction);
    if (!result || !(instruction->mnemonic->opcode == PTX_OP_WGMMA ||
                     (is_copy(instruction) && has_followed(lowering, &instruction->operands[1]))))
        return false;
    unsigned count, before = lowering->program->followed_count;
    const struct ptx_operand *elements = lower_elements(result, &count);
    for (unsigned i = 0; i < count; i++)
        if (elements[i].kind == PTX_REGISTER && !lowering->followed[elements[i].index])
            lowering->followed[elements[i].index] = ++lowering->program->followed_count;
    return lowering->program->followed_count > before;
}

void lower_follow_sums(struct lowering *lowering) {
    const struct ptx_function *function = lowering->function;
    if (!function->is_kernel || !lower_function_has(lowering, PTX_OP_WGMMA))
        return;
    lowering->followed = ARENA_ARRAY(&lowering->scratch, uint32_t, function->register_count);
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t i = 0; i < function->instruction_count; i++)
            grew |= follow_results(lowering, &function->instructions[i]);
    }
}

static void emit_note(struct lowering *lowering, enum sums_event event, uint32_t to,
                      uint32_t from) {
    lower_emit(lowering, OP_SUMS)->sums = (struct op_sums){event, to, from};
}

/* A pair that is put together waits for both halves. */
static void note_copy(struct lowering *lowering, uint32_t to, const struct ptx_operand *source) {
    unsigned count;
    const struct ptx_operand *elements = lower_elements(source, &count);
    for (unsigned i = 0; i < count; i++)
        emit_note(lowering, i ? SUMS_JOINED : SUMS_COPIED, to, number_of(lowering, &elements[i]));
}

void lower_note_sums(struct lowering *lowering) {
    const struct ptx_instruction *instruction = lowering->instruction;
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    const struct ptx_operand *result = ptx_result_of(instruction), *elements;
    unsigned count;
    /* Sums that the compiler keeps in local memory are not followed there. */
    bool uses = !is_copy(instruction) && mnemonic->opcode != PTX_OP_SELP &&
                mnemonic->opcode != PTX_OP_WGMMA && mnemonic->space != PTX_LOCAL;
    for (uint32_t at = result != NULL; uses && at < instruction->operand_count; at++) {
        elements = lower_elements(&instruction->operands[at], &count);
        for (unsigned i = 0; i < count; i++)
            if (number_of(lowering, &elements[i]))
                emit_note(lowering, SUMS_USED, 0, number_of(lowering, &elements[i]));
    }
    if (!result || mnemonic->opcode == PTX_OP_WGMMA)
        return;
    elements = lower_elements(result, &count);
    for (unsigned i = 0; i < count; i++) {
        uint32_t to = number_of(lowering, &elements[i]);
        if (to && is_copy(instruction))
            note_copy(lowering, to, &instruction->operands[1]);
        else if (to)
            emit_note(lowering, SUMS_COPIED, to, 0);
    }
}
