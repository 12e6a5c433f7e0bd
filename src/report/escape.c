#include "report/escape.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <string.h>

static bool is_control(uint32_t point) {
    return (point < ' ' && point != '\t') || (point >= 0x7F && point <= 0x9F);
}

static bool changes_direction(uint32_t point) {
    return (point >= 0x202A && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
}

bool escape_is_needed(uint32_t point) {
    return is_control(point) || changes_direction(point);
}

static void add_next_character(struct text *text, const char **cursor) {
    const char *start = *cursor;
    uint32_t point = utf8_next(cursor);
    if (is_control(point))
        text_format(text, "\\x%02" PRIx32, point);
    else if (changes_direction(point))
        text_format(text, "\\u%04" PRIx32, point);
    else if (point == UTF8_REPLACEMENT)
        text_add(text, UTF8_REPLACEMENT_BYTES);
    else
        text_add_bytes(text, start, (size_t)(*cursor - start));
}

void escape_line(struct text *text, const char *string) {
    while (*string)
        add_next_character(text, &string);
}

void escape_lines(struct text *text, const char *string, const char *indent) {
    while (*string) {
        if (*string != '\n')
            add_next_character(text, &string);
        else if (*++string)
            text_format(text, "\n%s", indent);
    }
}

void escape_html(struct text *text, const char *string) {
    while (*string) {
        char byte = *string;
        if (byte == '<' || byte == '>' || byte == '&' || byte == '"' || byte == '\'' ||
            byte == '\n')
            text_format(text, "&#%d;", *string++);
        else
            add_next_character(text, &string);
    }
}

void escape_shell(struct text *text, const char *word) {
    if (*word && !strpbrk(word, " \t\n'\"\\$`*?[]{}()<>|&;#~!")) {
        text_add(text, word);
        return;
    }
    text_add(text, "'");
    for (; *word; word++) {
        if (*word == '\'')
            text_add(text, "'\\''");
        else
            text_add_bytes(text, word, 1);
    }
    text_add(text, "'");
}

char **escape_split_shell(struct arena *arena, const char *line) {
    char **words = ARENA_ARRAY(arena, char *, strlen(line) / 2 + 2);
    char *out = arena_allocate(arena, strlen(line) + 1);
    for (size_t count = 0; *(line += strspn(line, " ")); out++) {
        words[count++] = out;
        for (bool is_quoted = false; *line && (is_quoted || *line != ' '); line++) {
            if (*line == '\'')
                is_quoted = !is_quoted;
            else
                *out++ = *line == '\\' && line[1] && !is_quoted ? *++line : *line;
        }
    }
    return words;
}
