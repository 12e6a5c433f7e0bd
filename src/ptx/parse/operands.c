/* Instructions and their operands. */
#include "ptx/parse/parser.h"

#include "base/heap.h"

static const char *const special_prefixes[] = {
    "%tid",
    "%ntid",
    "%ctaid",
    "%nctaid",
    "%laneid",
    "%warpid",
    "%nwarpid",
    "%smid",
    "%nsmid",
    "%gridid",
    "%clock",
    "%lanemask_",
    "%envreg",
    "%pm",
    "%globaltimer",
    "%cluster",
    "%ncluster",
    "%is_explicit_",
    "%dynamic_smem_",
    "%total_smem_",
    "%aggr_smem_",
    "%current_graph",
    "%reserved_smem_",
};

static bool is_special(struct word name) {
    for (size_t i = 0; i < COUNT_OF(special_prefixes); i++) {
        if (string_starts_with(name.start, special_prefixes[i]))
            return true;
    }
    return false;
}

static struct ptx_operand read_operand(struct ptx_parser *parser);

/* Moves the operands above `mark` off the stack, and into an operand of the given kind. A label has
 * its name in `name` and `count` until it lands where it stays. */
static struct ptx_operand pop_operands(struct ptx_parser *parser, size_t mark,
                                       enum ptx_operand_kind kind) {
    struct body *body = &parser->body;
    uint32_t count = (uint32_t)(body->operands.count - mark);
    struct ptx_operand *elements = ARENA_ARRAY(parser->arena, struct ptx_operand, count);
    for (uint32_t i = 0; i < count; i++) {
        elements[i] = body->operands.items[mark + i];
        if (elements[i].kind != PTX_LABEL)
            continue;
        struct word name = {elements[i].name, elements[i].count};
        elements[i] = (struct ptx_operand){.kind = PTX_LABEL};
        VECTOR_PUSH(&body->label_uses,
                    (struct label_use){name, &elements[i].index, parser->scanner.line});
    }
    body->operands.count = mark;
    return (struct ptx_operand){.kind = kind, .count = count, .elements = elements};
}

static void push_operand(struct ptx_parser *parser, struct ptx_operand operand) {
    VECTOR_PUSH(&parser->body.operands, operand);
}

static void push_operands_through(struct ptx_parser *parser, char last) {
    if (scan_peek(&parser->scanner) != last) {
        do
            push_operand(parser, read_operand(parser));
        while (scan_accept(&parser->scanner, ','));
    }
    scan_expect(&parser->scanner, last);
}

static struct ptx_operand read_list(struct ptx_parser *parser, enum ptx_operand_kind kind,
                                    char last) {
    size_t mark = parser->body.operands.count;
    push_operands_through(parser, last);
    return pop_operands(parser, mark, kind);
}

static void set_selector(struct scanner *scanner, struct ptx_operand *operand, struct word suffix) {
    bool halves = suffix.start[0] == 'h';
    int64_t digits = 1;
    bool valid = (halves || suffix.start[0] == 'b') && suffix.length >= 2 && suffix.length <= 5;
    for (size_t i = 1; valid && i < suffix.length; i++) {
        valid = suffix.start[i] >= '0' && suffix.start[i] <= (halves ? '3' : '7');
        digits = digits * 16 + suffix.start[i] - '0';
    }
    if (!valid) {
        scan_fail(scanner, "'.%.*s' selects no part of a register", (int)suffix.length,
                  suffix.start);
    } else if (digits < (halves ? 0x12 : 0x14)) {
        operand->selector = (uint8_t)((halves ? 5 : 1) + digits - 0x10);
    } else {
        operand->selector = halves ? PTX_SELECT_HALVES : PTX_SELECT_BYTES;
        operand->value = digits;
    }
}

static unsigned find_element(struct scanner *scanner, struct word suffix, unsigned width) {
    static const char elements[] = "xyzwrgba";
    const char *element = suffix.length == 1 ? strchr(elements, suffix.start[0]) : NULL;
    if (element && (unsigned)(element - elements) % 4 < width)
        return (unsigned)(element - elements) % 4;
    scan_fail(scanner, "a vector has no element '.%.*s'", (int)suffix.length, suffix.start);
    return 0;
}

static struct ptx_operand read_register(struct ptx_parser *parser, struct ptx_symbol *symbol,
                                        struct word name, uint32_t number) {
    struct scanner *scanner = &parser->scanner;
    struct ptx_operand operand = {.kind = PTX_REGISTER};
    struct word suffix = *scanner->next == '.' ? scan_directive(scanner) : (struct word){"", 0};
    unsigned width = symbol->registers.width, element = 0;
    if (width > 1 && !suffix.length) {
        size_t mark = parser->body.operands.count;
        for (; element < width; element++) {
            operand.index = scope_use_register(parser, symbol, name, number, element);
            push_operand(parser, operand);
        }
        return pop_operands(parser, mark, PTX_VECTOR);
    }
    if (width > 1)
        element = find_element(scanner, suffix, width);
    else if (suffix.length)
        set_selector(scanner, &operand, suffix);
    operand.index = scope_use_register(parser, symbol, name, number, element);
    return operand;
}

static int64_t read_offset(struct scanner *scanner) {
    char sign = scan_peek(scanner);
    return sign == '+' || sign == '-' ? (int64_t)scan_integer(scanner) : 0;
}

static struct ptx_operand read_variable(struct ptx_parser *parser,
                                        const struct ptx_variable *variable) {
    uint64_t offset = 0;
    if (scan_accept(&parser->scanner, '[')) {
        offset = scan_integer(&parser->scanner) * ptx_type_size(variable->type);
        scan_expect(&parser->scanner, ']');
    }
    offset += (uint64_t)read_offset(&parser->scanner);
    return (struct ptx_operand){
        .kind = PTX_VARIABLE, .variable = variable, .value = (int64_t)offset};
}

static struct ptx_operand read_named(struct ptx_parser *parser) {
    struct word name = scan_expect_name(&parser->scanner);
    if (!name.length || word_is(name, "_"))
        return (struct ptx_operand){.kind = PTX_SINK};
    uint32_t number;
    struct ptx_symbol *symbol = scope_find(parser, name, &number);
    if (symbol && symbol->kind == SYMBOL_REGISTERS)
        return read_register(parser, symbol, name, number);
    if (symbol && symbol->kind == SYMBOL_VARIABLE)
        return read_variable(parser, symbol->variable);
    if (symbol)
        return (struct ptx_operand){.kind = PTX_FUNCTION, .function = symbol->function};
    if (name.start[0] == '%' && is_special(name)) {
        name = scan_rest_of_mnemonic(&parser->scanner, name);
        return (struct ptx_operand){.kind = PTX_SPECIAL, .name = parse_keep_word(parser, name)};
    }
    return (struct ptx_operand){
        .kind = PTX_LABEL, .name = name.start, .count = (uint32_t)name.length};
}

static struct ptx_operand read_address(struct ptx_parser *parser) {
    size_t mark = parser->body.operands.count;
    struct ptx_operand base = read_operand(parser);
    int64_t offset = read_offset(&parser->scanner);
    if (base.kind == PTX_VARIABLE) {
        offset = base.value;
        base.value = 0;
    }
    push_operand(parser, base);
    if (scan_accept(&parser->scanner, ','))
        push_operands_through(parser, ']');
    else
        scan_expect(&parser->scanner, ']');
    struct ptx_operand address = pop_operands(parser, mark, PTX_ADDRESS);
    address.value = offset;
    return address;
}

static bool at_symbol(struct scanner *scanner) {
    return scan_at_name(scanner) &&
           (*scanner->next != 'W' || !string_starts_with(scanner->next, "WARP_SZ"));
}

static struct ptx_operand read_single(struct ptx_parser *parser) {
    struct scanner *scanner = &parser->scanner;
    if (at_symbol(scanner))
        return read_named(parser);
    char first = *scanner->next;
    if ((first == '[' || first == '{') && scan_enter(scanner)) {
        scanner->next++;
        struct ptx_operand group =
            first == '[' ? read_address(parser) : read_list(parser, PTX_VECTOR, '}');
        scanner->nesting--;
        return group;
    }
    if (!scanner->failed && (first == '!' || first == '-')) {
        struct scanner ahead = *scanner;
        ahead.next++;
        if (at_symbol(&ahead)) {
            *scanner = ahead;
            struct ptx_operand operand = read_named(parser);
            if (operand.kind != PTX_REGISTER)
                scan_fail(scanner, "only a register can follow '%c'", first);
            operand.negated = true;
            return operand;
        }
    }
    struct constant constant = scan_expression(scanner);
    return (struct ptx_operand){.kind = constant.kind, .value = (int64_t)constant.bits};
}

static struct ptx_operand read_operand(struct ptx_parser *parser) {
    struct ptx_operand first = read_single(parser);
    if (!scan_accept(&parser->scanner, '|'))
        return first;
    size_t mark = parser->body.operands.count;
    push_operand(parser, first);
    push_operand(parser, read_single(parser));
    return pop_operands(parser, mark, PTX_PAIR);
}

static void push_call_operands(struct ptx_parser *parser) {
    struct scanner *scanner = &parser->scanner;
    struct ptx_operand results = {.kind = PTX_LIST}, arguments = results;
    if (scan_accept(scanner, '(')) {
        results = read_list(parser, PTX_LIST, ')');
        scan_expect(scanner, ',');
    }
    push_operand(parser, results);
    struct ptx_operand callee = read_named(parser);
    push_operand(parser, callee);
    bool has_more = scan_accept(scanner, ',');
    if (has_more && scan_accept(scanner, '(')) {
        arguments = read_list(parser, PTX_LIST, ')');
        has_more = scan_accept(scanner, ',');
    }
    push_operand(parser, arguments);
    if (has_more)
        push_operand(parser, read_named(parser));
    if (callee.kind == PTX_LABEL)
        scan_fail(scanner, "'%.*s' is not declared", (int)callee.count, callee.name);
    else if (callee.kind != PTX_FUNCTION && (callee.kind != PTX_REGISTER || !has_more))
        scan_fail(scanner, "a call needs a function, or a register and a prototype");
    scan_expect(scanner, ';');
}

static const struct ptx_mnemonic *read_mnemonic(struct ptx_parser *parser, struct word first_word) {
    struct word word = scan_rest_of_mnemonic(&parser->scanner, first_word);
    const struct ptx_mnemonic *known = name_map_get(&parser->mnemonics, word.start, word.length);
    if (known)
        return known;
    if (word.length > PARSE_MAX_MNEMONIC)
        scan_fail_too_large(&parser->scanner, "an instruction's name");
    char spelling[PARSE_MAX_MNEMONIC];
    size_t length = 0;
    for (size_t i = 0; i < word.length && length < sizeof spelling; i++) {
        if (word.start[i] > ' ')
            spelling[length++] = word.start[i];
    }
    const struct ptx_mnemonic *mnemonic = ptx_mnemonic_parse(parser->arena, spelling, length);
    name_map_put(&parser->mnemonics, word.start, word.length, (void *)mnemonic);
    return mnemonic;
}

/* Control flow and memory are followed by every analysis, which may rely on these shapes. */
static bool is_well_formed(const struct ptx_instruction *instruction) {
    const struct ptx_operand *operands = instruction->operands;
    uint32_t count = instruction->operand_count;
    switch (instruction->mnemonic->opcode) {
    case PTX_OP_BRA:
        return count == 1 && operands[0].kind == PTX_LABEL;
    case PTX_OP_BRX:
        return count == 2 && operands[1].kind == PTX_LABEL;
    case PTX_OP_LD:
    case PTX_OP_LDU:
    case PTX_OP_ATOM:
        return count >= 2 && operands[1].kind == PTX_ADDRESS;
    case PTX_OP_ST:
    case PTX_OP_RED:
        return count >= 2 && operands[0].kind == PTX_ADDRESS;
    default:
        return count >= 2 || !ptx_opcode_is(instruction->mnemonic->opcode, PTX_PURE) ||
               instruction->mnemonic->opcode == PTX_OP_CREATEPOLICY;
    }
}

void parse_instruction(struct ptx_parser *parser, struct word first_word,
                       const struct ptx_operand *guard) {
    struct ptx_instruction instruction = {.mnemonic = read_mnemonic(parser, first_word),
                                          .guard = guard,
                                          .text_line = parser->scanner.line,
                                          .location = parser->body.location};
    if (instruction.mnemonic->opcode == PTX_OP_CALL)
        push_call_operands(parser);
    else
        push_operands_through(parser, ';');
    struct ptx_operand list = pop_operands(parser, 0, PTX_LIST);
    instruction.operands = list.elements;
    instruction.operand_count = list.count;
    if (!is_well_formed(&instruction))
        scan_fail(&parser->scanner, "the operands do not fit %s", instruction.mnemonic->spelling);
    VECTOR_PUSH(&parser->body.instructions, instruction);
}

const struct ptx_operand *parse_guard(struct ptx_parser *parser) {
    bool negated = scan_accept(&parser->scanner, '!');
    struct ptx_operand guard = read_named(parser);
    guard.negated = negated;
    if (guard.kind != PTX_REGISTER)
        scan_fail(&parser->scanner, "a guard must be a declared register");
    return arena_copy(parser->arena, &guard, sizeof guard);
}
