#include "ptx/parse/scanner.h"

#include <stdio.h>

static bool is_letter(char character) {
    return (unsigned)((character | 0x20) - 'a') < 26;
}

static bool continues_name(char character) {
    return is_letter(character) || scan_is_digit(character) || character == '_' || character == '$';
}

void scan_fail(struct scanner *scanner, const char *format, ...) {
    if (!scanner->failed) {
        *scanner->error = (struct ptx_error){.kind = PTX_INVALID, .line = scanner->line};
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(scanner->error->message, sizeof scanner->error->message, format, arguments);
        va_end(arguments);
    }
    scanner->failed = true;
    scanner->next = "";
}

void scan_fail_too_large(struct scanner *scanner, const char *what) {
    if (scanner->failed)
        return;
    scan_fail(scanner, "%s is too large", what);
    scanner->error->kind = PTX_TOO_LARGE;
}

void scan_fail_expected(struct scanner *scanner, const char *what) {
    char found = scan_peek(scanner);
    int length = 0;
    while (length < 20 && scanner->next[length] > ' ' && scanner->next[length] <= '~')
        length++;
    if (!found)
        scan_fail(scanner, "expected %s, but the text ends", what);
    else if (length)
        scan_fail(scanner, "expected %s before '%.*s'", what, length, scanner->next);
    else
        scan_fail(scanner, "expected %s before byte 0x%02x", what, (unsigned char)found);
}

static const char *skip_block_comment(struct scanner *scanner, const char *next) {
    for (next += 2; *next; next++) {
        if (next[0] == '*' && next[1] == '/')
            return next + 2;
        scanner->line += *next == '\n';
    }
    scan_fail(scanner, "a comment is not closed");
    return scanner->next;
}

char scan_skip_space(struct scanner *scanner) {
    const char *next = scanner->next;
    for (;;) {
        if (*next == ' ' || (*next >= '\t' && *next <= '\r')) {
            scanner->line += *next++ == '\n';
        } else if ((next[0] == '/' && next[1] == '/') || next[0] == '#') {
            next = strchrnul(next, '\n');
        } else if (next[0] == '/' && next[1] == '*') {
            next = skip_block_comment(scanner, next);
        } else {
            scanner->next = next;
            return *next;
        }
    }
}

void scan_expect(struct scanner *scanner, char character) {
    if (!scan_accept(scanner, character))
        scan_fail_expected(scanner, (char[]){'\'', character, '\'', 0});
}

bool scan_enter(struct scanner *scanner) {
    if (scanner->nesting == SCAN_MAX_NESTING) {
        scan_fail_too_large(scanner, "the depth of nesting");
        return false;
    }
    scanner->nesting++;
    return true;
}

static struct word take(struct scanner *scanner, const char *start, const char *end) {
    scanner->next = end;
    return (struct word){start, (size_t)(end - start)};
}

static const char *end_of_name(const char *next) {
    while (continues_name(*next))
        next++;
    return next;
}

bool scan_at_name(struct scanner *scanner) {
    char first = scan_peek(scanner);
    return is_letter(first) || first == '%' || first == '_' || first == '$';
}

struct word scan_name(struct scanner *scanner) {
    if (!scan_at_name(scanner))
        return (struct word){"", 0};
    return take(scanner, scanner->next, end_of_name(scanner->next + 1));
}

struct word scan_expect_name(struct scanner *scanner) {
    struct word name = scan_name(scanner);
    if (!name.length)
        scan_fail_expected(scanner, "a name");
    return name;
}

struct word scan_directive(struct scanner *scanner) {
    if (scan_peek(scanner) != '.' || !is_letter(scanner->next[1]))
        return (struct word){"", 0};
    const char *end = end_of_name(scanner->next + 1);
    while (end[0] == ':' && end[1] == ':')
        end = end_of_name(end + 2);
    return take(scanner, scanner->next + 1, end);
}

struct word scan_rest_of_mnemonic(struct scanner *scanner, struct word name) {
    const char *end = scanner->next;
    for (;;) {
        /* Words may stand apart, as in "ld.global .u32". */
        const char *dot = end;
        while (*dot == ' ' || *dot == '\t')
            dot++;
        if (dot[0] == '.' && continues_name(dot[1]))
            end = end_of_name(dot + 1);
        else if (end[0] == ':' && end[1] == ':')
            end = end_of_name(end + 2);
        else
            return scanner->failed ? name : take(scanner, name.start, end);
    }
}

struct word scan_string(struct scanner *scanner) {
    if (scan_peek(scanner) == '"') {
        const char *end = scanner->next + 1;
        while (*end && *end != '"' && *end != '\n')
            end += end[0] == '\\' && end[1] ? 2 : 1;
        if (*end == '"')
            return take(scanner, scanner->next, end + 1);
    }
    scan_fail_expected(scanner, "a string");
    return (struct word){"\"\"", 2};
}

struct word scan_through(struct scanner *scanner, char last) {
    scan_peek(scanner);
    const char *start = scanner->next, *end = start;
    for (char next; (next = scan_peek(scanner)) && next != last; end = scanner->next) {
        if (next == '"')
            scan_string(scanner);
        else
            scanner->next++;
    }
    scan_expect(scanner, last);
    return scanner->failed ? (struct word){"", 0} : (struct word){start, (size_t)(end - start)};
}
