#include "report/embedded.h"

#include "base/cache.h"

#include <ctype.h>
#include <string.h>

/* The neighbours of a line must be found near it too, since the line alone may be any other. */
enum { NEIGHBOURS = 3, MOST_DRIFT = 2 };

/* Without blanks, quotes and backslashes, which a literal adds or changes. */
static const char *essence(struct arena *arena, const char *line) {
    char *kept = arena_string(arena, line ? line : ""), *end = kept;
    for (const char *at = kept; *at; at++) {
        if (*at == '\\' && (at[1] == 'n' || at[1] == 't'))
            at++;
        else if (!isspace((unsigned char)*at) && *at != '"' && *at != '\\')
            *end++ = *at;
    }
    *end = '\0';
    return kept;
}

struct string_search {
    struct report_sources *sources;
    struct arena arena;
    const char *wanted[2 * NEIGHBOURS + 1];
    struct report_frame best;
    int best_misses;
    bool is_tied;
};

static bool has_at(struct string_search *search, const char *file, int64_t line, const char *text) {
    return line > 0 &&
           strstr(essence(&search->arena, sources_line(search->sources, file, line)), text);
}

/* How many neighbours are not just where they would be; -1 if one is not even near. */
static int count_misses(struct string_search *search, const char *file, int64_t line) {
    int misses = 0;
    for (int offset = -NEIGHBOURS; offset <= NEIGHBOURS; offset++) {
        const char *text = search->wanted[offset + NEIGHBOURS];
        bool is_near = !*text;
        for (int step = 0; step <= abs(offset) + MOST_DRIFT && !is_near; step++)
            is_near = has_at(search, file, offset < 0 ? line - step : line + step, text);
        if (!is_near)
            return -1;
        misses += *text && !has_at(search, file, line + offset, text);
    }
    return misses;
}

static void search_file(struct string_search *search, const char *file) {
    for (uint32_t line = 1; sources_line(search->sources, file, line); line++) {
        struct report_frame frame = {.file = file, .line = line};
        int misses = has_at(search, file, line, search->wanted[NEIGHBOURS])
                         ? count_misses(search, file, line)
                         : -1;
        if (misses < 0 || frame_is_same_line(&frame, &search->best) ||
            (search->best.line && misses > search->best_misses))
            continue;
        search->is_tied = search->best.line && misses == search->best_misses;
        search->best = frame;
        search->best_misses = misses;
    }
}

static bool is_in_copy(const struct report_frame *frame) {
    return frame->file && strstr(frame->file, "cuwhy/" CACHE_OF_SOURCES "/kernel-");
}

static void find_string(struct report_sources *sources, const struct report_location *places,
                        size_t count, struct report_frame *frame) {
    struct string_search search = {.sources = sources};
    struct name_map searched = {0};
    for (int offset = -NEIGHBOURS; offset <= NEIGHBOURS; offset++)
        search.wanted[offset + NEIGHBOURS] =
            essence(&search.arena, sources_line(sources, frame->file, frame->line + offset));
    for (size_t i = 0; i < count && *search.wanted[NEIGHBOURS]; i++) {
        for (size_t depth = 0; depth < places[i].stack_depth; depth++) {
            const struct report_frame *caller = &places[i].stack[depth];
            if (caller->owner != FRAME_USER || !caller->line || is_in_copy(caller) ||
                name_map_get(&searched, caller->file, strlen(caller->file)))
                continue;
            name_map_put(&searched, caller->file, strlen(caller->file), &searched);
            search_file(&search, caller->file);
        }
    }
    if (search.best.line && !search.is_tied) {
        frame->file = search.best.file;
        frame->line = search.best.line;
    }
    name_map_free(&searched);
    arena_free(&search.arena);
}

void embedded_find_strings(struct report_sources *sources, struct report_location *places,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (size_t depth = 0; depth < places[i].stack_depth; depth++) {
            struct report_frame *frame = &places[i].stack[depth];
            if (!is_in_copy(frame))
                continue;
            bool is_shown = frame_is_same_line(frame, &places[i].place);
            find_string(sources, places, count, frame);
            if (is_shown)
                places[i].place = *frame;
        }
    }
}
