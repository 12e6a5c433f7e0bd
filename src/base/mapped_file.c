#include "base/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int map_descriptor(struct mapped_file *file, int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    if (status.st_size == 0)
        return 0;
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return errno;
    *file = (struct mapped_file){bytes, (size_t)status.st_size};
    return 0;
}

bool mapped_file_open(struct mapped_file *file, const char *path) {
    *file = (struct mapped_file){(const uint8_t *)"", 0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    int error = map_descriptor(file, descriptor);
    close(descriptor);
    errno = error;
    return !error;
}

void mapped_file_close(struct mapped_file *file) {
    if (file->size)
        munmap((void *)file->bytes, file->size);
    *file = (struct mapped_file){0};
}
