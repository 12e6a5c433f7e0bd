/* The driver prints such a line in pieces, each with vfprintf:
 *
 *     /src/Index.cu:400: size_check: block: [0,0,0], thread: [0,0,0] Assertion `n <= size` failed.
 */
#include "host/assert_text.h"

#include "host/lock.h"
#include "host/rebind.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char opening[] = " Assertion `", closing[] = "` failed.";

/* Under LOCK_ASSERT_TEXT. */
static char line[4096];
static bool is_watched;

static bool is_whole(void) {
    return strstr(line, opening) && strstr(line, closing);
}

void assert_text_add(const char *piece) {
    LOCKED(LOCK_ASSERT_TEXT);
    if (is_whole())
        return;
    size_t length = strchr(line, '\n') ? 0 : strlen(line) % (sizeof line - 1);
    snprintf(line + length, sizeof line - length, "%s", piece);
}

__attribute__((format(printf, 2, 0))) static int print(FILE *stream, const char *format,
                                                       va_list arguments) {
    if (stream == stderr) {
        char piece[sizeof line];
        va_list copy;
        va_copy(copy, arguments);
        vsnprintf(piece, sizeof piece, format, copy);
        va_end(copy);
        assert_text_add(piece);
    }
    return vfprintf(stream, format, arguments);
}

void assert_text_watch(const void *in_driver) {
    rebind_one(in_driver, "vfprintf", (void *)print);
    is_watched = true;
}

static void copy_part(char *to, size_t room, const char *start, const char *end) {
    snprintf(to, room, "%.*s", (int)(end - start), start);
}

static bool take(struct assert_text *text) {
    LOCKED(LOCK_ASSERT_TEXT);
    const char *function = strstr(line, ": "), *block = strstr(line, ": block: [");
    const char *condition = strstr(line, opening), *end = strstr(line, closing);
    if (!is_whole() || !block || function >= block || end < condition + strlen(opening))
        return false;
    copy_part(text->place, sizeof text->place, line, function);
    copy_part(text->function, sizeof text->function, function + 2, block);
    copy_part(text->condition, sizeof text->condition, condition + strlen(opening), end);
    return true;
}

bool assert_text_take(struct assert_text *text) {
    enum { MOST_PAUSES = 100, PAUSE_MICROSECONDS = 1000 };
    for (unsigned i = 0; is_watched && i < MOST_PAUSES && !take(text); i++)
        usleep(PAUSE_MICROSECONDS);
    return take(text);
}
