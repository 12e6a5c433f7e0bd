/* The source files that line information names, in any language. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* A source file's text, or null if it is unreadable or very large. A notebook's cell names a file
 * that does not exist, and is read from its copy in the file CUWHY_CELLS. */
const char *source_read(struct arena *arena, const char *path);
/* The start of a line, counted from 1; null past the end. Takes null. */
const char *source_line(const char *text, uint32_t number);

/* Whose a file is, the nearest to the user first. */
enum source_owner { SOURCE_USER, SOURCE_PACKAGE, SOURCE_FRAMEWORK };

enum source_owner source_owner_of(const char *path);
/* Whether the letter can be part of a name. */
bool source_is_word(char letter);
