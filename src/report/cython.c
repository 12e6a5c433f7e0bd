/* Before each statement Cython writes a comment that opens with its place, and quotes it:
 *
 *   "volume.pyx":24
 *    * cdef float *upload(bytes voxels) except NULL:
 *    *     cdef float *device = NULL             # <<<<<<<<<<<<<<
 */
#include "report/cython.h"

#include "report/paths.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LINES_BACK = 500, MOST_LINES_QUOTED = 4 };

struct cython_origin {
    const char *name, *text;
    uint32_t line;
};

static bool read_place(struct arena *arena, const char *line, struct cython_origin *origin) {
    static const char opening[] = "/* \"";
    const char *start = line ? strstr(line, opening) : NULL;
    const char *end = start ? strstr(start += strlen(opening), "\":") : NULL;
    if (!end || end == start)
        return false;
    origin->name = arena_substring(arena, start, (size_t)(end - start));
    origin->line = (uint32_t)strtoul(end + strlen("\":"), NULL, 10);
    return origin->line;
}

static const char *read_quote(struct arena *arena, const char *line) {
    static const char margin[] = " * ";
    const char *end = line ? strstr(line, "             # <<<<") : NULL;
    if (!end || !string_starts_with(line, margin) || end < line + strlen(margin))
        return NULL;
    return arena_substring(arena, line + strlen(margin), (size_t)(end - line) - strlen(margin));
}

static bool find_origin(struct report_sources *sources, struct arena *arena,
                        const struct report_frame *frame, struct cython_origin *origin) {
    for (uint32_t back = 1; back < frame->line && back <= MOST_LINES_BACK; back++) {
        uint32_t comment = frame->line - back;
        if (!read_place(arena, sources_line(sources, frame->file, comment), origin))
            continue;
        for (uint32_t i = 1; i <= MOST_LINES_QUOTED && !origin->text; i++)
            origin->text = read_quote(arena, sources_line(sources, frame->file, comment + i));
        return true;
    }
    return false;
}

/* The source folder of a CMake build folder, or null. */
static const char *cmake_source_folder(struct report_sources *sources, struct arena *arena,
                                       const char *folder) {
    static const char entry[] = "CMAKE_HOME_DIRECTORY:INTERNAL=";
    const char *cache = path_join(arena, folder, "CMakeCache.txt"), *line;
    for (uint32_t number = 1; (line = sources_line(sources, cache, number)); number++)
        if (string_starts_with(line, entry))
            return line + strlen(entry);
    return NULL;
}

static const char *try_folder(struct report_sources *sources, struct arena *arena,
                              const char *folder, const struct cython_origin *origin) {
    const char *path = folder ? path_join(arena, folder, origin->name) : NULL;
    return sources_line(sources, path, origin->line) ? path : NULL;
}

/* The name is relative to where Cython ran, which is usually above the generated file. */
static const char *find_source(struct report_sources *sources, struct arena *arena,
                               const char *generated, const struct cython_origin *origin) {
    const char *path = NULL;
    for (const char *folder = generated; !path && strchr(folder + 1, '/');) {
        folder = path_folder(arena, folder);
        path = try_folder(sources, arena, folder, origin);
        if (!path)
            path = try_folder(sources, arena, cmake_source_folder(sources, arena, folder), origin);
    }
    return path ? path : origin->name;
}

void cython_find_line(struct report_sources *sources, struct arena *arena,
                      struct report_frame *frame) {
    struct cython_origin origin = {0};
    if (!frame->object || !frame->line || !frame->function ||
        !string_starts_with(frame->function, "__pyx_") || string_ends_with(frame->file, ".pyx") ||
        !find_origin(sources, arena, frame, &origin))
        return;
    frame->file = find_source(sources, arena, frame->file, &origin);
    frame->line = origin.line;
    frame->quote = origin.text;
}
