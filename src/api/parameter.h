/* A parameter of a driver or runtime call. */
#pragma once

#include <stdint.h>
#include <string.h>

struct api_parameter {
    /* The driver's are as cuda.h spells them, without `const` or spaces around a star: "void**". */
    const char *type;
    const char *name;
};

/* The first 8 bytes of an argument, zero-extended. */
static inline uint64_t api_first_word(const void *value, size_t size) {
    uint64_t word = 0;
    memcpy(&word, value, size < sizeof word ? size : sizeof word);
    return word;
}
