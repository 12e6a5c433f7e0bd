/* KISS FFT, as a library of its own that is loaded at the first transform. Thread-safe. */
#pragma once

#include "base/export.h"

#include <stdbool.h>
#include <stddef.h>

/* Transforms the middle axis of a packed array of complex numbers, in place and with no scaling.
 * False if memory runs out. */
CUWHY_EXPORT bool cuwhy_transform(double *parts, size_t outer, size_t length, size_t inner,
                                  bool is_inverse);
