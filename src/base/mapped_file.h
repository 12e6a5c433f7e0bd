/* A whole file, mapped read-only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mapped_file {
    const uint8_t *bytes;
    size_t size;
};

/* Regular files only. False with errno set. */
bool mapped_file_open(struct mapped_file *file, const char *path);
void mapped_file_close(struct mapped_file *file);
