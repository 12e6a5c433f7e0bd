/* File names, and reading and writing whole files. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

#define PATH_STDOUT "/dev/stdout"

/* `path` taken from `folder`, which may be null, unless it is absolute. Drops "./" parts. */
char *path_join(struct arena *arena, const char *folder, const char *path);
/* "." for a bare name. */
char *path_folder(struct arena *arena, const char *path);
/* The tail of `path` if it lies below the current folder, else all of it. */
const char *path_for_display(const char *path);

/* These return false with errno set. A file longer than `most_bytes` is EFBIG. */
bool path_read(const char *path, size_t most_bytes, struct text *content);
/* Writes in place. A new file is for the user only. */
bool path_write(const char *path, const struct text *content);
/* Goes on after a short write or a signal. */
bool descriptor_write(int descriptor, const void *bytes, size_t size);
const char *skip_byte_order_mark(const char *content);
