#include "report/suppress.h"

#include "base/utf8.h"
#include "report/checkout.h"
#include "report/escape.h"
#include "report/paths.h"
#include "report/report.h"
#include "report/suggest.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define EXACT "match=exact"

enum word_result { WORD_FOUND, WORD_NONE, WORD_UNCLOSED };

/* Drops the quotes, and keeps backslashes for fnmatch(). */
static enum word_result next_word(const char **cursor, struct text *word) {
    const char *at = *cursor + strspn(*cursor, " \t");
    if (!*at || *at == '#')
        return WORD_NONE;
    text_clear(word);
    bool quoted = false;
    for (; *at && (quoted || !strchr(" \t", *at)); at++) {
        if (*at == '\\' && at[1])
            text_add_bytes(word, at++, 2);
        else if (*at == '"')
            quoted = !quoted;
        else
            text_add_bytes(word, at, 1);
    }
    *cursor = at;
    return quoted ? WORD_UNCLOSED : WORD_FOUND;
}

static bool parse_kind(struct suppression *rule, const char *word, struct text *error) {
    rule->any_kind = string_equals(word, "*");
    if (rule->any_kind || report_find_kind(word, &rule->kind))
        return true;
    struct suggestion suggestion = {.typed = word};
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        suggestion_consider(&suggestion, finding_kind_name(kind));
    text_format(error, "'%s' is not a kind of finding", word);
    suggestion_add(error, &suggestion);
    if (!suggestion.best)
        text_add(error, " that cuwhy " CUWHY_VERSION " knows");
    return false;
}

static bool has_label(const char *word, const char *label) {
    return strncasecmp(word, label, strlen(label)) == 0;
}

static bool parse_condition(struct arena *arena, struct suppression *rule, const char *word,
                            struct text *error) {
    if (has_label(word, "match=")) {
        rule->is_exact = strcasecmp(word, EXACT) == 0;
        if (!rule->is_exact)
            text_format(error, "expected " EXACT ", not '%s'", word);
        return rule->is_exact;
    }
    const char **pattern = has_label(word, "kernel=")     ? &rule->patterns.kernel
                           : has_label(word, "file=")     ? &rule->patterns.file
                           : has_label(word, "function=") ? &rule->patterns.function
                                                          : NULL;
    if (!pattern)
        text_format(error, "expected kernel=, file= or function= and a pattern, not '%s'", word);
    else if (*pattern)
        text_format(error, "'%s' repeats a condition; write a rule for each", word);
    else if (!strchr(word, '=')[1])
        text_format(error, "'%s' has no pattern", word);
    else
        return (*pattern = arena_string(arena, strchr(word, '=') + 1));
    return false;
}

static bool parse_version(struct suppressions *suppressions, const char *rest, struct text *error) {
    char *end;
    long version = strtol(rest, &end, 10);
    end += strspn(end, " \t");
    if (version < 1 || (*end && *end != '#'))
        text_add(error, "expected a number after 'version'");
    else if (version > SUPPRESSIONS_VERSION)
        text_format(error,
                    "these rules are of version %ld, and cuwhy " CUWHY_VERSION
                    " reads up to %d; update cuwhy",
                    version, SUPPRESSIONS_VERSION);
    else if (version > suppressions->version)
        suppressions->version = (int)version;
    return !error->length;
}

static bool parse_rule(struct suppressions *suppressions, const char *line, struct text *error) {
    struct suppression rule = {0};
    struct text word = {0};
    size_t count = 0;
    bool valid = true;
    for (enum word_result result; valid && (result = next_word(&line, &word)) != WORD_NONE;) {
        if (result == WORD_UNCLOSED) {
            text_add(error, "a quote is not closed");
            valid = false;
        } else if (count++ == 0) {
            valid = parse_kind(&rule, text_string(&word), error);
        } else {
            valid = parse_condition(&suppressions->arena, &rule, text_string(&word), error);
        }
    }
    if (valid && count)
        VECTOR_PUSH(&suppressions->rules, rule);
    text_free(&word);
    return valid;
}

static bool parse_line(struct suppressions *suppressions, const char *line, struct text *error) {
    static const char keyword[] = "version";
    line += strspn(line, " \t");
    return has_label(line, keyword) ? parse_version(suppressions, line + strlen(keyword), error)
                                    : parse_rule(suppressions, line, error);
}

bool suppressions_parse(struct suppressions *suppressions, const char *content,
                        struct text *error) {
    struct text line = {0}, mistake = {0};
    bool valid = true;
    for (unsigned number = 1; valid && *content; number++) {
        text_clear(&line);
        text_add_bytes(&line, content, strcspn(content, "\r\n"));
        content += line.length;
        content += string_starts_with(content, "\r\n") ? 2 : *content != '\0';
        valid = parse_line(suppressions, text_string(&line), &mistake);
        if (!valid)
            text_format(error, "%u: %s", number, mistake.bytes);
    }
    text_free(&line);
    text_free(&mistake);
    return valid;
}

static bool name_matches(const char *pattern, const char *name) {
    return fnmatch(pattern, name ? name : "", FNM_CASEFOLD) == 0;
}

/* A finding's file is relative if it lies below the current folder. */
static bool matches_from_here(const char *pattern, const char *path) {
    char current[PATH_MAX];
    const char *folder = pattern[0] == '/'                   ? getcwd(current, sizeof current)
                         : string_starts_with(pattern, "./") ? "."
                                                             : NULL;
    if (!folder || !path)
        return false;
    struct arena arena = {0};
    bool matches = name_matches(pattern, path_join(&arena, folder, path));
    arena_free(&arena);
    return matches;
}

static bool file_matches(const char *pattern, const char *path) {
    if (matches_from_here(pattern, path))
        return true;
    while (!name_matches(pattern, path)) {
        path = path ? strchr(path, '/') : NULL;
        if (!path)
            return false;
        path++;
    }
    return true;
}

static bool matches_loosely(const struct suppression_subject *patterns,
                            const struct suppression_subject *subject) {
    return (!patterns->function || name_matches(patterns->function, subject->function)) &&
           (!patterns->kernel || name_matches(patterns->kernel, subject->kernel)) &&
           (!patterns->file || file_matches(patterns->file, subject->file));
}

static bool name_matches_exactly(const char *pattern, const char *name) {
    return fnmatch(pattern ? pattern : "", name ? name : "", 0) == 0;
}

static bool file_matches_exactly(const char *pattern, const char *path) {
    if (!pattern || !path || !*path)
        return name_matches_exactly(pattern, path);
    pattern += string_starts_with(pattern, "./") ? strlen("./") : 0;
    struct arena arena = {0};
    bool matches = name_matches_exactly(pattern, checkout_absolute_path(&arena, path)) ||
                   name_matches_exactly(pattern, checkout_relative_path(&arena, path));
    arena_free(&arena);
    return matches;
}

static bool matches_exactly(const struct suppression_subject *patterns,
                            const struct suppression_subject *subject) {
    return name_matches_exactly(patterns->function, subject->function) &&
           name_matches_exactly(patterns->kernel, subject->kernel) &&
           file_matches_exactly(patterns->file, subject->file);
}

bool suppressions_match(const struct suppressions *suppressions, enum finding_kind kind,
                        const struct suppression_subject *subject) {
    for (size_t i = 0; i < suppressions->rules.count; i++) {
        const struct suppression *rule = &suppressions->rules.items[i];
        if ((rule->any_kind || rule->kind == kind) &&
            (rule->is_exact ? matches_exactly : matches_loosely)(&rule->patterns, subject))
            return true;
    }
    return false;
}

/* `start` is a pattern, and `value` the plain text that follows it. */
static void write_condition(struct text *text, const char *name, const char *start,
                            const char *value) {
    if (!value || !*value)
        return;
    const char *quote = strpbrk(value, " \t") ? "\"" : "";
    text_format(text, " %s=%s%s", name, quote, start);
    while (*value) {
        const char *character = value;
        if (strchr("\\\"*?[", *character))
            text_add(text, "\\");
        if (escape_is_needed(utf8_next(&value)))
            text_add(text, "*");
        else
            text_add_bytes(text, character, (size_t)(value - character));
    }
    text_add(text, quote);
}

/* Where a package is installed differs from one environment to the next. */
static void write_file(struct text *text, const char *path) {
    struct arena arena = {0};
    const char *installed = frame_path_below_packages(checkout_absolute_path(&arena, path));
    if (installed)
        write_condition(text, "file", "*-packages/", installed);
    else
        write_condition(text, "file", "", checkout_portable_path(&arena, path));
    arena_free(&arena);
}

void suppressions_write_rule(struct text *text, enum finding_kind kind,
                             const struct suppression_subject *subject) {
    text_add(text, finding_kind_name(kind));
    write_condition(text, "kernel", "", subject->kernel);
    if (subject->file && *subject->file)
        write_file(text, subject->file);
    write_condition(text, "function", "", subject->function);
    text_add(text, " " EXACT "\n");
}

void suppressions_free(struct suppressions *suppressions) {
    VECTOR_FREE(&suppressions->rules);
    arena_free(&suppressions->arena);
}
