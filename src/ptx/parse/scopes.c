/* Names, and the scopes that give them meaning. */
#include "ptx/parse/parser.h"

#include "base/numbers.h"

static struct ptx_symbol *find_in(const struct name_map *table, struct word name) {
    struct ptx_symbol *symbol = name_map_get(table, name.start, name.length);
    return symbol && symbol->kind != SYMBOL_ENDED ? symbol : NULL;
}

/* "%r12" may be register 12 of "%r<N>" or register 2 of "%r1<N>". */
static struct ptx_symbol *find_in_range(const struct body *body, struct word name,
                                        uint32_t *number) {
    size_t split = name.length;
    while (split > 1 && name.length - split < 9 && scan_is_digit(name.start[split - 1]))
        split--;
    for (; split < name.length; split++) {
        *number = 0;
        for (size_t i = split; i < name.length; i++)
            *number = *number * 10 + (uint32_t)(name.start[i] - '0');
        struct ptx_symbol *range =
            find_in(&body->register_ranges, (struct word){name.start, split});
        while (range && *number >= range->registers.count)
            range = range->hidden;
        if (range)
            return range;
    }
    return NULL;
}

static void refuse_duplicate(struct ptx_parser *parser, const struct ptx_symbol *earlier,
                             unsigned scope, struct word name) {
    if (earlier && earlier->scope == scope && !word_is(name, "_"))
        scan_fail(&parser->scanner, "'%.*s' is declared twice", (int)name.length, name.start);
}

struct scope_mark scope_open(struct ptx_parser *parser) {
    struct body *body = &parser->body;
    struct scope_mark mark = {body->symbols.count, body->label_uses.count, body->scope};
    body->depth++;
    body->scope = body->scope_count++;
    return mark;
}

/* A label that this scope does not define is left to the enclosing one. */
static void resolve_labels(struct ptx_parser *parser, size_t first) {
    struct body *body = &parser->body;
    size_t kept = first;
    for (size_t i = first; i < body->label_uses.count; i++) {
        struct label_use use = body->label_uses.items[i];
        struct ptx_symbol *label = find_in(&body->label_names, use.name);
        if (label && label->scope == body->scope) {
            *use.index = label->label;
        } else if (body->depth > 1) {
            body->label_uses.items[kept++] = use;
        } else {
            parser->scanner.line = use.line;
            scan_fail(&parser->scanner, "'%.*s' is not declared", (int)use.name.length,
                      use.name.start);
        }
    }
    body->label_uses.count = kept;
}

void scope_close(struct ptx_parser *parser, struct scope_mark mark) {
    struct body *body = &parser->body;
    resolve_labels(parser, mark.label_uses);
    while (body->symbols.count > mark.symbols) {
        struct ptx_symbol *symbol = body->symbols.items[--body->symbols.count];
        symbol->kind = SYMBOL_ENDED;
        if (symbol->hidden)
            name_map_put(symbol->table, symbol->name.start, symbol->name.length, symbol->hidden);
    }
    body->depth--;
    body->scope = mark.scope;
}

struct ptx_symbol *scope_declare(struct ptx_parser *parser, struct name_map *table,
                                 struct word name, enum symbol_kind kind) {
    struct body *body = &parser->body;
    struct ptx_symbol *symbol = ARENA_NEW(&body->scratch, struct ptx_symbol);
    *symbol = (struct ptx_symbol){.kind = kind,
                                  .name = name,
                                  .depth = body->depth,
                                  .scope = body->scope,
                                  .table = table,
                                  .hidden = find_in(table, name)};
    refuse_duplicate(parser, symbol->hidden, body->scope, name);
    if (table == &body->names)
        refuse_duplicate(parser, find_in_range(body, name, &(uint32_t){0}), body->scope, name);
    name_map_put(table, name.start, name.length, symbol);
    VECTOR_PUSH(&body->symbols, symbol);
    return symbol;
}

void scope_declare_registers(struct ptx_parser *parser, struct word name, enum ptx_type type,
                             uint8_t width, uint32_t count) {
    struct body *body = &parser->body;
    body->declared_registers += (uint64_t)count * width;
    if (body->declared_registers > PARSE_MAX_REGISTERS) {
        scan_fail_too_large(&parser->scanner, "the number of registers");
        return;
    }
    struct ptx_symbol *symbol = scope_declare(parser, count ? &body->register_ranges : &body->names,
                                              name, SYMBOL_REGISTERS);
    symbol->registers.type = type;
    symbol->registers.width = width;
    symbol->registers.count = count;
    symbol->registers.indices = ARENA_ARRAY(&body->scratch, uint32_t, max_u64(count, 1) * width);
}

const char *scope_flat_name(struct ptx_parser *parser, const struct ptx_symbol *symbol,
                            struct word name) {
    if (symbol->depth <= 1)
        return parse_keep_word(parser, name);
    return arena_format(parser->arena, "%.*s$%u", (int)name.length, name.start, symbol->scope);
}

struct ptx_symbol *scope_find(struct ptx_parser *parser, struct word name, uint32_t *number) {
    struct ptx_symbol *range = find_in_range(&parser->body, name, number);
    if (range && range->depth == parser->body.depth)
        return range;
    struct ptx_symbol *single = find_in(&parser->body.names, name);
    if (range && (!single || range->depth > single->depth))
        return range;
    *number = 0;
    return single ? single : find_in(&parser->names, name);
}

uint32_t scope_use_register(struct ptx_parser *parser, struct ptx_symbol *symbol, struct word name,
                            uint32_t number, unsigned element) {
    struct body *body = &parser->body;
    uint32_t *index = &symbol->registers.indices[number * symbol->registers.width + element];
    if (!*index) {
        if (symbol->registers.count)
            refuse_duplicate(parser, find_in(&body->names, name), symbol->scope, name);
        const char *flat = scope_flat_name(parser, symbol, name);
        if (symbol->registers.width > 1)
            flat = arena_format(parser->arena, "%s$e%u", flat, element);
        VECTOR_PUSH(&body->registers, (struct ptx_register){flat, symbol->registers.type});
        *index = (uint32_t)body->registers.count;
    }
    return *index - 1;
}

struct ptx_symbol *scope_declare_global(struct ptx_parser *parser, struct word name,
                                        enum symbol_kind kind, enum ptx_linkage linkage) {
    struct ptx_symbol *symbol = find_in(&parser->names, name);
    if (!symbol && linkage != PTX_INTERNAL)
        symbol = find_in(&parser->exports, name);
    if (symbol && symbol->kind != kind) {
        scan_fail(&parser->scanner, "'%.*s' is both a function and a variable", (int)name.length,
                  name.start);
        symbol = NULL;
    }
    if (!symbol) {
        symbol = ARENA_NEW(&parser->scratch, struct ptx_symbol);
        symbol->kind = kind;
        symbol->name = (struct word){parse_keep_word(parser, name), name.length};
    }
    name_map_put(&parser->names, symbol->name.start, name.length, symbol);
    if (linkage != PTX_INTERNAL)
        name_map_put(&parser->exports, symbol->name.start, name.length, symbol);
    return symbol;
}
