/* A text's top level, and the parser's entry points. */
#include "ptx/parse/parser.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "ptx/validate/validate.h"

#include <stdio.h>

static void read_version(struct ptx_parser *parser) {
    struct scanner *scanner = &parser->scanner;
    double version = constant_as_double(scan_literal(scanner));
    if (!(version >= 1 && version < 100))
        scan_fail(scanner, "expected a version such as 8.5");
    else
        parser->module->version =
            max_u64(parser->module->version, ((unsigned)(version * 20) + 1) / 2);
}

static void read_target(struct ptx_parser *parser) {
    struct ptx_module *module = parser->module;
    do {
        struct word name = scan_expect_name(&parser->scanner);
        if (string_starts_with(name.start, "sm_") || string_starts_with(name.start, "compute_")) {
            char *suffix;
            unsigned target = (unsigned)strtoul(strchr(name.start, '_') + 1, &suffix, 10);
            bool has_suffix = *suffix == 'a' || *suffix == 'f';
            if (target > module->target || (target == module->target && has_suffix)) {
                module->target = target;
                module->target_suffix = has_suffix ? *suffix : 0;
            }
        }
        module->debug |= word_is(name, "debug");
        module->independent_textures |= word_is(name, "texmode_independent");
    } while (scan_accept(&parser->scanner, ','));
}

void parse_file_directive(struct ptx_parser *parser) {
    struct scanner *scanner = &parser->scanner;
    uint32_t number = scan_count(scanner);
    struct text path = {0};
    /* LLVM may give the folder first, as a string of its own. */
    do {
        struct word quoted = scan_string(scanner);
        if (quoted.start[1] == '/')
            text_clear(&path);
        else if (path.length)
            text_add(&path, "/");
        for (const char *next = quoted.start + 1; next < quoted.start + quoted.length - 1; next++) {
            char character = *next;
            if (character == '\\' && strspn(next + 1, "01234567") >= 3) {
                character = (char)((next[1] - '0') * 64 + (next[2] - '0') * 8 + next[3] - '0');
                next += 3;
            } else if (character == '\\' && (next[1] == '\\' || next[1] == '"')) {
                character = *++next;
            }
            text_add_bytes(&path, &character, 1);
        }
    } while (scan_peek(scanner) == '"');
    while (scan_accept(scanner, ','))
        scan_literal(scanner);
    map_put(&parser->files, number, arena_string(parser->arena, text_string(&path)));
    text_free(&path);
}

static void read_alias(struct ptx_parser *parser) {
    struct ptx_function *functions[2] = {0};
    for (unsigned i = 0; i < 2; i++) {
        struct word name = scan_expect_name(&parser->scanner);
        struct ptx_symbol *symbol = name_map_get(&parser->names, name.start, name.length);
        if (symbol && symbol->kind == SYMBOL_FUNCTION)
            functions[i] = symbol->function;
        scan_expect(&parser->scanner, i ? ';' : ',');
    }
    if (!functions[0] || !functions[1] || functions[0] == functions[1])
        scan_fail(&parser->scanner, "an alias needs two declared functions");
    else if (!functions[0]->is_defined)
        functions[0]->alias_of = functions[1];
}

static void read_module_pragma(struct ptx_parser *parser) {
    struct word text = scan_through(&parser->scanner, ';');
    const char *earlier = parser->module->pragmas ? parser->module->pragmas : "";
    if (!memmem(earlier, strlen(earlier), text.start, text.length) && strlen(earlier) < 4096)
        parser->module->pragmas =
            arena_format(parser->arena, "%s.pragma %.*s;\n", earlier, (int)text.length, text.start);
}

static enum ptx_linkage linkage_named(struct word word) {
    if (word_is(word, "visible"))
        return PTX_VISIBLE;
    if (word_is(word, "weak"))
        return PTX_WEAK;
    if (word_is(word, "common"))
        return PTX_COMMON;
    return word_is(word, "extern") ? PTX_EXTERN : PTX_INTERNAL;
}

static void read_directive(struct ptx_parser *parser) {
    struct scanner *scanner = &parser->scanner;
    struct word word = scan_directive(scanner);
    enum ptx_linkage linkage = linkage_named(word);
    if (linkage != PTX_INTERNAL)
        word = scan_directive(scanner);
    if (!word.length)
        scan_fail_expected(scanner, "a directive");
    else if (word_is(word, "entry") || word_is(word, "func"))
        parse_function(parser, word_is(word, "entry"), linkage);
    else if (parse_is_declaration(word))
        parse_declaration(parser, word, linkage);
    else if (word_is(word, "target"))
        read_target(parser);
    else if (word_is(word, "address_size"))
        parser->module->address_size = scan_count(scanner);
    else if (word_is(word, "file"))
        parse_file_directive(parser);
    else if (word_is(word, "section"))
        scan_through(scanner, '}');
    else if (word_is(word, "alias"))
        read_alias(parser);
    else if (word_is(word, "pragma"))
        read_module_pragma(parser);
    else
        scan_fail(scanner, "'.%.*s' is no directive", (int)word.length, word.start);
}

static void read_unit(struct ptx_parser *parser, const char *text, size_t length) {
    struct scanner *scanner = &parser->scanner;
    scanner->line = 1;
    if (length > PARSE_MAX_BYTES) {
        scan_fail_too_large(scanner, "the text");
        return;
    }
    /* The copy is terminated, and outlives the names that the tables borrow from it. */
    scanner->next = arena_substring(&parser->scratch, length ? text : "", length);
    if (string_starts_with(scanner->next, "\xef\xbb\xbf"))
        scanner->next += 3;
    if (!word_is(scan_directive(scanner), "version"))
        scan_fail(scanner, "PTX must start with .version");
    read_version(parser);
    while (scan_peek(scanner)) {
        if (!scan_accept(scanner, ';'))
            read_directive(parser);
    }
    if (!parser->module->target)
        scan_fail(scanner, "the text has no .target");

    for (size_t i = 0; i < parser->file_uses.count; i++) {
        const char *file = map_get(&parser->files, parser->file_uses.items[i].file);
        parser->file_uses.items[i].location->file = file ? file : "";
    }
    VECTOR_FREE(&parser->file_uses);
    map_free(&parser->files);
    name_map_free(&parser->names);
}

static struct ptx_module *read_units(const char *const *texts, const size_t *lengths, size_t count,
                                     struct ptx_error *error) {
    struct ptx_module *module = HEAP_NEW(struct ptx_module);
    module->address_size = 32;
    struct ptx_parser parser = {
        .scanner = {.error = error}, .module = module, .arena = &module->arena};
    for (size_t i = 0; i < count && !parser.scanner.failed; i++)
        read_unit(&parser, texts[i], lengths[i]);
    if (!parser.scanner.failed)
        parse_finish_module(&parser);
    name_map_free(&parser.mnemonics);
    name_map_free(&parser.exports);
    VECTOR_FREE(&parser.functions);
    VECTOR_FREE(&parser.variables);
    arena_free(&parser.scratch);
    if (!parser.scanner.failed)
        return module;
    ptx_module_free(module);
    return NULL;
}

struct ptx_module *ptx_parse(const char *text, size_t length, struct ptx_error *error) {
    return read_units(&text, &length, 1, error);
}

struct ptx_module *ptx_link(const char *const *texts, const size_t *lengths, size_t count,
                            struct ptx_error *error) {
    struct ptx_module *module = read_units(texts, lengths, count, error);
    if (!module)
        return NULL;
    const char *missing = ptx_find_unresolved(module);
    if (missing) {
        *error = (struct ptx_error){.kind = PTX_UNRESOLVED};
        snprintf(error->message, sizeof error->message, "'%s' is not defined", missing);
    } else if (ptx_validate(module, count > 1, error)) {
        return module;
    }
    ptx_module_free(module);
    return NULL;
}
