/* The functions that stand behind those that libcuda replaces. */
#pragma once

#include <stdatomic.h>

enum libc_function {
#define LIBC_FUNCTION(name) LIBC_##name,
#include "host/libc.def"
#undef LIBC_FUNCTION
    LIBC_FUNCTION_COUNT
};

/* What the program would have called without cuwhy. After libc_find_all() this does not call the
 * loader, and so is safe under a lock and in a signal handler. */
#define LIBC(name) ((__typeof__(&name))libc_original(LIBC_##name))

extern const char *const libc_names[LIBC_FUNCTION_COUNT];
extern void *_Atomic libc_originals[LIBC_FUNCTION_COUNT];

/* Null if the C library is too old to have it. */
void *libc_find(enum libc_function function);
void libc_find_all(void);

static inline void *libc_original(enum libc_function function) {
    void *original = atomic_load_explicit(&libc_originals[function], memory_order_relaxed);
    return original ? original : libc_find(function);
}
