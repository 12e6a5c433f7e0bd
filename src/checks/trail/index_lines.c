#include "checks/trail/index_lines.h"

#include "base/heap.h"
#include "checks/kernel/access.h"
#include "ptx/analysis/dependence.h"
#include "ptx/mnemonic.h"

enum { MOST_LINES = 3 };

static void mark_registers(bool *is_needed, const struct ptx_operand *operand) {
    if (operand->kind == PTX_REGISTER)
        is_needed[operand->index] = true;
    for (uint32_t i = 0; i < operand->count; i++)
        mark_registers(is_needed, &operand->elements[i]);
}

static bool is_index(const struct ptx_operand *operand) {
    return operand->kind == PTX_SPECIAL && (string_starts_with(operand->name, "%tid") ||
                                            string_starts_with(operand->name, "%ctaid"));
}

void trail_note_index_lines(struct finding *finding, const struct ptx_function *function,
                            const struct ptx_instruction *access) {
    const struct ptx_operand *address = access ? ptx_address_of(access) : NULL;
    if (!address)
        return;
    bool *is_needed = HEAP_ARRAY(bool, function->register_count + 1);
    struct fault_access lines[1 + MOST_LINES] = {{function, .instruction = access}};
    unsigned count = 1;
    mark_registers(is_needed, address);
    for (const struct ptx_instruction *each = access; each > function->instructions;) {
        const struct ptx_operand *result = ptx_result_of(--each);
        if (!result || result->kind != PTX_REGISTER || !is_needed[result->index] ||
            !ptx_opcode_is(each->mnemonic->opcode, PTX_PURE))
            continue;
        struct fault_access line = {function, .instruction = each};
        bool is_new = false;
        for (uint32_t i = 1; i < each->operand_count; i++) {
            mark_registers(is_needed, &each->operands[i]);
            is_new |= is_index(&each->operands[i]) && access_location(&line);
        }
        for (unsigned i = 0; i < count && is_new; i++)
            is_new = !access_same_line(&lines[i], &line);
        if (is_new && count < COUNT_OF(lines))
            lines[count++] = line;
    }
    free(is_needed);
    const char *list = "";
    for (unsigned i = count; --i;)
        list = arena_format(&finding->arena, "%s%s%s", list, *list ? " and " : "",
                            access_place(finding, NULL, &lines[i]));
    if (*list)
        finding_note(finding, "the index of that write is worked out at %s", list);
}
