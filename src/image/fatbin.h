/* The container that nvcc embeds in a program: the same code for several targets. */
#pragma once

#include "image/image.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"
enum { FATBIN_HEADER_SIZE = 16, FATBIN_WRAPPER_MAGIC = 0x466243b1 };

/* What nvcc registers with the runtime. */
struct fatbin_wrapper {
    uint32_t magic, version;
    const void *fatbin;
    const void *const *linked_from; /* In version 2: the inputs of a device link, null-ended. */
};

/* The whole size, from the first FATBIN_HEADER_SIZE bytes. */
uint64_t fatbin_size(const uint8_t *header);
/* Moves `*bytes` to the next fatbin in an object file or an archive, and gives its size; or 0. */
size_t fatbin_find(const char **bytes, const char *end);
/* Lists the parts in `image->bytes`, or sets the image's problem. */
void fatbin_read_parts(struct image *image);
/* A terminated copy of the part's content, to free(); null if it is damaged or too large. */
uint8_t *fatbin_unpack(const struct image_part *part);
