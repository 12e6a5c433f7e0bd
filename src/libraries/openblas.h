/* OpenBLAS with LAPACK, through its Fortran interface, where every argument is a pointer. It lies
 * beside libcuda, and is loaded on first use. Its integers have 32 bits, and it prints a message
 * for an argument that it refuses, so a row's rules must be at least as strict as its own. */
#pragma once

#include "libraries/library.h"
#include "libraries/numbers.h"

#include <stddef.h>

/* Null once it is loaded, else why it cannot be. Hold no lock. */
const char *openblas_load(void);
/* By its usual symbol, such as "cblas_sdot". */
void *openblas_find(const char *symbol);

/* Calls the routine for a type, which is float32, float64 or their complex forms:
 *
 *     OPENBLAS(type, "potrf", "L", INT(n), matrix, INT(leading), &info);
 *
 * In a name such as "syevd/heevd", the second is for complex types. */
#define OPENBLAS(type, name, ...)                            \
    openblas_call(type, name, (const void *[]){__VA_ARGS__}, \
                  sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *))
static inline const char *openblas_operation(OPERATION operation) {
    static const char *const letters[] = {"N", "T", "C"};
    return letters[operation];
}
#define INT(value) (&(int){(int)(value)})

void openblas_call(const struct value_type *type, const char *name, const void *const *arguments,
                   size_t count);
