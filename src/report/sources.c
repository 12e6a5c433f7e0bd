#include "report/sources.h"

#include "report/paths.h"

#include <string.h>
#include <sys/stat.h>

enum { MOST_SOURCE_BYTES = 64 << 20 };

struct sources_file {
    const char **lines;
    size_t line_count;
};

static struct sources_file *add_file(struct report_sources *sources, const char *path,
                                     const char *content) {
    struct arena *arena = &sources->arena;
    content = skip_byte_order_mark(content);
    size_t most_lines = 1;
    for (const char *at = content; (at = strchr(at, '\n')); at++)
        most_lines++;

    struct sources_file *file = ARENA_NEW(arena, struct sources_file);
    file->lines = ARENA_ARRAY(arena, const char *, most_lines);
    for (char *rest = arena_string(arena, content); rest && *rest;) {
        char *line = strsep(&rest, "\n");
        if (string_ends_with(line, "\r"))
            line[strlen(line) - 1] = '\0';
        file->lines[file->line_count++] = line;
    }
    name_map_put(&sources->files, arena_string(arena, path), strlen(path), file);
    return file;
}

static struct sources_file *read_file(struct report_sources *sources, const char *path) {
    struct text content = {0};
    struct stat status;
    /* Reading a pipe such as /dev/stdin would take the program's input. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !path_read(path, MOST_SOURCE_BYTES, &content))
        text_clear(&content);
    struct sources_file *file = add_file(sources, path, text_string(&content));
    text_free(&content);
    return file;
}

const char *sources_line(struct report_sources *sources, const char *path, uint32_t line) {
    if (!path || !line)
        return NULL;
    struct sources_file *file = name_map_get(&sources->files, path, strlen(path));
    if (!file)
        file = read_file(sources, path);
    return line <= file->line_count ? file->lines[line - 1] : NULL;
}

void sources_provide(struct report_sources *sources, const char *path, const char *content) {
    const struct sources_file *known = name_map_get(&sources->files, path, strlen(path));
    if (!known || !known->line_count)
        add_file(sources, path, content);
}

void sources_free(struct report_sources *sources) {
    name_map_free(&sources->files);
    arena_free(&sources->arena);
}
