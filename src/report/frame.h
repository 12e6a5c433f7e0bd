/* A frame of a stack with its symbols resolved, and the rules for whose code it is. */
#pragma once

#include "base/text.h"

#include <stdint.h>

/* From the least to the most likely to be the place that the user wants to see. */
enum frame_owner {
    FRAME_FOREIGN,   /* A framework, the toolkit, the system or cuwhy. Never shown as the place. */
    FRAME_LAUNCHER,  /* A package's console script, or code with no file. */
    FRAME_INSTALLED, /* An installed package, which may be the user's own. */
    FRAME_USER,
};

struct report_frame {
    const char *file;     /* Null, with line 0, for native code that has no debug info. */
    const char *function; /* Readable, or null. */
    const char *object;   /* The executable or library of a native frame, else null. */
    const char *quote;    /* The text of the line, if it is known without reading the file. */
    uint32_t line;
    enum frame_owner owner;
};

static inline bool frame_is_known(const struct report_frame *frame) {
    return frame->line || frame->function || frame->object;
}

static inline bool frame_is_same_line(const struct report_frame *a, const struct report_frame *b) {
    return a->line && a->line == b->line && string_equals(a->file, b->file);
}

/* The part of a path below site-packages or dist-packages, or null. */
const char *frame_path_below_packages(const char *path);
enum frame_owner frame_find_owner(const struct report_frame *frame);
/* Whether nothing in an executable or library can be the user's, so that it need not be opened. */
bool frame_object_is_foreign(const char *path);

/* Adds "a.py:3", "main() in a.out" or "an unknown line". */
void frame_describe(struct text *text, const struct report_frame *frame);
/* The same, without the folder if the file is that of `heading`, which may be null. */
void frame_describe_under(struct text *text, const struct report_frame *frame,
                          const struct report_frame *heading);
