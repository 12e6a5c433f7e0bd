/* Triton's PTX for such an assertion, in which each register is set once:
 *
 *         setp.lt.s64 %p3, %rd5, 0;
 *         selp.b64 %rd1, %rd8, %rd5, %p3;    a negative index counts from the end
 *         setp.lt.u64 %p4, %rd1, 5000;
 *         or.pred %p5, %p2, %p4;             or the lane is masked
 *         @%p5 bra $good;
 *         bra.uni $bad;
 *     $bad:
 *         mov.b64 %rd17, assertMessage_0;    "index out of bounds: 0 <= tmp4 < 5000"
 *         call.uni __assertfail, (...);
 */
#include "ptx/asserted_indices.h"

#include "base/heap.h"
#include "ptx/fault.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STEPS = 1024 }; /* Through the conditions of one assertion. */

struct assertion {
    const struct ptx_function *function;
    int64_t limit; /* That its message gives, or 0 where that is a variable. */
    struct text *calls;
    unsigned steps;
};

/* Null unless exactly one instruction sets it. */
static const struct ptx_instruction *definition_of(const struct ptx_function *function,
                                                   const struct ptx_operand *operand) {
    const struct ptx_instruction *found = NULL;
    for (uint32_t i = 0; operand->kind == PTX_REGISTER && i < function->instruction_count; i++) {
        const struct ptx_instruction *each = &function->instructions[i];
        if (!each->operand_count || each->operands[0].kind != PTX_REGISTER ||
            each->operands[0].index != operand->index)
            continue;
        if (found)
            return NULL;
        found = each;
    }
    return found;
}

static bool is_opcode(const struct ptx_instruction *instruction, enum ptx_opcode opcode) {
    return instruction && instruction->mnemonic->opcode == opcode;
}

/* Whether it is the limit masked by the register's sign, which wrapping may add to that. */
static bool is_wrap_of(const struct ptx_function *function, const struct ptx_operand *addend,
                       const struct ptx_operand *index) {
    const struct ptx_instruction *mask = definition_of(function, addend);
    for (uint32_t i = 1; is_opcode(mask, PTX_OP_AND) && i <= 2; i++) {
        const struct ptx_instruction *sign = definition_of(function, &mask->operands[i]);
        if (is_opcode(sign, PTX_OP_SHR) && sign->operands[1].kind == PTX_REGISTER &&
            index->kind == PTX_REGISTER && sign->operands[1].index == index->index)
            return true;
    }
    return false;
}

/* The index as the program gave it, before a negative one was wrapped. */
static const struct ptx_operand *unwrapped(const struct ptx_function *function,
                                           const struct ptx_operand *index) {
    const struct ptx_instruction *choice = definition_of(function, index);
    for (uint32_t i = 1; is_opcode(choice, PTX_OP_ADD) && i <= 2; i++)
        if (is_wrap_of(function, &choice->operands[3 - i], &choice->operands[i]))
            return &choice->operands[i];
    if (!is_opcode(choice, PTX_OP_SELP) || choice->operands[2].kind != PTX_REGISTER)
        return index;
    const struct ptx_instruction *test = definition_of(function, &choice->operands[3]);
    bool tests_sign = is_opcode(test, PTX_OP_SETP) && ptx_has(test->mnemonic, "lt") &&
                      test->operands[1].kind == PTX_REGISTER &&
                      test->operands[1].index == choice->operands[2].index &&
                      test->operands[2].kind == PTX_INTEGER && !test->operands[2].value;
    return tests_sign ? &choice->operands[2] : index;
}

static void add_widened(const struct assertion *assertion, const char *to, unsigned bits,
                        const struct ptx_operand *from, int64_t addend) {
    if (from->kind == PTX_INTEGER)
        text_format(assertion->calls, "mov.b64 %s, %" PRId64 "; ", to, from->value + addend);
    else
        text_format(assertion->calls, "cvt.s64.s%u %s, %s; ", bits, to,
                    assertion->function->registers[from->index].name);
}

static void add_call(const struct assertion *assertion, const struct ptx_instruction *comparison) {
    const struct ptx_mnemonic *mnemonic = comparison->mnemonic;
    const struct ptx_operand *index = &comparison->operands[1], *limit = &comparison->operands[2];
    bool is_reversed = ptx_has(mnemonic, "gt") || ptx_has(mnemonic, "le");
    unsigned bits = ptx_has(mnemonic, "s64") || ptx_has(mnemonic, "u64")   ? 64
                    : ptx_has(mnemonic, "s32") || ptx_has(mnemonic, "u32") ? 32
                                                                           : 0;
    /* Other comparisons say whether a lane is masked. */
    bool has_limit = assertion->limit ? limit->kind == PTX_INTEGER &&
                                            limit->value + is_reversed == assertion->limit
                                      : limit->kind == PTX_REGISTER && bits == 64;
    if (!bits || !has_limit || index->kind != PTX_REGISTER ||
        !(is_reversed || ptx_has(mnemonic, "lt") || ptx_has(mnemonic, "ge")))
        return;
    if (is_reversed && limit->kind == PTX_REGISTER) {
        index = limit;
        limit = &comparison->operands[1];
    }
    /* The compiler may test several indices at once by the union of their bits. */
    if (is_opcode(definition_of(assertion->function, index), PTX_OP_OR))
        return;
    text_add(assertion->calls, "{ .reg .b64 %$index, %$limit; .reg .pred %$outside; ");
    add_widened(assertion, "%$index", bits, index, 0);
    add_widened(assertion, "%$limit", bits, limit, is_reversed);
    text_add(assertion->calls, "setp.ge.u64 %$outside, %$index, %$limit; ");
    add_widened(assertion, "%$index", bits, unwrapped(assertion->function, index), 0);
    text_format(assertion->calls,
                ".param .b64 $a; .param .b64 $b; .param .b64 $c; .param .b32 $d; .param .b32 $e; "
                "@!%%$outside bra $inside; st.param.b64 [$a], 0; st.param.b64 [$b], %%$index; "
                "st.param.b64 [$c], %%$limit; st.param.b32 [$d], %d; st.param.b32 [$e], 0; "
                "call " FAULT_INDEX_FUNCTION ", ($a, $b, $c, $d, $e); $inside: } ",
                FAULT_ASSERTED_AXIS);
}

/* Adds a call for each comparison with the limit that the predicate is made from. */
static void follow(struct assertion *assertion, const struct ptx_operand *predicate) {
    const struct ptx_instruction *source =
        ++assertion->steps < MOST_STEPS ? definition_of(assertion->function, predicate) : NULL;
    /* The compiler gathers several lanes' conditions as the bits of a 16-bit number. */
    if (source && (ptx_has(source->mnemonic, "pred") || ptx_has(source->mnemonic, "b16")))
        for (uint32_t i = 1; i < source->operand_count; i++)
            follow(assertion, &source->operands[i]);
    else if (is_opcode(source, PTX_OP_SETP))
        add_call(assertion, source);
}

/* The message of such an assertion, if the instruction takes its address; else null. */
static const char *message_of(const struct ptx_instruction *instruction) {
    const struct ptx_variable *variable =
        instruction->operand_count == 2 && instruction->operands[1].kind == PTX_VARIABLE
            ? instruction->operands[1].variable
            : NULL;
    const char *message = variable ? (const char *)variable->initial : NULL;
    return message && memchr(message, 0, variable->size) &&
                   string_starts_with(variable->name, "assertMessage") &&
                   string_starts_with(message, "index out of bounds")
               ? message
               : NULL;
}

/* The first instruction of the block that an assertion's call is. The one before ends another. */
static uint32_t start_of_call(const struct ptx_function *function, uint32_t index) {
    for (; index; index--) {
        const struct ptx_instruction *before = &function->instructions[index - 1];
        if (!is_opcode(before, PTX_OP_MOV) && !is_opcode(before, PTX_OP_CVTA) &&
            !(is_opcode(before, PTX_OP_ST) && ptx_has(before->mnemonic, "param")))
            break;
    }
    return index;
}

/* The predicate of the one branch that leads to the instruction, or null. */
static const struct ptx_operand *condition_of(const struct ptx_function *function, uint32_t index) {
    const struct ptx_instruction *code = function->instructions, *entry = NULL;
    if (is_opcode(&code[index - 1], PTX_OP_BRA) && code[index - 1].guard)
        entry = &code[index - 1];
    for (const struct ptx_instruction *each = code; each < code + function->instruction_count;
         each++) {
        if (!is_opcode(each, PTX_OP_BRA) ||
            function->labels[each->operands[0].index].instruction != index)
            continue;
        if (entry)
            return NULL;
        entry = each->guard || each == code || !is_opcode(each - 1, PTX_OP_BRA) ? each : each - 1;
    }
    return entry ? entry->guard : NULL;
}

struct editor {
    struct text out;
    const char *at, *end;
    uint32_t line;
};

static void copy_lines(struct editor *editor, uint32_t until) {
    for (; editor->line < until && editor->at < editor->end; editor->line++) {
        const char *newline = memchr(editor->at, '\n', (size_t)(editor->end - editor->at));
        const char *next = newline ? newline + 1 : editor->end;
        text_add_bytes(&editor->out, editor->at, (size_t)(next - editor->at));
        editor->at = next;
    }
}

static void edit_function(struct editor *editor, const struct ptx_function *function) {
    for (uint32_t i = 1; i < function->instruction_count; i++) {
        const char *message = message_of(&function->instructions[i]);
        uint32_t start = message ? start_of_call(function, i) : 0;
        const struct ptx_instruction *each = &function->instructions[start];
        if (!start || each->text_line == each[-1].text_line)
            continue;
        const struct ptx_operand *condition = condition_of(function, start);
        copy_lines(editor, each->text_line);
        int64_t limit = strtoll(strrchr(message, ' '), NULL, 10);
        if (condition && editor->line == each->text_line)
            follow(&(struct assertion){function, limit, &editor->out, 0}, condition);
    }
}

struct ptx_module *ptx_link_for_checks(const char *const *texts, const size_t *lengths,
                                       size_t count, struct ptx_error *error) {
    struct ptx_module *module = ptx_link(texts, lengths, count, error);
    const struct ptx_function *failure =
        module && count == 1 && ptx_find_variable(module, "assertMessage_0")
            ? ptx_find_function(module, "__assertfail")
            : NULL;
    if (!failure)
        return module;
    struct editor editor = {.at = texts[0], .end = texts[0] + lengths[0], .line = 1};
    copy_lines(&editor, failure->text_line);
    text_add(&editor.out, ".extern .func " FAULT_INDEX_FUNCTION "(.param .b64 a, .param .b64 b, "
                          ".param .b64 c, .param .b32 d, .param .b32 e); ");
    for (uint32_t i = 0; i < module->function_count; i++)
        edit_function(&editor, module->functions[i]);
    copy_lines(&editor, UINT32_MAX);
    struct ptx_error unused;
    struct ptx_module *edited =
        ptx_link((const char *const *)&editor.out.bytes, &editor.out.length, 1, &unused);
    text_free(&editor.out);
    ptx_module_free(edited ? module : NULL);
    return edited ? edited : module;
}
