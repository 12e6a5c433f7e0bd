#include "ptx/analysis/contract.h"

#include "ptx/mnemonic.h"

#include <string.h>

enum { FMA_OPERANDS = 4 };

struct product {
    uint32_t index;
    uint32_t other_uses, sums;
    bool kept; /* Some sum takes it rounded after all. */
};

struct register_facts {
    uint32_t reads, writes;
    uint32_t written_until;  /* One past the latest instruction seen so far that writes it. */
    struct product *product; /* That it holds. */
    bool negated;
    const struct ptx_instruction *negation; /* The neg that wrote it, if it has one reader. */
};

struct instruction_facts {
    struct product *passes_on;
    struct product *terms[2];
};

struct contraction {
    struct arena scratch, *arena;
    const struct ptx_function *function;
    const struct ptx_flow *flow;
    struct register_facts *registers;
    struct instruction_facts *facts;
    const struct ptx_instruction **out;
};

static void count_uses(struct register_facts *registers, const struct ptx_operand *operand,
                       bool is_result) {
    if (operand->kind == PTX_REGISTER) {
        registers[operand->index].reads += !is_result;
        registers[operand->index].writes += is_result;
    }
    for (uint32_t i = 0; i < operand->count; i++)
        count_uses(registers, &operand->elements[i], is_result);
}

static void note_writes(struct register_facts *registers, const struct ptx_operand *result,
                        uint32_t index) {
    if (result && result->kind == PTX_REGISTER)
        registers[result->index].written_until = index + 1;
    for (uint32_t i = 0; result && i < result->count; i++)
        note_writes(registers, &result->elements[i], index);
}

static bool is_unrounded(const struct ptx_instruction *instruction) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    unsigned allowed =
        1 + ptx_has(mnemonic, "ftz") + (mnemonic->opcode != PTX_OP_MUL && ptx_has(mnemonic, "sat"));
    return ptx_type_is_float(mnemonic->types[0]) && mnemonic->types[0] != PTX_F32X2 &&
           mnemonic->word_count == allowed && instruction->operand_count == 3;
}

/* Whether instruction `later` can read the sources of `earlier` in its place. */
static bool can_take_over(const struct contraction *self, uint32_t earlier, uint32_t later) {
    const struct ptx_instruction *instruction = &self->function->instructions[earlier];
    for (unsigned i = 1; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == PTX_REGISTER &&
            self->registers[instruction->operands[i].index].written_until > earlier)
            return false;
    return self->flow->block_of[earlier] == self->flow->block_of[later];
}

static bool have_one_format(const struct ptx_mnemonic *a, const struct ptx_mnemonic *b) {
    return a->types[0] == b->types[0] && ptx_has(a, "ftz") == ptx_has(b, "ftz");
}

/* The product that an operand of instruction `index` holds, if its factors can still be had. */
static struct product *product_in(const struct contraction *self, uint32_t index, unsigned place) {
    const struct ptx_operand *operand = &self->function->instructions[index].operands[place];
    struct product *product =
        operand->kind == PTX_REGISTER ? self->registers[operand->index].product : NULL;
    return product && can_take_over(self, product->index, index) ? product : NULL;
}

/* Replaces instruction `index` by an fma with its result, type and modifiers. */
static void write_fma(struct contraction *self, uint32_t index, const struct ptx_operand *operands,
                      bool negates_product, bool negates_addend) {
    const struct ptx_instruction *original = &self->function->instructions[index];
    const char *spelling = arena_format(
        &self->scratch, "fma%s%s%s", negates_product ? ".negate_product" : "",
        negates_addend ? ".negate_addend" : "", strchr(original->mnemonic->spelling, '.'));
    struct ptx_instruction *fused = arena_copy(self->arena, original, sizeof *original);
    fused->mnemonic = ptx_mnemonic_parse(self->arena, spelling, strlen(spelling));
    fused->operand_count = FMA_OPERANDS;
    fused->operands = arena_copy(self->arena, operands, FMA_OPERANDS * sizeof *operands);
    self->out[index] = fused;
}

/* This changes no result, and saves an instruction. */
static void absorb_negation(struct contraction *self, uint32_t index) {
    const struct ptx_instruction *fma = &self->function->instructions[index];
    struct ptx_operand operands[FMA_OPERANDS];
    memcpy(operands, fma->operands, sizeof operands);
    for (unsigned place = 1; place < FMA_OPERANDS; place++) {
        const struct ptx_instruction *neg = operands[place].kind == PTX_REGISTER
                                                ? self->registers[operands[place].index].negation
                                                : NULL;
        if (!neg || !have_one_format(neg->mnemonic, fma->mnemonic) ||
            !can_take_over(self, neg - self->function->instructions, index))
            continue;
        operands[place] = neg->operands[1];
        self->out[neg - self->function->instructions] = NULL;
        write_fma(self, index, operands, place < 3, place == 3);
        return;
    }
}

static void trace_sum(struct contraction *self, uint32_t index) {
    const struct ptx_mnemonic *sum = self->function->instructions[index].mnemonic;
    struct product *terms[] = {product_in(self, index, 1), product_in(self, index, 2)};
    for (unsigned side = 0; side < 2 && terms[0] != terms[1]; side++) {
        if (!terms[side])
            continue;
        const struct ptx_mnemonic *mul = self->function->instructions[terms[side]->index].mnemonic;
        if (have_one_format(mul, sum)) {
            self->facts[index].terms[side] = terms[side];
            terms[side]->other_uses--;
            terms[side]->sums++;
        }
    }
}

static void trace(struct contraction *self, uint32_t index) {
    const struct ptx_instruction *instruction = &self->function->instructions[index];
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    if ((opcode == PTX_OP_ADD || opcode == PTX_OP_SUB) && is_unrounded(instruction))
        trace_sum(self, index);
    if (opcode == PTX_OP_FMA && instruction->operand_count == FMA_OPERANDS &&
        ptx_has(instruction->mnemonic, "rn"))
        absorb_negation(self, index);
    if (instruction->guard || instruction->operand_count < 2 ||
        instruction->operands[0].kind != PTX_REGISTER)
        return;
    struct register_facts *result = &self->registers[instruction->operands[0].index];
    bool negates = opcode == PTX_OP_NEG && ptx_type_is_float(instruction->mnemonic->types[0]);
    if (result->writes != 1 || result->reads == 0)
        return;
    if (negates && result->reads == 1)
        result->negation = instruction;
    if (opcode == PTX_OP_MUL && is_unrounded(instruction)) {
        result->product = ARENA_NEW(&self->scratch, struct product);
        *result->product = (struct product){.index = index, .other_uses = result->reads};
    } else if ((negates || opcode == PTX_OP_MOV) && product_in(self, index, 1)) {
        const struct register_facts *source = &self->registers[instruction->operands[1].index];
        result->product = source->product;
        result->negated = source->negated != negates;
        result->product->other_uses += result->reads - 1;
    }
    self->facts[index].passes_on = result->product;
}

static bool is_fusible(const struct product *product) {
    return product && product->sums > 0 && product->other_uses == 0 && !product->kept;
}

static void fuse(struct contraction *self, uint32_t index, unsigned side) {
    const struct ptx_instruction *sum = &self->function->instructions[index];
    struct product **terms = self->facts[index].terms;
    const struct ptx_operand *factors = self->function->instructions[terms[side]->index].operands;
    const struct ptx_operand operands[] = {sum->operands[0], factors[1], factors[2],
                                           sum->operands[2 - side]};
    bool subtracts = sum->mnemonic->opcode == PTX_OP_SUB;
    bool negated = self->registers[sum->operands[1 + side].index].negated != (subtracts && side);
    write_fma(self, index, operands, negated, subtracts && !side);
    if (terms[!side])
        terms[!side]->kept = true;
    terms[0] = terms[1] = NULL;
}

static void fuse_all(struct contraction *self, uint32_t most_sums) {
    for (uint32_t i = 0; i < self->function->instruction_count; i++)
        for (unsigned side = 0; side < 2; side++)
            if (is_fusible(self->facts[i].terms[side]) &&
                self->facts[i].terms[side]->sums <= most_sums)
                fuse(self, i, side);
}

const struct ptx_instruction **ptx_contract(struct arena *arena,
                                            const struct ptx_function *function,
                                            const struct ptx_flow *flow) {
    uint32_t count = function->instruction_count;
    struct contraction self = {.arena = arena, .function = function, .flow = flow};
    self.registers = ARENA_ARRAY(&self.scratch, struct register_facts, function->register_count);
    self.facts = ARENA_ARRAY(&self.scratch, struct instruction_facts, count);
    self.out = ARENA_ARRAY(arena, const struct ptx_instruction *, count);
    /* The caller reads a result that is returned in a register. */
    for (uint32_t i = 0; i < function->result_count; i++)
        if (function->results[i]->in_register)
            count_uses(self.registers, function->results[i]->in_register, false);
    for (uint32_t i = 0; i < count; i++) {
        const struct ptx_instruction *instruction = self.out[i] = &function->instructions[i];
        for (uint32_t j = 0; j < instruction->operand_count; j++)
            count_uses(self.registers, &instruction->operands[j],
                       j == 0 && ptx_result_of(instruction));
    }
    for (uint32_t i = 0; i < count; i++) {
        trace(&self, i);
        note_writes(self.registers, ptx_result_of(&function->instructions[i]), i);
    }
    fuse_all(&self, 1);
    fuse_all(&self, UINT32_MAX);
    for (uint32_t i = 0; i < count; i++)
        if (is_fusible(self.facts[i].passes_on))
            self.out[i] = NULL;
    arena_free(&self.scratch);
    return self.out;
}

bool ptx_is_contracted(const struct ptx_instruction *instruction) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    return mnemonic->opcode == PTX_OP_FMA && instruction->operand_count == FMA_OPERANDS &&
           ptx_type_is_float(mnemonic->types[0]) && !ptx_has(mnemonic, "rn") &&
           !ptx_has(mnemonic, "rz") && !ptx_has(mnemonic, "rm") && !ptx_has(mnemonic, "rp");
}
