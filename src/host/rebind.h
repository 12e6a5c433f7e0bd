/* Sends the program's calls to our replacements of the C library's functions where libcuda was not
 * preloaded, as in a notebook. The loader has then bound them to the C library, so the slots that
 * it filled are rewritten. */
#pragma once

#include "base/export.h"
#include "base/map.h"
#include "host/libc.h"

#include <link.h>
#include <stdbool.h>

/* Ours, by enum libc_function. */
void rebind_set_replacements(void *const replacements[LIBC_FUNCTION_COUNT]);

/* Call from a constructor, where the loader is changing nothing. Does nothing if libcuda was
 * preloaded. */
void rebind_start(void);

/* After rebind_start(), does the same for objects loaded since. Likewise call it from a
 * constructor. */
CUWHY_EXPORT void cuwhy_rebind_new_objects(void);

/* Sends one library's calls of a function to another. False if the loader binds none of them. */
bool rebind_one(const void *in_object, const char *name, void *function);
/* Sends the calls that the object with this code has bound to one function to another. */
void rebind_caller(uintptr_t code, const void *bound, void *function);
/* Sends all other objects' calls that are bound to a library's range to these functions, by name.
 */
void rebind_library(uintptr_t start, uintptr_t size, const struct name_map *functions);

/* The loader makes some of a dynamic section's addresses absolute, and leaves others. */
void *rebind_dynamic_address(const struct dl_phdr_info *object, uintptr_t value);
