#include "image/source.h"

#include "base/generated.h"
#include "base/heap.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "base/toolkit_header.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_SOURCE = 8 << 20 };

bool source_is_word(char letter) {
    return isalnum((unsigned char)letter) || letter == '_';
}

static const char *read_source_file(struct arena *arena, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_SOURCE)
        return NULL;
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *text = arena_allocate(arena, (size_t)status.st_size + 1);
    text[fread(text, 1, (size_t)status.st_size, file)] = '\0';
    fclose(file);
    return text;
}

static const char *read_cell(struct arena *arena, const char *cells, const char *name) {
    struct mapped_file copies;
    const char *text = NULL;
    if (!mapped_file_open(&copies, cells))
        return NULL;
    const char *at = (const char *)copies.bytes, *end = at + copies.size;
    for (const char *gap, *last; !text && at < end && (gap = memchr(at, 0, (size_t)(end - at))) &&
                                 (last = memchr(gap + 1, 0, (size_t)(end - gap - 1)));
         at = last + 1)
        if (!strcmp(at, name))
            text = arena_string(arena, gap + 1);
    mapped_file_close(&copies);
    return text;
}

const char *source_read(struct arena *arena, const char *path) {
    const char *text = read_source_file(arena, path), *cells = getenv("CUWHY_CELLS");
    return text || !cells ? text : read_cell(arena, cells, basename(path));
}

const char *source_line(const char *text, uint32_t number) {
    for (uint32_t line = 1; text && line < number; line++) {
        text = strchr(text, '\n');
        text = text ? text + 1 : NULL;
    }
    return text;
}

enum source_owner source_owner_of(const char *path) {
    static const char *const toolkits[] = {
        "/usr/include/",     "/usr/local/cuda",   "/targets/x86_64-linux/", "/bin/../include/",
        "/include/c++/",     "-packages/nvidia/", "/nvidia/cu13/",          "/include/cccl/",
        "-packages/cuda/",   "-packages/numba",   "-packages/cupy",         "-packages/pycuda/",
        "-packages/triton/", "-packages/torch/",  "-packages/cuwhy/"};
    for (size_t i = 0; i < COUNT_OF(toolkits); i++)
        if (strstr(path, toolkits[i]))
            return SOURCE_FRAMEWORK;
    if (string_equals(path, "<string>") || string_equals(path, "unknown location") ||
        path_is_generated(path) || path_is_toolkit_header(path))
        return SOURCE_FRAMEWORK;
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/") ? SOURCE_PACKAGE
                                                                              : SOURCE_USER;
}
