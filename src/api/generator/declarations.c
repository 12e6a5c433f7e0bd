#include "api/generator/declarations.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static bool is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

static const char *skip_spaces(const char *at) {
    while (isspace((unsigned char)*at))
        at++;
    return at;
}

static const char *word_at(struct arena *arena, const char *at) {
    size_t length = 0;
    while (is_word_character(at[length]))
        length++;
    return arena_substring(arena, at, length);
}

static struct declared_function split_symbol(struct arena *arena, const char *symbol) {
    struct declared_function function = {.symbol = symbol, .revision = 1};
    function.per_thread = string_ends_with(symbol, "_ptds") || string_ends_with(symbol, "_ptsz");
    function.handled = arena_substring(arena, symbol, strlen(symbol) - 5 * function.per_thread);
    function.name = arena_substring(arena, symbol, strcspn(symbol, "_"));
    const char *suffix = strstr(function.handled, "_v");
    if (suffix)
        function.revision = (int)strtol(suffix + 2, NULL, 10);
    return function;
}

/* Drops `const`, and every space but those between two words. */
static const char *plain_type(struct arena *arena, const char *at, const char *end) {
    char *type = arena_allocate(arena, (size_t)(end - at) + 1);
    size_t length = 0;
    while ((at = skip_spaces(at)) < end) {
        const char *word = *at == '*' ? "*" : word_at(arena, at);
        at += *word ? strlen(word) : 1;
        if (string_equals(word, "const"))
            continue;
        if (length && *word != '*')
            type[length++] = ' ';
        length = (size_t)(stpcpy(type + length, word) - type);
    }
    return type;
}

static void read_parameters(struct arena *arena, struct declared_function *function,
                            const char *at) {
    while (*at && *at != ')') {
        const char *start = skip_spaces(at + 1);
        at = start + strcspn(start, ",)");
        const char *end = at;
        while (end > start && !is_word_character(end[-1]))
            end--;
        const char *name = end;
        while (name > start && is_word_character(name[-1]))
            name--;
        if (name == start)
            continue; /* (void) */
        VECTOR_PUSH(&function->parameters,
                    (struct declared_parameter){arena_substring(arena, start, end - start),
                                                plain_type(arena, start, name),
                                                word_at(arena, name)});
    }
}

static void read_function(struct declarations *declarations, const char *at) {
    struct arena *arena = &declarations->arena;
    const char *symbol = word_at(arena, at);
    at = skip_spaces(at + strlen(symbol));
    if (*at != '(')
        return;
    for (size_t i = 0; i < declarations->functions.count; i++)
        if (string_equals(declarations->functions.items[i].symbol, symbol))
            return;
    struct declared_function function = split_symbol(arena, symbol);
    read_parameters(arena, &function, at);
    VECTOR_PUSH(&declarations->functions, function);
}

static void read_enum(struct declarations *declarations, const char *at) {
    struct arena *arena = &declarations->arena;
    at += strcspn(at, "{;");
    const char *end = strchr(at, '}');
    if (*at != '{' || !end)
        return;
    const char *type = word_at(arena, skip_spaces(end + 1));
    for (; at < end; at += 1 + strcspn(at + 1, ",}")) {
        const char *name = word_at(arena, skip_spaces(at + 1));
        if (*name && string_starts_with(type, "CU"))
            VECTOR_PUSH(&declarations->constants, (struct declared_constant){type, name});
    }
}

void declarations_read(struct declarations *declarations, const char *source) {
    struct arena *arena = &declarations->arena;
    const char *previous = "";
    for (const char *at = source; *at;) {
        if (!is_word_character(*at)) {
            at++;
            continue;
        }
        const char *word = word_at(arena, at);
        if (string_equals(previous, "CUresult") && string_starts_with(word, "cu"))
            read_function(declarations, at);
        else if (string_equals(previous, "CUresult") && string_starts_with(word, "PFN_cu"))
            VECTOR_PUSH(&declarations->typedefs, split_symbol(arena, word + strlen("PFN_")));
        else if (string_equals(previous, "typedef") && string_equals(word, "enum"))
            read_enum(declarations, at);
        previous = word;
        at += strlen(word);
    }
}

static size_t count_newer(const struct declared_function *function,
                          const struct declared_function *others, size_t count) {
    size_t newer = 0;
    for (size_t i = 0; i < count; i++)
        newer += others[i].revision > function->revision &&
                 others[i].per_thread == function->per_thread &&
                 string_equals(others[i].name, function->name);
    return newer;
}

/* Nothing ties a typedef to a symbol but their order: the newest go together, and so on back. */
int declarations_version(const struct declarations *declarations,
                         const struct declared_function *function) {
    const struct declared_function *typedefs = declarations->typedefs.items;
    size_t count = declarations->typedefs.count;
    size_t age =
        count_newer(function, declarations->functions.items, declarations->functions.count);
    for (size_t i = 0; i < count; i++)
        if (typedefs[i].per_thread == function->per_thread &&
            string_equals(typedefs[i].name, function->name) &&
            count_newer(&typedefs[i], typedefs, count) == age)
            return typedefs[i].revision;
    return 0;
}

void declarations_free(struct declarations *declarations) {
    for (size_t i = 0; i < declarations->functions.count; i++)
        VECTOR_FREE(&declarations->functions.items[i].parameters);
    VECTOR_FREE(&declarations->functions);
    VECTOR_FREE(&declarations->typedefs);
    VECTOR_FREE(&declarations->constants);
    arena_free(&declarations->arena);
}
