/* Names, paths and source lines come from the program, and must stay text wherever they land. Each
 * function shows control characters as "\x1b", and bytes that are not UTF-8 as U+FFFD. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

#include <stdint.h>

/* Whether a terminal might act on the character, and not show it. */
bool escape_is_needed(uint32_t point);

/* One line for a terminal. */
void escape_line(struct text *text, const char *string);
/* Several lines, with `indent` before each but the first. */
void escape_lines(struct text *text, const char *string, const char *indent);
/* For an element or a quoted attribute. */
void escape_html(struct text *text, const char *string);
/* One word for a shell, in quotes if it needs them. Unlike the others, it keeps every byte. */
void escape_shell(struct text *text, const char *word);
/* The words of a line that escape_shell() wrote, and then a null. Nothing is expanded. */
char **escape_split_shell(struct arena *arena, const char *line);
