#include "report/literals.h"

#include "base/arena.h"
#include "base/vector.h"
#include "report/credentials.h"
#include "report/tokens.h"

#include <ctype.h>
#include <string.h>

#define KEYWORDS "or and if else not in is for lambda await new const"
#define ASSIGNMENTS "= := += =>"
/* One argument says what to look up, and the next is a default or a new value. */
#define LOOKUPS "pop setdefault setattr"
/* Their arguments are prompts, paths, encodings, separators and patterns. */
#define HARMLESS_CALLS                                                                           \
    "getpass input prompt open Path read_text hasattr isinstance encode decode split rsplit "    \
    "strip lstrip rstrip partition startswith endswith removeprefix removesuffix replace group " \
    "sub to_bytes einsum"

/* The expression that is given to a name. */
struct secret_value {
    enum credential_name name;
    size_t length; /* Of its literals together. */
};

enum value_extent {
    EXTENT_ITEM,       /* Up to a comma or the end of the statement. */
    EXTENT_STATEMENT,  /* Also past commas between literals, as in auth = "me", "x". */
    EXTENT_SHELL_WORD, /* Up to a blank. */
    EXTENT_FALLBACK,   /* Also up to the colon of an `if`. */
    EXTENT_OPERAND,    /* Adjacent literals, or a pair of brackets. */
};

/* What lies between a pair of brackets, or outside all of them. */
struct bracket_level {
    struct secret_value *around; /* The value that the brackets are part of, or null. */
    struct secret_value *value;  /* One that began in the current item, or null. */
    enum value_extent extent;
    size_t item;     /* How many commas have passed. */
    size_t key_item; /* The one that a lookup looks up. */
    bool is_call, is_lookup, is_subscript;
    enum credential_name subject;  /* Of that item, as in getenv("API_KEY"). */
    enum credential_name fallback; /* The current item has looked up such a subject. */
};

struct secret_literal {
    const char *text;
    size_t length;
    const struct secret_value *value;
};

struct literal_search {
    bool is_script;
    struct arena arena;
    VECTOR(struct secret_literal) found;
};

struct literal_scan {
    struct literal_search *search;
    const char *end;
    struct source_token previous, token, next;
    VECTOR(struct bracket_level) levels;
    enum credential_name name; /* That of the name which has just ended. */
};

static struct bracket_level *innermost(const struct literal_scan *scan) {
    return &VECTOR_LAST(&scan->levels);
}

static struct secret_value *current_value(const struct bracket_level *level) {
    if (level->value)
        return level->value;
    return level->is_lookup && level->item <= level->key_item ? NULL : level->around;
}

static void begin_value(struct literal_scan *scan, enum credential_name name,
                        enum value_extent extent) {
    struct bracket_level *level = innermost(scan);
    struct secret_value *outer = current_value(level);
    if (outer) {
        outer->name = name > outer->name ? name : outer->name;
    } else if (name) {
        level->value = ARENA_NEW(&scan->search->arena, struct secret_value);
        level->value->name = name;
        level->extent = extent;
    }
}

static void end_item(struct bracket_level *level) {
    level->value = NULL;
    level->fallback = CREDENTIAL_NONE;
}

static bool ends_operand(const struct source_token *token) {
    return token->kind == SOURCE_LITERAL || source_token_is(token, ") ] }") ||
           (token->kind == SOURCE_WORD && !source_token_is(token, KEYWORDS));
}

/* Whether the token begins another statement, or shows that this is prose. */
static bool breaks_expression(const struct literal_scan *scan) {
    const struct source_token *token = &scan->token, *previous = &scan->previous;
    const struct bracket_level *level = innermost(scan);
    if (level->value && level->extent == EXTENT_OPERAND)
        return token->kind != SOURCE_LITERAL && !source_token_is(token, "( [ {");
    if (level->value && level->extent == EXTENT_SHELL_WORD && token->follows_blank)
        return true;
    if (!ends_operand(previous))
        return false;
    if (token->starts_line && scan->levels.count == 1)
        return !source_token_is(token, "or else + || ? : .") &&
               !(token->kind == SOURCE_LITERAL && previous->kind == SOURCE_LITERAL);
    return token->kind == SOURCE_WORD && !source_token_is(token, KEYWORDS) &&
           previous->kind == SOURCE_WORD;
}

/* The `=` of `name: tuple[str, str] = value`, or null. */
static const char *find_sign_after_type(const char *at, const char *end) {
    enum { LONGEST_TYPE = 120 };
    int depth = 0;
    for (const char *start = at; at < end && at - start < LONGEST_TYPE && depth >= 0; at++) {
        depth += (*at == '[') - (*at == ']');
        if (*at == '=')
            return depth || at[1] == '=' ? NULL : at;
        if (!isalnum((unsigned char)*at) && !strchr(depth ? " _.[]|," : " _.[]|", *at))
            break;
    }
    return NULL;
}

static enum value_extent assignment_extent(const struct literal_scan *scan) {
    if (scan->levels.count > 1)
        return EXTENT_ITEM;
    if (scan->token.follows_blank)
        return EXTENT_STATEMENT;
    return scan->search->is_script ? EXTENT_SHELL_WORD : EXTENT_ITEM;
}

/* Acts on the token after a name. Returns whether that has used the token up. */
static bool follow_name(struct literal_scan *scan, enum credential_name name) {
    const struct source_token *token = &scan->token;
    bool is_colon = source_token_is(token, ":"), is_key = scan->previous.kind == SOURCE_LITERAL;
    const char *sign = is_colon && !is_key ? find_sign_after_type(token->after, scan->end) : NULL;
    if (sign) {
        scan->next = source_token_read(sign, scan->end);
        scan->name = name;
    } else if (source_token_is(token, ASSIGNMENTS)) {
        begin_value(scan, name, assignment_extent(scan));
    } else if (is_colon && is_key) {
        begin_value(scan, name, EXTENT_ITEM);
    } else if (source_token_is(token, ": == !=") && !scan->next.starts_line) {
        begin_value(scan, name, EXTENT_OPERAND);
    } else {
        bool is_word = scan->previous.kind == SOURCE_WORD && !token->starts_line;
        if (is_word && (token->kind == SOURCE_LITERAL ||
                        (name == CREDENTIAL_PASSWORD && source_token_is(token, "( {"))))
            begin_value(scan, name, EXTENT_OPERAND);
        return false;
    }
    return true;
}

static bool is_lookup(const struct source_token *word) {
    enum { LETTERS = 3 };
    if (word->kind != SOURCE_WORD || word->length < LETTERS)
        return false;
    return strncasecmp(word->text, "get", LETTERS) == 0 || source_token_is(word, LOOKUPS) ||
           memmem(word->text, word->length, "env", LETTERS);
}

static void open_level(struct literal_scan *scan, enum credential_name name) {
    bool is_applied = ends_operand(&scan->previous) && !scan->token.starts_line;
    struct bracket_level level = {.around = current_value(innermost(scan))};
    level.is_call = is_applied && source_token_is(&scan->token, "(");
    level.is_subscript = is_applied && source_token_is(&scan->token, "[");
    level.is_lookup = level.is_subscript || (level.is_call && is_lookup(&scan->previous));
    level.key_item = source_token_is(&scan->previous, "getattr setattr");
    if (level.is_call && source_token_is(&scan->previous, HARMLESS_CALLS))
        level.around = NULL;
    /* In char password[32] = ..., the name goes on. */
    if (level.is_subscript && scan->next.kind != SOURCE_LITERAL)
        level.subject = name;
    VECTOR_PUSH(&scan->levels, level);
}

static void close_level(struct literal_scan *scan) {
    if (scan->levels.count == 1) {
        end_item(innermost(scan));
        return;
    }
    struct bracket_level closed = scan->levels.items[--scan->levels.count];
    struct bracket_level *level = innermost(scan);
    if (level->value && level->extent == EXTENT_OPERAND)
        level->value = NULL;
    if (closed.is_subscript)
        scan->name = closed.subject;
    if (closed.is_lookup && closed.subject > level->fallback)
        level->fallback = closed.subject;
}

static void pass_comma(struct literal_scan *scan) {
    struct bracket_level *level = innermost(scan);
    if (level->value && level->extent == EXTENT_STATEMENT && scan->next.kind == SOURCE_LITERAL &&
        !scan->next.starts_line)
        return;
    end_item(level);
    struct source_token second = source_token_read(scan->next.after, scan->end);
    if (level->item++ == level->key_item && level->is_lookup && !source_token_is(&second, "="))
        begin_value(scan, level->subject, EXTENT_ITEM);
}

static enum credential_name judge_literal(const struct source_token *literal) {
    for (size_t i = 0; i < literal->length; i++)
        if (!isalnum((unsigned char)literal->text[i]) && !strchr("_-.", literal->text[i]))
            return CREDENTIAL_NONE;
    return credential_judge_name(literal->text, literal->length);
}

static bool is_placeholder(const struct source_token *literal, enum credential_name name) {
    const char *text = literal->text;
    size_t length = literal->length;
    if (!length || (length == 1 && !isalnum((unsigned char)*text)))
        return true;
    if (name == CREDENTIAL_PASSWORD)
        return *text == '{' && text[length - 1] == '}';
    return memchr(text, '{', length) || strchr("<[", *text) || (*text == '%' && length <= 3);
}

static void pass_literal(struct literal_scan *scan) {
    const struct source_token *literal = &scan->token;
    struct bracket_level *level = innermost(scan);
    struct secret_value *value = current_value(level);
    bool is_condition = source_token_is(&scan->next, "in not == !=") ||
                        (source_token_is(&scan->previous, "== !=") &&
                         !(level->value && level->extent == EXTENT_OPERAND));
    if (value && !is_condition && !is_placeholder(literal, value->name)) {
        value->length += literal->length;
        VECTOR_PUSH(&scan->search->found,
                    (struct secret_literal){literal->text, literal->length, value});
    }
    if (!literal->starts_line && scan->previous.kind != SOURCE_END &&
        !source_token_is(&scan->previous, "( [ { ,"))
        return;
    scan->name = judge_literal(literal);
    /* An option may have a short form before it. */
    bool is_subject =
        (level->is_call || level->is_subscript) &&
        (level->item == level->key_item || (literal->length && *literal->text == '-'));
    if (is_subject && scan->name > level->subject)
        level->subject = scan->name;
}

static void pass_word_or_sign(struct literal_scan *scan) {
    const struct source_token *token = &scan->token;
    struct bracket_level *level = innermost(scan);
    if (source_token_is(token, ";") ||
        (source_token_is(token, ":") && (!level->value || level->extent == EXTENT_FALLBACK)))
        end_item(level);
    else if (source_token_is(token, "or else || ? value_or"))
        begin_value(scan, level->fallback, *token->text == '?' ? EXTENT_ITEM : EXTENT_FALLBACK);
    else if (source_token_is(token, "default fallback value") && source_token_is(&scan->next, "="))
        scan->name = level->subject;
    else if (token->kind == SOURCE_WORD)
        scan->name = credential_judge_name(token->text, token->length);
}

static void pass_token(struct literal_scan *scan) {
    enum credential_name name = scan->name;
    scan->name = CREDENTIAL_NONE;
    if (breaks_expression(scan))
        end_item(innermost(scan));
    if (name && follow_name(scan, name))
        return;
    if (scan->token.kind == SOURCE_LITERAL)
        pass_literal(scan);
    else if (source_token_is(&scan->token, "( [ {"))
        open_level(scan, name);
    else if (source_token_is(&scan->token, ") ] }"))
        close_level(scan);
    else if (source_token_is(&scan->token, ","))
        pass_comma(scan);
    else
        pass_word_or_sign(scan);
}

/* A comment or a literal may itself hold code, such as CUDA C or JSON, down to `nesting` levels. */
static void scan_text(struct literal_search *search, const char *text, const char *end,
                      int nesting) {
    struct literal_scan scan = {.search = search, .end = end, .next = source_token_read(text, end)};
    VECTOR_PUSH(&scan.levels, (struct bracket_level){0});
    while (scan.next.kind != SOURCE_END) {
        struct source_token token = scan.token = scan.next;
        scan.next = source_token_read(token.after, end);
        if (nesting && (token.kind == SOURCE_LITERAL || token.kind == SOURCE_COMMENT))
            scan_text(search, token.text, token.text + token.length, nesting - 1);
        if (token.kind == SOURCE_COMMENT)
            continue;
        pass_token(&scan);
        scan.previous = token;
    }
    VECTOR_FREE(&scan.levels);
}

void literals_find_secrets(const char *text, bool is_script, bool *is_secret) {
    enum { MOST_NESTING = 2 };
    struct literal_search search = {.is_script = is_script};
    scan_text(&search, text, text + strlen(text), MOST_NESTING);
    for (size_t i = 0; i < search.found.count; i++) {
        const struct secret_literal *literal = &search.found.items[i];
        enum credential_name name = literal->value->name;
        if (name == CREDENTIAL_KEY
                ? credential_mixes_digits(literal->text, literal->length, CREDENTIAL_SHORTEST_KEY)
                : name == CREDENTIAL_PASSWORD ||
                      literal->value->length >= CREDENTIAL_SHORTEST_TOKEN)
            memset(is_secret + (literal->text - text), true, literal->length);
    }
    VECTOR_FREE(&search.found);
    arena_free(&search.arena);
}
