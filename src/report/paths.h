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
/* Whether it is a device, a pipe or one of this process's descriptors. */
bool path_is_stream(const char *path);

/* These return false with errno set. A file longer than `most_bytes` is EFBIG. */
bool path_read(const char *path, size_t most_bytes, struct text *content);
/* Replaces a regular file atomically; a stream is written in place. */
bool path_write(const char *path, const struct text *content);
/* Whether path_write() is likely to work, to refuse before a long run rather than after. */
bool path_is_writable(const char *path);
/* Goes on after a short write or a signal. */
bool descriptor_write(int descriptor, const void *bytes, size_t size);
