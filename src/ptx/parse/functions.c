/* Functions: their signatures, and the statements of their bodies. */
#include "ptx/parse/parser.h"

#include "ptx/parameters.h"

enum { LARGEST_PARAMETERS = 1 << 20 };

struct source_place {
    uint32_t file, line, column;
};

static struct source_place read_place(struct scanner *scanner) {
    struct source_place place;
    place.file = scan_count(scanner);
    place.line = scan_count(scanner);
    place.column = scan_count(scanner);
    return place;
}

/* Line 0 marks code that belongs to no line, but it still belongs to its caller's. */
static const struct ptx_location *add_location(struct ptx_parser *parser, struct source_place place,
                                               const struct ptx_location *inlined_at) {
    if (!place.line)
        return inlined_at;
    struct body *body = &parser->body;
    struct ptx_location *latest = name_map_get(&body->locations, (char *)&place, sizeof place);
    if (latest && latest->inlined_at == inlined_at)
        return latest;
    struct ptx_location *location = ARENA_NEW(parser->arena, struct ptx_location);
    *location = (struct ptx_location){"", place.line, place.column, inlined_at};
    VECTOR_PUSH(&parser->file_uses, (struct file_use){location, place.file});
    name_map_put(&body->locations, arena_copy(&body->scratch, &place, sizeof place), sizeof place,
                 location);
    return location;
}

/* "inlined_at" names the latest .loc of that place, which may have been inlined itself. */
static void read_location(struct ptx_parser *parser) {
    struct scanner *scanner = &parser->scanner;
    struct source_place place = read_place(scanner);
    const struct ptx_location *inlined_at = NULL;
    while (scan_accept(scanner, ',')) {
        if (word_is(scan_expect_name(scanner), "inlined_at")) {
            struct source_place caller = read_place(scanner);
            inlined_at = name_map_get(&parser->body.locations, (char *)&caller, sizeof caller);
            if (!inlined_at)
                inlined_at = add_location(parser, caller, NULL);
            continue;
        }
        if (!scan_directive(scanner).length)
            scan_expect_name(scanner);
        if (scan_accept(scanner, '+'))
            scan_count(scanner);
    }
    parser->body.location = add_location(parser, place, inlined_at);
}

static void read_branch_targets(struct ptx_parser *parser, struct ptx_label *label) {
    struct body *body = &parser->body;
    size_t first = body->label_uses.count;
    do {
        struct word name = scan_expect_name(&parser->scanner);
        VECTOR_PUSH(&body->label_uses, (struct label_use){name, NULL, parser->scanner.line});
    } while (scan_accept(&parser->scanner, ','));
    scan_expect(&parser->scanner, ';');
    label->target_count = (uint32_t)(body->label_uses.count - first);
    uint32_t *targets = ARENA_ARRAY(parser->arena, uint32_t, label->target_count);
    for (uint32_t i = 0; i < label->target_count; i++)
        body->label_uses.items[first + i].index = &targets[i];
    label->targets = targets;
}

static void read_label(struct ptx_parser *parser, struct word name) {
    struct body *body = &parser->body;
    struct scanner *scanner = &parser->scanner;
    struct ptx_symbol *symbol = scope_declare(parser, &body->label_names, name, SYMBOL_LABEL);
    symbol->label = (uint32_t)body->labels.count;
    struct ptx_label label = {.name = scope_flat_name(parser, symbol, name),
                              .instruction = (uint32_t)body->instructions.count};
    struct scanner ahead = *scanner;
    struct word directive = scan_directive(&ahead);
    if (word_is(directive, "branchtargets")) {
        *scanner = ahead;
        read_branch_targets(parser, &label);
    } else if (word_is(directive, "callprototype") || word_is(directive, "calltargets")) {
        label.declaration = parse_keep_word(parser, scan_through(scanner, ';'));
    }
    VECTOR_PUSH(&body->labels, label);
}

static void read_body_directive(struct ptx_parser *parser) {
    struct body *body = &parser->body;
    struct word directive = scan_directive(&parser->scanner);
    if (word_is(directive, "loc")) {
        read_location(parser);
    } else if (parse_is_declaration(directive)) {
        parse_declaration(parser, directive, PTX_INTERNAL);
    } else if (word_is(directive, "extern")) {
        directive = scan_directive(&parser->scanner);
        if (!parse_is_declaration(directive))
            scan_fail_expected(&parser->scanner, "a variable");
        parse_declaration(parser, directive, PTX_EXTERN);
    } else if (word_is(directive, "pragma")) {
        const char *text = parse_keep_word(parser, scan_through(&parser->scanner, ';'));
        VECTOR_PUSH(&body->pragmas, (struct ptx_pragma){text, (uint32_t)body->instructions.count});
    } else if (word_is(directive, "file")) {
        parse_file_directive(parser);
    } else {
        scan_fail(&parser->scanner, "'.%.*s' cannot stand in a function", (int)directive.length,
                  directive.start);
    }
}

static void read_statements(struct ptx_parser *parser) {
    struct scanner *scanner = &parser->scanner;
    for (char first; (first = scan_peek(scanner)) && first != '}';) {
        if (first == '.') {
            read_body_directive(parser);
        } else if (scan_accept(scanner, '@')) {
            const struct ptx_operand *guard = parse_guard(parser);
            parse_instruction(parser, scan_expect_name(scanner), guard);
        } else if (scan_accept(scanner, '{')) {
            if (!scan_enter(scanner))
                return;
            struct scope_mark mark = scope_open(parser);
            read_statements(parser);
            scope_close(parser, mark);
            scanner->nesting--;
        } else if (!scan_accept(scanner, ';')) {
            struct word name = scan_expect_name(scanner);
            struct scanner ahead = *scanner;
            if (scan_accept(&ahead, ':')) {
                *scanner = ahead;
                read_label(parser, name);
            } else {
                parse_instruction(parser, name, NULL);
            }
        }
    }
    scan_expect(scanner, '}');
}

/* Nothing else adds variables meanwhile, so a list is a run of the module's. */
static const struct ptx_variable **read_parameters(struct ptx_parser *parser, uint32_t *count) {
    size_t first = parser->variables.count;
    if (scan_accept(&parser->scanner, '(') && !scan_accept(&parser->scanner, ')')) {
        do
            parse_parameter(parser);
        while (scan_accept(&parser->scanner, ','));
        scan_expect(&parser->scanner, ')');
    }
    *count = (uint32_t)(parser->variables.count - first);
    const struct ptx_variable **list =
        ARENA_ARRAY(parser->arena, const struct ptx_variable *, *count);
    for (uint32_t i = 0; i < *count; i++)
        list[i] = parser->variables.items[first + i];
    return list;
}

static void read_tuning(struct ptx_parser *parser, struct ptx_function *function) {
    struct scanner *scanner = &parser->scanner;
    struct text text = {0};
    for (struct word word; (word = scan_directive(scanner)).length;) {
        text_format(&text, ".%.*s", (int)word.length, word.start);
        if (word_is(word, "pragma")) {
            struct word pragma = scan_through(scanner, ';');
            text_format(&text, " %.*s;", (int)pragma.length, pragma.start);
        }
        uint32_t values[3] = {1, 1, 1};
        for (unsigned i = 0;
             i < 3 && (i ? scan_accept(scanner, ',') : scan_is_digit(scan_peek(scanner))); i++) {
            values[i] = scan_count(scanner);
            text_format(&text, "%s %u", i ? "," : "", values[i]);
        }
        text_add(&text, "\n");
        if (word_is(word, "maxntid"))
            memcpy(function->max_threads, values, sizeof values);
        else if (word_is(word, "reqntid"))
            memcpy(function->required_threads, values, sizeof values);
        else if (word_is(word, "maxclusterrank"))
            function->max_cluster_rank = values[0];
        else if (word_is(word, "explicitcluster"))
            function->needs_cluster = true;
        else if (word_is(word, "reqnctapercluster"))
            memcpy(function->cluster, values, sizeof values);
        else if (word_is(word, "maxnreg"))
            function->max_registers = values[0];
    }
    function->directives = arena_string(parser->arena, text_string(&text));
    text_free(&text);
}

static void keep_body(struct ptx_parser *parser, struct ptx_function *function) {
    struct body *body = &parser->body;
    function->variables = PARSE_KEEP(parser, &body->variables);
    function->variable_count = (uint32_t)body->variables.count;
    function->registers = PARSE_KEEP(parser, &body->registers);
    function->register_count = (uint32_t)body->registers.count;
    function->labels = PARSE_KEEP(parser, &body->labels);
    function->label_count = (uint32_t)body->labels.count;
    function->instructions = PARSE_KEEP(parser, &body->instructions);
    function->instruction_count = (uint32_t)body->instructions.count;
    function->pragmas = PARSE_KEEP(parser, &body->pragmas);
    function->pragma_count = (uint32_t)body->pragmas.count;
}

static void free_body(struct body *body) {
    arena_free(&body->scratch);
    name_map_free(&body->names);
    name_map_free(&body->register_ranges);
    name_map_free(&body->label_names);
    name_map_free(&body->locations);
    VECTOR_FREE(&body->symbols);
    VECTOR_FREE(&body->label_uses);
    VECTOR_FREE(&body->variables);
    VECTOR_FREE(&body->registers);
    VECTOR_FREE(&body->labels);
    VECTOR_FREE(&body->instructions);
    VECTOR_FREE(&body->pragmas);
    VECTOR_FREE(&body->operands);
    *body = (struct body){0};
}

static struct ptx_function *declare_function(struct ptx_parser *parser, enum ptx_linkage linkage) {
    struct ptx_symbol *symbol =
        scope_declare_global(parser, scan_expect_name(&parser->scanner), SYMBOL_FUNCTION, linkage);
    if (!symbol->function) {
        symbol->function = ARENA_NEW(parser->arena, struct ptx_function);
        symbol->function->name = symbol->name.start;
        symbol->function->id = (uint32_t)parser->functions.count;
        VECTOR_PUSH(&parser->functions, symbol->function);
    }
    return symbol->function;
}

/* A definition beats a declaration, and a firm definition beats a weak one. */
static void merge_function(struct ptx_parser *parser, struct ptx_function *known,
                           struct ptx_function *read) {
    bool is_firm = read->is_defined && read->linkage != PTX_WEAK;
    if (is_firm && known->is_defined && known->linkage != PTX_WEAK)
        scan_fail(&parser->scanner, "'%s' is defined twice", known->name);
    if (known->is_defined && !is_firm)
        return;
    read->name = known->name;
    read->id = known->id;
    *known = *read;
}

void parse_function(struct ptx_parser *parser, bool is_kernel, enum ptx_linkage linkage) {
    struct scanner *scanner = &parser->scanner;
    struct ptx_function function = {
        .is_kernel = is_kernel, .linkage = linkage, .text_line = scanner->line};
    size_t first_variable = parser->variables.count;
    parser->body.function = &function;
    struct scope_mark mark = scope_open(parser);
    if (word_is(scan_directive(scanner), "attribute")) {
        scan_through(scanner, ')');
        scan_expect(scanner, ')');
    }
    function.results = read_parameters(parser, &function.result_count);
    struct ptx_function *known = declare_function(parser, linkage);
    function.parameters = read_parameters(parser, &function.parameter_count);
    if (is_kernel && !scanner->failed && ptx_lay_out_parameters(&function, 0) > LARGEST_PARAMETERS)
        scan_fail_too_large(scanner, "a kernel's parameter list");
    read_tuning(parser, &function);
    function.is_defined = scan_accept(scanner, '{');
    if (function.is_defined)
        read_statements(parser);
    else
        scan_expect(scanner, ';');
    scope_close(parser, mark);
    keep_body(parser, &function);
    free_body(&parser->body);

    for (size_t i = first_variable; i < parser->variables.count; i++) {
        if (parser->variables.items[i]->owner)
            parser->variables.items[i]->owner = known;
    }
    merge_function(parser, known, &function);
}
