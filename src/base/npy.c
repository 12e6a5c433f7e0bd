#include "base/npy.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { PREFIX_SIZE = 10, HEADER_ALIGNMENT = 64 };

bool npy_write(const char *path, char kind, uint32_t item_size, const int64_t *shape, uint32_t rank,
               const void *items) {
    struct text header = {0};
    size_t size = item_size;
    text_add_bytes(&header, "\x93NUMPY\x01\0\0", PREFIX_SIZE);
    text_format(&header, "{'descr': '<%c%u', 'fortran_order': False, 'shape': (", kind, item_size);
    for (uint32_t axis = 0; axis < rank; axis++) {
        text_format(&header, "%" PRId64 ", ", shape[axis]);
        size *= (size_t)shape[axis];
    }
    text_format(&header, "), }");
    while ((header.length + 1) % HEADER_ALIGNMENT)
        text_add(&header, " ");
    text_add(&header, "\n");
    header.bytes[PREFIX_SIZE - 2] = (char)((header.length - PREFIX_SIZE) & 0xff);
    header.bytes[PREFIX_SIZE - 1] = (char)((header.length - PREFIX_SIZE) >> 8);

    FILE *file = fopen(path, "wbxe");
    bool written = file && fwrite(header.bytes, 1, header.length, file) == header.length &&
                   fwrite(items, 1, size, file) == size;
    written = file && fclose(file) == 0 && written;
    int error = errno;
    if (file && !written)
        remove(path);
    text_free(&header);
    errno = error;
    return written;
}
