#include "report/tokens.h"

#include <ctype.h>
#include <string.h>

static bool is_in(char byte, const char *set) {
    return byte && strchr(set, byte);
}

static bool has_prefix(const char *at, const char *end, const char *prefix, size_t length) {
    return (size_t)(end - at) >= length && memcmp(at, prefix, length) == 0;
}

/* Reads up to the closing mark, or as far as the token may go without one. */
static void read_enclosed(struct source_token *token, const char *end, const char *closing,
                          size_t closing_length) {
    bool spans_lines = closing_length > 1, has_escapes = token->kind == SOURCE_LITERAL;
    const char *at = token->text;
    while (at < end && !has_prefix(at, end, closing, closing_length) &&
           (spans_lines || *at != '\n'))
        at += has_escapes && *at == '\\' && at + 1 < end ? 2 : 1;
    token->length = (size_t)(at - token->text);
    token->after = at < end && *at != '\n' ? at + closing_length : at;
}

static void read_literal(struct source_token *token, const char *quote, const char *end) {
    size_t quotes = has_prefix(quote, end, *quote == '"' ? "\"\"\"" : "'''", 3) ? 3 : 1;
    token->kind = SOURCE_LITERAL;
    token->text = quote + quotes;
    read_enclosed(token, end, quote, quotes);
}

/* A word may turn out to be a literal's prefix, as in b"x", or have an apostrophe. */
static void read_word(struct source_token *token, const char *end) {
    const char *at = token->text;
    bool is_prefix = true;
    for (; at < end && (isalnum((unsigned char)*at) || is_in(*at, "_'\"")); at++) {
        if (is_in(*at, "'\"") && is_prefix) {
            read_literal(token, at, end);
            return;
        }
        if (*at == '"')
            break;
        is_prefix &= at - token->text < 2 && is_in(*at, "bBrRfFuUL8");
    }
    token->kind = SOURCE_WORD;
    token->length = (size_t)(at - token->text);
    token->after = at;
}

static size_t sign_length(const char *at, const char *end) {
    static const char pairs[] = "==!=<=>=:=+==>||::";
    for (const char *pair = pairs; *pair; pair += 2)
        if (has_prefix(at, end, pair, 2))
            return 2;
    return 1;
}

struct source_token source_token_read(const char *at, const char *end) {
    struct source_token token = {0};
    for (; at < end && (isspace((unsigned char)*at) || has_prefix(at, end, "\\\n", 2)); at++) {
        token.follows_blank = true;
        token.starts_line |= *at == '\n';
        at += *at == '\\';
    }
    token.text = token.after = at;
    if (at == end)
        return token;
    bool is_block = has_prefix(at, end, "/*", 2);
    if (*at == '#' || is_block || has_prefix(at, end, "//", 2)) {
        token.kind = SOURCE_COMMENT;
        token.text += *at == '#' ? 1 : 2;
        read_enclosed(&token, end, is_block ? "*/" : "\n", is_block ? 2 : 1);
    } else if (isalnum((unsigned char)*at) || is_in(*at, "_'\"")) {
        read_word(&token, end);
    } else {
        token.kind = SOURCE_SIGN;
        token.length = sign_length(at, end);
        token.after += token.length;
    }
    return token;
}

bool source_token_is(const struct source_token *token, const char *list) {
    if (token->kind != SOURCE_WORD && token->kind != SOURCE_SIGN)
        return false;
    for (size_t length; (length = strcspn(list, " ")); list += length + (list[length] == ' '))
        if (length == token->length && memcmp(list, token->text, length) == 0)
            return true;
    return false;
}
