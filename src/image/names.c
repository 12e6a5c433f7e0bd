/* C++ names go to GCC's demangler. Numba uses a small subset of the same scheme, with its own
 * types and a version tag:
 *
 *   _ZN8__main__5scaleB2v1B4cw51E5ArrayIfLi1E1C7mutable7alignedEx    scale(float32[::1], int64)
 */
#include "image/names.h"

#include "base/heap.h"
#include "base/text.h"
#include "base/vector.h"

#include <ctype.h>
#include <string.h>

enum { NESTING_LIMIT = 16, SYMBOL_LIMIT = 1 << 14 };

struct strings {
    VECTOR(const char *) all;
};

static void keep_parameters(struct arena *arena, struct readable_name *name,
                            struct strings *types) {
    name->parameter_count = types->all.count;
    if (types->all.count)
        name->parameter_types =
            arena_copy(arena, types->all.items, types->all.count * sizeof(char *));
    VECTOR_FREE(&types->all);
}

/* ---- Numba ---- */

struct numba_decoder {
    struct arena *arena;
    const char *at;
    bool failed, has_version_tag;
};

static bool accept(struct numba_decoder *decoder, const char *word) {
    if (!string_starts_with(decoder->at, word))
        return false;
    decoder->at += strlen(word);
    return true;
}

static const char *read_word(struct numba_decoder *decoder) {
    char *start = NULL;
    size_t length = isdigit((unsigned char)*decoder->at) ? strtoul(decoder->at, &start, 10) : 0;
    if (!length || strnlen(start, length) < length) {
        decoder->failed = true;
        return "";
    }
    decoder->at = start + length;
    return arena_substring(decoder->arena, start, length);
}

static unsigned escaped_byte(const char *at) {
    if (at[0] != '_' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
        return 0;
    return strtoul((char[]){at[1], at[2], 0}, NULL, 16);
}

/* "_2d" may as well be part of a name, so only what cannot be is undone: UTF-8, and "<lambda>". */
static const char *unescape(struct arena *arena, const char *word) {
    if (string_equals(word, "_3clambda_3e"))
        return "<lambda>";
    char *plain = arena_string(arena, word), *out = plain;
    for (bool in_character = false; *word;) {
        unsigned byte = escaped_byte(word);
        in_character =
            (byte >= 0xc2 && escaped_byte(word + 3) >> 6 == 2) || (in_character && byte >> 6 == 2);
        *out++ = (char)(in_character ? (int)byte : *word);
        word += in_character ? 3 : 1;
    }
    *out = 0;
    return plain;
}

static const char *read_type(struct numba_decoder *decoder, unsigned depth);

static const char *spell_array(struct arena *arena, const char *const *arguments) {
    struct text text = {0};
    long rank = strtol(arguments[1], NULL, 10);
    long dense_axis = *arguments[2] == 'C' ? rank - 1 : *arguments[2] == 'F' ? 0 : -1;
    text_format(&text, "%s[", arguments[0]);
    for (long axis = 0; axis < rank && axis < 64; axis++)
        text_format(&text, "%s%s", axis ? ", " : "", axis == dense_axis ? "::1" : ":");
    const char *spelling = arena_format(arena, "%s]", text_string(&text));
    text_free(&text);
    return spelling;
}

static const char *spell_call(struct arena *arena, const char *name, const char *const *arguments,
                              size_t count) {
    struct text text = {0};
    for (size_t i = 0; i < count; i++)
        text_format(&text, "%s%s", i ? ", " : "", arguments[i]);
    const char *spelling = arena_format(arena, "%s(%s)", name, text_string(&text));
    text_free(&text);
    return spelling;
}

/* Gives the last part of a dotted name, with its arguments. */
static const char *read_name(struct numba_decoder *decoder, unsigned depth) {
    bool is_nested = accept(decoder, "N");
    const char *name = read_word(decoder);
    while (is_nested && !decoder->failed && isdigit((unsigned char)*decoder->at))
        name = read_word(decoder);
    name = unescape(decoder->arena, name);
    if (accept(decoder, "I")) {
        struct strings arguments = {0};
        while (!decoder->failed && !accept(decoder, "E")) {
            const char *argument = read_type(decoder, depth + 1);
            VECTOR_PUSH(&arguments.all, argument);
        }
        name = string_ends_with(name, "Array") && arguments.all.count >= 3
                   ? spell_array(decoder->arena, arguments.all.items)
                   : spell_call(decoder->arena, name, arguments.all.items, arguments.all.count);
        VECTOR_FREE(&arguments.all);
    }
    while (!decoder->failed && accept(decoder, "B")) {
        const char *tag = read_word(decoder);
        decoder->has_version_tag |=
            !depth && tag[0] == 'v' && tag[1] && !tag[1 + strspn(tag + 1, "0123456789")];
    }
    decoder->failed |= is_nested && !accept(decoder, "E");
    return name;
}

static const char *read_type(struct numba_decoder *decoder, unsigned depth) {
    static const char *const scalars[][2] = {
        {"v", "none"},     {"b", "bool"},    {"h", "uint8"},   {"a", "int8"},   {"t", "uint16"},
        {"s", "int16"},    {"j", "uint32"},  {"i", "int32"},   {"y", "uint64"}, {"x", "int64"},
        {"Dh", "float16"}, {"f", "float32"}, {"d", "float64"},
    };
    for (size_t i = 0; i < COUNT_OF(scalars); i++)
        if (accept(decoder, scalars[i][0]))
            return scalars[i][1];
    if (accept(decoder, "Li")) {
        const char *digits = decoder->at;
        size_t length = strspn(digits, "-0123456789");
        decoder->at += length;
        decoder->failed |= !accept(decoder, "E");
        return arena_substring(decoder->arena, digits, length);
    }
    decoder->failed |= depth > NESTING_LIMIT;
    return decoder->failed ? "" : read_name(decoder, depth);
}

static bool decode_numba(struct arena *arena, const char *symbol, struct readable_name *name) {
    struct numba_decoder decoder = {.arena = arena, .at = symbol + 2};
    const char *base = read_name(&decoder, 0);
    if (decoder.failed || !(decoder.has_version_tag || string_starts_with(symbol, "_ZN6cudapy")))
        return false;
    struct strings types = {0};
    while (*decoder.at && !decoder.failed) {
        const char *type = read_type(&decoder, 1);
        VECTOR_PUSH(&types.all, type);
    }
    if (decoder.failed)
        types.all.count = 0;
    *name = (struct readable_name){.language = NAME_NUMBA, .base = base, .qualified = base};
    keep_parameters(arena, name, &types);
    name->signature = decoder.failed
                          ? base
                          : spell_call(arena, base, name->parameter_types, name->parameter_count);
    return true;
}

/* ---- C++ ---- */

/* From libsupc++, which is linked statically. Its header, cxxabi.h, is for C++ only. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

static int nesting_step(char c) {
    return (c == '(' || c == '<' || c == '[' || c == '{') -
           (c == ')' || c == '>' || c == ']' || c == '}');
}

/* The last `wanted` in [start, end) that is outside all brackets, or null. */
static const char *find_last(const char *start, const char *end, char wanted) {
    for (int depth = 0; end-- > start;) {
        depth += nesting_step(*end);
        if (depth == 0 && *end == wanted)
            return end;
    }
    return NULL;
}

static void split_parameters(struct arena *arena, const char *at, const char *end,
                             struct readable_name *name) {
    struct strings types = {0};
    int depth = 0;
    for (const char *start = at; start < end; at++) {
        if (at == end || (depth == 0 && string_starts_with(at, ", "))) {
            VECTOR_PUSH(&types.all, arena_substring(arena, start, at - start));
            start = at == end ? end : at + 2;
        }
        depth += nesting_step(*at);
    }
    keep_parameters(arena, name, &types);
}

static bool decode_cxx(struct arena *arena, const char *symbol, struct readable_name *name) {
    int status;
    char *text = __cxa_demangle(symbol, NULL, NULL, &status);
    if (!text)
        return false;
    const char *start = text, *end = text + strlen(text);
    const char *close = strrchr(text, ')');
    bool is_function = close && (close + 1 == end || close[1] == ' ');
    const char *open = is_function ? find_last(text, close + 1, '(') : NULL;
    const char *name_end = open ? open : end;
    *name = (struct readable_name){.language = NAME_CXX};
    if (open) {
        split_parameters(arena, open + 1, close, name);
        /* Only a template's name carries its return type. */
        const char *space = open > text && open[-1] == '>' ? find_last(text, open, ' ') : NULL;
        start = space ? space + 1 : text;
    }
    const char *hidden = "(anonymous namespace)::";
    if (string_starts_with(start, hidden))
        start += strlen(hidden);
    name->signature = arena_string(arena, start);
    name->qualified = arena_substring(arena, start, name_end - start);
    const char *scope = find_last(start, name_end, ':');
    const char *base = scope ? scope + 1 : start;
    const char *arguments = find_last(base, name_end, '<');
    name->base = arena_substring(arena, base, (arguments ? arguments : name_end) - base);
    free(text);
    return true;
}

/* The demangler refuses longer symbols, such as CUTLASS's. */
enum { LONGEST_DEMANGLED = 1024 };

static const char *name_before_template(struct arena *arena, const char *symbol) {
    const char *at = symbol + strlen("_Z"), *name = "";
    at += *at == 'N';
    while (isdigit((unsigned char)*at)) {
        char *word;
        size_t length = strtoul(at, &word, 10);
        if (length > strlen(word))
            return NULL;
        name = arena_format(arena, "%s%s%.*s", name, *name ? "::" : "", (int)length, word);
        at = word + length;
    }
    return *name && *at == 'I' ? arena_format(arena, "%s<...>", name) : NULL;
}

struct readable_name name_decode(struct arena *arena, const char *symbol) {
    struct readable_name name;
    /* With separate compilation, nvcc prefixes a static function's name with its file's. */
    const char *inner = string_starts_with(symbol, "__nv_static_") ? strstr(symbol, "__Z") : NULL;
    const char *mangled = inner ? inner + 1 : symbol;
    if (string_starts_with(mangled, "_Z") && strlen(mangled) < SYMBOL_LIMIT &&
        (decode_numba(arena, mangled, &name) || decode_cxx(arena, mangled, &name)))
        return name;
    bool is_long = string_starts_with(mangled, "_Z") && strlen(mangled) > LONGEST_DEMANGLED;
    const char *shortened = is_long ? name_before_template(arena, mangled) : NULL;
    const char *copy = shortened ? shortened : arena_string(arena, symbol);
    return (struct readable_name){.base = copy, .qualified = copy, .signature = copy};
}
