#include "base/cache.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/vector.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int cache_open(const char *name, struct text *path) {
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    struct text full = {0};
    if (base && *base == '/')
        text_format(&full, "%s/cuwhy/%s/", base, name);
    else if (home && *home == '/')
        text_format(&full, "%s/.cache/cuwhy/%s/", home, name);
    for (size_t i = 1; i < full.length; i++) {
        if (full.bytes[i] == '/') {
            full.bytes[i] = 0;
            mkdir(full.bytes, 0700);
            full.bytes[i] = '/';
        }
    }
    int folder = open(text_string(&full), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (path)
        text_add(path, text_string(&full));
    text_free(&full);
    struct stat status;
    if (folder >= 0 && (fstat(folder, &status) || status.st_uid != geteuid())) {
        close(folder);
        return -1;
    }
    return folder;
}

struct cache_entry {
    char *name;
    off_t size;
    time_t used;
};

static int newest_first(const void *left, const void *right) {
    const struct cache_entry *a = left, *b = right;
    return (a->used < b->used) - (a->used > b->used);
}

static void trim(int folder) {
    int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);
    if (!listing)
        return;
    VECTOR(struct cache_entry) entries = {0};
    for (const struct dirent *item; (item = readdir(listing));) {
        struct stat status;
        if (item->d_name[0] != '.' && !fstatat(folder, item->d_name, &status, 0))
            VECTOR_PUSH(&entries, (struct cache_entry){heap_string(item->d_name), status.st_size,
                                                       status.st_mtime});
    }
    closedir(listing);
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
    off_t total = 0;
    for (size_t i = 0; i < entries.count; i++) {
        total += entries.items[i].size;
        if (total > CACHE_MOST_BYTES)
            unlinkat(folder, entries.items[i].name, 0);
        free(entries.items[i].name);
    }
    VECTOR_FREE(&entries);
}

bool cache_store(int folder, const char *name, const void *bytes, size_t size) {
    char temporary[96];
    snprintf(temporary, sizeof temporary, "%s.%d", name, gettid());
    int file = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool is_written = write(file, bytes, size) == (ssize_t)size;
    bool is_stored = !close(file) && is_written && !renameat(folder, temporary, folder, name);
    if (!is_stored)
        unlinkat(folder, temporary, 0);
    /* Reading the whole folder is slow, so one entry in sixteen does it. */
    if (hash_bytes(name, strlen(name), 0) % 16 == 0)
        trim(folder);
    return is_stored;
}
