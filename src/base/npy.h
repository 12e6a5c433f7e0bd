/* Writes NumPy's .npy format, version 1.0: a magic string, a 16-bit length, a header padded to 64
 * bytes, and the items.
 *
 *     \x93NUMPY\x01\x00v\x00{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2,), }   \n */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `kind` is NumPy's letter, and `items` are in C order. It never replaces a file, and leaves none
 * on failure, when errno says why. */
bool npy_write(const char *path, char kind, uint32_t item_size, const int64_t *shape, uint32_t rank,
               const void *items);
