/* Arguments that should point to host memory and do not. A card's driver would crash on one; on the
 * virtual GPU, where the crash would be in our code, the call is refused with a finding. */
#pragma once

#include "api/parameter.h"

#include <stddef.h>
#include <stdint.h>

/* Null, or the finding for the first such argument. `words` has each argument's first 8 bytes. A
 * plain void* is not looked at: it may be a device address, a handle or the program's own token. */
struct finding *wild_pointers_find(const char *call, const struct api_parameter *parameters,
                                   const uint64_t *words, size_t count);
