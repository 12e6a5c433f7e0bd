/* Variables, registers and parameters, with their initial values. */
#include "ptx/parse/parser.h"

#include "base/numbers.h"

enum { MAX_DIMENSIONS = 8 };

/* The words before a declaration's names. */
struct specifiers {
    struct ptx_variable variable;
    bool is_register;
    uint8_t width;
};

struct initializer {
    struct ptx_parser *parser;
    enum ptx_type type;
    uint64_t limit;
    uint64_t strides[MAX_DIMENSIONS + 1]; /* In bytes, of an item inside so many braces. */
    unsigned dimension_count;
    uint64_t offset;
    VECTOR(uint8_t) bytes;
    VECTOR(struct ptx_relocation) relocations;
};

bool parse_is_declaration(struct word directive) {
    return word_is(directive, "reg") || ptx_space_named(directive.start, directive.length);
}

static const char *read_pointer_attributes(struct ptx_parser *parser) {
    struct scanner *scanner = &parser->scanner;
    struct word space = {"", 0};
    uint32_t alignment = 4;
    for (struct word word; (word = scan_directive(scanner)).length;) {
        if (word_is(word, "align"))
            alignment = scan_count(scanner);
        else
            space = word;
    }
    return arena_format(parser->arena, ".ptr%s%.*s .align %u", space.length ? " ." : "",
                        (int)space.length, space.start, alignment);
}

static struct specifiers read_specifiers(struct ptx_parser *parser, struct word space) {
    struct scanner *scanner = &parser->scanner;
    struct specifiers specifiers = {.is_register = word_is(space, "reg"), .width = 1};
    struct ptx_variable *variable = &specifiers.variable;
    variable->space = ptx_space_named(space.start, space.length);
    for (struct word word; (word = scan_directive(scanner)).length;) {
        enum ptx_type type = ptx_type_named(word.start, word.length);
        if (type) {
            variable->type = type;
            variable->opaque_type = type == PTX_OPAQUE ? parse_keep_word(parser, word) : NULL;
        } else if (word_is(word, "align")) {
            variable->alignment = scan_count(scanner);
            if (__builtin_popcount(variable->alignment) != 1)
                scan_fail(scanner, "an alignment must be a power of two");
        } else if (word_is(word, "v2") || word_is(word, "v4") || word_is(word, "v8")) {
            specifiers.width = (uint8_t)(word.start[1] - '0');
        } else if (word_is(word, "ptr")) {
            variable->pointer_attributes = read_pointer_attributes(parser);
        } else if (word_is(word, "attribute")) {
            struct word attributes = scan_through(scanner, ')');
            variable->managed = memmem(attributes.start, attributes.length, ".managed", 8);
            if (memmem(attributes.start, attributes.length, ".unified", 8))
                scan_through(scanner, ')');
        } else {
            scan_fail(scanner, "'.%.*s' is no type", (int)word.length, word.start);
        }
    }
    if (!variable->type)
        scan_fail_expected(scanner, "a type");
    if (variable->type == PTX_B1 || variable->type == PTX_U4 || variable->type == PTX_S4)
        scan_fail(scanner, "only instructions may have the type '.%s'",
                  ptx_type_name(variable->type));
    if (!variable->alignment)
        variable->alignment = max_u64(ptx_type_size(variable->type) * specifiers.width, 1);
    return specifiers;
}

static uint16_t half_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint16_t sign = bits >> 48 & 0x8000;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    if (exponent > 15 || exponent < -25)
        return sign | (value != value ? 0x7fff : exponent > 0 ? 0x7c00 : 0);
    uint64_t significand = (bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)1 << 52;
    int dropped = exponent < -14 ? 28 - exponent : 42;
    significand += ((uint64_t)1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    return sign |
           (uint16_t)((significand >> dropped) + (exponent < -14 ? 0 : (exponent + 14) << 10));
}

static uint64_t bits_of(struct constant constant, enum ptx_type type) {
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } view = {0};
    if (type == PTX_F32 && constant.kind != PTX_FLOAT32)
        view.narrow = (float)constant_as_double(constant);
    else if (type == PTX_F64 && constant.kind != PTX_FLOAT64)
        view.wide = constant_as_double(constant);
    else if (type == PTX_F16 && constant.kind != PTX_INTEGER)
        view.bits = half_bits(constant_as_double(constant));
    else
        view.bits = constant.bits;
    return view.bits;
}

static void read_address(struct initializer *initializer, uint8_t shift) {
    struct scanner *scanner = &initializer->parser->scanner;
    struct ptx_relocation relocation = {.offset = initializer->offset,
                                        .size = (uint8_t)ptx_type_size(initializer->type),
                                        .shift = shift};
    struct word name = scan_name(scanner);
    relocation.generic = word_is(name, "generic") && scan_accept(scanner, '(');
    if (relocation.generic) {
        name = scan_expect_name(scanner);
        scan_expect(scanner, ')');
    }
    uint32_t number;
    struct ptx_symbol *symbol = scope_find(initializer->parser, name, &number);
    if (symbol && symbol->kind == SYMBOL_VARIABLE)
        relocation.variable = symbol->variable;
    else if (symbol && symbol->kind == SYMBOL_FUNCTION)
        relocation.function = symbol->function;
    else
        scan_fail(scanner, "'%.*s' is not declared", (int)name.length, name.start);
    if (scan_peek(scanner) == '+' || scan_peek(scanner) == '-')
        relocation.addend = (int64_t)scan_integer(scanner);
    VECTOR_PUSH(&initializer->relocations, relocation);
}

/* A number, an address, or one byte of either, as in 0xFF00(name). */
static uint64_t read_element(struct initializer *initializer) {
    struct scanner *scanner = &initializer->parser->scanner;
    if (scan_at_name(scanner) && !string_starts_with(scanner->next, "WARP_SZ")) {
        read_address(initializer, 0);
        return 0;
    }
    struct constant value = scan_expression(scanner);
    if (!value.bits || !scan_accept(scanner, '('))
        return bits_of(value, initializer->type);
    uint8_t shift = (uint8_t)__builtin_ctzll(value.bits);
    uint64_t bits = 0;
    if (scan_at_name(scanner))
        read_address(initializer, shift);
    else
        bits = (scan_integer(scanner) & value.bits) >> shift;
    scan_expect(scanner, ')');
    return bits;
}

static void store_element(struct initializer *initializer, uint64_t bits) {
    unsigned size = ptx_type_size(initializer->type);
    uint64_t end = initializer->offset + size;
    if (end > initializer->limit || !size) {
        scan_fail(&initializer->parser->scanner, "a variable has more initial values than room");
        return;
    }
    VECTOR_RESERVE(&initializer->bytes, end);
    memset(initializer->bytes.items + initializer->bytes.count, 0, end - initializer->bytes.count);
    memcpy(initializer->bytes.items + initializer->offset, &bits, min_u64(size, sizeof bits));
    initializer->bytes.count = initializer->offset = end;
}

static void read_values(struct initializer *initializer, unsigned depth) {
    struct scanner *scanner = &initializer->parser->scanner;
    if (depth == initializer->dimension_count || !scan_accept(scanner, '{')) {
        store_element(initializer, read_element(initializer));
        return;
    }
    uint64_t start = initializer->offset;
    if (scan_peek(scanner) != '}') {
        do
            read_values(initializer, depth + 1);
        while (scan_accept(scanner, ','));
    }
    scan_expect(scanner, '}');
    if (depth && initializer->offset <= initializer->limit)
        initializer->offset = max_u64(initializer->offset, start + initializer->strides[depth]);
}

static void read_initial_value(struct initializer *initializer, struct ptx_variable *variable) {
    struct ptx_parser *parser = initializer->parser;
    initializer->limit =
        variable->size ? min_u64(variable->size, PARSE_MAX_BYTES) : PARSE_MAX_BYTES;
    read_values(initializer, 0);
    if (!variable->size)
        variable->size = initializer->offset;
    parser->initial_bytes += variable->size;
    if (parser->initial_bytes > PARSE_MAX_BYTES)
        scan_fail_too_large(&parser->scanner, "the initialised data");
    if (!parser->scanner.failed) {
        uint8_t *initial = arena_allocate(parser->arena, variable->size);
        if (initializer->bytes.count)
            memcpy(initial, initializer->bytes.items, initializer->bytes.count);
        variable->initial = initial;
        variable->relocations = PARSE_KEEP(parser, &initializer->relocations);
        variable->relocation_count = (uint32_t)initializer->relocations.count;
    }
    VECTOR_FREE(&initializer->bytes);
    VECTOR_FREE(&initializer->relocations);
}

/* Reads what follows a variable's name. */
static void read_shape_and_value(struct ptx_parser *parser, struct ptx_variable *variable,
                                 uint8_t width) {
    struct scanner *scanner = &parser->scanner;
    uint64_t extents[MAX_DIMENSIONS];
    unsigned count = 0;
    while (count < MAX_DIMENSIONS - 1 && scan_accept(scanner, '[')) {
        extents[count++] = scan_peek(scanner) == ']' ? 0 : scan_integer(scanner);
        scan_expect(scanner, ']');
    }
    if (width > 1)
        extents[count++] = width;
    struct initializer initializer = {
        .parser = parser, .type = variable->type, .dimension_count = count};
    variable->is_array = count > 0;
    variable->size = ptx_type_size(variable->type);
    while (count--) {
        if (__builtin_mul_overflow(variable->size, extents[count], &variable->size) ||
            variable->size > PARSE_MAX_VARIABLE)
            scan_fail_too_large(scanner, "a variable");
        initializer.strides[count] = variable->size;
    }
    if (!scan_accept(scanner, '='))
        return;
    if (variable->type != PTX_OPAQUE) {
        read_initial_value(&initializer, variable);
        return;
    }
    scan_expect(scanner, '{');
    variable->opaque_value = parse_keep_word(parser, scan_through(scanner, '}'));
}

static struct ptx_variable *add_variable(struct ptx_parser *parser, struct ptx_variable variable) {
    variable.text_line = parser->scanner.line;
    variable.id = (uint32_t)parser->variables.count;
    struct ptx_variable *added = arena_copy(parser->arena, &variable, sizeof variable);
    VECTOR_PUSH(&parser->variables, added);
    return added;
}

static struct ptx_variable *read_function_variable(struct ptx_parser *parser, struct word name,
                                                   const struct specifiers *specifiers) {
    struct ptx_variable *variable = add_variable(parser, specifiers->variable);
    struct ptx_symbol *symbol = scope_declare(parser, &parser->body.names, name, SYMBOL_VARIABLE);
    symbol->variable = variable;
    variable->name = scope_flat_name(parser, symbol, name);
    variable->owner = parser->body.function;
    read_shape_and_value(parser, variable, specifiers->width);
    return variable;
}

static bool is_firm(enum ptx_linkage linkage) {
    return linkage == PTX_INTERNAL || linkage == PTX_VISIBLE;
}

static void read_module_variable(struct ptx_parser *parser, struct word name,
                                 const struct specifiers *specifiers) {
    struct ptx_variable declared = specifiers->variable;
    struct ptx_symbol *symbol =
        scope_declare_global(parser, name, SYMBOL_VARIABLE, declared.linkage);
    bool is_new = !symbol->variable;
    if (is_new)
        symbol->variable = add_variable(parser, declared);
    struct ptx_variable *known = symbol->variable;
    declared.name = symbol->name.start;
    declared.id = known->id;
    declared.text_line = parser->scanner.line;
    read_shape_and_value(parser, &declared, specifiers->width);
    if (!is_new && is_firm(known->linkage) && is_firm(declared.linkage))
        scan_fail(&parser->scanner, "'%s' is defined twice", declared.name);
    if (is_new || is_firm(declared.linkage) || known->linkage == PTX_EXTERN ||
        (known->linkage == PTX_COMMON && declared.size > known->size))
        *known = declared;
}

static void read_registers(struct ptx_parser *parser, struct word name,
                           const struct specifiers *specifiers) {
    uint32_t count = 0;
    if (scan_accept(&parser->scanner, '<')) {
        count = scan_count(&parser->scanner);
        scan_expect(&parser->scanner, '>');
        if (!count)
            return;
    }
    scope_declare_registers(parser, name, specifiers->variable.type, specifiers->width, count);
}

void parse_declaration(struct ptx_parser *parser, struct word directive, enum ptx_linkage linkage) {
    struct body *body = &parser->body;
    struct specifiers specifiers = read_specifiers(parser, directive);
    specifiers.variable.linkage = linkage;
    if (specifiers.is_register && !body->depth)
        scan_fail(&parser->scanner, "registers are declared outside a function");
    do {
        struct word name = scan_expect_name(&parser->scanner);
        if (parser->scanner.failed)
            return;
        if (specifiers.is_register)
            read_registers(parser, name, &specifiers);
        else if (!body->depth || linkage == PTX_EXTERN)
            read_module_variable(parser, name, &specifiers);
        else
            VECTOR_PUSH(&body->variables, read_function_variable(parser, name, &specifiers));
    } while (scan_accept(&parser->scanner, ','));
    scan_expect(&parser->scanner, ';');
}

struct ptx_variable *parse_parameter(struct ptx_parser *parser) {
    struct word space = scan_directive(&parser->scanner);
    if (!word_is(space, "param") && !word_is(space, "reg"))
        scan_fail_expected(&parser->scanner, "a parameter");
    struct specifiers specifiers = read_specifiers(parser, space);
    specifiers.variable.space = PTX_PARAM;
    struct word name = scan_expect_name(&parser->scanner);
    if (!specifiers.is_register)
        return read_function_variable(parser, name, &specifiers);

    struct ptx_variable *variable = add_variable(parser, specifiers.variable);
    variable->name = parse_keep_word(parser, name);
    variable->size = ptx_type_size(variable->type);
    variable->owner = parser->body.function;
    if (specifiers.width > 1)
        scan_fail(&parser->scanner, "a vector register as a parameter is not supported");
    scope_declare_registers(parser, name, variable->type, 1, 0);
    if (parser->scanner.failed)
        return variable;
    struct ptx_operand *operand = ARENA_NEW(parser->arena, struct ptx_operand);
    operand->kind = PTX_REGISTER;
    operand->index = scope_use_register(parser, VECTOR_LAST(&parser->body.symbols), name, 0, 0);
    variable->in_register = operand;
    return variable;
}
