#include "report/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

bool path_write(const char *path, const struct text *content) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool written = descriptor_write(file, content->bytes, content->length);
    return close(file) == 0 && written;
}

const char *skip_byte_order_mark(const char *content) {
    static const char mark[] = "\xEF\xBB\xBF";
    return string_starts_with(content, mark) ? content + strlen(mark) : content;
}
