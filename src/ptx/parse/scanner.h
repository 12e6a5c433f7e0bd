/* Reads the words, numbers and constant expressions of PTX text. The first failure sticks: it moves
 * the scanner to the end, so that every loop over the text stops. */
#pragma once

#include "ptx/ptx.h"

#include <string.h>

enum { SCAN_MAX_NESTING = 200 };

struct scanner {
    const char *next; /* In terminated text. */
    uint32_t line;
    unsigned nesting;
    bool failed;
    struct ptx_error *error;
};

/* Part of the text; empty where the wanted thing is absent. */
struct word {
    const char *start;
    size_t length;
};

/* A constant, as an operand's kind and value. */
struct constant {
    enum ptx_operand_kind kind;
    bool is_unsigned;
    uint64_t bits;
};

static inline bool word_is(struct word word, const char *string) {
    return word.length == strlen(string) && memcmp(word.start, string, word.length) == 0;
}

static inline bool scan_is_digit(char character) {
    return character >= '0' && character <= '9';
}

void scan_fail(struct scanner *scanner, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void scan_fail_too_large(struct scanner *scanner, const char *what);
void scan_fail_expected(struct scanner *scanner, const char *what);

/* Skips spaces and comments, and gives the next character without taking it; 0 at the end. */
char scan_skip_space(struct scanner *scanner);

/* The same, with no call where a token follows at once or after one space, as most do. */
static inline char scan_peek(struct scanner *scanner) {
    scanner->next += *scanner->next == ' ';
    char next = *scanner->next;
    return next > '#' && next != '/' ? next : scan_skip_space(scanner);
}

static inline bool scan_accept(struct scanner *scanner, char character) {
    if (scan_peek(scanner) != character)
        return false;
    scanner->next++;
    return true;
}

void scan_expect(struct scanner *scanner, char character);
/* Counts one more level of nesting, or fails. The caller takes it off `nesting` again. */
bool scan_enter(struct scanner *scanner);

bool scan_at_name(struct scanner *scanner);
struct word scan_name(struct scanner *scanner);
struct word scan_expect_name(struct scanner *scanner);
/* ".word", without its dot. */
struct word scan_directive(struct scanner *scanner);
/* Extends a name that was just read over its dotted words. */
struct word scan_rest_of_mnemonic(struct scanner *scanner, struct word name);
/* With its quotes. */
struct word scan_string(struct scanner *scanner);
/* Takes the text up to the character, and then the character. */
struct word scan_through(struct scanner *scanner, char last);

struct constant scan_literal(struct scanner *scanner);
struct constant scan_expression(struct scanner *scanner);
uint64_t scan_integer(struct scanner *scanner);
/* An integer literal that fits in 32 bits. */
uint32_t scan_count(struct scanner *scanner);
double constant_as_double(struct constant constant);
