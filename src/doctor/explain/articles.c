#include "doctor/explain/articles.h"

#include "report/embed.h"

#include <stdlib.h>
#include <string.h>

EMBED_TEXT(articles, "explain/articles.txt");

enum { WIDTH = 80 };

static const char *next_line(const char *line) {
    line += strcspn(line, "\n");
    return *line ? line + 1 : line;
}

/* Fills lines with the words of a paragraph, which goes on over lines that start with a space. */
static void add_paragraph(struct text *out, const char *label, const char *at) {
    size_t indent = strlen(label), column = indent;
    text_add(out, label);
    while (*at && (*at != '\n' || at[1] == ' ')) {
        at += strspn(at, " \n");
        size_t length = strcspn(at, " \n");
        if (column > indent && column + 1 + length > WIDTH) {
            text_format(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        text_format(out, "%s%.*s", column > indent ? " " : "", (int)length, at);
        column += length + (column > indent);
        at += length;
    }
    text_add(out, "\n");
}

bool article_render(struct text *out, const char *subject) {
    struct text heading = {0};
    text_format(&heading, "\n= %s\n", subject);
    const char *start = strstr(articles, text_string(&heading));
    text_free(&heading);
    if (!start)
        return false;
    char label[] = "  0. ";
    for (const char *line = next_line(start + 1); *line && *line != '\n'; line = next_line(line)) {
        if (*line == ' ' || *line == '~')
            continue;
        if (*line == '-') {
            if (label[2]++ == '0')
                text_add(out, "\nCauses, the likeliest first:\n");
            add_paragraph(out, label, line + 1);
        } else if (*line == '?') {
            text_add(out, label[2] == '0' ? "\nWhat to do:\n" : "\nTo tell them apart:\n");
            add_paragraph(out, "  ", line + 1);
        } else {
            text_add(out, "\n");
            add_paragraph(out, "", line);
        }
    }
    return true;
}

char *article_subject_for(const char *pasted) {
    const char *subject = "";
    for (const char *line = articles; *line; line = next_line(line)) {
        if (*line == '=')
            subject = line + 2;
        if (*line != '~')
            continue;
        char *phrase = strndup(line + 2, strcspn(line + 2, "\n"));
        bool is_there = phrase && strcasestr(pasted, phrase);
        free(phrase);
        if (is_there)
            return strndup(subject, strcspn(subject, "\n"));
    }
    return NULL;
}
