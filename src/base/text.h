/* A growing string or byte buffer. A zeroed text is empty. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

struct text {
    char *bytes; /* Null until something is added, then always terminated. */
    size_t length, capacity;
};

void text_add_bytes(struct text *text, const void *bytes, size_t size);
void text_add(struct text *text, const char *string);
void text_format(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_vformat(struct text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* Never null; valid until the text changes. */
const char *text_string(const struct text *text);
/* Hands the string to the caller, to free(), and leaves the text empty. */
char *text_take(struct text *text);
void text_clear(struct text *text);
void text_free(struct text *text);

/* Null equals only null. */
bool string_equals(const char *a, const char *b);
bool string_starts_with(const char *string, const char *prefix);
bool string_ends_with(const char *string, const char *suffix);
