/* The device code in a file or a folder, found from headers alone. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/mapped_file.h"
#include "base/vector.h"
#include "image/elf.h"
#include "image/image.h"

struct code_unit {
    struct image *image;
    const char *member; /* In an archive, the object that holds it; else null. */
    bool is_link_input; /* Kept beside the result of a device link, for the driver to link again. */
};

struct code_file {
    const char *path;
    const char *format; /* "shared library", "cubin", ... */
    struct mapped_file mapped;
    VECTOR(struct code_unit) units;
};

struct contents {
    struct arena arena;
    VECTOR(struct code_file) files;
    struct map seen; /* The files met in folders, by device and inode. */
};

/* A file is added whatever it holds; of a folder, only those with device code. False, with errno
 * set, if the path cannot be read. */
bool contents_add(struct contents *contents, const char *path);
void contents_free(struct contents *contents);
