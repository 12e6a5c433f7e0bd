#include "report/checkout.h"

#include "report/paths.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With a slash at its end. */
static const char *current_folder(struct arena *arena) {
    char current[PATH_MAX];
    return getcwd(current, sizeof current) && current[1] ? arena_format(arena, "%s/", current)
                                                         : "/";
}

const char *checkout_absolute_path(struct arena *arena, const char *path) {
    char *rest = path_join(arena, current_folder(arena), path);
    char *clean = ARENA_ARRAY(arena, char, strlen(rest) + 1), *end = clean;
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (string_equals(part, "..")) {
            while (end > clean && *--end != '/')
                continue;
        } else if (*part && !string_equals(part, ".")) {
            *end++ = '/';
            end = stpcpy(end, part);
        }
    }
    *end = '\0';
    return *clean ? clean : "/";
}

/* The current folder has its links resolved, but a compiler may have reached it through one. */
static const char *resolved_path(struct arena *arena, const char *path, const char *current) {
    char real[PATH_MAX];
    path = checkout_absolute_path(arena, path);
    return string_starts_with(path, current) || !realpath(path, real) ? path
                                                                      : arena_string(arena, real);
}

/* The length of the innermost folder that holds both, with its slash. */
static size_t common_length(const char *one, const char *other) {
    size_t length = 0;
    for (size_t i = 0; one[i] && one[i] == other[i]; i++)
        length = one[i] == '/' ? i + 1 : length;
    return length;
}

const char *checkout_relative_path(struct arena *arena, const char *path) {
    const char *current = current_folder(arena);
    path = resolved_path(arena, path, current);
    size_t common = common_length(path, current);
    path += common;
    for (const char *slash = current + common; (slash = strchr(slash, '/')); slash++)
        path = arena_format(arena, "../%s", path);
    return *path ? path : ".";
}

/* Whether the folder that is the first `length` bytes of `path` lies in a Git repository. */
static bool is_in_repository(struct arena *arena, const char *path, size_t length) {
    for (; length; length--)
        if (path[length - 1] == '/' &&
            access(arena_format(arena, "%.*s.git", (int)length, path), F_OK) == 0)
            return true;
    return false;
}

const char *checkout_portable_path(struct arena *arena, const char *path) {
    const char *current = current_folder(arena);
    size_t common = common_length(resolved_path(arena, path, current), current);
    bool is_of_project = is_in_repository(arena, current, strlen(current))
                             ? is_in_repository(arena, current, common)
                             : common > strlen("/") || !current[common];
    return is_of_project ? checkout_relative_path(arena, path)
                         : checkout_absolute_path(arena, path);
}
