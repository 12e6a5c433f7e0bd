#include "report/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_join(struct arena *arena, const char *folder, const char *path) {
    char *joined = folder && path[0] != '/' ? arena_format(arena, "%s/%s", folder, path)
                                            : arena_string(arena, path);
    for (char *dot; (dot = strstr(joined, "/./"));)
        memmove(dot, dot + 2, strlen(dot + 2) + 1);
    return joined;
}

char *path_folder(struct arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return arena_string(arena, ".");
    return arena_substring(arena, path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_for_display(const char *path) {
    char current[PATH_MAX];
    if (!path || !getcwd(current, sizeof current))
        return path;
    size_t length = strlen(current);
    return string_starts_with(path, current) && path[length] == '/' ? path + length + 1 : path;
}

bool path_read(const char *path, size_t most_bytes, struct text *content) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char buffer[1 << 14];
    size_t size;
    while (content->length <= most_bytes && (size = fread(buffer, 1, sizeof buffer, file)))
        text_add_bytes(content, buffer, size);
    int error = ferror(file) ? errno : content->length > most_bytes ? EFBIG : 0;
    fclose(file);
    errno = error;
    return !error;
}

bool descriptor_write(int descriptor, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* The program may have made our stderr non-blocking. */
            poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* Closes the file, which is -1 if it could not be opened. */
static bool fill_file(int file, const struct text *content) {
    if (file < 0)
        return false;
    bool written = descriptor_write(file, content->bytes, content->length);
    return close(file) == 0 && written;
}

/* The descriptor that a path such as /dev/stdout names, or -1. Opening it again would fail for a
 * socket, and for a file would give a second position, from which later output overwrites ours. */
static int named_descriptor(const char *path) {
    if (string_starts_with(path, "/dev/fd/"))
        return (int)strtol(path + strlen("/dev/fd/"), NULL, 10);
    return string_equals(path, PATH_STDOUT)     ? STDOUT_FILENO
           : string_equals(path, "/dev/stderr") ? STDERR_FILENO
                                                : -1;
}

bool path_is_stream(const char *path) {
    struct stat status;
    return named_descriptor(path) >= 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

/* It takes the permissions of the file that it is to replace. */
static int open_draft(const char *draft, const char *path) {
    /* A killed run may have left one, and in a container process ids repeat. */
    unlink(draft);
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    struct stat old;
    if (file >= 0 && stat(path, &old) == 0)
        fchmod(file, old.st_mode & ACCESSPERMS);
    return file;
}

bool path_write(const char *path, const struct text *content) {
    if (named_descriptor(path) >= 0)
        return descriptor_write(named_descriptor(path), content->bytes, content->length);
    if (path_is_stream(path))
        return fill_file(open(path, O_WRONLY | O_CLOEXEC), content);
    char target[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    if (realpath(path, target))
        path = target;
    gethostname(host, sizeof host - 1);
    struct text draft = {0};
    text_format(&draft, "%s.%s.%d.part", path, host, getpid());
    bool written =
        fill_file(open_draft(draft.bytes, path), content) && rename(draft.bytes, path) == 0;
    int error = errno;
    if (!written)
        unlink(draft.bytes);
    text_free(&draft);
    errno = error;
    return written;
}

bool path_is_writable(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return false;
    }
    if (named_descriptor(path) >= 0)
        return fcntl(named_descriptor(path), F_GETFD) >= 0;
    if (path_is_stream(path))
        return access(path, W_OK) == 0;
    struct arena arena = {0};
    bool writable = access(path_join(&arena, path_folder(&arena, path), "."), W_OK) == 0;
    arena_free(&arena);
    return writable;
}
