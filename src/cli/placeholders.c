#include "cli/placeholders.h"

#include "base/heap.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "doctor/facts/tools.h"
#include "image/elf.h"
#include "report/paths.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Null if it has none, or is a script. An RPATH needs no care, since it is searched first. */
static const char *read_runpath(struct arena *arena, const char *path) {
    struct mapped_file file;
    struct elf_file elf;
    struct elf_section dynamic = {0}, names;
    const char *runpath = NULL;
    if (!mapped_file_open(&file, path))
        return NULL;
    if (elf_open(&elf, file.bytes, file.size) && elf_find_section(&elf, ".dynstr", &names))
        elf_find_section(&elf, ".dynamic", &dynamic);
    Elf64_Dyn entry;
    for (size_t at = 0; at + sizeof entry <= dynamic.size; at += sizeof entry) {
        memcpy(&entry, dynamic.bytes + at, sizeof entry);
        if (entry.d_tag == DT_RUNPATH)
            runpath = arena_string(arena, elf_string_at(&names, entry.d_un.d_val));
    }
    mapped_file_close(&file);
    return runpath;
}

static bool is_in_runpath(struct arena *arena, const char *runpath, const char *origin,
                          const char *name) {
    static const char *const origin_words[] = {"$ORIGIN", "${ORIGIN}"};
    char *rest = arena_string(arena, runpath);
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        for (size_t i = 0; i < COUNT_OF(origin_words); i++)
            if (string_starts_with(folder, origin_words[i]))
                folder = arena_format(arena, "%s%s", origin, folder + strlen(origin_words[i]));
        if (access(path_join(arena, *folder ? folder : ".", name), R_OK) == 0)
            return true;
    }
    return false;
}

/* With RTLD_NOLOAD the loader still searches, and has an error only if it finds no such file. */
static bool loader_finds(struct arena *arena, const char *name) {
    const char *search_path = getenv("LD_LIBRARY_PATH");
    if (search_path && strstr(search_path, arena_format(arena, "/virtual/placeholders/%s", name)))
        return false; /* That is an outer run's. */
    dlerror();
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD) || !dlerror();
}

const char *placeholders_search_path(struct arena *arena, const char *folder, const char *program) {
    char executable[PATH_MAX] = "";
    const char *path = program && !strchr(program, '/') ? tool_find(arena, program) : program;
    const char *runpath = path && realpath(path, executable) ? read_runpath(arena, path) : NULL;
    const char *origin = path_folder(arena, executable), *search_path = "";
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (*name != '.' && !is_in_runpath(arena, runpath, origin, name) &&
            !loader_finds(arena, name))
            search_path = arena_format(arena, "%s:%s/%s", search_path, folder, name);
        free(entries[i]);
    }
    free((void *)entries);
    return search_path;
}
