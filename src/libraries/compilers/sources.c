#include "libraries/compilers/sources.h"

#include "base/cache.h"
#include "base/map.h"
#include "host/site.h"
#include "image/source.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static cuwhy_source_finder *_Atomic find_in_python;

void cuwhy_set_source_finder(cuwhy_source_finder *finder) {
    find_in_python = finder;
}

struct origin {
    const char *path;
    const uint32_t *lines; /* Null if they are the file's own. */
    uint32_t line_count;
};

/* The compiler puts the working directory before a name, though there may be no such file. */
static const struct compiled_source *source_at(const compiled_sources *sources, const char *path) {
    const struct compiled_source *best = NULL;
    size_t best_length = 0, path_length = strlen(path);
    for (size_t i = 0; i < sources->count; i++) {
        const char *name = sources->items[i].name;
        name += string_starts_with(name, "./") ? 2 : 0;
        size_t length = strlen(name);
        if (length > best_length && string_ends_with(path, name) &&
            (length == path_length || path[path_length - length - 1] == '/')) {
            best = &sources->items[i];
            best_length = length;
        }
    }
    return best;
}

/* Another thread could wait for the interpreter's lock while its holder waits for that thread. */
static bool is_pythons_thread(void) {
    const struct site *site = site_here();
    return site->frame_count && !site->frames[site->frame_count - 1].native;
}

static bool ask_python(struct arena *arena, const char *text, struct origin *origin) {
    cuwhy_source_finder *find = find_in_python;
    if (!find || !is_pythons_thread())
        return false;
    uint32_t count = 1;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        count++;
    uint32_t *lines = ARENA_ARRAY(arena, uint32_t, count);
    char *path = arena_allocate(arena, PATH_MAX);
    *origin = (struct origin){path, lines, count};
    return find(text, lines, count, path, PATH_MAX) && *path;
}

/* The report quotes a copy, unless it finds the same lines in a string of the caller's file. */
static const char *keep_copy(struct arena *arena, const char *text) {
    size_t size = strlen(text);
    const char *name =
        arena_format(arena, "kernel-%012" PRIx64 ".cu", hash_bytes(text, size, 0) >> 16);
    struct text path = {0};
    int folder = cache_open(CACHE_OF_SOURCES, &path);
    const char *copy = folder >= 0 && cache_store(folder, name, text, size)
                           ? arena_format(arena, "%s%s", path.bytes, name)
                           : NULL;
    if (folder >= 0)
        close(folder);
    text_free(&path);
    return copy;
}

static struct origin find_origin(struct arena *arena, const compiled_sources *sources,
                                 const char *path) {
    const struct compiled_source *source = source_at(sources, path);
    struct origin origin;
    if (!source || string_equals(source_read(arena, path), source->text)) {
        char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
        origin = (struct origin){folder ? arena_format(arena, "%s/%s", folder, path) : path};
        free(folder);
    } else if (!ask_python(arena, source->text, &origin)) {
        origin = (struct origin){keep_copy(arena, source->text)};
    }
    return origin;
}

static uint32_t place(const struct origin *origin, uint64_t line) {
    if (!origin->lines)
        return origin->path ? line : 0;
    return line - 1 < origin->line_count ? origin->lines[line - 1] : 0;
}

struct site_frame sources_place_line(struct arena *arena, const compiled_sources *sources,
                                     const char *path, uint32_t line) {
    struct origin origin = find_origin(arena, sources, path);
    line = place(&origin, line);
    return (struct site_frame){.file = line ? origin.path : NULL, .line = line};
}

/* ---- PTX ----
 *
 *     .loc 2 1 18, function_name $L__info_string0, inlined_at 1 2 28
 *     .file 1 "/project/scale.cu"
 */

/* What follows the directive, if the line begins with it. */
static const char *after(const char *line, const char *directive) {
    line += strspn(line, " \t");
    size_t length = strlen(directive);
    return !strncmp(line, directive, length) && (line[length] == ' ' || line[length] == '\t')
               ? line + length
               : NULL;
}

static const char *next_line(const char *line) {
    line = strchrnul(line, '\n');
    return line + (*line != '\0');
}

static void find_origins(struct arena *arena, const compiled_sources *sources, const char *ptx,
                         struct map *origins) {
    for (const char *line = ptx, *rest; *line; line = next_line(line)) {
        if (!(rest = after(line, ".file")))
            continue;
        const char *start = rest + strcspn(rest, "\"\n");
        size_t length = *start == '"' ? strcspn(++start, "\"\n") : 0;
        const char *path = arena_substring(arena, start, length);
        if (!source_at(sources, path))
            continue;
        struct origin origin = find_origin(arena, sources, path);
        map_put(origins, strtoull(rest, NULL, 10), arena_copy(arena, &origin, sizeof origin));
    }
}

/* Adds a file's number and a line, and gives what follows them. */
static const char *add_place(struct text *text, const char *numbers, const struct map *origins) {
    char *rest;
    uint64_t file = strtoull(numbers, &rest, 10), line = strtoull(rest, &rest, 10);
    const struct origin *origin = map_get(origins, file);
    text_format(text, " %" PRIu64 " %" PRIu64, file, origin ? place(origin, line) : line);
    return rest;
}

static void add_file(struct text *text, uint64_t number, const char *path) {
    text_format(text, "\t.file %" PRIu64 " \"", number);
    for (; *path; path++)
        text_format(text, strchr("\"\\", *path) ? "\\%c" : "%c", *path == '\n' ? '?' : *path);
    text_add(text, "\"\n");
}

void sources_place_ptx(const compiled_sources *sources, struct text *ptx) {
    static const char inlined[] = "inlined_at";
    struct arena arena = {0};
    struct map origins = {0};
    struct text placed = {0};
    find_origins(&arena, sources, text_string(ptx), &origins);
    for (const char *line = text_string(ptx), *rest, *end; *line; line = end) {
        end = next_line(line);
        const struct origin *origin =
            (rest = after(line, ".file")) ? map_get(&origins, strtoull(rest, NULL, 10)) : NULL;
        if (origin && origin->path) {
            add_file(&placed, strtoull(rest, NULL, 10), origin->path);
            continue;
        }
        if ((rest = after(line, ".loc"))) {
            text_add(&placed, "\t.loc");
            line = add_place(&placed, rest, &origins);
            if (line < end && (rest = memmem(line, end - line, inlined, strlen(inlined)))) {
                rest += strlen(inlined);
                text_add_bytes(&placed, line, rest - line);
                line = add_place(&placed, rest, &origins);
            }
            end = next_line(line);
        }
        text_add_bytes(&placed, line, end - line);
    }
    text_free(ptx);
    *ptx = placed;
    map_free(&origins);
    arena_free(&arena);
}
