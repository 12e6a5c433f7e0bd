#include "instrument/emitter.h"

#include "base/heap.h"
#include "ptx/analysis/contract.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

#include <inttypes.h>
#include <string.h>

void emit(struct emitter *emitter, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vformat(emitter->out, format, arguments);
    va_end(arguments);
    text_add(emitter->out, "\n");
}

const char *emit_new_label(struct emitter *emitter) {
    return arena_format(&emitter->scratch, "$cuwhy%u", emitter->label_count++);
}

const char *emit_operand_text(struct emitter *emitter, const struct ptx_operand *operand) {
    struct text text = {0};
    ptx_print_operand(&text, emitter->function, operand);
    const char *kept = arena_string(&emitter->scratch, text_string(&text));
    text_free(&text);
    return kept;
}

const char *emit_guard_text(struct emitter *emitter, const struct ptx_instruction *instruction,
                            bool inverted) {
    const struct ptx_operand *guard = instruction->guard;
    if (!guard)
        return "";
    return arena_format(&emitter->scratch, "@%s%s ", guard->negated != inverted ? "!" : "",
                        emitter->function->registers[guard->index].name);
}

void emit_word(struct emitter *emitter, const char *to, struct check_word word) {
    uintptr_t place =
        (uintptr_t)name_map_get(&emitter->word_places, (const char *)&word, sizeof word);
    if (!place) {
        place = sizeof(struct check_head) + emitter->words.count * sizeof(uint64_t);
        VECTOR_PUSH(&emitter->words, word);
        name_map_put(&emitter->word_places, arena_copy(&emitter->scratch, &word, sizeof word),
                     sizeof word, (void *)place);
    }
    emit(emitter, "ld.param.u64 %s, [$cuwhy_checks+%" PRIuPTR "];", to, place);
}

enum ptx_space emit_space(const struct emitter *emitter, enum ptx_space space) {
    return space == PTX_CONST && emitter->constants_are_global ? PTX_GLOBAL : space;
}

static bool is_borrowed(const struct emitter *emitter, const struct ptx_operand *operand) {
    return operand->kind == PTX_VARIABLE && !operand->variable->owner &&
           emitter->options->addresses[operand->variable->id];
}

void emit_variable_address(struct emitter *emitter, const char *to,
                           const struct ptx_variable *variable, bool is_generic) {
    if (is_borrowed(emitter, &(struct ptx_operand){.kind = PTX_VARIABLE, .variable = variable})) {
        emit_word(emitter, to, (struct check_word){.kind = WORD_VARIABLE, .subject = variable->id});
        return;
    }
    emit(emitter, "mov.u64 %s, %s;", to, variable->name);
    if (is_generic)
        emit(emitter, "cvta.%s.u64 %s, %s;", ptx_space_name(emit_space(emitter, variable->space)),
             to, to);
}

/* A variable of the program's own module is reached through its address. */
static void borrow(struct emitter *emitter, struct ptx_operand *operand) {
    if (operand->kind == PTX_ADDRESS && is_borrowed(emitter, operand->elements)) {
        operand->elements =
            arena_copy(&emitter->scratch, operand->elements, operand->count * sizeof *operand);
        operand = (struct ptx_operand *)operand->elements;
    }
    if (!is_borrowed(emitter, operand))
        return;
    emit_variable_address(emitter, "%$variable", operand->variable, false);
    if (operand->value)
        emit(emitter, "add.s64 %%$variable, %%$variable, %" PRId64 ";", operand->value);
    *operand = (struct ptx_operand){.kind = PTX_SPECIAL, .name = "%$variable"};
}

/* The program's own code was not optimised, so its products and sums were never fused. */
static const struct ptx_mnemonic *unfused(struct emitter *emitter,
                                          const struct ptx_mnemonic *mnemonic) {
    enum ptx_opcode opcode = mnemonic->opcode;
    if (!emitter->plan->module->debug || opcode != PTX_OP_MUL ||
        !ptx_type_is_float(mnemonic->types[0]) || mnemonic->words[0][0] == 'r')
        return mnemonic;
    struct ptx_mnemonic *rounded = arena_copy(&emitter->scratch, mnemonic, sizeof *mnemonic);
    rounded->spelling = arena_format(&emitter->scratch, "mul.rn%s", mnemonic->spelling + 3);
    return rounded;
}

/* Turns an fma of ptx_contract() into PTX, in which each negation is an instruction. */
static void spell_out_fma(struct emitter *emitter, struct ptx_instruction *fma,
                          struct ptx_operand *operands) {
    const struct ptx_mnemonic *mnemonic = fma->mnemonic;
    const char *type = ptx_type_name(mnemonic->types[0]);
    static const char *const negations[] = {[1] = "negate_product", [3] = "negate_addend"};
    for (unsigned i = 1; i < COUNT_OF(negations); i += 2) {
        if (!ptx_has(mnemonic, negations[i]))
            continue;
        const char *negated = arena_format(&emitter->scratch, "%%$negated%u_%u",
                                           8 * ptx_type_size(mnemonic->types[0]), i / 2);
        emit(emitter, "neg.%s %s, %s;", type, negated, emit_operand_text(emitter, &operands[i]));
        operands[i] = (struct ptx_operand){.kind = PTX_SPECIAL, .name = negated};
    }
    const char *spelling =
        arena_format(&emitter->scratch, "fma.rn%s%s.%s", ptx_has(mnemonic, "ftz") ? ".ftz" : "",
                     ptx_has(mnemonic, "sat") ? ".sat" : "", type);
    fma->mnemonic = ptx_mnemonic_parse(&emitter->scratch, spelling, strlen(spelling));
}

void emit_original(struct emitter *emitter, uint32_t instruction, const char *guard) {
    struct ptx_instruction copy = emitter->function->instructions[instruction];
    /* It counts from the registers that the original starts with, and waits for ever if fewer. */
    if (copy.mnemonic->opcode == PTX_OP_SETMAXNREG)
        return;
    struct ptx_operand *operands =
        arena_copy(&emitter->scratch, copy.operands, copy.operand_count * sizeof *operands);
    for (uint32_t i = 0; i < copy.operand_count; i++)
        borrow(emitter, &operands[i]);
    copy.operands = operands;
    if (ptx_is_contracted(&copy))
        spell_out_fma(emitter, &copy, operands);
    copy.mnemonic = unfused(emitter, copy.mnemonic);
    if (emit_space(emitter, copy.mnemonic->space) != copy.mnemonic->space)
        copy.mnemonic =
            ptx_mnemonic_in_space(&emitter->scratch, copy.mnemonic,
                                  copy.mnemonic->opcode == PTX_OP_LD ? "global.nc" : "global");
    text_add(emitter->out, "\t");
    if (guard) {
        text_add(emitter->out, guard);
        copy.guard = NULL;
    }
    ptx_print_instruction(emitter->out, emitter->function, &copy);
    text_add(emitter->out, "\n");
}

static void zero_register(const struct ptx_operand *operand, void *context) {
    struct emitter *emitter = context;
    if (operand->kind != PTX_REGISTER)
        return;
    const struct ptx_register *target = &emitter->function->registers[operand->index];
    unsigned width = ptx_type_size(target->type) * 8;
    if (width == 128)
        emit(emitter, "mov.u64 %%$a, 0;\nmov.b128 %s, {%%$a, %%$a};", target->name);
    else if (width == 8)
        emit(emitter, "cvt.u8.u32 %s, 0;", target->name);
    else if (width)
        emit(emitter, "mov.b%u %s, 0;", width, target->name);
}

void emit_zero_results(struct emitter *emitter, const struct ptx_instruction *instruction) {
    ptx_walk_operand(ptx_result_of(instruction), zero_register, emitter);
}
