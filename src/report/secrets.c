#include "report/secrets.h"

#include "base/heap.h"
#include "report/credentials.h"
#include "report/escape.h"
#include "report/fields.h"
#include "report/literals.h"

#include <ctype.h>
#include <string.h>

#define MASK "***"
#define VALUE_ENDS " \t\r\n&;,\"'"

/* The same words mean more as one goes down: `token=name` assigns a variable in code, and gives a
 * token anywhere else. */
enum text_kind { TEXT_CODE, TEXT_QUOTED, TEXT_SCRIPT, TEXT_ARGUMENT };

/* A text, and which of its bytes have been found secret. */
struct masking {
    const char *text;
    bool *is_secret;
};

static void hide(const struct masking *masking, const char *start, size_t length) {
    memset(masking->is_secret + (start - masking->text), true, length);
}

static bool is_in(char byte, const char *set) {
    return byte && strchr(set, byte);
}

static bool is_name_character(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t");
}

/* Hides the password of scheme://user:password@host, and any token in place of the user or in the
 * path. Returns the end of the address. */
static const char *hide_in_address(const struct masking *masking, const char *authority) {
    enum { SHORTEST_TOKEN = 16, COMMIT_LENGTH = 40 };
    size_t length = strcspn(authority, " \t\r\n\"'"), host_length = strcspn(authority, "/ \"'");
    const char *colon = memchr(authority, ':', host_length);
    const char *sign = memrchr(authority, '@', host_length);
    /* What follows the colon is no port, so it is a password with a slash in it. */
    if (!sign && colon && isalpha((unsigned char)colon[1 + strspn(colon + 1, "0123456789")]))
        sign = memrchr(authority, '@', length);
    if (sign && colon && colon < sign) {
        if (!is_in(colon[1], "{$"))
            hide(masking, colon + 1, (size_t)(sign - colon - 1));
    } else if (sign && sign - authority >= SHORTEST_TOKEN) {
        hide(masking, authority, (size_t)(sign - authority));
    }
    for (const char *part = authority + host_length; part < authority + length;) {
        size_t part_length = strcspn(++part, "/?&=#" VALUE_ENDS);
        if (part_length != COMMIT_LENGTH && credential_looks_random(part, part_length))
            hide(masking, part, part_length);
        part += part_length;
    }
    return authority + length;
}

/* Hides what is secret by its shape alone. */
static void hide_by_shape(const struct masking *masking, enum text_kind kind) {
    static const char key_opening[] = "PRIVATE KEY-----";
    /* Each try may read to the end of the word, so one word gets a bounded number. */
    enum { MOST_TRIES = 64 };
    size_t tries = 0;
    const char *text = masking->text, *address_end = text;
    for (const char *at = text; *at;) {
        char before = at == text ? ' ' : at[-1];
        tries = is_in(before, VALUE_ENDS) ? 0 : tries;
        size_t length = 0;
        if (!is_name_character(before) && tries < MOST_TRIES) {
            length = credential_token_length(at);
            tries += before == '=' || before == '-' || before == '.';
        }
        if (!length && tries < MOST_TRIES && is_in(before, kind >= TEXT_SCRIPT ? " =\"'" : "\"'") &&
            *at != '=') {
            size_t whole = strcspn(at, VALUE_ENDS);
            length = credential_looks_random(at, whole) ? whole : 0;
        }
        if (string_starts_with(at, key_opening)) {
            at += strlen(key_opening);
            length = strcspn(at, "\"'");
        } else if (at >= address_end && string_starts_with(at, "://")) {
            address_end = hide_in_address(masking, at + strlen("://"));
        }
        hide(masking, at, length);
        at += length ? length : *at != '\0';
    }
}

/* A value that is given to a name. */
struct secret_assignment {
    enum credential_name name;
    const char *value;
    size_t length;
    bool is_literal; /* It stands in quotes of its own. */
    bool is_tight;   /* As in name=value. */
};

/* Steps over what may lie between a name and its sign: `"]` in table["name"], `[64]` in a C array,
 * and `: str` in Python. */
static const char *skip_name_ending(const char *at) {
    at += strspn(at, "\\\"'");
    if (*at == '[')
        at += 1 + strspn(at + 1, "0123456789");
    at = skip_blanks(at + (*at == ']'));
    if (*at != ':' || !is_in(at[1], " "))
        return at;
    const char *type = at + 1;
    while (is_name_character(*type) || is_in(*type, " .[]|"))
        type++;
    return *type == '=' && type[-1] == ' ' ? type : at;
}

/* Returns the quote that opens a string literal at `at`, after a prefix such as b or u8, or null.
 */
static const char *find_opening_quote(const char *at) {
    size_t prefix = strspn(at, "bBrRfFuUL8\\");
    return prefix <= 2 && is_in(at[prefix], "\"'") ? at + prefix : NULL;
}

static void read_literal(struct secret_assignment *assignment, const char *quote) {
    bool is_escaped = quote[-1] == '\\';
    const char *value = quote + (quote[1] == *quote && quote[2] == *quote ? 3 : 1), *end = value;
    while (*end && *end != *quote)
        end += *end == '\\' && end[1] && !is_escaped ? 2 : 1;
    assignment->is_literal = true;
    assignment->value = value;
    assignment->length = (size_t)(end - value) - (is_escaped && *end && end > value);
}

/* A quoted name before a comma is an argument, as in setenv("API_KEY", "x") or ["--token", "x"].
 * Other quoted words before a comma are the items of a list. */
static bool is_named_argument(const char *name, const char *end) {
    while (name < end && *name != '-' && !islower((unsigned char)*name))
        name++;
    return is_in(*end, "\"'") && (name == end || *name == '-');
}

/* Reads the value that follows a name, as far as the name's `quote`, if it is inside one. */
static bool read_assignment(struct secret_assignment *assignment, const char *name, const char *end,
                            char quote, enum text_kind kind) {
    const char *sign = skip_name_ending(end), *value = sign;
    if (is_in(*sign, "=:"))
        value += strspn(sign, "=:>");
    else if ((is_in(*sign, "({") && assignment->name == CREDENTIAL_PASSWORD) ||
             (*sign == ',' && is_named_argument(name, end)))
        value++;
    else if (!is_in(*end, " \t"))
        return false;
    assignment->is_tight = *end == '=' && value == end + 1 && !is_in(*value, " ");
    bool takes_word = is_in(*sign, "=:") || *name == '-' || strncasecmp(name, "bearer ", 7) == 0;
    bool is_still_quoted = quote && !memchr(end, quote, (size_t)(value - end));
    value = skip_blanks(value);
    const char *opening = find_opening_quote(value);
    if (opening && !(is_still_quoted && *opening == quote && opening[-1] != '\\')) {
        read_literal(assignment, opening);
        return true;
    }
    bool is_next_option = *name == '-' && string_starts_with(value, "--");
    if (!takes_word || kind == TEXT_CODE || (quote && !is_still_quoted) || is_next_option)
        return false;
    /* A header's value is a scheme and then the credential. */
    bool takes_rest = *sign == ':' && strncasecmp(name, "authorization:", 14) == 0;
    assignment->value = value;
    assignment->length = strcspn(value, takes_rest ? "\"'" : VALUE_ENDS);
    assignment->is_tight |= takes_rest || *name == '-';
    return true;
}

static bool holds_secret(const struct secret_assignment *assignment, enum text_kind kind) {
    const char *value = assignment->value;
    size_t length = assignment->length;
    if (!length || kind >= TEXT_SCRIPT)
        return length && *value != '$';
    if (assignment->name == CREDENTIAL_KEY)
        return credential_mixes_digits(value, length, CREDENTIAL_SHORTEST_KEY);
    bool is_password = assignment->name == CREDENTIAL_PASSWORD;
    bool is_placeholder = memchr(value, '{', length) || (*value == '%' && length <= 3);
    if (assignment->is_literal)
        return is_password
                   ? *value != '{' || value[length - 1] != '}'
                   : !is_placeholder && !is_in(*value, "<[") && length >= CREDENTIAL_SHORTEST_TOKEN;
    if (is_placeholder || memchr(value, '(', length) || memchr(value, '[', length))
        return false;
    if (is_password)
        return assignment->is_tight || !is_in(value[length], " ") ||
               strcspn(value, "0123456789") < length;
    return assignment->is_tight ? strspn(value, "0123456789") < length
                                : credential_mixes_digits(value, length, CREDENTIAL_SHORTEST_TOKEN);
}

/* Where a scan of a line stands. */
struct secret_scan {
    char quote; /* That of the literal that it is in, or 0. */
    bool in_comment;
};

static const char *step_over_character(struct secret_scan *state, const char *text,
                                       const char *at) {
    bool is_apostrophe = *at == '\'' && at - text >= 2 && isalpha((unsigned char)at[-1]) &&
                         isalpha((unsigned char)at[-2]);
    if (state->quote)
        state->quote = *at == state->quote ? '\0' : state->quote;
    else if (is_in(*at, "\"'") && !is_apostrophe)
        state->quote = *at;
    else if (string_starts_with(at, "# ") || (*at == '/' && is_in(at[1], "/*")))
        state->in_comment = true;
    return at + (*at == '\\' && at[1] ? 2 : 1);
}

/* Hides what is secret by the name that it is given to. */
static void hide_by_name(const struct masking *masking, enum text_kind kind) {
    struct secret_scan state = {0};
    for (const char *at = masking->text; *at;) {
        const char *name = at;
        bool is_code = kind == TEXT_CODE && !state.quote && !state.in_comment;
        while (is_name_character(*at) || (*at == '-' && !is_code))
            at++;
        if (at == name) {
            at = step_over_character(&state, masking->text, at);
            continue;
        }
        enum text_kind here = kind == TEXT_CODE && !is_code ? TEXT_QUOTED : kind;
        struct secret_assignment given = {.name = credential_judge_name(name, (size_t)(at - name))};
        if (!given.name || !read_assignment(&given, name, at, state.quote, here))
            continue;
        /* The shell has already split the arguments, so this value may hold any character. */
        if (kind == TEXT_ARGUMENT && name == masking->text && given.is_tight)
            given.length = strlen(given.value);
        if (holds_secret(&given, here))
            hide(masking, given.value, given.length);
        if (!given.is_literal)
            at = given.value + given.length;
    }
}

static struct masking find_known(const struct secrets *secrets, const char *text) {
    struct masking masking = {text, HEAP_ARRAY(bool, strlen(text) + 1)};
    for (size_t i = 0; i < secrets->known.count; i++) {
        const char *secret = secrets->known.items[i];
        for (const char *at = text; (at = strstr(at, secret)); at += strlen(secret))
            hide(&masking, at, strlen(secret));
    }
    return masking;
}

static struct masking find_secrets(const struct secrets *secrets, const char *text,
                                   enum text_kind kind) {
    struct masking masking = find_known(secrets, text);
    hide_by_shape(&masking, kind);
    hide_by_name(&masking, kind);
    literals_find_secrets(text, kind >= TEXT_SCRIPT, masking.is_secret);
    return masking;
}

/* Frees the masking. */
static const char *apply(struct masking masking, struct arena *arena) {
    const char *text = masking.text;
    if (memchr(masking.is_secret, true, strlen(text))) {
        struct text masked = {0};
        for (size_t i = 0; text[i]; i++) {
            if (!masking.is_secret[i])
                text_add_bytes(&masked, &text[i], 1);
            else if (!masking.is_secret[i + 1])
                text_add(&masked, MASK);
        }
        text = arena_string(arena, masked.bytes);
        text_free(&masked);
    }
    free(masking.is_secret);
    return text;
}

const char *secrets_mask(const struct secrets *secrets, struct arena *arena, const char *text) {
    return text ? apply(find_secrets(secrets, text, TEXT_CODE), arena) : NULL;
}

const char *secrets_mask_line(const struct secrets *secrets, struct arena *arena, const char *above,
                              const char *line) {
    struct text both = {0};
    text_format(&both, "%s%s", above, line);
    bool *is_secret = HEAP_ARRAY(bool, both.length + 1);
    literals_find_secrets(text_string(&both), false, is_secret);
    struct masking masking = find_secrets(secrets, line, TEXT_CODE);
    for (size_t i = 0, start = strlen(above); line[i]; i++)
        masking.is_secret[i] |= is_secret[start + i];
    free(is_secret);
    text_free(&both);
    return apply(masking, arena);
}

const char *secrets_mask_name(const struct secrets *secrets, struct arena *arena,
                              const char *name) {
    return name && secrets->known.count ? apply(find_known(secrets, name), arena) : name;
}

void secrets_mask_json(const struct secrets *secrets, json_t *json) {
    struct arena arena = {0};
    const char *name, *masked = secrets_mask(secrets, &arena, json_string_value(json));
    if (masked != json_string_value(json))
        json_string_set(json, masked);
    arena_free(&arena);
    size_t i;
    json_t *item;
    json_array_foreach (json, i, item)
        secrets_mask_json(secrets, item);
    json_object_foreach (json, name, item)
        secrets_mask_json(secrets, item);
}

/* A short word, a number or a path would be found by chance in text that has nothing to hide. */
static void learn(struct secrets *secrets, const char *value, size_t length) {
    enum { SHORTEST_MIXED = 8, SHORTEST_PLAIN = 16, MOST_KNOWN = 256 };
    const char *copy = arena_substring(&secrets->arena, value, length);
    bool is_mixed = strpbrk(copy, "0123456789") && copy[strspn(copy, "0123456789.")];
    if (length >= (is_mixed ? SHORTEST_MIXED : SHORTEST_PLAIN) && !is_in(*copy, "/.") &&
        secrets->known.count < MOST_KNOWN)
        VECTOR_PUSH(&secrets->known, copy);
}

void secrets_learn_environment(struct secrets *secrets, char *const *variables) {
    for (; *variables; variables++) {
        const char *sign = strchr(*variables, '=');
        if (sign && credential_judge_name(*variables, (size_t)(sign - *variables)))
            learn(secrets, sign + 1, strlen(sign + 1));
    }
}

static bool is_short_option(const char *word, char last) {
    return word[0] == '-' && word[1] != '-' && strlen(word) <= 4 && word[strlen(word) - 1] == last;
}

/* The part of an argument that the option before it makes a secret, or null. */
static const char *secret_after_option(const char *option, const char *word) {
    if (*option != '-' || strchr(option, '=') || string_starts_with(word, "--"))
        return NULL;
    if (credential_judge_name(option, strlen(option)))
        return word;
    const char *colon = strchr(word, ':');
    bool names_user = string_equals(option, "-u") || string_equals(option, "--user");
    return names_user && colon ? colon + 1 : NULL;
}

static const char *mask_argument(struct secrets *secrets, struct arena *arena, const char *option,
                                 const char *word) {
    enum text_kind kind = is_short_option(option, 'c') ? TEXT_SCRIPT : TEXT_ARGUMENT;
    struct masking masking = find_secrets(secrets, word, kind);
    const char *secret = secret_after_option(option, word);
    if (secret)
        hide(&masking, secret, strlen(secret));
    for (size_t end = 0, start = 0; word[end]; end++) {
        start = masking.is_secret[end] ? start : end + 1;
        if (masking.is_secret[end] && !masking.is_secret[end + 1])
            learn(secrets, word + start, end + 1 - start);
    }
    /* To many programs -p gives a password, and to as many a port, a path or a plugin. */
    if (string_equals(option, "-p") && !strpbrk(word, "/:") && word[strspn(word, "0123456789.")])
        hide(&masking, word, *word == '-' ? 0 : strlen(word));
    return apply(masking, arena);
}

const char *secrets_mask_command(struct secrets *secrets, struct arena *arena, char *const *words) {
    struct text line = {0};
    for (size_t i = 0; words[i]; i++) {
        text_add(&line, i ? " " : "");
        escape_shell(&line, mask_argument(secrets, arena, i ? words[i - 1] : "", words[i]));
    }
    const char *command = arena_string(arena, text_string(&line));
    text_free(&line);
    return command;
}

void secrets_free(struct secrets *secrets) {
    VECTOR_FREE(&secrets->known);
    arena_free(&secrets->arena);
}
