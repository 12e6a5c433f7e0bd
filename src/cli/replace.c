#include "cli/replace.h"

#include "report/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The descriptor that a path such as /dev/stdout names, or -1. Opening it again would fail for a
 * socket, and for a file would give a second position, from which later output overwrites ours. */
static int named_descriptor(const char *path) {
    if (string_starts_with(path, "/dev/fd/"))
        return (int)strtol(path + strlen("/dev/fd/"), NULL, 10);
    return string_equals(path, PATH_STDOUT)     ? STDOUT_FILENO
           : string_equals(path, "/dev/stderr") ? STDERR_FILENO
                                                : -1;
}

bool replace_is_stream(const char *path) {
    struct stat status;
    return named_descriptor(path) >= 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

/* Unlike realpath(), this follows a link to a file that does not exist yet. */
static const char *follow_links(struct arena *arena, const char *path) {
    enum { MOST_LINKS = 40 };
    char target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MOST_LINKS && (length = readlink(path, target, sizeof target)) > 0; i++)
        path = path_join(arena, path_folder(arena, path),
                         arena_substring(arena, target, (size_t)length));
    return path;
}

bool replace_is_possible(const char *path) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        errno = EISDIR;
    if (exists ? S_ISDIR(status.st_mode) : errno != ENOENT)
        return false;
    if (named_descriptor(path) >= 0)
        return fcntl(named_descriptor(path), F_GETFD) >= 0;
    if (replace_is_stream(path))
        return access(path, W_OK) == 0;
    struct arena arena = {0};
    bool is_possible = access(path_folder(&arena, follow_links(&arena, path)), W_OK) == 0;
    arena_free(&arena);
    return is_possible;
}

static bool is_same_inode(const struct stat *first, const struct stat *second) {
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

static bool exist_as_one(const char *first, const char *second) {
    struct stat one, other;
    return stat(first, &one) == 0 && stat(second, &other) == 0 && is_same_inode(&one, &other);
}

bool replace_is_same_file(const char *first, const char *second) {
    if (exist_as_one(first, second))
        return true;
    struct arena arena = {0};
    first = follow_links(&arena, first);
    second = follow_links(&arena, second);
    bool is_same = string_equals(basename(first), basename(second)) &&
                   exist_as_one(path_folder(&arena, first), path_folder(&arena, second));
    arena_free(&arena);
    return is_same;
}

/* Returns a descriptor of the file that has the name, locked if the file system has locks; or -1.
 */
static int lock_file(const char *path, struct stat *status) {
    for (;;) {
        /* NFS locks only a file that is open for writing. */
        int file = open(path, O_RDWR | O_CLOEXEC);
        if (file < 0 && errno != ENOENT)
            file = open(path, O_RDONLY | O_CLOEXEC);
        if (file < 0)
            return -1;
        (void)TEMP_FAILURE_RETRY(flock(file, LOCK_EX));
        struct stat named;
        if (fstat(file, status) == 0 && stat(path, &named) == 0 && is_same_inode(status, &named))
            return file;
        close(file);
    }
}

static mode_t new_file_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

/* Fails with EEXIST if `old` is null and another process has made the file since. */
static bool publish(const char *path, const struct stat *old, const struct text *content,
                    struct stat *written) {
    struct arena arena = {0};
    char *draft = path_join(&arena, path_folder(&arena, path), ".cuwhy-XXXXXX");
    int file = mkostemp(draft, O_CLOEXEC);
    bool is_done = false;
    if (file >= 0) {
        fchmod(file, old ? old->st_mode & ACCESSPERMS : new_file_mode());
        is_done = descriptor_write(file, content->bytes, content->length);
        is_done = close(file) == 0 && is_done && stat(draft, written) == 0;
        /* link() never replaces a file, but not every file system has it. */
        if (is_done && (old || link(draft, path) != 0))
            is_done = (old || errno != EEXIST) && rename(draft, path) == 0;
        int error = errno;
        unlink(draft);
        errno = error;
    }
    arena_free(&arena);
    return is_done;
}

static bool write_stream(const char *path, const struct text *content) {
    if (named_descriptor(path) >= 0)
        return descriptor_write(named_descriptor(path), content->bytes, content->length);
    return path_write(path, content);
}

const char *replace_file(const char *path, replace_composer *compose, void *context,
                         struct stat *written) {
    enum { MOST_TRIES = 10 };
    struct arena arena = {0};
    bool is_stream = replace_is_stream(path);
    const char *target = is_stream ? path : follow_links(&arena, path), *refusal = NULL;
    int error = EEXIST;
    for (int i = 0; i < MOST_TRIES && error == EEXIST; i++) {
        struct stat status;
        int lock = is_stream ? -1 : lock_file(target, &status);
        if (!is_stream && lock < 0 && errno != ENOENT) {
            error = errno;
            break;
        }
        const struct stat *old = lock < 0 ? NULL : &status;
        struct text content = {0};
        refusal = compose(context, old, &content);
        bool is_over = refusal || (is_stream ? write_stream(path, &content)
                                             : publish(target, old, &content, written));
        error = is_over ? 0 : errno;
        text_free(&content);
        if (old)
            close(lock);
    }
    arena_free(&arena);
    return error ? strerror(error) : refusal;
}
