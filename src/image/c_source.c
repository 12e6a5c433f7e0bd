#include "image/c_source.h"

#include "base/heap.h"
#include "base/text.h"
#include "image/source.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct value_type builtin_types[] = {
    {"bool", 'b', 1, 1},
    {"char", 'i', 1, 1},
    {"signed char", 'i', 1, 1},
    {"unsigned char", 'u', 1, 1},
    {"uchar", 'u', 1, 1},
    {"short", 'i', 2, 1},
    {"unsigned short", 'u', 2, 1},
    {"ushort", 'u', 2, 1},
    {"int", 'i', 4, 1},
    {"unsigned", 'u', 4, 1},
    {"unsigned int", 'u', 4, 1},
    {"uint", 'u', 4, 1},
    {"long", 'i', 8, 1},
    {"long int", 'i', 8, 1},
    {"unsigned long", 'u', 8, 1},
    {"unsigned long int", 'u', 8, 1},
    {"ulong", 'u', 8, 1},
    {"long long", 'i', 8, 1},
    {"long long int", 'i', 8, 1},
    {"unsigned long long", 'u', 8, 1},
    {"longlong", 'i', 8, 1},
    {"unsigned long long int", 'u', 8, 1},
    {"ulonglong", 'u', 8, 1},
    {"size_t", 'u', 8, 1},
    {"ptrdiff_t", 'i', 8, 1},
    {"int8_t", 'i', 1, 1},
    {"uint8_t", 'u', 1, 1},
    {"int16_t", 'i', 2, 1},
    {"uint16_t", 'u', 2, 1},
    {"int32_t", 'i', 4, 1},
    {"uint32_t", 'u', 4, 1},
    {"int64_t", 'i', 8, 1},
    {"uint64_t", 'u', 8, 1},
    {"half", 'f', 2, 1},
    {"__half", 'f', 2, 1},
    {"float", 'f', 4, 1},
    {"double", 'f', 8, 1},
    {"cuComplex", 'c', 8, 1},
    {"cuFloatComplex", 'c', 8, 1},
    {"cuDoubleComplex", 'c', 16, 1},
    {"complex<float>", 'c', 8, 1},
    {"complex<double>", 'c', 16, 1},
};

static const char *skip_spaces(const char *at) {
    while (isspace((unsigned char)*at))
        at++;
    return at;
}

static const char *find_word(const char *start, const char *from, const char *word) {
    size_t length = strlen(word);
    for (const char *at = from; length && (at = strstr(at, word)); at += length)
        if ((at == start || !source_is_word(at[-1])) && !source_is_word(at[length]))
            return at;
    return NULL;
}

static const char *statement_start(const char *source, const char *at) {
    while (at > source && !strchr(";{}", at[-1]))
        at--;
    return at;
}

static bool has_between(const char *start, const char *end, const char *string) {
    return memmem(start, (size_t)(end - start), string, strlen(string)) != NULL;
}

static char *without_comments(struct arena *arena, const char *source) {
    char *copy = arena_string(arena, source);
    for (char *at = copy; (at = strchr(at, '/')); at++) {
        char *end = at[1] == '/' ? strchrnul(at, '\n') : at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        if (end)
            memset(at, ' ', (size_t)(end - at) + (at[1] == '*' ? 2 : 0));
    }
    return copy;
}

/* Their parentheses would make a declaration look like a function's. */
static void blank_alignments(char *source) {
    static const char *const words[] = {"alignas", "__align__", "__builtin_align__",
                                        "__attribute__"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        for (char *at = source; (at = (char *)find_word(source, at, words[i])); at++) {
            const char *end = skip_spaces(at + strlen(words[i]));
            for (int depth = 0; *end && (depth || *end == '('); end++)
                depth += (*end == '(') - (*end == ')');
            memset(at, ' ', (size_t)(end - at));
        }
}

static const struct value_type *builtin_type(struct arena *arena, const char *name) {
    const char *scope = strrchr(name, ':');
    if (scope)
        name = scope + 1;
    size_t length = strlen(name);
    uint32_t lanes = length && strchr("234", name[length - 1]) ? name[length - 1] - '0' : 0;
    for (size_t i = 0; i < COUNT_OF(builtin_types); i++) {
        const struct value_type *type = &builtin_types[i];
        if (string_equals(type->name, name))
            return type;
        if (lanes && strlen(type->name) == length - 1 && string_starts_with(name, type->name)) {
            struct value_type vector = {arena_string(arena, name), type->kind, type->size * lanes,
                                        lanes};
            return arena_copy(arena, &vector, sizeof vector);
        }
    }
    return NULL;
}

/* Several typedefs of one name stand in the arms of an #if, which we do not follow. */
static const struct value_type *defined_type(struct arena *arena, const char *source,
                                             const char *name) {
    const struct value_type *type = NULL;
    unsigned found = 0;
    for (const char *at = source; (at = find_word(source, at, "typedef")); at++) {
        const char *start = at + strlen("typedef");
        struct c_declaration alias = c_parse_declaration(arena, start, strcspn(start, ";"), NULL);
        if (string_equals(alias.name, name)) {
            type = alias.is_pointer ? NULL : alias.type;
            found++;
        }
    }
    return found == 1 ? type : NULL;
}

static bool is_qualifier(const char *word) {
    return string_equals(word, "const") || string_equals(word, "volatile") ||
           string_starts_with(word, "__restrict") || string_equals(word, "__grid_constant__") ||
           string_equals(word, "extern") || string_equals(word, "static") ||
           string_equals(word, "__shared__") || string_equals(word, "__constant__") ||
           string_equals(word, "__device__") || string_equals(word, "__managed__");
}

/* A name, with its scopes and template arguments. */
static const char *end_of_term(const char *at, const char *end) {
    for (int depth = 0; at < end && (depth || source_is_word(*at) || strchr(":<", *at)); at++)
        depth += (*at == '<') - (*at == '>');
    return at;
}

struct c_declaration c_parse_declaration(struct arena *arena, const char *text, size_t length,
                                         const char *source) {
    struct c_declaration declaration = {0};
    const char *type = "", *end = text + length;
    unsigned stars = 0;
    bool constant = false;
    for (const char *at = text; at < end && *at != '='; at++) {
        stars += *at == '*' || *at == '[';
        if (*at == '[')
            at += strcspn(at, "]");
        if (at >= end || !source_is_word(*at))
            continue;
        const char *term_end = end_of_term(at, end);
        const char *term = arena_substring(arena, at, (size_t)(term_end - at));
        at = term_end - 1;
        constant |= !stars && string_equals(term, "const");
        if (is_qualifier(term))
            continue;
        const char *longer = *type ? arena_format(arena, "%s %s", type, term) : term;
        if (!*type || (!stars && (builtin_type(arena, longer) || string_equals(type, "struct"))))
            type = longer;
        else
            declaration.name = term;
    }
    declaration.is_pointer = stars > 0;
    declaration.text = arena_format(arena, "%s%s%s%.*s", constant ? "const " : "", type,
                                    stars ? " " : "", (int)stars, "****");
    if (stars <= 1) {
        declaration.type = builtin_type(arena, type);
        if (!declaration.type && source)
            declaration.type = defined_type(arena, source, type);
    }
    return declaration;
}

/* `at` follows the opening parenthesis. Null unless it is a definition with `count` parameters. */
static struct c_declaration *parse_parameters(struct arena *arena, const char *source,
                                              const char *at, uint32_t count) {
    struct c_declaration *parameters = ARENA_ARRAY(arena, struct c_declaration, count);
    const char *start = at;
    uint32_t found = 0;
    for (int depth = 0; *at && *at != '#'; at++) {
        if (!depth && (*at == ',' || *at == ')')) {
            if (found == count)
                return NULL;
            parameters[found++] = c_parse_declaration(arena, start, (size_t)(at - start), source);
            if (*at == ')')
                return found == count && *skip_spaces(at + 1) == '{' ? parameters : NULL;
            start = at + 1;
        }
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    }
    return NULL;
}

struct c_declaration *c_find_kernel(struct arena *arena, const char *source, const char *name,
                                    uint32_t count) {
    source = without_comments(arena, source);
    struct c_declaration *found = NULL;
    for (const char *at = source; (at = find_word(source, at, name)); at++) {
        const char *open = skip_spaces(at + strlen(name));
        if (*open != '(' || !has_between(statement_start(source, at), at, "__global__"))
            continue;
        struct c_declaration *parameters = parse_parameters(arena, source, open + 1, count);
        if (parameters && found)
            return NULL;
        found = parameters ? parameters : found;
    }
    return found;
}

static struct c_array parse_array(struct arena *arena, const char *source, const char *start,
                                  const char *bracket) {
    struct c_array array = {0};
    /* In "float a[4], b[4]" the type is that of the first. */
    array.type = c_parse_declaration(arena, start, strcspn(start, "[,;"), source).type;
    if (memchr(start, '*', strcspn(start, "[")))
        array.type = NULL;
    while (*bracket == '[' && array.rank < C_MOST_AXES) {
        char *end;
        int64_t extent = strtoll(bracket + 1, &end, 0);
        array.shape[array.rank++] = *end == ']' ? extent : 0;
        bracket = strchrnul(bracket, ']');
        bracket += *bracket != '\0';
    }
    return array;
}

bool c_find_array(struct arena *arena, const char *source, const char *name,
                  struct c_array *array) {
    char *plain = without_comments(arena, source);
    blank_alignments(plain);
    source = plain;
    bool found = false;
    for (const char *at = source; (at = find_word(source, at, name)); at++) {
        const char *start = at;
        while (start > source && !strchr(";{}\n", start[-1]))
            start--;
        const char *bracket = skip_spaces(at + strlen(name));
        if (*bracket != '[' || has_between(start, at, "(") ||
            !(has_between(start, at, "__shared__") || has_between(start, at, "__constant__") ||
              has_between(start, at, "__device__")))
            continue;
        *array = parse_array(arena, source, start, bracket);
        found = true;
    }
    return found;
}
