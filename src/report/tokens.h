/* Splits a piece of Python, C or JSON into tokens, with no need for it to be whole or valid. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum source_token_kind { SOURCE_END, SOURCE_WORD, SOURCE_LITERAL, SOURCE_COMMENT, SOURCE_SIGN };

struct source_token {
    enum source_token_kind kind;
    const char *text; /* Without a literal's quotes or a comment's opening. */
    size_t length;
    const char *after; /* Where the next token is looked for. */
    bool follows_blank, starts_line;
};

/* The first token from `at`, in text that stops at `end`. */
struct source_token source_token_read(const char *at, const char *end);
/* Whether it is a word or a sign in `list`, which has a space between them. */
bool source_token_is(const struct source_token *token, const char *list);
