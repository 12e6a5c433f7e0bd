/* A kernel may test an index against a whole array's extent and yet be meant to write only a part:
 * it is told where to begin, or the test is of its input, of which it writes a reduction. */
#include "checks/outputs/hole.h"
#include "ptx/mnemonic.h"

enum { LONGEST_CHAIN = 8 };

enum index_kind { INDEX_PLAIN, INDEX_MULTIPLE, INDEX_LOOP_COUNTER };

struct index_registers {
    const struct array_user *writer;
    struct index_register {
        const struct ptx_instruction *last_write;
        uint32_t write_count;
        bool feeds_store; /* The first store's address is computed from it. */
    } * items;
};

static uint32_t indices_of(const struct array_user *writer, const struct ptx_operand *operand) {
    return ptx_dependence_of(&writer->dependences, operand).traits & PTX_FROM_INDICES;
}

static bool mark(struct index_registers *registers, const struct ptx_operand *operand) {
    if (operand->kind != PTX_REGISTER || registers->items[operand->index].feeds_store)
        return false;
    return registers->items[operand->index].feeds_store = true;
}

static struct index_registers survey_registers(struct arena *arena,
                                               const struct array_user *writer) {
    const struct ptx_function *kernel = writer->dependences.function;
    struct index_registers registers = {
        writer, ARENA_ARRAY(arena, struct index_register, kernel->register_count)};
    const struct ptx_operand *address = ptx_address_of(writer->store);
    if (address)
        mark(&registers, address->elements);
    for (bool grows = true, is_first = true; grows; is_first = false) {
        grows = false;
        for (uint32_t at = kernel->instruction_count; at--;) {
            const struct ptx_instruction *each = &kernel->instructions[at];
            const struct ptx_operand *result = ptx_result_of(each);
            if (!result || result->kind != PTX_REGISTER)
                continue;
            struct index_register *written = &registers.items[result->index];
            written->last_write = each;
            written->write_count += is_first;
            for (uint32_t i = 1; written->feeds_store && i < each->operand_count; i++)
                grows |= mark(&registers, &each->operands[i]);
        }
    }
    return registers;
}

/* How an index differs from the one that the store uses. */
static enum index_kind kind_of(const struct index_registers *registers,
                               const struct ptx_operand *index) {
    uint32_t indices = indices_of(registers->writer, index);
    for (unsigned step = 0; step < LONGEST_CHAIN && index->kind == PTX_REGISTER; step++) {
        const struct index_register *own = &registers->items[index->index];
        if (own->feeds_store || !own->last_write)
            break;
        if (own->write_count > 1)
            return INDEX_LOOP_COUNTER;
        const struct ptx_instruction *made = own->last_write;
        enum ptx_opcode opcode = made->mnemonic->opcode;
        if (made->operand_count < 2 || indices_of(registers->writer, &made->operands[1]) != indices)
            break;
        if ((opcode == PTX_OP_SHL || opcode == PTX_OP_MUL || opcode == PTX_OP_MAD) &&
            made->operand_count > 2 && made->operands[2].kind == PTX_INTEGER)
            return INDEX_MULTIPLE;
        index = &made->operands[1];
    }
    return INDEX_PLAIN;
}

/* 1 or 2: the comparison's operand that is an index, if either is. */
static unsigned index_side(const struct array_user *writer, const struct ptx_instruction *test) {
    return indices_of(writer, &test->operands[1]) ? 1 : 2;
}

static bool begins_at_argument(const struct array_user *writer,
                               const struct ptx_instruction *test) {
    const struct ptx_dependences *all = &writer->dependences;
    struct ptx_dependence index = ptx_dependence_of(all, &test->operands[index_side(writer, test)]);
    for (const struct ptx_instruction *sum = all->function->instructions; sum < test; sum++) {
        enum ptx_opcode opcode = sum->mnemonic->opcode;
        if ((opcode != PTX_OP_ADD && opcode != PTX_OP_MAD) || !indices_of(writer, sum->operands))
            continue;
        for (uint32_t i = opcode == PTX_OP_MAD ? 3 : 1; i < sum->operand_count; i++) {
            struct ptx_dependence term = ptx_dependence_of(all, &sum->operands[i]);
            if (!(term.traits & PTX_FROM_INDICES) && term.arguments &&
                !(term.arguments & ~index.arguments))
                return true;
        }
    }
    return false;
}

/* Whether a loop takes that index on to the same limit, while the store's stays behind. */
static bool strides_to_limit(const struct index_registers *registers,
                             const struct ptx_instruction *test) {
    const struct array_user *writer = registers->writer;
    const struct ptx_dependences *all = &writer->dependences;
    unsigned side = index_side(writer, test);
    for (uint32_t i = 0; i < all->function->instruction_count; i++) {
        const struct ptx_instruction *other = &all->function->instructions[i];
        if (other->mnemonic->opcode != PTX_OP_SETP || other->operand_count < 3)
            continue;
        unsigned own = index_side(writer, other);
        if (indices_of(writer, &other->operands[own]) ==
                indices_of(writer, &test->operands[side]) &&
            ptx_dependence_of(all, &other->operands[3 - own]).arguments ==
                ptx_dependence_of(all, &test->operands[3 - side]).arguments &&
            kind_of(registers, &other->operands[own]) == INDEX_LOOP_COUNTER)
            return true;
    }
    return false;
}

bool extents_test_is_of_whole(const struct array_user *writer, const struct ptx_instruction *test) {
    struct arena arena = {0};
    struct index_registers registers = survey_registers(&arena, writer);
    bool is_of_whole =
        kind_of(&registers, &test->operands[index_side(writer, test)]) == INDEX_PLAIN &&
        !begins_at_argument(writer, test) && !strides_to_limit(&registers, test);
    arena_free(&arena);
    return is_of_whole;
}
